//! The methods that are one textbook estimator, at given settings.

pub(crate) mod criterion;
pub(crate) mod latent;
mod left_out;
mod pls;
mod prepared;
mod ridge;
mod ridge_with_gaps;
mod rule;

pub(crate) use left_out::LeftOut;
pub(crate) use pls::Normal;
pub(crate) use prepared::{Prepared, in_units};
pub(crate) use ridge::directions;
pub(crate) use rule::{Rule, Single};
