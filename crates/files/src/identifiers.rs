//! Which columns only identify the rows.

use std::collections::HashSet;
use std::mem::take;

use chrono::NaiveDate;

use crate::cell::{is_missing, is_number, is_word};
use crate::grid::Grid;
use crate::labels::{Labels, is_index_heading};

/// Under one of these with one of the endings, such as `Sample No.`, even numbers are labels.
const STEMS: [&str; 7] = ["id", "index", "name", "patient", "row", "sample", "subject"];
const ENDINGS: [&str; 6] = ["", "id", "name", "names", "no", "number"];
/// Enough rows to judge a column by.
const PROBED_ROWS: usize = 1000;
/// More levels than an index has in practice.
pub(crate) const MAX_LEVELS: usize = 6;
/// In fewer rows than this, numbers rise or look like dates by chance.
pub(crate) const LEAST_ROWS: usize = 6;

pub(crate) fn is_label_heading(heading: &str) -> bool {
    let letters = heading.chars().filter(|c| c.is_alphanumeric()).take(16);
    let plain = letters.collect::<String>().to_lowercase();
    let mut endings = STEMS.iter().filter_map(|stem| plain.strip_prefix(stem));
    is_level(heading) || endings.any(|ending| ENDINGS.contains(&ending))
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
        // An "index" may be a measurement.
        let is_measured = || name == Some("index") && is_quantity(&grid.text(0, j));
        let has_heading =
            || name.is_some_and(is_label_heading) && !has_fractions(grid, j) && !is_measured();
        let labels = match name {
            _ if j < grid.index_columns => true,
            _ if first == Some(false) || grid.shape.1 == 1 => false,
            _ if j == 0 && (first == Some(true) || name == Some("")) => true,
            Some("") if !is_leading => is_running_number(grid, j),
            Some(name) if is_index_heading(name) => has_heading(),
            _ if is_indicator(grid, j) => false,
            // Once the rows have names, a further column is needed only if those repeat.
            _ if is_named => is_leading && has_heading() && !are_distinct(grid, &found),
            _ if is_leading => holds_words(grid, j) || holds_dates(grid, j) || has_heading(),
            // Far from the left, numbers under a heading such as "row" may be a feature.
            _ => has_heading() && holds_words(grid, j),
        };
        if labels {
            is_named |= !(name.is_some_and(is_level) && is_whole(grid, j));
            found.push(j);
        }
    }
    found
}

/// The columns that may be measurements, but look like the rows' dates, numbers or index.
pub(crate) fn numbering_columns(grid: &Grid, labels: Option<&Labels>) -> Vec<usize> {
    let (view, rows, width) = (grid.view(), grid.shape.0.min(PROBED_ROWS), grid.shape.1);
    // The last level of an index counts up while those before it stand still.
    let is_last_level = |&j: &usize| {
        let has_same_label = |i: usize| labels.is_none_or(|all| all.values[i] == all.values[i - 1]);
        let stands = |&i: &usize| has_same_label(i) && view.get(i, ..j) == view.get(i - 1, ..j);
        let steps: Vec<f64> =
            (1..rows).filter(stands).map(|i| view[(i, j)] - view[(i - 1, j)]).collect();
        2 * steps.len() >= rows && steps.iter().all(|&step| step == 1.0) && !is_indicator(grid, j)
    };
    let last_level =
        (0..width.min(MAX_LEVELS)).take_while(|&j| is_whole(grid, j)).find(is_last_level);
    let rises = || is_whole(grid, 0) && grid.column(0).iter().is_sorted_by(|a, b| a < b);
    let is_numbering =
        |j| Some(j) <= last_level || (j == 0 && rises()) || is_running_number(grid, j);
    // The variable of a polynomial is a measurement.
    let is_squared =
        |j| j + 1 < width && (0..rows).all(|i| view[(i, j)].powi(2) == view[(i, j + 1)]);
    let is_doubted = |&j: &usize| holds_dates(grid, j) || (is_numbering(j) && !is_squared(j));
    (0..width).filter(|j| rows >= LEAST_ROWS && is_doubted(j)).collect()
}

/// Whether a column holds consecutive whole numbers in any order, which are no years.
fn is_running_number(grid: &Grid, column: usize) -> bool {
    let (values, rows) = (grid.column(column), grid.shape.0 as f64);
    // They leave different remainders, which tells them from counts within a few rows.
    let mut is_free = vec![true; grid.shape.0];
    let is_new = |&v: &f64| v.fract() == 0.0 && take(&mut is_free[v.rem_euclid(rows) as usize]);
    let is_run = |(low, high): (f64, f64)| high - low < rows && !(1900.0..2100.0).contains(&low);
    grid.shape.0 >= LEAST_ROWS
        && values.iter().all(is_new)
        && values.min().zip(values.max()).is_some_and(is_run)
}

/// Whether no two rows agree in all of these columns.
pub(crate) fn are_distinct(grid: &Grid, columns: &[usize]) -> bool {
    let mut seen = HashSet::new();
    (0..grid.shape.0)
        .all(|i| seen.insert(columns.iter().map(|&j| grid.text(i, j)).collect::<Vec<_>>()))
}

fn is_whole(grid: &Grid, column: usize) -> bool {
    grid.column(column).iter().take(PROBED_ROWS).all(|value| value.fract() == 0.0)
}

fn is_indicator(grid: &Grid, column: usize) -> bool {
    grid.shape.0 >= LEAST_ROWS && grid.column(column).iter().all(|value| [0.0, 1.0].contains(value))
}

/// Whether any cell is a number with a fraction.
pub(crate) fn has_fractions(grid: &Grid, column: usize) -> bool {
    grid.column(column).iter().any(|value| value.fract().abs() > 0.0)
}

/// Whether a column is words, and not measurements of which some are like `<0.01` or `n.d.`.
fn holds_words(grid: &Grid, column: usize) -> bool {
    let cells = (0..grid.shape.0.min(PROBED_ROWS)).map(|row| grid.text(row, column));
    let (rows, present) = (cells.len(), Vec::from_iter(cells.filter(|cell| !is_missing(cell))));
    let others = present.iter().filter(|cell| !is_word(cell) || is_quantity(cell)).count();
    2 * present.len() >= rows && 10 * others <= rows && !has_fractions(grid, column)
}

/// Whether every cell is a date such as 20310301, with any time of day.
fn holds_dates(grid: &Grid, column: usize) -> bool {
    let is_day = |day: f64| NaiveDate::parse_from_str(&(day as u32).to_string(), "%Y%m%d").is_ok();
    let days = |value: f64| [value, value / 1e4, value / 1e6].into_iter();
    let is_date = |&v: &f64| {
        v.fract() == 0.0 && days(v).any(|day| (17e6..22e6).contains(&day) && is_day(day))
    };
    grid.shape.0 >= LEAST_ROWS && grid.column(column).iter().take(PROBED_ROWS).all(is_date)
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
