//! What Suzuki's criterion gives with a nonlinear layer after W.

use anyhow::Result;

use crate::Standing::Holds;
use crate::hidden_directions::Draw;
use crate::{Claim, Evidence, MonteCarlo};

pub(super) const CLAIMS: &[Claim] = &[Claim {
    id: "suzuki/nonlinear-layer",
    place: "ours",
    statement: "With a kernel after W, descent on R finds hidden directions, but R − σ² no longer bounds the risk: with few samples it is far below.",
    standing: Holds,
    measure: hidden_directions,
}];

fn hidden_directions(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    const STEPS: usize = 30;
    let means = monte_carlo.means(monte_carlo.effort(16, 64), |rng| {
        let (enough, few) = (Draw::new(120, 10, rng), Draw::new(50, 30, rng).train(STEPS)?);
        let gain = enough.train(STEPS)?.risk / enough.kernel_ridge_risk()?;
        Ok(vec![gain, few.criterion / few.risk])
    })?;
    let labels = [
        "the trained layer's risk ÷ the best kernel ridge's, at n = 120 and d = 10, against a half",
        "the trained layer's R − σ² ÷ its risk, at n = 50 and d = 30, against a half",
    ];
    let against_half = |(label, mean)| Evidence::mean(label, 0.5, mean).at_most();
    Ok(labels.into_iter().zip(means).map(against_half).collect())
}
