use twolayer_criterion::CriterionError;
use twolayer_linalg::LinalgError;
use twolayer_optim::OptimError;
use twolayer_spectral::DesignError;

/// Why a model could not be fitted or used.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum FitError {
    /// A setting is out of range.
    #[error("{name} is {value}; it must be {range}")]
    Setting { name: &'static str, value: f64, range: &'static str },
    /// A negative penalty cancels an eigenvalue of `XᵀX/n`.
    #[error("lambda is {penalty}, but these data admit only values above {bound}")]
    InadmissiblePenalty { penalty: f64, bound: f64 },
    /// The requested rank exceeds that of the least-squares fit.
    #[error("the rank is {n_hidden}, but these data support a rank of at most {max}")]
    TooManyHiddenUnits { n_hidden: usize, max: usize },
    /// A matrix or list has the wrong size.
    #[error("{name} is {found}, but {expected} is needed")]
    Size { name: &'static str, found: usize, expected: usize },
    /// A covariance is not symmetric, or has a negative eigenvalue.
    #[error("the matrix is not a covariance: it is {0:e} from a positive semidefinite one")]
    NotCovariance(f64),
    /// A coefficient or prediction is beyond the range of `f64`.
    #[error("the {0} are not finite; rescale the data")]
    Overflow(&'static str),
    /// An estimator that tunes itself cannot hold out any rows.
    #[error("too few rows to validate: there are {found}, and {needed} or more are needed")]
    TooFewSamples { found: usize, needed: usize },
    /// An iteration did not reach its tolerance.
    #[error("no convergence in {0} steps; allow more steps, or raise the weight decay")]
    NoConvergence(usize),
    /// The data are unusable.
    #[error(transparent)]
    Design(#[from] DesignError),
    /// The criterion's constants are out of range.
    #[error(transparent)]
    Criterion(#[from] CriterionError),
    /// Training diverged.
    #[error(transparent)]
    Optim(#[from] OptimError),
    /// A decomposition failed.
    #[error(transparent)]
    Linalg(#[from] LinalgError),
}

pub(crate) fn check_size(
    name: &'static str,
    found: usize,
    expected: usize,
) -> Result<(), FitError> {
    if found == expected { Ok(()) } else { Err(FitError::Size { name, found, expected }) }
}

pub(crate) fn check_positive(name: &'static str, value: f64) -> Result<f64, FitError> {
    let valid = value > 0.0 && value.is_finite();
    if valid {
        Ok(value)
    } else {
        Err(FitError::Setting { name, value, range: "positive and finite" })
    }
}

pub(crate) fn check_not_negative(name: &'static str, value: f64) -> Result<f64, FitError> {
    match value >= 0.0 && value.is_finite() {
        true => Ok(value),
        false => Err(FitError::Setting { name, value, range: "finite and not negative" }),
    }
}
