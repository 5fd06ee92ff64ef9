//! One way to fit the data, as plain settings. Every method is a list of these.

use serde::{Deserialize, Serialize};

/// What stands in for missing outputs in the training rows.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Fill {
    /// What the intercept and the covariates predict. Without gaps, there is only this.
    #[default]
    Level,
    /// What ridge on the output's observed rows predicts.
    Ridge,
    /// The same, with the row's other outputs as further inputs.
    Borrowed,
}

/// The scale of each input, from which a layer starts.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Scaling {
    /// Exactly the data's units.
    #[default]
    Units,
    /// Exactly unit variance.
    Standardised,
    /// The data's units, with a mean square of one for a row.
    Raw,
    /// Standardised as far as the evidence allows, with a mean square of one for a row.
    Guarded,
}

/// The rows and the scales on which a recipe builds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Base {
    pub(crate) fill: Fill,
    pub(crate) scaling: Scaling,
    /// Whether each block has a learned weight.
    pub(crate) banded: bool,
}

/// A first layer that is learned from the base.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Layer {
    /// The base itself.
    #[default]
    Plain,
    /// A weight for each input.
    Relevance(Stage),
    /// A moving average over about so many columns.
    Smooth(f64),
    /// Each block alone; or else also the base, and layers that favour one block or leave one out.
    Blocks { alone: bool },
    /// A layer in front of a kernel.
    Kernel(Metric),
}

/// How far the weights of the inputs are learned.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stage {
    Early,
    Late,
    /// Late, without the inputs that chance could explain.
    Pruned,
}

/// What a kernel's layer learns.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Metric {
    Nothing,
    Inputs,
    Directions,
}

/// How the second layer is found.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) enum Rule {
    /// No coefficients.
    #[default]
    Mean,
    /// Ridge to all digits, at any admissible penalty, on each output's observed rows.
    Ridge,
    /// Ridge at this multiple of the penalty, to the digits that a penalised fit needs.
    Filter(f64),
    /// A penalty and a layer for each output, from its evidence; then times this multiple.
    PerOutput {
        multiple: f64,
    },
    /// For each band of the outputs' components, the share of each of its penalties.
    Components(Vec<Vec<f64>>),
    /// A few strong inputs for each output, over ridge.
    Sparse,
    ReducedRank(usize),
    Pls(usize),
    Pcr(usize),
    /// Langevin training, with σ′² and the number of steps.
    Criterion {
        dof_weight: f64,
        steps: usize,
    },
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Recipe {
    pub(crate) base: Base,
    /// Whether rows far from the centre count less.
    pub(crate) weighted: bool,
    pub(crate) layer: Layer,
    pub(crate) rule: Rule,
    /// nλ for ridge on the base. It stays the same across folds.
    pub(crate) total_penalty: f64,
}

impl Recipe {
    pub(crate) fn new(base: Base, rule: Rule, total_penalty: f64) -> Self {
        Self { base, rule, total_penalty, ..Self::default() }
    }

    /// The same base and penalty, with another layer and rule.
    pub(crate) fn with(&self, layer: Layer, rule: Rule) -> Self {
        Self { layer, rule, ..self.clone() }
    }

    /// Whether fitting it again needs more than the base's decomposition and a remembered layer.
    pub(crate) fn is_costly(&self) -> bool {
        self.weighted || !matches!(self.layer, Layer::Plain | Layer::Relevance(_))
    }

    /// A short name for programs, and what it does in plain words.
    pub(crate) fn title(&self) -> (&'static str, &'static str) {
        match (self.layer, &self.rule) {
            (_, Rule::Mean) => ("mean", "the mean of each output"),
            (Layer::Kernel(Metric::Nothing), _) => ("kernel", "a smooth function of all inputs"),
            (Layer::Kernel(Metric::Inputs), _) => {
                ("kernel-inputs", "a smooth function of the inputs that matter")
            }
            (Layer::Kernel(_), _) => {
                ("kernel-directions", "a smooth function of learned directions")
            }
            (Layer::Blocks { .. }, _) => ("blocks", "a weight for each block and output"),
            (Layer::Smooth(_), _) => {
                ("smooth", "coefficients that change slowly from one input to the next")
            }
            (Layer::Relevance(Stage::Pruned), _) => {
                ("selection", "only the inputs that clearly matter, shared by all outputs")
            }
            (Layer::Relevance(_), _) => {
                ("relevance", "a learned weight for each input, shared by all outputs")
            }
            (_, Rule::Sparse) if self.weighted => (
                "robust-sparse",
                "a few strong inputs for each output, with far-out rows discounted",
            ),
            _ if self.weighted => ("robust", "ridge that discounts rows with far-out inputs"),
            (_, Rule::Components(_)) => {
                ("components", "patterns that the outputs share, each with its own penalty")
            }
            (_, Rule::PerOutput { .. }) => ("per-output", "ridge with a penalty for each output"),
            (_, Rule::Sparse) => ("sparse", "a few strong inputs for each output, over ridge"),
            _ if self.base.banded => ("ridge-banded", "ridge with a learned weight for each block"),
            _ if self.base.scaling == Scaling::Raw => {
                ("ridge-raw", "ridge on the inputs in their own units")
            }
            _ => ("ridge-standardised", "ridge on standardised inputs"),
        }
    }
}
