//! Held-out errors, on the scale on which recipes are compared.

use faer::Mat;
use twolayer_linalg::{column, column_mut, reciprocals, select_rows};

use crate::fold::Fold;
use crate::training::Level;

/// What turns a fold's predictions into residuals whose squares add up to its loss.
pub(crate) struct Judge {
    /// The test outputs.
    y: Mat<f64>,
    /// The root of each test row's weight.
    pub(crate) roots: Vec<f64>,
    /// One over each output's standard deviation in the fold's training and test rows together:
    /// no later row has a part in it, and no outlier among the test rows can dwarf the other outputs.
    pub(crate) factors: Vec<f64>,
    /// The number of test rows that count.
    pub(crate) n_rows: f64,
}

impl Judge {
    pub(crate) fn new(fold: &Fold<'_>) -> Self {
        let (study, plain) = (fold.study, &fold.plain);
        let roots: Vec<f64> =
            fold.test_rows.iter().map(|&row| study.score_weights[row].sqrt()).collect();
        let mut factors = vec![1.0; study.n_outputs()];
        if study.treatment.scale_outputs {
            let (rest, weight) =
                (fold.test_outputs(&Level::of(&plain.sample)), plain.sample.weight());
            let std_dev = |j: usize| {
                let cells = column(&rest, j).iter().zip(&roots).filter(|cell| !cell.0.is_nan());
                let start = (weight * plain.scales[j].powi(2), weight);
                let (sum, count) = cells
                    .fold(start, |(sum, n), (y, root)| (sum + (root * y).powi(2), n + root * root));
                // An output that is constant in training is predicted alike by every recipe.
                f64::from(plain.scales[j] > 0.0) * (sum / count).sqrt()
            };
            factors = reciprocals(&(0..factors.len()).map(std_dev).collect::<Vec<_>>());
        }
        let n_rows = study.count(&fold.test_rows, &study.score_weights);
        Self { y: select_rows(study.y, &fold.test_rows), roots, factors, n_rows }
    }

    /// Writes the residuals of one output, with zeros for its missing cells.
    pub(crate) fn residuals(&self, predictions: &Mat<f64>, output: usize, out: &mut [f64]) {
        let cells =
            column(&self.y, output).iter().zip(column(predictions, output)).zip(&self.roots);
        let factor = self.factors[output];
        for (residual, ((y, predicted), root)) in out.iter_mut().zip(cells) {
            let scaled = (y - predicted) * root * factor;
            *residual = if y.is_nan() { 0.0 } else { scaled };
        }
    }

    pub(crate) fn loss(&self, predictions: &Mat<f64>) -> f64 {
        let mut residuals = Mat::zeros(self.roots.len(), 1);
        let of_output = |j: usize| {
            self.residuals(predictions, j, column_mut(&mut residuals, 0));
            residuals.squared_norm_l2()
        };
        (0..self.factors.len()).map(of_output).sum()
    }
}

/// The mean over the rows of all units, and its standard error if only the units are independent.
/// `value` gives each row's term, and its weight.
pub(crate) fn clustered_mean(
    units: &[Vec<usize>],
    value: impl Fn(usize) -> (f64, f64),
) -> (f64, f64) {
    let total = |unit: &Vec<usize>| {
        unit.iter().map(|&row| value(row)).fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1))
    };
    let totals: Vec<(f64, f64)> = units.iter().map(total).filter(|total| total.1 > 0.0).collect();
    let (count, weight) = (totals.len() as f64, totals.iter().map(|total| total.1).sum::<f64>());
    let mean = totals.iter().map(|total| total.0).sum::<f64>() / weight.max(f64::MIN_POSITIVE);
    let scatter: f64 = totals.iter().map(|(sum, weight)| (sum - mean * weight).powi(2)).sum();
    (mean, (scatter * count / (count - 1.0).max(1.0)).sqrt() / weight.max(f64::MIN_POSITIVE))
}

/// Predictions of rows that were held out. A row is in one part for each repeat.
#[derive(Default)]
pub(crate) struct HeldOut {
    pub(crate) parts: Vec<(Vec<usize>, Mat<f64>)>,
}

impl HeldOut {
    pub(crate) fn scores(
        &self,
        y: faer::MatRef<'_, f64>,
        weights: &[f64],
    ) -> twolayer_model::Scores {
        let parts: Vec<_> =
            self.parts.iter().map(|(rows, values)| (rows.as_slice(), values.as_ref())).collect();
        twolayer_model::Scores::new(y, weights, &parts)
    }

    /// Each row's share of one minus the mean R².
    pub(crate) fn row_losses(
        &self,
        y: faer::MatRef<'_, f64>,
        weights: &[f64],
        variances: &[f64],
    ) -> Vec<f64> {
        let (mut losses, varying) =
            (vec![0.0; y.nrows()], variances.iter().filter(|&&v| v > 0.0).count());
        for (j, variance) in variances.iter().enumerate().filter(|&(_, &variance)| variance > 0.0) {
            let cells = || {
                let cells =
                    self.parts.iter().flat_map(|(rows, values)| rows.iter().zip(column(values, j)));
                cells
                    .map(|(&i, predicted)| (i, y[(i, j)] - predicted))
                    .filter(|&(i, r)| weights[i] > 0.0 && !r.is_nan())
            };
            let factor =
                (variance * varying as f64 * cells().map(|(i, _)| weights[i]).sum::<f64>()).recip();
            cells()
                .for_each(|(i, residual)| losses[i] += factor * weights[i] * residual * residual);
        }
        losses
    }

    /// Each of so many rows' first prediction; NaN for a row that has none.
    pub(crate) fn into_matrix(mut self, (n, m): (usize, usize)) -> Mat<f64> {
        if self.parts.len() == 1 && self.parts[0].0.len() == n {
            return self.parts.remove(0).1;
        }
        let mut all = Mat::full(n, m, f64::NAN);
        for (rows, values) in self.parts.into_iter().rev() {
            for j in 0..m {
                rows.iter().zip(column(&values, j)).for_each(|(&i, &value)| all[(i, j)] = value);
            }
        }
        all
    }
}
