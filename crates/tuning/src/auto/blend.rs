//! The weights, not negative and summing to one, with the least held-out error.

use faer::Mat;
use twolayer_linalg::{Cholesky, column_dots, spread};

use super::Candidate;
use crate::folds::Folds;

/// A candidate with less weight than this is not worth refitting.
const LEAST_WEIGHT: f64 = 0.01;

pub(super) struct Blend {
    pub(super) weights: Vec<f64>,
    /// The squared error of each fold, when it is blended with weights from the other folds.
    errors: Vec<f64>,
}

impl Blend {
    pub(super) fn new(candidates: &[Candidate<'_>], folds: &Folds) -> Self {
        let count = candidates.len();
        let grams = spread(folds.len(), |fold| {
            let residuals = |k: usize| candidates[k].residuals[fold].as_ref();
            let lower = Mat::from_fn(count, count, |a, b| {
                if a < b { 0.0 } else { column_dots(residuals(a), residuals(b)).iter().sum() }
            });
            Mat::from_fn(count, count, |a, b| lower[(a.max(b), a.min(b))])
        });
        let over = |folds: &mut dyn Iterator<Item = usize>| {
            least_on_simplex(&folds.fold(Mat::zeros(count, count), |sum, fold| sum + &grams[fold]))
        };
        let honest_error = |fold: usize| {
            let weights = over(&mut folds.others(fold));
            let row = |a: usize| {
                weights[a] * (0..count).map(|b| grams[fold][(a, b)] * weights[b]).sum::<f64>()
            };
            (0..count).map(row).sum::<f64>().max(0.0)
        };
        let mut weights = over(&mut (0..folds.len()));
        weights
            .iter_mut()
            .filter(|weight| **weight < LEAST_WEIGHT)
            .for_each(|weight| *weight = 0.0);
        Self { weights: normalised(weights), errors: (0..folds.len()).map(honest_error).collect() }
    }

    pub(super) fn error(&self) -> f64 {
        self.errors.iter().sum()
    }

    /// The share of a candidate's error that the blend saves, and its standard error, paired by
    /// fold. Repeats hold the same rows, so they do not shrink it.
    pub(super) fn gain_over(&self, other: &Candidate<'_>, folds: &Folds) -> (f64, f64) {
        let ratio = self.error() / other.error();
        let pairs = self.errors.iter().zip(other.residuals.iter().map(Mat::squared_norm_l2));
        let scatter: f64 = pairs.map(|(ours, theirs)| (ours - ratio * theirs).powi(2)).sum();
        let variance = scatter * folds.len() as f64 / (folds.per_repeat - 1).max(1) as f64;
        (1.0 - ratio, variance.sqrt() / other.error())
    }
}

fn normalised(values: Vec<f64>) -> Vec<f64> {
    let total: f64 = values.iter().sum();
    values.into_iter().map(|value| value / total).collect()
}

/// Minimises `wᵀGw`. That is `½vᵀGv − Σv` over v ≥ 0, rescaled, by Lawson and Hanson's method.
fn least_on_simplex(gram: &Mat<f64>) -> Vec<f64> {
    let count = gram.nrows();
    let floor = f64::MIN_POSITIVE.sqrt().max(1e-30 * gram[(0, 0)]);
    // The margin keeps candidates with the same residuals apart.
    let entry =
        |a: usize, b: usize| gram[(a, b)] + f64::from(a == b) * (1e-10 * gram[(a, a)] + floor);
    let (mut weights, mut active) = (vec![0.0; count], Vec::<usize>::new());
    for _ in 0..3 * count {
        let slope = |a: usize| 1.0 - active.iter().map(|&b| entry(a, b) * weights[b]).sum::<f64>();
        let entering = (0..count).filter(|a| !active.contains(a) && slope(*a) > 1e-9);
        let gain = |a: usize| slope(a).powi(2) / entry(a, a);
        let Some(next) = entering.rev().max_by(|&a, &b| gain(a).total_cmp(&gain(b))) else { break };
        active.push(next);
        while let Ok(cholesky) = Cholesky::new(
            Mat::from_fn(active.len(), active.len(), |i, j| entry(active[i], active[j])).as_ref(),
        ) {
            let target = cholesky.solve(Mat::full(active.len(), 1, 1.0).as_ref());
            // Move towards the target until a weight reaches zero, and drop that candidate.
            let reach = |i: usize| weights[active[i]] / (weights[active[i]] - target[(i, 0)]);
            let blocking = (0..active.len())
                .filter(|&i| target[(i, 0)] < 0.0)
                .min_by(|&i, &j| reach(i).total_cmp(&reach(j)));
            let step = blocking.map_or(1.0, reach);
            active
                .iter()
                .enumerate()
                .for_each(|(i, &a)| weights[a] += step * (target[(i, 0)] - weights[a]));
            let Some(blocking) = blocking else { break };
            weights[active.remove(blocking)] = 0.0;
        }
    }
    normalised(weights.into_iter().map(|weight| weight.max(0.0)).collect())
}

#[cfg(test)]
mod tests {
    use twolayer_linalg::{gaussian, gram, stream};

    use super::*;

    #[test]
    fn the_weights_meet_the_conditions_for_a_minimum() {
        for seed in 0..200 {
            let mut residuals = gaussian(8, 6, &mut stream(seed, 0)) + Mat::full(8, 6, 1.0);
            (0..8).for_each(|i| residuals[(i, 5)] = residuals[(i, 0)]);
            let gram = gram(residuals.as_ref());
            let weights = least_on_simplex(&gram);
            let slopes: Vec<f64> =
                (0..6).map(|a| (0..6).map(|b| gram[(a, b)] * weights[b]).sum()).collect();
            let value: f64 =
                slopes.iter().zip(&weights).map(|(slope, weight)| slope * weight).sum();
            assert!(
                weights.iter().all(|&weight| weight >= 0.0)
                    && (weights.iter().sum::<f64>() - 1.0).abs() < 1e-12
            );
            assert!(slopes.iter().all(|&slope| slope >= value * (1.0 - 1e-7)), "seed {seed}");
        }
    }
}
