#![doc = include_str!("../README.md")]

mod categories;
mod cell;
mod cell_texts;
mod columns;
mod comparison;
mod copies;
mod csv_writer;
mod data;
mod dataset;
mod dates;
mod declared;
mod document;
mod error;
mod grid;
mod identifiers;
mod join;
mod known;
mod labels;
mod levels;
mod matrix_market;
mod means;
mod missing;
mod model;
mod npy;
mod options;
mod order;
mod pairing;
#[cfg(any(feature = "parquet", feature = "xlsx"))]
mod panics;
#[cfg(feature = "parquet")]
mod parquet;
mod readings;
mod roles;
mod sheet;
mod side;
mod source;
mod sparse_npz;
mod spelling;
mod storage;
mod summary;
mod table;
mod text;
mod wording;
#[cfg(feature = "xlsx")]
mod workbook;

pub use cell::DecimalMark;
pub use columns::select_columns;
pub use comparison::Comparison;
pub use csv_writer::{write_csv, write_flagged_csv};
pub use dataset::{Dataset, Outputs};
pub use encoding_rs::Encoding;
pub use error::{Fault, FileError};
pub use faer;
pub use labels::{Labels, OutOfOrder};
pub use levels::match_levels;
pub use model::{FORMAT_VERSION, ModelFile};
pub use npy::{Array, write_npy, write_npz};
pub use options::ReadOptions;
pub use pairing::Pairing;
#[cfg(any(feature = "parquet", feature = "xlsx"))]
pub use panics::silence_parser_panics;
pub use roles::Expected;
pub use side::{read_groups, side_file};
pub use spelling::canonical_key;
pub use table::Table;
pub use twolayer_system::{OutOfMemory, OutputFile, WriteError, check_memory, is_standard_stream};
