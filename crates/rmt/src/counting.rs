//! The exact law of n(t), the number of Wishart eigenvalues above t.
//!
//! By de Bruijn's identity, `E zⁿ⁽ᵗ⁾ = Pf P(z) / Pf P(1)`, where
//!
//! ```text
//! P(z) = A + (z − 1)(T Gᵀ − G Tᵀ) + (z² − 1) B
//! ```
//!
//! Take the basis `ℓⱼ(x)/√x`, with ℓⱼ the orthonormal Laguerre functions of order a = L − M. G holds
//! its integrals above t, B its antisymmetrised double integrals above t, and T and A are the same
//! at t = 0. All follow from three-term recurrences with `bⱼ = √(j(j + a))`.

use std::f64::consts::{LN_2, TAU};

use faer::c64;
use statrs::function::gamma::{gamma_ur, ln_gamma};

use crate::pfaffian::Antisymmetric;

/// The largest min(L, M) for the exact laws. Their cost grows as its fourth power.
pub const MAX_EXACT_SHORT_SIDE: usize = 200;
/// The largest max(L, M) for the exact laws. Beyond it the gamma function loses too many digits.
pub const MAX_EXACT_LONG_SIDE: usize = 100_000;
/// The count is so concentrated that values outside a window this wide never matter.
const WINDOW: usize = 20;

#[derive(Debug, Clone)]
pub(crate) struct Counting {
    /// a.
    order: f64,
    /// b₀ … b_M.
    recurrence: Vec<f64>,
    at_zero: Tail,
    ln_normaliser: c64,
}

/// The integrals above one threshold.
#[derive(Debug, Clone, Default)]
struct Tail {
    /// G.
    single: Vec<f64>,
    /// Q, by rows, where `B = Q − Qᵀ`.
    double: Vec<Vec<f64>>,
    /// The mean count in the complex ensemble, which is within one or two of ours.
    typical_count: f64,
}

impl Counting {
    /// For an L × M matrix with L ≥ M ≥ 1.
    pub(crate) fn new(long: usize, short: usize) -> Self {
        let order = (long - short) as f64;
        let recurrence = (0..=short).map(|j| (j as f64 * (j as f64 + order)).sqrt()).collect();
        let mut counting =
            Self { order, recurrence, at_zero: Tail::default(), ln_normaliser: c64::ZERO };
        counting.at_zero = counting.tail(0.0);
        counting.ln_normaliser = counting.generating_function(&counting.at_zero, c64::ONE).ln();
        counting
    }

    /// P(n(t) = 0).
    pub(crate) fn none_above(&self, threshold: f64) -> f64 {
        self.generating_function(&self.tail(threshold), c64::ZERO).re.clamp(0.0, 1.0)
    }

    /// P(n(t) = k) for k = 0, …, M, by a discrete Fourier transform of the generating function.
    pub(crate) fn probabilities(&self, threshold: f64) -> Vec<f64> {
        let (size, tail) = (self.size(), self.tail(threshold));
        let window = WINDOW.min(size + 1);
        let first =
            (tail.typical_count.round() as usize).saturating_sub(window / 2).min(size + 1 - window);
        let root = |power: usize| c64::cis(TAU * (power % window) as f64 / window as f64);
        let mut probabilities = vec![0.0; size + 1];
        probabilities[first..first + window].fill((window as f64).recip());
        for frequency in 1..=window / 2 {
            // Each value stands for its conjugate too, except the one at z = −1.
            let weight = if 2 * frequency == window { 1.0 } else { 2.0 } / window as f64;
            let value = self.generating_function(&tail, root(frequency));
            for (k, probability) in probabilities.iter_mut().enumerate().skip(first).take(window) {
                *probability += weight * (value * root(frequency * k).conj()).re;
            }
        }
        probabilities
    }

    fn size(&self) -> usize {
        self.recurrence.len() - 1
    }

    fn generating_function(&self, tail: &Tail, z: c64) -> c64 {
        let (size, linear, quadratic) = (self.size(), z - 1.0, z * z - 1.0);
        let (t, g) = (&self.at_zero.single, &tail.single);
        let antisymmetrised =
            |tail: &Tail, i: usize, j: usize| tail.double[i][j] - tail.double[j][i];
        let entry = |i: usize, j: usize| match j == size {
            // An odd size is completed by a border of single integrals.
            true => t[i] + linear * g[i],
            false => {
                antisymmetrised(&self.at_zero, i, j)
                    + linear * (t[i] * g[j] - g[i] * t[j])
                    + quadratic * antisymmetrised(tail, i, j)
            }
        };
        let matrix = Antisymmetric::from_fn(size.next_multiple_of(2), entry);
        (matrix.ln_pfaffian() - self.ln_normaliser).exp()
    }

    fn tail(&self, t: f64) -> Tail {
        let (size, a, b) = (self.size(), self.order, &self.recurrence);
        let upper_gamma = |shape, x| if t > 0.0 { gamma_ur(shape, x) } else { 1.0 };
        let before = |values: &[f64], j: usize| if j == 0 { 0.0 } else { values[j - 1] };
        let (h, ln_factorial) = ((a + 1.0) / 2.0, ln_gamma(a + 1.0));

        let mut l = vec![if t > 0.0 { ((a * t.ln() - t - ln_factorial) / 2.0).exp() } else { 0.0 }];
        let mut g =
            vec![(h * LN_2 + ln_gamma(h) - ln_factorial / 2.0).exp() * upper_gamma(h, t / 2.0)];
        let mut diagonal = vec![upper_gamma(a + 1.0, t)];
        for j in 0..size - 1 {
            let middle = 2.0 * j as f64 + a + 1.0;
            l.push(((middle - t) * l[j] - b[j] * before(&l, j)) / b[j + 1]);
            g.push((b[j] * before(&g, j) - 2.0 * t.sqrt() * l[j]) / b[j + 1]);
            let cross = (middle + 1.0) * l[j + 1] * l[j] / b[j + 1];
            diagonal.push(diagonal[j] + l[j + 1] * l[j + 1] + l[j] * l[j] - cross);
        }
        // ∫ ℓᵢ ℓⱼ above t.
        let overlap = |i: usize, j: usize| match i == j {
            true => diagonal[i],
            false => {
                let wronskian = b[j] * l[i] * before(&l, j) - b[i] * before(&l, i) * l[j];
                l[i] * l[j] + wronskian / (i as f64 - j as f64)
            }
        };
        let mut double: Vec<Vec<f64>> = Vec::with_capacity(size);
        for i in 0..size {
            let mut row = vec![if i == 0 { g[0] * g[0] / 2.0 } else { g[i] * g[0] - double[0][i] }];
            for j in 0..size - 1 {
                row.push((b[j] * before(&row, j) - 2.0 * overlap(i, j)) / b[j + 1]);
            }
            double.push(row);
        }
        Tail { single: g, double, typical_count: diagonal.iter().sum() }
    }
}
