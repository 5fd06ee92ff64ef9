use faer::reborrow::Reborrow;
use faer::{Mat, MatMut, MatRef, Scale};
use twolayer_linalg::{gram, multiply_into, product, zeros};
use twolayer_spectral::Design;

use crate::CriterionError;
use crate::error::check_shape;

/// Half the mean squared error of the network `x ↦ BAx`, from sufficient statistics.
///
/// A point holds both layers as `[Aᵀ; B]`: L + M rows, and a column for each hidden unit.
///
/// ```text
/// S = XᵀX/N,   R = YᵀX/N,   loss = ‖Y − XAᵀBᵀ‖²/(2N)
/// ∂/∂A = BᵀB AS − BᵀR,      ∂/∂B = B ASAᵀ − RAᵀ
/// ```
#[derive(Debug, Clone)]
pub struct NetworkLoss {
    /// `[S; R]`, so that one product gives both SAᵀ and RAᵀ.
    moments: Mat<f64>,
    /// ‖Y‖²/N.
    output_moment: f64,
    /// `[SAᵀ; RAᵀ]`.
    projected: Mat<f64>,
    /// Rᵀ.
    cross_moments: Mat<f64>,
}

impl NetworkLoss {
    /// Reduces the data to their second moments, for a network with `n_hidden` hidden units.
    ///
    /// # Errors
    /// If `y` does not suit the design.
    pub fn new(
        design: &Design,
        y: MatRef<'_, f64>,
        n_hidden: usize,
    ) -> Result<Self, CriterionError> {
        let (x, y) = (design.inputs(), design.outputs(y)?.values);
        let (l, m, per_sample) = (x.ncols(), y.ncols(), (x.nrows() as f64).recip());
        let input_moments = gram(x) * Scale(per_sample);
        let cross_moments = product(x.transpose(), y.as_ref()) * Scale(per_sample);
        let stacked = |i, j| if i < l { input_moments[(i, j)] } else { cross_moments[(j, i - l)] };
        Ok(Self {
            moments: Mat::from_fn(l + m, l, stacked),
            output_moment: y.squared_norm_l2() * per_sample,
            projected: zeros(l + m, n_hidden),
            cross_moments,
        })
    }

    /// Returns the loss at `point` and writes its gradient, without allocating.
    ///
    /// # Errors
    /// If either matrix is not (L + M) × H.
    pub fn evaluate(
        &mut self,
        point: MatRef<'_, f64>,
        mut gradient: MatMut<'_, f64>,
    ) -> Result<f64, CriterionError> {
        check_shape("the point", point, self.projected.shape())?;
        check_shape("the gradient", gradient.rb(), self.projected.shape())?;
        let (l, m) = self.cross_moments.shape();
        multiply_into(self.projected.as_mut(), self.moments.as_ref(), point.subrows(0, l), 1.0);

        // Networks are small and are stepped millions of times, so the rest is done in one sweep.
        let mut twice_loss = self.output_moment;
        for h in 0..point.ncols() {
            let projected = self.projected.col_as_slice(h);
            for i in 0..l {
                gradient[(i, h)] =
                    -(0..m).map(|k| self.cross_moments[(i, k)] * point[(l + k, h)]).sum::<f64>();
            }
            for k in l..l + m {
                gradient[(k, h)] = -projected[k];
                twice_loss -= 2.0 * point[(k, h)] * projected[k];
            }
            for g in 0..point.ncols() {
                let other = self.projected.col_as_slice(g);
                let inputs: f64 = (0..l).map(|i| point[(i, h)] * other[i]).sum();
                let outputs: f64 = (l..l + m).map(|k| point[(k, h)] * point[(k, g)]).sum();
                (0..l).for_each(|i| gradient[(i, h)] += outputs * other[i]);
                (l..l + m).for_each(|k| gradient[(k, h)] += inputs * point[(k, g)]);
                twice_loss += inputs * outputs;
            }
        }
        Ok(twice_loss / 2.0)
    }
}
