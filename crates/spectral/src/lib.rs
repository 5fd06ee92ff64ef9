#![doc = include_str!("../README.md")]

mod centring;
mod decomposition;
mod design;
mod error;
mod leave_one_out;

pub use centring::{Centred, Standard};
pub use design::{Design, Preprocessing};
pub use error::{DesignError, MAX_MAGNITUDE, check_matrix};
pub use faer;
pub use leave_one_out::LeaveOneOut;
pub use twolayer_linalg::Svd;
