#![doc = include_str!("../README.md")]

mod counting;
mod error;
mod largest;
mod marchenko_pastur;
mod numerics;
mod pfaffian;
mod tracy_widom;
mod wishart;

pub use counting::{MAX_EXACT_LONG_SIDE, MAX_EXACT_SHORT_SIDE};
pub use error::RmtError;
pub use largest::LargestEigenvalue;
pub use marchenko_pastur::MarchenkoPastur;
pub use tracy_widom::TracyWidom;
pub use wishart::Wishart;
pub use {faer, rand, statrs};
