//! Delimited text: from bytes to a grid.

mod bulk;
mod dialect;
mod read;
mod rows;

pub(crate) use read::read_text_words;

use crate::error::Fault;
use crate::grid::Grid;
use crate::options::ReadOptions;
use crate::roles::Purpose;
use crate::source::Source;

pub(crate) fn read_text(
    source: &Source,
    options: &ReadOptions,
    purpose: Purpose<'_>,
) -> Result<Grid, Fault> {
    match bulk::read_bulk(source, options, purpose) {
        Some(grid) => Ok(grid),
        None => Ok(read::read_whole(&source.bytes()?, options, purpose)?.0),
    }
}
