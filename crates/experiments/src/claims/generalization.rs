//! Fukumizu on the generalization error of the maximum likelihood estimator. Errors are in units
//! of σ²/N.

use anyhow::Result;
use faer::linalg::solvers::Solve;
use rand::RngExt;
use twolayer_data::InputLaw::{self, Gaussian, Rademacher, Uniform};
use twolayer_data::Problem;
use twolayer_estimators::{DescentTrained, Design, Estimator, ReducedRank, SteepestDescent};
use twolayer_linalg::{gram, product, symmetric_eigen};
use twolayer_rmt::Wishart;
use twolayer_theory::TheoryError;
use twolayer_theory::fukumizu::{
    Shape, expected_error, gaussian_inflation, inflation, local_limit, many_input_error,
    regular_error, regular_model_error, two_output_error,
};

use super::Claim;
use super::Standing::{Holds, Refuted};
use crate::monte_carlo::Estimate;
use crate::network::{INPUT_VARIANCE, Moments, NOISE_VARIANCE, shape, target, unit};
use crate::{Evidence, MonteCarlo};

/// So large that terms of order 1/N² vanish. Gaussian moments cost the same at any N.
const LARGE_N: usize = 1_000_000;

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "fukumizu/eq-8",
        place: "eqs. 6 and 8",
        statement: "A target of rank H has the error of a regular model with H(L + M − H) parameters.",
        standing: Holds,
        measure: |monte_carlo| {
            let shape = shape(LARGE_N, 10, 5, 3);
            let by_count =
                regular_model_error(3 * (10 + 5 - 3), LARGE_N, NOISE_VARIANCE)? / unit(shape);
            let mut evidence = against_simulation(
                monte_carlo,
                &[(2, 2, 1, 1), (5, 3, 2, 2), (10, 5, 3, 3)],
                |shape, _| regular_error(shape, NOISE_VARIANCE),
            )?;
            evidence.push(Evidence::exact(
                "eq. 8 against eq. 6",
                by_count,
                regular_error(shape, NOISE_VARIANCE)? / unit(shape),
            ));
            Ok(evidence)
        },
    },
    Claim {
        id: "fukumizu/proposition-1",
        place: "Proposition 1, eq. 11",
        statement: "The maximum likelihood estimator is least squares projected on the top H eigenvectors of YᵀX(XᵀX)⁻¹XᵀY.",
        standing: Holds,
        measure: proposition_1,
    },
    Claim {
        id: "fukumizu/theorem-1",
        place: "Theorem 1, eq. 12",
        statement: "For the zero target, the error is the mean sum of the H largest Wishart eigenvalues.",
        standing: Holds,
        measure: |monte_carlo| {
            against_simulation(
                monte_carlo,
                &[(5, 3, 1, 0), (3, 5, 2, 0), (10, 5, 3, 0), (20, 10, 5, 0)],
                exact,
            )
        },
    },
    Claim {
        id: "fukumizu/finite-n",
        place: "ours",
        statement: "At finite N, multiply by N/(N − L − 1) for Gaussian inputs, exactly, and by about 1 + (L + κ − 2)/N for others.",
        standing: Holds,
        measure: finite_n,
    },
    Claim {
        id: "fukumizu/theorem-2",
        place: "Theorem 2, eq. 13",
        statement: "For M = 2 that is L + √π Γ((L + 1)/2)/Γ(L/2) at H = 1, and 2L at H = 2.",
        standing: Holds,
        measure: |monte_carlo| {
            against_simulation(
                monte_carlo,
                &[(2, 2, 1, 0), (5, 2, 1, 0), (20, 2, 1, 0), (5, 2, 2, 0)],
                |shape, _| two_output_error(shape, NOISE_VARIANCE),
            )
        },
    },
    Claim {
        id: "fukumizu/eq-14",
        place: "eq. 14",
        statement: "For large L that approaches L + √(πL/2).",
        standing: Holds,
        measure: |_| {
            let check = |l: usize| {
                let shape = shape(LARGE_N, l, 2, 1);
                let largest = Wishart::new(l, 2)?.eigenvalue_means()?[0];
                Ok(Evidence::exact(
                    format!("L = {l}"),
                    many_input_error(shape, NOISE_VARIANCE)? / unit(shape),
                    largest,
                )
                .allowing(0.5 / (l as f64).sqrt(), "the next term is below 1/(2√L)"))
            };
            [10, 100, 10_000].into_iter().map(check).collect()
        },
    },
    Claim {
        id: "fukumizu/inferior",
        place: "after eq. 22",
        statement: "For H < M, the zero target has a larger error than the regular one.",
        standing: Holds,
        measure: |_| [1, 5, 9].into_iter().map(excess_over_regular).collect(),
    },
    Claim {
        id: "fukumizu/always-inferior",
        place: "after eq. 22",
        statement: "It is always larger. At H = M the two are equal.",
        standing: Refuted,
        measure: |_| Ok(vec![excess_over_regular(10)?]),
    },
    Claim {
        id: "fukumizu/any-rank",
        place: "ours",
        statement: "A target of rank r has the error r(L + M − r) + S_{H−r}(L − r, M − r).",
        standing: Holds,
        measure: |monte_carlo| {
            against_simulation(monte_carlo, &[(10, 5, 3, 1), (10, 5, 3, 2), (4, 6, 2, 1)], exact)
        },
    },
    Claim {
        id: "fukumizu/nearly-overrealizable",
        place: "Figure 1",
        statement: "A weak target has a larger error than eq. 8 says. The whole curve is our local limit.",
        standing: Holds,
        measure: weak_targets,
    },
];

fn exact(shape: Shape, true_rank: usize) -> Result<f64, TheoryError> {
    expected_error(shape, true_rank, NOISE_VARIANCE)
}

fn simulate(
    monte_carlo: &MonteCarlo,
    shape: Shape,
    law: InputLaw,
    (rank, strength): (usize, f64),
    trials: usize,
) -> Result<Estimate> {
    let target = target(shape, rank, strength)?;
    monte_carlo.mean(monte_carlo.effort(trials / 10, trials), |rng| {
        Ok(Moments::draw(shape, law, rng)?.errors(target.as_ref(), [shape.n_hidden])?[0]
            / unit(shape))
    })
}

/// Each case is L, M, H and the true rank.
fn against_simulation(
    monte_carlo: &MonteCarlo,
    cases: &[(usize, usize, usize, usize)],
    formula: impl Fn(Shape, usize) -> Result<f64, TheoryError>,
) -> Result<Vec<Evidence>> {
    let check = |&(l, m, h, rank): &(usize, usize, usize, usize)| {
        let shape = shape(LARGE_N, l, m, h);
        let observed = simulate(monte_carlo, shape, Gaussian, (rank, 1.0), 50_000)?;
        let label = format!("L = {l}, M = {m}, H = {h}, true rank {rank}");
        Ok(Evidence::mean(label, formula(shape, rank)? / unit(shape), observed))
    };
    cases.iter().map(check).collect()
}

fn proposition_1(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (shape, mut rng) = (shape(200, 5, 4, 2), monte_carlo.stream());
    let sample = Problem::fukumizu(shape.n_samples, target(shape, 2, 1.0)?)?.sample(&mut rng)?;
    let (x, y) = (sample.x.as_ref(), sample.y.as_ref());
    let cross = product(x.transpose(), y);
    let least_squares = gram(x).partial_piv_lu().solve(&cross);
    let vectors =
        symmetric_eigen(product(cross.transpose(), least_squares.as_ref()).as_ref())?.vectors;
    let literal = product(least_squares.as_ref(), gram(vectors.subcols(0, 2).transpose()).as_ref());

    let design = Design::new(x)?;
    let descent = SteepestDescent::new(0.3, 20_000)?;
    let trained = DescentTrained { n_hidden: 2, descent, initial_range: 0.2, seed: rng.random() }
        .fit(&design, y)?;
    Ok(vec![
        Evidence::same_matrix(
            "ReducedRank",
            literal.as_ref(),
            ReducedRank::new(2).fit(&design, y)?.coefficients(),
        ),
        Evidence::same_matrix(
            "where steepest descent ends",
            literal.as_ref(),
            trained.coefficients(),
        ),
    ])
}

fn finite_n(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let small = shape(20, 5, 3, 2);
    let predicted = gaussian_inflation(small)? * exact(small, 0)? / unit(small);
    let observed = simulate(monte_carlo, small, Gaussian, (0, 0.0), 200_000)?;
    let mut evidence = vec![Evidence::mean("Gaussian, N = 20, L = 5", predicted, observed)];
    for law in [Uniform, Rademacher] {
        let shape = shape(100, 5, 3, 2);
        let predicted = inflation(shape, law.kurtosis())? * exact(shape, 0)? / unit(shape);
        let observed = simulate(monte_carlo, shape, law, (0, 0.0), 200_000)?;
        let piece = Evidence::mean(format!("{law:?}, N = 100, L = 5"), predicted, observed);
        evidence
            .push(piece.allowing(0.06_f64.powi(2) * predicted, "((L + 1)/N)² for the next term"));
    }
    Ok(evidence)
}

/// At L = 20 and M = 10. "Larger" is taken to mean by a millionth or more.
fn excess_over_regular(n_hidden: usize) -> Result<Evidence> {
    let shape = shape(LARGE_N, 20, 10, n_hidden);
    let regular = regular_error(shape, NOISE_VARIANCE)? / unit(shape);
    let zero = Wishart::new(20, 10)?.eigenvalue_means()?[..n_hidden].iter().sum();
    Ok(Evidence::exact(format!("L = 20, M = 10, H = {n_hidden}"), regular * (1.0 + 1e-6), zero)
        .at_least())
}

fn weak_targets(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (shape, mut evidence) = (shape(LARGE_N, 2, 2, 1), Vec::new());
    for theta in [0.5, 1.5, 3.0, 10.0] {
        let strength = theta * (unit(shape) / INPUT_VARIANCE).sqrt();
        let observed = simulate(monte_carlo, shape, Gaussian, (1, strength), 200_000)?;
        evidence.push(Evidence::mean(format!("θ = {theta}"), local_limit(theta)?, observed));
        if theta < 2.0 {
            let regular = regular_error(shape, NOISE_VARIANCE)? / unit(shape);
            evidence.push(
                Evidence::exact(format!("θ = {theta}, against eq. 8"), regular, observed.mean)
                    .at_least(),
            );
        }
    }
    Ok(evidence)
}
