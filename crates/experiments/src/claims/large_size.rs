//! Fukumizu on large networks, with α = M/L and β = H/M.

use std::f64::consts::PI;

use anyhow::Result;
use rand::RngExt;
use statrs::distribution::{Continuous, ContinuousCDF};
use statrs::statistics::{Distribution, Max, Min};
use twolayer_rmt::{MarchenkoPastur, Wishart};
use twolayer_theory::fukumizu::{expected_error, large_size_error, large_size_regular_error};

use super::fisher::identified_parameters;
use super::generalization::against_simulation;
use super::literal::integral;
use crate::Standing::{Holds, Misprint};
use crate::estimate::Estimate;
use crate::network::{NOISE_VARIANCE, shape};
use crate::{Claim, Evidence, MonteCarlo, Relation, Standing};

/// L and M in the simulations.
const SIZE: (usize, usize) = (200, 80);
const ALPHA: f64 = SIZE.1 as f64 / SIZE.0 as f64;
const BETAS: [f64; 3] = [0.2, 0.5, 0.8];
/// N, and the σ² that makes σ²/N one.
const SAMPLES: usize = 1000;
const UNIT_NOISE: f64 = SAMPLES as f64;
const NODES: u32 = 50_000;
const MISSING_PI: Standing = Misprint("a factor 1/π is missing");

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "fukumizu/eq-16",
        place: "eq. 16",
        statement: "The Wishart eigenvalues, divided by L, follow the Marchenko–Pastur law.",
        standing: Holds,
        measure: |monte_carlo| {
            let mut evidence = Vec::new();
            for size in [SIZE, (80, 200)] {
                evidence.extend(density(monte_carlo, size)?);
                evidence.extend(moments(size)?);
            }
            evidence.extend([range(monte_carlo, (4000, 200))?, range(monte_carlo, (200, 800))?]);
            Ok(evidence)
        },
    },
    Claim {
        id: "fukumizu/eq-17",
        place: "eq. 17",
        statement: "A share β of the eigenvalues lies above the point u_β.",
        standing: Holds,
        measure: |monte_carlo| {
            let check = |(size, beta): ((usize, usize), f64)| {
                let alpha = size.1 as f64 / size.0 as f64;
                let u = MarchenkoPastur::new(alpha)?.quantile(1.0 - beta)?;
                let above = spectrum_mean(monte_carlo, size, |_, value| f64::from(value > u))?;
                let label = format!("the simulated share above u_β against β; α = {alpha}");
                Ok(with_finite_size(Evidence::mean(label, beta, above), size))
            };
            [(SIZE, 0.2), (SIZE, 0.8), ((80, 200), 0.3)].into_iter().map(check).collect()
        },
    },
    Claim {
        id: "fukumizu/eq-18",
        place: "eq. 18",
        statement: "In the variable t = (u − 1 − α)/(2√α), u_β solves (2/π) ∫ √(1 − t²)/(2√α t + 1 + α) dt = β.",
        standing: Holds,
        measure: |_| {
            let check = |(alpha, beta): (f64, f64)| {
                let integrand = |angle: f64| {
                    2.0 / PI * angle.sin().powi(2)
                        / (2.0 * alpha.sqrt() * angle.cos() + 1.0 + alpha)
                };
                let label = format!("the integral from u_β by quadrature against β; α = {alpha}");
                let end = threshold(alpha, beta)?.acos();
                Ok(Evidence::exact(label, beta, integral(0.0, end, NODES, integrand)))
            };
            [(ALPHA, 0.2), (ALPHA, 0.95), (1.0, 0.5), (2.5, 0.3)].into_iter().map(check).collect()
        },
    },
    Claim {
        id: "fukumizu/eq-19-printed",
        place: "eq. 19",
        statement: "The eigenvalues above u_β sum to LM (arccos t − t√(1 − t²)).",
        standing: MISSING_PI,
        measure: |monte_carlo| {
            Ok(partial_sum(monte_carlo, 0.5)?.correcting(Relation::Equal, printed_sum(ALPHA, 0.5)?))
        },
    },
    Claim {
        id: "fukumizu/eq-19",
        place: "eq. 19, corrected",
        statement: "The eigenvalues above u_β sum to LM (arccos t − t√(1 − t²))/π.",
        standing: Holds,
        measure: |monte_carlo| {
            let (law, mut evidence) = (MarchenkoPastur::new(ALPHA)?, Vec::new());
            for beta in BETAS {
                let label = format!(
                    "∫ uρ(u) du above u_β by quadrature against the closed form; β = {beta}"
                );
                let observed = above(ALPHA, threshold(ALPHA, beta)?, |u| u * law.pdf(u));
                evidence.push(Evidence::exact(label, law.partial_mean(beta)?, observed));
                evidence.push(partial_sum(monte_carlo, beta)?);
            }
            Ok(evidence)
        },
    },
    Claim {
        id: "fukumizu/eq-20-printed",
        place: "eq. 20",
        statement: "The error for the zero target is (σ²/N) LM (arccos t − t√(1 − t²)).",
        standing: MISSING_PI,
        measure: |_| {
            let printed = 800.0 * printed_sum(0.5, 0.25)?;
            Ok(against_exact((40, 20, 5, 0))?.correcting(Relation::Equal, printed))
        },
    },
    Claim {
        id: "fukumizu/eq-20",
        place: "eq. 20, corrected",
        statement: "The error for the zero target is (σ²/N) LM (arccos t − t√(1 − t²))/π, for large L and M.",
        standing: Holds,
        measure: |_| {
            let cases = [(80, 40, 4, 0), (40, 20, 15, 0), (20, 50, 4, 0), (40, 24, 12, 4)];
            cases.into_iter().map(against_exact).collect()
        },
    },
    Claim {
        id: "fukumizu/eq-21",
        place: "eq. 21",
        statement: "The error for the regular target is (σ²/N) LM β(1 + α − αβ).",
        standing: Holds,
        measure: |monte_carlo| {
            let formula = |shape, _| large_size_regular_error(shape, NOISE_VARIANCE);
            let mut evidence =
                against_simulation(monte_carlo, "eq. 21", &[(20, 8, 5, 5)], formula)?;
            let shape = shape(SAMPLES, 9, 7, 3);
            evidence.push(Evidence::exact(
                "the numerical rank of the Fisher information against eq. 21; L = 9, M = 7, H = 3",
                large_size_regular_error(shape, UNIT_NOISE)?,
                identified_parameters(shape, &mut monte_carlo.stream())? as f64,
            ));
            Ok(evidence)
        },
    },
    Claim {
        id: "fukumizu/eq-22-printed",
        place: "eq. 22",
        statement: "arccos t − t√(1 − t²) ≥ β(1 + α − αβ). That is true without the 1/π, though only with it do the sides compare the two errors.",
        standing: Holds,
        measure: |_| {
            let mut least = f64::INFINITY;
            for (i, j) in (1..=20).flat_map(|i| (1..=20).map(move |j| (i, j))) {
                let (alpha, beta) = (f64::from(i) / 20.0, f64::from(j) / 20.0);
                least =
                    least.min(printed_sum(alpha, beta)? / (beta * (1.0 + alpha - alpha * beta)));
            }
            let label =
                "the least of the left side over the right against 1; α and β in steps of 0.05";
            Ok(vec![Evidence::exact(label, 1.0, least).at_least()])
        },
    },
    Claim {
        id: "fukumizu/eq-22",
        place: "eq. 22, with 1/π",
        statement: "(arccos t − t√(1 − t²))/π > β(1 + α − αβ) for β < 1, and the sides meet at β = 1.",
        standing: Holds,
        measure: |_| {
            let sides = |l, m, h| {
                let shape = shape(SAMPLES, l, m, h);
                anyhow::Ok((
                    large_size_error(shape, 0, 1.0)?,
                    large_size_regular_error(shape, 1.0)?,
                ))
            };
            let mut least = f64::INFINITY;
            for (m, h) in (2..=100).flat_map(|m| (1..m).map(move |h| (m, h))) {
                let (zero, regular) = sides(100, m, h)?;
                least = least.min(zero / regular);
            }
            Ok(vec![
                Evidence::exact(
                    "the least of eq. 20 over eq. 21 against 1; L = 100, all H < M ≤ L",
                    1.0,
                    least,
                )
                .at_least(),
                Evidence::exact(
                    "the left side at β = 1 against the right",
                    large_size_regular_error(shape(SAMPLES, SIZE.0, SIZE.1, SIZE.1), UNIT_NOISE)?
                        / (SIZE.0 * SIZE.1) as f64,
                    MarchenkoPastur::new(ALPHA)?.partial_mean(1.0)?,
                ),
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

/// The integral in u from the point t to the upper edge, taken in arccos t.
fn above(alpha: f64, t: f64, integrand: impl Fn(f64) -> f64) -> f64 {
    let radius = 2.0 * alpha.sqrt();
    integral(0.0, t.acos(), NODES, |angle| {
        radius * angle.sin() * integrand(1.0 + alpha + radius * angle.cos())
    })
}

/// The mean over all M eigenvalues of a function of each one's rank and its value divided by L.
/// The function must vanish at zero.
fn spectrum_mean(
    monte_carlo: &MonteCarlo,
    (rows, columns): (usize, usize),
    term: impl Fn(usize, f64) -> f64 + Sync,
) -> Result<Estimate> {
    let wishart = Wishart::new(rows, columns)?;
    monte_carlo.mean(monte_carlo.effort(100, 400), |rng| {
        let values = wishart.sample_eigenvalues(rng).into_iter().enumerate();
        Ok(values.map(|(rank, value)| term(rank, value / rows as f64)).sum::<f64>()
            / columns as f64)
    })
}

fn with_finite_size(evidence: Evidence, (_, columns): (usize, usize)) -> Evidence {
    evidence.allowing(0.5 / columns as f64, "1/(2M) for finite size")
}

fn density(monte_carlo: &MonteCarlo, size: (usize, usize)) -> Result<Vec<Evidence>> {
    let alpha = size.1 as f64 / size.0 as f64;
    let (law, mut evidence) = (MarchenkoPastur::new(alpha)?, Vec::new());
    for t in [-0.8, 0.1] {
        let u = 1.0 + alpha + 2.0 * alpha.sqrt() * t;
        let label = |what| format!("{what} above u = {u:.3} against 1 − cdf(u); α = {alpha}");
        let (share, mass) = (1.0 - law.cdf(u), above(alpha, t, |u| law.pdf(u)));
        let simulated = spectrum_mean(monte_carlo, size, |_, value| f64::from(value > u))?;
        evidence.push(Evidence::exact(label("the integral of the density"), share, mass));
        evidence.push(with_finite_size(
            Evidence::mean(label("the simulated share"), share, simulated),
            size,
        ));
    }
    let drawn = monte_carlo.mean(5000, |rng| Ok(f64::from(rng.sample(law) < 1.0)))?;
    let label = format!("the share of the law's own draws below 1 against cdf(1); α = {alpha}");
    evidence.push(Evidence::mean(label, law.cdf(1.0), drawn));
    // Between zero and the lower edge, and beyond the upper one, the density must vanish.
    let whole = integral(0.0, 8.0, 8 * NODES, |u| law.pdf(u));
    let label =
        format!("the integral of the density over (0, 8) against 1 − cdf(0.01); α = {alpha}");
    evidence
        .push(Evidence::exact(label, 1.0 - law.cdf(0.01), whole).allowing(1e-6, "the quadrature"));
    if size.1 > size.0 {
        let label =
            format!("the share of zero eigenvalues, by the rank, against cdf(0); α = {alpha}");
        let zeros = (size.1 - size.0) as f64 / size.1 as f64;
        evidence.push(Evidence::exact(label, law.cdf(0.0), zeros));
    }
    Ok(evidence)
}

fn moments(size: (usize, usize)) -> Result<Vec<Evidence>> {
    let alpha = size.1 as f64 / size.0 as f64;
    let law = MarchenkoPastur::new(alpha)?;
    let [mean, variance] = [law.mean(), law.variance()].map(|value| value.unwrap_or(f64::NAN));
    let moment = |power| above(alpha, -1.0, |u| u.powi(power) * law.ln_pdf(u).exp());
    let label = |what| format!("{what}; α = {alpha}");
    Ok(vec![
        Evidence::exact(label("the mean by quadrature against the closed form"), mean, moment(1)),
        Evidence::exact(
            label("the variance by quadrature against the closed form"),
            variance,
            moment(2) - moment(1).powi(2),
        ),
    ])
}

fn range(monte_carlo: &MonteCarlo, (rows, columns): (usize, usize)) -> Result<Evidence> {
    let (alpha, wishart) = (columns as f64 / rows as f64, Wishart::new(rows, columns)?);
    let simulated = monte_carlo.mean(monte_carlo.effort(40, 160), |rng| {
        let mut values = wishart.sample_eigenvalues(rng);
        values.resize(columns, 0.0);
        Ok((values[0] - values[columns - 1]) / rows as f64)
    })?;
    let law = MarchenkoPastur::new(alpha)?;
    let label = format!("the simulated range of the eigenvalues against the law's; α = {alpha}");
    Ok(Evidence::mean(label, law.max() - law.min(), simulated).allowing_share(
        (rows.min(columns) as f64).powf(-2.0 / 3.0),
        "min(L, M)^(−2/3) for the edges",
    ))
}

fn partial_sum(monte_carlo: &MonteCarlo, beta: f64) -> Result<Evidence> {
    let top = (beta * SIZE.1 as f64).round() as usize;
    let sum = spectrum_mean(monte_carlo, SIZE, |rank, value| if rank < top { value } else { 0.0 })?;
    let label = format!(
        "the simulated sum of the top eigenvalues, over LM, against the closed form; β = {beta}"
    );
    let predicted = MarchenkoPastur::new(ALPHA)?.partial_mean(beta)?;
    Ok(with_finite_size(Evidence::mean(label, predicted, sum), SIZE))
}

/// At L, M, H and a true rank, in units of σ²/N.
fn against_exact((l, m, h, rank): (usize, usize, usize, usize)) -> Result<Evidence> {
    let shape = shape(SAMPLES, l, m, h);
    Ok(Evidence::exact(
        format!(
            "the error by Pfaffians against eq. 20; L = {l}, M = {m}, H = {h}, true rank {rank}"
        ),
        large_size_error(shape, rank, UNIT_NOISE)?,
        expected_error(shape, rank, UNIT_NOISE)?,
    )
    .allowing_share(0.5 / l.min(m) as f64, "1/(2M) for finite size"))
}
