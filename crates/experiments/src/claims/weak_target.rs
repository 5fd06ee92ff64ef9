//! Fukumizu's Figure 1: a target near zero, at L = M = 2 and H = 1. Errors are in units of σ²/N.

use std::f64::consts::PI;

use anyhow::Result;
use twolayer_data::InputLaw::Gaussian;
use twolayer_theory::fukumizu::{local_limit, regular_error};

use super::generalization::{LARGE_N, simulate};
use super::literal::integral;
use crate::Standing::Holds;
use crate::network::{INPUT_VARIANCE, NOISE_VARIANCE, shape, unit};
use crate::{Claim, Evidence, MonteCarlo};

pub(super) const CLAIMS: &[Claim] = &[Claim {
    id: "fukumizu/nearly-overrealizable",
    place: "Figure 1",
    statement: "A weak target has a larger error than eq. 8 says. The whole curve is our local limit.",
    standing: Holds,
    measure: weak_targets,
}];

fn weak_targets(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (shape, mut evidence) = (shape(LARGE_N, 2, 2, 1), Vec::new());
    let regular = regular_error(shape, NOISE_VARIANCE)? / unit(shape);
    for theta in [0.5, 1.5, 3.0, 10.0] {
        let strength = theta * (unit(shape) / INPUT_VARIANCE).sqrt();
        let observed = simulate(monte_carlo, shape, Gaussian, (1, strength), 200_000)?;
        let label = |what| format!("the simulated error against {what}; θ = {theta}");
        evidence.push(Evidence::mean(label("the local limit"), local_limit(theta)?, observed));
        if theta < 2.0 {
            evidence.push(Evidence::mean(label("eq. 8"), regular, observed).at_least());
        }
    }
    for theta in [1.5, 6.0, 80.0, 150.0, 1000.0] {
        let label = format!("a double integral against the local limit; θ = {theta}");
        evidence.push(
            Evidence::exact(label, local_limit(theta)?, by_quadrature(theta))
                .allowing(1e-6, "terms of size θ² cancel, and those of size 1/θ⁴ may be dropped"),
        );
    }
    Ok(evidence)
}

/// `2 + θ²/2 + 2 E|p| (E|p| − θ E cos arg p)`, for p complex normal with mean θ/2 and variance 1.
fn by_quadrature(theta: f64) -> f64 {
    let centre = theta / 2.0;
    let mean = |value: fn(f64, f64) -> f64| {
        integral((centre - 8.0).max(0.0), centre + 8.0, 80, |r| {
            integral(0.0, PI.min(40.0 / theta), 800, |angle| {
                let distance =
                    (r - centre).powi(2) + 4.0 * r * centre * (angle / 2.0).sin().powi(2);
                2.0 / PI * r * (-distance).exp() * value(r, angle)
            })
        })
    };
    let (modulus, cosine) = (mean(|r, _| r), mean(|_, angle| angle.cos()));
    2.0 + theta * theta / 2.0 + 2.0 * modulus * (modulus - theta * cosine)
}
