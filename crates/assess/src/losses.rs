//! One minus the mean R² of held-out predictions, and how sure it is.

use twolayer_linalg::{batches, column, column_mut, dot, spread, vectorised};
use twolayer_resampling::{Folds, gathered};
use twolayer_spectral::{Dense, Source};

use crate::HeldOut;

/// A second score is clearly lower if its error is this many times as large, by this many standard errors.
const CLEAR_RATIO: f64 = 1.1;
const CLEAR_STDERRS: f64 = 2.0;
/// A smaller drop in R² would not show in print.
const LEAST_DROP: f64 = 1e-3;
/// Outputs are read about this many cells at a time, but no fewer than fill a line of the cache.
const BATCH_CELLS: usize = 1 << 16;
const LEAST_BATCH: usize = 8;
/// A fixed number of parts, so that sums do not depend on the threads.
const PARTS: usize = 8;

/// The errors of held-out predictions, by output and by row.
#[derive(Debug, Clone, Default)]
pub struct Losses {
    /// The mean squared error of each output; none if it has no cell.
    pub errors: Vec<Option<f64>>,
    /// The variance of the same cells.
    pub variances: Vec<f64>,
    /// Each row's share of one minus R², summed over the outputs.
    shares: Vec<f64>,
    /// How much that would grow with each row's weight. R² is a ratio of two sums over the same
    /// rows, so a large error in a row that is far from the mean changes it little.
    influences: Vec<f64>,
}

impl Losses {
    /// Over the cells that are both observed and predicted, with each row counted by its weight.
    pub fn new<'y>(y: impl Into<Dense<'y>>, weights: &[f64], held_out: &HeldOut) -> Self {
        let y: Dense<'_> = y.into();
        let (HeldOut { rows, values }, m) = (held_out, y.ncols());
        let own_weights = Vec::from_iter(rows.iter().map(|&row| weights[row]));
        let width = (BATCH_CELLS / rows.len().max(1)).max(LEAST_BATCH);
        let parts =
            Vec::from_iter(batches(m, m.div_ceil(PARTS).next_multiple_of(LEAST_BATCH).max(width)));
        let mut all = Self::joined(spread(parts.len(), |k| {
            let zeros = || vec![0.0; rows.len()];
            let (mut part, mut scratch) = (
                Self { shares: zeros(), influences: zeros(), ..Self::default() },
                [(); 3].map(|()| zeros()),
            );
            for first in parts[k].clone().step_by(width) {
                let mut observed = y.panel(rows, first..parts[k].end.min(first + width));
                for j in 0..observed.ncols() {
                    part.add_output(
                        column_mut(&mut observed, j),
                        column(values, first + j),
                        &own_weights,
                        &mut scratch,
                    );
                }
            }
            part
        }));
        for by_row in [&mut all.shares, &mut all.influences] {
            let again = by_row.split_off(weights.len().min(by_row.len()));
            again.iter().zip(&rows[weights.len()..]).for_each(|(value, &row)| by_row[row] += value);
        }
        all
    }

    fn add_output(
        &mut self,
        y: &mut [f64],
        predicted: &[f64],
        weights: &[f64],
        scratch: &mut [Vec<f64>; 3],
    ) {
        let [counted, misses, scatter] = scratch;
        let Some(first) =
            (0..y.len()).find(|&i| weights[i] > 0.0 && !(y[i] + predicted[i]).is_nan())
        else {
            self.errors.push(None);
            return self.variances.push(0.0);
        };
        // Measured from the first cell, a constant output is exactly zero.
        let origin = y[first];
        let (error, variance) = vectorised(
            #[inline(always)]
            || {
                let cells = y.iter_mut().zip(predicted).zip(weights);
                for (((y, predicted), &weight), (counted, square)) in
                    cells.zip(counted.iter_mut().zip(misses.iter_mut()))
                {
                    let miss = *y - predicted;
                    let counts = !miss.is_nan() & (weight > 0.0);
                    *counted = if counts { weight } else { 0.0 };
                    *square = if counts { weight * miss * miss } else { 0.0 };
                    *y = if counts { *y - origin } else { 0.0 };
                }
                let sum = |values: &[f64]| faer::ColRef::from_slice(values).sum();
                let total = sum(counted);
                let mean = dot(counted, y) / total;
                let cells = y.iter().zip(counted.iter());
                scatter
                    .iter_mut()
                    .zip(cells)
                    .for_each(|(square, (y, weight))| *square = weight * (y - mean) * (y - mean));
                let (missed, scattered) = (sum(misses), sum(scatter));
                if scattered / total <= (2.0 * f64::EPSILON * origin).powi(2)
                    || !(missed / scattered).is_finite()
                {
                    return (missed / total, 0.0);
                }
                let (factor, ratio) = (scattered.recip(), missed / scattered);
                let rows = self.shares.iter_mut().zip(&mut self.influences);
                for ((share, influence), (miss, square)) in
                    rows.zip(misses.iter().zip(scatter.iter()))
                {
                    *share += factor * miss;
                    *influence += factor * (miss - ratio * square);
                }
                (missed / total, scattered / total)
            },
        );
        self.errors.push(error.is_finite().then_some(error));
        self.variances.push(variance);
    }

    /// The losses of all outputs, from those of consecutive batches of them.
    pub fn joined(parts: impl IntoIterator<Item = Self>) -> Self {
        let join = |mut all: Self, part: Self| {
            all.errors.extend(part.errors);
            all.variances.extend(part.variances);
            all.shares.iter_mut().zip(part.shares).for_each(|(sum, share)| *sum += share);
            all.influences
                .iter_mut()
                .zip(part.influences)
                .for_each(|(sum, influence)| *sum += influence);
            all
        };
        parts.into_iter().reduce(join).unwrap_or_default()
    }

    fn n_varying(&self) -> usize {
        self.variances.iter().filter(|&&variance| variance > 0.0).count()
    }

    /// One minus the mean R² of the outputs that vary.
    pub fn total(&self) -> f64 {
        self.shares.iter().sum::<f64>() / self.n_varying().max(1) as f64
    }

    /// R² of each output that varies.
    pub fn r2(&self) -> Vec<Option<f64>> {
        let r2 = |(error, &variance): (&Option<f64>, &f64)| {
            error.filter(|_| variance > 0.0).map(|error| 1.0 - error / variance)
        };
        self.errors.iter().zip(&self.variances).map(r2).collect()
    }

    /// Their mean, if any output varies.
    pub fn mean_r2(&self) -> Option<f64> {
        (self.n_varying() > 0).then(|| 1.0 - self.total())
    }

    /// The standard error of the total, if these sets of rows are independent.
    pub fn stderr(&self, units: &[Vec<usize>]) -> f64 {
        self.stderr_of(units, |row| self.influences[row])
    }

    /// The paired standard error of its difference from another total.
    pub fn stderr_against(&self, other: &Self, units: &[Vec<usize>]) -> f64 {
        self.stderr_of(units, |row| self.influences[row] - other.influences[row])
    }

    /// The standard error of its ratio to another total.
    fn stderr_of_ratio(&self, other: &Self, units: &[Vec<usize>]) -> f64 {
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
        (dot(&sums, &sums) * count / (count - 1.0).max(1.0)).sqrt() / self.n_varying().max(1) as f64
    }

    /// The share of the other's error that this saves, and its standard error. The rows tell how
    /// much the gain depends on which were tested, and the folds how much on which were trained on.
    pub fn gain_over(&self, other: &Self, folds: &Folds) -> (f64, f64) {
        if other.total() < 1e-12 {
            return (0.0, 0.0);
        }
        // A row that several folds test goes with the first.
        let mut first_fold = vec![usize::MAX; self.shares.len()];
        for k in (0..folds.per_repeat()).rev() {
            folds.test_rows(k).iter().for_each(|&row| first_fold[row] = k);
        }
        let by_fold = gathered(folds.rows(), |row| first_fold[row]);
        let [of_rows, of_folds] =
            [folds.units(), by_fold].map(|units| self.stderr_of_ratio(other, &units));
        // Folds share training rows, so their errors are correlated: Nadeau and Bengio's correction.
        let count = folds.per_repeat().max(2) as f64;
        (
            1.0 - self.total() / other.total(),
            of_rows.hypot(of_folds) * (1.0 + count / (count - 1.0)).sqrt(),
        )
    }
}

impl HeldOut {
    /// The mean R² of these predictions, if it is clearly lower than that of the others on the same rows.
    pub fn r2_if_below<'y>(
        &self,
        others: &Self,
        y: impl Into<Dense<'y>>,
        weights: &[f64],
    ) -> Option<f64> {
        let y: Dense<'_> = y.into();
        let (rows, mut shared) = (self.scored_rows(weights), vec![0.0; weights.len()]);
        rows.iter().for_each(|&row| shared[row] = weights[row]);
        let [worse, better] = [self, others].map(|side| Losses::new(y, &shared, side));
        let (ratio, units) =
            (better.total() / worse.total(), Vec::from_iter(rows.iter().map(|&row| vec![row])));
        let is_clear = CLEAR_RATIO * ratio < 1.0
            && 1.0 - ratio > CLEAR_STDERRS * better.stderr_of_ratio(&worse, &units)
            && worse.total() - better.total() > LEAST_DROP;
        is_clear.then(|| 1.0 - worse.total())
    }
}
