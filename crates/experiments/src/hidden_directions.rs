//! Outputs that are smooth functions of three hidden directions, and a first layer trained on them.

use anyhow::Result;
use faer::{Mat, MatRef, Scale};
use twolayer_criterion::{Design, Kernel, KernelCriterion, Regularization};
use twolayer_estimators::{KernelLayer, KernelRidge};
use twolayer_linalg::{Stream, copy, gaussian, product, random_orthogonal};

pub(crate) const NOISE_VARIANCE: f64 = 0.04;
/// nλ of the layer that is trained on R.
pub(crate) const TOTAL_PENALTY: f64 = 0.1;
const FRESH_ROWS: usize = 1000;

/// Training rows, and fresh rows with their outputs before noise.
pub(crate) struct Draw {
    pub(crate) x: Mat<f64>,
    pub(crate) y: Mat<f64>,
    pub(crate) fresh: Mat<f64>,
    truth: Mat<f64>,
}

/// What training on R ends with.
pub(crate) struct Trained {
    pub(crate) risk: f64,
    /// R − σ².
    pub(crate) criterion: f64,
}

impl Draw {
    pub(crate) fn new(n_samples: usize, n_features: usize, rng: &mut Stream) -> Self {
        let directions = random_orthogonal(n_features, rng);
        let outputs = |x: &Mat<f64>| {
            let z = product(x.as_ref(), directions.subcols(0, 3));
            Mat::from_fn(x.nrows(), 3, |i, j| {
                let [a, b, c] = [0, 1, 2].map(|k| z[(i, k)]);
                match j {
                    0 => (1.5 * a).sin() + 0.5 * b * c,
                    1 => (a + b).tanh() + 0.4 * (c * c - 1.0),
                    _ => b.cos() * c + 0.3 * a,
                }
            })
        };
        let [x, fresh] = [n_samples, FRESH_ROWS].map(|rows| gaussian(rows, n_features, rng));
        let y = outputs(&x) + gaussian(n_samples, 3, rng) * Scale(NOISE_VARIANCE.sqrt());
        Self { truth: outputs(&fresh), x, y, fresh }
    }

    /// Of these predictions for the fresh rows, per output.
    pub(crate) fn risk(&self, predictions: MatRef<'_, f64>) -> f64 {
        (predictions - &self.truth).squared_norm_l2() / (3 * FRESH_ROWS) as f64
    }

    /// The multiple of the identity that puts rows at this root mean square distance.
    fn uniform_layer(&self, distance: f64) -> Mat<f64> {
        let d = self.x.ncols();
        Mat::<f64>::identity(d, d) * Scale(distance / (2.0 * d as f64).sqrt())
    }

    fn risk_behind(&self, first_layer: &Mat<f64>, total_penalty: f64) -> Result<f64> {
        let (n, d) = self.x.shape();
        let rotation = copy(first_layer.transpose());
        let layer = KernelLayer { means: vec![0.0; d], weights: vec![1.0; d], rotation };
        let ridge = KernelRidge { layer, penalty: total_penalty / n as f64 };
        let model = ridge.fit(self.x.as_ref(), self.y.as_ref())?;
        Ok(self.risk(model.predict(self.fresh.as_ref()).as_ref()))
    }

    /// Kernel ridge without a learned layer, at the width and penalty that are best in hindsight.
    pub(crate) fn kernel_ridge_risk(&self) -> Result<f64> {
        let mut least = f64::INFINITY;
        for layer in [0.5, 1.5].map(|distance| self.uniform_layer(distance)) {
            for total_penalty in [0.003, 0.03, 0.3] {
                least = least.min(self.risk_behind(&layer, total_penalty)?);
            }
        }
        Ok(least)
    }

    /// Descends on R with σ′² = 2σ². Steps shrink linearly from a fifth of the layer's norm.
    pub(crate) fn train(&self, steps: usize) -> Result<Trained> {
        let penalty = TOTAL_PENALTY / self.x.nrows() as f64;
        let regularization = Regularization { penalty, dof_weight: 2.0 * NOISE_VARIANCE };
        let design = Design::new(self.x.as_ref())?;
        let criterion =
            KernelCriterion::new(&design, self.y.as_ref(), Kernel::Matern, regularization)?;
        let mut layer = self.uniform_layer(0.5);
        for left in (1..=steps).rev() {
            let gradient = criterion.value_and_gradient(layer.as_ref())?.1;
            let length = 0.2 * layer.norm_l2() * left as f64 / steps as f64;
            layer -= &gradient * Scale(length / gradient.norm_l2());
        }
        Ok(Trained {
            risk: self.risk_behind(&layer, TOTAL_PENALTY)?,
            criterion: criterion.value_and_gradient(layer.as_ref())?.0 - NOISE_VARIANCE,
        })
    }
}
