use faer::{Mat, MatRef};
use twolayer_linalg::{check_finite, product, symmetric_eigenvalues, zeros};
use twolayer_spectral::Design;

use crate::error::check_shape;
use crate::{CriterionError, Regularization, RowSpaceCriterion};

/// R(W) of Suzuki, section 3.1, for a first layer W with d columns and any number of rows.
pub struct Criterion {
    row_space: RowSpaceCriterion,
    /// What takes W to Z.
    basis: Mat<f64>,
}

/// The greatest lower bound of R over all W.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Infimum {
    /// inf R.
    pub value: f64,
    /// The number of directions along which W must diverge to approach it. The estimator then
    /// tends to reduced-rank least squares of this rank.
    pub n_hidden: usize,
}

impl Criterion {
    /// The criterion for these data.
    ///
    /// # Errors
    /// If `y` does not suit the design, or a constant is out of range.
    pub fn new(
        design: &Design,
        y: MatRef<'_, f64>,
        regularization: Regularization,
    ) -> Result<Self, CriterionError> {
        let row_space = RowSpaceCriterion::new(design, y, regularization)?;
        Ok(Self { basis: row_space.basis(design.svd()?.right.as_ref()), row_space })
    }

    /// R(W).
    ///
    /// # Errors
    /// If W does not have d columns or is not finite.
    pub fn value(&mut self, first_layer: MatRef<'_, f64>) -> Result<f64, CriterionError> {
        let z = self.project(first_layer)?;
        self.row_space.value(z.as_ref())
    }

    /// R(W) and ∇R(W).
    ///
    /// # Errors
    /// As [`Criterion::value`].
    pub fn value_and_gradient(
        &mut self,
        first_layer: MatRef<'_, f64>,
    ) -> Result<(f64, Mat<f64>), CriterionError> {
        let z = self.project(first_layer)?;
        let mut gradient = zeros(z.nrows(), z.ncols());
        let value = self.row_space.evaluate(z.as_ref(), gradient.as_mut())?;
        Ok((value, product(gradient.as_ref(), self.basis.transpose())))
    }

    /// `tr Σ̂(Σ̂ + λI)⁻¹`, with `Σ̂ = WXᵀXWᵀ/n`.
    ///
    /// # Errors
    /// As [`Criterion::value`].
    pub fn degrees_of_freedom(
        &mut self,
        first_layer: MatRef<'_, f64>,
    ) -> Result<f64, CriterionError> {
        let z = self.project(first_layer)?;
        self.row_space.degrees_of_freedom(z.as_ref())
    }

    /// The infimum, which the paper leaves open. R is linear in G, and 0 ≺ G ⪯ I, so
    ///
    /// ```text
    /// inf R = (tr S − Σⱼ max(sⱼ − σ′², 0))/n,   sⱼ the eigenvalues of UᵀSU
    /// ```
    ///
    /// # Errors
    /// If the eigenvalues do not converge.
    pub fn infimum(&self) -> Result<Infimum, CriterionError> {
        let mut excesses = symmetric_eigenvalues(self.row_space.excess.as_ref())?;
        excesses.retain(|&excess| excess > 0.0);
        let value =
            (self.row_space.total - excesses.iter().sum::<f64>()) / self.row_space.n_samples;
        Ok(Infimum { value, n_hidden: excesses.len() })
    }

    fn project(&self, first_layer: MatRef<'_, f64>) -> Result<Mat<f64>, CriterionError> {
        check_shape("the first layer", first_layer, (first_layer.nrows(), self.basis.nrows()))?;
        check_finite(first_layer)?;
        Ok(product(first_layer, self.basis.as_ref()))
    }
}
