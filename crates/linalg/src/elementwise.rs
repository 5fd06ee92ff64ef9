use faer::{Mat, MatMut, MatRef};

/// A matrix of zeros.
pub fn zeros(rows: usize, columns: usize) -> Mat<f64> {
    Mat::zeros(rows, columns)
}

/// An owned copy of a view.
pub fn copy(matrix: MatRef<'_, f64>) -> Mat<f64> {
    let mut out = zeros(matrix.nrows(), matrix.ncols());
    copy_into(out.as_mut(), matrix);
    out
}

/// Halves the longer side until a transposed view is read from cache, on two threads while large.
fn copy_into(mut out: MatMut<'_, f64>, matrix: MatRef<'_, f64>) {
    let (rows, columns) = matrix.shape();
    let parallel = rows * columns >= 1 << 20 && crate::threads() > 1;
    if !parallel && (matrix.row_stride() == 1 || rows * columns <= 1 << 12) {
        return out.copy_from(matrix);
    }
    let ((first, second), (from_first, from_second)) = match rows > columns {
        true => (out.split_at_row_mut(rows / 2), matrix.split_at_row(rows / 2)),
        false => (out.split_at_col_mut(columns / 2), matrix.split_at_col(columns / 2)),
    };
    if parallel {
        rayon::join(|| copy_into(first, from_first), || copy_into(second, from_second));
    } else {
        copy_into(first, from_first);
        copy_into(second, from_second);
    }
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
