//! Fukumizu's setting: a linear network on isotropic inputs.

use anyhow::Result;
use faer::Mat;
use twolayer_data::diagonal_target;
use twolayer_theory::fukumizu::Shape;

/// σ² and the variance of each input, as in [`twolayer_data::Problem::fukumizu`].
pub(crate) const NOISE_VARIANCE: f64 = 0.01;
pub(crate) const INPUT_VARIANCE: f64 = 1.0 / 3.0;

pub(crate) const fn shape(n_samples: usize, l: usize, m: usize, n_hidden: usize) -> Shape {
    Shape { n_samples, n_features: l, n_outputs: m, n_hidden }
}

/// σ²/N, the natural unit of E_gen.
pub(crate) fn unit(shape: Shape) -> f64 {
    NOISE_VARIANCE / shape.n_samples as f64
}

/// The target with `rank` singular values of the given strength.
pub(crate) fn target(shape: Shape, rank: usize, strength: f64) -> Result<Mat<f64>> {
    Ok(diagonal_target(shape.n_features, shape.n_outputs, rank, strength)?)
}
