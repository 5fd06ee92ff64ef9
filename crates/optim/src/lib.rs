#![doc = include_str!("../README.md")]

mod descent;
mod langevin;
mod normal;
mod objective;

pub use descent::SteepestDescent;
pub use faer;
pub use langevin::Langevin;
pub use objective::{Iterate, Objective, OptimError, Solution, unobserved};
