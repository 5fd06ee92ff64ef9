#![doc = include_str!("README.md")]

// The command is written against the public names, like any other program.
#[cfg(feature = "cli")]
extern crate self as twolayer;

#[cfg(feature = "cli")]
#[doc(hidden)]
#[path = "../cli/mod.rs"]
pub mod cli;
pub mod egen;
pub mod learning_curve;
#[cfg(feature = "report")]
pub mod report;
pub mod risks;
pub mod simulation;
pub mod text;
pub mod training;

pub use twolayer_assess as assess;
pub use twolayer_criterion as criterion;
pub use twolayer_data as data;
pub use twolayer_estimators as estimators;
#[cfg(feature = "files")]
pub use twolayer_files as files;
#[cfg(feature = "files")]
pub use twolayer_files::{Dataset, ModelFile, ReadOptions, Table};
pub use twolayer_linalg as linalg;
pub use twolayer_model as model;
pub use twolayer_model::{
    Category, Data, FeatureMap, Inputs, KnownOutputs, Model, Record, Schema, Scores, Step,
};
pub use twolayer_optim as optim;
pub use twolayer_resampling as resampling;
pub use twolayer_rmt as rmt;
pub use twolayer_spectral as spectral;
pub use twolayer_spectral::Summary;
pub use twolayer_theory as theory;
pub use twolayer_tuning as tuning;
pub use twolayer_tuning::{
    Evaluation, Folds, Method, Monitor, Plan, Preprocessing, Progress, Resampling, Significance,
    Split, Tuned, Tuner, UNWATCHED,
};
pub use {faer, rand};

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
