/// Why rows cannot be held out as asked. Rows and folds count from one.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum ResamplingError {
    /// There is too little to hold any of it out.
    #[error("too few {units} to validate: there are {found}, and {needed} or more are needed")]
    TooFew { units: &'static str, found: usize, needed: usize },
    /// The groups are not those of these rows.
    #[error("there are {groups} group labels for {rows} rows")]
    GroupCount { groups: usize, rows: usize },
    /// The folds are not those of these rows.
    #[error("the folds are for {found} rows, but there are {rows}")]
    RowCount { found: usize, rows: usize },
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
}

pub(crate) type Result<T> = std::result::Result<T, ResamplingError>;
