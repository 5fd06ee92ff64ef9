//! Suzuki, section 4: four problems on which ridge stalls and a learned layer does not.

use anyhow::Result;
use twolayer_data::Example::{self, HeavyTail, LargeOutputs, Misaligned, SlowDecay};
use twolayer_theory::suzuki::{
    RidgeBound, Spectra, best_ridge, feature_learning_bound, ridge_risk,
};

use super::Claim;
use super::Standing::Holds;
use crate::regression::Setting;
use crate::{Evidence, MonteCarlo};

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "suzuki/example-1-ridge",
        place: "Example 1",
        statement: "When Σx decays slowly, the risk of ridge does not fall with n.",
        standing: Holds,
        measure: |monte_carlo| ridge_stalls(monte_carlo, SlowDecay),
    },
    Claim {
        id: "suzuki/example-1-network",
        place: "Example 1",
        statement: "There U_NN falls as ln n / n.",
        standing: Holds,
        measure: |monte_carlo| network_converges(monte_carlo, SlowDecay),
    },
    Claim {
        id: "suzuki/example-2-ridge",
        place: "Example 2",
        statement: "When the signal lies where Σx is weakest, the risk of ridge does not fall with n.",
        standing: Holds,
        measure: |monte_carlo| ridge_stalls(monte_carlo, Misaligned),
    },
    Claim {
        id: "suzuki/example-2-network",
        place: "Example 2",
        statement: "There U_NN falls as ln n / n.",
        standing: Holds,
        measure: |monte_carlo| network_converges(monte_carlo, Misaligned),
    },
    Claim {
        id: "suzuki/example-3-ridge",
        place: "Example 3",
        statement: "When Σx has a flat tail of n³ directions, the risk of ridge does not fall with n.",
        standing: Holds,
        measure: |monte_carlo| ridge_stalls(monte_carlo, HeavyTail),
    },
    Claim {
        id: "suzuki/example-3-network",
        place: "Example 3",
        statement: "There U_NN falls as n^(−2/3).",
        standing: Holds,
        measure: |monte_carlo| network_converges(monte_carlo, HeavyTail),
    },
    Claim {
        id: "suzuki/example-4-ridge",
        place: "Example 4",
        statement: "When the signal grows with n, the risk of ridge does not fall with n.",
        standing: Holds,
        measure: |monte_carlo| ridge_stalls(monte_carlo, LargeOutputs),
    },
    Claim {
        id: "suzuki/example-4-network",
        place: "Example 4",
        statement: "There U_NN falls as n^(−1/3).",
        standing: Holds,
        measure: |monte_carlo| network_converges(monte_carlo, LargeOutputs),
    },
];

fn spectra(example: Example, n: usize) -> Result<Spectra> {
    let (features, signal) = example.spectra(n)?;
    Ok(Spectra::new(features.runs(), signal.runs())?)
}

/// Sizes that can be simulated. Example 3 has d = n³.
fn small_sizes(example: Example) -> [usize; 3] {
    if example == HeavyTail { [6, 12, 24] } else { [16, 32, 64] }
}

fn over_sizes(sizes: &[usize], value: impl Fn(usize) -> Result<f64>) -> Result<Vec<(usize, f64)>> {
    sizes.iter().map(|&n| Ok((n, value(n)?))).collect()
}

/// The least-squares slope of ln value against ln n.
fn exponent(values: &[(usize, f64)]) -> f64 {
    let logs = || values.iter().map(|&(n, value)| ((n as f64).ln(), value.ln()));
    let centre = logs().map(|(x, _)| x).sum::<f64>() / values.len() as f64;
    logs().map(|(x, y)| (x - centre) * y).sum::<f64>()
        / logs().map(|(x, _)| (x - centre).powi(2)).sum::<f64>()
}

/// The least B_Norm + V_Norm over k and λ ≥ 0, each on a geometric grid.
fn least_ridge_bound(spectra: &Spectra, n_samples: usize) -> Result<f64> {
    let mut least = f64::INFINITY;
    for effective_dimension in (0..=n_samples.ilog2()).map(|power| (1 << power) - 1) {
        for penalty in (-8..=2).map(|power| 10f64.powi(power)).chain([0.0]) {
            let bound = RidgeBound {
                n_samples,
                penalty,
                effective_dimension,
                condition_bound: 1.0,
                confidence: 1.0,
            };
            least = least.min(bound.evaluate(spectra, 1.0)?.total());
        }
    }
    Ok(least)
}

fn ridge_stalls(monte_carlo: &MonteCarlo, example: Example) -> Result<Vec<Evidence>> {
    let sizes = [64, 256, 1024, 4096];
    let bounds = over_sizes(&sizes, |n| Ok(least_ridge_bound(&spectra(example, n)?, n)?.recip()))?;
    let risks =
        over_sizes(&sizes, |n| Ok(best_ridge(&spectra(example, n)?, n, 1.0)?.risk.recip()))?;
    let n = small_sizes(example)[2];
    let setting = Setting::new(n, 1, example.spectra(n)?)?;
    // A negative penalty that is best for large n can be inadmissible for one small draw.
    let penalty = best_ridge(&setting.spectra, n, 1.0)?.penalty.max(0.0);
    let predicted = ridge_risk(&setting.spectra, n, penalty, 1.0)?.total();
    let simulated = monte_carlo.mean(monte_carlo.effort(200, 400), |rng| {
        Ok(setting.ridge_given_inputs(&setting.draw(rng)?.design, penalty)?.total())
    })?;
    Ok(vec![
        Evidence::bounded("1 / least B_Norm + V_Norm", bounds),
        Evidence::bounded("1 / predicted risk at the best λ of either sign", risks),
        Evidence::mean(format!("simulated risk at n = {n}"), predicted, simulated)
            .allowing(2.0 * predicted / n as f64, "2/n for finite n"),
    ])
}

fn network_converges(monte_carlo: &MonteCarlo, example: Example) -> Result<Vec<Evidence>> {
    let sizes = [256, 1024, 4096, 16_384, 65_536];
    let bound = |n| Ok(feature_learning_bound(&spectra(example, n)?, n, 1.0)?);
    let (bounds, rates) =
        (over_sizes(&sizes, bound)?, over_sizes(&sizes, |n| Ok(example.rate(n)))?);
    let simulated = over_sizes(&small_sizes(example), |n| {
        // With σ′² = σ², Theorem 2's W gives the Bayes estimator.
        let setting = Setting::new(n, 1, example.spectra(n)?)?;
        let risk = monte_carlo.mean(100, |rng| {
            Ok(setting.bayes_given_inputs(setting.problem.sample(rng)?.x.as_ref())?.total())
        })?;
        Ok(risk.mean / example.rate(n))
    })?;
    Ok(vec![
        Evidence::exact("fitted exponent of U_NN", exponent(&rates), exponent(&bounds))
            .allowing(0.04, "terms of lower order"),
        Evidence::bounded(
            "U_NN / rate",
            bounds.iter().map(|&(n, bound)| (n, bound / example.rate(n))),
        ),
        Evidence::bounded("simulated risk / rate", simulated),
    ])
}
