//! What a search is asked for, and what it comes to.

use twolayer_model::Record;

use crate::blend::Blend;
use crate::held_out::HeldOut;
use crate::recipe::Recipe;
use crate::{Method, Resampling};

#[derive(Clone, Copy)]
pub(crate) struct Request<'a> {
    pub(crate) method: &'a Method,
    pub(crate) scale: bool,
    pub(crate) resampling: &'a Resampling,
    /// Whether held-out predictions are wanted, beyond what tuning needs.
    pub(crate) validate: bool,
}

#[derive(Default)]
pub(crate) struct Choice {
    pub(crate) recipes: Vec<Recipe>,
    pub(crate) blend: Blend,
    pub(crate) held_out: Option<HeldOut>,
    /// The fields that describe the settings.
    pub(crate) record: Record,
    /// Whether rows were held out one at a time.
    pub(crate) leave_one_out: bool,
    /// Whether the held-out rows chose their own settings.
    pub(crate) flattered: bool,
}
