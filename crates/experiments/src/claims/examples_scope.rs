//! Suzuki, section 4: whose gain the examples show, and where Corollary 1 covers them.

use anyhow::Result;
use twolayer_data::Example::{self, HeavyTail, LargeOutputs, SlowDecay};
use twolayer_estimators::{Langevin, LangevinTrained};
use twolayer_linalg::{product, symmetric_eigenvalues};
use twolayer_theory::suzuki::{RidgeBound, Spectra, ridge_risk, tail_gram};

use crate::Standing::{Caveat, Holds};
use crate::example_risks::{ExampleRisks, example_setting, example_training};
use crate::rate::Neighbours;
use crate::regression::Setting;
use crate::{Claim, Evidence, MonteCarlo, Relation};

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "suzuki/examples-trained",
        place: "section 4",
        statement: "The examples' gain over ridge is that of Theorem 2's W, which knows Σβ. Trained on R from I, the layer keeps over half of ridge's risk in all four: descent cannot leave the row space of X, and nothing there comes near.",
        standing: Caveat("the examples' gain is an oracle's"),
        measure: trained_on_the_criterion,
    },
    Claim {
        id: "suzuki/examples-hypotheses",
        place: "Examples 1 and 4",
        statement: "Corollary 1's hypotheses hold at k = n/4, in Example 1 at λ = 1 and in Example 4 at λ = 0: the condition number of Aₖ stays below a fixed L, and ρₖ is bounded. So is the predicted risk over B_Norm + V_Norm.",
        standing: Holds,
        measure: |monte_carlo| {
            // Aₖ − nλI sums over 7n/4 inputs. Were their variances one, its eigenvalues would lie
            // between these multiples of n. They are at most one in Example 1, and within a factor
            // of 8 of each other in Example 4.
            let [low, high] = [-1.0, 1.0].map(|sign: f64| (1.75_f64.sqrt() + sign).powi(2));
            let first = covered(monte_carlo, SlowDecay, 1.0, 1.0 + high)?;
            Ok([first, covered(monte_carlo, LargeOutputs, 0.0, 8.0 * high / low)?].concat())
        },
    },
    Claim {
        id: "suzuki/example-1-condition",
        place: "Example 1",
        statement: "Corollary 1 does not cover all of ridge there. At λ = 0 the condition number of Aₖ grows faster than √n, at k = 0, n/4 and n/2. The predicted risk shows that ridge stalls all the same.",
        standing: Caveat("Corollary 1 does not cover λ = 0 in Example 1"),
        measure: growing_condition,
    },
];

fn trained_on_the_criterion(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut evidence = Vec::new();
    for (number, example) in (1..).zip(Example::ALL) {
        let n = if example == HeavyTail { 12 } else { 64 };
        let setting = example_setting(example, n)?;
        let means = monte_carlo.means(monte_carlo.effort(16, 48), |rng| {
            let risks = ExampleRisks::of(&setting, &setting.draw(rng)?, rng)?;
            let ExampleRisks { ridge, oracle, trained, row_space } = risks;
            Ok(vec![trained / ridge, oracle / ridge, row_space / oracle])
        })?;
        let label = |what: &str| format!("{what}; Example {number}, n = {n}");
        let trained = label("the trained layer's risk over ridge's");
        evidence.extend(
            Evidence::mean(trained, 0.5, means[0])
                .at_least()
                .against_reading(Relation::Equal, means[1].mean),
        );
        let floor = label("the least risk in the row space over the oracle's, against 2");
        evidence.push(Evidence::mean(floor, 2.0, means[2]).at_least());
    }

    let rng = &mut monte_carlo.stream();
    let draw = example_setting(SlowDecay, 24)?.draw(rng)?;
    let dynamics = Langevin::new(0.1, f64::INFINITY, 100)?;
    let model = draw.fit(&LangevinTrained { dynamics, ..example_training(rng) })?;
    let v = draw.design.svd()?.right.as_ref();
    evidence.push(Evidence::same_matrix(
        "the coefficients of descent on R against their projection on the row space",
        product(v, product(v.transpose(), model.coefficients()).as_ref()).as_ref(),
        model.coefficients(),
    ));
    Ok(evidence)
}

/// Of Aₖ. The examples list their inputs from the strongest down.
fn condition(x: &faer::Mat<f64>, k: usize, penalty: f64) -> Result<f64> {
    let values = symmetric_eigenvalues(tail_gram(x.as_ref(), k, penalty)?.as_ref())?;
    Ok(values[0] / values[values.len() - 1])
}

fn growing_condition(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut means = Vec::new();
    for n in [40, 80, 160, 320] {
        let setting = Setting::new(n, 1, SlowDecay.spectra(n)?)?;
        let least = monte_carlo.mean(monte_carlo.effort(3200, 9600) / n, |rng| {
            let (x, mut least) = (setting.inputs(rng)?, f64::INFINITY);
            for k in [0, n / 4, n / 2] {
                least = least.min(condition(&x, k, 0.0)?);
            }
            Ok(least)
        })?;
        means.push((n, least));
    }
    let growth = Evidence::steady_ratio("the least of those condition numbers", &means);
    Ok(Evidence { predicted: 0.5, ..growth }.at_least().against_reading(Relation::AtMost, 0.0))
}

fn covered(
    monte_carlo: &MonteCarlo,
    example: Example,
    penalty: f64,
    condition_bound: f64,
) -> Result<Vec<Evidence>> {
    let (rng, mut worst) = (&mut monte_carlo.stream(), 0.0_f64);
    for n in [80, 160, 320, 640] {
        let setting = Setting::new(n, 1, example.spectra(n)?)?;
        for _ in 0..monte_carlo.effort(2, 6) {
            worst = worst.max(condition(&setting.inputs(rng)?, n / 4, penalty)?);
        }
    }
    // In Example 4 the terms of lower order fall only as n^(−1/3), so these need large sizes.
    let (mut rhos, mut ratios) = (Vec::new(), Vec::new());
    for n_samples in [1 << 10, 1 << 12, 1 << 14, 1 << 16] {
        let (features, signal) = example.spectra(n_samples)?;
        let spectra = Spectra::new(features.runs(), signal.runs())?;
        let effective_dimension = n_samples / 4;
        let bound = RidgeBound {
            n_samples,
            penalty,
            effective_dimension,
            condition_bound,
            confidence: 1.0,
        };
        let risk = ridge_risk(&spectra, n_samples, penalty, 1.0)?.total();
        rhos.push((n_samples, bound.rho(&spectra)?));
        ratios.push((n_samples, risk / bound.evaluate(&spectra, 1.0)?.total()));
    }
    let number = if example == SlowDecay { 1 } else { 4 };
    let label = |what: &str| format!("{what}; Example {number}");
    let bounded = |what, values| Evidence::rate(label(what), values, |_| 1.0, Neighbours::Power);
    let largest = label("the largest condition number of Aₖ, for n = 80 to 640, against L");
    Ok(vec![
        Evidence::exact(largest, condition_bound, worst).at_most(),
        bounded("ρₖ against a constant", &rhos).at_most(),
        bounded("the predicted risk over B_Norm + V_Norm against a constant", &ratios).at_most(),
    ])
}
