//! The names of the rows.

use std::cmp::Ordering;

use crate::dates::first_step_in_text;

/// The names of the rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Labels {
    /// The name of their column, which may be empty.
    pub heading: String,
    /// One label for each row.
    pub values: Vec<String>,
}

/// A row that is earlier in time than the one before it.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("row {} ({label}) comes after {after}", row + 1)]
pub struct OutOfOrder {
    /// The row, counted from 0.
    pub row: usize,
    /// Its label.
    pub label: String,
    /// The label of the row before it.
    pub after: String,
}

impl Labels {
    /// If the labels are dates or times, the first row, counted from 0, that is earlier than the
    /// one before it. Dates such as 01/02/2031 must be out of order whichever is the month.
    pub fn first_out_of_order(&self) -> Option<usize> {
        self.check_order(None).err().map(|found| found.row)
    }

    /// Checks that the labels of each run are in order, if they are dates or times. `runs` has an
    /// entry for each row; without it, all rows are one run. Missing labels are passed over.
    ///
    /// # Errors
    /// With the first row that is earlier than the one before it in its run.
    pub fn check_order(&self, runs: Option<&[usize]>) -> Result<(), OutOfOrder> {
        self.refuse_fall(first_step_in_text(&self.values, runs, Ordering::Less))
    }

    /// Refuses a row that is earlier than another before it, if there are such.
    pub(crate) fn refuse_fall(&self, rows: Option<(usize, usize)>) -> Result<(), OutOfOrder> {
        let Some((row, before)) = rows else { return Ok(()) };
        Err(OutOfOrder { row, label: self.values[row].clone(), after: self.values[before].clone() })
    }

    /// Whether these are only the row numbers that pandas or R wrote.
    pub(crate) fn is_index(&self) -> bool {
        is_index_heading(&self.heading)
            && self.values.iter().take(1000).all(|label| label.parse::<u64>().is_ok())
    }

    /// Of several columns that identify the rows, the one to call them by. pandas puts a new index
    /// before an old one, so the last says most.
    pub(crate) fn chief(columns: &[Self]) -> Option<&Self> {
        match columns {
            [only] => Some(only),
            _ => columns.iter().find(|labels| !labels.is_index()).or(columns.last()),
        }
    }
}

/// Whether this is what pandas or readr calls an index without a name.
pub(crate) fn is_index_heading(heading: &str) -> bool {
    matches!(heading, "" | "#" | "...1") || heading.starts_with("Unnamed: 0")
}
