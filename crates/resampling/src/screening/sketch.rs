//! What tells rows apart: a number that equal rows share, and a point in a few dimensions.

use faer::Mat;
use rustc_hash::FxHashSet;
use twolayer_linalg::{batches, column, column_mut, spread, stack, vectorised, zeros};
use twolayer_spectral::Source;

use super::columns::{Standard, fold_columns};
use crate::labels::numbered;

/// Points have at most this many dimensions, which keeps their distances to about a tenth.
const DIMENSIONS: usize = 64;
const BATCH_ROWS: usize = 4096;

/// Scrambles the bits of a number.
fn mixed(bits: u64) -> u64 {
    let once = (bits ^ (bits >> 32)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    (once ^ (once >> 29)).wrapping_mul(0xbf58_476d_1ce4_e5b9)
}

/// A number for each row, which equal rows share. Columns are read only until all rows differ.
pub(super) fn identities(source: &dyn Source, rows: &[usize]) -> Vec<usize> {
    let mut hashes = vec![1_u64; rows.len()];
    for (k, columns) in (1_usize..).zip(batches(source.n_columns(), 4)) {
        let panel = source.panel(rows, columns);
        for values in (0..panel.ncols()).map(|j| column(&panel, j)) {
            for (hash, value) in hashes.iter_mut().zip(values) {
                let bits = if value.is_nan() { u64::MAX } else { (value + 0.0).to_bits() };
                *hash = mixed(*hash ^ bits).wrapping_add(1);
            }
        }
        if k.is_power_of_two() && FxHashSet::from_iter(hashes.iter().copied()).len() == rows.len() {
            return Vec::from_iter(0..rows.len());
        }
    }
    numbered(hashes)
}

/// A point for each row, with about the distances of the standardised rows. Each column is added
/// to one dimension with a random sign, which costs a single pass.
pub(super) fn points(source: &dyn Source, rows: &[usize], standards: &[Standard]) -> Mat<f64> {
    let batches = Vec::from_iter(rows.chunks(BATCH_ROWS));
    let parts = spread(batches.len(), |k| {
        let start = || zeros(batches[k].len(), standards.len().min(DIMENSIONS));
        let sums = fold_columns(source, batches[k], start, |points, j, values| {
            let sign = if mixed(j as u64 + 1) >> 63 == 0 { 1.0 } else { -1.0 };
            let signed = Standard { factor: sign * standards[j].factor, ..standards[j] };
            let sums = column_mut(points, j % DIMENSIONS);
            vectorised(
                #[inline(always)]
                || sums.iter_mut().zip(&*values).for_each(|(sum, &value)| *sum += signed.of(value)),
            );
        });
        sums.into_iter().reduce(|all, part| all + part).unwrap_or_else(start)
    });
    stack(&Vec::from_iter(parts.iter().map(Mat::as_ref)))
}

/// The squared distance between two columns, or any value above `limit` once it is past that.
pub(super) fn distance(points: &Mat<f64>, a: usize, b: usize, limit: f64) -> f64 {
    let mut sum = 0.0;
    for (a, b) in column(points, a).chunks(8).zip(column(points, b).chunks(8)) {
        sum += a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum::<f64>();
        if sum > limit {
            break;
        }
    }
    sum
}
