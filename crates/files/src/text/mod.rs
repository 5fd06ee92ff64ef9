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
    let mut grid = match bulk::read_bulk(source, options, purpose) {
        Some(grid) => grid,
        None => read::read_whole(&source.bytes()?, options, purpose)?.0,
    };
    let ends_in_a_row = grid.gaps.last().is_none_or(|gap| gap.row < grid.shape.0);
    let may_precede_digits =
        |byte: u8| b",;|\t-.".contains(&byte) || options.delimiter == Some(byte);
    grid.ends_abruptly = ends_in_a_row && source.last_byte()?.is_some_and(may_precede_digits);
    Ok(grid)
}
