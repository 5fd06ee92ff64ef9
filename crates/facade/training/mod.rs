//! One training of a linear network, with its settings given by hand. As in both papers, nothing is
//! centred or scaled.

mod both_layers;
mod on_criterion;
mod settings;

use std::ops::ControlFlow;

use faer::{Mat, MatRef};
use serde_json::{Value, json};
use twolayer_criterion::CriterionError;
use twolayer_data::{DataError, Truth};
use twolayer_estimators::{Design, FitError, LinearModel};
use twolayer_optim::OptimError;

pub use settings::{Optimiser, Training};

/// The data of a training, and what to keep of it.
#[derive(Debug, Clone, Copy)]
pub struct Task<'a> {
    /// The inputs.
    pub x: MatRef<'a, f64>,
    /// The outputs.
    pub y: MatRef<'a, f64>,
    /// The first layer to start from, hidden units by inputs.
    pub start: Option<MatRef<'a, f64>>,
    /// Further inputs and outputs. They stop descent early, and choose a weight decay that is left
    /// out. Any fit is scored on them.
    pub held_out: Option<(MatRef<'a, f64>, MatRef<'a, f64>)>,
    /// What generated the data, for the true risk.
    pub truth: Option<&'a Truth>,
    /// Whether to keep a row for each step. With the truth, that scores every step.
    pub keeps_path: bool,
    /// Whether to keep the first layer.
    pub keeps_first_layer: bool,
}

/// What a training ends with.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Trained {
    /// The model that is kept.
    pub model: LinearModel,
    /// Its first layer, hidden units by inputs, if that was asked for.
    pub first_layer: Option<Mat<f64>>,
    /// The name and the values of each column of the path, if that was asked for.
    pub path: Vec<(&'static str, Vec<f64>)>,
    /// The settings that were used and the results, as `train --json` prints them.
    pub record: Value,
    /// What the user should know.
    pub notes: Vec<String>,
}

/// Why a training cannot be done.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum TrainingError {
    /// A setting, named as in [`Training`], or a part of the task means nothing to the optimiser.
    #[error("the optimiser {optimiser} takes no {setting}")]
    Unused { optimiser: &'static str, setting: &'static str },
    /// Proximal steps have nothing to set their weight decay.
    #[error("the optimiser proximal needs a weight decay, or held-out rows to choose one")]
    NoWeightDecay,
    /// A variance, named as in [`Training`], is out of range.
    #[error("{setting} is {value:?}; it must be from 0 to 1e200")]
    Variance { setting: &'static str, value: f64 },
    /// The truth is that of other data.
    #[error("the truth has {truth:?} inputs and outputs, but the data have {data:?}")]
    OtherTruth { truth: (usize, usize), data: (usize, usize) },
    /// The truth cannot score the coefficients.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The data or a setting are unusable, or training diverged.
    #[error(transparent)]
    Fit(#[from] FitError),
    /// λ or σ′² is out of range.
    #[error(transparent)]
    Criterion(#[from] CriterionError),
    /// η or β is out of range.
    #[error(transparent)]
    Optim(#[from] OptimError),
}

/// Is told of each step, and can end the training there.
pub type Watch<'a> = &'a mut dyn FnMut(usize) -> ControlFlow<()>;

impl Training {
    /// Trains.
    ///
    /// # Errors
    /// If a setting is out of range or does not go with the optimiser, the parts of the task do
    /// not fit together, or training diverges.
    pub fn run(&self, task: &Task<'_>, watch: Watch<'_>) -> Result<Trained, TrainingError> {
        self.check(task)?;
        let design = Design::new(task.x).map_err(FitError::from)?;
        let mut trained = match self.optimiser {
            Optimiser::Langevin => self.by_langevin(&design, task, watch)?,
            Optimiser::Exact => self.by_exact_minimiser(&design, task)?,
            Optimiser::Descent => self.by_descent(&design, task, watch)?,
            Optimiser::Proximal => self.by_proximal_steps(&design, task, watch)?,
        };
        trained.record["optimiser"] = json!(self.optimiser.name());
        if let Some((x, y)) = task.held_out {
            trained.record["held_out_error"] = json!(trained.model.mean_squared_error(x, y)?);
        }
        if let Some(truth) = task.truth {
            trained.record["risk"] = json!(truth.risk_per_output(trained.model.coefficients())?);
        }
        Ok(trained)
    }
}

impl Trained {
    fn new(model: LinearModel, record: Value) -> Self {
        Self { model, first_layer: None, path: Vec::new(), record, notes: Vec::new() }
    }
}

/// The objective at each step, and the true risk where it is wanted.
struct Recorder<'a> {
    truth: Option<&'a Truth>,
    values: Vec<f64>,
    risks: Vec<Result<f64, TrainingError>>,
}

impl<'a> Recorder<'a> {
    fn new(task: &Task<'a>) -> Self {
        let truth = task.truth.filter(|_| task.keeps_path);
        Self { truth, values: Vec::new(), risks: Vec::new() }
    }

    fn push(&mut self, value: f64, model: impl FnOnce() -> Result<LinearModel, FitError>) {
        self.values.push(value);
        if let Some(truth) = self.truth {
            let risk = || Ok(truth.risk_per_output(model()?.coefficients())?);
            self.risks.push(risk());
        }
    }

    /// The steps, then `columns`, then any risks.
    fn path(
        self,
        columns: Vec<(&'static str, Vec<f64>)>,
    ) -> Result<Vec<(&'static str, Vec<f64>)>, TrainingError> {
        let mut path = vec![("step", (0..self.values.len()).map(|step| step as f64).collect())];
        path.extend(columns);
        if self.truth.is_some() {
            path.push(("risk", self.risks.into_iter().collect::<Result<_, _>>()?));
        }
        Ok(path)
    }
}
