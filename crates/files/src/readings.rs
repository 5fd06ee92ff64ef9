//! Reading a file as a table, or as each of the tables that it could be.

use std::path::Path;

use crate::cell::DecimalMark;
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
        let grid = Document::open(path)?.member(name, false)?;
        Self::new(path, grid, &ReadOptions::default(), Purpose::default())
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
        Self::new(
            &document.path,
            document.grid(array, options, purpose.header())?,
            options,
            purpose,
        )
    }
}

/// The table; or, if its first row may or may not be a header, both tables.
pub(crate) struct Readings<'a> {
    pub(crate) tables: Vec<Table>,
    /// The error to give should nothing else decide.
    pub(crate) doubt: Option<FileError>,
    read: Box<dyn Fn(bool) -> Option<Table> + 'a>,
}

impl<'a> Readings<'a> {
    /// `decimal` is the other file's mark, which settles a doubt about this one's.
    pub(crate) fn of(
        document: &'a Document,
        array: &'a str,
        options: &ReadOptions,
        purpose: Purpose<'a>,
        decimal: Option<DecimalMark>,
    ) -> Result<Self, FileError> {
        let given = options.clone();
        let read = Box::new(move |header| {
            Table::of(document, array, &given.with_header(header), purpose).ok()
        });
        match Table::of(document, array, options, purpose) {
            Ok(table) => Ok(Self { tables: vec![table], doubt: None, read }),
            Err(doubt @ FileError { fault: Fault::AmbiguousHeader { .. }, .. }) => {
                let tables = [true, false].into_iter().filter_map(&read).collect();
                Ok(Self { tables, doubt: Some(doubt), read })
            }
            Err(FileError {
                fault: Fault::AmbiguousDelimiter { .. } | Fault::AmbiguousDecimal { .. },
                ..
            }) if decimal.is_some() => Self::of(
                document,
                array,
                &ReadOptions { decimal, ..options.clone() },
                purpose,
                None,
            ),
            Err(error) => Err(error),
        }
    }

    /// pandas' header 0, 1, … passes for data above counts. This adds the reading in which it is
    /// a header.
    pub(crate) fn admit_numbered_header(&mut self) {
        if let [Table { grid, options, .. }] = &self.tables[..]
            && (options.header.is_none()
                && grid.names.is_none()
                && grid.samples != Samples::OfArray)
            && grid.view().row(0).iter().zip(0..).all(|(&value, i)| value == f64::from(i))
        {
            self.tables.extend((self.read)(true));
        }
    }
}
