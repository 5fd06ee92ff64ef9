//! Outputs whose gaps follow the design of a study, as when each site measures only some.

use faer::Mat;
use twolayer_linalg::{copy, evenly, product, sketch_right_vectors, stack};
use twolayer_spectral::{Dense, Source, patterns};

use super::level::Level;
use super::{Tested, Tests};

/// So many inputs and outputs tell whether they do.
const MOST_COLUMNS: usize = 200;
/// Among the inputs, the products of so many principal components stand for those of all pairs.
const MOST_COMPONENTS: usize = 10;
/// A complete part is sought among the outputs that so many of the commonest kinds of row have.
const MOST_PATTERNS: usize = 64;

/// Some inputs with their squares and products, and where some outputs are missing. A link between the two means
/// that the inputs have another mean or covariance in the rows that an output has.
pub(super) fn inputs_and_gaps(
    tests: &Tests<'_>,
    level: &Level<'_>,
    features: &[usize],
) -> Tested<[Mat<f64>; 2]> {
    let some = Vec::from_iter(evenly(features.len(), MOST_COLUMNS).map(|k| features[k]));
    let x = level.features(&some);
    let square = |i: usize, j: usize| (x[(i, j)] / level.unpenalised.root(i)).powi(2);
    let squares = level.freed(Mat::from_fn(x.nrows(), x.ncols(), square));
    let axes = sketch_right_vectors(x.as_ref(), MOST_COMPONENTS, 1)?.vectors;
    let (scores, count) = (product(x.as_ref(), axes.as_ref()), axes.ncols());
    let pairs = Vec::from_iter((0..count).flat_map(|a| (0..=a).map(move |b| (a, b))));
    let products = level.freed(Mat::from_fn(x.nrows(), pairs.len(), |i, k| {
        scores[(i, pairs[k].0)] * scores[(i, pairs[k].1)] / level.unpenalised.root(i).powi(2)
    }));
    let y = tests.y.columns(level.rows, &Vec::from_iter(evenly(tests.y.ncols(), MOST_COLUMNS)));
    let gaps = Mat::from_fn(y.nrows(), y.ncols(), |i, j| f64::from(y[(i, j)].is_nan()));
    let inputs = stack(&[&x, &squares, &products].map(Mat::transpose));
    Ok([copy(inputs.transpose()), level.freed(gaps)])
}

/// Some of these rows, in order, and some outputs that all of them have. Beyond one output, which
/// shows no second factor, they have about as many cells as can be.
pub(super) fn largest_complete_part(y: Dense<'_>, rows: &[usize]) -> (Vec<usize>, Vec<usize>) {
    let mut kinds = patterns(&y.columns_as_rows(rows, &Vec::from_iter(0..y.ncols())));
    kinds.sort_by_key(|kind| std::cmp::Reverse(kind.outputs.len()));
    let part = |lacked: &[usize]| {
        let is_lacked = |j: &usize| lacked.binary_search(j).is_ok();
        let complete = kinds.iter().filter(|kind| kind.missing.iter().all(is_lacked));
        let mut rows = Vec::from_iter(complete.flat_map(|kind| &kind.outputs).map(|&i| rows[i]));
        rows.sort_unstable();
        (rows, Vec::from_iter((0..y.ncols()).filter(|j| !is_lacked(j))))
    };
    let parts = kinds.iter().take(MOST_PATTERNS).map(|kind| part(&kind.missing));
    let size = |(rows, outputs): &(Vec<_>, Vec<_>)| rows.len() * outputs.len().saturating_sub(1);
    parts.max_by_key(size).unwrap_or_default()
}
