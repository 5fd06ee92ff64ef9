//! Deterministic equivalents: values of the risk, where the paper has only bounds.

use super::spectra::Mode;
use super::{Risk, Spectra, SuitsBayes, SuitsRidge};
use crate::TheoryError;
use crate::error::{at_least, check_noise, check_samples};

/// The penalty at which ridge does best.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BestRidge {
    /// λ, which may be negative.
    pub penalty: f64,
    /// The predicted risk there.
    pub risk: f64,
}

/// The mean risk of ridge with penalty λ, for large n:
///
/// ```text
/// κ − λ = (κ/n) Σ λᵢ/(λᵢ + κ),       q = (1/n) Σ λᵢ²/(λᵢ + κ)² < 1
/// bias = κ² Σ λᵢσᵢ²/(λᵢ + κ)² / (1 − q),       variance = σ² q/(1 − q)
/// ```
///
/// # Errors
/// If n is zero, σ² is negative, or λ is not above [`least_admissible_penalty`].
pub fn ridge_risk(
    spectra: &Spectra<impl SuitsRidge>,
    n_samples: usize,
    penalty: f64,
    noise_variance: f64,
) -> Result<Risk, TheoryError> {
    let path = RidgePath::new(spectra, n_samples)?;
    let bound = path.penalty(path.pole);
    if at_least("lambda", penalty, f64::MIN)? <= bound {
        return Err(TheoryError::InadmissiblePenalty { penalty, bound });
    }
    let highest = penalty.max(0.0) + spectra.sum(|mode| mode.variance) / path.n;
    let kappa = first_where(|kappa| path.penalty(kappa) >= penalty, path.pole, highest);
    Ok(path.risk(kappa, check_noise(noise_variance)?))
}

/// The penalty at which the risk of ridge diverges: minus the smallest non-zero eigenvalue of
/// `XᵀX/n`, for large n.
///
/// # Errors
/// If n is zero, or every λᵢ is.
pub fn least_admissible_penalty(
    spectra: &Spectra<impl SuitsRidge>,
    n_samples: usize,
) -> Result<f64, TheoryError> {
    let path = RidgePath::new(spectra, n_samples)?;
    Ok(path.penalty(path.pole))
}

/// The least [`ridge_risk`] over all admissible penalties.
///
/// # Errors
/// If n is zero or σ² is negative.
pub fn best_ridge(
    spectra: &Spectra<impl SuitsRidge>,
    n_samples: usize,
    noise_variance: f64,
) -> Result<BestRidge, TheoryError> {
    let (path, noise_variance) =
        (RidgePath::new(spectra, n_samples)?, check_noise(noise_variance)?);
    let trace = spectra.sum(|mode| mode.variance);
    let kappa = |decades: f64| path.pole + trace * 10f64.powf(decades);
    let risk = |decades: f64| path.risk(kappa(decades), noise_variance).total();
    // A scan, since the risk can have several minima; then finer scans around the best point.
    let (mut best, mut step) = (-4.0, 0.25);
    for reach in [56, 4, 4, 4, 4, 4, 4, 4] {
        let candidates =
            (-reach..=reach).map(|i| best + f64::from(i) * step).map(|at| (at, risk(at)));
        best = candidates.fold((best, risk(best)), |a, b| if b.1 < a.1 { b } else { a }).0;
        step /= 4.0;
    }
    Ok(BestRidge { penalty: path.penalty(kappa(best)), risk: risk(best) })
}

/// The mean risk of the Bayes estimator, for large n:
///
/// ```text
/// risk = κ Σ μᵢ/(μᵢ + κ),   where nκ = σ² + risk
/// ```
///
/// # Errors
/// If n is zero or σ² is negative.
pub fn bayes_risk(
    spectra: &Spectra<impl SuitsBayes>,
    n_samples: usize,
    noise_variance: f64,
) -> Result<f64, TheoryError> {
    let (n, noise_variance) = (check_samples(n_samples)?, check_noise(noise_variance)?);
    let risk = |kappa: f64| kappa * spectra.sum(|mode| share(mode.power, kappa));
    let highest = (noise_variance + spectra.sum(|mode| mode.power)) / n;
    Ok(risk(first_where(|kappa| n * kappa >= noise_variance + risk(kappa), 0.0, highest)))
}

/// Ridge as a function of its effective penalty κ, which increases with λ above the pole.
struct RidgePath<'a, Basis> {
    spectra: &'a Spectra<Basis>,
    n: f64,
    /// The κ at which q = 1. It is negative when there are fewer features than samples.
    pole: f64,
}

impl<'a, Basis> RidgePath<'a, Basis> {
    fn new(spectra: &'a Spectra<Basis>, n_samples: usize) -> Result<Self, TheoryError> {
        let trace = at_least(
            "the sum of the feature variances",
            spectra.sum(|mode| mode.variance),
            f64::MIN_POSITIVE,
        )?;
        let mut path = Self { spectra, n: check_samples(n_samples)?, pole: 0.0 };
        if spectra.sum(|mode| f64::from(mode.variance > 0.0)) != path.n {
            let variances = spectra.modes().map(|mode| mode.variance);
            let smallest = variances.filter(|&variance| variance > 0.0).fold(trace, f64::min);
            path.pole = first_where(|kappa| path.overfit(kappa) < 1.0, -smallest, trace);
        }
        Ok(path)
    }

    /// q.
    fn overfit(&self, kappa: f64) -> f64 {
        self.spectra.sum(|mode| share(mode.variance, kappa).powi(2)) / self.n
    }

    fn penalty(&self, kappa: f64) -> f64 {
        kappa * (1.0 - self.spectra.sum(|mode| share(mode.variance, kappa)) / self.n)
    }

    fn risk(&self, kappa: f64, noise_variance: f64) -> Risk {
        let unlearned = |Mode { variance, power }| match variance {
            0.0 => power,
            _ => power * (kappa / (variance + kappa)).powi(2),
        };
        let q = self.overfit(kappa);
        let slack = (1.0 - q).max(f64::EPSILON);
        Risk { bias: self.spectra.sum(unlearned) / slack, variance: noise_variance * q / slack }
    }
}

/// `value/(value + κ)`, which is zero for a direction that does not exist.
fn share(value: f64, kappa: f64) -> f64 {
    if value == 0.0 { 0.0 } else { value / (value + kappa) }
}

/// The least number in `(low, high]` from which on `holds` is true, to the last bit.
fn first_where(holds: impl Fn(f64) -> bool, mut low: f64, mut high: f64) -> f64 {
    loop {
        let middle = low.midpoint(high);
        if !(low < middle && middle < high) {
            return high;
        }
        if holds(middle) { high = middle } else { low = middle }
    }
}
