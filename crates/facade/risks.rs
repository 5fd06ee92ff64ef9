//! Suzuki's risks and bounds for given spectra, without sampling.

use serde::Serialize;
use twolayer_data::Spectrum;
use twolayer_theory::TheoryError;
use twolayer_theory::suzuki::{
    RidgeBound, Spectra, assumption_2, assumption_3, bayes_lower_bound, bayes_risk, best_ridge,
    feature_learning_bound,
};

/// Risks per output, for a Σx and a Σβ with common eigenvectors. The bounds hold up to constants
/// that the paper does not state, so they can lie on either side of the risks.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct PredictedRisks {
    /// Of the Bayes estimator, which knows Σβ.
    pub bayes: f64,
    /// Of ridge at its best penalty.
    pub best_ridge: f64,
    /// That penalty λ, which may be negative.
    pub best_penalty: f64,
    /// Theorem 2's upper bound for the first layer that is built from Σβ.
    pub u_nn: f64,
    /// Theorem 3's lower bound for any first layer.
    pub bayes_lower_bound: f64,
    /// Whether Assumptions 2 and 3 hold, as that theorem needs.
    pub lower_bound_applies: bool,
    /// Corollary 1's B_Norm, with L = t = 1.
    pub ridge_bias_bound: f64,
    /// Corollary 1's V_Norm, with L = t = 1.
    pub ridge_variance_bound: f64,
    /// The λ of ridge's bounds: the best one, or zero if that is negative.
    pub bound_penalty: f64,
    /// The k that makes the sum of ridge's bounds least.
    pub effective_dimension: usize,
}

impl PredictedRisks {
    /// For n samples and noise of variance σ². U_NN takes σ′² = σ², unless `dof_weight` is given.
    ///
    /// # Errors
    /// If the spectra differ in length, every input has variance zero, n is zero, or σ² or σ′² is
    /// negative.
    pub fn new(
        feature_spectrum: &Spectrum,
        signal_spectrum: &Spectrum,
        n_samples: usize,
        noise_variance: f64,
        dof_weight: Option<f64>,
    ) -> Result<Self, TheoryError> {
        let (found, expected) = (signal_spectrum.dimension(), feature_spectrum.dimension());
        if found != expected {
            let name = "the length of the signal spectrum";
            return Err(TheoryError::Size { name, found, expected });
        }
        if feature_spectrum.runs().iter().all(|&(variance, _)| variance == 0.0) {
            let name = "the number of inputs that vary";
            return Err(TheoryError::TooFew { name, value: 0, min: 1 });
        }
        let spectra = &Spectra::new(feature_spectrum.runs(), signal_spectrum.runs())?;
        let ridge = best_ridge(spectra, n_samples, noise_variance)?;
        let bound_penalty = ridge.penalty.max(0.0);
        let tightest = RidgeBound::tightest(spectra, n_samples, bound_penalty, noise_variance)?;
        let bound = tightest.evaluate(spectra, noise_variance)?;
        let risks = Self {
            bayes: bayes_risk(spectra, n_samples, noise_variance)?,
            best_ridge: ridge.risk,
            best_penalty: ridge.penalty,
            u_nn: feature_learning_bound(spectra, n_samples, dof_weight.unwrap_or(noise_variance))?,
            bayes_lower_bound: bayes_lower_bound(spectra, n_samples, noise_variance)?,
            lower_bound_applies: assumption_2(noise_variance)
                && assumption_3(spectra, n_samples, noise_variance).is_some(),
            ridge_bias_bound: bound.bias,
            ridge_variance_bound: bound.variance,
            bound_penalty,
            effective_dimension: tightest.effective_dimension,
        };
        match risks.bayes + risks.best_ridge + bound.total() + risks.u_nn {
            sum if sum.is_finite() => Ok(risks),
            value => Err(TheoryError::Value { name: "a risk at this scale", value, min: 0.0 }),
        }
    }
}
