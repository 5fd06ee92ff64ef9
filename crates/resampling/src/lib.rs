#![doc = include_str!("../README.md")]

mod constants;
mod error;
mod folds;
mod labels;
mod resampling;
mod screening;
mod structure;
mod table;

pub use constants::MIN_ROWS;
pub use error::ResamplingError;
pub use faer;
pub use folds::Folds;
pub use labels::{gathered, numbered};
pub use resampling::Resampling;
pub use screening::{Code, FarRow, Survey};
pub use structure::{Doubt, Split, Structure};
pub use table::Table;
