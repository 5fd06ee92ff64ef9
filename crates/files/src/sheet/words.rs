//! A file of groups: one column of words or numbers, after the rows' labels if it has them.

use regex::regex;

use super::row::Row;
use crate::cell::is_word;
use crate::error::Fault;
use crate::grid::{Grid, Samples};

/// With words in every row, often only the expected number of rows can tell a title or a header
/// from the data.
pub(crate) fn read_words(rows: impl Iterator<Item = Row>, expected: usize) -> Result<Grid, Fault> {
    let rows: Vec<Row> = rows.filter(|row| !row.cell(0).starts_with("# ")).collect();
    let filled = Vec::from_iter((0..rows.len()).filter(|&i| rows[i].filled() > 0));
    let last_block = filled.chunk_by(|a, b| a + 1 == *b).next_back().ok_or(Fault::Empty)?;
    // Empty rows are missing groups if the others are too few.
    let lines = match filled.len() {
        _ if last_block.len() >= expected => last_block.to_vec(),
        count if count > expected => filled,
        count => Vec::from_iter(filled[0]..=filled[count - 1]),
    };
    let width = lines.iter().map(|&i| rows[i].used()).max().filter(|&width| width <= 2);
    let width = width.ok_or(Fault::GroupColumns)?;
    let group = |&i: &usize| rows[i].cell(width - 1);
    let over_numbers = is_word(group(&lines[0])) && !lines[1..].iter().map(group).any(is_word);
    let headings = regex!("(?i-u)^(batch|folds?|groups?|id|patient|run|site|subject)$");
    let has_header =
        lines.len() == expected + 1 || over_numbers || headings.is_match(group(&lines[0]));
    let mut grid = Grid::new(0..width);
    grid.samples = Samples::Lines;
    for &i in &lines[usize::from(has_header && lines.len() > 1)..] {
        grid.push_row(rows[i].line, rows[i].cells(), &[true, true][..width])?;
    }
    Ok(grid)
}
