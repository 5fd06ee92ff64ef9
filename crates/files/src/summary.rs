//! Rows that sum up the others, and are no samples.

use std::collections::{BTreeMap, HashSet};

use regex::regex;

use crate::error::Fault;
use crate::grid::Grid;
use crate::identifiers::LEAST_ROWS;
use crate::labels::Labels;

/// A spreadsheet saves its totals as rounded as it shows them.
const ROUNDING: f64 = 1e-3;

/// Refuses a row that is labelled "Mean" or the like and holds such values, or a last row of sums.
pub(crate) fn check_summaries(grid: &Grid, identifiers: &[Labels]) -> Result<(), Fault> {
    let words = regex!("(?i-u)^(totals?|sum|mean|average|avg|median|(sub|grand )total):?$");
    let labels = identifiers.iter().flat_map(|labels| labels.values.iter().enumerate());
    let is_summary = |label: &str| !label.ends_with(char::is_numeric) && words.is_match(label);
    let suspects: BTreeMap<_, _> = labels.filter(|(_, label)| is_summary(label)).collect();
    let samples = |end: usize| Vec::from_iter((0..end).filter(|row| !suspects.contains_key(row)));
    let is_proven = |row| [row, grid.shape.0].iter().any(|&end| sums_up(grid, row, &samples(end)));
    // Only the first of each word is tried: one of a class of samples would fit by chance.
    let (mut seen, no_sample) = (HashSet::new(), regex!("(?i-u)^(sub|grand)"));
    let mut firsts = suspects.iter().filter(|(_, label)| seen.insert(label.to_lowercase()));
    match firsts.find(|&(&row, label)| no_sample.is_match(label) || is_proven(row)) {
        Some((&row, &label)) => Err(Fault::Summary { place: grid.place(row), label: label.into() }),
        None if ends_in_sums(grid) => Err(Fault::Sums { place: grid.place(grid.shape.0 - 1) }),
        None => Ok(()),
    }
}

/// Whether three quarters of a row are the samples' sum, mean or median to its last digit, or lie
/// far beyond them.
fn sums_up(grid: &Grid, row: usize, samples: &[usize]) -> bool {
    let fits = |column: usize| {
        let mut all =
            Vec::from_iter(samples.iter().map(|&i| grid.at(i, column)).filter(|v| v.is_finite()));
        all.sort_unstable_by(f64::total_cmp);
        let (sum, n, range) = (all.iter().sum::<f64>(), all.len(), all.last()? - all[0]);
        let (mean, median) = (sum / n as f64, all[n / 2].midpoint(all[(n - 1) / 2]));
        let value = Some(grid.at(row, column)).filter(|value| value.is_finite())?;
        let decimals = value.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
        let slack = 0.5 * 0.1_f64.powi(decimals as i32) + 5.0 * ROUNDING * range;
        let is_near = [sum, mean, median].iter().any(|expected| (value - expected).abs() <= slack);
        Some(is_near || (n >= LEAST_ROWS && (value - mean).abs() > 1.5 * range))
    };
    let fits: Vec<bool> = (0..grid.shape.1).filter_map(fits).collect();
    samples.len() > 1 && 4 * fits.iter().filter(|&&fits| fits).count() >= 3 * fits.len()
}

/// Whether the last row holds the sum of every numeric column, whatever its label.
fn ends_in_sums(grid: &Grid) -> bool {
    let last = |j: usize| grid.at(grid.shape.0 - 1, j);
    let numeric = || (0..grid.shape.1).filter(|&j| last(j).is_finite());
    let sum = |j: usize| {
        grid.column(j).take(grid.shape.0 - 1).filter(|value| value.is_finite()).sum::<f64>()
    };
    grid.shape.0 >= LEAST_ROWS
        && numeric().filter(|&j| last(j) != 0.0).count() > 1
        && numeric().all(|j| (sum(j) - last(j)).abs() <= ROUNDING * last(j).abs())
}
