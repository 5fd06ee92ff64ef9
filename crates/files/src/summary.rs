//! Rows that sum up the others, and are no samples.

use crate::error::Fault;
use crate::grid::Grid;
use crate::identifiers::LEAST_ROWS;
use crate::labels::Labels;

/// The first two never name a sample. The others may.
const WORDS: [&str; 9] =
    ["subtotal", "grand total", "total", "totals", "sum", "mean", "average", "avg", "median"];
/// A spreadsheet saves its totals as rounded as it shows them.
const ROUNDING: f64 = 1e-3;

/// Refuses a row that is labelled "Mean" or the like and holds such values, or a last row of sums.
pub(crate) fn check_summaries(grid: &Grid, identifiers: &[Labels]) -> Result<(), Fault> {
    let labels =
        |row: usize| identifiers.iter().map(move |all| all.values[row].trim_end_matches(':'));
    let word = |label: &str| {
        label.as_bytes().last().filter(|last| last.is_ascii_alphabetic())?;
        WORDS.iter().position(|word| label.eq_ignore_ascii_case(word))
    };
    let is_sample = |&row: &usize| labels(row).all(|label| word(label).is_none());
    let (mut verdicts, mut overall) = (vec![Vec::new(); WORDS.len()], None);
    for row in 0..grid.shape.0 {
        let Some((word, label)) = labels(row).find_map(|it| Some((word(it)?, it))) else {
            continue;
        };
        let all =
            overall.get_or_insert_with(|| statistics(grid, (0..grid.shape.0).filter(is_sample)));
        let block = (0..row).rev().take_while(is_sample);
        let of_block =
            block.clone().count() > 1 && sums_up(grid, row, &statistics(grid, block), false);
        verdicts[word]
            .push((word < 2 || of_block || sums_up(grid, row, all, true)).then_some((row, label)));
    }
    // A word that names a class of samples fits a few of them by chance.
    let proven = verdicts.iter().filter(|rows| 2 * rows.iter().flatten().count() > rows.len());
    match proven.flatten().flatten().min() {
        Some(&(row, label)) => Err(Fault::Summary { place: grid.place(row), label: label.into() }),
        None if ends_in_sums(grid) => Err(Fault::Sums { place: grid.place(grid.shape.0 - 1) }),
        None => Ok(()),
    }
}

/// The sum, mean, median, least and greatest of each column in these rows.
fn statistics(grid: &Grid, rows: impl Iterator<Item = usize>) -> Vec<Option<[f64; 5]>> {
    let rows: Vec<usize> = rows.collect();
    let of_column = |j: usize| {
        let mut all: Vec<f64> = rows.iter().map(|&i| grid.column(j)[i]).collect();
        all.retain(|value| value.is_finite());
        all.sort_unstable_by(f64::total_cmp);
        let (sum, n, high) = (all.iter().sum::<f64>(), all.len(), *all.last()?);
        Some([sum, sum / n as f64, all[n / 2].midpoint(all[(n - 1) / 2]), all[0], high])
    };
    (0..grid.shape.1).map(of_column).collect()
}

/// Whether three quarters of a row are statistics to its last digit, or lie far `beyond` all samples.
fn sums_up(grid: &Grid, row: usize, statistics: &[Option<[f64; 5]>], beyond: bool) -> bool {
    let fits = |(value, statistics): (&f64, &Option<[f64; 5]>)| {
        let [sum, mean, median, low, high] = statistics.filter(|_| value.is_finite())?;
        let decimals = value.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
        let slack = 0.5 * 0.1_f64.powi(decimals as i32) + 5.0 * ROUNDING * (high - low);
        let is_near = [sum, mean, median].iter().any(|expected| (value - expected).abs() <= slack);
        Some(is_near || (beyond && (value - mean).abs() > 1.5 * (high - low)))
    };
    let fits: Vec<bool> = grid.view().row(row).iter().zip(statistics).filter_map(fits).collect();
    4 * fits.iter().filter(|&&fits| fits).count() >= 3 * fits.len()
}

/// Whether the last row holds the sum of every numeric column, whatever its label.
fn ends_in_sums(grid: &Grid) -> bool {
    let (above, last) = grid.view().split_at_row(grid.shape.0 - 1);
    let numeric = || (0..grid.shape.1).filter(|&j| last[(0, j)].is_finite());
    let sum = |j: usize| above.col(j).iter().filter(|value| value.is_finite()).sum::<f64>();
    grid.shape.0 >= LEAST_ROWS
        && numeric().filter(|&j| last[(0, j)] != 0.0).count() > 1
        && numeric().all(|j| (sum(j) - last[(0, j)]).abs() <= ROUNDING * last[(0, j)].abs())
}
