//! The families of first layers. To add one, write a file like `smooth.rs` and list it here.

mod components;
mod per_output;
mod pilot;
mod relevance;
mod robust;
mod smooth;
mod sparse;

pub(super) use pilot::Pilot;

use super::Candidate;
use super::study::Study;
use crate::error::Result;

/// Proposes candidates, given plain ridge and the candidates so far. It proposes none where the
/// data show no sign of its structure.
type Family = for<'a> fn(&'a Study<'a>, &Pilot, &[Candidate<'a>]) -> Result<Vec<Candidate<'a>>>;

/// Each family, after what to show as progress.
pub(super) const FAMILIES: [(&str, Family); 6] = [
    ("trying shared components", components::propose),
    ("trying a penalty for each output", per_output::propose),
    ("learning which inputs matter", relevance::propose),
    ("trying smooth coefficients", smooth::propose),
    ("trying sparse effects", sparse::propose),
    ("trying to discount noisy rows", robust::propose),
];
