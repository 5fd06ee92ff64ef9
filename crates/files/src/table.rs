//! A file's cells, once each column has its role.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use faer::MatRef;
use twolayer_model::Stored;

use crate::categories::Categories;
use crate::cell::{is_missing, is_number, is_word};
use crate::error::{Fault, FileError, within};
use crate::grid::{Grid, Samples, pick};
use crate::labels::Labels;
use crate::options::ReadOptions;
use crate::pairing::Pairing;
use crate::wording::counted;

/// Why a column is refused, unless the user settles it.
#[derive(Debug, Clone)]
pub(crate) enum Doubt {
    Identifier,
    CopyOf(String),
}

/// A matrix from a file, one row per sample, with any names that came with it.
///
/// A cell that is not a number is an error only when its column is used.
#[derive(Debug, Clone, Default)]
pub struct Table {
    pub(crate) path: PathBuf,
    pub(crate) options: ReadOptions,
    pub(crate) is_outputs: bool,
    pub(crate) grid: Grid,
    pub(crate) identifiers: Vec<Labels>,
    /// The places of those identifiers that were columns of the grid, which come first.
    pub(crate) label_places: Vec<usize>,
    /// Columns of dates that were left out, with their places. They still tell the order of the rows.
    pub(crate) unused_dates: Vec<(usize, Labels)>,
    /// The columns of [`ReadOptions::aside`].
    pub(crate) aside: Grid,
    pub(crate) categories: Categories,
    /// The places of the columns that are to be used, whatever they look like.
    pub(crate) kept: HashSet<usize>,
    /// By the place of the column.
    pub(crate) doubts: BTreeMap<usize, Doubt>,
    /// The place of the column in which the file may have been cut short.
    pub(crate) cut_short: Option<usize>,
    /// The cells as doubles, row by row, if they are held otherwise and were asked for.
    pub(crate) widened: OnceLock<Vec<f64>>,
    /// How its rows were paired with another file's.
    pub(crate) pairing: Pairing,
    /// If a join has dropped rows: how many the file has, and which are left.
    pub(crate) joined: Option<(usize, Vec<usize>)>,
}

impl Table {
    /// The file that it came from.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The numbers, as doubles. A sparse table, or an array of a shorter type, is copied for this;
    /// [`Table::inputs`] and [`Table::outputs`] lend it as it is.
    ///
    /// # Errors
    /// With the first cell that is missing or not a finite number, or a column that seems to
    /// identify the rows or to copy an output.
    pub fn values(&self) -> Result<MatRef<'_, f64>, FileError> {
        within(&self.path, || self.check(|_, _| false)?.doubles())
    }

    /// The numbers, with NaN where a cell is missing.
    ///
    /// # Errors
    /// As [`Table::values`], but for missing cells.
    pub fn values_with_gaps(&self) -> Result<MatRef<'_, f64>, FileError> {
        within(&self.path, || self.check_allowing_gaps()?.doubles())
    }

    /// Whether it is held as a sparse matrix.
    pub fn is_sparse(&self) -> bool {
        self.grid.cells.is_sparse()
    }

    pub(crate) fn stored(&self) -> Stored<'_> {
        self.grid.cells.view(self.grid.shape)
    }

    pub(crate) fn doubles(&self) -> Result<MatRef<'_, f64>, Fault> {
        if let Some(view) = self.stored().doubles() {
            return Ok(view);
        }
        if self.widened.get().is_none() {
            self.widened.set(self.grid.cells.widened(self.grid.shape)?).ok();
        }
        let (rows, columns) = self.grid.shape;
        Ok(MatRef::from_row_major_slice(self.widened.wait(), rows, columns))
    }

    /// Each categorical column's place in [`Table::values`], and its levels by code. Numbers come
    /// first and in order, each in one spelling, and then words in the order of their characters.
    pub fn categories(&self) -> &[twolayer_model::Category] {
        self.categories.levels()
    }

    /// The names of the columns.
    pub fn names(&self) -> Option<&[String]> {
        self.grid.names.as_deref()
    }

    /// The names of the rows.
    pub fn labels(&self) -> Option<&Labels> {
        Labels::chief(&self.identifiers)
    }

    /// The same table, for which files of groups, folds or weights are paired in this way.
    pub fn with_pairing(self, pairing: Pairing) -> Self {
        Self { pairing, ..self }
    }

    /// What was passed over in the file, for the user to see.
    pub fn notes(&self) -> &[String] {
        &self.grid.notes
    }

    pub(crate) fn note_on_gaps(&self) -> Option<String> {
        let mut places: Vec<usize> = self.inner_gaps().collect();
        places.dedup();
        (!places.is_empty())
            .then(|| format!("empty rows in {} skipped", counted(places.len(), "place")))
    }

    /// The number of rows above each empty one, but for blank lines around the table.
    pub(crate) fn inner_gaps(&self) -> impl Iterator<Item = usize> {
        let is_edge =
            |row: usize| row == self.grid.shape.0 || (row == 0 && self.grid.names.is_none());
        self.grid
            .gaps
            .iter()
            .filter(move |gap| !(gap.is_blank && is_edge(gap.row)))
            .map(|gap| gap.row)
    }

    pub(crate) fn column_names(&self) -> Cow<'_, [String]> {
        self.grid.names_or_numbered(if self.is_outputs { 'y' } else { 'x' })
    }

    pub(crate) fn check_allowing_gaps(&self) -> Result<&Self, Fault> {
        self.check(|i, j| self.is_gap(i, j))
    }

    /// Whether a cell that is not finite is missing, and not a word or an infinity.
    fn is_gap(&self, row: usize, column: usize) -> bool {
        self.grid.spelling(row, column).map_or(self.grid.at(row, column).is_nan(), is_missing)
    }

    /// Checks every column, and every cell that is not finite unless it `is_allowed`.
    pub(crate) fn check(&self, is_allowed: impl Fn(usize, usize) -> bool) -> Result<&Self, Fault> {
        let grid = &self.grid;
        if let Some((i, j)) = grid.cells.first_not_finite(grid.shape, |i, j| !is_allowed(i, j)) {
            return Err(grid.bad_cell(i, j, self.hint(i, j)));
        }
        for (column, place) in grid.places.iter().enumerate() {
            let name = || self.column_names()[column].clone();
            if let Some(declared) = grid.declared(column) {
                return Err(self.no_quantity(name(), declared));
            }
            match self.doubts.get(place) {
                // What is left alone must be the measurement.
                Some(Doubt::Identifier) if grid.shape.1 > 1 => {
                    return Err(Fault::Identifier(name()));
                }
                Some(Doubt::CopyOf(output)) => {
                    return Err(Fault::CopiedOutput { input: name(), output: output.clone() });
                }
                _ => {}
            }
        }
        Ok(self)
    }

    /// What the user can do about a bad cell.
    fn hint(&self, row: usize, column: usize) -> &'static str {
        let text: &str = &self.grid.text(row, column);
        let others = self.grid.column(column).filter(|value| value.is_nan()).count();
        let is_words = is_word(text) && 2 * others >= self.grid.shape.0;
        let may_label = is_words
            && column == 0
            && self.identifiers.is_empty()
            && self.grid.samples != Samples::OfArray;
        match (self.is_outputs, may_label) {
            _ if is_number(text) && self.options.decimal.is_some() => {
                "; give the decimal mark with --decimal, and write X and Y with the same one"
            }
            _ if is_number(text) => "; give the decimal mark with --decimal",
            _ if text.is_empty() || self.kept.contains(&self.grid.places[column]) => "",
            (true, true) => {
                "; --labels yes (or no,yes for Y alone) makes the column the rows' labels"
            }
            (true, false) => "",
            (false, true) => {
                "; --labels yes (or yes,no for X alone) makes the column the rows' labels, --categorical makes it levels, and --ignore leaves it out"
            }
            (false, false) if is_words => {
                "; --categorical makes the column levels, and --ignore leaves it out"
            }
            (false, false) => "; --ignore leaves a column out",
        }
    }

    /// Moves columns to a table of outputs.
    pub(crate) fn split_off(&mut self, columns: &[usize]) -> Result<Self, Fault> {
        if let Some(column) = self
            .categories()
            .iter()
            .map(|category| &category.column)
            .find(|column| columns.contains(column))
        {
            return Err(Fault::RepeatedName(self.column_names()[*column].clone()));
        }
        let mut outputs = Self {
            path: self.path.clone(),
            options: self.options.for_outputs(),
            is_outputs: true,
            grid: self.grid.columns(columns)?,
            identifiers: self.identifiers.clone(),
            kept: self.kept.clone(),
            ..Self::default()
        };
        outputs.grid.make_dense()?;
        self.remove(columns, Fault::NoInputs).map(|()| outputs)
    }

    /// Leaves out columns. Those without names keep their numbers, as names.
    pub(crate) fn remove(&mut self, columns: &[usize], if_empty: Fault) -> Result<(), Fault> {
        if columns.is_empty() {
            return Ok(());
        }
        self.remember_dates(columns.iter().copied());
        let numbered = self.grid.names.is_none().then(|| self.column_names().into_owned());
        let left = self.retain_all_but(columns)?;
        if let Some(names) =
            numbered.filter(|_| left.last().is_some_and(|&last| last >= left.len()))
        {
            self.grid.names = Some(pick(&names, &left));
        }
        if left.is_empty() { Err(if_empty) } else { Ok(()) }
    }

    pub(crate) fn retain_all_but(&mut self, columns: &[usize]) -> Result<Vec<usize>, Fault> {
        self.widened.take();
        let left = self.grid.remove_columns(columns)?;
        self.categories.follow(&left);
        Ok(left)
    }

    /// As [`Grid::select_rows`]. Levels that no row has any more are dropped.
    pub(crate) fn select_rows(&mut self, rows: &[Result<usize, u64>]) -> Result<(), Fault> {
        self.grid.select_rows(rows)?;
        if self.aside.shape.1 > 0 {
            self.aside.select_rows(rows)?;
        }
        let unused_dates = self.unused_dates.iter_mut().map(|(_, labels)| labels);
        for labels in self.identifiers.iter_mut().chain(unused_dates) {
            let mut take = |row: usize| std::mem::take(&mut labels.values[row]);
            labels.values = rows.iter().map(|row| row.map(&mut take).unwrap_or_default()).collect();
        }
        self.categories.renumber(&mut self.grid)
    }
}
