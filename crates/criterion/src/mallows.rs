use faer::MatRef;
use twolayer_linalg::{multiply_add, product, scale_rows};
use twolayer_spectral::Design;

use crate::{CriterionError, Regularization};

/// Mallows' Cp of ridge, averaged over the outputs (Suzuki, section 3.1):
///
/// ```text
/// Cp = ‖y − Xβ̂‖² + 2σ̂² tr Σ̂(Σ̂ + λI)⁻¹,   Σ̂ = XᵀX/n
/// ```
///
/// With σ′² = 2σ̂², `n R(I) = Cp + nλ‖β̂‖²`.
///
/// # Errors
/// If `y` does not suit the design, λ is not positive, or σ̂² is negative.
pub fn mallows_cp(
    design: &Design,
    y: MatRef<'_, f64>,
    penalty: f64,
    noise_variance: f64,
) -> Result<f64, CriterionError> {
    Regularization { penalty, dof_weight: noise_variance }.check()?;
    let (mut residuals, svd) = (design.outputs(y)?.values, design.svd()?);
    let ridge = design.n_samples() as f64 * penalty;
    let shrinkage: Vec<f64> = svd.values.iter().map(|s| s * s / (s * s + ridge)).collect();
    let mut fitted = product(svd.left.transpose(), residuals.as_ref());
    scale_rows(fitted.as_mut(), &shrinkage);
    multiply_add(residuals.as_mut(), svd.left.as_ref(), fitted.as_ref(), -1.0);
    let degrees_of_freedom: f64 = shrinkage.iter().sum();
    Ok(residuals.squared_norm_l2() / y.ncols() as f64 + 2.0 * noise_variance * degrees_of_freedom)
}
