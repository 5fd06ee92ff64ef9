#![doc = include_str!("../README.md")]

mod bayes;
mod covariance;
mod descent;
mod early_stopping;
mod error;
mod kernel;
mod langevin;
mod latent;
mod minimiser;
mod model;
mod nuclear_norm;
mod profile;
mod rank_path;
mod reduced_rank;
mod ridge;
mod two_layer;

pub use bayes::Bayes;
pub use descent::{DescentCheckpoint, DescentFit, DescentTrained};
pub use early_stopping::EarlyStopping;
pub use error::FitError;
pub use faer;
pub use kernel::{GradientMoments, KernelFeatures, KernelLayer, KernelModel, KernelRidge};
pub use langevin::{LangevinCheckpoint, LangevinFit, LangevinTrained, Start};
pub use latent::{Pcr, Pls};
pub use minimiser::{CriterionMinimiser, noise_edge};
pub use model::{Estimator, LinearModel};
pub use nuclear_norm::{NuclearNorm, NuclearNormFit};
pub use profile::Profile;
pub use rank_path::RankPath;
pub use reduced_rank::{Components, ReducedRank};
pub use ridge::Ridge;
pub use two_layer::TwoLayerRidge;
pub use twolayer_criterion::Regularization;
pub use twolayer_optim::{Langevin, SteepestDescent};
pub use twolayer_spectral::{Design, Preprocessing};
