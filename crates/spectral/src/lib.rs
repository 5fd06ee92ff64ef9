#![doc = include_str!("../README.md")]

mod centring;
mod decomposition;
mod design;
mod error;
mod evidence;
mod gaps;
mod leave_one_out;
mod sample;
mod source;
mod summary;

pub use centring::{Centred, Standard};
pub use decomposition::Digits;
pub use design::{Design, Preprocessing};
pub use error::{DesignError, MAX_MAGNITUDE, check_matrix, check_matrix_with_gaps};
pub use evidence::{ln_evidence, ln_likelihood, total_ln_evidence};
pub use faer;
pub use gaps::{Completion, Gaps, Pattern, patterns};
pub use leave_one_out::LeaveOneOut;
pub use sample::{Sample, Unpenalised};
pub use source::Source;
pub use summary::{Summary, reduce_rows};
pub use twolayer_linalg::Svd;
