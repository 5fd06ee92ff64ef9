//! Rows of text cells, from delimited text or a workbook, and the table that lies among them.

mod contrast;
mod fill;
mod layout;
mod row;
mod transpose;
mod words;

pub(crate) use fill::{Sheet, read_sheet};
pub(crate) use row::{Row, body, most, sample};
pub(crate) use words::read_words;
