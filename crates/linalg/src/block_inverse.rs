use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Accum, MatMut, MatRef};

use crate::product::{clear_wide_registers, mirror_lower, parallelism};
use crate::{LinalgError, multiply_into};

/// [`invert_by_blocks`] keeps about ten digits up to this condition number.
pub const MAX_BLOCK_CONDITION: f64 = 1e5;
/// Blocks up to this size are inverted entry by entry.
const LEAF: usize = 16;

/// Inverts a positive definite matrix in place, reading its lower triangle, without allocating.
///
/// It recurses on Schur complements, so nearly all its work is in large products, and it takes
/// about half the time of a [`Cholesky`](crate::Cholesky) inverse. It loses digits faster: see
/// [`MAX_BLOCK_CONDITION`].
///
/// # Errors
/// If a pivot is not positive.
///
/// # Panics
/// If the matrix and `work` are not square and of one size.
pub fn invert_by_blocks(matrix: MatMut<'_, f64>, work: MatMut<'_, f64>) -> Result<(), LinalgError> {
    let size = matrix.nrows();
    assert!(matrix.ncols() == size && work.shape() == (size, size));
    invert(matrix, work).ok_or(LinalgError::NotPositiveDefinite { size })
}

/// With `T = A⁻¹B` and `S = D − BᵀT`, the inverse of `[A B; Bᵀ D]` is
/// `[A⁻¹ + TS⁻¹Tᵀ, −TS⁻¹; −S⁻¹Tᵀ, S⁻¹]`.
fn invert(matrix: MatMut<'_, f64>, work: MatMut<'_, f64>) -> Option<()> {
    if matrix.nrows() <= LEAF {
        return sweep(matrix);
    }
    let half = (matrix.nrows() / 2).next_multiple_of(8);
    let (mut a, mut b, mut below, mut d) = matrix.split_at_mut(half, half);
    let (for_a, mut t, _, for_d) = work.split_at_mut(half, half);
    invert(a.rb_mut(), for_a)?;
    b.copy_from(below.rb().transpose());
    multiply_into(t.rb_mut(), a.rb(), b.rb(), 1.0);
    subtract_lower(d.rb_mut(), b.rb().transpose(), t.rb());
    invert(d.rb_mut(), for_d)?;
    multiply_into(b.rb_mut(), t.rb(), d.rb(), -1.0);
    below.copy_from(b.rb().transpose());
    subtract_lower(a.rb_mut(), t.rb(), below.rb());
    mirror_lower(a);
    Some(())
}

/// `out −= a b` on and below the diagonal.
fn subtract_lower(out: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>) {
    use BlockStructure::{Rectangular as Full, TriangularLower as Lower};
    let par = parallelism(a.nrows(), a.ncols(), b.ncols());
    triangular::matmul(out, Lower, Accum::Add, a, Full, b, Full, -1.0, par);
    clear_wide_registers();
}

/// Sweeping on every pivot leaves minus the inverse.
fn sweep(mut matrix: MatMut<'_, f64>) -> Option<()> {
    let (size, mut columns) = (matrix.nrows(), [[0.0; LEAF]; LEAF]);
    let lower = || (0..size).flat_map(|j| (j..size).map(move |i| (i, j)));
    lower().for_each(|(i, j)| (columns[j][i], columns[i][j]) = (matrix[(i, j)], matrix[(i, j)]));
    for k in 0..size {
        let mut pivots = columns[k];
        let inverse = (pivots[k] > 0.0).then(|| pivots[k].recip())?;
        pivots[k] = -1.0;
        columns[k] = [0.0; LEAF];
        for (column, pivot) in columns[..size].iter_mut().zip(pivots) {
            column[k] = 0.0;
            let factor = pivot * inverse;
            column.iter_mut().zip(pivots).for_each(|(entry, other)| *entry -= factor * other);
        }
    }
    lower().for_each(|(i, j)| (matrix[(i, j)], matrix[(j, i)]) = (-columns[j][i], -columns[j][i]));
    Some(())
}
