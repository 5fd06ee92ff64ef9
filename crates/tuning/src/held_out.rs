//! Predictions of rows that were held out, and how sure their scores are.

use faer::{Mat, MatRef};
use twolayer_linalg::{column, dot};
use twolayer_model::Scores;

/// A second score is clearly lower if its error is this many times as large, by this many standard errors.
const CLEAR_RATIO: f64 = 1.1;
const CLEAR_STDERRS: f64 = 2.0;
/// A smaller drop in R² would not show in print.
const LEAST_DROP: f64 = 1e-3;

/// Predictions of rows that were held out. A row is in one part for each time that it was.
#[derive(Default)]
pub(crate) struct HeldOut {
    pub(crate) parts: Vec<(Vec<usize>, Mat<f64>)>,
}

/// One minus the mean R², row by row.
pub(crate) struct RowLosses {
    /// Each row's share of it.
    pub(crate) shares: Vec<f64>,
    /// How much it would grow with each row's weight. R² is a ratio of two sums over the same rows,
    /// so a large error in a row that is far from the mean changes it little.
    pub(crate) influences: Vec<f64>,
}

impl HeldOut {
    pub(crate) fn scores(&self, y: MatRef<'_, f64>, weights: &[f64]) -> Scores {
        let parts: Vec<_> =
            self.parts.iter().map(|(rows, values)| (rows.as_slice(), values.as_ref())).collect();
        Scores::new(y, weights, &parts)
    }

    /// The number of rows with a weight that have a prediction.
    pub(crate) fn count(&self, weights: &[f64]) -> usize {
        let mut is_scored = vec![false; weights.len()];
        for (rows, values) in &self.parts {
            let predicted = rows.iter().zip(column(values, 0)).filter(|(_, value)| !value.is_nan());
            predicted.for_each(|(&row, _)| is_scored[row] = weights[row] > 0.0);
        }
        is_scored.into_iter().filter(|&is_scored| is_scored).count()
    }

    /// `scores` are those of these predictions.
    pub(crate) fn losses(&self, y: MatRef<'_, f64>, weights: &[f64], scores: &Scores) -> RowLosses {
        let (mut shares, mut influences) = (vec![0.0; y.nrows()], vec![0.0; y.nrows()]);
        let varying = scores.r2.iter().flatten().count() as f64;
        for (j, r2) in scores.r2.iter().enumerate().filter_map(|(j, r2)| Some((j, (*r2)?))) {
            let cells =
                self.parts.iter().flat_map(|(rows, values)| rows.iter().zip(column(values, j)));
            let cells = cells.map(|(&i, predicted)| (i, y[(i, j)], y[(i, j)] - predicted));
            let cells =
                Vec::from_iter(cells.filter(|&(i, _, miss)| weights[i] > 0.0 && !miss.is_nan()));
            let total: f64 = cells.iter().map(|&(i, ..)| weights[i]).sum();
            let mean = cells.iter().map(|&(i, value, _)| weights[i] * value).sum::<f64>() / total;
            let factor = (scores.variance[j] * varying * total).recip();
            for (i, value, miss) in cells {
                shares[i] += factor * weights[i] * miss * miss;
                influences[i] +=
                    factor * weights[i] * (miss * miss - (1.0 - r2) * (value - mean).powi(2));
            }
        }
        RowLosses { shares, influences }
    }

    /// The mean R² of these predictions, if it is clearly lower than that of the others on the same rows.
    pub(crate) fn r2_if_below(
        &self,
        others: &Self,
        y: MatRef<'_, f64>,
        weights: &[f64],
    ) -> Option<f64> {
        let rows =
            Vec::from_iter(self.parts.iter().flat_map(|(rows, _)| rows).map(|&row| vec![row]));
        let mut shared = vec![0.0; weights.len()];
        rows.iter().flatten().for_each(|&row| shared[row] = weights[row]);
        let [worse, better] =
            [self, others].map(|side| side.losses(y, &shared, &side.scores(y, &shared)));
        let ratio = better.total() / worse.total();
        let is_clear = CLEAR_RATIO * ratio < 1.0
            && 1.0 - ratio > CLEAR_STDERRS * better.stderr_of_ratio(&worse, &rows)
            && worse.total() - better.total() > LEAST_DROP;
        is_clear.then(|| 1.0 - worse.total())
    }

    /// Each of so many rows' first prediction; NaN for a row that has none.
    pub(crate) fn into_matrix(mut self, (n, m): (usize, usize)) -> Mat<f64> {
        if self.parts.len() == 1 && self.parts[0].0.len() == n {
            return self.parts.remove(0).1;
        }
        let mut all = Mat::full(n, m, f64::NAN);
        for (rows, values) in self.parts.into_iter().rev() {
            for j in 0..m {
                rows.iter().zip(column(&values, j)).for_each(|(&i, &value)| all[(i, j)] = value);
            }
        }
        all
    }
}

impl RowLosses {
    /// One minus the mean R².
    pub(crate) fn total(&self) -> f64 {
        self.shares.iter().sum()
    }

    /// The standard error of the total, if these sets of rows are independent.
    pub(crate) fn stderr(&self, units: &[Vec<usize>]) -> f64 {
        self.stderr_of(units, |row| self.influences[row])
    }

    /// The paired standard error of its difference from another total.
    pub(crate) fn stderr_against(&self, other: &Self, units: &[Vec<usize>]) -> f64 {
        self.stderr_of(units, |row| self.influences[row] - other.influences[row])
    }

    /// The standard error of its ratio to another total.
    pub(crate) fn stderr_of_ratio(&self, other: &Self, units: &[Vec<usize>]) -> f64 {
        let ratio = self.total() / other.total();
        self.stderr_of(units, |row| self.shares[row] - ratio * other.shares[row]) / other.total()
    }

    /// The delta method, for a statistic on which the rows have these influences.
    fn stderr_of(&self, units: &[Vec<usize>], influence: impl Fn(usize) -> f64) -> f64 {
        let is_scored = |unit: &&Vec<usize>| unit.iter().any(|&row| self.influences[row] != 0.0);
        let of_unit = |unit: &Vec<usize>| unit.iter().map(|&row| influence(row)).sum();
        let mut sums: Vec<f64> = units.iter().filter(is_scored).map(of_unit).collect();
        // A single unit has no scatter. Its rows at least give a lower bound.
        if sums.len() < 2 {
            sums = units.iter().flatten().map(|&row| influence(row)).collect();
        }
        let count = sums.len() as f64;
        (dot(&sums, &sums) * count / (count - 1.0).max(1.0)).sqrt()
    }
}
