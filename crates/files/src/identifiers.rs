//! Which columns only identify the rows.

use std::collections::HashSet;
use std::mem::take;

use regex::regex;

use crate::cell::{is_missing, is_word};
use crate::grid::Grid;
use crate::labels::{Labels, is_index_heading};

/// Enough rows to judge a column by.
const PROBED_ROWS: usize = 1000;
/// More levels than an index has in practice.
pub(crate) const MAX_LEVELS: usize = 6;
/// In fewer rows than this, numbers rise or look like dates by chance.
pub(crate) const LEAST_ROWS: usize = 6;

/// Under such a heading, as `Sample No.` or pandas' `level_0`, even numbers are labels.
pub(crate) fn is_label_heading(heading: &str) -> bool {
    let names = regex!("^(id|index|name|patient|row|sample|subject)(id|names?|no|number)?$");
    let plain = heading.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    is_level(heading) || names.is_match(&plain)
}

fn is_level(heading: &str) -> bool {
    is_index_heading(heading) || regex!("^level_[0-9]$").is_match(heading)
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
    let (rows, width) = (grid.shape.0.min(PROBED_ROWS), grid.shape.1);
    // The last level of an index counts up while those before it stand still.
    let is_last_level = |&j: &usize| {
        let has_same_label = |i: usize| labels.is_none_or(|all| all.values[i] == all.values[i - 1]);
        let stands =
            |&i: &usize| has_same_label(i) && (0..j).all(|k| grid.at(i, k) == grid.at(i - 1, k));
        let mut steps = (1..rows)
            .filter(stands)
            .map(|i| grid.at(i, j) - grid.at(i - 1, j))
            .filter(|step| !step.is_nan());
        2 * steps.clone().count() >= rows && steps.all(|step| step == 1.0) && !is_indicator(grid, j)
    };
    let rises = |j: usize| j == 0 && present(grid, 0).is_sorted_by(|a, b| a < b);
    let mut leading =
        (0..width.min(MAX_LEVELS)).take_while(|&j| is_nearly_all(grid, j, is_integer));
    let last_level = leading.find(|j| is_last_level(j) || rises(*j));
    let is_numbering = |j| Some(j) <= last_level || is_running_number(grid, j);
    // The variable of a polynomial is a measurement.
    let is_squared =
        |j| j + 1 < width && (0..rows).all(|i| grid.at(i, j).powi(2) == grid.at(i, j + 1));
    let is_doubted = |&j: &usize| holds_dates(grid, j) || (is_numbering(j) && !is_squared(j));
    (0..width).filter(|j| rows >= LEAST_ROWS && is_doubted(j)).collect()
}

/// Whether a column holds consecutive whole numbers in any order, which are no years.
fn is_running_number(grid: &Grid, column: usize) -> bool {
    let (values, rows) = (present(grid, column), grid.shape.0 as f64);
    // They leave different remainders, which tells them from counts within a few rows.
    let mut is_free = vec![true; grid.shape.0];
    let is_new = |v: f64| is_integer(v) && take(&mut is_free[v.rem_euclid(rows) as usize]);
    let is_run = |(low, high): (f64, f64)| high - low < rows && !(1900.0..2100.0).contains(&low);
    grid.shape.0 >= LEAST_ROWS
        && is_nearly_all(grid, column, is_integer)
        && values.clone().all(is_new)
        && values.clone().reduce(f64::min).zip(values.reduce(f64::max)).is_some_and(is_run)
}

/// The numbers of a column, without its gaps.
fn present(grid: &Grid, column: usize) -> impl Iterator<Item = f64> + Clone {
    grid.column(column).filter(|value| !value.is_nan())
}

/// Whether the first rows of a column pass a test, but for a few gaps. An index that lacks an
/// entry must not pass for a measurement.
fn is_nearly_all(grid: &Grid, column: usize, test: impl Fn(f64) -> bool) -> bool {
    let values = || grid.column(column).take(PROBED_ROWS);
    values().all(|value| value.is_nan() || test(value))
        && 10 * values().filter(|value| value.is_nan()).count() <= values().count()
}

fn is_integer(value: f64) -> bool {
    value.fract() == 0.0
}

/// Whether no two rows agree in all of these columns.
pub(crate) fn are_distinct(grid: &Grid, columns: &[usize]) -> bool {
    let mut seen = HashSet::new();
    (0..grid.shape.0).all(|i| seen.insert(Vec::from_iter(columns.iter().map(|&j| grid.text(i, j)))))
}

/// Whether two tables start with the same column of whole numbers, which tell the rows apart.
pub(crate) fn start_with_one_key(x: &Grid, y: &Grid) -> bool {
    x.shape.0 >= LEAST_ROWS
        && x.column(0).eq(y.column(0))
        && is_whole(x, 0)
        && are_distinct(x, &[0])
}

fn is_whole(grid: &Grid, column: usize) -> bool {
    grid.column(column).take(PROBED_ROWS).all(is_integer)
}

fn is_indicator(grid: &Grid, column: usize) -> bool {
    grid.shape.0 >= LEAST_ROWS
        && is_nearly_all(grid, column, |_| true)
        && present(grid, column).all(|value| [0.0, 1.0].contains(&value))
}

/// Whether any cell is a number with a fraction.
pub(crate) fn has_fractions(grid: &Grid, column: usize) -> bool {
    grid.column(column).any(|value| value.fract().abs() > 0.0)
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
    let date = regex!(r"^(1[7-9]|2[01])\d\d(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(\d{4}|\d{6})?$");
    let is_date = |value: f64| value > 1e7 && date.is_match(&value.to_string());
    grid.shape.0 >= LEAST_ROWS && is_nearly_all(grid, column, is_date)
}

/// Whether a word is one number with a fraction, a sign or a unit, unlike `B12`, `1b` or `#3`.
fn is_quantity(word: &str) -> bool {
    let forms = regex!(
        r"(?x) ^[^\d_]* \d+([\s'.,]\d{3})* [.,]\d+ [.,]?($|[^\d.,])      # kr3.2, but no 1.3.2031
        | ^([A-Z]{3}\s | \D{0,2} [^\w\s\#.:/@-] \D?) \d                  # EUR 3, ¥12, <5
        | ^-?\d+([\s'.,]\d{3})*                                          # 3 mg, 3g, 3%, 3Hz, 3mL
          ([gmsVW] | ([^[:alnum:]_\#.,:/@-] | [A-Z]+[a-z] | [a-z]\D) \D* [23]?)$"
    );
    forms.is_match(word)
}
