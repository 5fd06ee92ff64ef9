//! Delimited text: from bytes to a grid.

mod bulk;
mod dialect;
mod read;
mod rows;

pub(crate) use read::read_text_words;

use crate::error::Fault;
use crate::grid::Grid;
use crate::options::ReadOptions;
use crate::sheet::Header;
use crate::source::Source;

pub(crate) fn read_text(
    source: &Source,
    options: &ReadOptions,
    known: Header<'_>,
) -> Result<Grid, Fault> {
    match bulk::read_bulk(source, options, known) {
        Some(grid) => Ok(grid),
        None => Ok(read::read_whole(&source.bytes()?, options, known)?.0),
    }
}
