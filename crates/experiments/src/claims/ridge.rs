//! Suzuki, section 4: the bound for ridge.

use anyhow::{Result, ensure};
use faer::{Mat, Scale};
use twolayer_data::InputLaw::{Gaussian, Uniform};
use twolayer_data::Spectrum;
use twolayer_estimators::{Regularization, Ridge};
use twolayer_linalg::{Stream, gaussian, random_orthogonal, symmetric_eigenvalues};
use twolayer_theory::suzuki::{
    RidgeBound, Spectra, bayes_risk, best_ridge, feature_learning_bound, tail_gram,
};

use super::families::{Family, Sizes, steady_ratios};
use super::literal::{random_covariance, times};
use crate::Standing::Holds;
use crate::rate::Neighbours;
use crate::regression::{Setting, diagonal};
use crate::{Claim, Evidence, MonteCarlo};

/// What counts as a bounded condition number of Aₖ.
const MAX_CONDITION: f64 = 20.0;

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "suzuki/corollary-1-positive",
        place: "Corollary 1, eqs. 4.1 and 4.2",
        statement: "For λ > 0, the bias and variance of ridge are at most a constant times B_Norm and V_Norm.",
        standing: Holds,
        measure: |monte_carlo| corollary_1(monte_carlo, 1.0),
    },
    Claim {
        id: "suzuki/corollary-1-zero",
        place: "Corollary 1",
        statement: "The bounds also hold for λ = 0, where ridge interpolates.",
        standing: Holds,
        measure: |monte_carlo| corollary_1(monte_carlo, 0.0),
    },
    Claim {
        id: "suzuki/corollary-1-negative",
        place: "Corollary 1",
        statement: "The bounds also hold for an admissible λ < 0.",
        standing: Holds,
        measure: |monte_carlo| corollary_1(monte_carlo, -0.2),
    },
    Claim {
        id: "suzuki/isotropic",
        place: "section 4",
        statement: "When Σβ is a multiple of I, learning W gains nothing: ridge is already the Bayes estimator.",
        standing: Holds,
        measure: isotropic,
    },
];

/// Strong directions over a long, flat tail, which keeps Aₖ well conditioned. d = 8n.
const SPIKED: [Family; 2] = [
    Family { name: "4 spikes", law: Gaussian, spectra: |n| spiked(n, 4) },
    Family { name: "n/12 spikes", law: Uniform, spectra: |n| spiked(n, n as u64 / 12) },
];

/// The tail sums to one. The signal is in the spikes and, weakly, in the tail.
fn spiked(n: usize, spikes: u64) -> Result<(Spectrum, Spectrum)> {
    let (n, tail) = (n as f64, 8 * n as u64 - spikes);
    let runs = |head, rest| Spectrum::from_runs([(head, spikes), (rest, tail)]);
    Ok((runs(1.0, 1.0 / tail as f64)?, runs(1.0, 4.0 * spikes as f64 / (n * n))?))
}

/// nλ is `share` times the sum of the tail.
fn corollary_1(monte_carlo: &MonteCarlo, share: f64) -> Result<Vec<Evidence>> {
    let labels = ["the simulated bias over B_Norm", "the simulated variance over V_Norm"];
    let sizes = Sizes { smallest: 36, rows: 1800 };
    let mut evidence = steady_ratios(monte_carlo, (&SPIKED, sizes), labels, |setting, rng| {
        let (x, n_samples) = (setting.inputs(rng)?, setting.problem.n_samples);
        let k = setting.features.iter().filter(|&&variance| variance == 1.0).count();
        let penalty = share / n_samples as f64;
        // The law of the condition number settles as n grows, so the least size vouches for it.
        if n_samples == sizes.smallest {
            let values = symmetric_eigenvalues(tail_gram(x.as_ref(), k, penalty)?.as_ref())?;
            let condition = values[0] / values[n_samples - 1];
            ensure!((1.0..MAX_CONDITION).contains(&condition), "Aₖ has condition {condition}");
        }
        // L and t only set the constant.
        let bound = RidgeBound {
            n_samples,
            penalty,
            effective_dimension: k,
            condition_bound: 1.0,
            confidence: 1.0,
        };
        let bound = bound.evaluate(&setting.spectra, 1.0)?;
        let risk = setting.diagonal_given_inputs(x.as_ref(), &vec![1.0; x.ncols()], penalty)?;
        Ok([risk.bias / bound.bias, risk.variance / bound.variance])
    })?;
    evidence = evidence.into_iter().map(Evidence::at_most).collect();
    evidence.extend(as_printed(4.0 * share, &mut monte_carlo.stream())?);
    Ok(evidence)
}

/// ρₖ, Aₖ and eqs. 4.1 and 4.2, term by term, for covariances that do not commute.
fn as_printed(share: f64, rng: &mut Stream) -> Result<Vec<Evidence>> {
    let (rows, k, l, t, noise) = (7, 3, 2.5_f64, 3.0, 0.7);
    // Σx is singular and in large units, so rounding leaves it some negative eigenvalues.
    let (n, d, mut lambdas) = (rows as f64, 16, vec![5e4, 3e4, 17e3, 9e3, 6e3, 4e3, 3e3, 2e3]);
    lambdas.resize(d, 0.0);
    let (u, signal) = (random_orthogonal(d, rng), random_covariance(d, 20, rng));
    let features = times(&[u.as_ref(), diagonal(&lambdas).as_ref(), u.transpose()]);
    let turned = times(&[u.transpose(), signal.as_ref(), u.as_ref()]);
    let tail: f64 = lambdas[k..].iter().sum();
    let penalty = share * tail / n;

    let rho = (n * penalty + tail) / (n * lambdas[k]);
    let level = (rho * lambdas[k]).powi(2);
    let weight = |i: usize| if i < k { level / lambdas[i].powi(2) } else { 1.0 };
    let missed: f64 = (0..d).map(|i| lambdas[i] * turned[(i, i)] * weight(i)).sum();
    let bias = l.powi(3) * l.max(tail / (n * penalty + tail)) * missed;
    let spread: f64 = lambdas[k..].iter().map(|lambda| lambda * lambda / level).sum();
    let variance = l * l * (k as f64 * t * noise / n + t * noise / n * spread);
    let x = gaussian(rows, d, rng) * Scale(tail.sqrt());
    let a = Mat::from_fn(rows, rows, |i, j| {
        (k..d).map(|c| x[(i, c)] * x[(j, c)]).sum::<f64>() + n * penalty * f64::from(i == j)
    });

    let spectra = Spectra::for_ridge(features.as_ref(), signal.as_ref())?;
    let bound = RidgeBound {
        n_samples: rows,
        penalty,
        effective_dimension: k,
        condition_bound: l,
        confidence: t,
    };
    let found = bound.evaluate(&spectra, noise)?;
    let label = |what: &str| format!("{what} term by term against the library; dense Σx and Σβ");
    Ok(vec![
        Evidence::exact(label("ρₖ"), bound.rho(&spectra)?, rho),
        Evidence::same_matrix(label("Aₖ"), tail_gram(x.as_ref(), k, penalty)?.as_ref(), a.as_ref()),
        Evidence::exact(label("eq. 4.1"), found.bias, bias),
        Evidence::exact(label("eq. 4.2"), found.variance, variance),
    ])
}

fn isotropic(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let setting = Setting::paper(50, 0.0)?;
    let draw = setting.draw(&mut monte_carlo.stream())?;
    let learned = draw.fit(&setting.oracle(Regularization { penalty: 1.0, dof_weight: 1.0 })?)?;
    let ridge = draw.fit(&Ridge::new(1.0 / 50.0))?;
    let ratio = |n: usize| {
        let spectra = Setting::paper(n, 0.0)?.spectra;
        Ok((n, best_ridge(&spectra, n, 1.0)?.risk / feature_learning_bound(&spectra, n, 1.0)?))
    };
    let ratios: Vec<_> = [64, 256, 1024, 4096].into_iter().map(ratio).collect::<Result<_>>()?;
    Ok(vec![
        Evidence::same_matrix(
            "the coefficients of Theorem 2's W against ridge at nλ = σ²; n = 50",
            ridge.coefficients(),
            learned.coefficients(),
        ),
        Evidence::exact(
            "the predicted risk of ridge, least over λ, against the predicted Bayes risk",
            bayes_risk(&setting.spectra, 50, 1.0)?,
            best_ridge(&setting.spectra, 50, 1.0)?.risk,
        ),
        Evidence::rate("that least risk over U_NN", &ratios, |_| 1.0, Neighbours::Logarithm),
    ])
}
