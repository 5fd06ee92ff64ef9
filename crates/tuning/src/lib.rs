#![doc = include_str!("../README.md")]

mod blend;
mod constants;
mod error;
mod evaluate;
mod fill;
mod first_layer;
mod fold;
mod held_out;
mod jackknife;
mod layers;
mod learned;
mod losses;
mod memo;
mod memory;
mod method;
mod monitor;
mod normal;
mod part;
mod path;
mod plan;
mod prepared;
mod recipe;
mod rules;
mod screening;
mod search;
mod study;
#[cfg(test)]
mod tests;
mod training;
mod trust;
mod tuner;
mod visits;

pub use error::TuningError;
pub use evaluate::{Evaluation, Score};
pub use faer;
pub use method::Method;
pub use monitor::{Monitor, Progress, UNWATCHED};
pub use plan::Plan;
pub use tuner::{Auto, Tuned, Tuner};
pub use twolayer_estimators::{LinearModel, Preprocessing};
pub use twolayer_model::{BlendPart, Data, Model, Record, Validation};
pub use twolayer_resampling::{Folds, Resampling, Split, numbered};
