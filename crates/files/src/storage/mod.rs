//! The numbers of a grid, held as its file holds them: in any type, and dense or sparse.

mod compressed;
mod values;

use twolayer_model::Stored;

use self::compressed::Compressed;
pub(crate) use self::compressed::Entry;
pub(crate) use self::values::{Number, Values, with_room};
use crate::error::Fault;

/// The numbers of rows and of columns, which the grid keeps.
type Shape = (usize, usize);

#[derive(Debug, Clone)]
pub(crate) enum Storage {
    ByRows(Values),
    ByColumns(Values),
    Sparse(Compressed),
}

impl Default for Storage {
    fn default() -> Self {
        Self::ByRows(Values::F64(Vec::new()))
    }
}

impl Storage {
    /// From entries within so many rows, in any order. Those of one cell are made one by `add`.
    pub(crate) fn sparse(
        n_rows: usize,
        entries: Vec<Entry>,
        add: fn(f64, f64) -> f64,
    ) -> Result<Self, Fault> {
        Compressed::new(n_rows, entries, add).map(Self::Sparse)
    }

    /// The list that a reader of text or of Parquet fills.
    #[inline]
    pub(crate) fn doubles(&mut self) -> &mut Vec<f64> {
        match self {
            Self::ByRows(Values::F64(list)) | Self::ByColumns(Values::F64(list)) => list,
            _ => unreachable!("only arrays are held otherwise, and they come whole"),
        }
    }

    pub(crate) fn is_sparse(&self) -> bool {
        matches!(self, Self::Sparse(_))
    }

    pub(crate) fn view(&self, shape: Shape) -> Stored<'_> {
        match self {
            Self::ByRows(values) => values.as_rows(shape).into(),
            Self::ByColumns(values) => values.as_rows((shape.1, shape.0)).transpose().into(),
            Self::Sparse(matrix) => matrix.view(shape).into(),
        }
    }

    fn values(&self) -> &Values {
        match self {
            Self::ByRows(values) | Self::ByColumns(values) => values,
            Self::Sparse(matrix) => &matrix.values,
        }
    }

    fn values_mut(&mut self) -> &mut Values {
        match self {
            Self::ByRows(values) | Self::ByColumns(values) => values,
            Self::Sparse(matrix) => &mut matrix.values,
        }
    }

    /// The place of a cell among the values. One that a sparse matrix does not store has none.
    #[inline]
    fn place(&self, shape: Shape, row: usize, column: usize) -> Option<usize> {
        match self {
            Self::ByRows(_) => Some(row * shape.1 + column),
            Self::ByColumns(_) => Some(column * shape.0 + row),
            Self::Sparse(matrix) => matrix.find(row, column),
        }
    }

    #[inline]
    pub(crate) fn at(&self, shape: Shape, row: usize, column: usize) -> f64 {
        self.place(shape, row, column).map_or(0.0, |place| self.values().get(place))
    }

    /// The first cell, row by row, that is not finite and `is_wanted`.
    pub(crate) fn first_not_finite(
        &self,
        shape: Shape,
        is_wanted: impl Fn(usize, usize) -> bool,
    ) -> Option<(usize, usize)> {
        let mut first = None;
        self.values().visit_not_finite(&mut |place| {
            let cell = match self {
                Self::ByRows(_) => (place / shape.1, place % shape.1),
                Self::ByColumns(_) => (place % shape.0, place / shape.0),
                Self::Sparse(matrix) => matrix.cell(place),
            };
            if first.is_none_or(|first| cell < first) && is_wanted(cell.0, cell.1) {
                first = Some(cell);
            }
        });
        first
    }

    /// A copy in doubles, row by row.
    pub(crate) fn widened(&self, shape: Shape) -> Result<Vec<f64>, Fault> {
        let mut cells = with_room(shape.0.saturating_mul(shape.1))?;
        (0..shape.0).for_each(|i| cells.extend((0..shape.1).map(|j| self.at(shape, i, j))));
        Ok(cells)
    }

    /// Makes a NaN of each stored number that `is_code`.
    pub(crate) fn clear(&mut self, is_code: impl Fn(f64) -> bool) -> Result<(), Fault> {
        self.values_mut().clear(is_code)
    }

    pub(crate) fn set_column(
        &mut self,
        shape: Shape,
        column: usize,
        values: &[f64],
    ) -> Result<(), Fault> {
        let mut unstored = vec![None; shape.0];
        for (row, &value) in values.iter().enumerate() {
            match self.place(shape, row, column) {
                Some(place) => self.values_mut().set(place, value)?,
                None => unstored[row] = (value != 0.0).then_some((column, value)),
            }
        }
        if let Self::Sparse(matrix) = self
            && unstored.iter().any(Option::is_some)
        {
            *matrix = Compressed::from_rows(shape.0, |i| matrix.entries(i).chain(unstored[i]))?;
        }
        Ok(())
    }

    /// A copy of some columns, each of which is listed once.
    pub(crate) fn columns(&self, shape: Shape, columns: &[usize]) -> Result<Self, Fault> {
        if let Self::Sparse(matrix) = self {
            let mut moved_to = vec![None; shape.1];
            columns.iter().enumerate().for_each(|(new, &old)| moved_to[old] = Some(new));
            let moved = |(column, value): (usize, f64)| Some((moved_to[column]?, value));
            return Compressed::from_rows(shape.0, |i| matrix.entries(i).filter_map(moved))
                .map(Self::Sparse);
        }
        let of_row = |i| columns.iter().map(move |&j| self.place(shape, i, j));
        let places = (0..shape.0).flat_map(of_row);
        self.values().gathered(shape.0 * columns.len(), places).map(Self::ByRows)
    }

    /// Keeps some columns, which are in order. Dense ones stay where they are in memory.
    pub(crate) fn retain_columns(&mut self, shape: Shape, kept: &[usize]) -> Result<(), Fault> {
        let runs = kept.chunk_by(|a, b| a + 1 == *b).map(|run| (run[0], run[0] + run.len()));
        let runs = Vec::from_iter(runs);
        match self {
            Self::ByRows(values) => values.retain((0..shape.0).flat_map(|row| {
                runs.iter().map(move |(start, end)| row * shape.1 + start..row * shape.1 + end)
            })),
            Self::ByColumns(values) => {
                values.retain(runs.iter().map(|(start, end)| start * shape.0..end * shape.0))
            }
            Self::Sparse(_) => *self = self.columns(shape, kept)?,
        }
        Ok(())
    }

    /// Keeps these rows in this order. `None` adds a row of NaN.
    pub(crate) fn select_rows(
        &mut self,
        shape: Shape,
        rows: &[Option<usize>],
    ) -> Result<(), Fault> {
        if let Self::Sparse(matrix) = self {
            let of_row = |i: usize| {
                let gaps = (0..if rows[i].is_none() { shape.1 } else { 0 }).map(|j| (j, f64::NAN));
                rows[i].into_iter().flat_map(|row| matrix.entries(row)).chain(gaps)
            };
            *matrix = Compressed::from_rows(rows.len(), of_row)?;
            return Ok(());
        }
        if rows.contains(&None) {
            self.values_mut().widen_for(f64::NAN)?;
        }
        let old = &*self;
        let of_row = |&row: &Option<usize>| (0..shape.1).map(move |j| old.place(shape, row?, j));
        let places = rows.iter().flat_map(of_row);
        *self = Self::ByRows(old.values().gathered(rows.len() * shape.1, places)?);
        Ok(())
    }
}
