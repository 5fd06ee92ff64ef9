//! What the user says about a file.

use std::ops::RangeInclusive;

use encoding_rs::Encoding;
use twolayer_model::Category;

use crate::cell::DecimalMark;

/// How to read a table. What is left unset is worked out from the file.
///
/// A list of columns is as in [`select_columns`](crate::select_columns).
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ReadOptions {
    /// The byte between cells. A space stands for any run of spaces.
    pub delimiter: Option<u8>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// The encoding of text that has no byte-order mark.
    pub encoding: Option<&'static Encoding>,
    /// Whether the table has exactly one line of header, or none.
    pub header: Option<bool>,
    /// Whether the first column labels the rows. If not, no column does.
    pub labels: Option<bool>,
    /// Lines to pass over at the top of a text or a sheet, or rows of any other format.
    pub skip: usize,
    /// Further lines to pass over, counted from 1.
    pub skip_rows: Vec<RangeInclusive<u64>>,
    /// Whether the samples are the file's columns. The other options speak of the table after it
    /// is turned, but for the lines to pass over.
    pub transpose: bool,
    /// The sheet of a workbook.
    pub sheet: Option<String>,
    /// The names of columns that hold groups, weights or the like. Those that the file has are
    /// left out of its values, and kept for [`Dataset::keys`](crate::Dataset::keys).
    pub aside: Vec<String>,
    /// One more column to set aside, for [`Dataset::groups`](crate::Dataset::groups).
    pub group_column: Option<String>,
    /// A list of input columns whose entries are levels, to be read as the codes 0, 1, ….
    pub categorical: Vec<String>,
    /// The categories of the model whose inputs are read. Entries are spelled as its levels are.
    pub known_levels: Vec<Category>,
    /// A list of columns to use, though they seem to identify the rows or to copy an output, or are
    /// numbers that the file types as text.
    pub keep: Vec<String>,
    /// A list of columns that are inputs, and so label no rows.
    pub inputs: Vec<String>,
    /// A list of the file's columns that are no samples, to leave out before the table is turned.
    /// Entries that match none, or that name a variable, have no effect.
    pub annotations: Vec<String>,
    /// Numbers or words that stand for a missing value, such as `-9`. Labels and groups keep them.
    pub missing: Vec<String>,
}

impl ReadOptions {
    pub(crate) fn skips(&self, line: u64) -> bool {
        line <= self.skip as u64 || self.skip_rows.iter().any(|lines| lines.contains(&line))
    }

    pub(crate) fn skips_any(&self) -> bool {
        self.skip > 0 || !self.skip_rows.is_empty()
    }

    pub(crate) fn for_outputs(&self) -> Self {
        Self { categorical: Vec::new(), known_levels: Vec::new(), ..self.clone() }
    }

    pub(crate) fn with_header(&self, header: bool) -> Self {
        Self { header: Some(header), ..self.clone() }
    }
}
