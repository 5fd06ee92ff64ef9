use faer::{Mat, MatRef};

use crate::{LinalgError, copy, tridiagonalise};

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
    let (reflections, reduced) = tridiagonalise(copy(matrix))?;
    reflections.eigen(&reduced)
}

/// The eigenvalues of a symmetric matrix, largest first.
///
/// # Errors
/// If the matrix is not square or not finite.
pub fn symmetric_eigenvalues(matrix: MatRef<'_, f64>) -> Result<Vec<f64>, LinalgError> {
    tridiagonalise(copy(matrix))?.1.decompose(None)
}

/// A power of two near the largest entry, so that dividing by it rounds nothing.
pub(crate) fn unit_scale(matrix: MatRef<'_, f64>) -> f64 {
    let largest = matrix.norm_max();
    if largest < f64::MIN_POSITIVE { 1.0 } else { largest.log2().floor().min(1022.0).exp2() }
}
