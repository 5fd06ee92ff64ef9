//! The Bayes counterpart of Fukumizu's error, in units of σ²/N.

use anyhow::Result;
use twolayer_theory::fukumizu::{bayes_error, expected_error, learning_coefficient, regular_error};

use crate::Standing::Holds;
use crate::gibbs::{Network, PosteriorError};
use crate::network::shape;
use crate::{Claim, Evidence, MonteCarlo};

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "network/bayes-error",
        place: "known",
        statement: "The posterior mean has the error 2λσ²/N, with Aoyagi and Watanabe's λ. A Gibbs sampler agrees to 5% at N = 10⁶, where the multiplicity is 1.",
        standing: Holds,
        measure: against_gibbs,
    },
    Claim {
        id: "network/spare-units",
        place: "ours",
        statement: "A spare hidden unit costs the maximum likelihood estimator and helps the posterior: for r < H < M ≤ L, eq. 8 lies strictly between their errors.",
        standing: Holds,
        measure: |_| {
            let (mut least_mle, mut largest_bayes) = (f64::INFINITY, 0.0_f64);
            for (l, m) in [(2, 2), (5, 3), (6, 6), (12, 7)] {
                for (h, r) in (1..m).flat_map(|h| (0..h).map(move |r| (h, r))) {
                    let shape = shape(1000, l, m, h);
                    let regular = regular_error(shape, 1.0)?;
                    least_mle = least_mle.min(expected_error(shape, r, 1.0)? / regular);
                    largest_bayes = largest_bayes.max(bayes_error(shape, r, 1.0)? / regular);
                }
            }
            let label = |what: &str| format!("{what} error over eq. 8, against 1; four L and M");
            Ok(vec![
                Evidence::exact(label("the MLE's least"), 1.0, least_mle).at_least(),
                Evidence::exact(label("the posterior's largest"), 1.0, largest_bayes).at_most(),
            ])
        },
    },
];

fn against_gibbs(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut evidence = Vec::new();
    // One for each case of the formula, and the last case with a true map too.
    for (l, m, h, r) in [(6, 3, 1, 0), (3, 7, 2, 1), (2, 2, 5, 0), (4, 4, 2, 0), (4, 4, 3, 1)] {
        let network = Network { n_features: l, n_outputs: m, n_hidden: h, true_rank: r };
        // The error of a lone unit on the zero target varies most from one data set to the next.
        let trials = monte_carlo.effort(150, 450) * if h == 1 { 6 } else { 1 };
        let PosteriorError { error, sampler } = network.posterior_error(monte_carlo, trials)?;
        let predicted = 2.0 * learning_coefficient(l, m, h, r)?.value;
        let label = |what: &str| format!("{what}; L = {l}, M = {m}, H = {h}, true rank {r}");
        let reason =
            format!("the claimed 5%, or {:.0} standard errors", 0.05 * predicted / error.stderr());
        let own = label("the sampler's own squared error against 2% of 2λ");
        evidence.extend([
            Evidence::exact(label("the sampled error against 2λ"), predicted, error.mean)
                .allowing_share(0.05, &reason),
            Evidence::mean(own, 0.02 * predicted, sampler).at_most(),
        ]);
    }
    Ok(evidence)
}
