//! Held-out errors, on the scale on which fits are compared.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::{column, column_mut, vectorised, zeros};
use twolayer_spectral::Moments;

use super::rows::Fold;
use super::targets::Targets;

/// What turns fits of some outputs into residuals whose squares add up to their loss.
pub(crate) struct Judge<'a> {
    /// The test outputs, with zeros for the missing ones.
    y: Mat<f64>,
    /// The root of each test row's weight.
    roots: Vec<f64>,
    /// One for an observed cell and zero for a missing one, if any is.
    observed: Option<Mat<f64>>,
    /// One over each output's standard deviation in the fold's training and test rows together:
    /// no later row has a part in it, and no outlier among the test rows can dwarf the other outputs.
    factors: Vec<f64>,
    /// The moments and their test rows, if a fit holds coefficients.
    design: Option<(Arc<Moments<'a>>, Vec<usize>)>,
    /// The number of test rows that count.
    pub(crate) n_rows: f64,
}

impl<'a> Judge<'a> {
    pub(crate) fn new<Y>(fold: &Fold<'a>, targets: &Targets<Y>, outputs: &[usize]) -> Self {
        let (sample, (weights, count)) = (&fold.sample, fold.sample.test_weights());
        let mut y = sample.test_outputs(outputs);
        let observed = fold
            .study
            .has_gaps
            .then(|| Mat::from_fn(y.nrows(), y.ncols(), |i, j| f64::from(!y[(i, j)].is_nan())));
        if observed.is_some() {
            faer::zip!(&mut y).for_each(|faer::unzip!(y)| *y = if y.is_nan() { 0.0 } else { *y });
        }
        let roots = Vec::from_iter(weights.iter().map(|weight| weight.sqrt()));
        let factors = vec![1.0; outputs.len()];
        let mut judge = Self {
            y,
            roots,
            observed,
            factors,
            design: sample
                .gathers_coefficients()
                .then(|| (sample.moments().clone(), sample.test_rows().to_vec())),
            n_rows: count as f64,
        };
        if fold.study.treatment.scale_outputs {
            let (level, trained) =
                (sample.test_level(&targets.removed), sample.unpenalised().weight());
            let (mut rest, total) =
                (zeros(weights.len(), 1), weights.iter().sum::<f64>().max(f64::MIN_POSITIVE));
            for (j, &std_dev) in targets.std_devs.iter().enumerate() {
                judge.residuals(&level, j, column_mut(&mut rest, 0));
                let share = judge
                    .observed
                    .as_ref()
                    .map_or(1.0, |all| twolayer_linalg::dot(column(all, j), &weights) / total);
                let spread = (trained.sqrt() * std_dev).hypot(rest.norm_l2())
                    / (trained + share * judge.n_rows).sqrt();
                // An output that is constant in training is predicted alike by every fit.
                judge.factors[j] =
                    if std_dev > f64::MIN_POSITIVE.sqrt() { spread.recip() } else { 0.0 };
            }
        }
        judge
    }

    /// The numbers of test rows and of outputs.
    pub(crate) fn shape(&self) -> (usize, usize) {
        self.y.shape()
    }

    /// What a fit predicts of the test rows, unless it holds that itself.
    pub(crate) fn predictions(&self, fit: &Mat<f64>) -> Option<Mat<f64>> {
        self.design.as_ref().map(|(moments, rows)| moments.predict_route_rows(rows, fit.as_ref()))
    }

    /// Writes the residuals of one output's predictions, with zeros for its missing cells.
    pub(crate) fn residuals(&self, predictions: &Mat<f64>, output: usize, out: &mut [f64]) {
        let (factor, cells) =
            (self.factors[output], column(&self.y, output).iter().zip(column(predictions, output)));
        vectorised(
            #[inline(always)]
            || {
                for (residual, ((y, predicted), root)) in out.iter_mut().zip(cells.zip(&self.roots))
                {
                    *residual = (y - predicted) * root * factor;
                }
                if let Some(observed) = &self.observed {
                    out.iter_mut()
                        .zip(column(observed, output))
                        .for_each(|(residual, counts)| *residual *= counts);
                }
            },
        );
    }

    pub(crate) fn loss(&self, fit: &Mat<f64>) -> f64 {
        let (predictions, mut residuals) = (self.predictions(fit), zeros(self.roots.len(), 1));
        let of_output = |j: usize| {
            self.residuals(predictions.as_ref().unwrap_or(fit), j, column_mut(&mut residuals, 0));
            residuals.squared_norm_l2()
        };
        (0..self.factors.len()).map(of_output).sum()
    }
}
