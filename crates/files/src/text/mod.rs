//! Delimited text: from bytes to a table, and back.

mod bulk;
mod dialect;
mod layout;
mod number;
mod read;
mod rows;
mod write;

pub(crate) use bulk::read_bulk;
pub(crate) use dialect::{Dialect, decode};
pub use number::DecimalMark;
pub(crate) use number::is_missing;
pub(crate) use read::{read_text, read_words};
pub use write::write_csv;
