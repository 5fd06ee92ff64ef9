//! Inputs in whatever form the user holds them.

use std::ops::Range;

use faer::{Mat, MatRef};
use twolayer_linalg::column;

use crate::{Dense, DesignError, Source, Sparse, SparseRows};

/// A view of a dense or a sparse matrix. Its form changes no answer beyond rounding.
#[derive(Debug, Clone, Copy)]
#[allow(missing_docs, reason = "each variant is named for its type")]
pub enum Stored<'a> {
    Dense(Dense<'a>),
    Sparse(Sparse<'a>),
}

impl<'a, T: Into<Dense<'a>>> From<T> for Stored<'a> {
    fn from(view: T) -> Self {
        Self::Dense(view.into())
    }
}

impl<'a> From<Sparse<'a>> for Stored<'a> {
    fn from(view: Sparse<'a>) -> Self {
        Self::Sparse(view)
    }
}

impl<'a> Stored<'a> {
    fn source(&self) -> &dyn Source {
        match self {
            Self::Dense(view) => view,
            Self::Sparse(view) => view,
        }
    }

    /// The number of rows.
    pub fn nrows(self) -> usize {
        self.source().n_rows()
    }

    /// The number of columns.
    pub fn ncols(self) -> usize {
        self.source().n_columns()
    }

    /// About how many bytes it takes.
    pub fn bytes(self) -> usize {
        match self {
            Self::Dense(view) => view.bytes(),
            Self::Sparse(view) => 12 * view.n_entries(),
        }
    }

    /// The view itself, if it is dense and holds doubles.
    pub fn doubles(self) -> Option<MatRef<'a, f64>> {
        if let Self::Dense(view) = self { view.doubles() } else { None }
    }

    /// A copy of one column.
    pub fn column(self, j: usize) -> Vec<f64> {
        column(&self.panel(&Vec::from_iter(0..self.nrows()), j..j + 1), 0).to_vec()
    }

    /// Whether any cell is NaN.
    ///
    /// # Errors
    /// As [`check_matrix_with_gaps`](crate::check_matrix_with_gaps).
    pub fn check(self, name: &'static str) -> Result<bool, DesignError> {
        match self {
            Self::Dense(view) => view.check(name),
            Self::Sparse(view) => view.check(name),
        }
    }
}

impl Source for Stored<'_> {
    fn n_rows(&self) -> usize {
        self.nrows()
    }

    fn n_columns(&self) -> usize {
        self.ncols()
    }

    fn panel(&self, rows: &[usize], columns: Range<usize>) -> Mat<f64> {
        self.source().panel(rows, columns)
    }

    fn columns(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.source().columns(rows, columns)
    }

    fn columns_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.source().columns_as_rows(rows, columns)
    }

    fn sparse_rows(&self, rows: &[usize]) -> Option<SparseRows> {
        self.source().sparse_rows(rows)
    }
}
