use faer::reborrow::Reborrow;
use faer::{Mat, MatMut, MatRef, Scale};
use twolayer_linalg::{column, column_mut, gram, product, zeros};
use twolayer_spectral::Design;

use crate::CriterionError;
use crate::error::check_shape;

/// Half the mean squared error of the network `x ↦ BAx`, from sufficient statistics.
///
/// A point holds both layers as `[Aᵀ; B]`: L + M rows, and a column for each hidden unit.
///
/// ```text
/// S = XᵀX/N,   R = YᵀX/N,   loss = ‖Y − XAᵀBᵀ‖²/(2N)
/// ∂/∂A = −Bᵀ(R − BAS),      ∂/∂B = −(R − BAS)Aᵀ
/// ```
#[derive(Debug, Clone)]
pub struct NetworkLoss {
    /// S, L × L.
    input_moments: Mat<f64>,
    /// Rᵀ, L × M.
    cross_moments: Mat<f64>,
    /// ‖Y‖²/N.
    output_moment: f64,
    /// SAᵀ.
    whitened: Mat<f64>,
    /// (BAS − R)ᵀ.
    mismatch: Mat<f64>,
    point: Mat<f64>,
}

impl NetworkLoss {
    /// Reduces the data to their second moments, for a network with `n_hidden` hidden units.
    ///
    /// # Errors
    /// If `y` does not suit the design.
    pub fn new(design: &Design, y: MatRef<'_, f64>, n_hidden: usize) -> Result<Self, CriterionError> {
        let (x, y) = (design.inputs(), design.outputs(y)?.values);
        let per_sample = (x.nrows() as f64).recip();
        Ok(Self {
            input_moments: gram(x) * Scale(per_sample),
            cross_moments: product(x.transpose(), y.as_ref()) * Scale(per_sample),
            output_moment: y.squared_norm_l2() * per_sample,
            whitened: zeros(x.ncols(), n_hidden),
            mismatch: zeros(x.ncols(), y.ncols()),
            point: zeros(x.ncols() + y.ncols(), n_hidden),
        })
    }

    /// Returns the loss at `point` and writes its gradient, without allocating.
    ///
    /// # Errors
    /// If either matrix is not (L + M) × H.
    pub fn evaluate(
        &mut self,
        point: MatRef<'_, f64>,
        gradient: MatMut<'_, f64>,
    ) -> Result<f64, CriterionError> {
        check_shape("the point", point, self.point.shape())?;
        check_shape("the gradient", gradient.rb(), self.point.shape())?;
        let n_features = self.input_moments.nrows();
        let (first, second) = point.split_at_row(n_features);
        let (first_slope, second_slope) = gradient.split_at_row_mut(n_features);

        twolayer_linalg::multiply_into(self.whitened.as_mut(), self.input_moments.as_ref(), first, 1.0);
        twolayer_linalg::multiply_into(self.mismatch.as_mut(), self.whitened.as_ref(), second.transpose(), 1.0);
        let mut loss = self.output_moment;
        for k in 0..second.nrows() {
            let cross = column(&self.cross_moments, k);
            for (i, (entry, cross)) in column_mut(&mut self.mismatch, k).iter_mut().zip(cross).enumerate() {
                *entry -= cross;
                let weight: f64 = (0..first.ncols()).map(|h| first[(i, h)] * second[(k, h)]).sum();
                loss += weight * (*entry - cross);
            }
        }
        twolayer_linalg::multiply_into(first_slope, self.mismatch.as_ref(), second, 1.0);
        twolayer_linalg::multiply_into(second_slope, self.mismatch.transpose(), first, 1.0);
        Ok(loss / 2.0)
    }
}
