#![doc = include_str!("../README.md")]

mod covariance;
mod error;
mod examples;
mod inputs;
mod midpoints;
mod problem;
mod spectrum;
mod truth;

pub use covariance::Covariance;
pub use error::DataError;
pub use examples::Example;
pub use faer;
pub use inputs::InputLaw;
pub use problem::{Problem, Sample, Signal, diagonal_target};
pub use spectrum::{MAX_SAMPLED_DIMENSION, Spectrum};
pub use truth::{BiasVariance, Truth};
pub use twolayer_linalg::stream;
