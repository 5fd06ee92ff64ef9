//! Our corrections to Fukumizu's errors for a finite number of samples.

use anyhow::Result;
use twolayer_data::InputLaw::{self, Gaussian, Rademacher, Uniform};
use twolayer_data::Problem;
use twolayer_linalg::gram;
use twolayer_theory::fukumizu::{expected_error, gaussian_error, gaussian_inflation, inflation};

use super::generalization::simulate;
use super::literal::{inverse, trace};
use crate::Standing::Holds;
use crate::network::{INPUT_VARIANCE, NOISE_VARIANCE, shape, target, unit};
use crate::{Claim, Evidence, MonteCarlo};

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "fukumizu/finite-n",
        place: "ours",
        statement: "For the zero target at finite N, multiply by N/(N − L − 1) for Gaussian inputs, exactly, and by about 1 + (L + κ − 2)/N for others.",
        standing: Holds,
        measure: zero_target,
    },
    Claim {
        id: "fukumizu/finite-n-any-rank",
        place: "ours",
        statement: "With Gaussian inputs, a strong target of rank r whose leading order is σ²K/N has the error σ² [Mr + (K − Mr)(N − 1)/(N − L − 1)]/(N − r − 1).",
        standing: Holds,
        measure: |monte_carlo| {
            let check = |(n, l, m, h, rank)| {
                let shape = shape(n, l, m, h);
                let leading = expected_error(shape, rank, NOISE_VARIANCE)?;
                Ok(Evidence::mean(
                    format!(
                        "the simulated error against that; N = {n}, L = {l}, M = {m}, H = {h}, r = {rank}"
                    ),
                    gaussian_error(shape, rank, NOISE_VARIANCE, leading)? / unit(shape),
                    simulate(monte_carlo, shape, Gaussian, (rank, 100.0), 100_000)?,
                ))
            };
            [(14, 4, 6, 3, 2), (16, 6, 3, 2, 1), (13, 4, 5, 3, 3)].into_iter().map(check).collect()
        },
    },
];

fn zero_target(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut evidence = Vec::new();
    for (law, n) in [(Gaussian, 20), (Uniform, 100)] {
        let shape = shape(n, 5, 3, 2);
        let leading = expected_error(shape, 0, NOISE_VARIANCE)? / unit(shape);
        let observed = simulate(monte_carlo, shape, law, (0, 0.0), 200_000)?;
        let label = format!(
            "the simulated error against Theorem 1 times the factor; {law:?} inputs, N = {n}, L = 5"
        );
        evidence.push(match law {
            Gaussian => Evidence::mean(label, gaussian_inflation(shape)? * leading, observed),
            _ => Evidence::mean(label, inflation(shape, law.kurtosis())? * leading, observed)
                .allowing_share(0.06_f64.powi(2), "((L + 1)/N)² for the next term"),
        });
    }
    for law in [Gaussian, Uniform, Rademacher] {
        evidence.push(first_order_term(monte_carlo, law)?);
    }
    Ok(evidence)
}

/// The factor is the mean of `tr S⁻¹/L`, with `S = XᵀX/N` for white inputs. Adding `tr S/L − 1`,
/// whose mean is zero, cancels most of its noise.
fn first_order_term(monte_carlo: &MonteCarlo, law: InputLaw) -> Result<Evidence> {
    let (shape, n, l) = (shape(600, 5, 1, 1), 600.0, 5.0);
    let problem = Problem { law, ..Problem::fukumizu(shape.n_samples, target(shape, 0, 0.0)?)? };
    let observed = monte_carlo.mean(monte_carlo.effort(5000, 20_000), |rng| {
        let x = problem.sample_compressed(rng)?.x;
        let moments = gram(x.as_ref()) * faer::Scale(1.0 / (l * INPUT_VARIANCE));
        Ok(n * ((trace(inverse(moments.clone())) + trace(moments)) / l - 2.0))
    })?;
    let label = format!(
        "N times the excess of tr (XᵀX/N)⁻¹/L over 1, against L + κ − 2; {law:?} inputs, N = 600"
    );
    Ok(Evidence::mean(label, n * (inflation(shape, law.kurtosis())? - 1.0), observed)
        .allowing_share((l + 1.0) / n, "(L + 1)/N for the next term"))
}
