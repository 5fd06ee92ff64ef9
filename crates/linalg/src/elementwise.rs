use faer::reborrow::ReborrowMut;
use faer::{Mat, MatMut, MatRef};

use crate::vectorised;

/// faer pads each column to a multiple of this many entries.
const PADDING: usize = 8;

/// A matrix of zeros.
pub fn zeros(rows: usize, columns: usize) -> Mat<f64> {
    let mut out = Mat::zeros(rows.next_multiple_of(PADDING), columns);
    out.truncate(rows, columns);
    out
}

/// A matrix whose column j is `entry(j)` of each row number. It writes each entry once.
///
/// Like [`zeros`], it clears the padding. faer's products compute with it and drop the result, and
/// where stale bytes happen to be subnormal numbers they take several times as long.
fn by_column<F: Fn(usize) -> f64>(
    (rows, columns): (usize, usize),
    entry: impl Fn(usize) -> F,
) -> Mat<f64> {
    let padded = rows.next_multiple_of(PADDING);
    let mut out = Mat::with_capacity(padded, columns);
    out.resize_with(rows, 0, |_, _| 0.0);
    for j in 0..columns {
        let entry = entry(j);
        out.resize_with(rows, j + 1, |i, _| entry(i));
    }
    out.resize_with(padded, columns, |_, _| 0.0);
    out.truncate(rows, columns);
    out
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
    if !parallel && matrix.row_stride() == 1 {
        return out.copy_from(matrix);
    }
    if rows * columns <= 1 << 13 {
        return gather_rows(out, matrix, |i| i);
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

/// Row i of `out`, which is in column order, becomes row `source(i)` of the matrix.
fn gather_rows(mut out: MatMut<'_, f64>, matrix: MatRef<'_, f64>, source: impl Fn(usize) -> usize) {
    let (mut done, width) = (0, matrix.ncols());
    if let Some((mut out, rows)) =
        out.rb_mut().try_as_col_major_mut().zip(matrix.try_as_row_major())
    {
        // Eight rows fill a cache line of each column, and are each read in order.
        while done + 8 <= out.nrows() {
            let row = |k: usize| &rows.row(source(done + k)).as_slice()[..width];
            let (a, b, c, d) = (row(0), row(1), row(2), row(3));
            let (e, f, g, h) = (row(4), row(5), row(6), row(7));
            for j in 0..width {
                let line = &mut out.rb_mut().col_mut(j).as_slice_mut()[done..done + 8];
                line.copy_from_slice(&[a[j], b[j], c[j], d[j], e[j], f[j], g[j], h[j]]);
            }
            done += 8;
        }
    }
    (done..out.nrows()).for_each(|i| out.rb_mut().row_mut(i).copy_from(matrix.row(source(i))));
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

/// `diag(factors) · matrix`.
pub fn scaled_rows(matrix: MatRef<'_, f64>, factors: &[f64]) -> Mat<f64> {
    assert_eq!(matrix.nrows(), factors.len());
    let Some(columns) = matrix.try_as_col_major() else {
        let mut out = copy(matrix);
        scale_rows(out.as_mut(), factors);
        return out;
    };
    by_column(matrix.shape(), |j| {
        let values = &columns.col(j).as_slice()[..factors.len()];
        move |i| factors[i] * values[i]
    })
}

/// `matrix · diag(factors)`.
pub fn scaled_columns(matrix: MatRef<'_, f64>, factors: &[f64]) -> Mat<f64> {
    assert_eq!(matrix.ncols(), factors.len());
    let Some(columns) = matrix.try_as_col_major() else {
        let mut out = copy(matrix);
        scale_columns(out.as_mut(), factors);
        return out;
    };
    by_column(matrix.shape(), |j| {
        let (values, factor) = (columns.col(j).as_slice(), factors[j]);
        move |i| factor * values[i]
    })
}

/// Subtracts `shifts[j]` from each entry of column j.
pub fn subtract_from_columns(matrix: &mut Mat<f64>, shifts: &[f64]) {
    vectorised(
        #[inline(always)]
        || {
            for (j, shift) in shifts.iter().enumerate() {
                column_mut(matrix, j).iter_mut().for_each(|value| *value -= shift);
            }
        },
    );
}

/// Subtracts `shifts[i]` from each entry of row i.
pub fn subtract_from_rows(matrix: &mut Mat<f64>, shifts: &[f64]) {
    vectorised(
        #[inline(always)]
        || {
            for j in 0..matrix.ncols() {
                column_mut(matrix, j)
                    .iter_mut()
                    .zip(shifts)
                    .for_each(|(value, shift)| *value -= shift);
            }
        },
    );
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
    if let Some(&first) = rows.first()
        && rows.is_sorted_by(|a, b| a + 1 == *b)
    {
        return copy(matrix.subrows(first, rows.len()));
    }
    if let Some(columns) = matrix.try_as_col_major() {
        return by_column((rows.len(), matrix.ncols()), |j| {
            let source = columns.col(j).as_slice();
            move |i| source[rows[i]]
        });
    }
    let mut out = zeros(rows.len(), matrix.ncols());
    gather_rows(out.as_mut(), matrix, |i| rows[i]);
    out
}

/// A matrix of this height, whose given rows are those of `matrix` and whose others are zero.
pub fn scatter_rows(matrix: &Mat<f64>, rows: &[usize], height: usize) -> Mat<f64> {
    let mut out = zeros(height, matrix.ncols());
    for j in 0..matrix.ncols() {
        let target = column_mut(&mut out, j);
        column(matrix, j).iter().zip(rows).for_each(|(&value, &i)| target[i] = value);
    }
    out
}

/// The given columns, in the given order.
pub fn select_columns(matrix: MatRef<'_, f64>, columns: &[usize]) -> Mat<f64> {
    let mut out = zeros(matrix.nrows(), columns.len());
    let mut done = 0;
    for run in columns.chunk_by(|a, b| a + 1 == *b) {
        copy_into(out.subcols_mut(done, run.len()), matrix.subcols(run[0], run.len()));
        done += run.len();
    }
    out
}

/// The given rows of the given columns, each read in the order in which they lie.
pub fn select_cells(matrix: MatRef<'_, f64>, rows: &[usize], columns: &[usize]) -> Mat<f64> {
    if let Some(&first) = columns.first().filter(|_| columns.is_sorted_by(|a, b| a + 1 == *b)) {
        return select_rows(matrix.subcols(first, columns.len()), rows);
    }
    if let Some(&first) = rows.first().filter(|_| rows.is_sorted_by(|a, b| a + 1 == *b))
        && matrix.row_stride() == 1
    {
        return select_columns(matrix.subrows(first, rows.len()), columns);
    }
    if matrix.row_stride() != 1 && matrix.col_stride() == 1 {
        return copy(select_cells(matrix.transpose(), columns, rows).transpose());
    }
    by_column((rows.len(), columns.len()), |k| {
        let source = matrix.col(columns[k]);
        move |i| source[rows[i]]
    })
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

/// `Σ ln value`, with one logarithm for each run of values whose product stays in range.
pub fn ln_product(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, product) = values.fold((0.0, 1.0), |(sum, product): (f64, f64), value| match (1e-250
        ..1e250)
        .contains(&(product * value))
    {
        true => (sum, product * value),
        false => (sum + product.ln() + value.ln(), 1.0),
    });
    sum + product.ln()
}
