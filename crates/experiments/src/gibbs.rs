//! The error of a linear network's posterior mean, by Gibbs sampling.
//!
//! The inputs have `XᵀX = NI`, and the unit is σ/√N. So the data are one M × L matrix, `R = C + Z`,
//! with C the true map and Z standard normal. Under a Gaussian prior, each layer is Gaussian given
//! the other.

use anyhow::Result;
use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{
    Cholesky, Stream, column_dots, copy, gaussian, gram, multiply_add, product, zeros,
};

use crate::MonteCarlo;
use crate::estimate::Estimate;

/// N. With σ = 1 and standard normal weights, a weight has the variance √N in the unit above.
pub(crate) const POSTERIOR_SAMPLES: f64 = 1e6;
pub(crate) const DISCARDED_SWEEPS: usize = 150;
pub(crate) const KEPT_SWEEPS: usize = 150;

/// L, M, H, and the rank of the true map, whose singular values are one.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Network {
    pub(crate) n_features: usize,
    pub(crate) n_outputs: usize,
    pub(crate) n_hidden: usize,
    pub(crate) true_rank: usize,
}

/// Means over data sets, in units of σ²/N.
pub(crate) struct PosteriorError {
    /// `⟨m₁ − C, m₂ − C⟩` for the means of two independent chains, in which their noise cancels.
    pub(crate) error: Estimate,
    /// `‖m₁ − m₂‖²/4`: the sampler's own squared error, for the two chains pooled.
    pub(crate) sampler: Estimate,
}

struct Trial {
    error: f64,
    sampler: f64,
    /// Functions of Z whose means are zero, and which follow the error closely.
    controls: [f64; 2],
}

impl Network {
    pub(crate) fn posterior_error(
        self,
        monte_carlo: &MonteCarlo,
        trials: usize,
    ) -> Result<PosteriorError> {
        let streams: Vec<Stream> = (0..trials).map(|_| monte_carlo.stream()).collect();
        let trials = monte_carlo.tasks(trials, |index| self.trial(&mut streams[index].clone()))?;
        Ok(PosteriorError {
            error: with_controls(&trials)?,
            sampler: Estimate::of(trials.iter().map(|trial| trial.sampler)),
        })
    }

    fn trial(self, rng: &mut Stream) -> Result<Trial> {
        let Self { n_features: l, n_outputs: m, n_hidden: h, true_rank: r } = self;
        let variance = POSTERIOR_SAMPLES.sqrt();
        let truth = Mat::from_fn(m, l, |i, j| if i == j && i < r { variance } else { 0.0 });
        let noise = gaussian(m, l, rng);
        let data = &truth + &noise;
        // One chain starts with B at the prior's size and A tiny, and the other the other way round.
        // So a chain that has not forgotten its start shows in their gap.
        let mut chain = |data: MatRef<'_, f64>| {
            let start = gaussian(data.nrows(), h, rng) * Scale(variance.sqrt());
            posterior_mean(data, start, variance, KEPT_SWEEPS, rng)
        };
        let first = chain(data.as_ref())? - &truth;
        let second = chain(data.transpose())?.transpose() - &truth;
        let error: f64 = column_dots(first.as_ref(), second.as_ref()).iter().sum();

        // The noise along the true map enters the error as it is. The rest is a Wishart matrix W,
        // with E tr W = pq and E tr W² = pq(p + q + 1).
        let spare = noise.submatrix(r, r, m - r, l - r);
        let [p, q] = [l - r, m - r].map(|size| size as f64);
        let along = noise.squared_norm_l2() - spare.squared_norm_l2() - (r * (l + m - r)) as f64;
        Ok(Trial {
            error: error - along,
            sampler: (first - second).squared_norm_l2() / 4.0,
            controls: [
                spare.squared_norm_l2() - p * q,
                gram(spare).squared_norm_l2() - p * q * (p + q + 1.0),
            ],
        })
    }
}

/// The mean of BA along one chain from this B, for weights of this prior variance.
fn posterior_mean(
    data: MatRef<'_, f64>,
    mut b: Mat<f64>,
    variance: f64,
    sweeps: usize,
    rng: &mut Stream,
) -> Result<Mat<f64>> {
    let mut sum = zeros(data.nrows(), data.ncols());
    for sweep in 0..DISCARDED_SWEEPS + sweeps {
        let [mean_of_a, a] = other_layer(data, b.as_ref(), variance, rng)?;
        let [mean_of_b, next] = other_layer(data.transpose(), a.transpose(), variance, rng)?;
        // A conditional mean has the mean of a draw, and less noise.
        if sweep >= DISCARDED_SWEEPS {
            multiply_add(sum.as_mut(), b.as_ref(), mean_of_a.as_ref(), 1.0);
            multiply_add(sum.as_mut(), mean_of_b.transpose(), a.as_ref(), 1.0);
        }
        b = copy(next.transpose());
    }
    Ok(sum * Scale(0.5 / sweeps as f64))
}

/// The mean of A given B, and a draw. Each column has the precision `BᵀB + I/variance`.
fn other_layer(
    data: MatRef<'_, f64>,
    b: MatRef<'_, f64>,
    variance: f64,
    rng: &mut Stream,
) -> Result<[Mat<f64>; 2]> {
    let precision = Cholesky::shifted(product(b.transpose(), b).as_ref(), variance.recip())?;
    let white = precision.whiten(product(b.transpose(), data));
    let drawn = &white + gaussian(b.ncols(), data.ncols(), rng);
    Ok([white, drawn].map(|white| precision.unwhiten(white)))
}

/// The mean error, less its regression on the controls. That keeps the mean and cuts the noise.
fn with_controls(trials: &[Trial]) -> Result<Estimate> {
    let rows = Mat::from_fn(trials.len(), 3, |i, j| trials[i].controls.get(j).map_or(1.0, |c| *c));
    let errors = Mat::from_fn(trials.len(), 1, |i, _| trials[i].error);
    let slopes = Cholesky::new(gram(rows.as_ref()).as_ref())?
        .solve(product(rows.transpose(), errors.as_ref()).as_ref());
    let adjusted = errors - product(rows.subcols(0, 2), slopes.subrows(0, 2));
    Ok(Estimate::of(adjusted.col(0).iter().copied()))
}

#[test]
fn the_chain_has_the_mean_of_prior_draws_weighted_by_their_likelihood() {
    let rng = &mut twolayer_linalg::stream(0, 0);
    let (data, variance) = (faer::mat![[2.0, -1.0, 0.5], [1.0, 0.0, -1.5]], 0.7);
    let (mut weighted, mut total) = (zeros(2, 3), 0.0);
    for _ in 0..200_000 {
        let map = gaussian(2, 2, rng) * gaussian(2, 3, rng) * Scale(variance);
        let likelihood = (-(&data - &map).squared_norm_l2() / 2.0).exp();
        weighted += map * Scale(likelihood);
        total += likelihood;
    }
    let found = posterior_mean(data.as_ref(), gaussian(2, 2, rng), variance, 20_000, rng).unwrap();
    // Each side has a standard error near 0.007, and the largest entry is near one.
    let gap = (found - weighted * Scale(total.recip())).norm_max();
    assert!(gap < 0.04, "{gap}");
}
