//! A file of groups: one column of words or numbers, after the rows' labels if it has them.

use std::collections::HashSet;

use super::dialect::splitting_delimiter;
use super::number::is_word;
use super::read::{group, skip_lines};
use super::rows::Rows;
use super::write::unguarded;
use crate::Fault;

const HEADINGS: [&str; 8] = ["group", "groups", "subject", "patient", "site", "batch", "run", "id"];

/// Reads the row labels, if any, and the groups. With words in every row, often only the expected
/// number of rows can tell a title or a header from the data.
pub(crate) fn read_words(
    text: &str,
    expected: usize,
) -> Result<(Option<Vec<String>>, Vec<String>), Fault> {
    let (text, skipped, declared) = skip_lines(text, 0);
    let delimiter = declared
        .or_else(|| splitting_delimiter(text, |_| true).filter(|&delimiter| delimiter != b' '));
    let mut rows = Rows::new(text, delimiter.unwrap_or(b'\t'), skipped);
    let (mut lines, mut gaps) = (Vec::<(u64, Vec<String>)>::new(), Vec::new());
    while rows.advance() {
        gaps.extend((rows.after_gap && !lines.is_empty()).then_some(lines.len()));
        lines.push((rows.line, rows.cells().map(String::from).collect()));
    }
    let start = match gaps.first() {
        Some(&title) if (expected..=expected + 1).contains(&(lines.len() - title)) => title,
        Some(&next) if lines.len() <= expected => {
            return Err(Fault::Cell {
                place: format!("line {}", lines[next].0 - 1),
                column: "1".into(),
                text: String::new(),
            });
        }
        _ => 0,
    };
    let lines = &lines[start..];
    let used = |(_, cells): &(u64, Vec<String>)| {
        cells.iter().rposition(|cell| !cell.is_empty()).map_or(1, |last| last + 1)
    };
    let width = lines.iter().map(used).max().ok_or(Fault::Empty)?;
    let last = |row: usize| lines[row].1.get(width - 1).map_or("", String::as_str);
    let over_numbers =
        is_word(last(0)) && lines.len() > 1 && !(1..lines.len()).any(|row| is_word(last(row)));
    let has_header = lines.len() == expected + 1
        || over_numbers
        || HEADINGS.iter().any(|word| last(0).eq_ignore_ascii_case(word));

    let data = usize::from(has_header)..lines.len();
    let labels: Vec<String> = data.clone().map(|row| unguarded(&lines[row].1[0]).into()).collect();
    if width > 2 || (width == 2 && labels.iter().collect::<HashSet<_>>().len() < labels.len()) {
        return Err(Fault::GroupColumns);
    }
    let groups = data
        .map(|row| group(last(row), lines[row].0, &width.to_string()))
        .collect::<Result<_, _>>()?;
    Ok(((width == 2).then_some(labels), groups))
}
