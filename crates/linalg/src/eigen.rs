use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::{ComputeEigenvectors, self_adjoint_evd, self_adjoint_evd_scratch};
use faer::{Mat, MatMut, MatRef, Par};

use crate::error::check_square;
use crate::product::clear_wide_registers;
use crate::{LinalgError, check_finite, copy, zeros};

/// With many exact zeros, the rounding errors of faer's reduction shrink until they underflow, and
/// its iteration stalls. A shift of the diagonal, far too small to cost a digit, holds them up.
const SHIFT: f64 = 1.0 / (1u64 << 30) as f64;

/// `A = vectors · diag(values) · vectorsᵀ`.
#[derive(Debug, Clone)]
pub struct Eigen {
    /// The eigenvalues, largest first.
    pub values: Vec<f64>,
    /// The orthonormal eigenvectors, one in each column.
    pub vectors: Mat<f64>,
}

/// Decomposes a symmetric matrix.
///
/// # Errors
/// If the matrix is not square or not finite.
pub fn symmetric_eigen(matrix: MatRef<'_, f64>) -> Result<Eigen, LinalgError> {
    let size = check_square(matrix)?;
    let mut vectors = zeros(size, size);
    let values = decompose(matrix, Some(vectors.as_mut()))?;
    Ok(Eigen { values, vectors })
}

/// The eigenvalues of a symmetric matrix, largest first.
///
/// # Errors
/// If the matrix is not square or not finite.
pub fn symmetric_eigenvalues(matrix: MatRef<'_, f64>) -> Result<Vec<f64>, LinalgError> {
    decompose(matrix, None)
}

fn decompose(
    matrix: MatRef<'_, f64>,
    vectors: Option<MatMut<'_, f64>>,
) -> Result<Vec<f64>, LinalgError> {
    let size = check_square(matrix)?;
    check_finite(matrix)?;
    // faer's order is ascending, so it is given −A.
    let scale = -unit_scale(matrix);
    let mut normalised = copy(matrix);
    normalised *= faer::Scale(scale.recip());

    (0..size).for_each(|i| normalised[(i, i)] -= SHIFT);

    let wanted = if vectors.is_some() { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
    let scratch = self_adjoint_evd_scratch::<f64>(size, wanted, Par::Seq, Default::default());
    let mut values = Diag::zeros(size);
    self_adjoint_evd(
        normalised.as_ref(),
        values.as_mut(),
        vectors,
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .map_err(|_| LinalgError::NoConvergence { rows: size, columns: size })?;
    clear_wide_registers();
    Ok(values.column_vector().iter().map(|value| (value + SHIFT) * scale).collect())
}

/// A power of two near the largest entry, so that dividing by it rounds nothing.
pub(crate) fn unit_scale(matrix: MatRef<'_, f64>) -> f64 {
    let largest = matrix.norm_max();
    if largest < f64::MIN_POSITIVE { 1.0 } else { largest.log2().floor().min(1022.0).exp2() }
}
