#![doc = include_str!("../README.md")]

mod absence;
mod constants;
mod curves;
mod error;
mod evaluate;
mod factor_curve;
mod family;
mod fit;
mod fold;
mod learned;
mod memory;
mod method;
mod mix;
mod monitor;
mod parts;
mod plan;
mod screening;
mod search;
mod significance;
mod single;
mod solution;
mod study;
#[cfg(test)]
mod tests;
mod tuner;
mod work;

pub use error::TuningError;
pub use evaluate::{Evaluation, Score};
pub use faer;
pub use method::Method;
pub use monitor::{Monitor, Progress, UNWATCHED};
pub use parts::{
    BlockPlan, Columns, DualFit, Duals, FittedColumns, ReducedColumns, ReducedRows, RowPlaces,
};
pub use plan::Plan;
pub use significance::{Significance, Test};
pub use tuner::{Auto, Tuned, Tuner};
pub use twolayer_estimators::{LinearModel, Preprocessing};
pub use twolayer_model::{BlendPart, Data, Model, Record, Validation};
pub use twolayer_resampling::{Folds, Resampling, Split, numbered};
