//! Choosing a method's settings on held-out rows, and fitting all rows with them.

pub(crate) mod auto;
mod blend;
mod juries;
mod outcome;
mod penalty;
mod pilot;
pub(crate) mod retune;
pub(crate) mod settings;
mod trial;
mod visits;
mod weighing;

pub(crate) use juries::Juries;
pub(crate) use outcome::{Depth, Outcome, Scored};
