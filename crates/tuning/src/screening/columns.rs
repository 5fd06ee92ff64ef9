//! Passes over the columns of a matrix that is too large to copy.

use faer::{Mat, MatRef};
use twolayer_linalg::{column_mut, select_rows, spread};

/// A fixed number of parts, so that sums do not depend on the threads.
const PARTS: usize = 4;
const BATCH_CELLS: usize = 1 << 16;

/// Folds batches of columns, in the given rows, into a few accumulators. `step` is told the number
/// of each batch's first column.
pub(super) fn fold_columns<T: Send>(
    (matrix, rows): (MatRef<'_, f64>, &[usize]),
    start: impl Fn() -> T + Sync,
    step: impl Fn(&mut T, usize, Mat<f64>) + Sync,
) -> Vec<T> {
    let (d, batch) = (matrix.ncols(), (BATCH_CELLS / rows.len().max(1)).max(16));
    let parts = PARTS.min(d.div_ceil(batch));
    spread(parts, |part| {
        let (end, mut total) = ((part + 1) * d / parts, start());
        for first in (part * d / parts..end).step_by(batch) {
            step(
                &mut total,
                first,
                select_rows(matrix.get(.., first..end.min(first + batch)), rows),
            );
        }
        total
    })
}

/// The count, mean and standard deviation of the values that lie within `radius` of `centre`.
pub(super) fn moments(values: &[f64], centre: f64, radius: f64) -> (f64, f64, f64) {
    // Separate lanes let the compiler use vector instructions.
    let mut lanes = [[0.0; 4]; 3];
    let mut add = |lane: usize, value: f64| {
        let inside = (value - centre).abs() <= radius;
        let deviation = if inside { value - centre } else { 0.0 };
        lanes[0][lane] += if inside { 1.0 } else { 0.0 };
        lanes[1][lane] += deviation;
        lanes[2][lane] += deviation * deviation;
    };
    let (chunks, rest) = values.as_chunks::<4>();
    chunks.iter().for_each(|chunk| (0..4).for_each(|lane| add(lane, chunk[lane])));
    rest.iter().for_each(|&value| add(0, value));
    let [count, sum, squares] = lanes.map(|lanes| lanes.iter().sum::<f64>());
    let shift = sum / count.max(1.0);
    (count, centre + shift, (squares / count.max(1.0) - shift * shift).max(0.0).sqrt())
}

/// [`moments`] of all values but NaN.
pub(super) fn all_moments(values: &[f64]) -> (f64, f64, f64) {
    let first = values.iter().copied().find(|value| !value.is_nan()).unwrap_or(0.0);
    moments(values, first, f64::INFINITY)
}

/// The mean of a column, and one over its standard deviation; zero for a constant one.
pub(super) fn standard(values: &[f64]) -> (f64, f64) {
    let (_, mean, std_dev) = all_moments(values);
    standard_of(mean, std_dev)
}

pub(super) fn standard_of(mean: f64, std_dev: f64) -> (f64, f64) {
    (mean, if std_dev > 1e-14 * mean.abs() { std_dev.recip() } else { 0.0 })
}

/// Standardises values, with zeros for missing cells.
pub(super) fn standardise_by(values: &mut [f64], (mean, factor): (f64, f64)) {
    for value in values {
        *value = if value.is_nan() { 0.0 } else { (*value - mean) * factor };
    }
}

/// Standardises each column by its own [`standard`].
pub(super) fn standardise(matrix: &mut Mat<f64>) {
    for j in 0..matrix.ncols() {
        let values = column_mut(matrix, j);
        standardise_by(values, standard(values));
    }
}
