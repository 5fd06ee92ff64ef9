use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};
use twolayer_linalg::{
    Cholesky, column, column_mut, dot, multiply_into, product, scale_columns, scale_rows,
    symmetric_product_into, zeros,
};
use twolayer_spectral::Design;

use crate::CriterionError;
use crate::error::check_shape;

/// The two constants in R.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Regularization {
    /// λ > 0, the ridge penalty on the second layer.
    pub penalty: f64,
    /// σ′² ≥ 0, the price of one degree of freedom.
    pub dof_weight: f64,
}

impl Regularization {
    pub(crate) fn check(self) -> Result<Self, CriterionError> {
        if !(self.penalty > 0.0 && self.penalty.is_finite()) {
            return Err(CriterionError::Penalty(self.penalty));
        }
        if !(self.dof_weight >= 0.0 && self.dof_weight.is_finite()) {
            return Err(CriterionError::DofWeight(self.dof_weight));
        }
        Ok(self)
    }
}

/// R as a function of `Z = WV`, where `X = UDVᵀ` has rank r. Z has r columns and any number of rows.
///
/// ```text
/// c = D/√(nλ),   G = (I + c ZᵀZ c)⁻¹,   S = YYᵀ/m,   C = UᵀSU − σ′² I
/// R = (tr S − tr C + tr GC)/n,          ∂R/∂Z = −(2/n) Z c G C G c
/// ```
///
/// Evaluations allocate nothing, and their cost does not depend on the number of outputs.
pub struct RowSpaceCriterion {
    pub(crate) n_samples: f64,
    /// c.
    gains: Vec<f64>,
    /// C.
    pub(crate) excess: Mat<f64>,
    /// tr S.
    pub(crate) total: f64,
    cholesky: Cholesky,
    /// G, at the last point evaluated.
    resolvent: Mat<f64>,
    work: [Mat<f64>; 2],
}

impl RowSpaceCriterion {
    /// Reduces the data to r × r matrices.
    ///
    /// # Errors
    /// If `y` does not suit the design, or a constant is out of range.
    pub fn new(
        design: &Design,
        y: MatRef<'_, f64>,
        regularization: Regularization,
    ) -> Result<Self, CriterionError> {
        let Regularization { penalty, dof_weight } = regularization.check()?;
        let (outputs, svd) = (design.outputs(y)?.values, design.svd()?);
        let (n, m, rank) = (design.n_samples() as f64, y.ncols() as f64, svd.values.len());
        let coordinates = product(svd.left.transpose(), outputs.as_ref());
        let mut excess = zeros(rank, rank);
        symmetric_product_into(excess.as_mut(), coordinates.as_ref(), coordinates.transpose());
        excess *= faer::Scale(m.recip());
        (0..rank).for_each(|j| excess[(j, j)] -= dof_weight);
        Ok(Self {
            n_samples: n,
            gains: svd.values.iter().map(|s| s / (n * penalty).sqrt()).collect(),
            excess,
            total: outputs.squared_norm_l2() / m,
            cholesky: Cholesky::with_size(rank),
            resolvent: zeros(rank, rank),
            work: [zeros(rank, rank), zeros(rank, rank)],
        })
    }

    /// R at Z.
    ///
    /// # Errors
    /// If Z does not have r columns or is not finite.
    pub fn value(&mut self, z: MatRef<'_, f64>) -> Result<f64, CriterionError> {
        let (gains, rank) = (&self.gains, self.gains.len());
        check_shape("Z", z, (z.nrows(), rank))?;
        self.cholesky.refactor(|mut matrix| {
            symmetric_product_into(matrix.rb_mut(), z.transpose(), z);
            scale_rows(matrix.rb_mut(), gains);
            scale_columns(matrix.rb_mut(), gains);
            (0..rank).for_each(|j| matrix[(j, j)] += 1.0);
        })?;
        self.cholesky.invert_into(self.resolvent.as_mut());
        let explained =
            |j| self.excess[(j, j)] - dot(column(&self.resolvent, j), column(&self.excess, j));
        Ok((self.total - (0..rank).map(explained).sum::<f64>()) / self.n_samples)
    }

    /// Returns R at Z, and writes ∂R/∂Z.
    ///
    /// # Errors
    /// As [`RowSpaceCriterion::value`], or if the gradient has another shape than Z.
    pub fn evaluate(
        &mut self,
        z: MatRef<'_, f64>,
        gradient: MatMut<'_, f64>,
    ) -> Result<f64, CriterionError> {
        check_shape("the gradient", gradient.rb(), z.shape())?;
        let value = self.value(z)?;
        let [half, sandwich] = &mut self.work;
        multiply_into(half.as_mut(), self.resolvent.as_ref(), self.excess.as_ref(), 1.0);
        symmetric_product_into(sandwich.as_mut(), half.as_ref(), self.resolvent.as_ref());
        for (j, right) in self.gains.iter().enumerate() {
            let entries = column_mut(sandwich, j).iter_mut().zip(&self.gains);
            entries.for_each(|(entry, left)| *entry *= left * right);
        }
        multiply_into(gradient, z, sandwich.as_ref(), -2.0 / self.n_samples);
        Ok(value)
    }

    /// `tr Σ̂(Σ̂ + λI)⁻¹ = r − tr G` at Z.
    ///
    /// # Errors
    /// As [`RowSpaceCriterion::value`].
    pub fn degrees_of_freedom(&mut self, z: MatRef<'_, f64>) -> Result<f64, CriterionError> {
        self.value(z)?;
        Ok(self.resolvent.diagonal().column_vector().iter().map(|g| 1.0 - g).sum())
    }

    /// The r × r matrix `D (D ZᵀZ D + nλI)⁻¹ D`, which takes the least-squares coefficients in the
    /// basis V to the A for which `ZA` is the second layer (Suzuki, eq. 2.1).
    ///
    /// # Errors
    /// As [`RowSpaceCriterion::value`].
    pub fn second_layer_map(&mut self, z: MatRef<'_, f64>) -> Result<Mat<f64>, CriterionError> {
        self.value(z)?;
        let mut map = self.resolvent.clone();
        scale_rows(map.as_mut(), &self.gains);
        scale_columns(map.as_mut(), &self.gains);
        Ok(map)
    }
}
