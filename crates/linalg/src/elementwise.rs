use faer::{Mat, MatMut, MatRef};

/// A matrix of zeros.
pub fn zeros(rows: usize, columns: usize) -> Mat<f64> {
    Mat::zeros(rows, columns)
}

/// An owned copy of a view.
pub fn copy(matrix: MatRef<'_, f64>) -> Mat<f64> {
    let mut out = zeros(matrix.nrows(), matrix.ncols());
    // In strips, so that a transposed view is read from cache.
    let strip = if matrix.row_stride() == 1 { matrix.nrows().max(1) } else { 64 };
    for start in (0..matrix.nrows()).step_by(strip) {
        let rows = strip.min(matrix.nrows() - start);
        out.as_mut().subrows_mut(start, rows).copy_from(matrix.subrows(start, rows));
    }
    out
}

/// Column `index` as a slice.
pub fn column(matrix: &Mat<f64>, index: usize) -> &[f64] {
    matrix.col_as_slice(index)
}

/// Column `index` as a mutable slice.
pub fn column_mut(matrix: &mut Mat<f64>, index: usize) -> &mut [f64] {
    matrix.col_as_slice_mut(index)
}

/// `Σ aᵢ bᵢ`.
pub fn dot(a: &[f64], b: &[f64]) -> f64 {
    faer::RowRef::from_slice(a) * faer::ColRef::from_slice(b)
}

/// The inner product of each column of `a` with the same column of `b`: the diagonal of `aᵀb`.
pub fn column_dots(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Vec<f64> {
    a.col_iter().zip(b.col_iter()).map(|(a, b)| a.transpose() * b).collect()
}

/// `matrix ← diag(factors) · matrix`.
pub fn scale_rows(matrix: MatMut<'_, f64>, factors: &[f64]) {
    let factors = faer::ColRef::from_slice(factors);
    for values in matrix.col_iter_mut() {
        faer::zip!(values, factors).for_each(|faer::unzip!(value, factor)| *value *= *factor);
    }
}

/// `matrix ← matrix · diag(factors)`.
pub fn scale_columns(matrix: MatMut<'_, f64>, factors: &[f64]) {
    assert_eq!(matrix.ncols(), factors.len());
    for (values, &factor) in matrix.col_iter_mut().zip(factors) {
        faer::zip!(values).for_each(|faer::unzip!(value)| *value *= factor);
    }
}

/// The given rows, in the given order.
pub fn select_rows(matrix: MatRef<'_, f64>, rows: &[usize]) -> Mat<f64> {
    let mut out = zeros(rows.len(), matrix.ncols());
    // In strips, so that a matrix in row order is read from cache.
    for (strip, rows) in rows.chunks(64).enumerate() {
        for (j, source) in matrix.col_iter().enumerate() {
            let entries = out.col_as_slice_mut(j)[64 * strip..].iter_mut().zip(rows);
            entries.for_each(|(entry, &i)| *entry = source[i]);
        }
    }
    out
}
