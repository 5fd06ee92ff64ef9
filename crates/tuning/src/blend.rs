//! The weights, not negative and summing to one, with the least held-out error.

use faer::{Mat, Scale};
use twolayer_linalg::{Cholesky, column, column_mut, multiply_into, product, zeros};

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
        let mut products = zeros(count, count);
        for j in 0..m {
            predictions
                .iter()
                .enumerate()
                .for_each(|(k, own)| judge.residuals(own, j, column_mut(&mut residuals, k)));
            multiply_into(products.as_mut(), residuals.transpose(), residuals.as_ref(), 1.0);
            let lower = (0..count).flat_map(|a| column(&products, a)[..=a].iter());
            column_mut(&mut by_output, j).iter_mut().zip(lower).for_each(|(to, from)| *to = *from);
        }
        let total = column(&product(by_output.as_ref(), Mat::full(m, 1, 1.0).as_ref()), 0).to_vec();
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
        let mut pooled = zeros(folds[0].by_output.nrows(), m);
        folds.iter().for_each(|fold| pooled += &fold.by_output);
        let rows = folds.iter().map(|fold| fold.rows).sum::<f64>();
        let own = (0..m).filter_map(|j| {
            let output = Output { folds, index: j, pooled: column(&pooled, j), rows };
            let moved = output.own_step(&shared[..count], threshold * repeats).map(towards);
            Some((j, moved.or_else(|| output.without_the_mean(&shared, threshold * repeats))?))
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

/// The residuals of one output, as their products.
struct Output<'a> {
    folds: &'a [&'a Overlaps],
    index: usize,
    /// The sums over the folds.
    pooled: &'a [f64],
    rows: f64,
}

/// The product of a blend's residuals with a recipe's.
fn overlap(products: &[f64], weights: &[f64], recipe: usize) -> f64 {
    weights.iter().enumerate().map(|(k, weight)| weight * products[position(k, recipe)]).sum()
}

/// The sum of squares of a blend's residuals.
fn error(products: &[f64], weights: &[f64]) -> f64 {
    let used = weights.iter().enumerate().filter(|&(_, &weight)| weight > 0.0);
    used.map(|(k, weight)| weight * overlap(products, weights, k)).sum()
}

impl Output<'_> {
    /// The shared weights without the mean's, for an output that clearly responds and does better
    /// so. The mean's weight reflects doubt about the other outputs.
    fn without_the_mean(&self, shared: &[f64], threshold: f64) -> Option<Vec<f64>> {
        if shared[0] == 0.0 || shared[0] == 1.0 {
            return None;
        }
        let rest = normalised([&[0.0], &shared[1..]].concat());
        let own = error(self.pooled, &rest);
        (own < error(self.pooled, shared) && self.pooled[0] - own > threshold * own / self.rows)
            .then_some(rest)
    }

    /// The recipe that its errors clearly prefer to the shared blend, and how far to move to it.
    fn own_step(&self, shared: &[f64], threshold: f64) -> Option<(usize, f64)> {
        // With r the blend's residuals and s a recipe's: rᵀ(r − s) and ‖r − s‖², given rᵀr.
        let terms = |products: &[f64], error: f64, recipe: usize| {
            let overlap = overlap(products, shared, recipe);
            (error - overlap, error - 2.0 * overlap + products[position(recipe, recipe)])
        };
        let (count, total) = (self.folds.len() as f64, error(self.pooled, shared));
        let try_recipe = |recipe: usize| {
            let (slope, curvature) = terms(self.pooled, total, recipe);
            let step = (slope / curvature).min(1.0);
            let gain = step * (2.0 * slope - step * curvature);
            // The noise of the slope: as for independent rows, or as the folds disagree, if that is more.
            let of_rows = (total - gain) / self.rows;
            if !(slope > 0.0 && curvature > 1e-12 * total && threshold * of_rows < gain) {
                return None;
            }
            let disagreement = |fold: &&Overlaps| {
                let products = column(&fold.by_output, self.index);
                let own = terms(products, error(products, shared), recipe);
                (own.0 - slope / curvature * own.1).powi(2)
            };
            let scatter: f64 = self.folds.iter().map(disagreement).sum();
            let of_folds = scatter * count / (count - 1.0).max(1.0) / curvature;
            let doubt = threshold * of_rows.max(of_folds) / gain;
            (doubt < 1.0).then_some((gain, recipe, step * (1.0 - doubt * doubt)))
        };
        let best = (0..shared.len()).filter_map(try_recipe).max_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, recipe, step)| (recipe, step))
    }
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
