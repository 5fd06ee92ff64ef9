//! Turning a sheet whose samples are columns.

use super::row::{Row, typical};
use crate::cell::{is_missing, is_number, is_word};
use crate::columns::Columns;
use crate::error::Fault;

/// The columns of a sheet as rows. Each has its number as its line.
pub(super) struct Turned {
    pub(super) rows: Vec<Row>,
    /// The headings of the columns that were left out.
    pub(super) left_out: Vec<String>,
}

/// Turns a sheet, without its titles and remarks, and without the `ignored` columns.
pub(super) fn transposed(
    rows: impl Iterator<Item = Row>,
    ignored: &[String],
) -> Result<Turned, Fault> {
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
    let turned = Vec::from_iter((0..width).map(column));
    let unwanted = ignored_columns(&turned, ignored);
    let (left_out, rows): (Vec<Row>, Vec<Row>) =
        turned.into_iter().partition(|column| unwanted.contains(&(column.line as usize - 1)));
    check_annotations(&rows)?;
    Ok(Turned { rows, left_out: left_out.iter().map(|column| column.cell(0).into()).collect() })
}

/// The columns whose headings are in a list. An entry that names a variable is left for that.
fn ignored_columns(columns: &[Row], ignored: &[String]) -> Vec<usize> {
    if ignored.is_empty() {
        return Vec::new();
    }
    let headings = Vec::from_iter(columns.iter().map(|column| column.cell(0).to_string()));
    let variables = Vec::from_iter(columns.iter().take(1).flat_map(Row::cells).map(String::from));
    let by_heading = Columns::of(&headings);
    let by_variable = Columns::of(&variables);
    let entries = by_heading.entries(ignored);
    let entries = entries.iter().filter(|entry| by_variable.matching(entry).is_empty());
    entries.flat_map(|entry| by_heading.matching(entry)).collect()
}

/// Refuses columns of words among those of numbers, such as the genes' symbols in a table of counts.
fn check_annotations(columns: &[Row]) -> Result<(), Fault> {
    let holds_words = |column: &&Row| {
        let mut cells = column.cells().skip(1).filter(|cell| !is_missing(cell)).peekable();
        !column.cell(0).is_empty() && cells.peek().is_some() && cells.all(is_word)
    };
    let others = columns.get(1..).unwrap_or_default();
    let headings = Vec::from_iter(others.iter().filter(holds_words).map(|it| it.cell(0).into()));
    let has_numbers = || others.iter().any(|column| column.cells().skip(1).any(is_number));
    if !headings.is_empty() && has_numbers() { Err(Fault::Annotations(headings)) } else { Ok(()) }
}
