//! The weights, not negative and summing to one, with the least held-out error.

use faer::{Mat, Scale};
use twolayer_linalg::{Cholesky, column, column_mut, gram, zeros};

use crate::constants::{CHANCE_GAIN, LEAST_WEIGHT, OWN_BLEND_MARGIN, POOLED_SHARE};
use crate::losses::Judge;

/// The products between the recipes' residuals on one fold.
pub(crate) struct Overlaps {
    count: usize,
    /// A column for each output: the lower triangle, row by row.
    by_output: Mat<f64>,
    total: Vec<f64>,
    /// The number of rows that count.
    rows: f64,
}

fn position(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
}

impl Overlaps {
    pub(crate) fn new(judge: &Judge, predictions: &[&Mat<f64>]) -> Self {
        let (count, m) = (predictions.len(), judge.factors.len());
        let (mut residuals, mut by_output) =
            (zeros(judge.roots.len(), count), zeros(position(count, 0), m));
        for j in 0..m {
            predictions
                .iter()
                .enumerate()
                .for_each(|(k, own)| judge.residuals(own, j, column_mut(&mut residuals, k)));
            let products = gram(residuals.as_ref());
            let lower = (0..count).flat_map(|a| column(&products, a)[..=a].iter());
            column_mut(&mut by_output, j).iter_mut().zip(lower).for_each(|(to, from)| *to = *from);
        }
        let total = by_output.row_iter().map(|row| row.sum()).collect();
        Self { count, by_output, total, rows: judge.n_rows }
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Blend {
    /// A weight for each recipe.
    pub(crate) shared: Vec<f64>,
    /// The outputs that have weights of their own, in order.
    pub(crate) own: Vec<(usize, Vec<f64>)>,
}

impl Blend {
    /// All weight on one of so many recipes.
    pub(crate) fn only(recipe: usize, count: usize) -> Self {
        Self { shared: (0..count).map(|k| f64::from(k == recipe)).collect(), own: Vec::new() }
    }

    /// The blend of the first `count` recipes that these folds favour. They hold each row `repeats` times.
    pub(crate) fn new(folds: &[&Overlaps], count: usize, repeats: f64) -> Self {
        let own: Vec<Mat<f64>> = folds
            .iter()
            .map(|fold| Mat::from_fn(count, count, |a, b| fold.total[position(a, b)]))
            .collect();
        let (pooled, rows) = (
            own.iter().fold(zeros(count, count), |sum, own| sum + own),
            folds.iter().map(|fold| fold.rows).sum::<f64>(),
        );
        let mut shared = vec![0.0; count];
        for (own, share) in
            own.iter().zip(folds.iter().map(|fold| fold.rows.max(1e-9) / rows.max(1.0)))
        {
            let judged = own * Scale(1.0 - POOLED_SHARE) + &pooled * Scale(POOLED_SHARE * share);
            shared
                .iter_mut()
                .zip(least_on_simplex(&judged))
                .for_each(|(sum, weight)| *sum += share * weight);
        }
        shared = normalised(shared);
        // Chance alone gives some gain over the first recipe, which is the mean.
        let weights = faer::ColRef::from_slice(&shared);
        let (error, cells) =
            (weights.transpose() * &pooled * weights, rows * folds[0].by_output.ncols() as f64);
        let doubt = (CHANCE_GAIN * repeats * error
            / cells
            / (pooled[(0, 0)] - error).max(f64::MIN_POSITIVE))
        .min(1.0)
        .powi(2);
        shared.iter_mut().for_each(|weight| *weight *= 1.0 - doubt);
        shared[0] += doubt;
        shared.iter_mut().filter(|weight| **weight < LEAST_WEIGHT).for_each(|weight| *weight = 0.0);
        let mut shared = normalised(shared);
        shared.resize(folds[0].count, 0.0);
        Self::around(shared, folds, count, repeats)
    }

    /// These shared weights, and their own for the outputs whose errors clearly favour one of the
    /// first `count` recipes.
    pub(crate) fn around(
        shared: Vec<f64>,
        folds: &[&Overlaps],
        count: usize,
        repeats: f64,
    ) -> Self {
        let m = folds[0].by_output.ncols();
        let threshold = OWN_BLEND_MARGIN + 2.0 * ((m * count) as f64).ln();
        let towards = |(recipe, step): (usize, f64)| {
            let mut weights: Vec<f64> = shared.iter().map(|weight| (1.0 - step) * weight).collect();
            weights[recipe] += step;
            weights
        };
        let own = (0..m).filter_map(|j| {
            let moved = own_step(folds, j, &shared[..count], threshold * repeats).map(towards);
            Some((j, moved.or_else(|| without_the_mean(folds, j, &shared, threshold * repeats))?))
        });
        Self { own: own.collect(), shared }
    }

    /// A recipe's weight for each of m outputs, unless all are zero.
    pub(crate) fn weights(&self, recipe: usize, m: usize) -> Option<Vec<f64>> {
        let mut weights = vec![self.shared[recipe]; m];
        self.own.iter().for_each(|(j, own)| weights[*j] = own[recipe]);
        weights.iter().any(|&weight| weight > 0.0).then_some(weights)
    }
}

/// The shared weights without the mean's, for an output that clearly responds and does better so.
/// The mean's weight reflects doubt about the other outputs.
fn without_the_mean(
    folds: &[&Overlaps],
    output: usize,
    shared: &[f64],
    threshold: f64,
) -> Option<Vec<f64>> {
    if shared[0] == 0.0 || shared[0] == 1.0 {
        return None;
    }
    let product =
        |a, b| folds.iter().map(|fold| fold.by_output[(position(a, b), output)]).sum::<f64>();
    let error = |weights: &[f64]| {
        let used = || weights.iter().enumerate().filter(|&(_, &weight)| weight > 0.0);
        used().map(|(a, v)| used().map(|(b, w)| v * w * product(a, b)).sum::<f64>()).sum::<f64>()
    };
    let rest = normalised([&[0.0], &shared[1..]].concat());
    let (own, rows) = (error(&rest), folds.iter().map(|fold| fold.rows).sum::<f64>());
    (own < error(shared) && product(0, 0) - own > threshold * own / rows).then_some(rest)
}

/// The recipe that one output's own errors clearly prefer to the shared blend, and how far to move to it.
fn own_step(
    folds: &[&Overlaps],
    output: usize,
    shared: &[f64],
    threshold: f64,
) -> Option<(usize, f64)> {
    let used = || shared.iter().copied().enumerate().filter(|&(_, weight)| weight > 0.0);
    // With r the blend's residuals and s a recipe's: rᵀr, rᵀ(r − s) and ‖r − s‖².
    let terms = |fold: &Overlaps, recipe: usize| {
        let products = column(&fold.by_output, output);
        let with =
            |a: usize| used().map(|(b, weight)| weight * products[position(a, b)]).sum::<f64>();
        let (error, overlap) =
            (used().map(|(a, weight)| weight * with(a)).sum::<f64>(), with(recipe));
        [error, error - overlap, error - 2.0 * overlap + products[position(recipe, recipe)]]
    };
    let (count, rows) = (folds.len() as f64, folds.iter().map(|fold| fold.rows).sum::<f64>());
    let try_recipe = |recipe: usize| {
        let by_fold: Vec<[f64; 3]> = folds.iter().map(|fold| terms(fold, recipe)).collect();
        let [error, slope, curvature] =
            [0, 1, 2].map(|k| by_fold.iter().map(|terms| terms[k]).sum::<f64>());
        let step = (slope / curvature).min(1.0);
        let gain = step * (2.0 * slope - step * curvature);
        // The noise of the slope: as for independent rows, or as the folds disagree, if that is more.
        let scatter: f64 =
            by_fold.iter().map(|[_, s, c]| (s - slope / curvature * c).powi(2)).sum();
        let noise =
            ((error - gain) / rows).max(scatter * count / (count - 1.0).max(1.0) / curvature);
        let doubt = threshold * noise / gain;
        (slope > 0.0 && curvature > 1e-12 * error && doubt < 1.0).then_some((
            gain,
            recipe,
            step * (1.0 - doubt * doubt),
        ))
    };
    let best = (0..shared.len()).filter_map(try_recipe).max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, recipe, step)| (recipe, step))
}

/// `sum += part · diag(weights)`.
pub(crate) fn add_weighted(sum: &mut Mat<f64>, part: &Mat<f64>, weights: &[f64]) {
    for (j, weight) in weights.iter().enumerate().filter(|&(_, &weight)| weight != 0.0) {
        column_mut(sum, j)
            .iter_mut()
            .zip(column(part, j))
            .for_each(|(sum, value)| *sum += weight * value);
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
