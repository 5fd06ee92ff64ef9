use twolayer_linalg::LinalgError;

/// Why a problem could not be described, sampled or scored.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum DataError {
    /// A variance is negative or not finite.
    #[error("a variance is {0}; it must be finite and not negative")]
    Variance(f64),
    /// A size is out of range.
    #[error("{name} is {value}; it must be from {min} to {max}")]
    Size { name: &'static str, value: u64, min: u64, max: u64 },
    /// A matrix has the wrong shape.
    #[error("{name} has shape {found:?}, but {expected:?} is needed")]
    Shape { name: &'static str, found: (usize, usize), expected: (usize, usize) },
    /// The columns of a basis are not orthonormal.
    #[error("the basis is not orthogonal: QᵀQ differs from I by {0:e}")]
    NotOrthogonal(f64),
    /// A term of a written spectrum cannot be read.
    #[error("cannot read {0:?} in a spectrum; a term is like 0.5, 0.5x100 or i^-2x100")]
    SpectrumTerm(String),
    /// A matrix is not finite.
    #[error(transparent)]
    Linalg(#[from] LinalgError),
}

pub(crate) fn check_variance(variance: f64) -> Result<f64, DataError> {
    let valid = variance >= 0.0 && variance.is_finite();
    if valid { Ok(variance) } else { Err(DataError::Variance(variance)) }
}

pub(crate) fn check_size(
    name: &'static str,
    value: u64,
    min: u64,
    max: u64,
) -> Result<(), DataError> {
    if (min..=max).contains(&value) {
        Ok(())
    } else {
        Err(DataError::Size { name, value, min, max })
    }
}

pub(crate) fn check_matrix(
    name: &'static str,
    matrix: faer::MatRef<'_, f64>,
    expected: (usize, usize),
) -> Result<(), DataError> {
    if matrix.shape() != expected {
        return Err(DataError::Shape { name, found: matrix.shape(), expected });
    }
    Ok(twolayer_linalg::check_finite(matrix)?)
}
