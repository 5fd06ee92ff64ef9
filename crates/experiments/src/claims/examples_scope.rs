//! Suzuki, section 4: whose gain the examples show, and where Corollary 1 covers them.

use anyhow::Result;
use twolayer_data::Example::{self, HeavyTail, LargeOutputs, SlowDecay};
use twolayer_estimators::{Langevin, LangevinTrained};
use twolayer_linalg::{Stream, product, symmetric_eigenvalues};
use twolayer_theory::suzuki::{RidgeBound, tail_gram};

use crate::Standing::{Caveat, Holds};
use crate::estimate::Estimate;
use crate::example_risks::{ExampleRisks, example_setting, example_training};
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
        statement: "Corollary 1's hypotheses hold at k = n/4, in Example 1 at λ = 1 and in Example 4 at λ = 0: the condition number of Aₖ and ρₖ stay bounded, and so does the risk over B_Norm + V_Norm.",
        standing: Holds,
        measure: |monte_carlo| {
            Ok([covered(monte_carlo, SlowDecay, 1.0)?, covered(monte_carlo, LargeOutputs, 0.0)?]
                .concat())
        },
    },
    Claim {
        id: "suzuki/example-1-condition",
        place: "Example 1",
        statement: "Corollary 1 does not cover all of ridge there. At λ = 0 the condition number of Aₖ grows faster than √n, at k = 0, n/4 and n/2. The predicted risk shows that ridge stalls all the same.",
        standing: Caveat("Corollary 1 does not cover λ = 0 in Example 1"),
        measure: |monte_carlo| {
            let [growth] = over_sizes(monte_carlo, SlowDecay, |setting, rng| {
                let (x, n) = (setting.inputs(rng)?, setting.problem.n_samples);
                let mut least = f64::INFINITY;
                for k in [0, n / 4, n / 2] {
                    least = least.min(condition(&x, k, 0.0)?);
                }
                Ok([least])
            })?;
            let growth = Evidence::steady_ratio("the least of those condition numbers", &growth);
            Ok(Evidence { predicted: 0.5, ..growth }
                .at_least()
                .against_reading(Relation::AtMost, 0.0))
        },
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

/// The mean of each value of a trial, as n doubles three times. From n = 64 on, the first n/4
/// inputs hold all of Example 4's strong signal.
fn over_sizes<const N: usize>(
    monte_carlo: &MonteCarlo,
    example: Example,
    trial: impl Fn(&Setting, &mut Stream) -> Result<[f64; N]> + Sync,
) -> Result<[Vec<(usize, Estimate)>; N]> {
    let mut series = [const { Vec::new() }; N];
    for n in [80, 160, 320, 640] {
        let setting = Setting::new(n, 1, example.spectra(n)?)?;
        let trials = monte_carlo.effort(5120, 10_240) / n;
        let means = monte_carlo.means(trials, |rng| Ok(trial(&setting, rng)?.into()))?;
        series.iter_mut().zip(means).for_each(|(series, mean)| series.push((n, mean)));
    }
    Ok(series)
}

fn covered(monte_carlo: &MonteCarlo, example: Example, penalty: f64) -> Result<Vec<Evidence>> {
    let series = over_sizes(monte_carlo, example, |setting, rng| {
        let (x, n_samples) = (setting.inputs(rng)?, setting.problem.n_samples);
        let bound = RidgeBound {
            n_samples,
            penalty,
            effective_dimension: n_samples / 4,
            condition_bound: 1.0,
            confidence: 1.0,
        };
        let risk = setting.diagonal_given_inputs(x.as_ref(), &vec![1.0; x.ncols()], penalty)?;
        Ok([
            condition(&x, bound.effective_dimension, penalty)?,
            bound.rho(&setting.spectra)?,
            risk.total() / bound.evaluate(&setting.spectra, 1.0)?.total(),
        ])
    })?;
    let number = if example == SlowDecay { 1 } else { 4 };
    let labels = ["the condition number of Aₖ", "ρₖ", "the simulated risk over B_Norm + V_Norm"];
    let bounded = |(label, values): (&str, Vec<_>)| {
        Evidence::steady_ratio(format!("{label}; Example {number}"), &values).at_most()
    };
    Ok(labels.into_iter().zip(series).map(bounded).collect())
}
