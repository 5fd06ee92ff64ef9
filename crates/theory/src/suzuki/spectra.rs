use std::marker::PhantomData;

use faer::MatRef;
use twolayer_linalg::{
    column_dots, product, semidefinite_root, symmetric_eigen, symmetric_eigenvalues,
};

use super::{BayesBasis, RidgeBasis, SharedBasis, SuitsRidge};
use crate::TheoryError;
use crate::error::{at_least, check_covariance, same_size};

/// The eigenvalues λᵢ of Σx, each paired with the variance σᵢ² of the signal along its eigenvector.
///
/// They are stored as runs of equal values, so the dimension can be far larger than memory.
/// `Basis` says which formulas they suit:
///
/// ```
/// use twolayer_theory::{faer::mat, suzuki::{Spectra, bayes_risk, best_ridge}};
///
/// let (features, signal) = (mat![[2.0, 1.0], [1.0, 2.0]], mat![[1.0, 0.0], [0.0, 0.01]]);
/// let for_ridge = Spectra::for_ridge(features.as_ref(), signal.as_ref())?;
/// let for_bayes = Spectra::for_bayes(features.as_ref(), signal.as_ref())?;
/// assert!(bayes_risk(&for_bayes, 10, 1.0)? < best_ridge(&for_ridge, 10, 1.0)?.risk);
/// # Ok::<(), twolayer_theory::TheoryError>(())
/// ```
///
/// ```compile_fail,E0277
/// use twolayer_theory::suzuki::{RidgeBasis, Spectra, bayes_risk};
///
/// let _ = |for_ridge: &Spectra<RidgeBasis>| bayes_risk(for_ridge, 10, 1.0);
/// ```
///
/// ```compile_fail,E0277
/// use twolayer_theory::suzuki::{BayesBasis, Spectra, best_ridge};
///
/// let _ = |for_bayes: &Spectra<BayesBasis>| best_ridge(for_bayes, 10, 1.0);
/// ```
#[derive(Debug, Clone, PartialEq)]
pub struct Spectra<Basis = SharedBasis> {
    runs: Vec<(Mode, u64)>,
    basis: PhantomData<Basis>,
}

/// One direction of the inputs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) struct Mode {
    /// λᵢ.
    pub(super) variance: f64,
    /// μᵢ = λᵢσᵢ², the variance that it gives to an output.
    pub(super) power: f64,
}

impl Spectra {
    /// From the spectra of Σx and Σβ with common eigenvectors, as (value, multiplicity) pairs.
    ///
    /// # Errors
    /// If a value is negative or not finite, or the dimensions differ or are zero.
    pub fn new(
        feature_spectrum: &[(f64, u64)],
        signal_spectrum: &[(f64, u64)],
    ) -> Result<Self, TheoryError> {
        Self::paired(feature_spectrum, signal_spectrum)
    }
}

impl Spectra<RidgeBasis> {
    /// What ridge sees of any Σx and Σβ: the eigenpairs (λᵢ, uᵢ) of Σx, with `σᵢ² = uᵢᵀΣβuᵢ`.
    ///
    /// # Errors
    /// If the matrices are not finite, square and of one size.
    pub fn for_ridge(
        feature_covariance: MatRef<'_, f64>,
        signal_covariance: MatRef<'_, f64>,
    ) -> Result<Self, TheoryError> {
        check_covariance(signal_covariance, feature_covariance.nrows())?;
        let eigen = symmetric_eigen(feature_covariance)?;
        let turned = product(signal_covariance, eigen.vectors.as_ref());
        Self::paired(
            &singles(eigen.values),
            &singles(column_dots(eigen.vectors.as_ref(), turned.as_ref())),
        )
    }
}

impl Spectra<BayesBasis> {
    /// What the Bayes estimator and U_NN see of any Σx and Σβ: the eigenvalues μᵢ of
    /// `Σβ^½ Σx Σβ^½`, with σᵢ² = 1.
    ///
    /// # Errors
    /// As [`Spectra::for_ridge`].
    pub fn for_bayes(
        feature_covariance: MatRef<'_, f64>,
        signal_covariance: MatRef<'_, f64>,
    ) -> Result<Self, TheoryError> {
        check_covariance(feature_covariance, signal_covariance.nrows())?;
        let root = semidefinite_root(signal_covariance)?;
        let whitened =
            product(root.transpose(), product(feature_covariance, root.as_ref()).as_ref());
        Self::paired(
            &singles(symmetric_eigenvalues(whitened.as_ref())?),
            &[(1.0, root.nrows() as u64)],
        )
    }
}

impl<Basis: SuitsRidge> Spectra<Basis> {
    /// The problem that the second layer faces behind `W = diag(wᵢ)`: λᵢ becomes `wᵢ²λᵢ`, and σᵢ²
    /// becomes `σᵢ²/wᵢ²`. Its [`ridge_risk`](super::ridge_risk) is that of two-layer ridge.
    ///
    /// # Errors
    /// If a weight is not finite, or the dimensions differ.
    pub fn behind_first_layer(&self, weights: &[(f64, u64)]) -> Result<Self, TheoryError> {
        let weighted = |mode: Mode, w: f64| Ok(Mode { variance: w * w * mode.variance, ..mode });
        Self::checked(zip_runs(&self.runs, weights, weighted)?)
    }
}

impl<Basis> Spectra<Basis> {
    fn paired(features: &[(f64, u64)], signal: &[(f64, u64)]) -> Result<Self, TheoryError> {
        Self::checked(zip_runs(features, signal, |variance, signal| {
            Ok(Mode { variance, power: variance * at_least("a signal variance", signal, 0.0)? })
        })?)
    }

    /// `Σᵢ term(mode i)`.
    pub(super) fn sum(&self, term: impl Fn(Mode) -> f64) -> f64 {
        self.runs.iter().map(|&(mode, count)| count as f64 * term(mode)).sum()
    }

    pub(super) fn modes(&self) -> impl Iterator<Item = Mode> {
        self.runs.iter().map(|&(mode, _)| mode)
    }

    /// The `k` directions with the largest key, and the others, each in descending order.
    pub(super) fn split(&self, k: u64, key: impl Fn(Mode) -> f64) -> (Self, Self) {
        let mut runs = self.runs.clone();
        runs.sort_by(|a, b| key(b.0).total_cmp(&key(a.0)));
        let (mut head, mut tail, mut wanted) = (Vec::new(), Vec::new(), k);
        for (mode, count) in runs {
            let taken = count.min(wanted);
            wanted -= taken;
            head.extend((taken > 0).then_some((mode, taken)));
            tail.extend((taken < count).then_some((mode, count - taken)));
        }
        (Self { runs: head, basis: PhantomData }, Self { runs: tail, basis: PhantomData })
    }

    fn checked(runs: Vec<(Mode, u64)>) -> Result<Self, TheoryError> {
        if runs.is_empty() {
            return Err(TheoryError::TooFew { name: "the dimension", value: 0, min: 1 });
        }
        for (mode, _) in &runs {
            at_least("a feature variance", mode.variance, 0.0)?;
            at_least("the product of two variances", mode.power, 0.0)?;
        }
        Ok(Self { runs, basis: PhantomData })
    }
}

/// Runs of length one, with negative rounding errors removed.
fn singles(values: Vec<f64>) -> Vec<(f64, u64)> {
    let rounding = 1e-10 * values.iter().fold(0.0, |largest, value| value.max(largest));
    values
        .into_iter()
        .map(|value| (if value > -rounding { value.max(0.0) } else { value }, 1))
        .collect()
}

/// Combines two run-length lists of the same length, entry by entry.
fn zip_runs<A: Copy>(
    first: &[(A, u64)],
    second: &[(f64, u64)],
    combine: impl Fn(A, f64) -> Result<Mode, TheoryError>,
) -> Result<Vec<(Mode, u64)>, TheoryError> {
    let expected = first.iter().fold(0, |sum, run| run.1.saturating_add(sum));
    let found = second.iter().fold(0, |sum, run| run.1.saturating_add(sum));
    same_size("the second dimension", found, expected)?;
    let (mut zipped, mut others, mut other) = (Vec::new(), second.iter(), (0.0, 0));
    for &(value, mut left) in first {
        while left > 0 {
            if other.1 == 0 {
                let Some(&next) = others.next() else { break };
                other = next;
                continue;
            }
            let count = left.min(other.1);
            zipped.push((combine(value, other.0)?, count));
            (left, other.1) = (left - count, other.1 - count);
        }
    }
    Ok(zipped)
}
