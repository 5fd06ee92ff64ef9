//! Sparse rows that stay sparse when they are centred.

use faer::{Mat, MatRef, RowRef};
use twolayer_linalg::{
    column, column_dots, column_mut, copy, multiply_add, product, scale_rows, stack,
    subtract_from_columns, zeros,
};

use crate::Centred;

/// Rows `X = S + CD`, where S is sparse and C has few columns.
///
/// Centring adds to CD. A column that is mostly filled moves there whole, since its mean may dwarf
/// its spread. That of any other column is less than its standard deviation, so no digit is lost.
#[derive(Debug, Clone)]
pub struct SparseRows {
    /// Where each row's entries start, and where the last ends.
    starts: Vec<usize>,
    /// Columns and values, in order within each row.
    entries: Vec<(usize, f64)>,
    /// C.
    loads: Mat<f64>,
    /// D.
    offsets: Mat<f64>,
}

impl SparseRows {
    /// From rows, columns and values, of which those for one cell add up.
    pub(crate) fn new((n, d): (usize, usize), mut cells: Vec<(usize, usize, f64)>) -> Self {
        cells.sort_by_key(|&(i, j, _)| (i, j));
        cells.dedup_by(|later, kept| {
            let is_same = (later.0, later.1) == (kept.0, kept.1);
            kept.2 += if is_same { later.2 } else { 0.0 };
            is_same
        });
        let mut counts = vec![0; d];
        cells.iter().for_each(|&(_, j, _)| counts[j] += 1);
        let filled = Vec::from_iter((0..d).filter(|&j| 2 * counts[j] > n));
        let (mut loads, mut starts) = (zeros(n, filled.len()), vec![0; n + 1]);
        let mut entries = Vec::with_capacity(cells.len());
        for (i, j, value) in cells {
            match filled.binary_search(&j) {
                Ok(k) => loads[(i, k)] = value,
                Err(_) => {
                    entries.push((j, value));
                    starts[i + 1] += 1;
                }
            }
        }
        (0..n).for_each(|i| starts[i + 1] += starts[i]);
        let offsets = Mat::from_fn(filled.len(), d, |k, j| f64::from(filled[k] == j));
        Self { starts, entries, loads, offsets }
    }

    /// The numbers of rows and of columns.
    pub fn shape(&self) -> (usize, usize) {
        (self.loads.nrows(), self.offsets.ncols())
    }

    fn rows(&self) -> impl Iterator<Item = (usize, &[(usize, f64)])> {
        self.starts.windows(2).map(|ends| &self.entries[ends[0]..ends[1]]).enumerate()
    }

    /// For each column of rows that have not been centred, the places and the values of its filled cells.
    pub fn columns(&self) -> Vec<(Vec<usize>, Vec<f64>)> {
        let (n, d) = self.shape();
        let mut columns = vec![(Vec::new(), Vec::new()); d];
        for (i, row) in self.rows() {
            row.iter().for_each(|&(j, value)| columns[j].extend([(i, value)]));
        }
        for (k, offsets) in self.offsets.row_iter().enumerate() {
            let j = offsets.iter().position(|&entry| entry != 0.0).unwrap_or_default();
            columns[j] = ((0..n).collect(), column(&self.loads, k).to_vec());
        }
        columns
    }

    /// The rows less the product of two matrices.
    pub(crate) fn less(self, loads: MatRef<'_, f64>, offsets: MatRef<'_, f64>) -> Self {
        Self {
            loads: copy(stack(&[self.loads.transpose(), loads.transpose()]).transpose()),
            offsets: stack(&[self.offsets.as_ref(), (-offsets).as_ref()]),
            ..self
        }
    }

    /// New rows, measured from a centre.
    pub(crate) fn measured_from(mut self, centre: &[f64]) -> Self {
        let centre = RowRef::from_slice(centre);
        let of_filled = &self.offsets * centre.transpose();
        subtract_from_columns(&mut self.loads, &Vec::from_iter(of_filled.iter().copied()));
        let of_others = centre - of_filled.transpose() * &self.offsets;
        let ones = Mat::full(self.shape().0, 1, 1.0);
        self.less(ones.as_ref(), of_others.as_mat())
    }

    /// New rows, less their weighted means and times the roots of the weights; and those means.
    pub(crate) fn centred(mut self, weights: &[f64]) -> (Self, Vec<f64>) {
        let total: f64 = weights.iter().sum();
        let shares = Mat::from_fn(weights.len(), 1, |i, _| weights[i] / total);
        let of_others = self.sparse_transposed_times(shares.as_ref());
        let filled = Centred::weighted(self.loads, Some(weights));
        let means =
            RowRef::from_slice(&filled.means) * &self.offsets + of_others.col(0).transpose();
        self.loads = filled.values;
        let mut rows = self.less(Mat::full(weights.len(), 1, 1.0).as_ref(), of_others.transpose());
        let roots = Vec::from_iter(weights.iter().map(|weight| weight.sqrt()));
        scale_rows(rows.loads.as_mut(), &roots);
        for (ends, root) in rows.starts.windows(2).zip(roots) {
            rows.entries[ends[0]..ends[1]].iter_mut().for_each(|entry| entry.1 *= root);
        }
        (rows, means.iter().copied().collect())
    }

    /// `(SB)ᵀ`.
    fn sparse_times(&self, b: MatRef<'_, f64>) -> Mat<f64> {
        let (by_rows, mut out) = (copy(b.transpose()), zeros(b.ncols(), self.shape().0));
        for (i, row) in self.rows() {
            for &(j, value) in row {
                add_multiple(column_mut(&mut out, i), value, column(&by_rows, j));
            }
        }
        out
    }

    /// `SᵀA`.
    fn sparse_transposed_times(&self, a: MatRef<'_, f64>) -> Mat<f64> {
        let (by_rows, mut out) = (copy(a.transpose()), zeros(a.ncols(), self.shape().1));
        for (i, row) in self.rows() {
            for &(j, value) in row {
                add_multiple(column_mut(&mut out, j), value, column(&by_rows, i));
            }
        }
        copy(out.transpose())
    }

    /// `XB`.
    pub fn times(&self, b: MatRef<'_, f64>) -> Mat<f64> {
        let mut out = copy(self.sparse_times(b).transpose());
        multiply_add(
            out.as_mut(),
            self.loads.as_ref(),
            product(self.offsets.as_ref(), b).as_ref(),
            1.0,
        );
        out
    }

    /// `XᵀA`.
    pub(crate) fn transposed_times(&self, a: MatRef<'_, f64>) -> Mat<f64> {
        let (mut out, along) =
            (self.sparse_transposed_times(a), product(self.loads.transpose(), a));
        multiply_add(out.as_mut(), self.offsets.transpose(), along.as_ref(), 1.0);
        out
    }

    /// `XᵀX = SᵀS + (XᵀC)D + Dᵀ(CᵀS)`.
    pub(crate) fn gram(&self) -> Mat<f64> {
        let mut out =
            product(self.transposed_times(self.loads.as_ref()).as_ref(), self.offsets.as_ref());
        let mixed = self.sparse_transposed_times(self.loads.as_ref());
        multiply_add(out.as_mut(), self.offsets.transpose(), mixed.transpose(), 1.0);
        for (_, row) in self.rows() {
            for &(j, value) in row {
                let products = column_mut(&mut out, j);
                row.iter().for_each(|&(k, other)| products[k] += value * other);
            }
        }
        out
    }

    /// `xᵀGx` for each row x, given a symmetric G.
    pub fn forms(&self, symmetric: &Mat<f64>) -> Vec<f64> {
        // It is sᵀGs + cᵀDG(2s + Dᵀc).
        let pulled = product(symmetric.as_ref(), self.offsets.transpose());
        let sum = self.sparse_times(pulled.as_ref()) + self.times(pulled.as_ref()).transpose();
        let mut forms = column_dots(sum.as_ref(), copy(self.loads.transpose()).as_ref());
        for (i, row) in self.rows() {
            for &(j, value) in row {
                let entries = column(symmetric, j);
                forms[i] += value * row.iter().map(|&(k, other)| other * entries[k]).sum::<f64>();
            }
        }
        forms
    }
}

fn add_multiple(sums: &mut [f64], factor: f64, values: &[f64]) {
    sums.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}
