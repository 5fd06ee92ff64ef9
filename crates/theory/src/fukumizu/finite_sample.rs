//! What the leading order in 1/N leaves out. `docs/derivations/finite-n.md` derives these.

use super::Shape;
use crate::TheoryError;
use crate::error::{at_least, check_noise, count};

/// The error at finite N for centred Gaussian inputs, from its leading order `σ²K/N` at the same
/// true rank r, as [`expected_error`](super::expected_error) or
/// [`large_size_error`](super::large_size_error) gives it:
///
/// ```text
/// σ² [ Mr + (K − Mr)(N − 1)/(N − L − 1) ] / (N − r − 1)
/// ```
///
/// Given the exact K, it is exact for r = 0 and for H = min(L, M). Otherwise it is the limit in
/// which the r singular values of the true map are far above the noise.
///
/// # Errors
/// If the shape is impossible, r > H, an argument is negative, or N ≤ L + 1, where the error is
/// infinite.
pub fn gaussian_error(
    shape: Shape,
    true_rank: usize,
    noise_variance: f64,
    leading_error: f64,
) -> Result<f64, TheoryError> {
    let [n, l, m] = sizes_with_finite_error(shape)?;
    let r = count("the true rank", true_rank, 0, shape.n_hidden)?;
    let along_target = check_noise(noise_variance)? * m * r;
    let across_target = n * at_least("the leading-order error", leading_error, 0.0)? - along_target;
    Ok((along_target + across_target * (n - 1.0) / (n - l - 1.0)) / (n - r - 1.0))
}

/// `N/(N − L − 1)`. With centred Gaussian inputs and the zero target, the error at finite N is
/// exactly [`expected_error`](super::expected_error) times this.
///
/// # Errors
/// If the shape is impossible, or N ≤ L + 1, where the error is infinite.
pub fn gaussian_inflation(shape: Shape) -> Result<f64, TheoryError> {
    let [n, l, _] = sizes_with_finite_error(shape)?;
    Ok(n / (n - l - 1.0))
}

/// `1 + (L + κ − 2)/N`: the same factor to first order in L/N, for inputs with independent centred
/// coordinates of kurtosis κ.
///
/// # Errors
/// If the shape is impossible or κ < 1.
pub fn inflation(shape: Shape, kurtosis: f64) -> Result<f64, TheoryError> {
    let [n, l, ..] = shape.sizes()?;
    Ok(1.0 + (l + at_least("the kurtosis", kurtosis, 1.0)? - 2.0) / n)
}

/// `[N, L, M]`, if `(XᵀX)⁻¹` has a mean.
fn sizes_with_finite_error(shape: Shape) -> Result<[f64; 3], TheoryError> {
    let [_, l, m, _] = shape.sizes()?;
    let least = shape.n_features.saturating_add(2);
    Ok([count("the number of samples", shape.n_samples, least, usize::MAX)?, l, m])
}
