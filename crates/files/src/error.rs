use std::io;
use std::path::{Path, PathBuf};

use crate::OutOfMemory;
pub(crate) use crate::wording::shortened;

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub fault: Fault,
}

/// What is wrong with a file. Lines, rows and columns count from one. Where a message names a flag
/// of the `twolayer` command, the same setting is in [`ReadOptions`](crate::ReadOptions).
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the cases")]
pub enum Fault {
    #[error("{0}")]
    Io(#[from] io::Error),
    #[error("{0}")]
    Memory(#[from] OutOfMemory),
    #[error("it is not CSV, TSV, .npy or .npz; {0}")]
    Format(&'static str),
    #[error("it has no rows of numbers")]
    Empty,
    #[error("{place}, column {column}: {}", describe_cell(text))]
    Cell { place: String, column: String, text: String },
    #[error("the table has {expected} columns, but line {line} has {found}")]
    Ragged { line: u64, found: usize, expected: usize },
    #[error("line {line} is labelled {label:?}, so it is no sample; remove it and any like it")]
    Summary { line: u64, label: String },
    #[error("line {line} is the sum of the rows above, so it is no sample; remove it")]
    Sums { line: u64 },
    #[error(
        "lines {0} and {1} both look like a header; remove the one that does not name the columns"
    )]
    TwoHeaders(u64, u64),
    #[error(
        "line {line} could be a header of numbers or a row of data; say which with --header yes or --header no"
    )]
    AmbiguousHeader { line: u64 },
    #[error(
        "{example:?} could be two columns, or one with a decimal comma; say which with --delimiter , or --decimal ,"
    )]
    AmbiguousDelimiter { example: String },
    #[error(
        "the mark in {example:?} on line {line} could be a decimal or a thousands one; give the decimal mark with --decimal . or --decimal ,"
    )]
    AmbiguousDecimal { line: u64, example: String },
    #[error("it has no column {name:?}; {known}")]
    NoColumn { name: String, known: String },
    #[error("give a second file with the outputs, or name their columns with --targets")]
    NoOutputs,
    #[error("no column is left as an input")]
    NoInputs,
    #[error("no column is left as an output")]
    EveryOutputIgnored,
    #[error("it has several columns named {0:?}")]
    DuplicateColumn(String),
    #[error("the column {0:?} is asked for twice")]
    RepeatedName(String),
    #[error("it needs {expected} columns of numbers, but has {found}")]
    ColumnCount { found: usize, expected: usize },
    #[error("it has {found} rows, but {} has {expected}; {hint}", other.display())]
    RowCount { found: usize, expected: usize, other: PathBuf, hint: &'static str },
    #[error("row {row} is labelled {found:?}, but {expected:?} in {}; use --pair-by label to match rows by their labels, or --pair-by position", other.display())]
    LabelMismatch { row: usize, found: String, expected: String, other: PathBuf },
    #[error(
        "a file of groups has one column, or a different label for each row and then the groups"
    )]
    GroupColumns,
    #[error("rows cannot be paired by label: {0}")]
    Unpairable(String),
    #[error("its empty rows are not where those of {} are, so values may be missing; remove them, or use --pair-by position", .0.display())]
    GapMismatch(PathBuf),
    #[error("{0}")]
    Array(String),
    #[error("its header claims {claimed:.0} bytes of data, but it holds {held}")]
    Truncated { claimed: f64, held: u64 },
    #[error("it is not a twolayer model, or is damaged: {0}")]
    NotAModel(String),
    #[error("it has model format {0}, and this release reads up to {max}; upgrade twolayer", max = crate::FORMAT_VERSION)]
    NewerModel(u64),
    #[error("it is also an input of this command, and would be lost; choose another name")]
    WouldOverwrite,
}

impl Fault {
    pub(crate) fn at(self, path: &Path) -> FileError {
        FileError { path: path.into(), fault: self }
    }
}

/// Adds the path to any failure.
pub(crate) fn within<T>(
    path: &Path,
    work: impl FnOnce() -> Result<T, Fault>,
) -> Result<T, FileError> {
    work().map_err(|fault| fault.at(path))
}

fn describe_cell(text: &str) -> String {
    match text {
        "" => "the value is missing".into(),
        _ if crate::text::is_missing(text) => format!("the value is missing ({text})"),
        _ => format!("{:?} is not a finite number", shortened(text)),
    }
}
