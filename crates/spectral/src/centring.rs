use faer::{ColRef, Mat, MatRef};
use twolayer_linalg::{LANES, column_mut, column_norms, copy, dot, lanes, spread, vectorised};

use crate::{MAX_MAGNITUDE, Source};

/// A matrix whose columns have had their means removed.
#[derive(Debug, Clone)]
pub struct Centred {
    /// The deviations from the means. A column that is constant to rounding is exactly zero.
    pub values: Mat<f64>,
    /// The mean of each column.
    pub means: Vec<f64>,
}

impl Centred {
    /// Centres a copy of `matrix`.
    pub fn new(matrix: MatRef<'_, f64>) -> Self {
        Self::weighted(copy(matrix), None)
    }

    /// Centres `values` in its own memory, on means that count each row by its weight.
    pub fn weighted(mut values: Mat<f64>, weights: Option<&[f64]>) -> Self {
        let total = weights.map_or(values.nrows() as f64, |weights| weights.iter().sum());
        let means = (0..values.ncols())
            .map(|j| centre(column_mut(&mut values, j), weights, total))
            .collect();
        Self { values, means }
    }

    /// A copy of `matrix`, centred only if the model has an intercept.
    pub fn when(intercept: bool, matrix: MatRef<'_, f64>) -> Self {
        match intercept {
            true => Self::new(matrix),
            false => Self { values: copy(matrix), means: vec![0.0; matrix.ncols()] },
        }
    }

    /// The root mean square of each centred column; zero if its square would underflow.
    pub fn std_devs(&self) -> Vec<f64> {
        root_mean_squares(self.values.as_ref(), self.values.nrows() as f64)
    }
}

pub(crate) fn root_mean_squares(matrix: MatRef<'_, f64>, count: f64) -> Vec<f64> {
    let sizes = column_norms(matrix).into_iter().map(|norm| norm / count.sqrt());
    sizes.map(|size| if size < MAX_MAGNITUDE.powf(-1.5) { 0.0 } else { size }).collect()
}

/// What standardises the columns of a matrix, found without copying it whole.
#[derive(Debug, Clone)]
pub struct Standard {
    /// The mean of each column.
    pub means: Vec<f64>,
    /// The root mean square about that; zero for a column that does not vary.
    pub std_devs: Vec<f64>,
}

impl Standard {
    /// The means and standard deviations over the cells that are not NaN, with each row counted by
    /// its weight. A column without any has zero for both.
    pub fn new(matrix: MatRef<'_, f64>, weights: Option<&[f64]>) -> Self {
        const BATCH: usize = 32;
        let parts = spread(matrix.ncols().div_ceil(BATCH), |batch| {
            let columns = BATCH * batch..matrix.ncols().min(BATCH * (batch + 1));
            let as_it_lies = |j: usize| {
                plain_moments(
                    matrix.col(j).try_as_col_major().filter(|_| weights.is_none())?.as_slice(),
                )
            };
            match columns.clone().map(as_it_lies).collect::<Option<(Vec<_>, Vec<_>)>>() {
                Some((means, std_devs)) => Self { means, std_devs },
                None => Self::in_place(copy(matrix.get(.., columns)), weights),
            }
        });
        let means = parts.iter().flat_map(|part| part.means.iter().copied()).collect();
        Self { means, std_devs: parts.into_iter().flat_map(|part| part.std_devs).collect() }
    }

    /// As [`Standard::new`], for all rows of any source.
    pub fn of_source(source: &dyn Source, weights: Option<&[f64]>) -> Self {
        let rows = Vec::from_iter(0..source.n_rows());
        let panels = crate::moments::panels(rows.len(), source.n_columns());
        let parts = spread(panels.len(), |k| {
            Self::in_place(source.panel(&rows, panels[k].clone()), weights)
        });
        let means = parts.iter().flat_map(|part| part.means.iter().copied()).collect();
        Self { means, std_devs: parts.into_iter().flat_map(|part| part.std_devs).collect() }
    }

    /// As [`Standard::new`], for a matrix whose memory may be used.
    pub fn in_place(mut matrix: Mat<f64>, weights: Option<&[f64]>) -> Self {
        let weights = weights.filter(|weights| weights.iter().any(|&weight| weight != 1.0));
        let (means, std_devs) =
            (0..matrix.ncols()).map(|j| moments(column_mut(&mut matrix, j), weights)).unzip();
        Self { means, std_devs }
    }
}

/// The mean and the standard deviation in two passes, where no value is missing, the squares stay
/// in range, and the values vary by far more than their rounding.
fn plain_moments(values: &[f64]) -> Option<(f64, f64)> {
    vectorised(
        #[inline(always)]
        || {
            let (mut sums, mut misses, mut squares) = ([0.0; LANES], [0.0; LANES], [0.0; LANES]);
            lanes(values, |lane, value| sums[lane] += value);
            let count = values.len() as f64;
            let mean = sums.iter().sum::<f64>() / count;
            lanes(values, |lane, value| {
                misses[lane] += value - mean;
                squares[lane] += (value - mean) * (value - mean);
            });
            let variance = squares.iter().sum::<f64>() / count;
            let is_plain = variance > 1e-250 && variance > 1e-12 * mean * mean;
            is_plain.then(|| (mean + misses.iter().sum::<f64>() / count, variance.sqrt()))
        },
    )
}

fn moments(values: &mut [f64], weights: Option<&[f64]>) -> (f64, f64) {
    if let Some(found) = weights.is_none().then(|| plain_moments(values)).flatten() {
        return found;
    }
    let of = |values: &mut [f64], weights: Option<&[f64]>| {
        let total = weights.map_or(values.len() as f64, |weights| weights.iter().sum());
        if total == 0.0 {
            return (0.0, 0.0);
        }
        let mean = centre(values, weights, total);
        let weighted = values.iter_mut().zip(weights.into_iter().flatten());
        weighted.for_each(|(value, weight)| *value *= weight.sqrt());
        (mean, root_mean_squares(ColRef::from_slice(values).as_mat(), total)[0])
    };
    if weights.is_none() && ColRef::from_slice(values).is_all_finite() {
        return of(values, None);
    }
    let cells = values.iter().enumerate().map(|(i, &value)| (value, weights.map_or(1.0, |w| w[i])));
    let (mut values, weights): (Vec<f64>, Vec<f64>) =
        cells.filter(|&(value, weight)| weight > 0.0 && !value.is_nan()).unzip();
    of(&mut values, Some(&weights))
}

/// Removes the mean in two passes: the second removes the rounding error of the first.
fn centre(values: &mut [f64], weights: Option<&[f64]>, count: f64) -> f64 {
    let mut total = 0.0;
    for _ in 0..2 {
        let sum = weights.map_or_else(|| ColRef::from_slice(values).sum(), |w| dot(values, w));
        let mean = sum / count;
        values.iter_mut().for_each(|value| *value -= mean);
        total += mean;
    }
    zero_if_rounding(values, total);
    total
}

/// Deviations no larger than the rounding of their mean are none.
pub(crate) fn zero_if_rounding(deviations: &mut [f64], mean: f64) {
    let rounding = 2.0 * f64::EPSILON * mean.abs();
    if deviations.iter().all(|deviation| deviation.abs() <= rounding) {
        deviations.fill(0.0);
    }
}
