use faer::{Mat, MatRef};
use twolayer_linalg::{copy, gram, product, scale_rows};

use crate::error::check_matrix;
use crate::{DataError, Spectrum};

/// `Σ = Q diag(spectrum) Qᵀ`, where Q is the identity unless a basis is given.
#[derive(Debug, Clone)]
pub struct Covariance {
    standard_deviations: Vec<f64>,
    basis: Option<Mat<f64>>,
}

impl Covariance {
    /// A diagonal covariance.
    ///
    /// # Errors
    /// If the spectrum is too long to write out.
    pub fn diagonal(spectrum: &Spectrum) -> Result<Self, DataError> {
        let standard_deviations = spectrum.values()?.into_iter().map(f64::sqrt).collect();
        Ok(Self { standard_deviations, basis: None })
    }

    /// A covariance whose eigenvectors are the columns of `basis`.
    ///
    /// # Errors
    /// If the basis is not an orthogonal matrix of the spectrum's dimension.
    pub fn in_basis(spectrum: &Spectrum, basis: Mat<f64>) -> Result<Self, DataError> {
        Self::diagonal(spectrum)?.rotated(basis.as_ref())
    }

    /// `QΣQᵀ`.
    pub(crate) fn rotated(&self, rotation: MatRef<'_, f64>) -> Result<Self, DataError> {
        let d = self.dimension();
        check_matrix("the basis", rotation, (d, d))?;
        let defect = (gram(rotation) - Mat::<f64>::identity(d, d)).norm_max();
        if defect > 1e-8 {
            return Err(DataError::NotOrthogonal(defect));
        }
        let basis = match &self.basis {
            Some(basis) => product(rotation, basis.as_ref()),
            None => copy(rotation),
        };
        Ok(Self { standard_deviations: self.standard_deviations.clone(), basis: Some(basis) })
    }

    /// d.
    pub fn dimension(&self) -> usize {
        self.standard_deviations.len()
    }

    /// The spectrum, written out.
    pub fn eigenvalues(&self) -> Vec<f64> {
        self.standard_deviations.iter().map(|deviation| deviation * deviation).collect()
    }

    /// Σ as a dense matrix.
    pub fn matrix(&self) -> Mat<f64> {
        let d = self.dimension();
        gram(self.colour(Mat::identity(d, d)).transpose())
    }

    /// Turns columns of identity covariance into columns of covariance Σ.
    pub(crate) fn colour(&self, mut white: Mat<f64>) -> Mat<f64> {
        scale_rows(white.as_mut(), &self.standard_deviations);
        match &self.basis {
            Some(basis) => product(basis.as_ref(), white.as_ref()),
            None => white,
        }
    }

    /// Turns rows of identity covariance into rows of covariance Σ.
    pub(crate) fn colour_rows(&self, mut white: Mat<f64>) -> Mat<f64> {
        twolayer_linalg::scale_columns(white.as_mut(), &self.standard_deviations);
        match &self.basis {
            Some(basis) => product(white.as_ref(), basis.transpose()),
            None => white,
        }
    }

    /// The diagonal of `AᵀΣA`.
    pub(crate) fn squared_norms(&self, matrix: MatRef<'_, f64>) -> Vec<f64> {
        let mut rotated = match &self.basis {
            Some(basis) => product(basis.transpose(), matrix),
            None => copy(matrix),
        };
        scale_rows(rotated.as_mut(), &self.standard_deviations);
        rotated.col_iter().map(|column| column.squared_norm_l2()).collect()
    }
}
