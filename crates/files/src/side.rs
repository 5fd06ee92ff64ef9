//! Groups, folds and weights: one entry for each row, from a column or from a file of its own.

use std::path::Path;

use crate::cell::is_missing;
use crate::columns::Columns;
use crate::document::Document;
use crate::error::{Fault, FileError, within};
use crate::grid::{Grid, Samples};
use crate::identifiers::are_distinct;
use crate::is_standard_stream;
use crate::labels::Labels;
use crate::levels::column_levels;
use crate::missing::MissingCodes;
use crate::options::ReadOptions;
use crate::pairing::{Keys, Pairing, default_index};
use crate::roles::Purpose;
use crate::spelling::group_key;
use crate::table::Table;
use crate::wording::quoted;

/// The file that a FILE|COLUMN argument names. If there is none, it names a column.
pub fn side_file(argument: &str) -> Option<&Path> {
    Some(Path::new(argument))
        .filter(|path| is_standard_stream(path) || (path.exists() && !path.is_dir()))
}

/// Reads the group of each row of `x` from a file of its own: an array, or one column of text with
/// or without a header and row labels.
///
/// # Errors
/// If the file is unreadable, a group is missing, or the rows do not pair up.
pub fn read_groups(path: &Path, x: &Table, pairing: Pairing) -> Result<Vec<String>, FileError> {
    within_file(path, x.side_keys(path, "groups", pairing)?, keys)
}

impl Table {
    /// Each row's key in a FILE|COLUMN argument, such as its group. Keys that are the same number
    /// are spelled the same. A column must be one of [`ReadOptions::aside`], and an `.npz` of
    /// several arrays gives `array`.
    ///
    /// # Errors
    /// If there is no such file or column, a key is missing, or the rows do not pair up.
    pub fn keys(&self, argument: &str, array: &str) -> Result<Vec<String>, FileError> {
        match side_file(argument) {
            Some(path) => within_file(path, self.side_keys(path, array, self.pairing)?, keys),
            None => self.column_keys(argument),
        }
    }

    /// As [`Table::keys`], for numbers such as weights.
    ///
    /// # Errors
    /// As [`Table::keys`], or if an entry is not a finite number.
    pub fn numbers(&self, argument: &str, array: &str) -> Result<Vec<f64>, FileError> {
        match side_file(argument) {
            Some(path) => within_file(path, self.side_numbers(path, array)?, numbers),
            None => within(&self.path, || {
                let mut column = self.aside.columns(&[self.aside_column(argument)?])?;
                column.make_dense()?;
                MissingCodes::new(&self.options.missing).clear(&mut column)?;
                numbers(&column, 0)
            }),
        }
    }

    pub(crate) fn column_keys(&self, name: &str) -> Result<Vec<String>, FileError> {
        within(&self.path, || keys(&self.aside, self.aside_column(name)?))
    }

    pub(crate) fn has_aside(&self, name: &str) -> bool {
        !matches!(self.aside_column(name), Err(Fault::NoFileOrColumn(..)))
    }

    fn aside_column(&self, name: &str) -> Result<usize, Fault> {
        match *Columns::of(self.aside.names.as_deref().unwrap_or_default()).named(name.trim()) {
            [column] => Ok(column),
            [] => Err(Fault::NoFileOrColumn(
                name.into(),
                format!("it has {}", quoted(&self.column_names())),
            )),
            _ => Err(Fault::DuplicateColumn(name.into())),
        }
    }

    pub(crate) fn rows_in_file(&self) -> usize {
        self.joined.as_ref().map_or(self.grid.shape.0, |(count, _)| *count)
    }

    fn side_keys(&self, path: &Path, array: &str, pairing: Pairing) -> Result<Grid, FileError> {
        let options = ReadOptions { encoding: self.options.encoding, ..ReadOptions::default() };
        let mut grid = Document::open(path)?
            .words(array, &options, self.rows_in_file())
            .map_err(FileError::without_options)?;
        within(path, || {
            let mut identifiers = Vec::new();
            if grid.shape.1 == 2 && grid.samples != Samples::OfArray && are_distinct(&grid, &[0]) {
                identifiers.push(Labels { heading: String::new(), values: grid.take_texts(0) });
                grid.remove_columns(&[0])?;
            }
            self.aligned(grid, &identifiers, pairing)
        })
    }

    fn side_numbers(&self, path: &Path, array: &str) -> Result<Grid, FileError> {
        let document = Document::open(path)?;
        let options = ReadOptions {
            encoding: self.options.encoding,
            labels: Some(true),
            missing: self.options.missing.clone(),
            ..ReadOptions::default()
        };
        // As outputs are, these are never read as the codes of categories.
        let purpose = Purpose { is_outputs: true, ..Purpose::default() };
        let Table { grid, identifiers, .. } = self
            .companion(&document, array, &options, purpose)
            .map_err(FileError::without_options)?;
        within(path, || self.aligned(grid, &identifiers, self.pairing))
    }

    /// The one column of a side file, with this table's rows.
    fn aligned(
        &self,
        mut side: Grid,
        identifiers: &[Labels],
        pairing: Pairing,
    ) -> Result<Grid, Fault> {
        if side.shape.1 != 1 {
            return Err(Fault::GroupColumns);
        }
        let (found, expected, other) = (side.shape.0, self.rows_in_file(), self.path.clone());
        let index = default_index(&self.grid, &self.identifiers, identifiers, pairing);
        let side_index = default_index(&side, identifiers, &self.identifiers, pairing);
        let keys = Keys::of(
            index.as_ref().map_or(&self.identifiers[..], std::slice::from_ref),
            side_index.as_ref().map_or(identifiers, std::slice::from_ref),
        );
        let keys = keys.filter(|_| pairing != Pairing::Position);
        let rows: Vec<usize> = match (keys, &self.joined) {
            (Some(keys), _) if pairing.is_by_label() => {
                let advice = "add one for each sample";
                let pairs = keys.matches(false).map_err(|it| it.instead_of("--join", advice))?;
                pairs.iter().map(|pair| pair.1).collect()
            }
            _ if found != expected => {
                let hint = "both need one row per sample";
                return Err(Fault::RowCount { found, expected, other, hint });
            }
            (_, Some((_, rows))) => rows.clone(),
            (keys, None) => match keys.as_ref().and_then(Keys::first_mismatch) {
                Some((row, [expected, found])) => {
                    let hint = match keys.is_some_and(|keys| keys.matches(false).is_ok()) {
                        true => {
                            "put its rows in that order, or use --pair-by label or --pair-by position"
                        }
                        false => "if the rows belong together all the same, use --pair-by position",
                    };
                    return Err(Fault::LabelMismatch {
                        row: row + 1,
                        found,
                        expected,
                        other,
                        hint,
                    });
                }
                None => return Ok(side),
            },
        };
        side.select_rows(&rows.into_iter().map(Ok).collect::<Vec<_>>()).map(|()| side)
    }
}

fn within_file<T>(
    path: &Path,
    grid: Grid,
    read: fn(&Grid, usize) -> Result<T, Fault>,
) -> Result<T, FileError> {
    within(path, || read(&grid, 0))
}

/// The group of each row.
pub(crate) fn keys(grid: &Grid, column: usize) -> Result<Vec<String>, Fault> {
    let key = |(row, level): (usize, Option<String>)| match level {
        Some(level) => Ok(group_key(&level).into_owned()),
        None => Err(grid.bad_cell(row, column, "")),
    };
    column_levels(grid, column, &[], is_missing).into_iter().enumerate().map(key).collect()
}

fn numbers(grid: &Grid, column: usize) -> Result<Vec<f64>, Fault> {
    match grid.column(column).position(|value| !value.is_finite()) {
        Some(row) => Err(grid.bad_cell(row, column, "")),
        None => Ok(grid.column(column).collect()),
    }
}
