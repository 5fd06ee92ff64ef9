#![doc = include_str!("../README.md")]

mod criterion;
mod error;
mod kernel;
mod mallows;
pub mod matern;
mod network;
mod regularization;
mod row_space;

pub use criterion::{Criterion, Infimum};
pub use error::CriterionError;
pub use faer;
pub use kernel::{Kernel, KernelCriterion};
pub use mallows::mallows_cp;
pub use network::NetworkLoss;
pub use regularization::Regularization;
pub use row_space::RowSpaceCriterion;
pub use twolayer_spectral::Design;
