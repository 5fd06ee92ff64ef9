//! Suzuki, section 4: four problems on which ridge stalls and Theorem 2's W, which knows Σβ, does not.

use anyhow::Result;
use twolayer_data::Example::{self, HeavyTail, LargeOutputs, Misaligned, SlowDecay};
use twolayer_theory::suzuki::{
    RidgeBound, Spectra, bayes_risk, best_ridge, feature_learning_bound, ridge_risk,
};

use crate::Standing::Holds;
use crate::rate::Neighbours;
use crate::regression::Setting;
use crate::{Claim, Evidence, MonteCarlo};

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
        statement: "In Example 1, U_NN and the risk of Theorem 2's W fall as ln n / n.",
        standing: Holds,
        measure: |monte_carlo| network_converges(monte_carlo, SlowDecay),
    },
    Claim {
        id: "suzuki/example-2-ridge",
        place: "Example 2",
        statement: "When the signal lies where Σx is weakest, the risk of ridge does not fall with n. At its best λ, ridge is then the zero estimator, to within 1/n.",
        standing: Holds,
        measure: |monte_carlo| {
            let mut evidence = ridge_stalls(monte_carlo, Misaligned)?;
            let n = 1024;
            let setting = Setting::new(n, 1, Misaligned.spectra(n)?)?;
            let of_zero = setting.features.iter().zip(&setting.signal).map(|(a, b)| a * b).sum();
            let label = "the least predicted risk against Σ λᵢσᵢ², the zero estimator's; n = 1024";
            let least = best_ridge(&setting.spectra, n, 1.0)?.risk;
            evidence
                .push(Evidence::exact(label, of_zero, least).allowing_share(1.0 / n as f64, "1/n"));
            Ok(evidence)
        },
    },
    Claim {
        id: "suzuki/example-2-network",
        place: "Example 2",
        statement: "In Example 2, U_NN and the risk of Theorem 2's W fall as ln n / n.",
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
        statement: "In Example 3, U_NN and the risk of Theorem 2's W fall as n^(−2/3).",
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
        statement: "In Example 4, U_NN and the risk of Theorem 2's W fall as n^(−1/3).",
        standing: Holds,
        measure: |monte_carlo| network_converges(monte_carlo, LargeOutputs),
    },
];

fn spectra(example: Example, n: usize) -> Result<Spectra> {
    let (features, signal) = example.spectra(n)?;
    Ok(Spectra::new(features.runs(), signal.runs())?)
}

/// A size that can be simulated. Example 3 has d = n³.
fn small_setting(example: Example) -> Result<Setting> {
    let n = if example == HeavyTail { 20 } else { 64 };
    Setting::new(n, 1, example.spectra(n)?)
}

fn trials(monte_carlo: &MonteCarlo, example: Example) -> usize {
    monte_carlo.effort(1, 3) * if example == HeavyTail { 200 } else { 400 }
}

fn over_sizes(sizes: &[usize], value: impl Fn(usize) -> Result<f64>) -> Result<Vec<(usize, f64)>> {
    sizes.iter().map(|&n| Ok((n, value(n)?))).collect()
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
    let sizes = [256, 512, 1024, 2048, 4096];
    let bounds = over_sizes(&sizes, |n| least_ridge_bound(&spectra(example, n)?, n))?;
    let risks = over_sizes(&sizes, |n| Ok(best_ridge(&spectra(example, n)?, n, 1.0)?.risk))?;
    let setting = small_setting(example)?;
    let n = setting.problem.n_samples;
    let penalty = match example {
        // The best penalty would fit nothing, and so test nothing.
        Misaligned => 0.01,
        // A negative penalty that is best for large n can be inadmissible for one small draw.
        _ => best_ridge(&setting.spectra, n, 1.0)?.penalty.max(0.0),
    };
    let predicted = ridge_risk(&setting.spectra, n, penalty, 1.0)?.total();
    let simulated = monte_carlo.mean(trials(monte_carlo, example), |rng| {
        let (x, ones) = (setting.inputs(rng)?, vec![1.0; setting.features.len()]);
        Ok(setting.diagonal_given_inputs(x.as_ref(), &ones, penalty)?.total())
    })?;
    let stalls =
        |label, values| Evidence::rate(label, values, |_| 1.0, Neighbours::Power).at_least();
    let label =
        format!("the simulated risk of ridge against its prediction; n = {n}, λ = {penalty:.2e}");
    Ok(vec![
        stalls("B_Norm + V_Norm, least over k and λ, against a constant", &bounds),
        stalls("the predicted risk, least over λ of either sign, against a constant", &risks),
        with_finite_size(Evidence::mean(label, predicted, simulated), n),
    ])
}

fn network_converges(monte_carlo: &MonteCarlo, example: Example) -> Result<Vec<Evidence>> {
    let (mut bounds, mut risks) = (Vec::new(), Vec::new());
    for n in [1 << 10, 1 << 12, 1 << 14, 1 << 16] {
        let spectra = spectra(example, n)?;
        bounds.push((n, feature_learning_bound(&spectra, n, 1.0)?));
        // With σ′² = σ², Theorem 2's W gives the Bayes estimator.
        risks.push((n, bayes_risk(&spectra, n, 1.0)?));
    }
    let (setting, rate) = (small_setting(example)?, |n| example.rate(n));
    let n = setting.problem.n_samples;
    let simulated = monte_carlo.mean(trials(monte_carlo, example), |rng| {
        Ok(setting.bayes_given_inputs(setting.inputs(rng)?.as_ref())?.total())
    })?;
    let label = format!("the simulated risk of Theorem 2's W against its prediction; n = {n}");
    Ok(vec![
        Evidence::rate("U_NN against the paper's rate", &bounds, rate, Neighbours::Logarithm),
        Evidence::rate("the predicted risk against that rate", &risks, rate, Neighbours::Power),
        with_finite_size(
            Evidence::mean(label, bayes_risk(&setting.spectra, n, 1.0)?, simulated),
            n,
        ),
    ])
}

fn with_finite_size(evidence: Evidence, n: usize) -> Evidence {
    evidence.allowing_share(2.0 / n as f64, "2/n for finite n")
}
