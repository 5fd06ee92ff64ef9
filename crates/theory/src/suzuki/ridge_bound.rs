use faer::{Mat, MatRef};
use twolayer_linalg::{check_finite, gram};

use super::{Risk, Spectra, SuitsRidge};
use crate::TheoryError;
use crate::error::{at_least, check_noise, check_samples, count};

/// Corollary 1: up to a constant, the risk of ridge is at most `B_Norm + V_Norm`. With the λᵢ in
/// descending order, and `T = nλ + Σ_{i>k} λᵢ = nρₖλₖ₊₁`:
///
/// ```text
/// B_Norm = L³ max(L, Σ_{i>k} λᵢ/T) [ Σ_{i≤k} λᵢσᵢ² (T/nλᵢ)² + Σ_{i>k} λᵢσᵢ² ]     (eq. 4.1)
/// V_Norm = L² (tσ²/n) [ k + Σ_{i>k} (nλᵢ/T)² ]                                    (eq. 4.2)
/// ```
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct RidgeBound {
    /// n.
    pub n_samples: usize,
    /// λ, of either sign.
    pub penalty: f64,
    /// k < n, the number of leading directions that ridge is taken to learn.
    pub effective_dimension: usize,
    /// L ≥ 1, a bound on the condition number of [`tail_gram`].
    pub condition_bound: f64,
    /// t ≥ 1. The bound fails with a probability that falls exponentially in t.
    pub confidence: f64,
}

impl RidgeBound {
    /// The bound at this λ whose k makes `B_Norm + V_Norm` least, with L = t = 1. It tries every k
    /// up to 64, and steps of 3% beyond.
    ///
    /// # Errors
    /// As [`RidgeBound::evaluate`] at k = 0.
    pub fn tightest(
        spectra: &Spectra<impl SuitsRidge>,
        n_samples: usize,
        penalty: f64,
        noise_variance: f64,
    ) -> Result<Self, TheoryError> {
        let at = |effective_dimension| Self {
            n_samples,
            penalty,
            effective_dimension,
            condition_bound: 1.0,
            confidence: 1.0,
        };
        let mut best = at(0);
        let mut least = best.evaluate(spectra, noise_variance)?.total();
        let mut k = 1;
        // Once a k is too large for n, the rank or a negative λ, so is every later one.
        while let Ok(bound) = at(k).evaluate(spectra, noise_variance) {
            if bound.total() < least {
                (best, least) = (at(k), bound.total());
            }
            k += (k / 32).max(1);
        }
        Ok(best)
    }

    /// `ρₖ = (nλ + Σ_{i>k} λᵢ)/(nλₖ₊₁)`.
    ///
    /// # Errors
    /// If k is not below n and the rank of Σx, or λ is so negative that ρₖ is not positive.
    pub fn rho(&self, spectra: &Spectra<impl SuitsRidge>) -> Result<f64, TheoryError> {
        let (_, tail, level) = self.parts(spectra)?;
        Ok(level / tail.modes().next().map_or(0.0, |mode| mode.variance))
    }

    /// B_Norm and V_Norm.
    ///
    /// # Errors
    /// As [`RidgeBound::rho`], or if L or t is below one, or σ² is negative.
    pub fn evaluate(
        &self,
        spectra: &Spectra<impl SuitsRidge>,
        noise_variance: f64,
    ) -> Result<Risk, TheoryError> {
        let (head, tail, level) = self.parts(spectra)?;
        let l = at_least("the condition bound", self.condition_bound, 1.0)?;
        let t = at_least("the confidence", self.confidence, 1.0)?;
        let n = self.n_samples as f64;
        let inflation = l.max(tail.sum(|mode| mode.variance) / (n * level));
        let missed = head.sum(|mode| mode.power * (level / mode.variance).powi(2))
            + tail.sum(|mode| mode.power);
        let dimension =
            self.effective_dimension as f64 + tail.sum(|mode| (mode.variance / level).powi(2));
        Ok(Risk {
            bias: l.powi(3) * inflation * missed,
            variance: l * l * t * check_noise(noise_variance)? / n * dimension,
        })
    }

    /// The first k directions, the others, and `T/n`.
    fn parts<Basis>(
        &self,
        spectra: &Spectra<Basis>,
    ) -> Result<(Spectra<Basis>, Spectra<Basis>, f64), TheoryError> {
        let n = check_samples(self.n_samples)?;
        let rank = spectra.sum(|mode| f64::from(mode.variance > 0.0)) as usize;
        count("the rank of the inputs", rank, 1, usize::MAX)?;
        count(
            "the effective dimension",
            self.effective_dimension,
            0,
            self.n_samples.min(rank) - 1,
        )?;
        let (head, tail) = spectra.split(self.effective_dimension as u64, |mode| mode.variance);
        let bound = -tail.sum(|mode| mode.variance) / n;
        if at_least("lambda", self.penalty, f64::MIN)? <= bound {
            return Err(TheoryError::InadmissiblePenalty { penalty: self.penalty, bound });
        }
        Ok((head, tail, self.penalty - bound))
    }
}

/// `Aₖ = (XU)₋ₖ(XU)₋ₖᵀ + nλI`: the n × n Gram matrix of all but the first k columns of XU, which
/// holds the inputs in the eigenbasis of Σx, strongest direction first.
///
/// # Errors
/// If the inputs or λ are not finite, or k exceeds their number of columns.
pub fn tail_gram(
    rotated_inputs: MatRef<'_, f64>,
    effective_dimension: usize,
    penalty: f64,
) -> Result<Mat<f64>, TheoryError> {
    let (n, d) = rotated_inputs.shape();
    check_finite(rotated_inputs)?;
    count("the effective dimension", effective_dimension, 0, d)?;
    let ridge = n as f64 * at_least("lambda", penalty, f64::MIN)?;
    let mut matrix = gram(rotated_inputs.split_at_col(effective_dimension).1.transpose());
    (0..n).for_each(|i| matrix[(i, i)] += ridge);
    Ok(matrix)
}
