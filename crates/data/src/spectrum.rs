use std::str::FromStr;

use crate::DataError;
use crate::error::{check_size, check_variance};

/// The most eigenvalues that are written out one by one.
pub const MAX_SAMPLED_DIMENSION: u64 = 100_000_000;

/// The eigenvalues of a covariance, in the order of its eigenvectors, as runs of equal values.
#[derive(Debug, Clone, PartialEq)]
pub struct Spectrum {
    runs: Vec<(f64, u64)>,
}

impl Spectrum {
    /// From pairs of a value and how often it repeats.
    ///
    /// # Errors
    /// If a value is negative or not finite, or there is none.
    pub fn from_runs(runs: impl IntoIterator<Item = (f64, u64)>) -> Result<Self, DataError> {
        let runs = runs.into_iter().filter(|&(_, count)| count > 0);
        let runs = runs.map(|(value, count)| Ok((check_variance(value)?, count)));
        let spectrum = Self { runs: runs.collect::<Result<_, DataError>>()? };
        check_size("the dimension", spectrum.dimension(), 1, u64::MAX - 1)?;
        Ok(spectrum)
    }

    /// From every value in turn.
    ///
    /// # Errors
    /// As [`Spectrum::from_runs`].
    pub fn explicit(values: impl IntoIterator<Item = f64>) -> Result<Self, DataError> {
        Self::from_runs(values.into_iter().map(|value| (value, 1)))
    }

    /// From `value(i)` for i = 1, …, `dimension`.
    ///
    /// # Errors
    /// As [`Spectrum::from_runs`], or beyond [`MAX_SAMPLED_DIMENSION`].
    pub fn from_fn(dimension: usize, value: impl Fn(f64) -> f64) -> Result<Self, DataError> {
        check_size("the dimension", dimension as u64, 1, MAX_SAMPLED_DIMENSION)?;
        Self::explicit((1..=dimension).map(|i| value(i as f64)))
    }

    /// `i^(−decay)` for i = 1, …, `dimension`.
    ///
    /// # Errors
    /// As [`Spectrum::from_fn`].
    pub fn power_law(dimension: usize, decay: f64) -> Result<Self, DataError> {
        Self::from_fn(dimension, |i| i.powf(-decay))
    }

    /// One value, repeated.
    ///
    /// # Errors
    /// As [`Spectrum::from_runs`].
    pub fn constant(dimension: usize, value: f64) -> Result<Self, DataError> {
        Self::from_runs([(value, dimension as u64)])
    }

    /// The number of eigenvalues.
    pub fn dimension(&self) -> u64 {
        self.runs.iter().fold(0, |sum, &(_, count)| sum.saturating_add(count))
    }

    /// The pairs of a value and its multiplicity.
    pub fn runs(&self) -> &[(f64, u64)] {
        &self.runs
    }

    /// Every eigenvalue in turn.
    ///
    /// # Errors
    /// Beyond [`MAX_SAMPLED_DIMENSION`].
    pub fn values(&self) -> Result<Vec<f64>, DataError> {
        check_size("the dimension", self.dimension(), 1, MAX_SAMPLED_DIMENSION)?;
        let repeat = |&(value, count): &(f64, u64)| std::iter::repeat_n(value, count as usize);
        Ok(self.runs.iter().flat_map(repeat).collect())
    }
}

/// Reads terms with commas between them. `0.5` is one value, `0.5x100` repeats it, and `i^-2x100`
/// is a hundred values of a power law, where i counts from the start of the spectrum.
impl FromStr for Spectrum {
    type Err = DataError;

    fn from_str(text: &str) -> Result<Self, DataError> {
        let (mut runs, mut dimension) = (Vec::new(), 0_u64);
        for term in text.split(',').map(str::trim) {
            let unreadable = || DataError::SpectrumTerm(term.into());
            let number = |text: &str| text.trim().parse::<f64>().map_err(|_| unreadable());
            let (value, count) = term.split_once('x').unwrap_or((term, "1"));
            let count: u64 = count.trim().parse().map_err(|_| unreadable())?;
            let end = dimension.saturating_add(count);
            match value.strip_prefix("i^") {
                None => runs.push((number(value)?, count)),
                Some(power) => {
                    let power = number(power)?;
                    check_size("the end of a power law", end, 0, MAX_SAMPLED_DIMENSION)?;
                    runs.extend((dimension + 1..=end).map(|i| ((i as f64).powf(power), 1)));
                }
            }
            dimension = end;
        }
        Self::from_runs(runs)
    }
}
