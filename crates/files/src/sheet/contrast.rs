//! Whether a leading row is unlike the rows below it.

use std::collections::HashSet;

use super::row::{Row, most};
use crate::cell::{DecimalMark, is_number, is_word, number};
use crate::identifiers::is_label_heading;

/// Whole numbers that are less likely than this, column by column, are no sample.
const CHANCE: f64 = 1e-3;
/// More columns would add time, and no evidence.
const MAX_COLUMNS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Verdict {
    Sample,
    Doubtful,
    Names,
}

/// Whether a column holds more numbers than words, or nothing.
pub(super) fn is_numeric(rows: &[Row], column: usize) -> bool {
    let cells = || rows.iter().rev().take(25).map(|row| row.cell(column));
    let words = cells().filter(|cell| is_word(cell)).count();
    words == 0 || words < cells().filter(|cell| is_number(cell)).count()
}

/// Whether the first column holds words or distinct whole numbers, as R's row names do.
pub(super) fn names_rows(rows: &[Row]) -> bool {
    let mut seen = HashSet::new();
    most(rows, |row| is_word(row.cell(0)))
        || rows.iter().all(|row| row.cell(0).parse::<u64>().is_ok_and(|label| seen.insert(label)))
}

/// The columns of numbers above which a row has this kind of cell.
pub(super) fn above_numbers(row: &Row, rest: &[Row], kind: fn(&str) -> bool) -> Vec<usize> {
    (0..row.len()).filter(|&j| kind(row.cell(j)) && is_numeric(rest, j)).take(MAX_COLUMNS).collect()
}

/// Whether a row has more words than numbers above the numbers.
pub(super) fn is_worded(row: &Row, rest: &[Row]) -> bool {
    above_numbers(row, rest, is_word).len() > above_numbers(row, rest, is_number).len()
}

/// Judges numbers such as wavelengths: they are in order where no other row is, or far outside the
/// others' range.
pub(super) fn judge(row: &Row, rest: &[Row], decimal: Option<DecimalMark>) -> Verdict {
    let value = |row: &Row, column: usize| number(row.cell(column), decimal);
    let columns = above_numbers(row, rest, is_number);
    let is_ordered = |row: &Row| {
        let numbers = || (columns[0]..row.len()).filter_map(|j| value(row, j));
        numbers().is_sorted_by(|a, b| a < b) || numbers().is_sorted_by(|a, b| a > b)
    };
    let is_far = |&&j: &&usize| {
        let below = rest.iter().filter_map(|row| value(row, j));
        let (low, high) = below.fold((f64::MAX, f64::MIN), |(a, b), v| (a.min(v), b.max(v)));
        let is_outside = |top: f64| (top - high).max(low - top) > 3.0 * (high - low);
        rest.len() >= 3 && low < high && value(row, j).is_some_and(is_outside)
    };
    let far = columns.iter().filter(is_far).count();
    let is_alone = || is_ordered(row) && !rest.iter().any(is_ordered);
    match columns.len() {
        // Ten values fall in order by chance twice in 10! rows, and seven twice in 7!.
        10.. if is_alone() => Verdict::Names,
        count @ 2.. if far == count && row.len() >= 3 && is_ordered(row) => Verdict::Names,
        7.. if is_alone() => Verdict::Doubtful,
        count @ 2.. if 2 * far > count && rest.len() >= 8 => Verdict::Doubtful,
        _ => Verdict::Sample,
    }
}

/// Whether a row is in order and written whole, where no row below it is whole.
pub(super) fn is_counting(row: &Row, rest: &[Row]) -> bool {
    let columns = above_numbers(row, rest, is_number);
    let wholes = |row: &Row| {
        columns.iter().map(|&j| row.cell(j).parse::<i64>().ok()).collect::<Option<Vec<_>>>()
    };
    let rises = |values: Vec<i64>| values.len() >= 3 && values.is_sorted_by(|a, b| a < b);
    wholes(row).is_some_and(rises) && rest.iter().all(|row| wholes(row).is_none())
}

/// Whether a row is written whole where the others have fractions, as codes are and `5.0` is not.
pub(super) fn is_rounder(row: &Row, rest: &[Row]) -> bool {
    let columns = above_numbers(row, rest, is_number);
    let is_whole = |row: &Row, j: usize| row.cell(j).parse::<i64>().is_ok();
    let all_whole = |row: &Row| columns.iter().all(|&j| is_whole(row, j));
    let wholes = |j: usize| 1 + rest.iter().filter(|row| is_whole(row, j)).count();
    let chance = || columns.iter().map(|&j| wholes(j) as f64 / (1 + rest.len()) as f64).product();
    all_whole(row) && !rest.iter().any(all_whole) && CHANCE > chance()
}

/// Whether the row below the header may be a second line of it.
pub(super) fn is_odd(header: &Row, row: &Row, rest: &[Row], decimal: Option<DecimalMark>) -> bool {
    let all = |test: fn(&str) -> bool| rest.len() >= 3 && rest.iter().all(|row| test(row.cell(0)));
    let label = (is_label_heading(header.cell(0)) || all(is_word)).then(|| row.cell(0));
    // Names that all repeat need the next line to tell the columns apart.
    let repeats = |name: &str| header.cells().filter(|&other| other == name).count() > 1;
    let is_level = header.line + 1 == row.line && header.cells().take(MAX_COLUMNS).all(repeats);
    let is_unlike = match label {
        Some(label) if label.contains(char::is_numeric) => false,
        Some(label) if label.ends_with(':') || all(|it| it.starts_with(char::is_numeric)) => true,
        Some("") if all(|label| !label.is_empty()) => true,
        _ => is_level || is_rounder(row, rest),
    };
    is_unlike || judge(row, rest, decimal) != Verdict::Sample
}
