#![doc = include_str!("../README.md")]

mod calibration;
mod data;
mod domain;
mod error;
mod features;
mod model;
mod record;
mod schema;
mod scores;
mod shares;
mod spectra;
mod words;

pub use calibration::{Calibration, Residuals};
pub use data::{Category, Data, Inputs};
pub use domain::{Distances, Domain};
pub use error::ModelError;
pub use faer;
pub use features::{FeatureMap, Features};
pub use model::{Interval, Model, Unfamiliar};
pub use record::{BlendPart, Record, Validation};
pub use schema::{Block, Schema, Step};
pub use scores::Scores;
pub use shares::BlockShares;
pub use words::{counted, digits, listed, printable};
