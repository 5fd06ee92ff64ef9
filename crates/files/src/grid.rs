//! The cells of a table, as every format gives them and before any column has a role.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ops::Range;

use crate::cell::{DecimalMark, number};
use crate::cell_texts::Spellings;
use crate::check_memory;
use crate::declared::Declared;
use crate::error::Fault;
use crate::spelling::{INEXACT, composed, number_key, unguarded};
use crate::storage::{Entry, Storage};
use crate::wording::shortened;

/// What a cell's text takes to keep, with the slack of a growing list.
const SPELLING_BYTES: f64 = 80.0;
/// What a row or a column of an array may take in lists of places and of names.
const LINE_BYTES: f64 = 64.0;

/// What a file's samples are, for a message that points at one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Samples {
    #[default]
    OfArray,
    #[cfg_attr(not(feature = "parquet"), allow(dead_code, reason = "only Parquet says this"))]
    Rows,
    Lines,
    Columns,
}

/// An empty row, which has been left out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Gap {
    /// The number of rows above it.
    pub(crate) row: usize,
    pub(crate) line: u64,
    /// Whether it had no delimiters either.
    pub(crate) is_blank: bool,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Grid {
    /// NaN where a cell is no number.
    pub(crate) cells: Storage,
    pub(crate) shape: (usize, usize),
    pub(crate) names: Option<Vec<String>>,
    /// Each column's place in the file, which stays the same when others go.
    pub(crate) places: Vec<usize>,
    /// By the place of their column.
    spellings: BTreeMap<usize, Spellings>,
    spelled_cells: usize,
    pub(crate) samples: Samples,
    /// Each row whose line does not follow from that of the row before.
    jumps: Vec<(usize, u64)>,
    pub(crate) gaps: Vec<Gap>,
    /// Whether the text ends as one may that was cut off before the digits of its last cell.
    pub(crate) ends_abruptly: bool,
    /// So many leading columns are the rows' index, by the file's own word.
    pub(crate) index_columns: usize,
    /// Whether the file says that its rows have pandas' index 0, 1, 2, …, which it does not store.
    pub(crate) has_default_index: bool,
    /// By the place of their column.
    pub(crate) declared: BTreeMap<usize, Declared>,
    /// The times of the columns that the file types as such, in any unit and by the columns' places.
    /// They outlast their columns.
    pub(crate) ticks: BTreeMap<usize, Vec<Option<i64>>>,
    /// The headings of the columns that were ignored before the table was turned.
    pub(crate) left_out: Vec<String>,
    pub(crate) decimal: Option<DecimalMark>,
    pub(crate) notes: Vec<String>,
}

impl Grid {
    /// A grid without rows.
    pub(crate) fn new(places: Range<usize>) -> Self {
        Self { shape: (0, places.len()), places: places.collect(), ..Self::default() }
    }

    pub(crate) fn of_array(shape: (usize, usize), cells: Storage) -> Self {
        Self { shape, cells, ..Self::new(0..shape.1) }
    }

    /// From entries within the shape, in any order. Those of one cell are made one by `add`.
    pub(crate) fn sparse(
        mut shape: (usize, usize),
        mut entries: Vec<Entry>,
        add: fn(f64, f64) -> f64,
        transpose: bool,
    ) -> Result<Self, Fault> {
        if transpose {
            shape = (shape.1, shape.0);
            entries.iter_mut().for_each(|(row, column, _)| std::mem::swap(row, column));
        }
        Ok(Self::of_array(shape, Storage::sparse(shape.0, entries, add)?))
    }

    /// Adds the next cell of the row that is being filled.
    pub(crate) fn push(
        &mut self,
        column: usize,
        text: &str,
        value: Option<f64>,
        keep_text: bool,
    ) -> Result<(), Fault> {
        self.cells.doubles().push(value.unwrap_or(f64::NAN));
        let has_more_digits = |value: f64| value.abs() >= INEXACT && !text.contains(['e', 'E']);
        match keep_text || value.is_none_or(has_more_digits) {
            true => self.spell(self.shape.0, column, unguarded(text)),
            false => Ok(()),
        }
    }

    /// Adds a row of text: a cell for each column, which keeps the text of its numbers or not.
    pub(crate) fn push_row<'a>(
        &mut self,
        line: u64,
        mut cells: impl Iterator<Item = &'a str>,
        keeps_text: &[bool],
    ) -> Result<(), Fault> {
        for (column, &keep_text) in keeps_text.iter().enumerate() {
            let cell = cells.next().unwrap_or_default();
            self.push(column, cell, number(cell, self.decimal), keep_text)?;
        }
        self.end_row(line);
        Ok(())
    }

    pub(crate) fn end_row(&mut self, line: u64) {
        let (row, last) = (self.shape.0, self.jumps.last().copied().unwrap_or((0, 1)));
        if line != last.1 + (row - last.0) as u64 {
            self.jumps.push((row, line));
        }
        self.shape.0 += 1;
    }

    /// Keeps the text of a cell. A column's cells must come in the order of their rows.
    pub(crate) fn spell(&mut self, row: usize, column: usize, text: &str) -> Result<(), Fault> {
        if text.is_empty() {
            return Ok(());
        }
        self.spelled_cells += 1;
        if self.spelled_cells.is_power_of_two() && self.spelled_cells >= 1 << 16 {
            check_memory(self.spelled_cells as f64 * (SPELLING_BYTES + text.len() as f64))?;
        }
        self.spellings.entry(self.places[column]).or_default().push(row, text.into());
        Ok(())
    }

    /// Makes room for so many more rows, in the columns of numbers and in those that keep all texts.
    pub(crate) fn reserve(&mut self, rows: usize, keeps_text: &[bool]) {
        self.cells.doubles().reserve(rows * self.shape.1);
        for (&place, _) in self.places.iter().zip(keeps_text).filter(|(_, keeps)| **keeps) {
            self.spellings.entry(place).or_default().texts.reserve(rows);
        }
    }

    /// Adds the rows of the lines that follow.
    pub(crate) fn append(&mut self, mut below: Self) {
        for (place, texts) in below.spellings {
            self.spellings.entry(place).or_default().append(self.shape.0, texts);
        }
        self.cells.doubles().append(below.cells.doubles());
        self.shape.0 += below.shape.0;
    }

    #[inline]
    pub(crate) fn at(&self, row: usize, column: usize) -> f64 {
        self.cells.at(self.shape, row, column)
    }

    pub(crate) fn column(&self, column: usize) -> impl Iterator<Item = f64> + Clone {
        (0..self.shape.0).map(move |row| self.at(row, column))
    }

    /// Gives a sparse grid all its cells.
    pub(crate) fn make_dense(&mut self) -> Result<(), Fault> {
        if self.cells.is_sparse() {
            self.cells = Storage::ByRows(self.cells.widened(self.shape)?.into());
        }
        Ok(())
    }

    pub(crate) fn name(&self, column: usize) -> Option<&str> {
        Some(&self.names.as_ref()?[column])
    }

    /// The columns' names, or x1, x2, … with this letter.
    pub(crate) fn names_or_numbered(&self, letter: char) -> Cow<'_, [String]> {
        let numbered = || (1..=self.shape.1).map(|number| format!("{letter}{number}")).collect();
        self.names.as_deref().map_or_else(numbered, Cow::Borrowed)
    }

    /// The kept texts of a column.
    pub(crate) fn spellings(&self, column: usize) -> &[String] {
        self.spellings.get(&self.places[column]).map_or(&[], |kept| &kept.texts)
    }

    /// Takes an ending off the kept texts of a column, if they all have it.
    #[cfg(feature = "parquet")]
    pub(crate) fn strip_common_ending(&mut self, column: usize, ending: &str) {
        if let Some(kept) = self.spellings.get_mut(&self.places[column])
            && kept.texts.iter().all(|text| text.ends_with(ending))
        {
            kept.texts.iter_mut().for_each(|text| text.truncate(text.len() - ending.len()));
        }
    }

    pub(crate) fn declared(&self, column: usize) -> Option<Declared> {
        self.declared.get(&self.places[column]).copied()
    }

    pub(crate) fn spelling(&self, row: usize, column: usize) -> Option<&str> {
        self.spellings.get(&self.places[column])?.get(row)
    }

    pub(crate) fn text(&self, row: usize, column: usize) -> Cow<'_, str> {
        match (self.spelling(row, column), self.at(row, column)) {
            (Some(text), _) => text.into(),
            (None, value) if value.is_nan() && self.samples != Samples::OfArray => "".into(),
            (None, value) => value.to_string().into(),
        }
    }

    /// A cell in the one spelling that all equal cells share.
    pub(crate) fn key(&self, row: usize, column: usize) -> Cow<'_, str> {
        match self.at(row, column) {
            value if value.is_finite() => {
                number_key(value, self.spelling(row, column).unwrap_or_default()).into()
            }
            _ => self.spelling(row, column).map_or_else(|| self.text(row, column), composed),
        }
    }

    /// Moves out the texts of a column that is about to go.
    pub(crate) fn take_texts(&mut self, column: usize) -> Vec<String> {
        if self.spellings(column).len() < self.shape.0 {
            return (0..self.shape.0).map(|row| self.text(row, column).into()).collect();
        }
        self.spellings.remove(&self.places[column]).unwrap_or_default().texts
    }

    /// Replaces the numbers of a column, and forgets the texts of those that are finite.
    pub(crate) fn set_column(&mut self, column: usize, values: &[f64]) -> Result<(), Fault> {
        if let Some(texts) = self.spellings.get_mut(&self.places[column]) {
            texts.rearrange(|row| (!values[row].is_finite()).then_some(row));
        }
        self.ticks.remove(&self.places[column]);
        self.cells.set_column(self.shape, column, values)
    }

    /// Makes a missing cell of each that has such a number or such a text.
    pub(crate) fn clear_cells(
        &mut self,
        has_number: impl Fn(f64) -> bool,
        has_text: impl Fn(&str) -> bool,
    ) -> Result<(), Fault> {
        for column in 0..self.shape.1 {
            let Some(mut texts) = self.spellings.remove(&self.places[column]) else { continue };
            let is_kept = |row: usize| {
                !has_number(self.at(row, column)) && !texts.get(row).is_some_and(&has_text)
            };
            let is_kept = Vec::from_iter((0..self.shape.0).map(is_kept));
            texts.rearrange(|row| is_kept[row].then_some(row));
            self.spellings.insert(self.places[column], texts);
        }
        self.cells.clear(has_number)
    }

    /// The line or row of the file that a row came from, counted from 1.
    pub(crate) fn line(&self, row: usize) -> u64 {
        let before = &self.jumps[..self.jumps.partition_point(|&(first, _)| first <= row)];
        let (first, line) = before.last().copied().unwrap_or((0, 1));
        line + (row - first) as u64
    }

    /// How a message points at a row.
    pub(crate) fn place(&self, row: usize) -> String {
        let unit = match self.samples {
            Samples::OfArray | Samples::Rows => "row",
            Samples::Lines => "line",
            Samples::Columns => "the sample in column",
        };
        format!("{unit} {}", self.line(row))
    }

    /// How a message points at a column.
    pub(crate) fn heading(&self, column: usize) -> String {
        let name = self.name(column).filter(|name| !name.is_empty());
        name.map_or((self.places[column] + 1).to_string(), |name| format!("{:?}", shortened(name)))
    }

    pub(crate) fn bad_cell(&self, row: usize, column: usize, hint: &'static str) -> Fault {
        let text = self.text(row, column).into();
        Fault::Cell { place: self.place(row), column: self.heading(column), text, hint }
    }

    /// A copy of some columns.
    pub(crate) fn columns(&self, columns: &[usize]) -> Result<Self, Fault> {
        let places = pick(&self.places, columns);
        let texts = |place: &usize| Some((*place, self.spellings.get(place)?.clone()));
        Ok(Self {
            cells: self.cells.columns(self.shape, columns)?,
            shape: (self.shape.0, columns.len()),
            names: self.names.as_deref().map(|names| pick(names, columns)),
            spellings: places.iter().filter_map(texts).collect(),
            places,
            samples: self.samples,
            jumps: self.jumps.clone(),
            gaps: self.gaps.clone(),
            declared: self.declared.clone(),
            ticks: self.ticks.clone(),
            decimal: self.decimal,
            ..Self::default()
        })
    }

    /// Removes columns in place, and returns those that are left.
    pub(crate) fn remove_columns(&mut self, columns: &[usize]) -> Result<Vec<usize>, Fault> {
        let width = self.shape.1;
        let mut is_kept = vec![true; width];
        for &column in columns {
            is_kept[column] = false;
            self.spellings.remove(&self.places[column]);
        }
        let kept: Vec<usize> = (0..width).filter(|&column| is_kept[column]).collect();
        if kept.len() == width {
            return Ok(kept);
        }
        self.cells.retain_columns(self.shape, &kept)?;
        self.shape.1 = kept.len();
        self.names = self.names.as_deref().map(|names| pick(names, &kept));
        self.places = pick(&self.places, &kept);
        Ok(kept)
    }

    /// Keeps these rows in this order. An `Err` adds a row of missing cells, from that line.
    pub(crate) fn select_rows(&mut self, rows: &[Result<usize, u64>]) -> Result<(), Fault> {
        self.cells.select_rows(self.shape, &Vec::from_iter(rows.iter().map(|row| row.ok())))?;
        let mut new = Self::default();
        let mut moved_to = vec![None; self.shape.0];
        for &row in rows {
            if let Ok(row) = row {
                moved_to[row] = Some(new.shape.0);
            }
            new.end_row(row.map_or_else(|line| line, |row| self.line(row)));
        }
        self.spellings.values_mut().for_each(|texts| texts.rearrange(|row| moved_to[row]));
        for ticks in self.ticks.values_mut() {
            *ticks = rows.iter().map(|row| ticks[row.ok()?]).collect();
        }
        (self.jumps, self.shape.0) = (new.jumps, rows.len());
        Ok(())
    }
}

/// Checks the shape that a sparse file claims, which the size of the file does not bound.
pub(crate) fn check_sparse_shape((rows, columns): (usize, usize)) -> Result<(), Fault> {
    if rows == 0 || columns == 0 {
        return Err(Fault::Empty);
    } else if u32::try_from(rows.max(columns)).is_err() {
        let most = u32::MAX;
        return Err(Fault::Array(format!(
            "it is {rows} by {columns}, and no side may pass {most}"
        )));
    }
    Ok(check_memory(LINE_BYTES * (rows as f64 + columns as f64))?)
}

pub(crate) fn pick<T: Clone>(items: &[T], indices: &[usize]) -> Vec<T> {
    indices.iter().map(|&index| items[index].clone()).collect()
}
