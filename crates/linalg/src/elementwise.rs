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
    use faer::Conj::No;
    let dot = |(a, b): (faer::ColRef<'_, f64>, _)| {
        faer::linalg::matmul::dot::inner_prod(a.transpose(), No, b, No)
    };
    a.col_iter().zip(b.col_iter()).map(dot).collect()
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

/// A matrix whose column j is `entry` of each row and of the value in column j of another. Unlike a
/// copy that is then changed, it writes each entry once.
fn mapped<F: Fn(usize, f64) -> f64>(
    matrix: MatRef<'_, f64>,
    entry: impl Fn(usize) -> F,
) -> Mat<f64> {
    let Some(matrix) = matrix.try_as_col_major() else {
        return mapped_copy(matrix, entry);
    };
    let (rows, columns) = matrix.shape();
    let mut out = Mat::with_capacity(rows, columns);
    out.resize_with(rows, 0, |_, _| 0.0);
    for j in 0..columns {
        let (values, entry) = (&matrix.col(j).as_slice()[..rows], entry(j));
        out.resize_with(rows, j + 1, |i, _| entry(i, values[i]));
    }
    out
}

fn mapped_copy<F: Fn(usize, f64) -> f64>(
    matrix: MatRef<'_, f64>,
    entry: impl Fn(usize) -> F,
) -> Mat<f64> {
    let mut out = copy(matrix);
    for j in 0..out.ncols() {
        let entry = entry(j);
        column_mut(&mut out, j)
            .iter_mut()
            .enumerate()
            .for_each(|(i, value)| *value = entry(i, *value));
    }
    out
}

/// `diag(factors) · matrix`.
pub fn scaled_rows(matrix: MatRef<'_, f64>, factors: &[f64]) -> Mat<f64> {
    assert_eq!(matrix.nrows(), factors.len());
    mapped(matrix, |_| |i, value| factors[i] * value)
}

/// `matrix · diag(factors)`.
pub fn scaled_columns(matrix: MatRef<'_, f64>, factors: &[f64]) -> Mat<f64> {
    assert_eq!(matrix.ncols(), factors.len());
    mapped(matrix, |j| {
        let factor = factors[j];
        move |_, value| factor * value
    })
}

/// Subtracts `shifts[j]` from each entry of column j.
pub fn subtract_from_columns(matrix: &mut Mat<f64>, shifts: &[f64]) {
    for (j, shift) in shifts.iter().enumerate() {
        column_mut(matrix, j).iter_mut().for_each(|value| *value -= shift);
    }
}

/// The sum of squares of each column.
pub fn column_squares(matrix: MatRef<'_, f64>) -> Vec<f64> {
    column_dots(matrix, matrix)
}

/// The norm of each column, even where its square is out of range.
pub fn column_norms(matrix: MatRef<'_, f64>) -> Vec<f64> {
    let norm =
        |(square, column): (f64, faer::ColRef<'_, f64>)| match (1e-250..1e250).contains(&square) {
            true => square.sqrt(),
            false => column.norm_l2(),
        };
    column_squares(matrix).into_iter().zip(matrix.col_iter()).map(norm).collect()
}

/// The sum of squares of each row.
pub fn row_squares(matrix: MatRef<'_, f64>) -> Vec<f64> {
    let mut sums = faer::Col::<f64>::zeros(matrix.nrows());
    for values in matrix.col_iter() {
        faer::zip!(&mut sums, values).for_each(|faer::unzip!(sum, value)| *sum += value * value);
    }
    sums.iter().copied().collect()
}

/// `1/value` for each value, and zero for zero.
pub fn reciprocals(values: &[f64]) -> Vec<f64> {
    values.iter().map(|&value| if value == 0.0 { 0.0 } else { value.recip() }).collect()
}

/// The given rows, in the given order.
pub fn select_rows(matrix: MatRef<'_, f64>, rows: &[usize]) -> Mat<f64> {
    if matrix.row_stride() == 1 {
        return Mat::from_fn(rows.len(), matrix.ncols(), |i, j| matrix[(rows[i], j)]);
    }
    let mut out = zeros(rows.len(), matrix.ncols());
    // In strips, so that a matrix in row order is read from cache.
    let height = 64;
    for (strip, rows) in rows.chunks(height).enumerate() {
        for (j, source) in matrix.col_iter().enumerate() {
            let entries = out.col_as_slice_mut(j)[height * strip..].iter_mut().zip(rows);
            entries.for_each(|(entry, &i)| *entry = source[i]);
        }
    }
    out
}

/// The given columns, in the given order.
pub fn select_columns(matrix: MatRef<'_, f64>, columns: &[usize]) -> Mat<f64> {
    let mut out = zeros(matrix.nrows(), columns.len());
    columns.iter().enumerate().for_each(|(to, &j)| out.col_mut(to).copy_from(matrix.col(j)));
    out
}

/// Matrices of one width, each under the last.
pub fn stack(parts: &[MatRef<'_, f64>]) -> Mat<f64> {
    let width = parts.first().map_or(0, |part| part.ncols());
    let (mut out, mut top) = (zeros(parts.iter().map(|part| part.nrows()).sum(), width), 0);
    for &part in parts {
        copy_into(out.subrows_mut(top, part.nrows()), part);
        top += part.nrows();
    }
    out
}
