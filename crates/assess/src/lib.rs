#![doc = include_str!("../README.md")]

mod factors;
mod held_out;
mod jackknife;
mod losses;
mod significance;
mod trust;

pub use factors::{Components, Fitted, HeldOutScores, factor_curve};
pub use faer;
pub use held_out::HeldOut;
pub use jackknife::Jackknife;
pub use losses::Losses;
pub use significance::{NoTest, RankTest, Tested, Tests, q_values};
pub use trust::{Halves, Placed, Validated};
