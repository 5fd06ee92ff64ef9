//! What a search comes to.

use twolayer_assess::{HeldOut, Losses};
use twolayer_model::{Model, Record};

use crate::plan::Plan;

/// How much of a fit is wanted. Each holds those before it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    Model,
    /// Held-out predictions too, beyond what tuning needs.
    Validated,
    /// The model's factors too.
    Described,
}

/// A tuned fit to the rows of a study.
pub(crate) struct Outcome {
    pub(crate) plan: Plan,
    pub(crate) model: Model,
    /// The fields that describe the settings.
    pub(crate) record: Record,
    pub(crate) validated: Option<Scored>,
}

/// Predictions of rows that the fit's settings, as far as the folds allow, did not depend on.
pub(crate) struct Scored {
    pub(crate) held_out: HeldOut,
    pub(crate) losses: Losses,
    /// Whether rows were held out one at a time.
    pub(crate) is_by_rows: bool,
    /// Whether the held-out rows chose their own settings.
    pub(crate) is_flattered: bool,
}
