//! Whether a leading row is unlike the rows below it.

use std::collections::HashSet;

use super::row::{Row, body, most};
use crate::cell::{DecimalMark, is_number, is_word, number};
use crate::identifiers::is_label_heading;

/// More columns would add time, and no evidence.
const MAX_COLUMNS: usize = 64;

/// Whether a column holds more numbers than words, or nothing.
pub(super) fn is_numeric(rows: &[Row], column: usize) -> bool {
    let cells = || rows.iter().rev().take(25).map(|row| row.cell(column));
    let words = cells().filter(|cell| is_word(cell)).count();
    words == 0 || words < cells().filter(|cell| is_number(cell)).count()
}

/// The columns of numbers above which a row has this kind of cell.
fn above_numbers(row: &Row, rest: &[Row], kind: fn(&str) -> bool) -> Vec<usize> {
    (0..row.len()).filter(|&j| kind(row.cell(j)) && is_numeric(rest, j)).take(MAX_COLUMNS).collect()
}

/// Whether a row has more words than numbers above the numbers.
pub(super) fn is_worded(row: &Row, rest: &[Row]) -> bool {
    above_numbers(row, rest, is_word).len() > above_numbers(row, rest, is_number).len()
}

/// Whether the first column holds words or distinct whole numbers, as R's row names do.
fn names_rows(rows: &[Row]) -> bool {
    let numbers = HashSet::<u64>::from_iter(rows.iter().flat_map(|row| row.cell(0).parse()));
    numbers.len() == rows.len() || most(rows, |row| is_word(row.cell(0)))
}

/// R writes no name above its row names.
pub(super) fn is_one_short(header: &Row, data: &[Row]) -> bool {
    let is_longer = |row: &Row| header.len() + 1 == row.len() && row.used() == row.len();
    data.first().is_some_and(is_longer) && names_rows(data)
}

/// Whether a row's numbers are names, such as wavelengths, or unset if they may be. Such a row lies
/// far outside the others, or is alone in being in order or, if `by_digits`, in having no fraction.
fn are_names(row: &Row, rest: &[Row], mark: Option<DecimalMark>, by_digits: bool) -> Option<bool> {
    // Further lines of header must not hide the one above them.
    let rest = &rest[(rest.len() / 8).min(3)..];
    let columns = above_numbers(row, rest, is_number);
    let value = |row: &Row, j: usize| number(row.cell(j), mark);
    let is_ordered = |row: &Row| {
        let values = || (columns[0]..row.len()).filter_map(|j| value(row, j));
        values().is_sorted_by(|a, b| a < b) || values().is_sorted_by(|a, b| a > b)
    };
    let is_far = |&&j: &&usize| {
        let below = rest.iter().filter_map(|row| value(row, j));
        let (low, high) = below.fold((f64::MAX, f64::MIN), |(a, b), v| (a.min(v), b.max(v)));
        let is_outside = |top: f64| (top - high).max(low - top) > 3.0 * (high - low);
        rest.len() >= 3 && low < high && value(row, j).is_some_and(is_outside)
    };
    let is_whole = |row: &Row, j: usize| row.cell(j).parse::<i64>().is_ok();
    let is_alone = |is: &dyn Fn(&Row) -> bool| is(row) && !rest.iter().any(is);
    // The chance that a sample is alone in these ways. Two of the k! orders are sorted.
    let (k, far, mut chance) = (columns.len(), columns.iter().filter(is_far).count(), 1.0);
    if k > 2 && is_alone(&is_ordered) {
        chance = (3..=k).map(|count| 1.0 / count as f64).product();
    }
    if chance < 1e-6 || (k >= 2 && far == k && row.len() >= 3 && is_ordered(row)) {
        return Some(true);
    } else if by_digits && is_alone(&|row| columns.iter().all(|&j| is_whole(row, j))) {
        let has_no_fraction = |row, j| is_whole(row, j) || value(row, j).is_none();
        let wholes = |j| rest.iter().filter(|row| has_no_fraction(row, j)).count() as f64;
        let share = |&j: &usize| (0.25 + wholes(j)) / (0.25 + rest.len() as f64);
        let of_digits: f64 = columns.iter().map(share).product();
        // Whole numbers in order above fractions are column numbers, even above a single row.
        chance *= if of_digits < 1.0 && k > 2 && is_ordered(row) { 0.0 } else { of_digits };
    }
    (chance >= 1e-3 && (k < 2 || 2 * far <= k || rest.len() < 8)).then_some(false)
}

/// Whether a first row is a header, or unset. A word above numbers raises a doubt, or settles one.
pub(super) fn is_header(row: &Row, rest: &[Row], mark: Option<DecimalMark>) -> Option<bool> {
    let has_corner = row.len() > 1 && is_label_heading(row.cell(0)) && names_rows(rest);
    let has_word = !above_numbers(row, rest, is_word).is_empty();
    // pandas' header. In one column of whole numbers, a zero is no evidence.
    let is_numbered = row.cells().zip(0..).all(|(cell, j)| cell.parse() == Ok(j))
        && (row.len() > 1 || !most(rest, |row| row.cell(0).parse::<i64>().is_ok()));
    match are_names(row, rest, mark, HashSet::<&str>::from_iter(row.cells()).len() >= row.used()) {
        _ if rest.is_empty() => Some(is_worded(row, rest)),
        _ if is_worded(row, rest) || has_corner || is_one_short(row, rest) => Some(true),
        _ if !(0..row.len()).any(|column| is_numeric(rest, column)) => Some(true),
        Some(false) if has_word || is_numbered => None,
        verdict => verdict.or(has_word.then_some(true)),
    }
}

/// Whether the row below the header may be a second line of it.
pub(super) fn is_odd(header: &Row, row: &Row, rest: &[Row], mark: Option<DecimalMark>) -> bool {
    let all = |is: fn(&str) -> bool| rest.len() > 2 && body(rest).iter().all(|it| is(it.cell(0)));
    // Names that all repeat need the next line to tell the columns apart.
    let repeats = |name: &str| header.cells().filter(|&other| other == name).count() > 1;
    let is_level = header.line + 1 == row.line && header.cells().take(MAX_COLUMNS).all(repeats);
    let is_unlike = |by_digits| are_names(row, rest, mark, by_digits) != Some(false);
    match (is_label_heading(header.cell(0)) || all(is_word)).then(|| row.cell(0)) {
        Some(label) if label.contains(char::is_numeric) => is_unlike(false),
        Some(label) if label.ends_with(':') || all(|it| it.starts_with(char::is_numeric)) => true,
        Some("") if all(|label| !label.is_empty()) => true,
        _ => is_level || is_unlike(true),
    }
}
