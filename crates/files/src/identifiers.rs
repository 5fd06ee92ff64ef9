//! Which columns only identify the rows.

use std::collections::HashSet;

use crate::cell::{is_missing, is_number, is_word};
use crate::dates::is_date;
use crate::grid::Grid;
use crate::labels::is_index_heading;

/// Headings, in lower case and without punctuation, under which even numbers are labels.
const LABEL_HEADINGS: [&str; 16] = [
    "id",
    "index",
    "name",
    "patient",
    "patientid",
    "row",
    "rowid",
    "rowname",
    "rownames",
    "sample",
    "sampleid",
    "samplename",
    "sampleno",
    "samplenumber",
    "subject",
    "subjectid",
];
/// More levels than an index has in practice.
pub(crate) const MAX_LEVELS: usize = 6;
/// In fewer rows than this, numbers rise or look like dates by chance.
pub(crate) const LEAST_ROWS: usize = 6;

pub(crate) fn is_label_heading(heading: &str) -> bool {
    let letters = heading.chars().filter(|c| c.is_alphanumeric()).map(|c| c.to_ascii_lowercase());
    let is_plain = |word: &&str| letters.clone().eq(word.chars());
    is_level(heading) || LABEL_HEADINGS.iter().any(is_plain)
}

/// Whether this is what a level of an index without a name is called, in place or reset.
fn is_level(heading: &str) -> bool {
    let number = heading.strip_prefix("level_");
    is_index_heading(heading) || number.is_some_and(|number| number.parse::<u8>().is_ok())
}

/// The columns that label the rows. `first` is the user's word on the first, and the columns that
/// are `used` label nothing.
pub(crate) fn label_columns(grid: &Grid, first: Option<bool>, used: &[bool]) -> Vec<usize> {
    let (mut found, mut is_named) = (Vec::new(), false);
    for j in (0..grid.shape.1).filter(|&j| !used[j]) {
        let (is_leading, name) = (found.len() == j && j + 1 < grid.shape.1, grid.name(j));
        let has_heading = || name.is_some_and(is_label_heading) && !has_fractions(grid, j);
        let is_indicator = || {
            grid.shape.0 >= LEAST_ROWS
                && grid.column(j).iter().all(|&value| value == 0.0 || value == 1.0)
        };
        let labels = match name {
            _ if j < grid.index_columns => true,
            _ if first == Some(false) || grid.shape.1 == 1 => false,
            _ if j == 0 && (first == Some(true) || name == Some("")) => true,
            Some("") => is_leading && has_heading(),
            Some(name) if is_index_heading(name) => has_heading(),
            _ if is_indicator() => false,
            // Once the rows have names, a further column is needed only if those repeat.
            _ if is_named => is_leading && has_heading() && !are_distinct(grid, &found),
            _ if is_leading => holds_words(grid, j) || holds_dates(grid, j) || has_heading(),
            // Far from the left, numbers under a heading such as "row" may be a feature.
            _ => holds_words(grid, j) && has_heading(),
        };
        if labels {
            is_named |= !(name.is_some_and(is_level) && is_whole(grid, j));
            found.push(j);
        }
    }
    found
}

/// Whether a column may be a measurement, but looks like the rows' dates or numbers: it holds
/// 1, 2, 3, … in any order, or is the first and holds whole numbers that always rise.
pub(crate) fn may_identify(grid: &Grid, column: usize) -> bool {
    let (values, rows) = (grid.column(column), grid.shape.0);
    let counts = || {
        let low = values.iter().copied().fold(f64::MAX, f64::min);
        (column == 0 || low == 0.0 || low == 1.0) && values.iter().all(|v| v - low < rows as f64)
    };
    let rises = || column == 0 && values.iter().is_sorted_by(|a, b| a < b);
    let is_numbering = || rises() || (counts() && are_distinct(grid, &[column]));
    // The variable of a polynomial is a measurement.
    let is_squared = |next| values.iter().zip(grid.column(next).iter()).all(|(a, b)| a * a == *b);
    let is_variable = || column + 1 < grid.shape.1 && is_squared(column + 1);
    holds_dates(grid, column)
        || (rows >= LEAST_ROWS && is_whole(grid, column) && is_numbering() && !is_variable())
}

/// Whether no two rows agree in all of these columns.
pub(crate) fn are_distinct(grid: &Grid, columns: &[usize]) -> bool {
    let mut seen = HashSet::new();
    (0..grid.shape.0)
        .all(|i| seen.insert(columns.iter().map(|&j| grid.text(i, j)).collect::<Vec<_>>()))
}

fn is_whole(grid: &Grid, column: usize) -> bool {
    grid.column(column).iter().all(|value| value.fract() == 0.0)
}

/// Whether any cell is a number with a fraction, or most are quantities.
pub(crate) fn has_fractions(grid: &Grid, column: usize) -> bool {
    let texts = || grid.spellings(column).iter().take(1000);
    grid.column(column).iter().any(|value| value.fract().abs() > 0.0)
        || (grid.name(column) == Some("index") && texts().any(|text| is_quantity(text)))
}

/// Whether a column is words, and not measurements of which some are like `<0.01` or `n.d.`.
fn holds_words(grid: &Grid, column: usize) -> bool {
    if 2 * grid.spellings(column).len() < grid.shape.0 {
        return false;
    }
    let cells: Vec<_> = (0..grid.shape.0.min(1000)).map(|row| grid.text(row, column)).collect();
    let count = |test: fn(&str) -> bool| cells.iter().filter(|cell| test(cell)).count();
    2 * count(is_missing) <= cells.len()
        && 10 * count(|cell| !is_missing(cell) && (!is_word(cell) || is_quantity(cell)))
            <= cells.len()
        && !has_fractions(grid, column)
}

/// Whether every cell is a date such as 20310301.
fn holds_dates(grid: &Grid, column: usize) -> bool {
    let is_day = |value: &f64| *value > 1e7 && value.fract() == 0.0 && is_date(&value.to_string());
    grid.shape.0 >= LEAST_ROWS && grid.column(column).iter().take(1000).all(is_day)
}

/// Whether a word is one number with a fraction, a symbol or a unit: `EUR 3.2`, `¥12` or `3 mg`,
/// but not `B12`, `1b`, `#3` or `2031-03-01`.
fn is_quantity(word: &str) -> bool {
    let is_digit = |c: char| c.is_ascii_digit();
    let (before, rest) = word.split_at(word.find(is_digit).unwrap_or(0));
    let after =
        rest.trim_start_matches(|c: char| is_digit(c) || c.is_whitespace() || ".,'".contains(c));
    let digits = rest[..rest.len() - after.len()].trim_end_matches(['.', ',']);
    let is_symbol = |c: char| !c.is_alphanumeric() && !" #_-.:/@".contains(c);
    let has_fraction = digits.contains(['.', ',']) && !before.contains('_');
    let is_code = before.len() == 4 && before.trim_start_matches(char::is_uppercase) == " ";
    let has_sign = is_code || (before.contains(is_symbol) && before.chars().count() <= 4);
    // Other single letters mark wells and replicates.
    let is_unit = digits.ends_with(char::is_whitespace)
        || matches!(after, "g" | "m" | "s" | "V" | "W")
        || after.starts_with(|c: char| is_symbol(c) || !c.is_ascii())
        || (after.len() > 1
            && after.trim_start_matches(char::is_uppercase).starts_with(char::is_lowercase));
    let is_alone =
        matches!(before, "" | "-") && !after.trim_end_matches(['2', '3']).contains(is_digit);
    is_number(digits.trim()) && (has_fraction || has_sign || (is_alone && is_unit))
}
