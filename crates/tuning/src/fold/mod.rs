//! One fold's rows, made ready for any fit. The last fit is a fold without test rows.
//!
//! A fit to some outputs is a matrix with a column for each, measured from the outputs' centre. It
//! holds the predictions of the test rows; or coefficients, if the sample gathers those.

mod bases;
mod borrow;
mod fill;
mod holes;
mod judge;
mod pooled;
mod reduction;
mod rows;
mod scales;
mod support;
mod targets;

pub(crate) use bases::{Base, Bases, Batch, Kept, Smoother};
pub(crate) use fill::Filler;
pub(crate) use holes::{Holes, completed};
pub(crate) use judge::Judge;
pub(crate) use pooled::Pooled;
pub(crate) use reduction::{Reduction, reduce_apart, summaries};
pub(crate) use rows::{Fold, Tested};
pub(crate) use scales::{are_alike, balanced, base_layers, idle, normalised};
pub(crate) use support::{Support, support};
pub(crate) use targets::{Fill, Targets};
