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
