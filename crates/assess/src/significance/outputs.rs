//! Whether some features say anything of each output.
//!
//! The statistic is `yᵀAy`, where A is a hat matrix of ridge on those features that has never seen
//! an output. Rows that are alike are permuted to find its null, for each output that has all of
//! them. Other units flip their signs.

use twolayer_linalg::{batches, select_columns, try_spread};
use twolayer_spectral::Source;

use super::directions::Directions;
use super::evenness::is_noise_even;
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
    let basis = level.unpenalised.basis();
    let flips = |directions: Directions| Flips::new(directions.into_root(), basis, &merged);
    let freed = |k: usize| level.outputs(&Vec::from_iter(parts[k].clone()));
    if units.kind != Kind::AlikeRows || !is_noise_even(&level, &directions, m)? {
        let flips = flips(directions)?;
        return Ok(try_spread(parts.len(), |k| freed(k).map(|y| flips.p_values(&y)))?.concat());
    }
    let flips = tests.has_gaps.then(|| flips(directions.clone()));
    let permutations = Permutations::new(directions, basis);
    let of_part = |k: usize| {
        let y = freed(k)?;
        let mut p_values = permutations.p_values(&y);
        let Some(flips) = &flips else { return Ok(p_values) };
        let given = tests.y.panel(&merged.rows, parts[k].clone());
        let gappy = Vec::from_iter((0..y.ncols()).filter(|&j| given.col(j).has_nan()));
        let found = match flips {
            Ok(flips) => flips.p_values(&select_columns(y.as_ref(), &gappy)),
            Err(_) => vec![f64::NAN; gappy.len()],
        };
        gappy.into_iter().zip(found).for_each(|(j, p)| p_values[j] = p);
        Tested::Ok(p_values)
    };
    Ok(try_spread(parts.len(), of_part)?.concat())
}
