use faer::reborrow::Reborrow;
use faer::{Mat, MatMut, MatRef, Scale};
use twolayer_linalg::{
    Cholesky, Eigen, MAX_BLOCK_CONDITION, add_lower_gram, column, column_dots, column_mut, copy,
    dot, gram, invert_by_blocks, multiply_into, product, scale_rows, symmetric_eigen,
    symmetric_product_into, zeros,
};
use twolayer_spectral::Design;

use crate::error::check_shape;
use crate::{CriterionError, Regularization};

/// Turning the basis pays from this rank on, and mixes directions that differ by up to this factor.
const MIN_TURNED_RANK: usize = 128;
const MAX_TURNED_CONDITION: f64 = 1e3;

/// R as a function of `Z = WVQ`, where `X = UDVᵀ` has rank r and VQ is
/// [`RowSpaceCriterion::basis`]. Z has r columns and any number of rows.
///
/// ```text
/// c = D/√(nλ),   S = YYᵀ/m,   C = UᵀSU − σ′² I,   E = Qᵀc⁻¹C c⁻¹Q,   H = (Qᵀc⁻²Q + ZᵀZ)⁻¹
/// R = (tr S − tr C + tr HE)/n,        ∂R/∂Z = −(2/n) Z H E H
/// ```
///
/// Q is orthogonal, so Langevin's noise keeps its law. On large, well-conditioned designs it makes
/// E diagonal, which saves a fifth of the work; otherwise it is the identity. Evaluations allocate
/// no matrix, and their cost does not depend on the number of outputs.
pub struct RowSpaceCriterion {
    pub(crate) n_samples: f64,
    /// C.
    pub(crate) excess: Mat<f64>,
    /// tr S.
    pub(crate) total: f64,
    /// Q and the diagonal of E, unless Q is the identity.
    turned: Option<Eigen>,
    /// `Qᵀc⁻²Q`.
    prior: Mat<f64>,
    /// Up to this ‖Z‖², H is certain to be conditioned well enough for the faster inverse.
    max_fast_size: f64,
    /// `c⁻¹C c⁻¹`.
    scaled_excess: Mat<f64>,
    cholesky: Cholesky,
    /// H, at the last point evaluated.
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
        let mut excess =
            gram(product(outputs.transpose(), svd.left.as_ref()).as_ref()) * Scale(m.recip());
        (0..rank).for_each(|j| excess[(j, j)] -= dof_weight);
        let inverse_gains: Vec<f64> = svd.values.iter().map(|s| (n * penalty).sqrt() / s).collect();
        let scaled_excess =
            Mat::from_fn(rank, rank, |i, j| inverse_gains[i] * excess[(i, j)] * inverse_gains[j]);
        if !scaled_excess.is_all_finite() {
            return Err(CriterionError::Penalty(penalty));
        }
        let turn =
            rank >= MIN_TURNED_RANK && svd.values[0] < MAX_TURNED_CONDITION * svd.values[rank - 1];
        let turned = turn.then(|| symmetric_eigen(scaled_excess.as_ref())).transpose()?;
        let mut root = turned
            .as_ref()
            .map_or_else(|| Mat::identity(rank, rank), |eigen| eigen.vectors.clone());
        scale_rows(root.as_mut(), &inverse_gains);
        let [least, greatest] = [inverse_gains.first(), inverse_gains.last()]
            .map(|gain| gain.map_or(0.0, |gain| gain * gain));
        Ok(Self {
            n_samples: n,
            excess,
            total: outputs.squared_norm_l2() / m,
            turned,
            prior: gram(root.as_ref()),
            max_fast_size: MAX_BLOCK_CONDITION * least - greatest,
            scaled_excess,
            cholesky: Cholesky::with_size(rank),
            resolvent: zeros(rank, rank),
            work: [zeros(rank, rank), zeros(rank, rank)],
        })
    }

    /// `matrix · Q`. Of the design's V, this is the orthonormal basis that takes W to Z.
    ///
    /// # Panics
    /// If the matrix does not have r columns.
    pub fn basis(&self, matrix: MatRef<'_, f64>) -> Mat<f64> {
        assert_eq!(matrix.ncols(), self.prior.nrows());
        self.turned
            .as_ref()
            .map_or_else(|| copy(matrix), |eigen| product(matrix, eigen.vectors.as_ref()))
    }

    /// R at Z.
    ///
    /// # Errors
    /// If Z does not have r columns or is not finite.
    pub fn value(&mut self, z: MatRef<'_, f64>) -> Result<f64, CriterionError> {
        let rank = self.prior.nrows();
        check_shape("Z", z, (z.nrows(), rank))?;
        let write_precision = |mut matrix: MatMut<'_, f64>| {
            matrix.copy_from(&self.prior);
            add_lower_gram(matrix, z);
        };
        if z.squared_norm_l2() < self.max_fast_size {
            write_precision(self.resolvent.as_mut());
            invert_by_blocks(self.resolvent.as_mut(), self.work[0].as_mut())?;
        } else {
            self.cholesky.refactor(write_precision)?;
            self.cholesky.invert_into(self.resolvent.as_mut());
        }
        let remaining = |j: usize| match &self.turned {
            Some(eigen) => self.resolvent[(j, j)] * eigen.values[j],
            None => dot(column(&self.resolvent, j), column(&self.scaled_excess, j)),
        };
        let explained: f64 = (0..rank).map(|j| self.excess[(j, j)] - remaining(j)).sum();
        Ok((self.total - explained) / self.n_samples)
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
        match &self.turned {
            Some(eigen) => {
                for j in 0..half.ncols() {
                    let entries = column_mut(half, j).iter_mut().zip(column(&self.resolvent, j));
                    entries.zip(&eigen.values).for_each(|((to, from), by)| *to = by * from);
                }
            }
            None => multiply_into(
                half.as_mut(),
                self.scaled_excess.as_ref(),
                self.resolvent.as_ref(),
                1.0,
            ),
        }
        // As (EH)ᵀH, since a triangular product is fastest with its left factor transposed.
        symmetric_product_into(sandwich.as_mut(), half.transpose(), self.resolvent.as_ref());
        multiply_into(gradient, z, sandwich.as_ref(), -2.0 / self.n_samples);
        Ok(value)
    }

    /// `tr Σ̂(Σ̂ + λI)⁻¹ = r − tr HQᵀc⁻²Q` at Z.
    ///
    /// # Errors
    /// As [`RowSpaceCriterion::value`].
    pub fn degrees_of_freedom(&mut self, z: MatRef<'_, f64>) -> Result<f64, CriterionError> {
        self.value(z)?;
        Ok(column_dots(self.resolvent.as_ref(), self.prior.as_ref())
            .iter()
            .map(|unused| 1.0 - unused)
            .sum())
    }

    /// H, which takes the least-squares coefficients in the basis VQ to the A for which `ZA` is the
    /// second layer (Suzuki, eq. 2.1).
    ///
    /// # Errors
    /// As [`RowSpaceCriterion::value`].
    pub fn second_layer_map(&mut self, z: MatRef<'_, f64>) -> Result<Mat<f64>, CriterionError> {
        self.value(z)?;
        Ok(self.resolvent.clone())
    }
}
