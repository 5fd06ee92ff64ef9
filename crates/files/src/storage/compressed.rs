//! A sparse matrix in compressed rows.

use std::ops::Range;

use twolayer_model::{Indices, Sparse};

use super::values::{Values, with_room};
use crate::error::Fault;

/// A stored cell: its row, its column and its value.
pub(crate) type Entry = (u32, u32, f64);

/// Each row's entries are in the order of their columns, and no cell has two.
#[derive(Debug, Clone)]
pub(crate) struct Compressed {
    starts: Vec<usize>,
    columns: Vec<u32>,
    pub(super) values: Values,
}

impl Compressed {
    /// From entries in any order. Those of one cell are made one by `add`.
    pub(super) fn new(
        n_rows: usize,
        mut entries: Vec<Entry>,
        add: fn(f64, f64) -> f64,
    ) -> Result<Self, Fault> {
        entries.sort_unstable_by_key(|&(row, column, _)| (row, column));
        entries.dedup_by(|next, kept| {
            let is_repeat = (next.0, next.1) == (kept.0, kept.1);
            if is_repeat {
                kept.2 = add(kept.2, next.2);
            }
            is_repeat
        });
        let mut starts = with_room(n_rows + 1)?;
        starts.extend((0..=n_rows).map(|row| entries.partition_point(|it| (it.0 as usize) < row)));
        let mut columns = with_room(entries.len())?;
        columns.extend(entries.iter().map(|entry| entry.1));
        let mut values = with_room(entries.len())?;
        values.extend(entries.iter().map(|entry| entry.2));
        Ok(Self { starts, columns, values: Values::F64(values) })
    }

    fn row(&self, row: usize) -> Range<usize> {
        self.starts[row]..self.starts[row + 1]
    }

    /// The place of a cell's entry, if it has one.
    pub(super) fn find(&self, row: usize, column: usize) -> Option<usize> {
        let found = self.columns[self.row(row)].binary_search(&(column as u32));
        found.ok().map(|k| self.starts[row] + k)
    }

    /// The row and the column of the entry at this place.
    pub(super) fn cell(&self, place: usize) -> (usize, usize) {
        (self.starts.partition_point(|&start| start <= place) - 1, self.columns[place] as usize)
    }

    /// The column and the value of each entry of a row.
    pub(super) fn entries(&self, row: usize) -> impl Iterator<Item = (usize, f64)> {
        self.row(row).map(|k| (self.columns[k] as usize, self.values.get(k)))
    }

    /// A matrix of so many rows, from the entries that `of_row` gives for each.
    pub(super) fn from_rows<I: Iterator<Item = (usize, f64)>>(
        n_rows: usize,
        of_row: impl Fn(usize) -> I,
    ) -> Result<Self, Fault> {
        let mut entries = with_room((0..n_rows).map(|row| of_row(row).count()).sum())?;
        for row in 0..n_rows {
            entries.extend(of_row(row).map(|(column, value)| (row as u32, column as u32, value)));
        }
        Self::new(n_rows, entries, |first, second| first + second)
    }

    pub(super) fn view(&self, (rows, columns): (usize, usize)) -> Sparse<'_> {
        let values = self.values.as_rows((1, self.values.len())).transpose();
        let (starts, indices) = (Indices::Usize(&self.starts), Indices::U32(&self.columns));
        let transposed = Sparse::by_columns((columns, rows), starts, indices, values);
        transposed.expect("the entries lie within the shape").transpose()
    }
}
