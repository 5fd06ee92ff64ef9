//! Passes over the columns of a matrix that is too large to copy.

use faer::Mat;
use twolayer_linalg::{LANES, batches, column_mut, lanes, spread, vectorised};
use twolayer_spectral::Source;

/// A fixed number of parts, so that sums do not depend on the threads.
const PARTS: usize = 4;
/// A panel of about this many cells stays in cache.
const PANEL_CELLS: usize = 1 << 15;

/// Folds the columns, in the given rows, into a few accumulators. `step` gets each column's number
/// and a copy of its values.
pub(super) fn fold_columns<T: Send>(
    source: &dyn Source,
    rows: &[usize],
    start: impl Fn() -> T + Sync,
    step: impl Fn(&mut T, usize, &mut [f64]) + Sync,
) -> Vec<T> {
    let width = (PANEL_CELLS / rows.len().max(1)).max(8);
    let panels = Vec::from_iter(batches(source.n_columns(), width));
    let parts = PARTS.min(panels.len());
    spread(parts, |part| {
        let mut total = start();
        for columns in &panels[part * panels.len() / parts..(part + 1) * panels.len() / parts] {
            let mut panel = source.panel(rows, columns.clone());
            for (k, j) in columns.clone().enumerate() {
                step(&mut total, j, column_mut(&mut panel, k));
            }
        }
        total
    })
}

/// The moments of the cells of a column that are not NaN.
#[derive(Debug, Clone, Copy)]
pub(super) struct Moments {
    pub(super) count: f64,
    pub(super) mean: f64,
    pub(super) std_dev: f64,
    pub(super) kurtosis: f64,
    pub(super) least: f64,
    pub(super) greatest: f64,
}

impl Moments {
    pub(super) fn new(values: &[f64]) -> Self {
        Self::beside_zeros(values, 0)
    }

    /// Those of these values and so many zeros.
    pub(super) fn beside_zeros(values: &[f64], n_zeros: usize) -> Self {
        let zeros = n_zeros as f64;
        vectorised(
            #[inline(always)]
            || {
                let (mut counts, mut sums) = ([0.0; LANES], [0.0; LANES]);
                let (mut lows, mut highs) = ([f64::MAX; LANES], [f64::MIN; LANES]);
                if n_zeros > 0 {
                    (counts[0], lows[0], highs[0]) = (zeros, 0.0, 0.0);
                }
                lanes(values, |lane, value| {
                    counts[lane] += if value.is_nan() { 0.0 } else { 1.0 };
                    sums[lane] += if value.is_nan() { 0.0 } else { value };
                    lows[lane] = if value < lows[lane] { value } else { lows[lane] };
                    highs[lane] = if value > highs[lane] { value } else { highs[lane] };
                });
                let count: f64 = counts.iter().sum();
                let mean = sums.iter().sum::<f64>() / count.max(1.0);
                let least = lows.into_iter().fold(f64::MAX, f64::min);
                let greatest = highs.into_iter().fold(f64::MIN, f64::max);
                if least >= greatest {
                    return Self { count, mean, std_dev: 0.0, kurtosis: 0.0, least, greatest };
                }
                // In units of the span, fourth powers stay in range.
                let per_span = (greatest - least).recip();
                let (mut squares, mut fourths) = ([0.0; LANES], [0.0; LANES]);
                if n_zeros > 0 {
                    (squares[0], fourths[0]) =
                        (zeros * (mean * per_span).powi(2), zeros * (mean * per_span).powi(4));
                }
                lanes(values, |lane, value| {
                    let deviation = if value.is_nan() { 0.0 } else { (value - mean) * per_span };
                    squares[lane] += deviation * deviation;
                    fourths[lane] += (deviation * deviation) * (deviation * deviation);
                });
                let variance = squares.iter().sum::<f64>() / count;
                let kurtosis = fourths.iter().sum::<f64>() / count / (variance * variance);
                Self { count, mean, std_dev: variance.sqrt() / per_span, kurtosis, least, greatest }
            },
        )
    }

    pub(super) fn standard(&self) -> Standard {
        let varies = self.std_dev > 1e-14 * self.mean.abs() && self.std_dev.is_normal();
        Standard { mean: self.mean, factor: if varies { self.std_dev.recip() } else { 0.0 } }
    }
}

/// What standardises a column.
#[derive(Debug, Clone, Copy)]
pub(super) struct Standard {
    pub(super) mean: f64,
    /// One over the standard deviation; zero for a constant column.
    pub(super) factor: f64,
}

impl Standard {
    /// The standardised value; zero for a missing one.
    #[inline(always)]
    pub(super) fn of(self, value: f64) -> f64 {
        if value.is_nan() { 0.0 } else { (value - self.mean) * self.factor }
    }

    pub(super) fn apply(self, values: &mut [f64]) {
        values.iter_mut().for_each(|value| *value = self.of(*value));
    }
}

/// Standardises each column by its own moments.
pub(super) fn standardise(matrix: &mut Mat<f64>) {
    for j in 0..matrix.ncols() {
        let values = column_mut(matrix, j);
        Moments::new(values).standard().apply(values);
    }
}

/// The middle one of some values; zero if there are none.
pub(super) fn median(mut values: Vec<f64>) -> f64 {
    let middle = values.len() / 2;
    if values.is_empty() { 0.0 } else { *values.select_nth_unstable_by(middle, f64::total_cmp).1 }
}
