use twolayer_estimators::FitError;
use twolayer_linalg::LinalgError;
use twolayer_spectral::DesignError;

/// Why data or a model cannot be used. Rows count from one.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum ModelError {
    /// A list or a matrix has the wrong size.
    #[error("there are {found} {what}, but {expected} are needed")]
    Count { what: &'static str, found: usize, expected: usize },
    /// A weight is negative or not finite.
    #[error("the weight of row {row} is {value}; weights must be finite and not negative")]
    Weight { row: usize, value: f64 },
    /// No row counts.
    #[error("every weight is zero")]
    NoWeight,
    /// An output is almost all missing.
    #[error("output {name:?} has {found} of the {needed} or more values that a fit needs")]
    TooFewValues { name: String, found: usize, needed: usize },
    /// A column is given two roles, or does not exist.
    #[error("input {name:?} {problem}")]
    Role { name: String, problem: String },
    /// A step cannot be applied.
    #[error("{step}: {problem}")]
    Step { step: String, problem: String },
    /// A category has a level that training did not have.
    #[error("row {row} has {level:?} for {name:?}, a level that the model was not fitted with")]
    NewLevel { row: usize, name: String, level: String },
    /// A row has no input at all.
    #[error("every input is missing in row {row}; remove that row")]
    EmptyRow { row: String },
    /// An input is missing, and the model has no fill.
    #[error(
        "row {row}, column {column} of x ({name:?}) is missing (NaN), and this model was fitted \
         without gaps; fill that cell, or remove its row"
    )]
    NewGap { row: usize, column: usize, name: String },
    /// The model does not know how its errors vary together.
    #[error(
        "this model cannot use known outputs, since it was saved by an earlier release, was \
         fitted in blocks of outputs or had too few rows to validate; fit it again, on one machine \
         and with enough rows"
    )]
    NoErrorCovariance,
    /// Every output or none was called known.
    #[error("to tell what known outputs are worth, at least one must be known and one not")]
    NothingToInform,
    /// A linear model was saved without its factors.
    #[error("this model holds no factors, since it was saved by an earlier release; fit it again")]
    NoFactors,
    /// A model with kernels was asked for factors.
    #[error("a nonlinear model has no factors")]
    Nonlinear,
    /// The model holds no held-out residuals.
    #[error(
        "this model has no intervals, since it is of format 1 or had too few rows to validate; fit it again, with enough rows"
    )]
    NotCalibrated,
    /// A level of confidence is out of range.
    #[error("the level is {0}; it must be between 0 and 1, such as 0.9")]
    Level(f64),
    /// Too few residuals lie in the tails.
    #[error(
        "an interval at level {level} needs {needed} independent rows or groups, but output {name:?} \
         was calibrated on {found}"
    )]
    LevelTooHigh { level: f64, name: String, found: usize, needed: u64 },
    /// The parts of a model do not belong together.
    #[error("its {0} do not match the rest")]
    Inconsistent(&'static str),
    /// The numbers are unusable.
    #[error(transparent)]
    Fit(#[from] FitError),
}

impl From<DesignError> for ModelError {
    fn from(error: DesignError) -> Self {
        Self::Fit(error.into())
    }
}

impl From<LinalgError> for ModelError {
    fn from(error: LinalgError) -> Self {
        Self::Fit(error.into())
    }
}

pub(crate) type Result<T> = std::result::Result<T, ModelError>;

pub(crate) fn check_count(what: &'static str, found: usize, expected: usize) -> Result<()> {
    if found == expected { Ok(()) } else { Err(ModelError::Count { what, found, expected }) }
}
