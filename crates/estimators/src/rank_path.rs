use faer::{Mat, MatRef};
use twolayer_linalg::{Cholesky, check_finite, product, symmetric_eigen};

use crate::FitError;
use crate::error::check_size;

/// The maximum likelihood estimators of every rank, from sufficient statistics (Fukumizu,
/// Proposition 1).
///
/// It is meant for simulations, which fit millions of small, well-conditioned problems. Moments
/// square the condition number, so on measured data use [`ReducedRank`](crate::ReducedRank).
#[derive(Debug, Clone)]
pub struct RankPath {
    /// `(XᵀX)⁻¹XᵀY V`.
    scores: Mat<f64>,
    /// V: the eigenvectors of `YᵀX(XᵀX)⁻¹XᵀY`.
    directions: Mat<f64>,
}

impl RankPath {
    /// From `XᵀX` and `XᵀY`, or the same multiple of both.
    ///
    /// # Errors
    /// If the sizes disagree, or `XᵀX` is not positive definite.
    pub fn from_moments(
        input_moments: MatRef<'_, f64>,
        cross_moments: MatRef<'_, f64>,
    ) -> Result<Self, FitError> {
        check_size("the height of XᵀY", cross_moments.nrows(), input_moments.nrows())?;
        check_finite(input_moments)?;
        let least_squares = Cholesky::new(input_moments)?.solve(cross_moments);
        let fitted_moments = product(cross_moments.transpose(), least_squares.as_ref());
        let directions = symmetric_eigen(fitted_moments.as_ref())?.vectors;
        Ok(Self { scores: product(least_squares.as_ref(), directions.as_ref()), directions })
    }

    /// The coefficients of rank H, features by outputs. Beyond M they are those of least squares.
    pub fn coefficients(&self, n_hidden: usize) -> Mat<f64> {
        let rank = n_hidden.min(self.directions.ncols());
        product(self.scores.subcols(0, rank), self.directions.subcols(0, rank).transpose())
    }
}
