use std::io;
use std::path::{Path, PathBuf};

use twolayer_system::{OutOfMemory, WriteError};

use crate::cell::{LIST, UNSAVED_FORMULA, is_missing};
use crate::wording::{quoted, shortened};

/// Why a file could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {fault}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub fault: Fault,
}

impl From<WriteError> for FileError {
    fn from(WriteError { path, cause }: WriteError) -> Self {
        Self { path, fault: cause.into() }
    }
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
    #[error("it is not CSV, TSV, .xlsx, Parquet, .npy, .npz or .mtx; {0}")]
    Format(&'static str),
    #[error("it is a folder; give one file, and join the parts into one if it has several")]
    Folder,
    #[error("reading it needs the feature `{0}` of twolayer-files")]
    Feature(&'static str),
    #[error("this {format} file is damaged, truncated or of an unsupported kind: {why}")]
    Damaged { format: &'static str, why: String },
    #[error("it is not valid {0}; give its encoding with --encoding")]
    Encoding(&'static str),
    #[error("it has several sheets, {0}; choose one with --sheet")]
    SeveralSheets(String),
    #[error("it has no sheet {name:?}, only {known}")]
    NoSheet { name: String, known: String },
    #[error("it has no rows of numbers")]
    Empty,
    #[error("{place}, column {column}: {}{hint}", describe_cell(text))]
    Cell { place: String, column: String, text: String, hint: &'static str },
    #[error("the table has {expected} columns, but line {line} has {found}")]
    Ragged { line: u64, found: usize, expected: usize },
    #[error(
        "it ends without a value in column {0}, so it may have been cut short; if that cell is a gap, write NA in it"
    )]
    CutShort(String),
    #[error(
        "--missing 0 would make a gap of every cell that this sparse matrix does not store; give it as a dense one"
    )]
    SparseZeros,
    #[error("{place} is labelled {label:?}, so it is no sample; remove it and any like it")]
    Summary { place: String, label: String },
    #[error("{place} is the sum of the other samples, so it is no sample; remove it")]
    Sums { place: String },
    #[error(
        "{place} is the mean of the samples above it, so it is no sample; remove it and any like it"
    )]
    Means { place: String },
    #[error(
        "lines {0} and {1} both look like a header; pass over what does not name the columns, as with --skip-rows {1}"
    )]
    TwoHeaders(u64, u64),
    #[error(
        "line {line} is unlike the rows below it; pass over it with --skip-rows {line}, or keep it as a sample with --header yes"
    )]
    OddRow { line: u64 },
    #[error(
        "its column {0} is unlike the samples beside it; leave it out by its heading with --ignore, or keep it with --header yes"
    )]
    OddColumn(u64),
    #[error(
        "the samples are columns of numbers, but there are words under {}; leave them out with --ignore {:?}",
        quoted(.0), .0.join(",")
    )]
    Annotations(Vec<String>),
    #[error("column {name:?} is stored as {stored_as}, not as quantities; {hint}")]
    NoQuantity { name: String, stored_as: &'static str, hint: &'static str },
    #[error(
        "line {line} could be a remark, or a sample labelled {label:?}; say which with --skip-rows {line} or --labels yes"
    )]
    AmbiguousRemark { line: u64, label: String },
    #[error(
        "column {0:?} seems only to identify the rows; leave it out with --ignore, or use it with --keep or --labels no"
    )]
    Identifier(String),
    #[error(
        "column {input:?} has the values of the output {output:?}; leave it out of the inputs with --ignore, or use it with --keep. If it labels the rows, put it first and use --labels yes"
    )]
    CopiedOutput { input: String, output: String },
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
    #[error("{0:?} is not a file, and no column has that name; {1}")]
    NoFileOrColumn(String, String),
    #[error("it needs {expected} columns of numbers, but has {found}{hint}")]
    ColumnCount { found: usize, expected: usize, hint: &'static str },
    #[error(
        "it has {found} columns of numbers, and the model has {expected} outputs; name its columns as `predict` does, or give one for each output"
    )]
    KnownColumnCount { found: usize, expected: usize },
    #[error("no column of it holds an output of the model; name them as those are: {0}")]
    NoKnownColumn(String),
    #[error("it has {found} rows, but {} has {expected}; {hint}", other.display())]
    RowCount { found: usize, expected: usize, other: PathBuf, hint: &'static str },
    #[error("row {row} is labelled {found:?}, but {expected:?} in {}; {hint}", other.display())]
    LabelMismatch {
        row: usize,
        found: String,
        expected: String,
        other: PathBuf,
        hint: &'static str,
    },
    #[error(
        "one file has lines above its samples and the other has none to count, so the same numbers would pass over different samples; speak of each in turn, as with --skip-rows x:3,y:2 or --skip 1,0"
    )]
    UnlikeSkips,
    #[error(
        "its rows are no samples, so none can be passed over; leave them out with --ignore x1 and so on, or speak of the other file alone, as with --skip-rows y:2 or --skip 0,1"
    )]
    SkipsInTurnedArray,
    #[error("it must have one column, or a different label for each row and then that column")]
    GroupColumns,
    #[error("rows cannot be paired by label: {0}")]
    Unpairable(String),
    #[error("its empty rows are not where those of {} are, so values may be missing; remove them, or use --pair-by position", .0.display())]
    GapMismatch(PathBuf),
    #[error("{0}")]
    Array(String),
    #[error("its header claims {claimed:.0} bytes of data, but it holds {held}")]
    Truncated { claimed: f64, held: u64 },
    #[error(transparent)]
    Data(twolayer_model::ModelError),
    #[error("it is not a twolayer model, or is damaged: {0}")]
    NotAModel(String),
    #[error("it has model format {0}, which is newer than this release; upgrade twolayer")]
    NewerModel(u64),
    #[error("{cause}; {advice}")]
    Readvised { cause: String, advice: &'static str },
}

impl FileError {
    /// The refusal of a file that the user's options for reading do not reach, such as one of
    /// weights. It advises none of them.
    pub fn without_options(self) -> Self {
        let advice = "save this file as plain CSV: one line of names, then only the values that are needed, with decimal points";
        self.fault.instead_of("--", advice).at(&self.path)
    }
}

impl Fault {
    /// The fault with other advice, if its own names an option that would not help here.
    pub fn instead_of(self, option: &str, advice: &'static str) -> Self {
        match self.to_string().rsplit_once("; ") {
            Some((cause, usual)) if usual.contains(option) => {
                Self::Readvised { cause: cause.into(), advice }
            }
            _ => self,
        }
    }

    pub(crate) fn damaged(format: &'static str, why: impl ToString) -> Self {
        Self::Damaged { format, why: why.to_string() }
    }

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
        UNSAVED_FORMULA => {
            "its formula has no saved value, until a spreadsheet program saves the workbook".into()
        }
        LIST => "it is a list, whose elements need a column each".into(),
        _ if is_missing(text) => format!("the value is missing ({text})"),
        _ => format!("{:?} is not a finite number", shortened(text)),
    }
}
