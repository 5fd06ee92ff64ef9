//! Inputs that are copies of outputs.

use std::collections::{HashMap, HashSet};

use crate::columns::Columns;
use crate::grid::Grid;
use crate::identifiers::LEAST_ROWS;

/// Columns are compared in full only if they agree in so many rows.
const PROBED_ROWS: usize = 32;

/// Each input that has the values of an output, with that output. Under different names, they must
/// be too varied to agree by chance, as two indicators may.
pub(crate) fn copied_outputs(x: &Grid, y: &Grid) -> Vec<(usize, usize)> {
    let step = x.shape.0.div_ceil(PROBED_ROWS);
    let probe = |grid: &Grid, column: usize| -> Vec<u64> {
        (0..x.shape.0).step_by(step).map(|row| grid.at(row, column).to_bits()).collect()
    };
    let is_varied = |bits: &Vec<u64>| bits.iter().collect::<HashSet<_>>().len() >= LEAST_ROWS;
    let by_values: HashMap<_, _> =
        (0..y.shape.1).map(|k| (probe(y, k), k)).filter(|(bits, _)| is_varied(bits)).collect();
    let by_name = Columns::of(y.names.as_deref().unwrap_or_default());
    let is_copy = |j: usize, k: usize| {
        let measured = || x.column(j).zip(y.column(k)).filter(|(_, output)| !output.is_nan());
        // A copy may lack a few of the values.
        let observed = || measured().filter(|(input, _)| !input.is_nan());
        let first = observed().next();
        observed().all(|(a, b)| a == b)
            && observed().any(|pair| Some(pair) != first)
            && 2 * observed().count() > measured().count()
    };
    let copy = |j: usize| {
        let namesake = x.name(j).and_then(|name| by_name.named(name).first());
        let mut candidates = namesake.into_iter().chain(by_values.get(&probe(x, j)));
        candidates.find(|&&k| is_copy(j, k)).map(|&k| (j, k))
    };
    (0..x.shape.1).filter_map(copy).collect()
}
