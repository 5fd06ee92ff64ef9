//! The risks of several estimators on one draw of one of Suzuki's examples, where σ² = σ′² = 1.

use anyhow::Result;
use rand::RngExt;
use twolayer_data::Example;
use twolayer_estimators::{LangevinTrained, Regularization, Ridge};
use twolayer_linalg::{Cholesky, Stream, product, scaled_rows};
use twolayer_theory::suzuki::best_ridge;

use crate::regression::{Draw, Setting};

/// The example with m = 2n outputs.
pub(crate) fn example_setting(example: Example, n_samples: usize) -> Result<Setting> {
    Setting::new(n_samples, 2 * n_samples, example.spectra(n_samples)?)
}

pub(crate) struct ExampleRisks {
    /// At the best λ ≥ 0, as predicted.
    pub(crate) ridge: f64,
    /// Of Theorem 2's W, which is built from Σβ, averaged over the signal and the noise.
    pub(crate) oracle: f64,
    /// Of the paper's training on R.
    pub(crate) trained: f64,
    /// The least of any coefficients in the row space of X.
    pub(crate) row_space: f64,
}

impl ExampleRisks {
    pub(crate) fn of(setting: &Setting, draw: &Draw, rng: &mut Stream) -> Result<Self> {
        let penalty = best_ridge(&setting.spectra, setting.problem.n_samples, 1.0)?.penalty;
        Ok(Self {
            ridge: draw.risk(&draw.fit(&Ridge::new(penalty.max(0.0)))?)?.mean,
            oracle: setting.bayes_given_inputs(draw.sample.x.as_ref())?.total(),
            trained: draw.train(example_training(rng))?.0.mean,
            row_space: least_in_the_row_space(setting, draw)?,
        })
    }
}

pub(crate) fn example_training(rng: &mut Stream) -> LangevinTrained {
    let regularization = Regularization { penalty: 1.0, dof_weight: 1.0 };
    LangevinTrained { regularization, seed: rng.random(), ..LangevinTrained::PAPER }
}

/// The risk of `Xᵀ(XΣxXᵀ)⁻¹XΣxβ`, the projection of the signal in the norm of Σx.
fn least_in_the_row_space(setting: &Setting, draw: &Draw) -> Result<f64> {
    let (x, truth) = (draw.sample.x.as_ref(), &draw.sample.truth);
    let weighted = scaled_rows(x.transpose(), &setting.features);
    let overlaps = product(weighted.transpose(), truth.signal());
    let duals = Cholesky::new(product(x, weighted.as_ref()).as_ref())?.solve(overlaps.as_ref());
    Ok(truth.risk_per_output(product(x.transpose(), duals.as_ref()).as_ref())?)
}
