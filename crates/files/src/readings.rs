//! Reading a file as a table, alone or beside another that may settle its doubts.

use std::path::Path;

use crate::document::Document;
use crate::error::{Fault, FileError};
use crate::grid::Samples;
use crate::options::ReadOptions;
use crate::roles::{Expected, Purpose};
use crate::table::Table;

impl Table {
    /// Reads a file, or standard input for `-`. From an `.npz` of several arrays it takes `X`.
    ///
    /// # Errors
    /// If the file is unreadable, malformed, ambiguous or too large for memory.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self, FileError> {
        Self::of(&Document::open(path)?, "X", options, Purpose::default())
    }

    /// Reads one array of an `.npz`.
    ///
    /// # Errors
    /// As [`Table::read`], or if there is no such array.
    pub fn read_array(path: &Path, name: &str) -> Result<Self, FileError> {
        let options = ReadOptions::default();
        let grid = Document::open(path)?.member(name, &options)?;
        Self::new(path, grid, &options, Purpose::default())
    }

    /// Reads the inputs of a model: by name if both have names, and otherwise by position.
    /// [`ReadOptions::categorical`] speaks of the model's columns, which are x1, x2, … if it has
    /// no names.
    ///
    /// # Errors
    /// As [`Table::read`], or if the columns are not the model's.
    pub fn read_inputs(
        path: &Path,
        names: Option<&[String]>,
        count: usize,
        options: &ReadOptions,
    ) -> Result<Self, FileError> {
        let model = Expected { names, count };
        let purpose = Purpose { model: Some(model), ..Purpose::default() };
        Self::of(&Document::open(path)?, "X", options, purpose)?.matched(model)
    }

    pub(crate) fn of(
        document: &Document,
        array: &str,
        options: &ReadOptions,
        purpose: Purpose<'_>,
    ) -> Result<Self, FileError> {
        Self::new(&document.path, document.grid(array, options, purpose)?, options, purpose)
    }

    /// As [`Table::of`]. Where the file can be read in two ways, it has this table's number of rows
    /// and its decimal mark.
    pub(crate) fn companion(
        &self,
        document: &Document,
        array: &str,
        options: &ReadOptions,
        purpose: Purpose<'_>,
    ) -> Result<Self, FileError> {
        let read = |options: &ReadOptions| Self::of(document, array, options, purpose);
        let marked = ReadOptions { decimal: self.grid.decimal, ..options.clone() };
        // pandas' header 0 passes for data above counts, so this table may have a row too many.
        let is_sure = self.names().is_some()
            || self.grid.samples == Samples::OfArray
            || self.grid.shape.1 > 1
            || self.grid.at(0, 0) != 0.0;
        read(options).or_else(|doubt| match doubt.fault {
            Fault::AmbiguousHeader { .. } => {
                let headers = [true, false].into_iter().filter(|&header| header || is_sure);
                let mut tables = headers.flat_map(|header| read(&options.with_header(header)));
                tables.find(|table| table.grid.shape.0 == self.rows_in_file()).ok_or(doubt)
            }
            Fault::AmbiguousDelimiter { .. } | Fault::AmbiguousDecimal { .. }
                if marked != *options =>
            {
                self.companion(document, array, &marked, purpose)
            }
            _ => Err(doubt),
        })
    }
}
