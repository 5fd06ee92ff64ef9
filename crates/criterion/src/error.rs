use faer::MatRef;
use twolayer_linalg::LinalgError;
use twolayer_spectral::DesignError;

/// Why an objective could not be built or evaluated.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum CriterionError {
    /// λ is not a positive, finite number.
    #[error("the penalty is {0}; the criterion needs one that is positive and finite")]
    Penalty(f64),
    /// σ′² or σ̂² is negative or not finite.
    #[error("the weight on the degrees of freedom is {0}; it must be finite and not negative")]
    DofWeight(f64),
    /// A matrix has the wrong shape.
    #[error("{name} has shape {found:?}, but {expected:?} is needed")]
    Shape { name: &'static str, found: (usize, usize), expected: (usize, usize) },
    /// The data are unusable.
    #[error(transparent)]
    Design(#[from] DesignError),
    /// The first layer is not finite, or so large that its square is not.
    #[error(transparent)]
    Linalg(#[from] LinalgError),
}

pub(crate) fn check_shape(
    name: &'static str,
    matrix: MatRef<'_, f64>,
    expected: (usize, usize),
) -> Result<(), CriterionError> {
    let found = matrix.shape();
    if found == expected { Ok(()) } else { Err(CriterionError::Shape { name, found, expected }) }
}
