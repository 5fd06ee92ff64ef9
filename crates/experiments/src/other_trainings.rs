//! Ways to train on Suzuki's problem that the paper does not try.

use std::ops::ControlFlow;

use anyhow::Result;
use faer::Mat;
use rand::RngExt;
use twolayer_estimators::{
    DescentTrained, EarlyStopping, LinearModel, NuclearNorm, SteepestDescent,
};
use twolayer_linalg::{Stream, random_orthogonal};
use twolayer_tuning::Auto;

use crate::estimate::Estimate;
use crate::regression::{Draw, Setting};

pub(crate) const HIDDEN_UNITS: usize = 50;
pub(crate) const INITIAL_RANGE: f64 = 0.002;
/// η times `‖XᵀY/n‖₂`. The strongest direction of the signal turns unstable near 1.
const RELATIVE_STEP: f64 = 0.6;
const MAX_STEPS: usize = 20_000;
/// Held-out rows cannot tell fits apart that are closer than this.
const TOLERANCE: f64 = 1e-2;

/// Rows that tune a training, as X and Y.
pub(crate) type HeldOut = (Mat<f64>, Mat<f64>);

impl Draw {
    /// Steepest descent on both layers from small weights, stopped early.
    pub(crate) fn stopped_early(&self, (x, y): &HeldOut, rng: &mut Stream) -> Result<LinearModel> {
        let step_size = RELATIVE_STEP / NuclearNorm::largest_decay(&self.design, self.y())?;
        let network = DescentTrained {
            n_hidden: HIDDEN_UNITS,
            descent: SteepestDescent::new(step_size, MAX_STEPS)?,
            initial_range: INITIAL_RANGE,
            weight_decay: 0.0,
            seed: rng.random(),
        };
        let mut stopping = EarlyStopping::new(x.as_ref(), y.as_ref());
        network.train(&self.design, self.y(), |at| stopping.observe(at))?;
        Ok(stopping.into_best()?.0.model)
    }

    /// Weight decay on both layers, at the strength that does best on the held-out rows.
    pub(crate) fn with_weight_decay(&self, (x, y): &HeldOut) -> Result<LinearModel> {
        let search = NuclearNorm { tolerance: TOLERANCE, ..NuclearNorm::new(f64::MAX) };
        let held_out = (x.as_ref(), y.as_ref());
        Ok(search.tune(&self.design, self.y(), held_out, |_| ControlFlow::Continue(()))?.0.model)
    }
}

impl Setting {
    /// A draw, and the same draw with its inputs turned by a random rotation.
    pub(crate) fn draw_twice(&self, rng: &mut Stream) -> Result<[Draw; 2]> {
        let rotation = random_orthogonal(self.features.len(), rng);
        let turned = self.problem.rotated(rotation.as_ref())?.sample(&mut rng.clone())?;
        Ok([self.draw(rng)?, Draw::new(turned)?])
    }

    /// The risk of `auto` over that of the Bayes estimator on one draw: in the inputs' own axes,
    /// and after a rotation, which leaves the Bayes estimator's risk alone.
    pub(crate) fn auto_over_bayes(&self, rng: &mut Stream) -> Result<[f64; 2]> {
        let [plain, turned] = self.draw_twice(rng)?;
        let bayes = plain.risk(&plain.fit(&self.bayes()?)?)?.mean;
        Ok([plain.auto_risk()?.mean / bayes, turned.auto_risk()?.mean / bayes])
    }
}

impl Draw {
    pub(crate) fn auto_risk(&self) -> Result<Estimate> {
        self.risk(&self.fit(&Auto::default())?)
    }
}
