//! The families of `auto`. Each is one idea of what the coefficients are like. To add one, write its
//! file and put it in this list.

mod blocks;
mod components;
mod interface;
mod kernel;
mod kernel_layer;
mod latent;
mod mean;
mod per_output;
mod relevance;
mod ridge;
mod smooth;
mod sparse;
mod weighted;

pub(crate) use interface::{Curves, Family, Scout, Settings, Solver, Start, Title, TunedRidge};

/// What the blend's gain is measured against, and what stands in for a family that finds nothing.
pub(crate) const PLAIN_RIDGE: usize = ridge::RidgeVariant::Plain.position();
pub(crate) const BEST_RIDGE: usize = ridge::RidgeVariant::Best.position();

/// The mean and ridge come first, since the blend is measured against them.
pub(crate) const FAMILIES: &[&dyn Family] = &[
    &mean::Mean,
    &ridge::Ridge,
    &components::Components,
    &latent::Latent,
    &per_output::PerOutput,
    &blocks::Blocks,
    &relevance::Relevance,
    &smooth::Smooth,
    &sparse::Sparse,
    &weighted::Weighted,
    &kernel::Kernel,
];
