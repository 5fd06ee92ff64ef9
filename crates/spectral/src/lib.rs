#![doc = include_str!("../README.md")]

mod centring;
mod decomposition;
mod design;
mod error;
mod factor;
mod gaps;
mod kernels;
mod layer;
mod leave_one_out;
mod moments;
mod sample;
mod source;
mod spectrum;
mod summary;
mod system;
mod unpenalised;

pub use centring::{Centred, Standard};
pub use design::{Design, Preprocessing};
pub use error::{DesignError, MAX_MAGNITUDE, check_matrix, check_matrix_with_gaps};
pub use factor::{Factor, ln_likelihood};
pub use faer;
pub use gaps::{Gaps, Hat, Missing, Pattern, patterns};
pub use layer::Layer;
pub use leave_one_out::{Directions, LeaveOneOut};
pub use moments::{Moments, Regression, Route};
pub use sample::{LEAST_EIGENVALUE, Outputs, Sample};
pub use source::Source;
pub use spectrum::{Detail, Path, Spectrum, vertex};
pub use summary::{Summary, reduce_rows};
pub use system::{Frame, System};
pub use twolayer_linalg::Svd;
pub use unpenalised::{Freed, Unpenalised};
