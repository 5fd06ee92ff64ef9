use twolayer_criterion::CriterionError;
use twolayer_estimators::FitError;
use twolayer_linalg::LinalgError;
use twolayer_spectral::DesignError;

/// Why settings could not be chosen or a model validated.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum TuningError {
    /// There is too little to hold any of it out.
    #[error("too few {units} to validate: there are {found}, and {needed} or more are needed")]
    TooFew { units: &'static str, found: usize, needed: usize },
    /// The groups are not those of these rows.
    #[error("there are {groups} group labels for {rows} rows")]
    GroupCount { groups: usize, rows: usize },
    /// Forward folds of whole groups would train on the future. Rows count from one.
    #[error(
        "a forward split needs each group's rows to be consecutive, but row {row} returns to an earlier group"
    )]
    GroupsOverlap { row: usize },
    /// The number of folds or repeats is out of range.
    #[error("{name} is {value}; it must be {range}")]
    Count { name: &'static str, value: usize, range: &'static str },
    /// The training rows of one fold could not be fitted.
    #[error("within fold {fold}: {cause}")]
    InFold { fold: usize, cause: Box<TuningError> },
    /// The data or a setting is unusable.
    #[error(transparent)]
    Fit(#[from] FitError),
}

macro_rules! through_fit_error {
    ($($source:ty),*) => {$(
        impl From<$source> for TuningError {
            fn from(error: $source) -> Self {
                Self::Fit(error.into())
            }
        }
    )*};
}
through_fit_error!(DesignError, LinalgError, CriterionError);

pub(crate) type Result<T> = std::result::Result<T, TuningError>;
