//! The strongest directions of a matrix, from products with it and faer's small decompositions.

use faer::{Mat, MatRef, Scale};

use crate::{
    Eigen, LinalgError, Qr, copy, gaussian, gram, multiply_add, product, stream, symmetric_eigen,
    zeros,
};

/// The size of a Krylov space, and the most that are built.
const KRYLOV_SIZE: usize = 32;
const MAX_RESTARTS: usize = 200;

/// The leading eigenvector of `AᵀA`, to rounding, by restarted Lanczos steps.
///
/// # Errors
/// If the matrix is not finite.
pub fn leading_right_vector(a: MatRef<'_, f64>) -> Result<Mat<f64>, LinalgError> {
    if a.ncols() <= 2 * KRYLOV_SIZE {
        return Ok(copy(symmetric_eigen(gram(a).as_ref())?.vectors.subcols(0, 1)));
    }
    let mut vector = gaussian(a.ncols(), 1, &mut stream(0, 0));
    for _ in 0..MAX_RESTARTS {
        let (mut basis, mut images) = (zeros(a.ncols(), 0), zeros(a.nrows(), 0));
        let mut left_over = 1.0;
        while basis.ncols() < KRYLOV_SIZE && left_over > 1e-14 && vector.norm_l2() > 0.0 {
            vector *= Scale(vector.norm_l2().recip());
            let (size, image) = (basis.ncols(), product(a, vector.as_ref()));
            basis.resize_with(a.ncols(), size + 1, |i, _| vector[(i, 0)]);
            images.resize_with(a.nrows(), size + 1, |i, _| image[(i, 0)]);
            vector = product(a.transpose(), image.as_ref());
            let before = vector.norm_l2();
            for _ in 0..2 {
                let along = product(basis.transpose(), vector.as_ref());
                multiply_add(vector.as_mut(), basis.as_ref(), along.as_ref(), -1.0);
            }
            left_over = vector.norm_l2() / before;
        }
        let Eigen { values, vectors } = symmetric_eigen(gram(images.as_ref()).as_ref())?;
        let residual = vector.norm_l2() * vectors[(basis.ncols() - 1, 0)].abs();
        vector = product(basis.as_ref(), vectors.subcols(0, 1));
        if residual <= 1e-13 * values[0] {
            break;
        }
    }
    Ok(vector)
}

/// Estimates of the `count` leading eigenpairs of `AᵀA`, from random combinations of the rows and
/// so many power steps. They are exact if A has no higher rank.
///
/// # Errors
/// If the matrix is not finite.
pub fn sketch_right_vectors(
    a: MatRef<'_, f64>,
    count: usize,
    power_steps: usize,
) -> Result<Eigen, LinalgError> {
    let count = count.min(a.nrows()).min(a.ncols());
    refine_right_vectors(a, gaussian(a.nrows(), count, &mut stream(0, 0)), power_steps)
}

/// [`sketch_right_vectors`] from the combinations of the rows that are the columns of `images`.
///
/// # Errors
/// If the matrix is not finite.
///
/// # Panics
/// If there are more combinations than A has columns.
pub fn refine_right_vectors(
    a: MatRef<'_, f64>,
    mut images: Mat<f64>,
    power_steps: usize,
) -> Result<Eigen, LinalgError> {
    let count = images.ncols();
    let mut basis = zeros(a.ncols(), count);
    for _ in 0..=power_steps {
        let qr = Qr::new(product(a.transpose(), images.as_ref()));
        basis = qr.apply_q(Mat::identity(count, count).as_ref());
        images = product(a, basis.as_ref());
    }
    let Eigen { values, vectors } = symmetric_eigen(gram(images.as_ref()).as_ref())?;
    Ok(Eigen { values, vectors: product(basis.as_ref(), vectors.as_ref()) })
}
