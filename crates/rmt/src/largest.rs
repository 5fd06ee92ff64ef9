use rand::Rng;
use statrs::distribution::ContinuousCDF;
use statrs::statistics::{Max, Min};

use crate::counting::Counting;
use crate::error::check_probability;
use crate::numerics::bisect;
use crate::{RmtError, Wishart};

/// The exact law of a Wishart matrix's largest eigenvalue, from [`Wishart::largest_eigenvalue`].
///
/// The distribution function is a ratio of Pfaffians. Its accuracy is absolute, so tail
/// probabilities below about 1e-10 mean nothing.
#[derive(Debug, Clone)]
pub struct LargestEigenvalue {
    wishart: Wishart,
    counting: Counting,
}

impl Wishart {
    /// The exact law of the largest eigenvalue.
    ///
    /// # Errors
    /// As [`Wishart::eigenvalue_means`].
    pub fn largest_eigenvalue(&self) -> Result<LargestEigenvalue, RmtError> {
        Ok(LargestEigenvalue { wishart: *self, counting: self.counting()? })
    }
}

impl LargestEigenvalue {
    /// The value that λ₁ stays below with probability `p`.
    ///
    /// # Errors
    /// If `p` is outside [0, 1].
    pub fn quantile(&self, p: f64) -> Result<f64, RmtError> {
        let (low, high) = self.wishart.singular_value_range();
        Ok(match check_probability(p)? {
            0.0 => self.min(),
            1.0 => self.max(),
            _ => bisect(|s| self.cdf(s * s), p, low, high).powi(2),
        })
    }
}

impl Min<f64> for LargestEigenvalue {
    fn min(&self) -> f64 {
        0.0
    }
}

impl Max<f64> for LargestEigenvalue {
    fn max(&self) -> f64 {
        f64::INFINITY
    }
}

impl ContinuousCDF<f64, f64> for LargestEigenvalue {
    fn cdf(&self, x: f64) -> f64 {
        let (low, high) = self.wishart.singular_value_range();
        match x {
            _ if x.is_nan() => x,
            _ if x <= (low * low).max(f64::MIN_POSITIVE) => 0.0,
            _ if x >= high * high => 1.0,
            _ => self.counting.none_above(x),
        }
    }

    fn inverse_cdf(&self, p: f64) -> f64 {
        self.quantile(p).expect("p is in [0, 1]")
    }
}

impl rand::distr::Distribution<f64> for LargestEigenvalue {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        self.wishart.sample_eigenvalues(rng)[0]
    }
}
