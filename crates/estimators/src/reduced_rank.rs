use faer::{Mat, MatRef};
use twolayer_linalg::{compress_columns, copy, product, scale_rows, thin_svd};
use twolayer_spectral::Design;

use crate::ridge::shifted_eigenvalues;
use crate::{Estimator, FitError, LinearModel};

/// The minimiser of `‖Y − XB‖²/n + λ‖B‖²` among matrices B of rank at most H.
///
/// At λ = 0 it is the maximum likelihood estimator of a linear network with H hidden units
/// (Fukumizu, Proposition 1): least squares, projected on the top H eigenvectors of
/// `YᵀX(XᵀX)⁻¹XᵀY`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct ReducedRank {
    /// H.
    pub n_hidden: usize,
    /// λ, as in [`Ridge`](crate::Ridge).
    pub penalty: f64,
}

/// The reduced-rank fits of every rank at one penalty. With `X = UDVᵀ`, the fit of rank H is
/// `V · inputs[:, ..H] · outputs[..H, :]`.
#[derive(Debug, Clone)]
pub struct Components {
    /// The input direction of each component in the basis V, strongest first.
    pub inputs: Mat<f64>,
    /// What each component adds to each output.
    pub outputs: Mat<f64>,
}

impl ReducedRank {
    /// The unpenalised estimator of rank H.
    pub fn new(n_hidden: usize) -> Self {
        Self { n_hidden, penalty: 0.0 }
    }

    /// Checks that the design admits these settings, and returns the largest rank that it admits.
    ///
    /// # Errors
    /// If the penalty is not admissible, or H exceeds the rank of least squares.
    pub fn check(&self, design: &Design, n_outputs: usize) -> Result<usize, FitError> {
        let (n_hidden, max) =
            (self.n_hidden, shifted_eigenvalues(design, self.penalty)?.len().min(n_outputs));
        if n_hidden <= max { Ok(max) } else { Err(FitError::TooManyHiddenUnits { n_hidden, max }) }
    }

    /// The first H components, or as many as exist, from the coordinates `UᵀY`.
    ///
    /// # Errors
    /// If the penalty is not admissible, or the coordinates do not have a row for each column of U.
    pub fn components(
        &self,
        design: &Design,
        coordinates: MatRef<'_, f64>,
    ) -> Result<Components, FitError> {
        let shifted = shifted_eigenvalues(design, self.penalty)?;
        crate::error::check_size("the number of coordinates", coordinates.nrows(), shifted.len())?;
        let inverse_roots: Vec<f64> = shifted.iter().map(|value| value.sqrt().recip()).collect();
        let singular_values = design.svd()?.values.iter();
        let weights: Vec<f64> =
            singular_values.zip(&inverse_roots).map(|(s, root)| s * root).collect();
        // The objective is ‖fitted − (D² + nλ)^½ VᵀB‖² plus a constant, so Eckart–Young applies.
        let mut fitted = copy(coordinates);
        scale_rows(fitted.as_mut(), &weights);
        let (rows, columns) = fitted.shape();
        let directions = match rows >= 100 && columns > 2 * rows {
            true => thin_svd(compress_columns(fitted.as_ref())?.as_ref())?.left,
            false => thin_svd(fitted.as_ref())?.left,
        };
        let mut inputs = copy(directions.subcols(0, self.n_hidden.min(directions.ncols())));
        let outputs = product(inputs.transpose(), fitted.as_ref());
        scale_rows(inputs.as_mut(), &inverse_roots);
        Ok(Components { inputs, outputs })
    }
}

impl Estimator for ReducedRank {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        let (centred, svd) = (design.outputs(y)?, design.svd()?);
        self.check(design, y.ncols())?;
        let coordinates = product(svd.left.transpose(), centred.values.as_ref());
        drop(centred.values);
        let Components { inputs, outputs } = self.components(design, coordinates.as_ref())?;
        let first_layer = product(svd.right.as_ref(), inputs.as_ref());
        LinearModel::on_design(
            design,
            product(first_layer.as_ref(), outputs.as_ref()),
            centred.means,
        )
    }
}
