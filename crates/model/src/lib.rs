#![doc = include_str!("../README.md")]

mod calibration;
mod data;
mod domain;
mod error;
mod feature_map;
mod features;
mod model;
mod novelty;
mod prediction;
mod record;
mod schema;
mod scores;
mod shares;
mod spectra;
mod spelling;
mod words;

pub use calibration::{Calibration, Residuals};
pub use data::{Category, Data, Inputs};
pub use domain::{Distances, Domain};
pub use error::ModelError;
pub use faer;
pub use feature_map::FeatureMap;
pub use features::Features;
pub use model::{Interval, Model};
pub use novelty::{Drift, Novelty, Unfamiliar};
pub use record::{Apart, BlendPart, Record, Validation};
pub use schema::{Block, Schema, Step};
pub use scores::Scores;
pub use shares::BlockShares;
pub use spelling::{Setting, Spelling};
pub use words::{counted, digits, listed, printable, row_name};
