//! A row of means at the end of a dataset, whatever its label.
//!
//! The inputs alone cannot tell: the centre point of a designed experiment is their mean too.

use crate::error::Fault;
use crate::grid::{Grid, Samples};
use crate::identifiers::LEAST_ROWS;

/// The means are among so many last rows, beside deviations, extremes and the like.
const SUMMARY_ROWS: usize = 8;
/// More columns of a table would add time, and no evidence.
const PROBED_COLUMNS: usize = 32;
/// A row is refused if a sample is less likely than this to lie as close to the means.
const CHANCE: f64 = 1e-6;

/// Refuses one of the last rows if its inputs and its outputs are the means of the samples above.
pub(crate) fn check_means(x: &Grid, y: &Grid) -> Result<(), Fault> {
    let rows = x.shape.0;
    if x.samples == Samples::OfArray || rows <= LEAST_ROWS {
        return Ok(());
    }
    let first = rows.saturating_sub(SUMMARY_ROWS).max(LEAST_ROWS);
    let mut tables = [x, y].map(Means::new);
    for end in 1..rows {
        tables.iter_mut().for_each(|means| means.add(end - 1));
        let is_means = |&row: &usize| {
            let chance: Option<f64> = tables.iter().map(|means| means.chance(row, end)).product();
            chance.is_some_and(|chance| chance < CHANCE)
        };
        if end >= first
            && let Some(row) = (end..rows).find(is_means)
        {
            return Err(Fault::Means { place: x.place(row) });
        }
    }
    Ok(())
}

/// The running means of some columns of a grid.
struct Means<'a> {
    grid: &'a Grid,
    columns: Vec<Total>,
}

struct Total {
    column: usize,
    sum: f64,
    count: f64,
}

impl<'a> Means<'a> {
    fn new(grid: &'a Grid) -> Self {
        let probed = (0..grid.shape.1).step_by(grid.shape.1.div_ceil(PROBED_COLUMNS));
        Self {
            grid,
            columns: probed.map(|column| Total { column, sum: 0.0, count: 0.0 }).collect(),
        }
    }

    fn add(&mut self, row: usize) {
        let cell = |total: &Total| self.grid.at(row, total.column);
        for total in self.columns.iter_mut().filter(|total| cell(total).is_finite()) {
            total.sum += cell(total);
            total.count += 1.0;
        }
    }

    /// If three quarters of a row are the means of the first `samples` rows to their last digit,
    /// the chance that a sample would be.
    fn chance(&self, row: usize, samples: usize) -> Option<f64> {
        let cell = |total: &Total| self.grid.at(row, total.column);
        let present = || self.columns.iter().filter(|total| cell(total).is_finite());
        let slack = |total: &Total| rounding(cell(total));
        let is_mean = |total: &&Total| (cell(total) - total.mean()).abs() <= slack(total);
        let matches = Vec::from_iter(present().filter(is_mean));
        let chance = |total: &&Total| (slack(total) / self.spread(total, samples)).min(1.0);
        let are_most = !matches.is_empty() && 4 * matches.len() >= 3 * present().count();
        // A summary is often empty where every sample has a value, as under a category.
        let is_first_gap = |total: &Total| cell(total).is_nan() && total.count == samples as f64;
        let of_gap = if self.columns.iter().any(is_first_gap) { 1.0 / samples as f64 } else { 1.0 };
        are_most.then(|| of_gap * matches.iter().map(chance).product::<f64>())
    }

    /// The samples' median distance from their mean. It is zero if they take only a few values, as
    /// the factors of a design do.
    fn spread(&self, total: &Total, samples: usize) -> f64 {
        let values = self.grid.column(total.column).take(samples.min(1000));
        let distances = values.map(|value| (value - total.mean()).abs());
        let mut distances = Vec::from_iter(distances.filter(|distance| distance.is_finite()));
        distances.sort_unstable_by(f64::total_cmp);
        let is_varied = distances.chunk_by(|a, b| a == b).count() >= LEAST_ROWS;
        if is_varied { distances[distances.len() / 2] } else { 0.0 }
    }
}

impl Total {
    fn mean(&self) -> f64 {
        self.sum / self.count
    }
}

/// How far a mean may be from this value: it is saved as rounded as it is shown, and so are the
/// samples.
fn rounding(value: f64) -> f64 {
    let decimals = value.to_string().split_once('.').map_or(0, |(_, digits)| digits.len());
    0.75 * 0.1_f64.powi(decimals as i32) + 1e-7 * value.abs()
}
