//! The settings of a training, and which of them each optimiser takes.

use serde::Deserialize;
use twolayer_estimators::{Langevin, LinearModel};
use twolayer_linalg::zeros;

use super::{Task, TrainingError};

/// Descent's hidden units, unless the data have fewer inputs or outputs.
const USUAL_HIDDEN_UNITS: usize = 50;

/// How the network is trained.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Optimiser {
    /// Suzuki's Langevin dynamics on R(W); the second layer is ridge
    #[default]
    Langevin,
    /// The exact minimiser of R, which is reduced-rank least squares
    Exact,
    /// Steepest descent on both layers, with weight decay or early stopping
    Descent,
    /// Weight decay solved exactly, by proximal steps on the nuclear norm
    Proximal,
}

impl Optimiser {
    /// Its name on the command line.
    pub fn name(self) -> &'static str {
        match self {
            Self::Langevin => "langevin",
            Self::Exact => "exact",
            Self::Descent => "descent",
            Self::Proximal => "proximal",
        }
    }
}

/// The settings. One that is left out has its default, and one that the optimiser does not take is
/// refused.
#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize)]
pub struct Training {
    /// How to train.
    pub optimiser: Optimiser,
    /// The most steps: 500 for Langevin, 10000 for descent, and 100000 proximal ones.
    pub steps: Option<usize>,
    /// η: 0.1 for Langevin, and a stable one for descent.
    pub step_size: Option<f64>,
    /// Langevin's β: 10⁵. JSON cannot hold infinity, so it does not travel there.
    #[serde(skip)]
    pub inverse_temperature: Option<f64>,
    /// σ²: the truth's, or else 1.
    pub noise_variance: Option<f64>,
    /// σ′²: 2σ² for Langevin, and the noise edge for the exact minimiser.
    pub dof_weight: Option<f64>,
    /// Langevin's λ: 1.
    pub penalty: Option<f64>,
    /// Descent's H: that of the start, or else min(50, d, m).
    pub hidden: Option<usize>,
    /// γ: zero for descent.
    pub weight_decay: Option<f64>,
    /// Descent's weights start uniform between this and its negative: 0.002.
    pub initial_range: Option<f64>,
    /// The seed of Langevin's noise, and of the starting weights.
    pub seed: u64,
}

impl Training {
    /// The most steps that it takes.
    pub fn max_steps(&self) -> usize {
        self.steps.unwrap_or(match self.optimiser {
            Optimiser::Langevin => Langevin::PAPER.steps(),
            Optimiser::Exact => 0,
            Optimiser::Descent => 10_000,
            Optimiser::Proximal => 100_000,
        })
    }

    /// About how many bytes the task needs.
    pub fn memory_needed(&self, task: &Task<'_>) -> f64 {
        let [n, d, m] = [task.x.nrows(), task.x.ncols(), task.y.ncols()].map(|size| size as f64);
        let rank = n.min(d);
        let entries = match self.optimiser {
            Optimiser::Langevin => {
                let height = task.start.map_or(d, |layer| layer.nrows() as f64);
                let whole = task.keeps_first_layer || task.start.is_some();
                rank * 4.0 * height + if whole { 3.0 * height * d } else { 0.0 }
            }
            Optimiser::Exact => 0.0,
            Optimiser::Descent => {
                let hidden = self.hidden_units(task) as f64;
                3.0 * d * (d + m) + 6.0 * hidden * (d + m + hidden)
            }
            Optimiser::Proximal => 10.0 * rank * m,
        };
        let path = if self.optimiser == Optimiser::Proximal { 0 } else { self.max_steps() };
        let shared = rank * (4.0 * d + 10.0 * rank + n) + 2.0 * (n * d + n * m + d * m);
        8.0 * (entries + shared + 4.0 * path as f64)
    }

    pub(super) fn hidden_units(&self, task: &Task<'_>) -> usize {
        let usual = USUAL_HIDDEN_UNITS.min(task.x.ncols()).min(task.y.ncols());
        self.hidden.or(task.start.map(|layer| layer.nrows())).unwrap_or(usual)
    }

    pub(super) fn noise_variance(&self, task: &Task<'_>) -> f64 {
        self.noise_variance.or(task.truth.map(|truth| truth.noise_variance())).unwrap_or(1.0)
    }

    /// Refuses, before any work, what would be ignored or could only fail later.
    pub(super) fn check(&self, task: &Task<'_>) -> Result<(), TrainingError> {
        use Optimiser::{Descent, Exact, Langevin, Proximal};
        let takers: [(&str, bool, &[Optimiser]); 12] = [
            ("steps", self.steps.is_some(), &[Langevin, Descent, Proximal]),
            ("step_size", self.step_size.is_some(), &[Langevin, Descent]),
            ("inverse_temperature", self.inverse_temperature.is_some(), &[Langevin]),
            ("noise_variance", self.noise_variance.is_some(), &[Langevin, Exact]),
            ("dof_weight", self.dof_weight.is_some(), &[Langevin, Exact]),
            ("penalty", self.penalty.is_some(), &[Langevin]),
            ("hidden", self.hidden.is_some(), &[Descent]),
            ("weight_decay", self.weight_decay.is_some(), &[Descent, Proximal]),
            ("initial_range", self.initial_range.is_some(), &[Descent]),
            ("start", task.start.is_some(), &[Langevin, Descent]),
            ("first_layer", task.keeps_first_layer, &[Langevin, Descent]),
            ("path", task.keeps_path, &[Langevin, Descent]),
        ];
        for (setting, is_given, optimisers) in takers {
            if is_given && !optimisers.contains(&self.optimiser) {
                return Err(TrainingError::Unused { optimiser: self.optimiser.name(), setting });
            }
        }
        for (setting, value) in
            [("noise_variance", self.noise_variance), ("dof_weight", self.dof_weight)]
        {
            if let Some(value) = value.filter(|value| !(0.0..=1e200).contains(value)) {
                return Err(TrainingError::Variance { setting, value });
            }
        }
        let data = (task.x.ncols(), task.y.ncols());
        if let Some(truth) = task.truth.map(|truth| truth.signal().shape())
            && truth != data
        {
            return Err(TrainingError::OtherTruth { truth, data });
        }
        if let Some((x, y)) = task.held_out {
            let zero =
                LinearModel::new(zeros(data.0, data.1), vec![0.0; data.0], vec![0.0; data.1]);
            zero?.mean_squared_error(x, y)?;
        }
        Ok(())
    }
}
