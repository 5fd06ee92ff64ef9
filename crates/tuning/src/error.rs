use twolayer_criterion::CriterionError;
use twolayer_estimators::FitError;
use twolayer_linalg::LinalgError;
use twolayer_model::ModelError;
use twolayer_spectral::DesignError;

/// Why settings could not be chosen or a model validated. Rows and folds count from one.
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
    /// Forward folds of whole groups would train on the future.
    #[error(
        "a forward split needs each group's rows to be consecutive, but row {row} returns to an earlier group"
    )]
    GroupsOverlap { row: usize },
    /// The number of folds or repeats is out of range.
    #[error("{name} is {value}; it must be {range}")]
    Count { name: &'static str, value: usize, range: &'static str },
    /// The caller's folds are unusable.
    #[error("fold {fold} {problem}")]
    Fold { fold: usize, problem: &'static str },
    /// Two options have no meaning together.
    #[error("{0}")]
    Conflict(String),
    /// The training rows of one fold could not be fitted.
    #[error("within fold {fold}: {cause}")]
    InFold { fold: usize, cause: Box<TuningError> },
    /// The monitor stopped the work.
    #[error("cancelled")]
    Cancelled,
    /// The numbers or a setting are unusable.
    #[error(transparent)]
    Fit(#[from] FitError),
    /// The columns cannot be used as the schema says.
    #[error(transparent)]
    Model(ModelError),
}

impl From<ModelError> for TuningError {
    fn from(error: ModelError) -> Self {
        match error {
            ModelError::Fit(error) => Self::Fit(error),
            other => Self::Model(other),
        }
    }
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
