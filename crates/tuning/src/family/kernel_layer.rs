//! The layers in front of a kernel. Each round fits, averages the outer products of the fit's
//! gradients over rows and outputs to give M, and sets `W = M^¼`. `docs/nonlinear.md` explains it.

use std::sync::Arc;

use faer::{Mat, Scale};
use twolayer_estimators::GradientMoments;
use twolayer_linalg::{
    Cholesky, column_squares, copy, dot, lower_kernel, lower_product, product, scale_columns,
    scale_rows, scaled_columns, sketch_right_vectors, symmetric_eigen,
};

use crate::constants::{KERNEL_DISTANCE, KERNEL_OUTPUTS, KERNEL_POWER, KERNEL_ROUNDS};
use crate::error::Result;
use crate::monitor::Watch;

/// The share of its trace that makes the matrix of the rows' inner products definite.
const JITTER: f64 = 1e-12;

/// The factor that gives the kernel's typical distance to centred rows of this mean square.
pub(super) fn to_distance(mean_square: f64) -> f64 {
    if mean_square > 0.0 { KERNEL_DISTANCE / (2.0 * mean_square).sqrt() } else { 0.0 }
}

/// The centres behind the plain layer, and the first round, which both learned layers share.
pub(super) struct Rounds {
    inputs: Mat<f64>,
    /// The lower triangle of their inner products.
    products: Mat<f64>,
    y: Mat<f64>,
    penalties: Vec<f64>,
    moments: Arc<GradientMoments>,
}

impl Rounds {
    /// For centred inputs and outputs.
    pub(super) fn new(inputs: Mat<f64>, y: Mat<f64>, penalties: Vec<f64>) -> Result<Self> {
        let y = match y.ncols() > KERNEL_OUTPUTS {
            true => product(
                y.as_ref(),
                sketch_right_vectors(y.as_ref(), KERNEL_OUTPUTS, 1)?.vectors.as_ref(),
            ),
            false => y,
        };
        let products = lower_product(inputs.as_ref(), inputs.transpose());
        let moments = Arc::new(GradientMoments::new(products.clone(), y.as_ref(), &penalties)?);
        Ok(Self { inputs, products, y, penalties, moments })
    }

    /// Those of a round, whose hidden units have these inner products.
    fn moments(
        &self,
        round: usize,
        products: impl Fn() -> Mat<f64>,
    ) -> Result<Arc<GradientMoments>> {
        Ok(match round {
            0 => self.moments.clone(),
            _ => Arc::new(GradientMoments::new(products(), self.y.as_ref(), &self.penalties)?),
        })
    }

    /// The diagonal of W.
    pub(super) fn weights(&self, watch: &Watch<'_>) -> Result<Vec<f64>> {
        let (inputs, squares) = (self.inputs.as_ref(), column_squares(self.inputs.as_ref()));
        let mut metric = vec![1.0; inputs.ncols()];
        for round in 0..KERNEL_ROUNDS {
            watch.check()?;
            let moments = self.moments(round, || lower_kernel(inputs, &metric))?.diagonal(inputs);
            // The metric is W², and the gradients in the inputs are W times those in the hidden units.
            let learned =
                |(old, moment): (&f64, f64)| (old * old * moment).max(0.0).powf(2.0 * KERNEL_POWER);
            let next = Vec::from_iter(metric.iter().zip(moments).map(learned));
            let factor = to_distance(dot(&next, &squares) / inputs.nrows() as f64).powi(2);
            if factor > 0.0 {
                metric = next.into_iter().map(|entry| entry * factor).collect();
            }
        }
        Ok(metric.into_iter().map(f64::sqrt).collect())
    }

    /// W. M lies in the row space, so wide inputs X are replaced by the L with `LLᵀ = XXᵀ`, which
    /// is X in the orthonormal basis `XᵀL⁻ᵀ`.
    pub(super) fn rotation(&self, watch: &Watch<'_>) -> Result<Mat<f64>> {
        if self.inputs.ncols() <= self.inputs.nrows() {
            return self.rotation_of(&self.inputs, watch);
        }
        let trace = self.products.diagonal().column_vector().sum();
        let cholesky = Cholesky::shifted(self.products.as_ref(), JITTER * trace)?;
        let rotation = cholesky.unwhiten(self.rotation_of(&cholesky.lower(), watch)?);
        Ok(product(self.inputs.transpose(), rotation.as_ref()))
    }

    fn rotation_of(&self, scores: &Mat<f64>, watch: &Watch<'_>) -> Result<Mat<f64>> {
        // W = directions · diag(weights), with orthonormal directions.
        let (mut directions, mut weights) = (None::<Mat<f64>>, vec![1.0; scores.ncols()]);
        let mut hidden = scores.clone();
        for round in 0..KERNEL_ROUNDS {
            watch.check()?;
            let products = || lower_product(hidden.as_ref(), hidden.transpose());
            let mut moments = self.moments(round, products)?.matrix(hidden.as_ref());
            scale_rows(moments.as_mut(), &weights);
            scale_columns(moments.as_mut(), &weights);
            let eigen = symmetric_eigen(moments.as_ref())?;
            let real =
                eigen.values.iter().take_while(|&&value| value > 1e-12 * eigen.values[0].abs());
            let next: Vec<f64> = real.map(|value| value.powf(KERNEL_POWER)).collect();
            if next.is_empty() {
                break;
            }
            let turn = eigen.vectors.subcols(0, next.len());
            let turned = directions.map_or_else(|| copy(turn), |old| product(old.as_ref(), turn));
            hidden = product(scores.as_ref(), turned.as_ref());
            scale_columns(hidden.as_mut(), &next);
            let factor = to_distance(hidden.squared_norm_l2() / hidden.nrows() as f64);
            hidden *= Scale(factor);
            (directions, weights) =
                (Some(turned), next.into_iter().map(|weight| weight * factor).collect());
        }
        let directions = directions.unwrap_or_else(|| Mat::identity(weights.len(), weights.len()));
        Ok(scaled_columns(directions.as_ref(), &weights))
    }
}

#[cfg(test)]
mod tests {
    use faer::linalg::solvers::Solve;
    use twolayer_linalg::{gaussian, stream, zeros};
    use twolayer_spectral::Centred;

    use super::*;

    /// W² after the rounds as the docs state them, with each gradient summed term by term.
    fn literal_metric(x: &Mat<f64>, y: &Mat<f64>, penalty: f64, is_diagonal: bool) -> Mat<f64> {
        let ((n, d), mut metric) = (x.shape(), Mat::<f64>::identity(x.ncols(), x.ncols()));
        for _ in 0..KERNEL_ROUNDS {
            let apart = |i: usize, j: usize| x.row(j) - x.row(i);
            let r =
                Mat::from_fn(n, n, |i, j| (apart(i, j) * &metric * apart(i, j).transpose()).sqrt());
            let entry = |i, j| (1.0 + r[(i, j)]) * (-r[(i, j)]).exp() + f64::from(i == j) * penalty;
            let (duals, mut moments) =
                (Mat::from_fn(n, n, entry).partial_piv_lu().solve(y), zeros(d, d));
            for (i, duals) in (0..n).flat_map(|i| duals.col_iter().map(move |duals| (i, duals))) {
                let term = |j: usize| apart(i, j) * Scale(duals[j] * (-r[(i, j)]).exp());
                let gradient = (1..n).fold(term(0), |sum, j| sum + term(j)) * &metric;
                moments += gradient.transpose() * &gradient;
            }
            let kept = |a, b| if is_diagonal && a != b { 0.0 } else { moments[(a, b)] };
            let eigen = Mat::from_fn(d, d, kept).self_adjoint_eigen(faer::Side::Lower).unwrap();
            let roots = Vec::from_iter(eigen.S().column_vector().iter().map(|e| e.max(0.0).sqrt()));
            metric = scaled_columns(eigen.U(), &roots) * eigen.U().transpose();
            let mean_square =
                (x * &metric * x.transpose()).diagonal().column_vector().sum() / n as f64;
            metric *= Scale(KERNEL_DISTANCE.powi(2) / (2.0 * mean_square));
        }
        metric
    }

    #[test]
    fn both_layers_follow_the_rounds_on_tall_and_wide_rows() {
        let watch = Watch::new(crate::UNWATCHED);
        // The last has more outputs than are used, but they have no more components.
        for (n, d, m) in [(40, 5, 2), (14, 30, 3), (30, 6, 3 * KERNEL_OUTPUTS)] {
            let draw = |rows, columns, key| gaussian(rows, columns, &mut stream(0, key));
            let x = Centred::new(draw(n, d, 0).as_ref()).values * Scale(0.4 / (d as f64).sqrt());
            let waves = Mat::from_fn(n, 3, |i, k| (9.0 * x[(i, k)]).sin() + x[(i, 0)] * x[(i, 1)]);
            let y = Centred::new((waves * draw(3, m, 1)).as_ref()).values;
            let start = Rounds::new(x.clone(), y.clone(), vec![1e-3; n]).unwrap();
            let weights =
                scaled_columns(Mat::identity(d, d).as_ref(), &start.weights(&watch).unwrap());
            for (layer, is_diagonal) in [(weights, true), (start.rotation(&watch).unwrap(), false)]
            {
                let expected = literal_metric(&x, &y, 1e-3, is_diagonal);
                let error = (&layer * layer.transpose() - &expected).norm_l2() / expected.norm_l2();
                assert!(error < 1e-5, "{n} × {d}, diagonal {is_diagonal}: {error}");
            }
        }
    }
}
