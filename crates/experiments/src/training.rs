//! The settings of Suzuki's experiment that a researcher may change.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use twolayer_estimators::{Langevin, LangevinTrained, Regularization};

/// How the figures that train a first layer do it. The default is the paper's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Training {
    /// The number of steps, if not the figure's own.
    pub steps: Option<NonZeroUsize>,
    /// η.
    pub step_size: f64,
    /// β.
    pub inverse_temperature: f64,
    /// σ² of the simulated outputs. σ′² is twice that.
    pub noise_variance: f64,
    /// The data sets that Figures 1 and 2 average over.
    pub draws: NonZeroUsize,
}

impl Training {
    /// Suzuki's section 5.
    pub const PAPER: Self = Self {
        steps: None,
        step_size: Langevin::PAPER.step_size(),
        inverse_temperature: Langevin::PAPER.inverse_temperature(),
        noise_variance: 1.0,
        draws: NonZeroUsize::MIN,
    };

    /// The estimator, which takes `default_steps` unless a number is set.
    ///
    /// # Errors
    /// If η, β or σ² is out of range.
    pub fn estimator(&self, default_steps: usize) -> Result<LangevinTrained> {
        let (variance, paper) = (self.noise_variance, LangevinTrained::PAPER);
        ensure!(
            (1e-6..=1e6).contains(&variance),
            "the noise variance is {variance:?}; it must be from 1e-6 to 1e6"
        );
        let steps = self.steps.map_or(default_steps, usize::from);
        Ok(LangevinTrained {
            regularization: Regularization { dof_weight: 2.0 * variance, ..paper.regularization },
            dynamics: Langevin::new(self.step_size, self.inverse_temperature, steps)?,
            ..paper
        })
    }

    /// The settings, for a caption.
    pub(crate) fn describe(&self, default_steps: usize) -> String {
        let Self { step_size, inverse_temperature, noise_variance, .. } = self;
        format!(
            "σ² = {noise_variance}, σ′² = {}, and {} Langevin steps with η = {step_size} and β = \
             {inverse_temperature}",
            2.0 * noise_variance,
            self.steps.map_or(default_steps, usize::from)
        )
    }
}
