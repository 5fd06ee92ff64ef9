//! A matrix of inputs, however it is stored.

use std::ops::Range;

use faer::{Mat, MatRef};
use twolayer_linalg::{copy, select_cells, select_rows, zeros};

use crate::SparseRows;

/// A matrix that is read in panels, so that no reader needs to know how it is stored.
pub trait Source: Send + Sync {
    /// The number of rows.
    fn n_rows(&self) -> usize;

    /// The number of columns.
    fn n_columns(&self) -> usize;

    /// A copy of these rows of a range of columns.
    fn panel(&self, rows: &[usize], columns: Range<usize>) -> Mat<f64>;

    /// A copy of these rows.
    fn rows(&self, rows: &[usize]) -> Mat<f64> {
        self.panel(rows, 0..self.n_columns())
    }

    /// A copy of these rows of any columns.
    fn columns(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        if let Some(&first) = columns.first().filter(|_| columns.is_sorted_by(|a, b| a + 1 == *b)) {
            return self.panel(rows, first..first + columns.len());
        }
        let mut out = zeros(rows.len(), columns.len());
        let mut done = 0;
        for run in columns.chunk_by(|a, b| a + 1 == *b) {
            let panel = self.panel(rows, run[0]..run[0] + run.len());
            out.subcols_mut(done, run.len()).copy_from(panel);
            done += run.len();
        }
        out
    }

    /// The transpose of that, which is the faster to read from a matrix that is stored by rows.
    fn columns_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        copy(self.columns(rows, columns).transpose())
    }

    /// A copy of these rows, if so few cells are filled that products are faster on those alone.
    fn sparse_rows(&self, _rows: &[usize]) -> Option<SparseRows> {
        None
    }

    /// Whether it gives [`Source::sparse_rows`].
    fn is_sparse(&self) -> bool {
        self.sparse_rows(&[]).is_some()
    }
}

impl Source for MatRef<'_, f64> {
    fn n_rows(&self) -> usize {
        self.nrows()
    }

    fn n_columns(&self) -> usize {
        self.ncols()
    }

    fn panel(&self, rows: &[usize], columns: Range<usize>) -> Mat<f64> {
        select_rows(self.get(.., columns), rows)
    }

    fn columns(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        select_cells(*self, rows, columns)
    }

    fn columns_as_rows(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        select_cells(self.transpose(), columns, rows)
    }
}

impl Source for Mat<f64> {
    fn n_rows(&self) -> usize {
        self.nrows()
    }

    fn n_columns(&self) -> usize {
        self.ncols()
    }

    fn panel(&self, rows: &[usize], columns: Range<usize>) -> Mat<f64> {
        self.as_ref().panel(rows, columns)
    }

    fn columns(&self, rows: &[usize], columns: &[usize]) -> Mat<f64> {
        self.as_ref().columns(rows, columns)
    }
}
