#![doc = include_str!("../README.md")]

mod columns;
mod dataset;
mod error;
mod memory;
mod model;
mod npy;
mod output;
mod pairing;
mod source;
mod table;
mod text;

pub use dataset::{Dataset, read_groups};
pub use error::{Fault, FileError};
pub use faer;
pub use memory::{OutOfMemory, check_memory};
pub use model::{FORMAT_VERSION, ModelFile};
pub use npy::write_npy;
pub use output::OutputFile;
pub use pairing::Pairing;
pub use source::ReadOptions;
pub use table::{Labels, Table};
pub use text::{DecimalMark, write_csv};
