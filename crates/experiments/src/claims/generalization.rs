//! Fukumizu on the generalization error of the maximum likelihood estimator. Errors are in units
//! of σ²/N.

use anyhow::Result;
use twolayer_data::InputLaw::{self, Gaussian};
use twolayer_rmt::Wishart;
use twolayer_theory::TheoryError;
use twolayer_theory::fukumizu::{
    Shape, expected_error, many_input_error, regular_error, regular_model_error, two_output_error,
};

use super::fisher::identified_parameters;
use crate::Standing::{Caveat, Holds};
use crate::estimate::Estimate;
use crate::moments::Moments;
use crate::network::{NOISE_VARIANCE, shape, unit};
use crate::rate::Neighbours;
use crate::{Claim, Evidence, MonteCarlo, Relation};

/// So large that terms of order 1/N² vanish. Gaussian moments cost the same at any N.
pub(super) const LARGE_N: usize = 1_000_000;

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "fukumizu/eq-8",
        place: "eqs. 6 and 8",
        statement: "A target of rank H has the error of a regular model with H(L + M − H) parameters.",
        standing: Holds,
        measure: |monte_carlo| {
            let cases = [(2, 2, 1, 1), (5, 3, 2, 2), (10, 5, 3, 3)];
            let formula = |shape, _| regular_error(shape, NOISE_VARIANCE);
            let mut evidence = against_simulation(monte_carlo, "eq. 8", &cases, formula)?;
            let shape = shape(LARGE_N, 10, 5, 3);
            let parameters = identified_parameters(shape, &mut monte_carlo.stream())?;
            evidence.push(Evidence::exact(
                "eq. 6 at the numerical rank of the Fisher information against eq. 8; L = 10, M = 5, H = 3",
                formula(shape, 3)? / unit(shape),
                regular_model_error(parameters, LARGE_N, NOISE_VARIANCE)? / unit(shape),
            ));
            Ok(evidence)
        },
    },
    Claim {
        id: "fukumizu/theorem-1",
        place: "Theorem 1, eq. 12",
        statement: "For the zero target, the error is the mean sum of the H largest Wishart eigenvalues.",
        standing: Holds,
        measure: |monte_carlo| {
            let cases = [(5, 3, 1, 0), (3, 5, 2, 0), (10, 5, 3, 0), (20, 10, 5, 0)];
            against_simulation(monte_carlo, "eq. 12", &cases, any_rank)
        },
    },
    Claim {
        id: "fukumizu/theorem-2",
        place: "Theorem 2, eq. 13",
        statement: "For M = 2 that is L + √π Γ((L + 1)/2)/Γ(L/2) at H = 1, and 2L at H = 2.",
        standing: Holds,
        measure: |monte_carlo| {
            let cases = [(2, 2, 1, 0), (20, 2, 1, 0), (5, 2, 2, 0)];
            let formula = |shape, _| two_output_error(shape, NOISE_VARIANCE);
            let mut evidence = against_simulation(monte_carlo, "eq. 13", &cases, formula)?;
            for l in [5, 1000] {
                let shape = shape(LARGE_N, l, 2, 1);
                evidence.push(Evidence::exact(
                    format!("the mean largest eigenvalue by Pfaffians against eq. 13; L = {l}"),
                    formula(shape, 0)? / unit(shape),
                    Wishart::new(l, 2)?.eigenvalue_means()?[0],
                ));
            }
            Ok(evidence)
        },
    },
    Claim {
        id: "fukumizu/eq-14",
        place: "eq. 14",
        statement: "For large L, the error at H = 1 approaches L + √(πL/2). The gap falls as 1/√L.",
        standing: Holds,
        measure: |_| {
            let gap = |l: usize| {
                let shape = shape(LARGE_N, l, 2, 1);
                let limit = many_input_error(shape, NOISE_VARIANCE)? / unit(shape);
                Ok((l, limit - Wishart::new(l, 2)?.eigenvalue_means()?[0]))
            };
            let gaps: Vec<_> = [10, 40, 160, 640].into_iter().map(gap).collect::<Result<_>>()?;
            let label =
                "eq. 14 less the mean largest eigenvalue by Pfaffians, against 1/√n at n = L";
            Ok(vec![Evidence::rate(label, &gaps, |l| (l as f64).powf(-0.5), Neighbours::Logarithm)])
        },
    },
    Claim {
        id: "fukumizu/inferior",
        place: "after eq. 22",
        statement: "For H < M, the zero target has a larger error than the regular one.",
        standing: Holds,
        measure: |_| [1, 5, 9].into_iter().map(|h| Ok(against_regular(h)?.at_least())).collect(),
    },
    Claim {
        id: "fukumizu/always-inferior",
        place: "after eq. 22",
        statement: "The zero target has the larger error, except at H = M, where the two are equal, as the ≥ of eq. 22 allows.",
        standing: Caveat("at H = M the two errors are equal"),
        measure: |_| {
            let equal = against_regular(10)?;
            // "Larger" is taken to mean by a millionth or more.
            let larger = equal.predicted * (1.0 + 1e-6);
            Ok(equal.against_reading(Relation::AtLeast, larger))
        },
    },
    Claim {
        id: "fukumizu/any-rank",
        place: "ours",
        statement: "A target of rank r has the error r(L + M − r) + S_{H−r}(L − r, M − r).",
        standing: Holds,
        measure: |monte_carlo| {
            let cases = [(10, 5, 3, 1), (10, 5, 3, 2), (4, 6, 2, 1), (4, 3, 3, 1), (7, 8, 4, 3)];
            against_simulation(monte_carlo, "that sum", &cases, any_rank)
        },
    },
];

fn any_rank(shape: Shape, true_rank: usize) -> Result<f64, TheoryError> {
    expected_error(shape, true_rank, NOISE_VARIANCE)
}

/// The mean error of fits to a diagonal target of some rank and strength.
pub(super) fn simulate(
    monte_carlo: &MonteCarlo,
    shape: Shape,
    law: InputLaw,
    target: (usize, f64),
    trials: usize,
) -> Result<Estimate> {
    monte_carlo.mean(monte_carlo.effort(trials / 10, trials), |rng| {
        let moments = Moments::draw(shape, law, rng)?;
        let [error] = moments.on_first(shape.n_features).errors(target, [shape.n_hidden])?;
        Ok(error / unit(shape))
    })
}

/// Each case is L, M, H and the true rank.
pub(super) fn against_simulation(
    monte_carlo: &MonteCarlo,
    name: &str,
    cases: &[(usize, usize, usize, usize)],
    formula: impl Fn(Shape, usize) -> Result<f64, TheoryError>,
) -> Result<Vec<Evidence>> {
    let check = |&(l, m, h, rank): &(usize, usize, usize, usize)| {
        let shape = shape(LARGE_N, l, m, h);
        let predicted = formula(shape, rank)? / unit(shape);
        // The relative noise of a trial falls with the number of weights.
        let trials = 200_000 / h.min(m) / l.isqrt();
        let observed = simulate(monte_carlo, shape, Gaussian, (rank, 1.0), trials)?;
        let case = format!("L = {l}, M = {m}, H = {h}, true rank {rank}");
        Ok(Evidence::mean(
            format!("the simulated error against {name}; {case}"),
            predicted,
            observed,
        ))
    };
    cases.iter().map(check).collect()
}

fn against_regular(n_hidden: usize) -> Result<Evidence> {
    let shape = shape(LARGE_N, 20, 10, n_hidden);
    Ok(Evidence::exact(
        format!("eq. 12 by Pfaffians against eq. 8; L = 20, M = 10, H = {n_hidden}"),
        regular_error(shape, NOISE_VARIANCE)? / unit(shape),
        Wishart::new(20, 10)?.eigenvalue_means()?[..n_hidden].iter().sum(),
    ))
}
