#![doc = include_str!("../README.md")]

mod error;
pub mod fukumizu;
pub mod suzuki;

pub use error::TheoryError;
pub use faer;
