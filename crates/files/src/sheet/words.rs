//! A file of groups: one column of words or numbers, after the rows' labels if it has them.

use super::row::Row;
use crate::cell::{is_word, number};
use crate::error::Fault;
use crate::grid::{Grid, Samples};

const HEADINGS: [&str; 10] =
    ["group", "groups", "subject", "patient", "site", "batch", "run", "id", "fold", "folds"];

/// With words in every row, often only the expected number of rows can tell a title or a header
/// from the data.
pub(crate) fn read_words(rows: impl Iterator<Item = Row>, expected: usize) -> Result<Grid, Fault> {
    let rows: Vec<Row> = rows.filter(|row| !row.cell(0).starts_with("# ")).collect();
    let is_filled = |row: &Row| row.filled() > 0;
    let ends = rows.iter().position(is_filled).zip(rows.iter().rposition(is_filled));
    let rows = ends.map(|(first, last)| &rows[first..=last]).ok_or(Fault::Empty)?;
    let last_block = rows.rsplit(|row| !is_filled(row)).next().unwrap_or(rows);
    // Empty rows are missing groups if the others are too few.
    let lines: Vec<&Row> = match rows.iter().filter(|row| is_filled(row)).count() {
        _ if last_block.len() >= expected => last_block.iter().collect(),
        filled => rows.iter().filter(|row| filled <= expected || is_filled(row)).collect(),
    };
    let width = lines.iter().map(|row| row.used()).max().ok_or(Fault::Empty)?;
    let last = |row: usize| lines[row].cell(width - 1);
    let over_numbers =
        is_word(last(0)) && lines.len() > 1 && !(1..lines.len()).any(|row| is_word(last(row)));
    let has_header = lines.len() == expected + 1
        || over_numbers
        || HEADINGS.iter().any(|word| last(0).eq_ignore_ascii_case(word));
    if width > 2 {
        return Err(Fault::GroupColumns);
    }
    let mut grid = Grid::new(0..width);
    grid.samples = Samples::Lines;
    for row in &lines[usize::from(has_header)..] {
        for column in 0..width {
            grid.push(
                column,
                row.cell(column),
                number(row.cell(column), None),
                column + 1 < width,
            )?;
        }
        grid.end_row(row.line);
    }
    Ok(grid)
}
