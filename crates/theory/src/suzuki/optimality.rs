//! Theorems 2 and 3: a first layer that knows Σβ reaches the Bayes risk, up to a constant.

use faer::MatRef;
use twolayer_linalg::{Cholesky, check_finite, gram, product, semidefinite_root};

use super::{Spectra, SuitsBayes};
use crate::TheoryError;
use crate::error::{at_least, check_covariance, check_noise, check_samples};

/// `U_NN = Σᵢ min(σ′²/n, μᵢ)`, the bound of Theorem 2 (eq. 3.1).
///
/// # Errors
/// If n is zero or σ′² is negative.
pub fn feature_learning_bound(
    spectra: &Spectra<impl SuitsBayes>,
    n_samples: usize,
    dof_weight: f64,
) -> Result<f64, TheoryError> {
    let price = at_least("the weight on the degrees of freedom", dof_weight, 0.0)?
        / check_samples(n_samples)?;
    Ok(spectra.sum(|mode| mode.power.min(price)))
}

/// `Σᵢ min(σ̃²/n, μᵢ)`, which Theorem 3 puts below the Bayes risk, up to a constant. The theorem
/// needs [`assumption_2`] and [`assumption_3`].
///
/// # Errors
/// If n is zero or σ̃² is negative.
pub fn bayes_lower_bound(
    spectra: &Spectra<impl SuitsBayes>,
    n_samples: usize,
    noise_variance: f64,
) -> Result<f64, TheoryError> {
    feature_learning_bound(spectra, n_samples, check_noise(noise_variance)?)
}

/// Whether the noise is small enough for Theorem 3: `2σ̃² ≤ 1`.
pub fn assumption_2(noise_variance: f64) -> bool {
    (0.0..=0.5).contains(&noise_variance)
}

/// The least k ≤ n with `Σ_{i>k} μᵢ ≤ σ̃²`, the μᵢ in descending order. Assumption 3 says that
/// there is one.
pub fn assumption_3(
    spectra: &Spectra<impl SuitsBayes>,
    n_samples: usize,
    noise_variance: f64,
) -> Option<usize> {
    let small_tail = |k: usize| {
        spectra.split(k as u64, |mode| mode.power).1.sum(|mode| mode.power) <= noise_variance
    };
    let (mut low, mut high) = (0, n_samples);
    while low < high {
        let middle = low.midpoint(high);
        if small_tail(middle) { high = middle } else { low = middle + 1 }
    }
    small_tail(low).then_some(low)
}

/// The Bayes risk on the inputs X, averaged over signal and noise (Proposition 1):
///
/// ```text
/// R_opt = σ̃² tr Σx (XᵀX + σ̃² Σβ⁻¹)⁻¹
/// ```
///
/// # Errors
/// If a matrix is not finite, a covariance is not d × d, or σ̃² is not positive.
pub fn bayes_risk_given_inputs(
    x: MatRef<'_, f64>,
    feature_covariance: MatRef<'_, f64>,
    signal_covariance: MatRef<'_, f64>,
    noise_variance: f64,
) -> Result<f64, TheoryError> {
    at_least("the noise variance", noise_variance, f64::MIN_POSITIVE)?;
    check_finite(x)?;
    check_covariance(feature_covariance, x.ncols())?;
    check_covariance(signal_covariance, x.ncols())?;
    let root = semidefinite_root(signal_covariance)?;
    let mut precision = gram(product(x, root.as_ref()).as_ref());
    (0..x.ncols()).for_each(|i| precision[(i, i)] += noise_variance);
    let whitened = product(root.transpose(), product(feature_covariance, root.as_ref()).as_ref());
    let ratio = Cholesky::new(precision.as_ref())?.solve(whitened.as_ref());
    Ok(noise_variance * ratio.diagonal().column_vector().sum())
}
