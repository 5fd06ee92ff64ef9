//! Plain dense algebra, with which the claims write the papers' formulas as they are printed.

use anyhow::Result;
use faer::linalg::solvers::Solve;
use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{Stream, copy, gaussian, gram, product, symmetric_eigen};

use crate::Evidence;
use crate::regression::diagonal;

pub(super) fn times(factors: &[MatRef<'_, f64>]) -> Mat<f64> {
    factors[1..].iter().fold(copy(factors[0]), |left, right| product(left.as_ref(), *right))
}

/// By LU, which the library never uses.
pub(super) fn inverse(matrix: Mat<f64>) -> Mat<f64> {
    matrix.partial_piv_lu().solve(Mat::<f64>::identity(matrix.nrows(), matrix.nrows()))
}

pub(super) fn plus_identity(mut matrix: Mat<f64>, multiple: f64) -> Mat<f64> {
    (0..matrix.nrows()).for_each(|i| matrix[(i, i)] += multiple);
    matrix
}

pub(super) fn trace(matrix: Mat<f64>) -> f64 {
    (0..matrix.nrows()).map(|i| matrix[(i, i)]).sum()
}

/// The symmetric square root.
pub(super) fn square_root(matrix: MatRef<'_, f64>) -> Result<Mat<f64>> {
    let eigen = symmetric_eigen(matrix)?;
    let roots: Vec<f64> = eigen.values.iter().map(|value| value.max(0.0).sqrt()).collect();
    Ok(times(&[eigen.vectors.as_ref(), diagonal(&roots).as_ref(), eigen.vectors.transpose()]))
}

/// A covariance in no special basis: the mean of `draws` outer products.
pub(super) fn random_covariance(size: usize, draws: usize, rng: &mut Stream) -> Mat<f64> {
    gram(gaussian(draws, size, rng).as_ref()) * Scale((draws as f64).recip())
}

/// A gradient against a central difference of the function, along a random direction.
pub(super) fn slope(
    label: String,
    function: impl Fn(MatRef<'_, f64>) -> f64,
    (point, gradient): (&Mat<f64>, &Mat<f64>),
    rng: &mut Stream,
) -> Evidence {
    // Leaning towards the gradient keeps the slope away from zero.
    let random = gaussian(point.nrows(), point.ncols(), rng);
    let along =
        &random * Scale(0.5 / random.norm_l2()) + gradient * Scale(1.0 / gradient.norm_l2());
    let step = 1e-5 * point.norm_l2();
    let at = |t: f64| function((point + &along * Scale(t)).as_ref());
    let predicted = trace(product(gradient.transpose(), along.as_ref()));
    Evidence::exact(label, predicted, (at(step) - at(-step)) / (2.0 * step))
        .allowing_share(1e-5, "a central difference keeps five digits")
}

/// The midpoint rule. It is exact to rounding when the integrand continues to a smooth periodic one.
pub(super) fn integral(low: f64, high: f64, nodes: u32, integrand: impl Fn(f64) -> f64) -> f64 {
    let width = (high - low) / f64::from(nodes);
    (0..nodes).map(|i| integrand(low + (f64::from(i) + 0.5) * width)).sum::<f64>() * width
}
