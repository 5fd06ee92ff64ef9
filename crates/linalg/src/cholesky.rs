use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::cholesky::llt::{factor, inverse};
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::linalg::triangular_inverse::invert_lower_triangular;
use faer::linalg::triangular_solve::{
    solve_lower_triangular_in_place, solve_upper_triangular_in_place,
};
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::error::check_square;
use crate::parallel::for_decomposition;
use crate::product::{clear_wide_registers, mirror_lower, parallelism};
use crate::{
    LinalgError, column_mut, copy, gram, ln_product, scale_columns, symmetric_eigen,
    triangular_product, zeros,
};

/// `A = LLᵀ` for a positive definite A, in storage that can be reused without allocating.
pub struct Cholesky {
    lower: Mat<f64>,
    scratch: MemBuffer,
    /// Another square matrix, which only an inverse needs.
    inverse_scratch: Option<MemBuffer>,
}

impl Cholesky {
    /// Factors a symmetric matrix, reading its lower triangle.
    ///
    /// # Errors
    /// If the matrix is not square, or a pivot is not positive. Rounding lets some singular
    /// matrices pass, so this is no test of rank.
    pub fn new(matrix: MatRef<'_, f64>) -> Result<Self, LinalgError> {
        Self::shifted(matrix, 0.0)
    }

    /// Factors the matrix plus this multiple of the identity.
    ///
    /// # Errors
    /// As [`Cholesky::new`].
    pub fn shifted(matrix: MatRef<'_, f64>, shift: f64) -> Result<Self, LinalgError> {
        Self::in_place(copy(matrix), |_| shift)
    }

    /// Factors the matrix in its own memory, after adding `shift(i)` to its diagonal.
    ///
    /// # Errors
    /// As [`Cholesky::new`].
    pub fn in_place(
        mut lower: Mat<f64>,
        shift: impl Fn(usize) -> f64,
    ) -> Result<Self, LinalgError> {
        let size = check_square(lower.as_ref())?;
        (0..size).for_each(|i| lower[(i, i)] += shift(i));
        let mut cholesky = Self::in_storage(lower);
        cholesky.factor_in_place().map(|()| cholesky)
    }

    /// Storage for [`Cholesky::refactor`].
    pub fn with_size(size: usize) -> Self {
        Self::in_storage(zeros(size, size))
    }

    fn in_storage(lower: Mat<f64>) -> Self {
        let (size, parameters) = (lower.nrows(), Default::default());
        let needed =
            factor::cholesky_in_place_scratch::<f64>(size, for_decomposition(size), parameters);
        Self { lower, scratch: MemBuffer::new(needed), inverse_scratch: None }
    }

    /// Factors the matrix that `write` puts into the storage.
    ///
    /// # Errors
    /// If a pivot is not positive.
    pub fn refactor(&mut self, write: impl FnOnce(MatMut<'_, f64>)) -> Result<(), LinalgError> {
        write(self.lower.as_mut());
        self.factor_in_place()
    }

    fn factor_in_place(&mut self) -> Result<(), LinalgError> {
        let size = self.lower.nrows();
        let stack = MemStack::new(&mut self.scratch);
        let (regularization, parameters) = Default::default();
        let lower = self.lower.as_mut();
        let outcome = factor::cholesky_in_place(
            lower,
            regularization,
            for_decomposition(size),
            stack,
            parameters,
        );
        clear_wide_registers();
        outcome.map(drop).map_err(|_| LinalgError::NotPositiveDefinite { size })
    }

    /// `out = A⁻¹`. Only the first call allocates.
    pub fn invert_into(&mut self, mut out: MatMut<'_, f64>) {
        let size = self.lower.nrows();
        let room = || MemBuffer::new(inverse::inverse_scratch::<f64>(size, Par::Seq));
        let stack = MemStack::new(self.inverse_scratch.get_or_insert_with(room));
        inverse::inverse(out.rb_mut(), self.lower.as_ref(), parallelism(size, size, size), stack);
        clear_wide_registers();
        mirror_lower(out);
    }

    /// `A⁻¹`.
    pub fn inverse(&mut self) -> Mat<f64> {
        let mut out = zeros(self.lower.nrows(), self.lower.nrows());
        self.invert_into(out.as_mut());
        out
    }

    /// `A⁻¹ right`.
    pub fn solve(&self, right: MatRef<'_, f64>) -> Mat<f64> {
        self.unwhiten(self.whiten(copy(right)))
    }

    /// `L⁻¹ right`, in the memory of `right`.
    pub fn whiten(&self, mut right: Mat<f64>) -> Mat<f64> {
        let par = parallelism(right.nrows(), right.nrows(), right.ncols());
        solve_lower_triangular_in_place(self.lower.as_ref(), right.as_mut(), par);
        clear_wide_registers();
        right
    }

    /// `L⁻ᵀ right`, in the memory of `right`: after [`Cholesky::whiten`], it completes a solve.
    pub fn unwhiten(&self, mut right: Mat<f64>) -> Mat<f64> {
        let par = parallelism(right.nrows(), right.nrows(), right.ncols());
        solve_upper_triangular_in_place(self.lower.transpose(), right.as_mut(), par);
        clear_wide_registers();
        right
    }

    /// `L⁻¹`. For many right-hand sides and a fair condition, a product with it is several times
    /// as fast as [`Cholesky::whiten`].
    pub fn whitener(&self) -> Mat<f64> {
        let mut lower = self.lower();
        invert_in_place(lower.as_mut());
        lower
    }

    /// The same, in the memory of L.
    pub fn into_whitener(self) -> Mat<f64> {
        let mut lower = self.into_lower();
        invert_in_place(lower.as_mut());
        lower
    }

    /// `ln det A`.
    pub fn ln_det(&self) -> f64 {
        2.0 * ln_product(self.lower.diagonal().column_vector().iter().copied())
    }

    /// The smallest pivot, which bounds the least eigenvalue from above.
    pub fn least_pivot(&self) -> f64 {
        let roots = self.lower.diagonal().column_vector();
        roots.iter().fold(f64::INFINITY, |least, root| least.min(root * root))
    }

    /// L, with zeros above the diagonal.
    pub fn lower(&self) -> Mat<f64> {
        let mut lower = zeros(self.lower.nrows(), self.lower.nrows());
        lower.copy_from_triangular_lower(&self.lower);
        lower
    }

    /// The same, without a copy.
    pub fn into_lower(mut self) -> Mat<f64> {
        for j in 0..self.lower.ncols() {
            column_mut(&mut self.lower, j)[..j].fill(0.0);
        }
        self.lower
    }
}

/// Inverts a lower triangular matrix half by half, with room for a quarter of it.
fn invert_in_place(mut lower: MatMut<'_, f64>) {
    const LARGEST_WHOLE: usize = 64;
    let size = lower.nrows();
    if size <= LARGEST_WHOLE {
        let original = copy(lower.as_ref());
        invert_lower_triangular(lower, original.as_ref(), Par::Seq);
        return clear_wide_registers();
    }
    let half = (size / 2).next_multiple_of(8);
    let (mut first, _, mut below, mut second) = lower.rb_mut().split_at_mut(half, half);
    invert_in_place(first.rb_mut());
    invert_in_place(second.rb_mut());
    let partial = triangular_product(second.as_ref(), true, below.as_ref());
    let (full, par) = (BlockStructure::Rectangular, parallelism(half, half, half));
    triangular::matmul(
        below.rb_mut(),
        full,
        Accum::Replace,
        &partial,
        full,
        first,
        BlockStructure::TriangularLower,
        -1.0,
        par,
    );
    clear_wide_registers();
}

/// A square F with `FFᵀ = matrix` to rounding, for a positive semidefinite matrix.
///
/// # Errors
/// If the matrix is not square or not finite.
pub fn semidefinite_root(matrix: MatRef<'_, f64>) -> Result<Mat<f64>, LinalgError> {
    let size = check_square(matrix)?;
    // A shift at the level of the factorisation's own rounding admits singular matrices.
    let shift = 1.0 + 4.0 * size as f64 * f64::EPSILON;
    let mut cholesky = Cholesky::with_size(size);
    let shifted = cholesky.refactor(|mut storage| {
        storage.copy_from(matrix);
        (0..size).for_each(|i| storage[(i, i)] *= shift);
    });
    if shifted.is_ok() {
        return Ok(cholesky.into_lower());
    }
    let mut eigen = symmetric_eigen(matrix)?;
    let roots: Vec<f64> = eigen.values.iter().map(|value| value.max(0.0).sqrt()).collect();
    scale_columns(eigen.vectors.as_mut(), &roots);
    Ok(eigen.vectors)
}

/// A matrix F with `FFᵀ = AAᵀ` and no more columns than rows.
///
/// Any sum of squares over the columns of `MA` is the same for `MF`, whatever M is.
///
/// # Errors
/// If the matrix is wide and not finite.
pub fn compress_columns(matrix: MatRef<'_, f64>) -> Result<Mat<f64>, LinalgError> {
    if matrix.ncols() <= matrix.nrows() {
        return Ok(copy(matrix));
    }
    semidefinite_root(gram(matrix.transpose()).as_ref())
}
