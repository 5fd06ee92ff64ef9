//! Rows that sum up the others, and are no samples.

use crate::Table;

const TOTALS: [&str; 4] = ["total", "totals", "subtotal", "grand total"];
/// These may also name a class of samples, in which case they repeat.
const STATISTICS: [&str; 5] = ["sum", "mean", "average", "avg", "median"];

/// Below this many rows, one can be the sum of the others by chance.
const LEAST_ROWS: usize = 6;
/// A spreadsheet saves its totals as rounded as it shows them.
const ROUNDING: f64 = 1e-3;

fn is_one_of(words: &[&str], label: &str) -> bool {
    words.iter().any(|word| label.trim_end_matches(':').eq_ignore_ascii_case(word))
}

pub(super) fn may_be_summary(label: &str) -> bool {
    is_one_of(&TOTALS, label) || is_one_of(&STATISTICS, label)
}

/// The first true summary among the lines and labels that [`may_be_summary`] picked.
pub(super) fn first_summary(suspects: &[(u64, String)]) -> Option<&(u64, String)> {
    let only = |word: &&str| {
        let mut found = suspects.iter().filter(|(_, label)| is_one_of(&[word], label));
        found.next().filter(|_| found.next().is_none())
    };
    let total = suspects.iter().find(|(_, label)| is_one_of(&TOTALS, label));
    STATISTICS.iter().filter_map(only).chain(total).min()
}

/// Whether the last row holds the sum of every numeric column, whatever its label.
pub(super) fn ends_in_sums(table: &Table) -> bool {
    if table.shape.0 < LEAST_ROWS {
        return false;
    }
    let (above, last) = table.view().split_at_row(table.shape.0 - 1);
    let numeric = || (0..table.shape.1).filter(|j| !table.bad_cells.contains_key(j));
    numeric().filter(|&j| last[(0, j)] != 0.0).count() > 1
        && numeric().all(|j| {
            (above.col(j).iter().sum::<f64>() - last[(0, j)]).abs() <= ROUNDING * last[(0, j)].abs()
        })
}
