use std::ops::ControlFlow;

use faer::{Mat, MatMut, MatRef};
use rand::RngExt;
use twolayer_criterion::NetworkLoss;
use twolayer_linalg::{product, stream};
use twolayer_optim::SteepestDescent;
use twolayer_spectral::Design;

use crate::error::check_positive;
use crate::{Estimator, FitError, LinearModel};

/// The network `x ↦ BAx`, with both layers trained together on half the mean squared error, as in
/// Fukumizu's Figure 4.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DescentTrained {
    /// H.
    pub n_hidden: usize,
    /// η and the number of steps.
    pub descent: SteepestDescent,
    /// Weights start independent and uniform between this and its negative.
    pub initial_range: f64,
    /// The seed of the starting weights.
    pub seed: u64,
}

/// What an observer of steepest descent sees, at the start and after every step.
#[derive(Debug, Clone, Copy)]
pub struct DescentCheckpoint<'a> {
    /// The number of steps taken.
    pub step: usize,
    /// Half the mean squared training error, summed over the outputs.
    pub loss: f64,
    layers: MatRef<'a, f64>,
    n_features: usize,
}

impl DescentCheckpoint<'_> {
    /// `(BA)ᵀ`, the coefficients of the design's preprocessed inputs.
    pub fn coefficients(&self) -> Mat<f64> {
        compose(self.layers, self.n_features)
    }
}

fn compose(layers: MatRef<'_, f64>, n_features: usize) -> Mat<f64> {
    let (first, second) = layers.split_at_row(n_features);
    product(first, second.transpose())
}

impl DescentTrained {
    /// Trains until the steps run out or `observe` breaks.
    ///
    /// # Errors
    /// If `y` does not suit the design, H exceeds min(d, m), or descent diverges.
    pub fn train(
        &self,
        design: &Design,
        y: MatRef<'_, f64>,
        mut observe: impl FnMut(DescentCheckpoint<'_>) -> ControlFlow<()>,
    ) -> Result<LinearModel, FitError> {
        let range = check_positive("the range of the starting weights", self.initial_range)?;
        let (n_features, n_hidden) = (design.n_features(), self.n_hidden);
        let max = n_features.min(y.ncols());
        let output_means = design.outputs(y)?.means;
        if n_hidden > max {
            return Err(FitError::TooManyHiddenUnits { n_hidden, max });
        }
        let mut loss = NetworkLoss::new(design, y, n_hidden)?;
        let mut objective = |point: MatRef<'_, f64>, gradient: MatMut<'_, f64>| {
            loss.evaluate(point, gradient).unwrap_or(f64::NAN)
        };
        let mut rng = stream(self.seed, 0);
        let weight = |_, _| range * rng.random_range(-1.0..1.0);
        let start = Mat::from_fn(n_features + y.ncols(), n_hidden, weight);
        let last = self.descent.minimize(&mut objective, start, |at| {
            observe(DescentCheckpoint {
                step: at.step,
                loss: at.value,
                layers: at.point,
                n_features,
            })
        })?;
        LinearModel::on_design(design, compose(last.point.as_ref(), n_features), output_means)
    }
}

impl Estimator for DescentTrained {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        self.train(design, y, |_| ControlFlow::Continue(()))
    }
}
