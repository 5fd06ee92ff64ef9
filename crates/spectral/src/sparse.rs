//! A sparse matrix in compressed rows or columns, read where it lies.

use std::ops::Range;

use faer::sparse::{SparseColMatRef, SparseRowMatRef};
use faer::{Mat, MatMut, MatRef};
use twolayer_linalg::zeros;

use crate::{Dense, DesignError, Source, SparseRows};

/// With a larger share of its cells stored, dense panels make the faster products.
const MAX_SPARSE_SHARE: f64 = 0.1;

/// Positions, in any of the types that SciPy and faer use.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "each variant is named for its type")]
pub enum Indices<'a> {
    I32(&'a [i32]),
    I64(&'a [i64]),
    U32(&'a [u32]),
    Usize(&'a [usize]),
}

impl Indices<'_> {
    fn len(self) -> usize {
        match self {
            Self::I32(all) => all.len(),
            Self::I64(all) => all.len(),
            Self::U32(all) => all.len(),
            Self::Usize(all) => all.len(),
        }
    }

    /// A negative one becomes too large for any matrix.
    #[inline(always)]
    fn get(self, k: usize) -> usize {
        match self {
            Self::I32(all) => all[k] as usize,
            Self::I64(all) => all[k] as usize,
            Self::U32(all) => all[k] as usize,
            Self::Usize(all) => all[k],
        }
    }
}

/// A view of a sparse matrix. As in SciPy, the entries of a row or a column may come in any order,
/// and those for the same cell add up. faer's sparse views convert into it.
#[derive(Debug, Clone, Copy)]
pub struct Sparse<'a> {
    shape: (usize, usize),
    /// Whether its *lines*, along which the entries are stored, are the rows.
    is_by_rows: bool,
    starts: Indices<'a>,
    indices: Indices<'a>,
    /// One column.
    values: Dense<'a>,
    is_sorted: bool,
}

impl<'a> Sparse<'a> {
    /// From compressed columns: where the entries of each start, and then where the last ends; the
    /// row of each entry; and their values, as one column. [`Sparse::transpose`] gives compressed rows.
    ///
    /// # Errors
    /// If these do not describe a matrix of this shape.
    pub fn by_columns(
        shape: (usize, usize),
        starts: Indices<'a>,
        indices: Indices<'a>,
        values: Dense<'a>,
    ) -> Result<Self, DesignError> {
        let n_entries = indices.len().min(values.nrows());
        let do_rise = (1..starts.len()).all(|k| starts.get(k - 1) <= starts.get(k));
        if starts.len().checked_sub(1) != Some(shape.1) || values.ncols() != 1 {
            return Err(DesignError::BadSparse(
                "its parts do not have the sizes that its shape needs",
            ));
        }
        if !do_rise || starts.get(0) != 0 || starts.get(shape.1) > n_entries {
            return Err(DesignError::BadSparse("its pointers do not rise through its entries"));
        }
        if (0..starts.get(shape.1)).any(|k| indices.get(k) >= shape.0) {
            return Err(DesignError::BadSparse("an entry lies outside its shape"));
        }
        let matrix = Self { shape, is_by_rows: false, starts, indices, values, is_sorted: false };
        let is_sorted = (0..shape.1).all(|j| matrix.line(j).map(|k| indices.get(k)).is_sorted());
        Ok(Self { is_sorted, ..matrix })
    }

    /// The view of its transpose.
    pub fn transpose(self) -> Self {
        Self { shape: (self.shape.1, self.shape.0), is_by_rows: !self.is_by_rows, ..self }
    }

    /// The numbers of rows and of columns.
    pub fn shape(self) -> (usize, usize) {
        self.shape
    }

    /// The number of stored entries.
    pub fn n_entries(self) -> usize {
        self.starts.get(self.starts.len() - 1)
    }

    fn line(&self, line: usize) -> Range<usize> {
        self.starts.get(line)..self.starts.get(line + 1)
    }

    /// The first of some sorted entries whose index is this one or more.
    fn first_from(&self, mut entries: Range<usize>, index: usize) -> usize {
        while !entries.is_empty() {
            let middle = entries.start + entries.len() / 2;
            match self.indices.get(middle) < index {
                true => entries.start = middle + 1,
                false => entries.end = middle,
            }
        }
        entries.start
    }

    /// Calls `visit` for each entry in these rows and columns, with its places in the two lists.
    fn visit(&self, rows: &[usize], columns: &[usize], mut visit: impl FnMut(usize, usize, f64)) {
        let (lines, wanted) = if self.is_by_rows { (rows, columns) } else { (columns, rows) };
        let mut places = Vec::from_iter(wanted.iter().copied().zip(0_usize..));
        places.sort_unstable();
        let Some((&(first, _), &(last, _))) = places.first().zip(places.last()) else { return };
        let is_run = wanted.is_sorted_by(|a, b| a + 1 == *b);
        for (line_place, &line) in lines.iter().enumerate() {
            let entries = self.line(line);
            let start = if self.is_sorted {
                self.first_from(entries.clone(), first)
            } else {
                entries.start
            };
            for k in start..entries.end {
                let index = self.indices.get(k);
                if index > last && self.is_sorted {
                    break;
                }
                let found = match is_run {
                    true => index.wrapping_sub(first).min(places.len()),
                    false => places.partition_point(|place| place.0 < index),
                };
                for &(_, place) in places[found..].iter().take_while(|place| place.0 == index) {
                    let (i, j) =
                        if self.is_by_rows { (line_place, place) } else { (place, line_place) };
                    visit(i, j, self.values.at(k, 0));
                }
            }
        }
    }

    fn write(&self, rows: &[usize], columns: &[usize], mut out: MatMut<'_, f64>) {
        self.visit(rows, columns, |i, j, value| out[(i, j)] += value);
    }

    /// Whether any entry is NaN.
    ///
    /// # Errors
    /// As [`check_matrix_with_gaps`](crate::check_matrix_with_gaps).
    pub fn check(self, name: &'static str) -> Result<bool, DesignError> {
        let (rows, columns) = self.shape;
        if rows == 0 || columns == 0 {
            return Err(DesignError::Empty { name, rows, columns });
        }
        match self.values.transpose().narrowed(0..self.n_entries()).transpose().check(name) {
            Err(DesignError::Empty { .. }) => Ok(false),
            Err(DesignError::BadValue { row: entry, value, .. }) => {
                let line =
                    (1..self.starts.len()).take_while(|&k| self.starts.get(k) <= entry).count();
                let index = self.indices.get(entry);
                let (row, column) = if self.is_by_rows { (line, index) } else { (index, line) };
                Err(DesignError::BadValue { name, row, column, value })
            }
            checked => checked,
        }
    }
}

impl Source for Sparse<'_> {
    fn n_rows(&self) -> usize {
        self.shape.0
    }

    fn n_columns(&self) -> usize {
        self.shape.1
    }

    fn panel(&self, rows: &[usize], columns: Range<usize>) -> Mat<f64> {
        self.columns(rows, &Vec::from_iter(columns))
    }

    fn columns(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        let mut out = zeros(rows.len(), columns.len());
        self.write(rows, columns, out.as_mut());
        out
    }

    fn columns_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.transpose().columns(columns, rows)
    }

    fn sparse_rows(&self, rows: &[usize]) -> Option<SparseRows> {
        let (n, d) = self.shape;
        if self.n_entries() as f64 > MAX_SPARSE_SHARE * n as f64 * d as f64 {
            return None;
        }
        let mut entries = Vec::new();
        self.visit(rows, &Vec::from_iter(0..d), |i, j, value| entries.push((i, j, value)));
        Some(SparseRows::new((rows.len(), d), entries))
    }
}

macro_rules! from_faer {
    ($($variant:ident($index:ty)),*) => {$(
        impl<'a, T> TryFrom<SparseColMatRef<'a, $index, T>> for Sparse<'a>
        where
            Dense<'a>: From<MatRef<'a, T>>,
        {
            type Error = DesignError;

            fn try_from(view: SparseColMatRef<'a, $index, T>) -> Result<Self, DesignError> {
                let (pattern, values) = view.parts();
                if pattern.col_nnz().is_some() {
                    return Err(DesignError::BadSparse("it has room between its columns or rows"));
                }
                let values = MatRef::from_column_major_slice(values, values.len(), 1);
                let [starts, indices] = [pattern.col_ptr(), pattern.row_idx()].map(Indices::$variant);
                Self::by_columns(pattern.shape(), starts, indices, values.into())
            }
        }

        impl<'a, T> TryFrom<SparseRowMatRef<'a, $index, T>> for Sparse<'a>
        where
            Dense<'a>: From<MatRef<'a, T>>,
        {
            type Error = DesignError;

            fn try_from(view: SparseRowMatRef<'a, $index, T>) -> Result<Self, DesignError> {
                Ok(Self::try_from(view.transpose())?.transpose())
            }
        }
    )*};
}
from_faer!(U32(u32), Usize(usize));
