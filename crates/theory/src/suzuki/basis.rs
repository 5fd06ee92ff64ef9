//! Which formulas a [`Spectra`](super::Spectra) may enter.
//!
//! Unless Σx and Σβ share their eigenvectors, ridge and the Bayes estimator see different spectra
//! of them. The basis is part of the type, so the wrong one does not compile.

/// The eigenvectors that Σx and Σβ have in common. It suits every formula.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SharedBasis {}

/// The eigenvectors of Σx.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RidgeBasis {}

/// The eigenvectors of `Σβ^½ Σx Σβ^½`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BayesBasis {}

/// A basis in which the risk and the bounds of ridge can be read off.
#[diagnostic::on_unimplemented(note = "ridge needs `Spectra::new` or `Spectra::for_ridge`")]
pub trait SuitsRidge {}

/// A basis in which the Bayes risk and U_NN can be read off.
#[diagnostic::on_unimplemented(note = "this needs `Spectra::new` or `Spectra::for_bayes`")]
pub trait SuitsBayes {}

impl SuitsRidge for SharedBasis {}
impl SuitsRidge for RidgeBasis {}
impl SuitsBayes for SharedBasis {}
impl SuitsBayes for BayesBasis {}
