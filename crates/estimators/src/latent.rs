//! Least squares on a few latent scores.

use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{
    compress_columns, leading_right_vector, multiply_add, product, scale_rows, scaled_rows, zeros,
};
use twolayer_spectral::Design;

use crate::{Estimator, FitError, LinearModel};

/// Partial least squares: the fit that NIPALS converges to, for one output or many.
///
/// Each weight vector is the direction of X that covaries most with Y, once the earlier scores are
/// projected out.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pls {
    /// The number of components.
    pub n_hidden: usize,
}

/// Principal-component regression: least squares on the strongest directions of X.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Pcr {
    /// The number of components.
    pub n_hidden: usize,
}

impl Pls {
    /// The orthonormal scores T in the basis U, from the coordinates `UᵀY`. The first h columns are
    /// those of rank h. There are fewer than H if fewer give the least-squares fit.
    ///
    /// # Errors
    /// If a decomposition fails.
    pub fn scores(
        self,
        design: &Design,
        coordinates: MatRef<'_, f64>,
    ) -> Result<Mat<f64>, FitError> {
        let values = design.singular_values()?;
        let values: Vec<f64> = values.iter().map(|value| value / values[0]).collect();
        let (mut rest, mut scores) = (compress_columns(coordinates)?, zeros(values.len(), 0));
        rest *= Scale(rest.norm_max().max(f64::MIN_POSITIVE).recip());
        while scores.ncols() < self.n_hidden.min(values.len()) && rest.norm_max() > 1e-14 {
            let covariances = scaled_rows(rest.as_ref(), &values);
            let loadings = leading_right_vector(covariances.as_ref())?;
            let mut score = product(covariances.as_ref(), loadings.as_ref());
            scale_rows(score.as_mut(), &values);
            for _ in 0..2 {
                let along = product(scores.transpose(), score.as_ref());
                multiply_add(score.as_mut(), scores.as_ref(), along.as_ref(), -1.0);
            }
            if score.norm_l2() < f64::MIN_POSITIVE {
                break;
            }
            score *= Scale(score.norm_l2().recip());
            let along = product(score.transpose(), rest.as_ref());
            multiply_add(rest.as_mut(), score.as_ref(), along.as_ref(), -1.0);
            scores.resize_with(values.len(), scores.ncols() + 1, |i, _| score[(i, 0)]);
        }
        Ok(scores)
    }
}

impl Pcr {
    /// As [`Pls::scores`]. These do not depend on Y.
    ///
    /// # Errors
    /// If the decomposition fails.
    pub fn scores(self, design: &Design) -> Result<Mat<f64>, FitError> {
        let rank = design.singular_values()?.len();
        Ok(Mat::identity(rank, self.n_hidden.min(rank)))
    }
}

impl Estimator for Pls {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        on_scores(design, y, self.n_hidden, |coordinates| self.scores(design, coordinates))
    }
}

impl Estimator for Pcr {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        on_scores(design, y, self.n_hidden, |_| self.scores(design))
    }
}

fn on_scores(
    design: &Design,
    y: MatRef<'_, f64>,
    n_hidden: usize,
    scores: impl Fn(MatRef<'_, f64>) -> Result<Mat<f64>, FitError>,
) -> Result<LinearModel, FitError> {
    let (outputs, max) = (design.outputs(y)?, design.singular_values()?.len());
    if n_hidden > max {
        return Err(FitError::TooManyHiddenUnits { n_hidden, max });
    }
    let coordinates = product(design.left()?.transpose(), outputs.values.as_ref());
    let scores = scores(coordinates.as_ref())?;
    let second_layer = product(scores.transpose(), coordinates.as_ref());
    let coefficients =
        product(design.coefficients(scores.as_ref())?.as_ref(), second_layer.as_ref());
    LinearModel::on_design(design, coefficients, outputs.means)
}
