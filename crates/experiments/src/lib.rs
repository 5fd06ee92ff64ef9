//! Simulation against theory: the figures of both papers, and a check of each of their claims.

mod claim;
mod claims;
mod estimate;
mod evidence;
mod example_risks;
mod figure;
mod figures;
mod gibbs;
mod hidden_directions;
mod learning_curves;
mod moments;
mod monte_carlo;
mod network;
mod other_trainings;
mod rate;
mod regression;
mod training;
mod white_network;

pub use claim::{Claim, Standing, findings};
pub use claims::claims;
pub use evidence::{Evidence, Rate, Relation};
pub use figure::Figure;
pub use figures::{EXPERIMENTS, Experiment};
pub use monte_carlo::MonteCarlo;
pub use training::Training;
