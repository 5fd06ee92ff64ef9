//! Turning a sheet whose samples are columns.

use super::row::{Row, typical};
use crate::error::Fault;

/// The columns of a sheet as rows, without its titles and remarks. Each has its number as its line.
pub(super) fn transposed(rows: impl Iterator<Item = Row>) -> Result<Vec<Row>, Fault> {
    let mut rows: Vec<Row> = rows.filter(|row| !row.is_empty() && !row.is_hashed()).collect();
    let width = typical(&rows, Row::len).ok_or(Fault::Empty)?;
    let titles =
        rows.iter().take_while(|row| row.len() + 1 < width || (row.used() == 1 && width > 2));
    rows.drain(..titles.count());
    // R writes no name above its row names.
    if let Some(first) = rows.first_mut().filter(|first| first.len() + 1 == width) {
        *first = first.with_corner();
    }
    if let Some(row) = rows.iter().find(|row| row.len() < width || row.used() > width) {
        return Err(Fault::Ragged { line: row.line, found: row.len(), expected: width });
    }
    let column = |j: usize| Row::new(j as u64 + 1, rows.iter().map(|row| row.cell(j)));
    Ok((0..width).map(column).collect())
}
