//! Bounds and predicted risks for ridge and two-layer ridge (Suzuki and Suzuki, ICLR 2024).
//!
//! Risks are per output and exclude the noise: `E (xᵀβ̂ − xᵀβ)²`.

mod optimality;
mod predicted_risk;
mod ridge_bound;
mod spectra;

pub use optimality::{
    assumption_2, assumption_3, bayes_lower_bound, bayes_risk_given_inputs, feature_learning_bound,
};
pub use predicted_risk::{BestRidge, bayes_risk, best_ridge, least_admissible_penalty, ridge_risk};
pub use ridge_bound::{RidgeBound, tail_gram};
pub use spectra::Spectra;

/// A risk, or a bound on it, in two parts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Risk {
    /// The part that remains without noise.
    pub bias: f64,
    /// The part that the noise adds.
    pub variance: f64,
}

impl Risk {
    /// Bias plus variance.
    pub fn total(self) -> f64 {
        self.bias + self.variance
    }
}
