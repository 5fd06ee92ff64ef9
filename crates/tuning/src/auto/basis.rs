//! A first layer, and the principal directions of the inputs behind it.

use std::sync::Arc;

use faer::{Mat, MatRef};
use twolayer_linalg::{
    Eigen, Svd, copy, gram, multiply_add, product, scale_columns, scale_rows, symmetric_eigen,
    thin_svd,
};

use super::study::{Fold, Sample};
use crate::error::Result;

/// Eigenvalues of a Gram matrix below this share of the largest are mostly rounding.
pub(super) const LEAST_EIGENVALUE: f64 = 1e-12;

/// A square first layer W, applied in place to standardised inputs.
pub(super) trait Layer: Send + Sync {
    /// `X ← XWᵀ`.
    fn forward(&self, x: &mut Mat<f64>);
    /// `B ← WᵀB`.
    fn backward(&self, coefficients: &mut Mat<f64>);
}

/// `W = diag(weights)`.
pub(super) struct Diagonal(pub(super) Vec<f64>);

impl Layer for Diagonal {
    fn forward(&self, x: &mut Mat<f64>) {
        scale_columns(x.as_mut(), &self.0);
    }

    fn backward(&self, coefficients: &mut Mat<f64>) {
        scale_rows(coefficients.as_mut(), &self.0);
    }
}

/// `XWᵀ = U diag(√values) Vᵀ`, from the smaller Gram matrix.
pub(super) struct Basis {
    layer: Arc<dyn Layer>,
    pub(super) values: Vec<f64>,
    /// U.
    pub(super) left: Mat<f64>,
    /// `V diag(1/√values)`. On wide data it would be as large as X, and is not formed.
    right: Option<Mat<f64>>,
}

impl Basis {
    pub(super) fn new(sample: &Sample, layer: Arc<dyn Layer>) -> Result<Self> {
        Ok(Self::with_hidden(sample, layer)?.0)
    }

    /// Also returns `XWᵀ`.
    fn with_hidden(sample: &Sample, layer: Arc<dyn Layer>) -> Result<(Self, Mat<f64>)> {
        let mut hidden = copy(sample.x.as_ref());
        layer.forward(&mut hidden);
        let (wide, mut exact_left) = (hidden.ncols() > hidden.nrows(), None);
        let moments = gram(if wide { hidden.transpose() } else { hidden.as_ref() });
        let Eigen { mut values, mut vectors } = symmetric_eigen(moments.as_ref())?;
        let mut rank = count_above(&values, LEAST_EIGENVALUE * values[0]);
        let sizes: Vec<f64> = moments.diagonal().column_vector().iter().copied().collect();
        if !wide
            && rank
                < count_above(&sizes, 1e3 * LEAST_EIGENVALUE * values[0])
                    .min(sample.freedom as usize)
        {
            // Inputs of like size nearly cancel, and their difference may be what matters.
            let Svd { mut left, values: roots, right } = thin_svd(hidden.as_ref())?;
            (values, vectors) = (roots.iter().map(|root| root * root).collect(), right);
            rank = count_above(&values, LEAST_EIGENVALUE.powf(1.75) * values[0]);
            left.truncate(left.nrows(), rank);
            exact_left = Some(left);
        }
        values.truncate(rank);
        vectors.truncate(vectors.nrows(), rank);
        if wide {
            return Ok((Self { layer, values, left: vectors, right: None }, hidden));
        }
        scale_columns(
            vectors.as_mut(),
            &values.iter().map(|value| value.sqrt().recip()).collect::<Vec<_>>(),
        );
        let left = exact_left.unwrap_or_else(|| product(hidden.as_ref(), vectors.as_ref()));
        Ok((Self { layer, values, left, right: Some(vectors) }, hidden))
    }

    /// `UᵀY`.
    pub(super) fn coordinates(&self, y: MatRef<'_, f64>) -> Mat<f64> {
        product(self.left.transpose(), y)
    }

    /// The least-norm coefficients of the inputs whose fitted values are `U · coordinates`.
    pub(super) fn coefficients(&self, sample: &Sample, mut coordinates: Mat<f64>) -> Mat<f64> {
        let mut coefficients = match &self.right {
            Some(right) => product(right.as_ref(), coordinates.as_ref()),
            None => {
                scale_rows(coordinates.as_mut(), &self.inverse_values());
                let dual = product(self.left.as_ref(), coordinates.as_ref());
                // (XWᵀ)ᵀA = W(XᵀA), and `forward` applies W to rows.
                let mut transposed = product(dual.transpose(), sample.x.as_ref());
                self.layer.forward(&mut transposed);
                copy(transposed.transpose())
            }
        };
        self.layer.backward(&mut coefficients);
        coefficients
    }

    fn inverse_values(&self) -> Vec<f64> {
        self.values.iter().map(|value| value.recip()).collect()
    }
}

/// Inputs that are constant within a fold leave only the rounding of their centring, which never counts.
fn count_above(values: &[f64], floor: f64) -> usize {
    values.iter().filter(|&&value| value > floor.max(1e-24)).count()
}

/// A fold in a basis. Shrinking each direction by h predicts `reach · diag(h) · coordinates`.
pub(super) struct Projection {
    pub(super) values: Vec<f64>,
    pub(super) coordinates: Mat<f64>,
    pub(super) reach: Mat<f64>,
    pub(super) test_y: Mat<f64>,
}

impl Projection {
    pub(super) fn new(fold: &Fold, layer: Arc<dyn Layer>) -> Result<Self> {
        Ok(Self::with_basis(fold, layer)?.0)
    }

    /// Also returns the basis, which on tall data is as large as X.
    pub(super) fn with_basis(fold: &Fold, layer: Arc<dyn Layer>) -> Result<(Self, Basis)> {
        let (basis, hidden) = Basis::with_hidden(&fold.training, layer)?;
        let mut test_hidden = fold.test_x.clone();
        basis.layer.forward(&mut test_hidden);
        let reach = match &basis.right {
            Some(right) => product(test_hidden.as_ref(), right.as_ref()),
            None => {
                let kernel = product(test_hidden.as_ref(), hidden.transpose());
                let mut reach = product(kernel.as_ref(), basis.left.as_ref());
                scale_columns(reach.as_mut(), &basis.inverse_values());
                reach
            }
        };
        let coordinates = basis.coordinates(fold.training.y.as_ref());
        Ok((
            Self { values: basis.values.clone(), coordinates, reach, test_y: fold.test_y.clone() },
            basis,
        ))
    }

    /// The held-out residuals of the fit whose fitted values are `U · shrunk`.
    pub(super) fn residuals(&self, shrunk: MatRef<'_, f64>) -> Mat<f64> {
        let mut residuals = self.test_y.clone();
        multiply_add(residuals.as_mut(), self.reach.as_ref(), shrunk, -1.0);
        residuals
    }
}
