use crate::counting::{MAX_EXACT_LONG_SIDE, MAX_EXACT_SHORT_SIDE};

/// Why a law could not be built or evaluated.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum RmtError {
    /// α is not a positive, finite number.
    #[error("the aspect ratio is {0}; it must be positive and finite")]
    AspectRatio(f64),
    /// A probability is outside [0, 1].
    #[error("the probability is {0}; it must be from 0 to 1")]
    Probability(f64),
    /// The Gaussian matrix has no entries.
    #[error("a {rows} × {columns} matrix has no eigenvalues")]
    Empty { rows: usize, columns: usize },
    /// The exact laws are not computed at this size.
    #[error(
        "exact values stop at {MAX_EXACT_LONG_SIDE} × {MAX_EXACT_SHORT_SIDE}, but the size is \
         {rows} × {columns}; use the large-size limit (Marchenko–Pastur, or Tracy–Widom for the \
         largest eigenvalue)"
    )]
    TooLarge { rows: usize, columns: usize },
}

pub(crate) fn check_probability(p: f64) -> Result<f64, RmtError> {
    if (0.0..=1.0).contains(&p) { Ok(p) } else { Err(RmtError::Probability(p)) }
}
