use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{Eigen, check_finite, copy, product, scale_columns, symmetric_eigen};
use twolayer_spectral::Design;

use crate::error::{check_positive, check_size};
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

/// The eigenvalues of a covariance, none negative, and its eigenvectors.
pub(crate) fn covariance_eigen(covariance: MatRef<'_, f64>) -> Result<Eigen, FitError> {
    let d = covariance.nrows();
    check_size("the width of the covariance", covariance.ncols(), d)?;
    check_finite(covariance)?;
    // A diagonal matrix is read off, which keeps eigenvalues far below the largest one exact.
    let diagonal = (0..d).all(|j| (0..d).all(|i| i == j || covariance[(i, j)] == 0.0));
    let mut eigen = match diagonal {
        true => Eigen {
            values: (0..d).map(|i| covariance[(i, i)]).collect(),
            vectors: Mat::identity(d, d),
        },
        false => symmetric_eigen(covariance)?,
    };
    let asymmetry = (covariance - covariance.transpose()).norm_max();
    let defect = eigen.values.iter().fold(asymmetry, |worst, value| worst.max(-value));
    if defect > 1e-10 * covariance.norm_max() {
        return Err(FitError::NotCovariance(defect));
    }
    eigen.values.iter_mut().for_each(|value| *value = value.max(0.0));
    Ok(eigen)
}
