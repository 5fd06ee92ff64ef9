use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use faer::MatRef;

use crate::columns::Columns;
use crate::source::Source;
use crate::text::{Dialect, is_index_heading};
use crate::{Fault, FileError, ReadOptions};

/// The names of the rows.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Labels {
    /// The name of their column, which may be empty.
    pub heading: String,
    /// One label for each row.
    pub values: Vec<String>,
}

impl Labels {
    /// If the labels are dates or times, the first row, counted from 0, that is earlier than the
    /// one before it.
    pub fn first_out_of_order(&self) -> Option<usize> {
        crate::dates::first_out_of_order(&self.values)
    }
}

/// A matrix from a file, one row per sample, with any names that came with it.
///
/// A cell that is not a number is an error only when its column is used.
#[derive(Debug, Clone, Default)]
pub struct Table {
    pub(crate) path: PathBuf,
    pub(crate) cells: Vec<f64>,
    pub(crate) shape: (usize, usize),
    pub(crate) column_major: bool,
    pub(crate) names: Option<Vec<String>>,
    pub(crate) labels: Option<Labels>,
    /// The row numbers of a file that has labels as well.
    pub(crate) index: Option<Vec<String>>,
    pub(crate) groups: Option<Vec<String>>,
    /// The first bad cell of each column that has one.
    pub(crate) bad_cells: BTreeMap<usize, BadCell>,
    /// The rows that follow an empty one.
    pub(crate) gaps: Vec<usize>,
    pub(crate) dialect: Option<Dialect>,
    /// Whether each line of the text is numbers alone, after any label.
    pub(crate) is_plain: bool,
    pub(crate) notes: Vec<String>,
}

#[derive(Debug, Clone)]
pub(crate) struct BadCell {
    /// The line of a text file, or the row of an array.
    pub(crate) line: u64,
    /// The column's name, or its place in the file.
    pub(crate) column: String,
    pub(crate) text: String,
}

impl Table {
    /// Reads a file. From an `.npz` of several arrays it takes `X`.
    ///
    /// # Errors
    /// If the file is unreadable, malformed, ambiguous or too large for memory.
    pub fn read(path: &Path, options: &ReadOptions) -> Result<Self, FileError> {
        let (mut tables, doubt) = Source::readings_of(path, "X", options)?;
        doubt.map_or_else(|| Ok(tables.swap_remove(0)), Err)
    }

    /// Reads one array of an `.npz`.
    ///
    /// # Errors
    /// As [`Table::read`], or if there is no such array.
    pub fn read_array(path: &Path, name: &str) -> Result<Self, FileError> {
        Source::open(path)?.member(name)
    }

    /// Reads the inputs of a model: by name if both have names, and otherwise by position.
    ///
    /// # Errors
    /// As [`Table::read`], or if the columns are not the model's.
    pub fn read_inputs(
        path: &Path,
        names: Option<&[String]>,
        count: usize,
        options: &ReadOptions,
    ) -> Result<Self, FileError> {
        let (mut tables, doubt) = Source::readings_of(path, "X", options)?;
        if let Some(doubt) = doubt {
            tables
                .retain(|table| names.is_some_and(|names| Columns::of(table).find(names).is_ok()));
            if tables.is_empty() {
                return Err(doubt);
            }
        }
        let mut table = tables.swap_remove(0);
        // A header of numbers in no order looks like data, until it is seen to be the model's.
        if let Some(names) =
            names.filter(|names| options.header.is_none() && table.starts_with_any(names))
        {
            let headed = Self::read(path, &ReadOptions { header: Some(true), ..options.clone() });
            table = match headed {
                Ok(headed) if Columns::of(&headed).find(names).is_ok() => headed,
                Err(empty @ FileError { fault: Fault::Empty, .. })
                    if names
                        .iter()
                        .all(|name| table.starts_with_any(std::slice::from_ref(name))) =>
                {
                    return Err(empty);
                }
                _ => table,
            };
        }
        match names.zip(table.names()) {
            Some((wanted, found)) if wanted != found => {
                Ok(table.select_columns(&Columns::of(&table).find(wanted)?))
            }
            _ if table.shape.1 == count => Ok(table),
            _ => Err(Fault::ColumnCount { found: table.shape.1, expected: count }.at(path)),
        }
    }

    /// The file that it came from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The numbers.
    ///
    /// # Errors
    /// With the first cell that is missing or not a finite number.
    pub fn values(&self) -> Result<MatRef<'_, f64>, FileError> {
        match self.bad_cells.values().min_by_key(|cell| cell.line).cloned() {
            None => Ok(self.view()),
            Some(BadCell { line, column, text }) => {
                let place =
                    format!("{} {line}", if self.dialect.is_some() { "line" } else { "row" });
                Err(Fault::Cell { place, column, text }.at(&self.path))
            }
        }
    }

    /// The numbers, with NaN where a cell is missing.
    ///
    /// # Errors
    /// With the first cell that is neither missing nor a finite number.
    pub fn values_with_gaps(&self) -> Result<MatRef<'_, f64>, FileError> {
        match self.bad_cells.values().all(|cell| crate::text::is_missing(&cell.text)) {
            true => Ok(self.view()),
            false => self.values(),
        }
    }

    /// Each categorical column's place in [`Table::values`], and its levels by code.
    pub fn categories(&self) -> &[(usize, Vec<String>)] {
        &[]
    }

    /// Each row's key in a FILE|COLUMN argument. From an `.npz` it takes `array`.
    ///
    /// # Errors
    /// If there is no such file or column, a key is missing, or the rows do not pair up.
    pub fn keys(&self, argument: &str, _array: &str) -> Result<Vec<String>, FileError> {
        match crate::side_file(argument) {
            Some(path) => crate::read_groups(path, self, crate::Pairing::Checked),
            None => self.groups.clone().ok_or_else(|| self.no_column(argument).at(&self.path)),
        }
    }

    /// The names of the columns.
    pub fn names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// The names of the rows.
    pub fn labels(&self) -> Option<&Labels> {
        self.labels.as_ref()
    }

    /// What was passed over in the file, for the user to see.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether this is text without a header, whose first row holds one of these as a number.
    pub(crate) fn starts_with_any(&self, names: &[String]) -> bool {
        let number = names.iter().find_map(|name| name.parse::<f64>().ok());
        self.dialect.is_some()
            && self.names.is_none()
            && self.view().row(0).iter().any(|&value| Some(value) == number)
    }

    /// The heading of the first column, if that holds whole numbers that all differ and the rows
    /// have no labels but an index.
    pub(crate) fn numbered_by(&self) -> Option<&str> {
        let heading = self.names()?.first().filter(|_| self.shape.1 > 1)?;
        let unlabelled = self.labels().is_none_or(|labels| {
            is_index_heading(&labels.heading)
                && heading != "0"
                && labels.values.iter().all(|label| label.parse::<u64>().is_ok())
        });
        let mut seen = HashSet::new();
        let is_new = |value: &f64| value.fract() == 0.0 && seen.insert(value.to_bits());
        (unlabelled && self.view().col(0).iter().all(is_new)).then_some(heading)
    }

    /// Makes the first column, of whole numbers, the labels.
    pub(crate) fn labelled_by_first_column(self) -> Self {
        let labels = self.names().map(|names| Labels {
            heading: names[0].clone(),
            values: self.view().col(0).iter().map(f64::to_string).collect(),
        });
        let rest = self.select_columns(&(1..self.shape.1).collect::<Vec<_>>());
        Self { labels, index: self.labels.map(|index| index.values), ..rest }
    }

    pub(crate) fn view(&self) -> MatRef<'_, f64> {
        match self.column_major {
            true => MatRef::from_column_major_slice(&self.cells, self.shape.0, self.shape.1),
            false => MatRef::from_row_major_slice(&self.cells, self.shape.0, self.shape.1),
        }
    }

    pub(crate) fn select_columns(&self, columns: &[usize]) -> Self {
        let bad = |(new, old)| Some((new, self.bad_cells.get(old)?.clone()));
        Self {
            names: self.names().map(|names| pick(names, columns)),
            bad_cells: columns.iter().enumerate().filter_map(bad).collect(),
            ..self.select(&(0..self.shape.0).collect::<Vec<_>>(), columns)
        }
    }

    pub(crate) fn select_rows(&self, rows: &[usize]) -> Self {
        self.select(rows, &(0..self.shape.1).collect::<Vec<_>>())
    }

    fn select(&self, rows: &[usize], columns: &[usize]) -> Self {
        let (view, mut cells) = (self.view(), Vec::with_capacity(rows.len() * columns.len()));
        rows.iter().for_each(|&i| cells.extend(columns.iter().map(|&j| view[(i, j)])));
        let labels = |labels: &Labels| Labels {
            heading: labels.heading.clone(),
            values: pick(&labels.values, rows),
        };
        Self {
            path: self.path.clone(),
            cells,
            shape: (rows.len(), columns.len()),
            column_major: false,
            names: self.names.clone(),
            labels: self.labels().map(labels),
            index: self.index.as_ref().map(|index| pick(index, rows)),
            groups: self.groups.as_ref().map(|groups| pick(groups, rows)),
            bad_cells: self.bad_cells.clone(),
            gaps: self.gaps.clone(),
            dialect: self.dialect,
            is_plain: self.is_plain,
            notes: self.notes.clone(),
        }
    }
}

fn pick(items: &[String], indices: &[usize]) -> Vec<String> {
    indices.iter().map(|&index| items[index].clone()).collect()
}
