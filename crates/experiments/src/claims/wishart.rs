//! The exact laws of Wishart eigenvalues, on which Fukumizu's Theorem 1 is evaluated.

use anyhow::Result;
use faer::Mat;
use rand::RngExt;
use statrs::distribution::ContinuousCDF;
use statrs::function::gamma::gamma_lr;
use statrs::statistics::{Distribution, Max, Min};
use twolayer_linalg::{Stream, gaussian, gram, symmetric_eigenvalues};
use twolayer_rmt::{TracyWidom, Wishart};

use super::literal::integral;
use super::painleve::tracy_widom_cdf;
use crate::Standing::Holds;
use crate::rate::Neighbours;
use crate::{Claim, Evidence, MonteCarlo};

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "wishart/eigenvalue-means",
        place: "ours",
        statement: "The mean of each ordered eigenvalue follows from de Bruijn's Pfaffian.",
        standing: Holds,
        measure: eigenvalue_means,
    },
    Claim {
        id: "wishart/samplers",
        place: "known",
        statement: "The bidiagonal model and Bartlett's decomposition both draw eigenvalues of the Wishart law.",
        standing: Holds,
        measure: samplers,
    },
    Claim {
        id: "wishart/largest-eigenvalue",
        place: "known",
        statement: "The law of the largest eigenvalue is a ratio of Pfaffians.",
        standing: Holds,
        measure: largest_eigenvalue,
    },
    Claim {
        id: "wishart/tracy-widom",
        place: "known",
        statement: "With Ma's centre and scale, the law of the largest eigenvalue approaches Tracy and Widom's as M^(−2/3).",
        standing: Holds,
        measure: tracy_widom,
    },
];

/// Of a matrix that is drawn entry by entry.
fn eigenvalues(rows: usize, columns: usize, rng: &mut Stream) -> Result<Vec<f64>> {
    Ok(symmetric_eigenvalues(gram(gaussian(rows, columns, rng).as_ref()).as_ref())?)
}

/// Each mean of an L × M matrix's non-zero eigenvalues against those that `draw` gives.
fn against_draws(
    monte_carlo: &MonteCarlo,
    (name, l, m): (&str, usize, usize),
    draw: impl Fn(&mut Stream) -> Result<Vec<f64>> + Sync,
) -> Result<Vec<Evidence>> {
    let exact = Wishart::new(l, m)?.eigenvalue_means()?;
    let simulated = monte_carlo.means(monte_carlo.effort(10_000, 100_000), draw)?;
    let check = |k: usize| {
        let label = format!("eigenvalue {} of {name} against its exact mean; {l} × {m}", k + 1);
        Evidence::mean(label, exact[k], simulated[k])
    };
    Ok((0..l.min(m)).map(check).collect())
}

fn eigenvalue_means(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let mut evidence =
        against_draws(monte_carlo, ("simulated matrices", 8, 5), |rng| eigenvalues(8, 5, rng))?;
    for (l, m) in [(7, 1), (6, 6), (300, 9), (24, 23), (45, 44)] {
        let means = Wishart::new(l, m)?.eigenvalue_means()?;
        let label = |what| format!("{what}; {l} × {m}");
        let total = label("the mean trace, LM, against the sum of the exact means");
        evidence.push(Evidence::exact(total, means.iter().sum(), (l * m) as f64));
        if l == m + 1 {
            let least = label("2/M, the known mean of the least eigenvalue, against ours");
            evidence.push(Evidence::exact(least, means[m - 1], 2.0 / m as f64));
        }
    }
    Ok(evidence)
}

fn samplers(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (tall, wide) = (Wishart::new(6, 3)?, Wishart::new(3, 6)?);
    let bidiagonal = against_draws(monte_carlo, ("the bidiagonal model", 6, 3), |rng| {
        Ok(tall.sample_eigenvalues(rng))
    })?;
    let bartlett = against_draws(monte_carlo, ("Bartlett's matrices", 3, 6), |rng| {
        Ok(symmetric_eigenvalues(rng.sample::<Mat<f64>, _>(wide).as_ref())?)
    })?;
    Ok([bidiagonal, bartlett].concat())
}

fn largest_eigenvalue(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (law, levels) = (Wishart::new(20, 10)?.largest_eigenvalue()?, [0.5, 0.95]);
    let points = [law.quantile(levels[0])?, law.inverse_cdf(levels[1])];
    let shares = monte_carlo.means(monte_carlo.effort(8000, 30_000), |rng| {
        let largest = eigenvalues(20, 10, rng)?[0];
        Ok(points.iter().map(|&point| f64::from(largest <= point)).collect())
    })?;
    let label = "the share of simulated matrices below a quantile against its level; 20 × 10";
    let mut evidence: Vec<_> =
        levels.into_iter().zip(shares).map(|(p, share)| Evidence::mean(label, p, share)).collect();

    let point = Wishart::new(400, 1)?.largest_eigenvalue()?.quantile(0.3)?;
    let label = "the χ² distribution function at a quantile against its level; 400 × 1";
    evidence.push(Evidence::exact(label, 0.3, gamma_lr(200.0, point / 2.0)));
    // Fukumizu's Theorem 2 gives 3 + 2 at L = 3.
    let law = Wishart::new(3, 2)?.largest_eigenvalue()?;
    let (low, high) = (law.min().sqrt(), law.max().clamp(0.0, 144.0).sqrt());
    let mean = integral(low, high, 4000, |s| 2.0 * s * (1.0 - law.cdf(s * s)));
    let label = "Theorem 2's mean against the integral of 1 − cdf; 3 × 2";
    evidence.push(Evidence::exact(label, mean, 5.0).allowing(1e-5, "the quadrature"));
    let drawn = monte_carlo.mean(10_000, |rng| Ok(rng.sample(&law)))?;
    evidence.push(Evidence::mean(
        "the law's own draws against Theorem 2's mean; 3 × 2",
        5.0,
        drawn,
    ));
    Ok(evidence)
}

fn tracy_widom(_: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (level, mut evidence) = (0.5, Vec::new());
    for s in [-3.5, 0.0, 3.0] {
        let label = format!("F₁({s}) by Painlevé II against the Fredholm determinant");
        evidence.push(Evidence::exact(label, TracyWidom.cdf(s), tracy_widom_cdf(s)));
    }
    let median = TracyWidom.inverse_cdf(level);
    let label = "F₁ by Painlevé II at a quantile against its level";
    evidence.push(Evidence::exact(label, level, tracy_widom_cdf(median)));
    let label = "F₁(−6) by Painlevé II against the Fredholm determinant";
    evidence.push(
        Evidence::exact(label, TracyWidom.cdf(-6.0), tracy_widom_cdf(-6.0))
            .allowing_share(1e-6, "the equation is unstable in the left tail"),
    );
    evidence.extend(tracy_widom_moments());
    let gap = |m: usize| {
        let wishart = Wishart::new(3 * m, m)?;
        let (centre, scale) = wishart.tracy_widom_scaling();
        // Away from the median, a wrong scale shows as well as a wrong centre.
        let exact = wishart.largest_eigenvalue()?.cdf(centre - 2.0 * scale);
        Ok((m, (exact - tracy_widom_cdf(-2.0)).abs()))
    };
    let gaps: Vec<_> = [20, 40, 80, 160].into_iter().map(gap).collect::<Result<_>>()?;
    let label = "the gap between the exact law and F₁ at −2, against n^(−2/3) at n = M = L/3";
    evidence.push(Evidence::rate(label, &gaps, |m| (m as f64).powf(-2.0 / 3.0), Neighbours::Power));
    Ok(evidence)
}

/// From the probabilities of narrow bins. For a smooth density, binning leaves the mean alone and
/// adds width²/12 to the variance.
fn tracy_widom_moments() -> [Evidence; 2] {
    const BINS: u32 = 32;
    let (low, high) = (TracyWidom.min().max(-8.0), TracyWidom.max().min(8.0));
    let width = (high - low) / f64::from(BINS);
    let edge = |index: u32| low + f64::from(index) * width;
    let below: Vec<f64> = (0..=BINS).map(|index| tracy_widom_cdf(edge(index))).collect();
    let [mean, square] = [1, 2].map(|power| {
        let term = |(index, ends): (u32, &[f64])| {
            (edge(index) + width / 2.0).powi(power) * (ends[1] - ends[0])
        };
        (0..).zip(below.windows(2)).map(term).sum::<f64>()
    });
    let variance = square - mean * mean - width * width / 12.0;
    [("mean", TracyWidom.mean(), mean), ("variance", TracyWidom.variance(), variance)].map(
        |(name, found, binned)| {
            let label = format!("the {name} of F₁ by Painlevé II against the library's");
            Evidence::exact(label, found.unwrap_or(f64::NAN), binned)
                .allowing(1e-5, "the tails beyond ±8")
        },
    )
}
