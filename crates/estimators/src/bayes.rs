use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{Eigen, copy, product, scale_columns};
use twolayer_spectral::Design;

use crate::covariance::covariance_eigen;
use crate::error::check_positive;
use crate::{Estimator, FitError, LinearModel, TwoLayerRidge};

/// The posterior mean when each output's coefficients are N(0, Σβ) (Suzuki, Proposition 1):
///
/// ```text
/// (XᵀX + σ²Σβ⁻¹)⁻¹XᵀY
/// ```
///
/// Σβ is never inverted, so it may be singular.
#[derive(Debug, Clone)]
pub struct Bayes {
    /// `Σβ^½ / σ`.
    root: Mat<f64>,
}

impl Bayes {
    /// The estimator that knows Σβ and σ².
    ///
    /// # Errors
    /// If Σβ is not a covariance, or σ² is not positive.
    pub fn new(signal_covariance: MatRef<'_, f64>, noise_variance: f64) -> Result<Self, FitError> {
        check_positive("the noise variance", noise_variance)?;
        let Eigen { values, vectors } = covariance_eigen(signal_covariance)?;
        let roots: Vec<f64> =
            values.iter().map(|variance| (variance / noise_variance).sqrt()).collect();
        let mut scaled = copy(vectors.as_ref());
        scale_columns(scaled.as_mut(), &roots);
        Ok(Self { root: product(scaled.as_ref(), vectors.transpose()) })
    }

    /// The same estimator as two-layer ridge with penalty λ: `W_B = (√(nλ)/σ) Σβ^½`.
    ///
    /// # Errors
    /// If λ is not positive.
    pub fn as_two_layer(&self, n_samples: usize, penalty: f64) -> Result<TwoLayerRidge, FitError> {
        let gain = (n_samples as f64 * check_positive("lambda", penalty)?).sqrt();
        TwoLayerRidge::new(&self.root * Scale(gain), penalty)
    }
}

impl Estimator for Bayes {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        self.as_two_layer(design.n_samples(), 1.0)?.fit(design, y)
    }
}
