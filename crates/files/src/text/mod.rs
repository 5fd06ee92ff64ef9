//! Delimited text: from bytes to a table, and back.

mod bulk;
mod dialect;
mod groups;
mod labels;
mod layout;
mod number;
mod read;
mod rows;
mod summary;
mod write;

pub(crate) use bulk::read_bulk;
pub(crate) use dialect::{Dialect, decode};
pub(crate) use groups::read_words;
pub(crate) use labels::is_index_heading;
pub use number::DecimalMark;
pub(crate) use number::is_missing;
pub(crate) use read::read_text;
pub use write::write_csv;
