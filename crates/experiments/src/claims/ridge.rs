//! Suzuki, section 4: the bound for ridge, and our predicted risks.

use anyhow::Result;
use twolayer_data::Spectrum;
use twolayer_estimators::{Regularization, Ridge};
use twolayer_linalg::symmetric_eigenvalues;
use twolayer_theory::suzuki::{
    RidgeBound, bayes_risk, best_ridge, feature_learning_bound, least_admissible_penalty,
    ridge_risk, tail_gram,
};

use super::Standing::Holds;
use super::{Claim, Family, bounded_ratios};
use crate::monte_carlo::Estimate;
use crate::regression::Setting;
use crate::{Evidence, MonteCarlo};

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
        statement: "The same for λ = 0, where ridge interpolates.",
        standing: Holds,
        measure: |monte_carlo| corollary_1(monte_carlo, 0.0),
    },
    Claim {
        id: "suzuki/corollary-1-negative",
        place: "Corollary 1",
        statement: "The same for an admissible λ < 0.",
        standing: Holds,
        measure: |monte_carlo| corollary_1(monte_carlo, -0.25),
    },
    Claim {
        id: "suzuki/isotropic",
        place: "section 4",
        statement: "When Σβ is a multiple of I, learning W gains nothing: ridge is already the Bayes estimator.",
        standing: Holds,
        measure: isotropic,
    },
    Claim {
        id: "suzuki/predicted-risk",
        place: "ours",
        statement: "At the paper's size, the predicted risks of ridge, a diagonal W and Bayes are within 3% of the mean simulated risk.",
        standing: Holds,
        measure: predicted_risk,
    },
];

/// A few strong directions over a long, flat tail, which keeps Aₖ well conditioned.
const SPIKED: [Family; 2] = [
    ("4 spikes", |n| with_tail(n, |i| if i <= 4.0 { 1.0 } else { 0.0 })),
    ("exponential", |n| with_tail(n, |i| (2.0 - 2.0 * i).exp())),
];

fn with_tail(n: usize, head: fn(f64) -> f64) -> Result<(Spectrum, Spectrum)> {
    let d = 16 * n;
    Ok((Spectrum::from_fn(d, |i| head(i).max(1.0 / d as f64))?, Spectrum::power_law(d, 2.0)?))
}

/// nλ is `share` times the sum of the tail.
fn corollary_1(monte_carlo: &MonteCarlo, share: f64) -> Result<Vec<Evidence>> {
    bounded_ratios(monte_carlo, &SPIKED, ["bias", "variance"], |setting, rng| {
        let (design, n_samples) = (setting.draw(rng)?.design, setting.problem.n_samples);
        let floor = setting.features[setting.features.len() - 1];
        let effective_dimension =
            setting.features.iter().filter(|&&variance| variance > floor).count();
        let tail: f64 = setting.features[effective_dimension..].iter().sum();
        let penalty = share * tail / n_samples as f64;
        let eigenvalues = symmetric_eigenvalues(
            tail_gram(design.inputs(), effective_dimension, penalty)?.as_ref(),
        )?;
        let condition_bound = eigenvalues[0] / eigenvalues[n_samples - 1];
        let bound = RidgeBound {
            n_samples,
            penalty,
            effective_dimension,
            condition_bound: 1.0,
            confidence: 1.0,
        };
        // L stays near a constant here, and the bound at L = 1 is the tightest.
        anyhow::ensure!(
            (1.0..20.0).contains(&condition_bound),
            "Aₖ has condition {condition_bound}"
        );
        let (bound, risk) =
            (bound.evaluate(&setting.spectra, 1.0)?, setting.ridge_given_inputs(&design, penalty)?);
        Ok([(risk.bias, bound.bias), (risk.variance, bound.variance)])
    })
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
    let best = best_ridge(&setting.spectra, 50, 1.0)?.risk;
    Ok(vec![
        Evidence::same_matrix(
            "Theorem 2's W against ridge",
            ridge.coefficients(),
            learned.coefficients(),
        ),
        Evidence::exact(
            "predicted risk of the best ridge",
            bayes_risk(&setting.spectra, 50, 1.0)?,
            best,
        ),
        Evidence::bounded("best ridge / U_NN", ratios),
    ])
}

fn predicted_risk(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (n, trials) = monte_carlo.effort((200, 64), (500, 32));
    let setting = Setting::paper(n, 1.0)?;
    let spectra = &setting.spectra;
    let penalties = [0.01, 0.0, 0.3 * least_admissible_penalty(spectra, n)?];
    let weights = Spectrum::power_law(2 * n, 0.25)?;
    let behind = spectra.behind_first_layer(weights.runs())?;
    let mut predictions = Vec::new();
    for penalty in penalties {
        predictions.push((
            format!("ridge, λ = {penalty:.5}"),
            ridge_risk(spectra, n, penalty, 1.0)?.total(),
        ));
    }
    predictions
        .push(("W = diag(i^−¼), λ = 0.002".into(), ridge_risk(&behind, n, 0.002, 1.0)?.total()));
    predictions.push(("Bayes".into(), bayes_risk(spectra, n, 1.0)?));

    let risks = monte_carlo.means(trials, |rng| {
        let design = setting.draw(rng)?.design;
        let mut risks = Vec::new();
        for penalty in penalties {
            risks.push(setting.ridge_given_inputs(&design, penalty)?);
        }
        risks.push(setting.diagonal_given_inputs(design.inputs(), &weights.values()?, 0.002)?);
        risks.push(setting.bayes_given_inputs(design.inputs())?);
        Ok(risks.into_iter().map(|risk| risk.total()).collect())
    })?;
    let compare = |((label, predicted), risk): ((String, f64), &Estimate)| {
        let errors = 0.03 * predicted / risk.stderr();
        Evidence::exact(label, predicted, risk.mean).allowing(
            0.03 * predicted,
            &format!("the claimed 3%, which is {errors:.0} standard errors"),
        )
    };
    Ok(predictions.into_iter().zip(&risks).map(compare).collect())
}
