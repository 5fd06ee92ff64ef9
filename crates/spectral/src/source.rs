//! A matrix of inputs, however it is stored.

use std::ops::Range;

use faer::{Mat, MatRef};
use twolayer_linalg::{select_rows, zeros};

/// A matrix that is read in panels, so that no reader needs to know how it is stored.
pub trait Source: Sync {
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
        let mut out = zeros(rows.len(), columns.len());
        let mut done = 0;
        for run in columns.chunk_by(|a, b| a + 1 == *b) {
            let panel = self.panel(rows, run[0]..run[0] + run.len());
            out.subcols_mut(done, run.len()).copy_from(panel);
            done += run.len();
        }
        out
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
}
