//! The strongest directions of a matrix, from products with it and faer's small decompositions.

use faer::{Mat, MatRef, Scale};

use crate::{
    Eigen, LinalgError, Qr, check_finite, copy, gaussian, gram, multiply_add, multiply_into,
    product, stream, symmetric_eigen, zeros,
};

/// Up to this size, a matrix is squared until only its leading eigenvector is left.
const SQUARED_SIZE: usize = 96;
const MAX_SQUARINGS: usize = 60;
/// The size of a Krylov space, and the most that are built.
const KRYLOV_SIZE: usize = 32;
const MAX_RESTARTS: usize = 200;

/// The leading eigenvector of `AᵀA`, to rounding.
///
/// # Errors
/// If the matrix is not finite.
pub fn leading_right_vector(a: MatRef<'_, f64>) -> Result<Mat<f64>, LinalgError> {
    match a.ncols() <= SQUARED_SIZE {
        true => leading_eigenvector(gram(a).as_ref()),
        false => lanczos(a.ncols(), |vector| product(a.transpose(), product(a, vector).as_ref())),
    }
}

/// The leading eigenvector of a positive semidefinite matrix, to rounding.
///
/// # Errors
/// If the matrix is not finite.
pub fn leading_eigenvector(matrix: MatRef<'_, f64>) -> Result<Mat<f64>, LinalgError> {
    check_finite(matrix)?;
    if matrix.nrows() > SQUARED_SIZE {
        return lanczos(matrix.nrows(), |vector| product(matrix, vector));
    }
    let trace = |matrix: MatRef<'_, f64>| matrix.diagonal().column_vector().sum();
    if trace(matrix) < f64::MIN_POSITIVE {
        return Ok(Mat::identity(matrix.nrows(), 1));
    }
    let (mut power, mut next) = (copy(matrix), zeros(matrix.nrows(), matrix.nrows()));
    power *= Scale(trace(matrix).recip());
    for _ in 0..MAX_SQUARINGS {
        // At a trace of one, this is one only for a matrix of rank one.
        let purity = power.squared_norm_l2();
        multiply_into(next.as_mut(), power.as_ref(), power.as_ref(), purity.recip());
        std::mem::swap(&mut power, &mut next);
        if purity > 1.0 - 1e-8 {
            break;
        }
    }
    let largest = (0..power.ncols()).max_by(|&a, &b| power[(a, a)].total_cmp(&power[(b, b)]));
    let vector = power.subcols(largest.unwrap_or(0), 1);
    Ok(vector * Scale(vector.norm_l2().recip()))
}

/// The same by restarted Lanczos steps, given the product with a matrix of this size.
fn lanczos(
    size: usize,
    times: impl Fn(MatRef<'_, f64>) -> Mat<f64>,
) -> Result<Mat<f64>, LinalgError> {
    let mut vector = gaussian(size, 1, &mut stream(0, 0));
    for _ in 0..MAX_RESTARTS {
        let (mut basis, mut reduced) = (zeros(size, KRYLOV_SIZE), zeros(KRYLOV_SIZE, KRYLOV_SIZE));
        let (mut left_over, mut count) = (1.0, 0);
        while count < KRYLOV_SIZE && left_over > 1e-14 && vector.norm_l2() > 0.0 {
            basis.subcols_mut(count, 1).copy_from(&vector * Scale(vector.norm_l2().recip()));
            vector = times(basis.subcols(count, 1));
            let (before, known) = (vector.norm_l2(), basis.subcols(0, count + 1));
            for _ in 0..2 {
                let along = product(known.transpose(), vector.as_ref());
                multiply_add(vector.as_mut(), known, along.as_ref(), -1.0);
                let mut row = reduced.submatrix_mut(count, 0, 1, count + 1);
                row += along.transpose();
            }
            (left_over, count) = (vector.norm_l2() / before, count + 1);
        }
        let Eigen { values, vectors } = symmetric_eigen(reduced.get(..count, ..count))?;
        let residual = vector.norm_l2() * vectors[(count - 1, 0)].abs();
        vector = product(basis.subcols(0, count), vectors.subcols(0, 1));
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
    let orthonormal =
        |columns: Mat<f64>| Qr::new(columns).apply_q(Mat::identity(count, count).as_ref());
    let mut images = gaussian(a.nrows(), count, &mut stream(0, 0));
    for _ in 0..power_steps {
        // Between the steps it is enough to keep the shorter side orthonormal.
        let basis = product(a.transpose(), images.as_ref());
        images = match a.nrows() < a.ncols() {
            true => orthonormal(product(a, basis.as_ref())),
            false => product(a, orthonormal(basis).as_ref()),
        };
    }
    let basis = orthonormal(product(a.transpose(), images.as_ref()));
    let Eigen { values, vectors } =
        symmetric_eigen(gram(product(a, basis.as_ref()).as_ref()).as_ref())?;
    Ok(Eigen { values, vectors: product(basis.as_ref(), vectors.as_ref()) })
}
