//! Whether some features say anything of each output.
//!
//! The statistic is `yᵀAy`, where A is a hat matrix of ridge on those features that has never seen
//! an output. Rows that are alike are permuted to find its null; other units flip their signs.

use twolayer_linalg::{batches, try_spread};

use super::directions::Directions;
use super::flips::Flips;
use super::level::Level;
use super::permutations::Permutations;
use super::units::{Kind, Units};
use super::{Tested, Tests};

/// Outputs are tested about this many cells at a time.
const BATCH_CELLS: usize = 1 << 18;

pub(super) fn p_values(
    tests: &Tests<'_>,
    units: &Units,
    held: &[usize],
    tested: &[usize],
) -> Tested<Vec<f64>> {
    let (merged, m) = (units.merged(), tests.y.ncols());
    let level = Level::new(tests, &merged.rows, held, merged.runs.as_deref())?;
    let directions = Directions::of_features(&level, tested)?;
    if directions.rank() == 0 {
        return Ok(vec![1.0; m]);
    }
    let parts = Vec::from_iter(batches(m, (BATCH_CELLS / merged.rows.len()).clamp(8, 256)));
    let freed = |k: usize| level.outputs(&Vec::from_iter(parts[k].clone()));
    let found = if units.kind == Kind::AlikeRows {
        let null = Permutations::new(directions, level.unpenalised.basis());
        try_spread(parts.len(), |k| freed(k).map(|y| null.p_values(&y)))?
    } else {
        let null = Flips::new(directions.into_root(), level.unpenalised.basis(), &merged)?;
        try_spread(parts.len(), |k| freed(k).map(|y| null.p_values(&y)))?
    };
    Ok(found.concat())
}
