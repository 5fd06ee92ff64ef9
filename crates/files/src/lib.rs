#![doc = include_str!("../README.md")]

mod columns;
mod dataset;
mod dates;
mod error;
mod memory;
mod model;
mod npy;
mod options;
mod output;
mod pairing;
mod source;
mod table;
mod text;
mod wording;

pub use columns::select_columns;
pub use dataset::{Dataset, Expected, Outputs, read_groups, side_file};
pub use encoding_rs::Encoding;
pub use error::{Fault, FileError};
pub use faer;
pub use memory::{OutOfMemory, check_memory};
pub use model::{FORMAT_VERSION, ModelFile};
pub use npy::{Array, write_npy, write_npz};
pub use options::ReadOptions;
pub use output::OutputFile;
pub use pairing::Pairing;
pub use source::is_standard_stream;
pub use table::{Labels, Table};
pub use text::{DecimalMark, write_csv};
pub use wording::counted;
