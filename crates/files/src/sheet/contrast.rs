//! Whether a leading row that holds numbers is unlike the rows below it.

use super::row::{Row, most};
use crate::cell::{DecimalMark, is_number, is_word, number};
use crate::dates::is_date;
use crate::identifiers::is_label_heading;

/// Whole numbers that are less likely than this, column by column, are no sample.
const CHANCE: f64 = 1e-3;
/// More columns would add time, and no evidence.
const MAX_COLUMNS: usize = 64;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Verdict {
    Sample,
    /// It may be names, if the table has no others.
    Unusual,
    /// It may be a header, or a second one.
    Unlike,
    Names,
}

/// Whether a column holds more numbers than words, or nothing.
pub(super) fn is_numeric(rows: &[Row], column: usize) -> bool {
    let count = |test: fn(&str) -> bool| {
        rows.iter().rev().take(25).filter(|row| test(row.cell(column))).count()
    };
    count(is_word) == 0 || count(is_word) < count(is_number)
}

/// Whether the first column holds words or distinct whole numbers, as R's row names do.
pub(super) fn names_rows(rows: &[Row]) -> bool {
    let mut seen = std::collections::HashSet::new();
    most(rows, |row| is_word(row.cell(0)))
        || rows.iter().all(|row| row.cell(0).parse::<u64>().is_ok_and(|label| seen.insert(label)))
}

/// Whether a row has words above numbers: in most such columns, or with no number beside them.
pub(super) fn is_worded(row: &Row, rest: &[Row]) -> bool {
    let count = |test: fn(&str) -> bool| {
        (0..row.len())
            .filter(|&j| test(row.cell(j)) && is_numeric(rest, j))
            .take(MAX_COLUMNS)
            .count()
    };
    let words = count(is_word);
    words > 0 && words > count(is_number)
}

/// Whether the row lacks the kind of label that all the others have.
pub(super) fn has_odd_label(heading: &str, row: &Row, rest: &[Row]) -> bool {
    let (label, all) =
        (row.cell(0), |test: fn(&str) -> bool| rest.iter().all(|row| test(row.cell(0))));
    let differs = |test: fn(&str) -> bool| !test(label) && all(test);
    rest.len() >= 3
        && (is_label_heading(heading) || all(is_word))
        && (differs(|label| !label.is_empty() && !label.ends_with(':'))
            || differs(is_number)
            || differs(is_date))
}

/// Judges numbers such as wavelengths, gains or pandas' 0, 1, 2: they are written whole where the
/// others have fractions, in order where no other row is, or far outside the others' range.
pub(super) fn judge(row: &Row, rest: &[Row], decimal: Option<DecimalMark>) -> Verdict {
    // Further lines of header must not hide this one.
    let rest = &rest[(rest.len() / 8).min(3)..];
    let value = |row: &Row, column: usize| number(row.cell(column), decimal);
    let is_whole = |row: &Row, column: usize| row.cell(column).parse::<i64>().is_ok();
    let is_judged = |&j: &usize| value(row, j).is_some() && most(rest, |r| value(r, j).is_some());
    let columns: Vec<usize> = (0..row.len()).filter(is_judged).take(MAX_COLUMNS).collect();
    let top: Vec<f64> = columns.iter().filter_map(|&j| value(row, j)).collect();
    let (count, Some(&first)) = (columns.len(), columns.first()) else { return Verdict::Sample };

    let is_ordered = |row: &Row| {
        let numbers = || (first..row.len()).filter_map(|j| value(row, j));
        numbers().is_sorted_by(|a, b| a < b) || numbers().is_sorted_by(|a, b| a > b)
    };
    let is_far = |&(&j, &top): &(&usize, &f64)| {
        let below = rest.iter().filter_map(|row| value(row, j));
        let (low, high) = below.fold((f64::MAX, f64::MIN), |(a, b), v| (a.min(v), b.max(v)));
        rest.len() >= 3 && low < high && (top - high).max(low - top) > 3.0 * (high - low)
    };
    let share = |test: &dyn Fn(&Row) -> bool, prior: usize| {
        (rest.iter().filter(|row| test(row)).count() + prior) as f64 / (rest.len() + prior) as f64
    };
    let all_whole = |row: &Row| columns.iter().all(|&j| is_whole(row, j));
    let whole =
        all_whole(row) && share(&all_whole, 0) < 0.1 && (count == 1 || top != vec![0.0; count]);
    let chance = || columns.iter().map(|&j| share(&|row| is_whole(row, j), 1)).product::<f64>();
    let (ordered, far) = (is_ordered(row), columns.iter().zip(&top).filter(is_far).count());
    let alone = ordered && !rest.iter().any(is_ordered);
    let counts = top.iter().zip(0..).all(|(&value, i)| value == f64::from(i));
    match count {
        // Ten values fall in order by chance twice in 10! rows, and seven twice in 7!.
        10.. if alone => Verdict::Names,
        3.. if ordered && far == count => Verdict::Names,
        7.. if alone => Verdict::Unlike,
        2.. if 2 * far > count && rest.len() >= 8 => Verdict::Unlike,
        _ if whole && chance() < CHANCE => Verdict::Unlike,
        3.. if ordered && whole => Verdict::Unusual,
        2.. if ordered && far == count => Verdict::Unusual,
        _ if counts && (whole || alone) => Verdict::Unusual,
        _ => Verdict::Sample,
    }
}
