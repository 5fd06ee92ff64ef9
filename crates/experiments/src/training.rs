//! The settings of Suzuki's experiment that a researcher may change.

use std::num::NonZeroUsize;

use anyhow::{Result, ensure};
use twolayer_data::Spectrum;
use twolayer_estimators::{Langevin, LangevinTrained, Regularization};

use crate::regression::Setting;

/// The problem and the training in the figures of Suzuki's experiment. The default is the paper's.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Training {
    /// n, if not the figure's own.
    pub samples: Option<NonZeroUsize>,
    /// d, if not 2n.
    pub features: Option<NonZeroUsize>,
    /// m, if not 2n.
    pub outputs: Option<NonZeroUsize>,
    /// The number of steps, if not the figure's own.
    pub steps: Option<NonZeroUsize>,
    /// η.
    pub step_size: f64,
    /// β.
    pub inverse_temperature: f64,
    /// σ² of the simulated outputs.
    pub noise_variance: f64,
    /// λ.
    pub penalty: f64,
    /// σ′², if not 2σ².
    pub dof_weight: Option<f64>,
    /// The data sets that the figures against a average over.
    pub draws: NonZeroUsize,
}

impl Training {
    /// Suzuki's section 5.
    pub const PAPER: Self = Self {
        samples: None,
        features: None,
        outputs: None,
        steps: None,
        step_size: Langevin::PAPER.step_size(),
        inverse_temperature: Langevin::PAPER.inverse_temperature(),
        noise_variance: 1.0,
        penalty: LangevinTrained::PAPER.regularization.penalty,
        dof_weight: None,
        draws: NonZeroUsize::MIN,
    };

    /// The estimator, which takes `default_steps` unless a number is set.
    ///
    /// # Errors
    /// If η, β, σ², λ or σ′² is out of range.
    pub fn estimator(&self, default_steps: usize) -> Result<LangevinTrained> {
        let regularization = self.regularization();
        for (name, value, least) in [
            ("the noise variance", self.noise_variance, 1e-6),
            ("lambda", regularization.penalty, 1e-6),
            ("the weight on the degrees of freedom", self.dof_weight.unwrap_or(0.0), 0.0),
        ] {
            ensure!(
                (least..=1e6).contains(&value),
                "{name} is {value:?}; it must be from {least:?} to 1e6"
            );
        }
        let steps = self.steps.map_or(default_steps, usize::from);
        let dynamics = Langevin::new(self.step_size, self.inverse_temperature, steps)?;
        Ok(LangevinTrained { regularization, dynamics, ..LangevinTrained::PAPER })
    }

    /// n, d and m.
    pub fn sizes(&self, default_samples: usize) -> [usize; 3] {
        let n = self.samples.map_or(default_samples, usize::from);
        let or_twice = |size: Option<NonZeroUsize>| size.map_or(n.saturating_mul(2), usize::from);
        [n, or_twice(self.features), or_twice(self.outputs)]
    }

    fn regularization(&self) -> Regularization {
        let dof_weight = self.dof_weight.unwrap_or(2.0 * self.noise_variance);
        Regularization { penalty: self.penalty, dof_weight }
    }

    /// The paper's problem at this a.
    pub(crate) fn setting(&self, default_samples: usize, decay: f64) -> Result<Setting> {
        let [n, d, m] = self.sizes(default_samples);
        let spectra = (Spectrum::power_law(d, 1.0)?, Spectrum::power_law(d, decay)?);
        Ok(Setting::new(n, m, spectra)?.with_noise(self.noise_variance))
    }

    /// The problem, for a caption.
    pub(crate) fn describe_problem(&self, default_samples: usize) -> String {
        let ([n, d, m], variance) = (self.sizes(default_samples), self.noise_variance);
        format!("n = {n}, d = {d}, m = {m}, Σx = diag(1/i), Σβ = diag(i^−a) and σ² = {variance}")
    }

    /// The training on R, for a caption.
    pub(crate) fn describe(&self, default_steps: usize) -> String {
        let Self { step_size, inverse_temperature, penalty, .. } = self;
        format!(
            "λ = {penalty}, σ′² = {}, and {} Langevin steps with η = {step_size} and β = \
             {inverse_temperature}, from W₀ = I",
            self.regularization().dof_weight,
            self.steps.map_or(default_steps, usize::from)
        )
    }
}
