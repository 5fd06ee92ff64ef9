//! Other ways to train on Suzuki's problem, beside the paper's.

use std::ops::ControlFlow;

use anyhow::Result;
use rand::RngExt;
use twolayer_estimators::{
    CriterionMinimiser, DescentTrained, LangevinTrained, NuclearNorm, SteepestDescent, noise_edge,
};
use twolayer_linalg::{gaussian, gram, symmetric_eigenvalues};

use crate::Standing::Holds;
use crate::regression::Setting;
use crate::{Claim, Evidence, MonteCarlo};

/// a.
const DECAY: f64 = 6.0;
/// n in the paper, and where less will do.
const PAPER_SAMPLES: usize = 500;
const SAMPLES: usize = 100;

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "suzuki/minimiser",
        place: "ours",
        statement: "At the paper's size and a = 6, the exact minimiser of R fits noise at σ′² = 2, so there the result rests on stopping early. At σ′² = 3, just above the noise edge, it beats the paper's training.",
        standing: Holds,
        measure: exact_minimiser,
    },
    Claim {
        id: "network/early-stopping",
        place: "ours",
        statement: "At a = 6, descent on both layers from small weights, stopped on held-out rows, is within 30% of the Bayes risk, and beats the paper's training.",
        standing: Holds,
        measure: early_stopping,
    },
    Claim {
        id: "network/weight-decay",
        place: "known",
        statement: "Descent with weight decay on both layers ends at the minimiser of the nuclear-norm problem. At a = 6, tuned on held-out rows, that beats ridge and not Bayes.",
        standing: Holds,
        measure: weight_decay,
    },
    Claim {
        id: "auto/bayes",
        place: "ours",
        statement: "At the paper's size and a = 2 or 6, `auto` is within 5% of the Bayes risk while Σβ is diagonal in the inputs' axes. A rotation of the inputs costs it more, but it stays within 20%.",
        standing: Holds,
        measure: auto_against_bayes,
    },
];

fn paper_training(rng: &mut impl RngExt) -> LangevinTrained {
    LangevinTrained { seed: rng.random(), ..LangevinTrained::PAPER }
}

/// The size matters: at n = 250 and below, the training wins.
fn exact_minimiser(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let rng = &mut monte_carlo.stream();
    let draw = Setting::paper(PAPER_SAMPLES, DECAY)?.draw(rng)?;
    let trained = draw.train(paper_training(rng))?.0.mean;
    let over_trained = |dof_weight| {
        let minimiser = CriterionMinimiser { noise_variance: 1.0, dof_weight: Some(dof_weight) };
        anyhow::Ok(draw.risk(&draw.fit(&minimiser)?)?.mean / trained)
    };
    let noise = gaussian(2 * PAPER_SAMPLES, PAPER_SAMPLES, rng);
    let largest = symmetric_eigenvalues(gram(noise.as_ref()).as_ref())?[0] / noise.nrows() as f64;
    let label = |at: &str| format!("the minimiser's risk over the training's on one draw; {at}");
    Ok(vec![
        Evidence::exact(label("σ′² = 2"), 10.0, over_trained(2.0)?).at_least(),
        Evidence::exact(label("σ′² = 3"), 1.0, over_trained(3.0)?).at_most(),
        Evidence::exact(
            "the largest eigenvalue of pure noise against the edge",
            noise_edge(&draw.design, noise.nrows(), 1.0)?,
            largest,
        )
        .allowing(0.15, "the bias and 4 standard deviations of the Tracy–Widom law"),
    ])
}

fn early_stopping(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let setting = Setting::paper(SAMPLES, DECAY)?;
    let ratios = monte_carlo.means(monte_carlo.effort(12, 36), |rng| {
        let draw = setting.draw(rng)?;
        let descent = draw.risk(&draw.stopped_early(&draw.held_out(rng)?, rng)?)?.mean;
        let bayes = draw.risk(&draw.fit(&setting.bayes()?)?)?.mean;
        Ok(vec![descent / bayes, draw.train(paper_training(rng))?.0.mean / descent])
    })?;
    let label = |what: &str| format!("{what}; n = {SAMPLES}");
    Ok(vec![
        Evidence::mean(label("descent's risk over the Bayes estimator's"), 1.3, ratios[0])
            .at_most(),
        Evidence::mean(label("the paper's training's risk over descent's"), 1.0, ratios[1])
            .at_least(),
    ])
}

fn weight_decay(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let rng = &mut monte_carlo.stream();
    let draw = Setting::paper(6, 2.0)?.draw(rng)?;
    let weight_decay = 0.05 * NuclearNorm::largest_decay(&draw.design, draw.y())?;
    let convex = NuclearNorm { tolerance: 1e-10, ..NuclearNorm::new(weight_decay) };
    let convex = convex.solve(&draw.design, draw.y(), |_| ControlFlow::Continue(()))?;
    let descent = SteepestDescent::new(0.0075 / weight_decay, 300_000)?;
    let network = DescentTrained {
        n_hidden: 7,
        descent,
        initial_range: 0.3,
        weight_decay,
        seed: rng.random(),
    };
    let label = format!(
        "descent on A and B against proximal steps on their product; H = 7, rank {}",
        convex.n_hidden
    );
    let limit = convex.model.coefficients();
    let same = Evidence::same_matrix(label, limit, draw.fit(&network)?.coefficients())
        .allowing(1e-4 * limit.norm_max(), "a singular value near the threshold settles slowly");

    let n = SAMPLES / 2;
    let setting = Setting::paper(n, DECAY)?;
    let ratios = monte_carlo.means(monte_carlo.effort(16, 48), |rng| {
        let draw = setting.draw(rng)?;
        let decayed = draw.risk(&draw.with_weight_decay(&draw.held_out(rng)?)?)?.mean;
        let rivals = [draw.tuned_ridge(rng)?, draw.fit(&setting.bayes()?)?];
        rivals.iter().map(|rival| Ok(decayed / draw.risk(rival)?.mean)).collect()
    })?;
    let label = |rival: &str| format!("its risk over that of {rival}, against 1; n = {n}");
    Ok(vec![
        same,
        Evidence::mean(label("tuned ridge"), 1.0, ratios[0]).at_most(),
        Evidence::mean(label("the Bayes estimator"), 1.0, ratios[1]).at_least(),
    ])
}

fn auto_against_bayes(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut evidence = Vec::new();
    for &decay in monte_carlo.effort(&[2.0][..], &[2.0, DECAY]) {
        let [plain, turned] =
            Setting::paper(PAPER_SAMPLES, decay)?.auto_over_bayes(&mut monte_carlo.stream())?;
        let label = |what: &str| format!("its risk over the Bayes estimator's {what}; a = {decay}");
        evidence.extend([
            Evidence::exact(label("in the inputs' axes"), 1.05, plain).at_most(),
            Evidence::exact(label("after a rotation"), 1.2, turned).at_most(),
            Evidence::exact(label("after a rotation, against before"), plain, turned).at_least(),
        ]);
    }
    Ok(evidence)
}
