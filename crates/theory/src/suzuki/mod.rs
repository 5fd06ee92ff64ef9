//! Bounds and predicted risks for ridge and two-layer ridge (Suzuki and Suzuki, ICLR 2024).
//!
//! Risks are per output and exclude the noise: `E (xᵀβ̂ − xᵀβ)²`.

mod basis;
mod optimality;
mod predicted_risk;
mod ridge_bound;
mod risk;
mod spectra;

pub use basis::{BayesBasis, RidgeBasis, SharedBasis, SuitsBayes, SuitsRidge};
pub use optimality::{
    assumption_2, assumption_3, bayes_lower_bound, bayes_risk_given_inputs, feature_learning_bound,
};
pub use predicted_risk::{BestRidge, bayes_risk, best_ridge, least_admissible_penalty, ridge_risk};
pub use ridge_bound::{RidgeBound, tail_gram};
pub use risk::Risk;
pub use spectra::Spectra;
