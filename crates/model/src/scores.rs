//! How well predictions match.

use faer::MatRef;
use serde::Serialize;
use twolayer_linalg::spread;
use twolayer_spectral::Dense;

/// For each output, over the cells that are both observed and predicted, with each row counted by
/// its weight. A score that these cells do not define is none.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Scores {
    /// One minus the mean squared error over the variance of those cells.
    pub r2: Vec<Option<f64>>,
    /// The root mean squared error.
    pub rmse: Vec<Option<f64>>,
    /// The mean of predicted minus observed.
    pub bias: Vec<Option<f64>>,
    /// Pearson's correlation of predicted with observed.
    pub correlation: Vec<Option<f64>>,
    /// The standard deviation, which divides by n − 1, over the root mean squared error.
    pub rpd: Vec<Option<f64>>,
    /// The number of cells.
    pub n: Vec<usize>,
    /// Their variance, which divides by n.
    #[serde(skip)]
    pub variance: Vec<f64>,
}

impl Scores {
    /// Each part holds some rows of `y`, and their predictions. A row may be in several parts.
    pub fn new<'y>(
        y: impl Into<Dense<'y>>,
        weights: &[f64],
        parts: &[(&[usize], MatRef<'_, f64>)],
    ) -> Self {
        let y: Dense<'_> = y.into();
        let of_output = |j: usize| {
            let observed = y.column(j);
            let cells = parts.iter().flat_map(|(rows, predicted)| {
                rows.iter()
                    .zip(predicted.col(j).iter())
                    .map(|(&i, &p)| [weights[i], observed[i], p])
            });
            let mut all = Vec::with_capacity(parts.iter().map(|(rows, _)| rows.len()).sum());
            cells.filter(|[w, y, p]| *w > 0.0 && !(y + p).is_nan()).for_each(|cell| all.push(cell));
            let cells = all;
            let Some(&[_, first_y, first_p]) = cells.first() else { return (0, [f64::NAN; 5]) };
            // Measured from the first cell, a constant column is exactly zero.
            let [total, y_sum, p_sum] = sums(&cells, |y, p| [1.0, y - first_y, p - first_p]);
            let (y_shift, p_shift) = (y_sum / total, p_sum / total);
            let moments = sums(&cells, |y, p| {
                let (dy, dp) = (y - first_y - y_shift, p - first_p - p_shift);
                [(p - y).powi(2), p - y, dy * dy, dp * dp, dy * dp]
            });
            let rounding = (2.0 * f64::EPSILON * first_y).powi(2);
            let [error, bias, of_y, of_p, both] = moments.map(|sum| sum / total);
            (cells.len(), [error, bias, if of_y > rounding { of_y } else { 0.0 }, of_p, both])
        };
        let (mut scores, defined) =
            (Self::default(), |value: f64| value.is_finite().then_some(value));
        for (n, [error, bias, variance, predicted, covariance]) in spread(y.ncols(), of_output) {
            scores.r2.push(defined(1.0 - error / variance));
            scores.rmse.push(defined(error.sqrt()));
            scores.bias.push(defined(bias));
            scores.correlation.push(defined(covariance / (variance.sqrt() * predicted.sqrt())));
            scores.rpd.push(defined((variance * n as f64 / (n as f64 - 1.0) / error).sqrt()));
            scores.n.push(n);
            scores.variance.push(defined(variance).unwrap_or(0.0));
        }
        scores
    }

    /// For each row that has any: its residuals over their outputs' RMSE, as a root mean square, and
    /// the output with the largest. With one output, it keeps the sign of observed minus predicted.
    pub fn row_errors(
        &self,
        y: Dense<'_>,
        predictions: MatRef<'_, f64>,
    ) -> Vec<Option<(f64, usize)>> {
        let mut rows = vec![(0.0, 0.0, 0.0_f64, 0); y.nrows()];
        for (j, rmse) in self
            .rmse
            .iter()
            .enumerate()
            .filter_map(|(j, value)| Some((j, value.filter(|&value| value > 0.0)?)))
        {
            for (i, (sum, count, largest, worst)) in rows.iter_mut().enumerate() {
                let residual = (y.at(i, j) - predictions[(i, j)]) / rmse;
                if residual.abs() >= largest.abs() {
                    (*largest, *worst) = (residual, j);
                }
                (*sum, *count) =
                    (*sum + (residual * residual).max(0.0), *count + f64::from(!residual.is_nan()));
            }
        }
        let size = |(sum, count, largest, worst): (f64, f64, f64, usize)| {
            (count > 0.0)
                .then(|| (if y.ncols() == 1 { largest } else { (sum / count).sqrt() }, worst))
        };
        rows.into_iter().map(size).collect()
    }

    /// The size beyond which one of these row errors is suspect: three interquartile ranges past the
    /// upper quartile, which is Tukey's far fence, and at least twice the RMSE.
    pub fn suspect_limit(errors: impl Iterator<Item = f64>) -> f64 {
        let mut sizes: Vec<f64> = errors.map(f64::abs).collect();
        sizes.sort_by(f64::total_cmp);
        let [low, high] = [1, 3].map(|k| sizes.get(k * sizes.len() / 4).copied().unwrap_or(0.0));
        (high + 3.0 * (high - low)).max(2.0)
    }

    /// The mean of R² over the outputs that have one.
    pub fn mean_r2(&self) -> Option<f64> {
        let count = self.r2.iter().flatten().count();
        (count > 0).then(|| self.r2.iter().flatten().sum::<f64>() / count as f64)
    }
}

fn sums<const N: usize>(cells: &[[f64; 3]], terms: impl Fn(f64, f64) -> [f64; N]) -> [f64; N] {
    cells.iter().fold([0.0; N], |sums, &[weight, y, predicted]| {
        let terms = terms(y, predicted);
        std::array::from_fn(|k| sums[k] + weight * terms[k])
    })
}
