use faer::MatRef;
use twolayer_linalg::{LinalgError, check_finite};
use twolayer_rmt::RmtError;

/// Why a formula does not apply.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum TheoryError {
    /// A number is not finite, or is below its least value.
    #[error("{name} is {value}; it must be finite and at least {min}")]
    Value { name: &'static str, value: f64, min: f64 },
    /// A count is too small.
    #[error("{name} is {value}; it must be at least {min}")]
    TooFew { name: &'static str, value: u64, min: u64 },
    /// A count is too large.
    #[error("{name} is {value}; it can be at most {max}")]
    TooMany { name: &'static str, value: u64, max: u64 },
    /// Two sizes that must agree do not.
    #[error("{name} is {found}, but {expected} is needed")]
    Size { name: &'static str, found: u64, expected: u64 },
    /// The risk of ridge, or its bound, is infinite at this penalty.
    #[error("lambda is {penalty}, but this spectrum admits only values above {bound}")]
    InadmissiblePenalty { penalty: f64, bound: f64 },
    /// The map is not in the reduced model.
    #[error("the first {n_hidden} rows of the map do not span its other rows")]
    NotRepresentable { n_hidden: usize },
    /// The closed form of gradient flow does not cover this start.
    #[error("the start is not balanced: AAᵀ and BᵀB differ by {0:e}")]
    Unbalanced(f64),
    /// The exact value is not computed at this size.
    #[error(transparent)]
    Rmt(#[from] RmtError),
    /// A matrix is not finite or cannot be decomposed.
    #[error(transparent)]
    Linalg(#[from] LinalgError),
}

pub(crate) fn at_least(name: &'static str, value: f64, min: f64) -> Result<f64, TheoryError> {
    if value.is_finite() && value >= min {
        Ok(value)
    } else {
        Err(TheoryError::Value { name, value, min })
    }
}

pub(crate) fn check_noise(noise_variance: f64) -> Result<f64, TheoryError> {
    at_least("the noise variance", noise_variance, 0.0)
}

/// Checks `min ≤ value ≤ max`, and returns the value for use in formulas.
pub(crate) fn count(
    name: &'static str,
    value: usize,
    min: usize,
    max: usize,
) -> Result<f64, TheoryError> {
    match [value, min, max].map(|size| size as u64) {
        [value, min, _] if value < min => Err(TheoryError::TooFew { name, value, min }),
        [value, _, max] if value > max => Err(TheoryError::TooMany { name, value, max }),
        _ => Ok(value as f64),
    }
}

pub(crate) fn check_samples(n_samples: usize) -> Result<f64, TheoryError> {
    count("the number of samples", n_samples, 1, usize::MAX)
}

pub(crate) fn same_size(name: &'static str, found: u64, expected: u64) -> Result<(), TheoryError> {
    if found == expected { Ok(()) } else { Err(TheoryError::Size { name, found, expected }) }
}

/// Checks that a covariance is finite and `size` × `size`.
pub(crate) fn check_covariance(matrix: MatRef<'_, f64>, size: usize) -> Result<(), TheoryError> {
    same_size("the height of a covariance", matrix.nrows() as u64, size as u64)?;
    same_size("the width of a covariance", matrix.ncols() as u64, size as u64)?;
    Ok(check_finite(matrix)?)
}
