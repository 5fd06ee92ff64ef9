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
    let (mut lines, mut first_gap) = (Vec::<Row>::new(), None);
    let mut gap = None;
    for row in rows.filter(|row| !row.cell(0).starts_with("# ")) {
        if row.is_empty() {
            gap = gap.or(Some((lines.len(), row.line))).filter(|_| !lines.is_empty());
        } else {
            first_gap = gap;
            lines.push(row);
        }
    }
    let lines = match first_gap {
        Some((title, _)) if (expected..=expected + 1).contains(&(lines.len() - title)) => {
            &lines[title..]
        }
        Some((_, line)) if lines.len() <= expected => {
            let (place, column) = (format!("line {line}"), "1".into());
            return Err(Fault::Cell { place, column, text: String::new(), hint: "" });
        }
        _ => &lines[..],
    };
    let width = lines.iter().map(Row::used).max().ok_or(Fault::Empty)?;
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
