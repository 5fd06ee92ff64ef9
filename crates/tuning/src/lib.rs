#![doc = include_str!("../README.md")]

mod auto;
mod criterion;
mod error;
mod evaluate;
mod folds;
mod held_out;
mod reduced_rank;
mod ridge;
mod tuner;

pub use auto::Share;
pub use error::TuningError;
pub use evaluate::Score;
pub use faer;
pub use folds::{Resampling, Split};
pub use tuner::{Auto, Choice, Method, Tuned, Tuner, Validation};
pub use twolayer_estimators::{LinearModel, Preprocessing};
