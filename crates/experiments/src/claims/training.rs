//! What both papers say about their training runs.

use anyhow::Result;
use rand::RngExt;
use twolayer_estimators::LangevinTrained;
use twolayer_theory::fukumizu::{expected_error, inflation};

use crate::Standing::Holds;
use crate::estimate::Estimate;
use crate::learning_curves::{DESCENT_SHAPE, DESCENT_STEPS, learning_curves};
use crate::network::{NOISE_VARIANCE, unit};
use crate::regression::Setting;
use crate::{Claim, Evidence, MonteCarlo};

pub(super) const SUZUKI: &[Claim] = &[
    Claim {
        id: "suzuki/figure-1",
        place: "Figure 1",
        statement: "The trained network loses to ridge when Σβ is flat and wins when it decays fast. It never beats Bayes.",
        standing: Holds,
        measure: against_ridge,
    },
    Claim {
        id: "suzuki/figure-2",
        place: "Figure 2",
        statement: "R − σ² and the risk fall together as a grows from 0. From a = 0.5 on R − σ² lies above; at a = 0 the two are within 15%.",
        standing: Holds,
        measure: criterion_follows_risk,
    },
];

pub(super) const FUKUMIZU: &[Claim] = &[
    Claim {
        id: "fukumizu/overtraining",
        place: "Figure 4",
        statement: "On the zero target, steepest descent passes through a far lower error than it ends with.",
        standing: Holds,
        measure: |monte_carlo| {
            let [least, last] = descent(monte_carlo, 0)?;
            let theory =
                inflation(DESCENT_SHAPE, 1.8)? * expected_error(DESCENT_SHAPE, 0, NOISE_VARIANCE)?;
            let theory = theory / unit(DESCENT_SHAPE);
            Ok(vec![
                Evidence::mean(
                    "the simulated error after 30000 steps against Theorem 2 at this N",
                    theory,
                    last,
                ),
                Evidence::mean(
                    "the least simulated error on the way against half of that",
                    theory / 2.0,
                    least,
                )
                .at_most(),
            ])
        },
    },
    Claim {
        id: "fukumizu/no-overtraining",
        place: "Figure 4",
        statement: "On the regular target, steepest descent ends at its least error.",
        standing: Holds,
        measure: |monte_carlo| {
            let [least, last] = descent(monte_carlo, 1)?;
            let theory =
                inflation(DESCENT_SHAPE, 1.8)? * expected_error(DESCENT_SHAPE, 1, NOISE_VARIANCE)?;
            let label = "the simulated error after 30000 steps against eq. 8 at this N";
            Ok(vec![
                Evidence::mean(label, theory / unit(DESCENT_SHAPE), last),
                Evidence::exact(
                    "the least simulated error on the way against the last",
                    last.mean,
                    least.mean,
                )
                .allowing_share(0.01, "a dip of under 1% counts as none"),
            ])
        },
    },
];

/// The least and the last point of the mean learning curve, in units of σ²/N.
fn descent(monte_carlo: &MonteCarlo, true_rank: usize) -> Result<[Estimate; 2]> {
    let curve = monte_carlo.batched_means(monte_carlo.effort(1000, 4000), |rng| {
        let in_units = |curve: Vec<f64>| curve.iter().map(|e| e / unit(DESCENT_SHAPE)).collect();
        Ok(learning_curves(true_rank, rng)?.map(in_units))
    })?;
    let least = curve.iter().min_by(|a, b| a.mean.total_cmp(&b.mean)).expect("there are steps");
    Ok([*least, curve[DESCENT_STEPS.len() - 1]])
}

/// What one run of Suzuki's experiment yields.
struct Run {
    decay: f64,
    network: Estimate,
    excess: f64,
    ridge: f64,
    bayes: f64,
}

/// Runs the experiment at the paper's proportions, on one draw that all decays share.
fn runs(monte_carlo: &MonteCarlo, decays: &[f64]) -> Result<Vec<Run>> {
    let (n, shared) = (monte_carlo.effort(150, 250), monte_carlo.stream());
    monte_carlo.tasks(decays.len(), |index| {
        let (setting, mut rng) = (Setting::paper(n, decays[index])?, shared.clone());
        let draw = setting.draw(&mut rng)?;
        let (network, excess) =
            draw.train(LangevinTrained { seed: rng.random(), ..LangevinTrained::PAPER })?;
        Ok(Run {
            decay: decays[index],
            network,
            excess,
            ridge: draw.risk(&draw.tuned_ridge(&mut rng)?)?.mean,
            bayes: draw.risk(&draw.fit(&setting.bayes()?)?)?.mean,
        })
    })
}

fn against_ridge(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut evidence = Vec::new();
    for Run { decay, network, ridge, bayes, .. } in runs(monte_carlo, &[0.0, 6.0, 10.0])? {
        let against = |name: &str, risk| {
            let label = format!("the trained network's risk against that of {name}; a = {decay}");
            Evidence::mean(label, risk, network)
        };
        let versus_ridge = against("tuned ridge", ridge);
        evidence.push(if decay == 0.0 { versus_ridge.at_least() } else { versus_ridge.at_most() });
        evidence.push(against("the Bayes estimator", bayes).at_least());
    }
    Ok(evidence)
}

fn criterion_follows_risk(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let runs = runs(monte_carlo, &[0.0, 0.5, 1.5, 6.0])?;
    let flat = Evidence::exact(
        "the network's risk against R − σ²; a = 0",
        runs[0].excess,
        runs[0].network.mean,
    );
    let mut evidence = vec![flat.allowing_share(0.15, "the claimed 15%")];
    for (before, run) in runs.iter().zip(&runs[1..]) {
        let step = format!("at a = {} against a = {}", run.decay, before.decay);
        let above = format!("the network's risk against R − σ²; a = {}", run.decay);
        evidence.extend([
            Evidence::exact(format!("R − σ² {step}"), before.excess, run.excess).at_most(),
            Evidence::mean(format!("the network's risk {step}"), before.network.mean, run.network)
                .at_most(),
            Evidence::mean(above, run.excess, run.network).at_most(),
        ]);
    }
    Ok(evidence)
}
