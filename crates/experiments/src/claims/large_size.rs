//! Fukumizu on large networks, with α = M/L and β = H/M.

use std::f64::consts::PI;

use anyhow::Result;
use statrs::distribution::ContinuousCDF;
use twolayer_rmt::{MarchenkoPastur, Wishart};
use twolayer_theory::fukumizu::{large_size_error, large_size_regular_error, regular_error};

use super::Claim;
use super::Standing::{Holds, Misprint};
use crate::monte_carlo::Estimate;
use crate::network::shape;
use crate::{Evidence, MonteCarlo};

/// L and M in the simulations.
const ROWS: usize = 200;
const COLUMNS: usize = 100;
const ALPHA: f64 = COLUMNS as f64 / ROWS as f64;
const BETAS: [f64; 3] = [0.2, 0.5, 0.8];

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "fukumizu/eq-16",
        place: "eq. 16",
        statement: "The Wishart eigenvalues, divided by L, follow the Marchenko–Pastur law.",
        standing: Holds,
        measure: |monte_carlo| {
            let law = MarchenkoPastur::new(ALPHA)?;
            let check = |u: f64| {
                let below = spectrum_mean(monte_carlo, |_, value| f64::from(value <= u))?;
                Ok(with_finite_size(Evidence::mean(format!("share below {u}"), law.cdf(u), below)))
            };
            [0.3, 1.0, 2.0].into_iter().map(check).collect()
        },
    },
    Claim {
        id: "fukumizu/eq-17",
        place: "eq. 17",
        statement: "A share β of them lies above the point u_β.",
        standing: Holds,
        measure: |monte_carlo| {
            let check = |beta: f64| {
                let u = MarchenkoPastur::new(ALPHA)?.quantile(1.0 - beta)?;
                let above = spectrum_mean(monte_carlo, |_, value| f64::from(value > u))?;
                Ok(with_finite_size(Evidence::mean(format!("β = {beta}"), beta, above)))
            };
            BETAS.into_iter().map(check).collect()
        },
    },
    Claim {
        id: "fukumizu/eq-18",
        place: "eq. 18",
        statement: "In the variable t = (u − 1 − α)/(2√α), that point solves (2/π) ∫ √(1 − t²)/(2√α t + 1 + α) dt = β.",
        standing: Holds,
        measure: |_| BETAS.into_iter().map(integral_above).collect(),
    },
    Claim {
        id: "fukumizu/eq-19-printed",
        place: "eq. 19",
        statement: "The eigenvalues above it sum to LM (arccos t − t√(1 − t²)).",
        standing: Misprint,
        measure: |monte_carlo| partial_sums(monte_carlo, 1.0),
    },
    Claim {
        id: "fukumizu/eq-19",
        place: "eq. 19, corrected",
        statement: "They sum to that divided by π.",
        standing: Holds,
        measure: |monte_carlo| partial_sums(monte_carlo, PI),
    },
    Claim {
        id: "fukumizu/eq-20-printed",
        place: "eq. 20",
        statement: "The error for the zero target is (σ²/N) LM (arccos t − t√(1 − t²)).",
        standing: Misprint,
        measure: |_| against_exact(|h| Ok(3200.0 * printed_sum(ALPHA, h as f64 / 40.0)?)),
    },
    Claim {
        id: "fukumizu/eq-20",
        place: "eq. 20, corrected",
        statement: "It is that divided by π.",
        standing: Holds,
        measure: |_| against_exact(|h| Ok(large_size_error(shape(100, 80, 40, h), 0, 100.0)?)),
    },
    Claim {
        id: "fukumizu/eq-21",
        place: "eq. 21",
        statement: "The error for the regular target is (σ²/N) LM β(1 + α − αβ).",
        standing: Holds,
        measure: |_| {
            let check = |h| {
                let shape = shape(100, 80, 40, h);
                let (predicted, counted) =
                    (large_size_regular_error(shape, 100.0)?, regular_error(shape, 100.0)?);
                Ok(Evidence::exact(format!("L = 80, M = 40, H = {h}"), predicted, counted))
            };
            [1, 20, 40].into_iter().map(check).collect()
        },
    },
    Claim {
        id: "fukumizu/eq-22-printed",
        place: "eq. 22",
        statement: "arccos t − t√(1 − t²) and β(1 + α − αβ) compare the two errors. They must then agree at β = 1, where both fits are least squares.",
        standing: Misprint,
        measure: |_| {
            Ok(vec![Evidence::exact("the left side at β = 1", 1.0, printed_sum(ALPHA, 1.0)?)])
        },
    },
    Claim {
        id: "fukumizu/eq-22",
        place: "eq. 22, corrected",
        statement: "(arccos t − t√(1 − t²))/π ≥ β(1 + α − αβ), with equality at β = 1.",
        standing: Holds,
        measure: |_| {
            let mut least = f64::INFINITY;
            for (i, j) in (1..=100).flat_map(|i| (1..100).map(move |j| (i, j))) {
                let (alpha, beta) = (f64::from(i) / 100.0, f64::from(j) / 100.0);
                least = least
                    .min(printed_sum(alpha, beta)? / PI / (beta * (1.0 + alpha - alpha * beta)));
            }
            Ok(vec![
                Evidence::exact("least ratio of the sides on a 100 × 99 grid", 1.0, least)
                    .at_least(),
                Evidence::exact("the left side at β = 1", 1.0, printed_sum(ALPHA, 1.0)? / PI),
            ])
        },
    },
];

/// t_β.
fn threshold(alpha: f64, beta: f64) -> Result<f64> {
    let u = MarchenkoPastur::new(alpha)?.quantile(1.0 - beta)?;
    Ok(((u - 1.0 - alpha) / (2.0 * alpha.sqrt())).clamp(-1.0, 1.0))
}

fn printed_sum(alpha: f64, beta: f64) -> Result<f64> {
    let t = threshold(alpha, beta)?;
    Ok(t.acos() - t * (1.0 - t * t).sqrt())
}

/// The mean over a spectrum of a function of each eigenvalue's rank and its value divided by L.
fn spectrum_mean(
    monte_carlo: &MonteCarlo,
    term: impl Fn(usize, f64) -> f64 + Sync,
) -> Result<Estimate> {
    let wishart = Wishart::new(ROWS, COLUMNS)?;
    monte_carlo.mean(monte_carlo.effort(100, 400), |rng| {
        let values = wishart.sample_eigenvalues(rng).into_iter().enumerate();
        Ok(values.map(|(rank, value)| term(rank, value / ROWS as f64)).sum::<f64>()
            / COLUMNS as f64)
    })
}

fn with_finite_size(evidence: Evidence) -> Evidence {
    evidence.allowing(0.5 / COLUMNS as f64, "1/(2M) for finite size")
}

/// The left side of eq. 18, by the midpoint rule in φ = arccos t.
fn integral_above(beta: f64) -> Result<Evidence> {
    const NODES: u32 = 100_000;
    let width = threshold(ALPHA, beta)?.acos() / f64::from(NODES);
    let angles = (0..NODES).map(|i| (f64::from(i) + 0.5) * width);
    let sum: f64 =
        angles.map(|phi| phi.sin().powi(2) / (2.0 * ALPHA.sqrt() * phi.cos() + 1.0 + ALPHA)).sum();
    Ok(Evidence::exact(format!("β = {beta}"), beta, 2.0 / PI * sum * width))
}

fn partial_sums(monte_carlo: &MonteCarlo, divisor: f64) -> Result<Vec<Evidence>> {
    let check = |beta: f64| {
        let top = (beta * COLUMNS as f64).round() as usize;
        let sum = spectrum_mean(monte_carlo, |rank, value| if rank < top { value } else { 0.0 })?;
        let predicted = printed_sum(ALPHA, beta)? / divisor;
        Ok(with_finite_size(Evidence::mean(format!("β = {beta}, divided by LM"), predicted, sum)))
    };
    BETAS.into_iter().map(check).collect()
}

/// Compares a formula in H with the exact error at L = 80 and M = 40, in units of σ²/N.
fn against_exact(formula: impl Fn(usize) -> Result<f64>) -> Result<Vec<Evidence>> {
    let means = Wishart::new(80, 40)?.eigenvalue_means()?;
    let check = |h: usize| {
        let exact: f64 = means[..h].iter().sum();
        Ok(Evidence::exact(format!("L = 80, M = 40, H = {h}"), formula(h)?, exact)
            .allowing(exact / 80.0, "1/(2M) for finite size"))
    };
    [4, 20, 40].into_iter().map(check).collect()
}
