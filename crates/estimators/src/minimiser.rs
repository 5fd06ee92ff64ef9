use faer::MatRef;
use twolayer_criterion::{Criterion, Infimum, Regularization};

use crate::error::check_not_negative;
use crate::{Design, Estimator, FitError, LinearModel, ReducedRank};

/// `σ²(1 + √(r/m))²`: for large sizes, the greatest eigenvalue that noise alone gives `UᵀYYᵀU/m`,
/// where `X = UDVᵀ` has rank r. With σ′² below it, the minimiser of R fits noise.
///
/// # Errors
/// If σ² is negative, or the design cannot be decomposed.
pub fn noise_edge(design: &Design, n_outputs: usize, noise_variance: f64) -> Result<f64, FitError> {
    let aspect_ratio = design.svd()?.values.len() as f64 / n_outputs.max(1) as f64;
    let variance = check_not_negative("the noise variance", noise_variance)?;
    Ok(variance * (1.0 + aspect_ratio.sqrt()).powi(2))
}

/// The limit of two-layer ridge as R(W) nears its infimum from within the row space of X.
///
/// It is [`ReducedRank`] least squares of least norm, with a hidden unit for each eigenvalue of
/// `UᵀYYᵀU/m` above σ′². It needs no training, and does not depend on λ.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct CriterionMinimiser {
    /// σ².
    pub noise_variance: f64,
    /// σ′², if not the [`noise_edge`].
    pub dof_weight: Option<f64>,
}

impl CriterionMinimiser {
    /// The minimiser with σ′² at the noise edge.
    pub fn new(noise_variance: f64) -> Self {
        Self { noise_variance, dof_weight: None }
    }

    /// inf R, and the rank of the fit.
    ///
    /// # Errors
    /// If `y` does not suit the design, or σ² or σ′² is negative.
    pub fn infimum(&self, design: &Design, y: MatRef<'_, f64>) -> Result<Infimum, FitError> {
        let edge = noise_edge(design, y.ncols(), self.noise_variance)?;
        let dof_weight = self.dof_weight.unwrap_or(edge);
        let infimum =
            Criterion::new(design, y, Regularization { penalty: 1.0, dof_weight })?.infimum()?;
        // At σ′² = 0, rounding can lift a zero eigenvalue above it.
        Ok(Infimum { n_hidden: infimum.n_hidden.min(y.ncols()), ..infimum })
    }
}

impl Estimator for CriterionMinimiser {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        ReducedRank::new(self.infimum(design, y)?.n_hidden).fit(design, y)
    }
}
