//! Our exact laws for Wishart eigenvalues, against matrices drawn entry by entry.

use anyhow::Result;
use twolayer_linalg::{Stream, gaussian, gram, symmetric_eigenvalues};
use twolayer_rmt::{TracyWidom, Wishart};

use super::Claim;
use super::Standing::Holds;
use crate::{Evidence, MonteCarlo};

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "wishart/eigenvalue-means",
        place: "ours",
        statement: "The mean of each ordered eigenvalue follows from de Bruijn's Pfaffian.",
        standing: Holds,
        measure: |monte_carlo| {
            let simulated = monte_carlo
                .means(monte_carlo.effort(10_000, 100_000), |rng| eigenvalues(8, 5, rng))?;
            let pairs = Wishart::new(8, 5)?.eigenvalue_means()?.into_iter().zip(simulated);
            let check = |(k, (exact, mean))| {
                Evidence::mean(format!("eigenvalue {k} at 8 × 5"), exact, mean)
            };
            Ok((1..).zip(pairs).map(check).collect())
        },
    },
    Claim {
        id: "wishart/largest-eigenvalue",
        place: "ours",
        statement: "So does the law of the largest one.",
        standing: Holds,
        measure: |monte_carlo| {
            let law = Wishart::new(20, 10)?.largest_eigenvalue()?;
            coverage(monte_carlo, (20, 10), |p| Ok(law.quantile(p)?))
        },
    },
    Claim {
        id: "wishart/tracy-widom",
        place: "ours",
        statement: "Centred and scaled, the largest one approaches the Tracy–Widom law.",
        standing: Holds,
        measure: |monte_carlo| {
            let (centre, scale) = Wishart::new(60, 30)?.tracy_widom_scaling();
            let evidence =
                coverage(monte_carlo, (60, 30), |p| Ok(centre + scale * TracyWidom.quantile(p)?))?;
            let slack = 0.25 * 30f64.powf(-2.0 / 3.0);
            Ok(evidence
                .into_iter()
                .map(|piece| piece.allowing(slack, "M^(−2/3)/4 for finite size"))
                .collect())
        },
    },
];

fn eigenvalues(rows: usize, columns: usize, rng: &mut Stream) -> Result<Vec<f64>> {
    Ok(symmetric_eigenvalues(gram(gaussian(rows, columns, rng).as_ref()).as_ref())?)
}

/// How often the largest eigenvalue stays below each predicted quantile.
fn coverage(
    monte_carlo: &MonteCarlo,
    (rows, columns): (usize, usize),
    quantile: impl Fn(f64) -> Result<f64>,
) -> Result<Vec<Evidence>> {
    let levels = [0.25, 0.5, 0.95];
    let points: Vec<f64> = levels.into_iter().map(quantile).collect::<Result<_>>()?;
    let shares = monte_carlo.means(monte_carlo.effort(5000, 30_000), |rng| {
        let largest = eigenvalues(rows, columns, rng)?[0];
        Ok(points.iter().map(|&point| f64::from(largest <= point)).collect())
    })?;
    let check = |(p, share)| {
        Evidence::mean(format!("share below the {p} quantile at {rows} × {columns}"), p, share)
    };
    Ok(levels.into_iter().zip(shares).map(check).collect())
}
