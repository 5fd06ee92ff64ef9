//! The generalization error of a linear network fitted by maximum likelihood (Fukumizu).
//!
//! E_gen is the mean of `‖B̂Âx − B₀A₀x‖²` over data sets and a fresh input, summed over the outputs.
//! The formulas give its leading order in 1/N. They are symmetric in L and M.
//! [`gaussian_error`] gives the value at finite N, which is larger and is not symmetric.
//! [`bayes_error`] is the same error for the posterior mean, and [`GradientFlow`] follows training.

mod finite_sample;
mod fisher;
mod generalization;
mod gradient_flow;
mod local_limit;
mod posterior;

pub use finite_sample::{gaussian_error, gaussian_inflation, inflation};
pub use fisher::{fisher_information, reduced_fisher_information, to_reduced_model};
pub use generalization::{
    Shape, expected_error, large_size_error, large_size_regular_error, many_input_error,
    regular_error, regular_model_error, two_output_error,
};
pub use gradient_flow::{GradientFlow, learning_time, overtraining_time};
pub use local_limit::local_limit;
pub use posterior::{LearningCoefficient, bayes_error, learning_coefficient};
