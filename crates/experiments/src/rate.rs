//! A rate, as the exponent of a power law fitted to values at growing sizes.

use crate::estimate::Estimate;
use crate::evidence::{Evidence, Rate};

/// The exponent may be this many of its errors from the claimed one, beyond the drift.
const ERRORS: f64 = 3.0;

/// The rates that a claimed one must be told from.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Neighbours {
    /// Those that differ by n^(1/6), half the gap between the rates of Suzuki's examples.
    Power,
    /// Those that differ by ln n. This needs large sizes, and values without noise.
    Logarithm,
}

impl Evidence {
    /// A computed quantity against `claimed(n)`. The error comes from the residuals of the fit.
    pub(crate) fn rate(
        label: impl AsRef<str>,
        values: &[(usize, f64)],
        claimed: impl Fn(usize) -> f64,
        neighbours: Neighbours,
    ) -> Self {
        let ratios: Vec<_> = values.iter().map(|&(n, value)| (n, value / claimed(n))).collect();
        let fit = LogFit::new(&ratios);
        let claimed: Vec<_> = values.iter().map(|&(n, _)| (n, claimed(n))).collect();
        let predicted = fit.exponent(&claimed);
        fit.evidence(label.as_ref(), predicted, fit.residual_error(), neighbours)
    }

    /// The simulated ratio of a quantity to its bound, which should have the exponent zero. The
    /// error comes from the standard errors of the means.
    pub(crate) fn steady_ratio(label: impl AsRef<str>, ratios: &[(usize, Estimate)]) -> Self {
        let means: Vec<_> = ratios.iter().map(|&(n, ratio)| (n, ratio.mean)).collect();
        let fit = LogFit::new(&means);
        let terms = ratios.iter().zip(&fit.weights);
        let variance: f64 = terms.map(|((_, at), by)| (by * at.stderr() / at.mean).powi(2)).sum();
        fit.evidence(label.as_ref(), 0.0, variance.sqrt(), Neighbours::Power)
    }
}

/// Least squares of ln ratio on ln n.
struct LogFit<'a> {
    ratios: &'a [(usize, f64)],
    /// What each logarithm counts in the slope.
    weights: Vec<f64>,
}

impl<'a> LogFit<'a> {
    fn new(ratios: &'a [(usize, f64)]) -> Self {
        let logs = || ratios.iter().map(|&(n, _)| (n as f64).ln());
        let centre = logs().sum::<f64>() / ratios.len() as f64;
        let spread: f64 = logs().map(|x| (x - centre).powi(2)).sum();
        Self { ratios, weights: logs().map(|x| (x - centre) / spread).collect() }
    }

    /// Of any values at the same sizes.
    fn exponent(&self, values: &[(usize, f64)]) -> f64 {
        values.iter().zip(&self.weights).map(|((_, value), weight)| weight * value.ln()).sum()
    }

    fn residual_error(&self) -> f64 {
        let slope = self.exponent(self.ratios);
        let levels = self.ratios.iter().map(|&(n, ratio)| ratio.ln() - slope * (n as f64).ln());
        let count = self.ratios.len() as f64;
        let variance =
            Estimate::of(levels).stderr().powi(2) * count * (count - 1.0) / (count - 2.0);
        (variance * self.weights.iter().map(|weight| weight * weight).sum::<f64>()).sqrt()
    }

    fn evidence(&self, label: &str, predicted: f64, error: f64, by: Neighbours) -> Evidence {
        let logs: Vec<_> = self.ratios.iter().map(|&(n, _)| (n, (n as f64).ln())).collect();
        // The drift is what terms of lower order may add over a finite range.
        let (step, drift, factor) = match by {
            Neighbours::Power => (1.0 / 6.0, 0.05, "n^(1/6)"),
            Neighbours::Logarithm => (self.exponent(&logs), 0.03, "ln n"),
        };
        Evidence {
            tolerance: ERRORS * error + drift,
            reason: format!("{ERRORS} errors, and {drift} for terms of lower order"),
            rate: Some(Rate { ratios: self.ratios.into(), error, step, factor }),
            ..Evidence::exact(label, predicted, predicted + self.exponent(self.ratios))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn against_one_over_n(value: impl Fn(f64) -> f64, neighbours: Neighbours) -> Evidence {
        let values = [1 << 10, 1 << 12, 1 << 14, 1 << 16].map(|n| (n, value(n as f64)));
        Evidence::rate("", &values, |n| 1.0 / n as f64, neighbours)
    }

    #[test]
    fn only_the_claimed_rate_agrees() {
        assert!(against_one_over_n(|n| 7.0 / n + 1.0 / (n * n), Neighbours::Logarithm).agrees());
        assert!(!against_one_over_n(|n| n.ln() / n, Neighbours::Logarithm).agrees());
        let [slower, faster] =
            [-0.9, -1.1].map(|power| against_one_over_n(|n| n.powf(power), Neighbours::Power));
        assert!(!slower.agrees() && !slower.at_most().agrees());
        assert!(!faster.agrees() && faster.at_most().agrees());
    }

    #[test]
    fn a_fit_too_rough_to_reject_its_neighbours_does_not_agree() {
        // Residuals of ±1 that are orthogonal to ln n, whose steps are ln 4.
        let bump = |n: f64| if (2e3..2e4).contains(&n) { 1.0 } else { -1.0 };
        let rough = against_one_over_n(|n| f64::exp(bump(n)) / n, Neighbours::Power);
        let error = (4.0_f64 / 2.0 / 5.0).sqrt() / 4f64.ln();
        assert!((rough.rate.as_ref().unwrap().error - error).abs() < 1e-12);
        assert!(rough.miss() < 1e-12 && !rough.agrees());
    }
}
