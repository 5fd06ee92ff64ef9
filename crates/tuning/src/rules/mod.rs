//! Ways to find the second layer. Each learns what couples the outputs, and then solves each alone.

pub(crate) mod components;
pub(crate) mod criterion;
pub(crate) mod kernel;
pub(crate) mod per_output;
pub(crate) mod ridge;
pub(crate) mod sparse;
