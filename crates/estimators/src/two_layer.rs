use faer::{Mat, MatRef};
use twolayer_criterion::Regularization;
use twolayer_linalg::{Cholesky, check_finite, copy, gram, product, scale_rows};
use twolayer_spectral::{Design, Preprocessing};

use crate::covariance::covariance_eigen;
use crate::error::{check_positive, check_size};
use crate::{Estimator, FitError, LinearModel, Ridge};

/// The normal equations keep ten digits while `‖XWᵀ‖²/(nλ)` is below this.
const MAX_NORMAL_CONDITION: f64 = 1e6;

/// Ridge on the hidden features `Wx`, for a fixed first layer W (Suzuki, eq. 2.1):
///
/// ```text
/// β̂ = WXᵀ(XWᵀWXᵀ + nλI)⁻¹Y,   coefficients = Wᵀβ̂
/// ```
#[derive(Debug, Clone)]
pub struct TwoLayerRidge {
    first_layer: Mat<f64>,
    penalty: f64,
}

impl TwoLayerRidge {
    /// W has d columns and any number of rows. λ is as in [`Ridge`].
    ///
    /// # Errors
    /// If W is not finite.
    pub fn new(first_layer: Mat<f64>, penalty: f64) -> Result<Self, FitError> {
        check_finite(first_layer.as_ref())?;
        Ok(Self { first_layer, penalty })
    }

    /// The first layer of Suzuki's Theorem 2, which knows `Σβ = V diag(σᵢ²) Vᵀ`:
    ///
    /// ```text
    /// W = diag(wᵢ) Vᵀ,   wᵢ² = nλσᵢ²/σ′²
    /// ```
    ///
    /// # Errors
    /// If Σβ is not a covariance, or λ or σ′² is not positive.
    pub fn oracle(
        signal_covariance: MatRef<'_, f64>,
        n_samples: usize,
        Regularization { penalty, dof_weight }: Regularization,
    ) -> Result<Self, FitError> {
        let gain = n_samples as f64 * check_positive("lambda", penalty)?
            / check_positive("the weight on the degrees of freedom", dof_weight)?;
        let eigen = covariance_eigen(signal_covariance)?;
        let weights: Vec<f64> =
            eigen.values.iter().map(|variance| (gain * variance).sqrt()).collect();
        let mut first_layer = copy(eigen.vectors.transpose());
        scale_rows(first_layer.as_mut(), &weights);
        Self::new(first_layer, penalty)
    }

    /// W.
    pub fn first_layer(&self) -> MatRef<'_, f64> {
        self.first_layer.as_ref()
    }

    /// β̂, for outputs that are already centred.
    fn second_layer(&self, design: &Design, y: MatRef<'_, f64>) -> Result<Mat<f64>, FitError> {
        let hidden = product(design.inputs(), self.first_layer.transpose());
        let total_penalty = design.n_samples() as f64 * self.penalty;
        if !(total_penalty.is_finite()
            && hidden.squared_norm_l2() < MAX_NORMAL_CONDITION * total_penalty)
        {
            let preprocessing = Preprocessing { intercept: design.has_intercept(), scale: false };
            return Ridge::new(self.penalty)
                .solve(&Design::with(hidden.as_ref(), preprocessing)?, y);
        }
        let wide = hidden.ncols() > hidden.nrows();
        let mut normal = gram(if wide { hidden.transpose() } else { hidden.as_ref() });
        (0..normal.nrows()).for_each(|i| normal[(i, i)] += total_penalty);
        let normal = Cholesky::new(normal.as_ref())?;
        Ok(match wide {
            true => product(hidden.transpose(), normal.solve(y).as_ref()),
            false => normal.solve(product(hidden.transpose(), y).as_ref()),
        })
    }
}

impl Estimator for TwoLayerRidge {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        check_size("the width of the first layer", self.first_layer.ncols(), design.n_features())?;
        let outputs = design.outputs(y)?;
        let second_layer = self.second_layer(design, outputs.values.as_ref())?;
        let coefficients = product(self.first_layer.transpose(), second_layer.as_ref());
        LinearModel::on_design(design, coefficients, outputs.means)
    }
}
