#![doc = include_str!("README.md")]

pub use twolayer_criterion as criterion;
pub use twolayer_data as data;
pub use twolayer_estimators as estimators;
#[cfg(feature = "files")]
pub use twolayer_files as files;
pub use twolayer_linalg as linalg;
pub use twolayer_optim as optim;
pub use twolayer_rmt as rmt;
pub use twolayer_spectral as spectral;
pub use twolayer_theory as theory;
pub use twolayer_tuning as tuning;
pub use {faer, rand};

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
