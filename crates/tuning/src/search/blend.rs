//! The weights, not negative and summing to one, with the least held-out error.

use faer::{Mat, Scale};
use twolayer_linalg::{Cholesky, column, column_mut, multiply_into, zeros};

use crate::constants::{CHANCE_GAIN, LEAST_WEIGHT, OWN_BLEND_MARGIN, POOLED_SHARE};
use crate::fold::Judge;
use crate::mix::Weights;

/// The products between the variants' residuals on some test rows.
#[derive(Clone)]
pub(super) struct Overlaps {
    /// A column for each output: the lower triangle, row by row.
    by_output: Mat<f64>,
    /// The number of rows that count.
    rows: f64,
}

fn position(a: usize, b: usize) -> usize {
    a.max(b) * (a.max(b) + 1) / 2 + a.min(b)
}

impl Overlaps {
    /// Of these outputs, given some fits and, for each variant, which of them is its own.
    pub(super) fn new(
        judge: &Judge<'_>,
        fits: &[Mat<f64>],
        of_variant: &[usize],
        outputs: &[usize],
    ) -> Self {
        let predictions = Vec::from_iter(fits.iter().map(|fit| judge.predictions(fit)));
        let pairs = (0..of_variant.len())
            .flat_map(|a| (0..=a).map(move |b| (of_variant[a], of_variant[b])));
        let (pairs, mut residuals) = (Vec::from_iter(pairs), zeros(judge.shape().0, fits.len()));
        let (mut products, mut by_output) =
            (zeros(fits.len(), fits.len()), zeros(pairs.len(), outputs.len()));
        for (place, &j) in outputs.iter().enumerate() {
            for (k, (fit, predictions)) in fits.iter().zip(&predictions).enumerate() {
                judge.residuals(
                    predictions.as_ref().unwrap_or(fit),
                    j,
                    column_mut(&mut residuals, k),
                );
            }
            multiply_into(products.as_mut(), residuals.transpose(), residuals.as_ref(), 1.0);
            column_mut(&mut by_output, place)
                .iter_mut()
                .zip(&pairs)
                .for_each(|(to, &pair)| *to = products[pair]);
        }
        Self { by_output, rows: judge.n_rows }
    }

    /// The sums over the outputs, as if they were one.
    pub(super) fn total(&self) -> Self {
        Self {
            by_output: twolayer_linalg::product(
                self.by_output.as_ref(),
                Mat::full(self.by_output.ncols(), 1, 1.0).as_ref(),
            ),
            ..*self
        }
    }

    /// The same outputs on the rows of both.
    pub(super) fn with_rows(mut self, other: &Self) -> Self {
        self.by_output += &other.by_output;
        Self { rows: self.rows + other.rows, ..self }
    }

    /// The totals of the outputs of both, on the same rows.
    pub(super) fn with_outputs(self, other: &Self) -> Self {
        Self { rows: other.rows, ..self.with_rows(other) }
    }
}

/// How the errors of some benches choose weights.
#[derive(Clone, Copy)]
pub(super) struct Vote<'v> {
    /// Whether each variant may have weight. The first is the mean, which must.
    pub(super) allowed: &'v [bool],
    /// How many times the benches hold each row.
    pub(super) repeats: f64,
}

impl Vote<'_> {
    fn among(&self) -> Vec<usize> {
        (0..self.allowed.len()).filter(|&k| self.allowed[k]).collect()
    }

    /// The weights that the outputs share, from each bench's total over so many of them.
    pub(super) fn shared(&self, benches: &[&Overlaps], n_outputs: usize) -> Vec<f64> {
        let (among, rows) = (self.among(), benches.iter().map(|bench| bench.rows).sum::<f64>());
        let square = |bench: &&Overlaps| {
            Mat::from_fn(among.len(), among.len(), |a, b| {
                bench.by_output[(position(among[a], among[b]), 0)]
            })
        };
        let by_bench = Vec::from_iter(benches.iter().map(square));
        let (pooled, mut shared) = (
            by_bench.iter().fold(zeros(among.len(), among.len()), |sum, square| sum + square),
            vec![0.0; among.len()],
        );
        for (of_bench, share) in
            by_bench.iter().zip(benches.iter().map(|bench| bench.rows.max(1e-9) / rows.max(1.0)))
        {
            let judged =
                of_bench * Scale(1.0 - POOLED_SHARE) + &pooled * Scale(POOLED_SHARE * share);
            shared
                .iter_mut()
                .zip(least_on_simplex(&judged))
                .for_each(|(sum, weight)| *sum += share * weight);
        }
        shared = normalised(shared);
        // Chance alone gives some gain over the mean.
        let weights = faer::ColRef::from_slice(&shared);
        let error = weights.transpose() * &pooled * weights;
        let of_chance = CHANCE_GAIN * self.repeats * error / (rows * n_outputs as f64);
        let doubt = (of_chance / (pooled[(0, 0)] - error).max(f64::MIN_POSITIVE)).min(1.0).powi(2);
        shared.iter_mut().for_each(|weight| *weight *= 1.0 - doubt);
        shared[0] += doubt;
        let mut all = vec![0.0; self.allowed.len()];
        among
            .into_iter()
            .zip(shared)
            .filter(|&(_, weight)| weight >= LEAST_WEIGHT)
            .for_each(|(k, weight)| all[k] = weight);
        normalised(all)
    }

    /// These shared weights, and their own for those of a batch of outputs whose errors clearly
    /// favour one variant. There are so many outputs in all.
    pub(super) fn around(
        &self,
        shared: &[f64],
        benches: &[&Overlaps],
        n_outputs: usize,
    ) -> Weights {
        let among = self.among();
        let threshold =
            self.repeats * (OWN_BLEND_MARGIN + 2.0 * ((n_outputs * among.len()) as f64).ln());
        let towards = |(variant, step): (usize, f64)| {
            let mut weights = Vec::from_iter(shared.iter().map(|weight| (1.0 - step) * weight));
            weights[variant] += step;
            weights
        };
        let pooled =
            benches[1..].iter().fold(benches[0].clone(), |sum, bench| sum.with_rows(bench));
        let used =
            Vec::from_iter(shared.iter().copied().enumerate().filter(|&(_, weight)| weight > 0.0));
        let rest = Vec::from_iter(
            used.iter()
                .filter(|&&(k, _)| k > 0)
                .map(|&(k, weight)| (k, weight / (1.0 - shared[0]))),
        );
        let own = (0..pooled.by_output.ncols()).filter_map(|j| {
            let output = Output {
                benches,
                index: j,
                pooled: column(&pooled.by_output, j),
                rows: pooled.rows,
            };
            let without_the_mean = || {
                output
                    .is_better_without_the_mean(&used, &rest, threshold)
                    .then(|| normalised([&[0.0], &shared[1..]].concat()))
            };
            Some((
                j,
                output.own_step(&used, &among, threshold).map(towards).or_else(without_the_mean)?,
            ))
        });
        Weights { own: own.collect(), shared: shared.to_vec() }
    }
}

/// The variants that have weight, each with its weight.
type Used = [(usize, f64)];

/// The residuals of one output, as their products.
struct Output<'a> {
    benches: &'a [&'a Overlaps],
    index: usize,
    /// The sums over the benches.
    pooled: &'a [f64],
    rows: f64,
}

/// The product of a blend's residuals with a variant's.
fn overlap(products: &[f64], weights: &Used, variant: usize) -> f64 {
    weights.iter().map(|&(k, weight)| weight * products[position(k, variant)]).sum()
}

/// The sum of squares of a blend's residuals.
fn error(products: &[f64], weights: &Used) -> f64 {
    weights.iter().map(|&(k, weight)| weight * overlap(products, weights, k)).sum()
}

impl Output<'_> {
    /// Whether it clearly responds, and does better with the rest of the shared weights alone. The
    /// mean's weight reflects doubt about the other outputs.
    fn is_better_without_the_mean(&self, shared: &Used, rest: &Used, threshold: f64) -> bool {
        if rest.is_empty() || rest.len() == shared.len() {
            return false;
        }
        let left = error(self.pooled, rest);
        left < error(self.pooled, shared) && self.pooled[0] - left > threshold * left / self.rows
    }

    /// The variant that its errors clearly prefer to the shared blend, and how far to move to it.
    fn own_step(&self, shared: &Used, among: &[usize], threshold: f64) -> Option<(usize, f64)> {
        // With r the blend's residuals and s a variant's: rᵀ(r − s) and ‖r − s‖², given rᵀr.
        let terms = |products: &[f64], error: f64, variant: usize| {
            let overlap = overlap(products, shared, variant);
            (error - overlap, error - 2.0 * overlap + products[position(variant, variant)])
        };
        let (count, total) = (self.benches.len() as f64, error(self.pooled, shared));
        let try_variant = |variant: usize| {
            let (slope, curvature) = terms(self.pooled, total, variant);
            let step = (slope / curvature).min(1.0);
            let gain = step * (2.0 * slope - step * curvature);
            // The noise of the slope: as for independent rows, or as the benches disagree, if that is more.
            let of_rows = (total - gain) / self.rows;
            if !(slope > 0.0 && curvature > 1e-12 * total && threshold * of_rows < gain) {
                return None;
            }
            let disagreement = |bench: &&Overlaps| {
                let products = column(&bench.by_output, self.index);
                let of_variant = terms(products, error(products, shared), variant);
                (of_variant.0 - slope / curvature * of_variant.1).powi(2)
            };
            let scatter: f64 = self.benches.iter().map(disagreement).sum();
            let of_benches = scatter * count / (count - 1.0).max(1.0) / curvature;
            let doubt = threshold * of_rows.max(of_benches) / gain;
            (doubt < 1.0).then_some((gain, variant, step * (1.0 - doubt * doubt)))
        };
        let best = among.iter().copied().filter_map(try_variant).max_by(|a, b| a.0.total_cmp(&b.0));
        best.map(|(_, variant, step)| (variant, step))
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
