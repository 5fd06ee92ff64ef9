use std::f64::consts::PI;

use statrs::function::gamma::ln_gamma;
use twolayer_rmt::{MarchenkoPastur, Wishart};

use crate::TheoryError;
use crate::error::{check_noise, check_samples, count, same_size};

/// The sizes of a network and of its training set. They need `N ≥ L ≥ 1`, `M ≥ 1` and
/// `H ≤ min(L, M)`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Shape {
    /// N.
    pub n_samples: usize,
    /// L.
    pub n_features: usize,
    /// M.
    pub n_outputs: usize,
    /// H.
    pub n_hidden: usize,
}

impl Shape {
    /// `[N, L, M, H]`, checked.
    pub(super) fn sizes(self) -> Result<[f64; 4], TheoryError> {
        let l = count("the number of inputs", self.n_features, 1, usize::MAX)?;
        let m = count("the number of outputs", self.n_outputs, 1, usize::MAX)?;
        let h = count(
            "the number of hidden units",
            self.n_hidden,
            0,
            self.n_features.min(self.n_outputs),
        )?;
        Ok([count("the number of samples", self.n_samples, self.n_features, usize::MAX)?, l, m, h])
    }

    /// σ²/N, the unit of every error.
    pub(super) fn unit(self, noise_variance: f64) -> Result<f64, TheoryError> {
        Ok(check_noise(noise_variance)? / self.sizes()?[0])
    }
}

/// `σ²S/N`: the error of a regular model with S parameters (eq. 6).
///
/// # Errors
/// If N is zero or σ² is negative.
pub fn regular_model_error(
    n_parameters: usize,
    n_samples: usize,
    noise_variance: f64,
) -> Result<f64, TheoryError> {
    Ok(check_noise(noise_variance)? * n_parameters as f64 / check_samples(n_samples)?)
}

/// `σ²H(L + M − H)/N`: the error when the true map has rank H (eq. 8).
///
/// # Errors
/// If the shape is impossible or σ² is negative.
pub fn regular_error(shape: Shape, noise_variance: f64) -> Result<f64, TheoryError> {
    let [_, l, m, h] = shape.sizes()?;
    Ok(shape.unit(noise_variance)? * h * (l + m - h))
}

/// The error when the true map has rank r ≤ H, to leading order in 1/N:
///
/// ```text
/// (σ²/N) [ r(L + M − r) + S_{H−r}(L − r, M − r) ]
/// ```
///
/// `S_H(L, M)` is the exact mean sum of the H largest Wishart eigenvalues. At r = 0 this is
/// Theorem 1 (eq. 12), and at r = H it is eq. 8.
///
/// # Errors
/// If the shape is impossible, r > H, σ² is negative, or the size is beyond
/// [`Wishart::eigenvalue_means`]. [`large_size_error`] has no such limit.
pub fn expected_error(
    shape: Shape,
    true_rank: usize,
    noise_variance: f64,
) -> Result<f64, TheoryError> {
    split_by_rank(shape, true_rank, noise_variance, |l, m, h| {
        Ok(Wishart::new(l, m)?.eigenvalue_means()?[..h].iter().sum())
    })
}

/// [`expected_error`] with S_H from the Marchenko–Pastur law. At r = 0 this is eq. 20, with the
/// factor 1/π that the paper omits:
///
/// ```text
/// (σ²/N) LM (arccos t − t√(1 − t²))/π,   t the point of eq. 18 for α = M/L and β = H/M
/// ```
///
/// # Errors
/// If the shape is impossible, r > H, or σ² is negative.
pub fn large_size_error(
    shape: Shape,
    true_rank: usize,
    noise_variance: f64,
) -> Result<f64, TheoryError> {
    split_by_rank(shape, true_rank, noise_variance, |l, m, h| {
        let (long, short) = (l.max(m) as f64, l.min(m) as f64);
        Ok(long * short * MarchenkoPastur::new(short / long)?.partial_mean(h as f64 / short)?)
    })
}

/// The r true directions cost what regular ones do; the spare hidden units fit the largest
/// directions of the noise that is left.
fn split_by_rank(
    shape: Shape,
    true_rank: usize,
    noise_variance: f64,
    top_sum: impl Fn(usize, usize, usize) -> Result<f64, TheoryError>,
) -> Result<f64, TheoryError> {
    let unit = shape.unit(noise_variance)?;
    count("the true rank", true_rank, 0, shape.n_hidden)?;
    if true_rank == shape.n_hidden || shape.n_hidden == shape.n_features.min(shape.n_outputs) {
        return regular_error(shape, noise_variance);
    }
    let spare = top_sum(
        shape.n_features - true_rank,
        shape.n_outputs - true_rank,
        shape.n_hidden - true_rank,
    )?;
    Ok(regular_error(Shape { n_hidden: true_rank, ..shape }, noise_variance)? + unit * spare)
}

/// `(σ²/N) LM β(1 + α − αβ)`, with α = M/L and β = H/M: eq. 8 in the variables of eq. 20 (eq. 21).
///
/// # Errors
/// If the shape is impossible or σ² is negative.
pub fn large_size_regular_error(shape: Shape, noise_variance: f64) -> Result<f64, TheoryError> {
    let [_, l, m, h] = shape.sizes()?;
    let (alpha, beta) = (m / l, h / m);
    Ok(shape.unit(noise_variance)? * l * m * beta * (1.0 + alpha - alpha * beta))
}

/// The error for the zero target and M = 2 (Theorem 2, eq. 13), in units of σ²/N:
///
/// ```text
/// H = 1:  L + √π Γ((L + 1)/2)/Γ(L/2)        H = 2:  2L
/// ```
///
/// # Errors
/// If the shape is impossible, M is not 2, or σ² is negative.
pub fn two_output_error(shape: Shape, noise_variance: f64) -> Result<f64, TheoryError> {
    // Γ overflows near L = 340, though the ratio is only about √(L/2).
    two_outputs(shape, noise_variance, |l| {
        PI.sqrt() * (ln_gamma((l + 1.0) / 2.0) - ln_gamma(l / 2.0)).exp()
    })
}

/// [`two_output_error`] for large L (eq. 14): `(σ²/N)(L + √(πL/2))` at H = 1.
///
/// # Errors
/// As [`two_output_error`].
pub fn many_input_error(shape: Shape, noise_variance: f64) -> Result<f64, TheoryError> {
    two_outputs(shape, noise_variance, |l| (PI * l / 2.0).sqrt())
}

fn two_outputs(
    shape: Shape,
    noise_variance: f64,
    excess: impl Fn(f64) -> f64,
) -> Result<f64, TheoryError> {
    same_size("the number of outputs", shape.n_outputs as u64, 2)?;
    let [_, l, _, h] = shape.sizes()?;
    Ok(shape.unit(noise_variance)? * if shape.n_hidden == 1 { l + excess(l) } else { h * l })
}
