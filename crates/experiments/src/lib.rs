//! Simulation against theory: the figures of both papers, and a check of each of their claims.

mod claims;
mod evidence;
mod figures;
mod hidden_directions;
mod learning_curves;
mod moments;
mod monte_carlo;
mod network;
mod rate;
mod regression;
mod training;

pub use claims::{Claim, Standing, claims};
pub use evidence::{Evidence, Relation};
pub use figures::{EXPERIMENTS, Experiment, Figure};
pub use monte_carlo::MonteCarlo;
pub use rate::Rate;
pub use training::Training;
