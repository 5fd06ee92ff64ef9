#![doc = include_str!("../README.md")]

mod held_out;
mod jackknife;
mod losses;
mod trust;

pub use faer;
pub use held_out::HeldOut;
pub use jackknife::Jackknife;
pub use losses::Losses;
pub use trust::Validated;
