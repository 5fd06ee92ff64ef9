use twolayer_criterion::CriterionError;
use twolayer_estimators::FitError;
use twolayer_linalg::LinalgError;
use twolayer_model::{ModelError, Setting, Spelling};
use twolayer_resampling::ResamplingError;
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
    /// Blocks were given to a method that makes no use of them.
    #[error("{}", self.spelled(Spelling::Command))]
    IdleBlocks { method: &'static str },
    /// A column holds what looks like a code for "missing". `rows` lists them in words.
    #[error("{}", self.spelled(Spelling::Command))]
    MissingCode { name: String, is_input: bool, code: f64, rows: String },
    /// A categorical input has a level for nearly every row.
    #[error("{}", self.spelled(Spelling::Command))]
    Identifier { name: String, alone: usize, rows: usize },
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

impl TuningError {
    /// The message, with the settings that it advises as this front end spells them.
    pub fn spelled(&self, spelling: Spelling) -> String {
        let as_given = spelling.of(Setting::AsGiven);
        match self {
            Self::IdleBlocks { method } => format!(
                "{method} gives every block the same weight, so {} would change nothing in its fit; \
                 auto and nonlinear learn the weights",
                spelling.of(Setting::Blocks)
            ),
            Self::MissingCode { name, is_input, code, rows } => {
                let role = if *is_input { "input" } else { "output" };
                let missing = spelling.of(Setting::Missing(*code));
                format!(
                    "{role} {name:?} has {code} in {rows}, far from its other values. If that means \
                     \"missing\", give {missing}. If it is a real value, give {as_given}"
                )
            }
            Self::Identifier { name, alone, rows } => format!(
                "input {name:?} has a level of its own in {alone} of the {rows} rows, so it could \
                 predict nothing, and the model would hold every name. Leave it out, or give {as_given}"
            ),
            other => other.to_string(),
        }
    }
}

impl From<ResamplingError> for TuningError {
    fn from(error: ResamplingError) -> Self {
        use ResamplingError as Cause;
        match error {
            Cause::TooFew { units, found, needed } => Self::TooFew { units, found, needed },
            Cause::GroupCount { groups, rows } => Self::GroupCount { groups, rows },
            Cause::GroupsOverlap { row } => Self::GroupsOverlap { row },
            Cause::Count { name, value, range } => Self::Count { name, value, range },
            Cause::Fold { fold, problem } => Self::Fold { fold, problem },
            Cause::RowCount { .. } => Self::Conflict(error.to_string()),
        }
    }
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

pub(crate) fn other_inputs() -> TuningError {
    TuningError::Conflict("this plan was learned on other inputs".into())
}
