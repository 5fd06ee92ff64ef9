use crate::error::check_size;
use crate::{DataError, Problem, Spectrum};

/// Suzuki's Examples 1 to 4 (section 4), where ridge fails and a first layer built from Σβ does not.
/// All have σ² = σ′² = 1. Where the paper leaves d open, it is 2n.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Example {
    /// Example 1: `λᵢ = 1` up to n and `1/(i + 1 − n)` after; `σᵢ = (n/ln n) e^(−i)`.
    SlowDecay,
    /// Example 2: `λᵢ = 1/i`; `σᵢ² = i e^(i−d)`.
    Misaligned,
    /// Example 3: `λᵢ = 1/min(i, n)`; `σᵢ² = 1/i²`; d = n³.
    HeavyTail,
    /// Example 4: `λᵢ = 1/i`; `σᵢ² = n^(3/2)` up to n^(2/3) and `1/i` after.
    LargeOutputs,
}

impl Example {
    /// The examples in the paper's order.
    pub const ALL: [Self; 4] =
        [Self::SlowDecay, Self::Misaligned, Self::HeavyTail, Self::LargeOutputs];

    /// The spectra of Σx and Σβ, which share their eigenvectors, for n samples.
    ///
    /// In Example 3, σᵢ² beyond i = 10 000 is averaged over runs 0.1% long, which keeps its sum.
    ///
    /// # Errors
    /// If n is below 2 or above a million.
    pub fn spectra(self, n_samples: usize) -> Result<(Spectrum, Spectrum), DataError> {
        check_size("n_samples", n_samples as u64, 2, 1_000_000)?;
        let (n, d) = (n_samples as f64, 2 * n_samples);
        Ok(match self {
            Self::SlowDecay => (
                Spectrum::from_fn(d, |i| (i + 1.0 - n).max(1.0).recip())?,
                Spectrum::from_fn(d, |i| (n / n.ln() * (-i).exp()).powi(2))?,
            ),
            Self::Misaligned => {
                (Spectrum::power_law(d, 1.0)?, Spectrum::from_fn(d, |i| i * (i - d as f64).exp())?)
            }
            Self::HeavyTail => {
                let (head, d) = (n_samples as u64, (n_samples as u64).pow(3));
                let decaying = (1..=head).map(|i| ((i as f64).recip(), 1));
                (Spectrum::from_runs(decaying.chain([(n.recip(), d - head)]))?, inverse_squares(d)?)
            }
            Self::LargeOutputs => {
                // i ≤ n^(2/3), without the rounding of a fractional power.
                let signal = |i: f64| if i * i * i <= n * n { n.powf(1.5) } else { i.recip() };
                (Spectrum::power_law(d, 1.0)?, Spectrum::from_fn(d, signal)?)
            }
        })
    }

    /// The example as a problem to sample.
    ///
    /// # Errors
    /// As [`Example::spectra`], or if d is too large to sample.
    pub fn problem(self, n_samples: usize, n_outputs: usize) -> Result<Problem, DataError> {
        let (features, signal) = self.spectra(n_samples)?;
        Problem::from_spectra(n_samples, n_outputs, &features, &signal)
    }

    /// The rate at which the paper says U_NN falls: `ln n / n`, `n^(−2/3)` or `n^(−1/3)`.
    pub fn rate(self, n_samples: usize) -> f64 {
        let n = n_samples as f64;
        match self {
            Self::SlowDecay | Self::Misaligned => n.ln() / n,
            Self::HeavyTail => n.powf(-2.0 / 3.0),
            Self::LargeOutputs => n.powf(-1.0 / 3.0),
        }
    }
}

/// `1/i²` for i = 1, …, `dimension`.
fn inverse_squares(dimension: u64) -> Result<Spectrum, DataError> {
    let (mut runs, mut first) = (Vec::new(), 1);
    while first <= dimension {
        let count = if first <= 10_000 { 1 } else { (first / 1000).min(dimension + 1 - first) };
        // Σ 1/i² over a ≤ i < b is 1/(a − ½) − 1/(b − ½), to a relative 1/(4a²).
        let (a, b) = (first as f64, (first + count) as f64);
        runs.push((if count == 1 { a * a } else { (a - 0.5) * (b - 0.5) }.recip(), count));
        first += count;
    }
    Spectrum::from_runs(runs)
}
