use std::ops::ControlFlow;

use faer::reborrow::ReborrowMut;
use faer::{Mat, MatMut, MatRef, Scale};
use rand::RngExt;
use twolayer_criterion::NetworkLoss;
use twolayer_linalg::{check_finite, copy, gram, product, stream, symmetric_eigenvalues};
use twolayer_optim::SteepestDescent;

use crate::error::{check_not_negative, check_positive, check_size};
use crate::{Design, Estimator, FitError, LinearModel, Ridge};

/// The network `x ↦ BAx`, with both layers trained together by steepest descent, as in Fukumizu's
/// Figure 4. The loss is
///
/// ```text
/// ‖Y − XAᵀBᵀ‖²/(2n) + γ(‖A‖² + ‖B‖²)/2
/// ```
///
/// [`EarlyStopping`](crate::EarlyStopping) stops it on held-out rows. With γ > 0 and enough hidden
/// units, it ends at [`NuclearNorm`](crate::NuclearNorm).
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct DescentTrained {
    /// H.
    pub n_hidden: usize,
    /// η and the number of steps.
    pub descent: SteepestDescent,
    /// Weights start independent and uniform between this and its negative.
    pub initial_range: f64,
    /// γ ≥ 0.
    pub weight_decay: f64,
    /// The seed of the starting weights.
    pub seed: u64,
}

/// The network at one step of its training.
#[derive(Debug, Clone)]
pub struct DescentFit {
    /// Its model.
    pub model: LinearModel,
    /// A, hidden units by the design's preprocessed inputs.
    pub first_layer: Mat<f64>,
    /// The number of steps that led to it.
    pub step: usize,
    /// Its loss.
    pub loss: f64,
}

/// What an observer of steepest descent sees, at the start and after every step.
#[derive(Debug, Clone, Copy)]
pub struct DescentCheckpoint<'a> {
    /// The number of steps taken.
    pub step: usize,
    /// Half the mean squared training error, summed over the outputs, plus the weight decay.
    pub loss: f64,
    /// `[Aᵀ; B]`.
    layers: MatRef<'a, f64>,
    design: &'a Design,
    output_means: &'a [f64],
}

impl DescentCheckpoint<'_> {
    /// `(BA)ᵀ`, the coefficients of the design's preprocessed inputs.
    pub fn coefficients(&self) -> Mat<f64> {
        let (first, second) = self.layers.split_at_row(self.design.n_features());
        product(first, second.transpose())
    }

    /// The network as it stands.
    ///
    /// # Errors
    /// If its coefficients overflow.
    pub fn fit(&self) -> Result<DescentFit, FitError> {
        let means = self.output_means.to_vec();
        Ok(DescentFit {
            model: LinearModel::on_design(self.design, self.coefficients(), means)?,
            first_layer: copy(self.layers.subrows(0, self.design.n_features()).transpose()),
            step: self.step,
            loss: self.loss,
        })
    }
}

impl DescentTrained {
    /// A step size that is stable all the way from the start to least squares. The curvature of the
    /// loss is about `e(‖A‖₂² + ‖B‖₂²) + γ`, where e is the largest eigenvalue of `XᵀX/n`, and each
    /// squared norm ends at the spectral norm of the coefficients.
    ///
    /// # Errors
    /// If `y` does not suit the design.
    pub fn stable_step_size(
        &self,
        design: &Design,
        y: MatRef<'_, f64>,
        first_layer: Option<MatRef<'_, f64>>,
    ) -> Result<f64, FitError> {
        let least_squares = Ridge::new(0.0).solve(design, design.outputs(y)?.values.as_ref())?;
        let start = self.start(design.n_features(), y.ncols(), first_layer)?;
        let size = 2.0 * squared_spectral_norm(least_squares.as_ref())?.sqrt()
            + squared_spectral_norm(start.as_ref())?;
        let variance = squared_spectral_norm(design.inputs())? / design.n_samples() as f64;
        let decay = check_not_negative("the weight decay", self.weight_decay)?;
        Ok((variance * size + decay).max(f64::MIN_POSITIVE).recip())
    }

    /// Trains until the steps run out or `observe` breaks.
    ///
    /// # Errors
    /// If `y` does not suit the design, a setting is out of range, or descent diverges.
    pub fn train(
        &self,
        design: &Design,
        y: MatRef<'_, f64>,
        observe: impl FnMut(DescentCheckpoint<'_>) -> ControlFlow<()>,
    ) -> Result<LinearModel, FitError> {
        Ok(self.train_layer(design, y, None, observe)?.model)
    }

    /// Trains from the given A, if any, and returns the last A too. B starts at random.
    ///
    /// # Errors
    /// As [`DescentTrained::train`], or if A is not a finite H × d matrix.
    pub fn train_layer(
        &self,
        design: &Design,
        y: MatRef<'_, f64>,
        first_layer: Option<MatRef<'_, f64>>,
        mut observe: impl FnMut(DescentCheckpoint<'_>) -> ControlFlow<()>,
    ) -> Result<DescentFit, FitError> {
        let decay = check_not_negative("the weight decay", self.weight_decay)?;
        let output_means = &design.outputs(y)?.means;
        let start = self.start(design.n_features(), y.ncols(), first_layer)?;
        let mut loss = NetworkLoss::new(design, y, self.n_hidden)?;
        let mut objective = |point: MatRef<'_, f64>, mut gradient: MatMut<'_, f64>| {
            let error = loss.evaluate(point, gradient.rb_mut()).unwrap_or(f64::NAN);
            if decay == 0.0 {
                return error;
            }
            gradient += point * Scale(decay);
            error + decay * point.squared_norm_l2() / 2.0
        };
        let last = self.descent.minimize(&mut objective, start, |at| {
            let (step, loss, layers) = (at.step, at.value, at.point);
            observe(DescentCheckpoint { step, loss, layers, design, output_means })
        })?;
        let (step, loss, layers) = (last.step, last.value, last.point.as_ref());
        DescentCheckpoint { step, loss, layers, design, output_means }.fit()
    }

    /// `[Aᵀ; B]` at step zero.
    fn start(
        &self,
        n_features: usize,
        n_outputs: usize,
        first_layer: Option<MatRef<'_, f64>>,
    ) -> Result<Mat<f64>, FitError> {
        let range = check_positive("the range of the starting weights", self.initial_range)?;
        let mut rng = stream(self.seed, 0);
        let weight = |_, _| range * rng.random_range(-1.0..1.0);
        let mut start = Mat::from_fn(n_features + n_outputs, self.n_hidden, weight);
        if let Some(layer) = first_layer {
            check_size("the width of the first layer", layer.ncols(), n_features)?;
            check_size("the height of the first layer", layer.nrows(), self.n_hidden)?;
            check_finite(layer)?;
            start.subrows_mut(0, n_features).copy_from(layer.transpose());
        }
        Ok(start)
    }
}

impl Estimator for DescentTrained {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        self.train(design, y, |_| ControlFlow::Continue(()))
    }
}

pub(crate) fn squared_spectral_norm(matrix: MatRef<'_, f64>) -> Result<f64, FitError> {
    if matrix.nrows().min(matrix.ncols()) == 0 {
        return Ok(0.0);
    }
    let tall = if matrix.nrows() < matrix.ncols() { matrix.transpose() } else { matrix };
    Ok(symmetric_eigenvalues(gram(tall).as_ref())?[0].max(0.0))
}
