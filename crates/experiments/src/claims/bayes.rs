//! Suzuki, section 3.3: the Bayes estimator and its risk.

use anyhow::{Result, ensure};
use faer::linalg::solvers::Solve;
use faer::{Mat, Scale};
use twolayer_data::Spectrum;
use twolayer_estimators::{Estimator, Regularization, Ridge, TwoLayerRidge};
use twolayer_linalg::{copy, gaussian, gram, product};
use twolayer_theory::suzuki::{
    assumption_2, assumption_3, bayes_lower_bound, bayes_risk_given_inputs, feature_learning_bound,
};

use super::Standing::{Holds, Misprint, Refuted};
use super::{Claim, DECAYING, bounded_ratios};
use crate::regression::{Draw, Setting, diagonal};
use crate::{Evidence, MonteCarlo};

/// The largest σ̃² that Assumption 2 admits.
const SMALL_NOISE: f64 = 0.5;

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "suzuki/proposition-1",
        place: "Proposition 1",
        statement: "The Bayes estimator is (XᵀX + σ²Σβ⁻¹)⁻¹XᵀY, its mean risk is R_opt, and ridge does no better.",
        standing: Holds,
        measure: proposition_1,
    },
    Claim {
        id: "suzuki/two-layer-form-printed",
        place: "after Proposition 1",
        statement: "The Bayes estimator is the two-layer form with W_B and nI.",
        standing: Misprint,
        measure: |monte_carlo| two_layer_form(monte_carlo, |_| 1.0),
    },
    Claim {
        id: "suzuki/two-layer-form",
        place: "after Proposition 1, corrected",
        statement: "It is the two-layer form with W_B = (√(nλ)/σ) Σβ^½ and nλI.",
        standing: Holds,
        measure: |monte_carlo| two_layer_form(monte_carlo, |penalty| penalty),
    },
    Claim {
        id: "suzuki/assumption-2",
        place: "Assumption 2, section 5",
        statement: "Theorem 3 covers the experiment. It needs 2σ̃² ≤ 1, and the experiment has σ² = 1.",
        standing: Refuted,
        measure: |_| {
            let noise = Setting::paper(500, 2.0)?.problem.noise_variance;
            Ok(vec![
                Evidence::exact("2σ²", 1.0, 2.0 * noise).at_most(),
                Evidence::exact("assumption_2(σ²), as 0 or 1", 1.0, f64::from(assumption_2(noise))),
            ])
        },
    },
    Claim {
        id: "suzuki/assumption-3",
        place: "Assumption 3",
        statement: "On the experiment's spectra with a > 0, the sum of the μᵢ beyond some k ≤ n is at most σ̃².",
        standing: Holds,
        measure: tail_sums,
    },
    Claim {
        id: "suzuki/theorem-3",
        place: "Theorem 3",
        statement: "Under Assumptions 2 and 3, R_opt is at least a constant times Σ min(σ̃²/n, μᵢ).",
        standing: Holds,
        measure: |monte_carlo| {
            bounded_ratios(monte_carlo, &DECAYING, ["lower bound / R_opt"], |setting, rng| {
                let (setting, n) = (within_assumptions(setting)?, setting.problem.n_samples);
                let optimum =
                    setting.bayes_given_inputs(setting.problem.sample(rng)?.x.as_ref())?;
                Ok([(bayes_lower_bound(&setting.spectra, n, SMALL_NOISE)?, optimum.total())])
            })
        },
    },
    Claim {
        id: "suzuki/bayes-optimal",
        place: "after Theorem 3",
        statement: "U_NN matches the lower bound, so Theorem 2's W is Bayes optimal up to a constant.",
        standing: Holds,
        measure: |monte_carlo| {
            bounded_ratios(
                monte_carlo,
                &DECAYING,
                ["U_NN / R_opt", "risk / R_opt"],
                |setting, rng| {
                    let (setting, n) = (within_assumptions(setting)?, setting.problem.n_samples);
                    let (draw, dof_weight) = (setting.draw(rng)?, 2.0 * SMALL_NOISE);
                    let optimum = setting.bayes_given_inputs(draw.design.inputs())?.total();
                    let model =
                        draw.fit(&setting.oracle(Regularization { penalty: 1.0, dof_weight })?)?;
                    let bound = feature_learning_bound(&setting.spectra, n, dof_weight)?;
                    Ok([(bound, optimum), (draw.risk(&model)?.mean, optimum)])
                },
            )
        },
    },
];

fn within_assumptions(setting: &Setting) -> Result<Setting> {
    let mut setting = setting.clone();
    setting.problem.noise_variance = SMALL_NOISE;
    let tail = assumption_3(&setting.spectra, setting.problem.n_samples, SMALL_NOISE);
    ensure!(assumption_2(SMALL_NOISE) && tail.is_some(), "Theorem 3 does not cover this setting");
    Ok(setting)
}

/// Proposition 1 as printed, by LU.
fn posterior_mean(setting: &Setting, draw: &Draw) -> Mat<f64> {
    let x = draw.design.inputs();
    let precisions: Vec<f64> = setting.signal.iter().map(|variance| variance.recip()).collect();
    (gram(x) + diagonal(&precisions)).partial_piv_lu().solve(product(x.transpose(), draw.y()))
}

fn proposition_1(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let setting = Setting::paper(12, 1.0)?;
    let (draw, bayes) = (setting.draw(&mut monte_carlo.stream())?, setting.bayes()?);
    let (x, covariances) =
        (draw.design.inputs(), [&setting.features, &setting.signal].map(|v| diagonal(v)));
    let optimum =
        bayes_risk_given_inputs(x, covariances[0].as_ref(), covariances[1].as_ref(), 1.0)?;
    let risks = monte_carlo.means(2000, |rng| {
        let truth = setting.problem.sample(rng)?.truth;
        let y = product(x, truth.signal()) + gaussian(12, 24, rng);
        let models =
            [bayes.fit(&draw.design, y.as_ref())?, Ridge::new(0.25).fit(&draw.design, y.as_ref())?];
        models.iter().map(|model| Ok(truth.risk_per_output(model.coefficients())?)).collect()
    })?;
    let literal = posterior_mean(&setting, &draw);
    Ok(vec![
        Evidence::same_matrix("coefficients", literal.as_ref(), draw.fit(&bayes)?.coefficients()),
        Evidence::mean("its risk over fresh signal and noise", optimum, risks[0]),
        Evidence::mean("the risk of ridge", optimum, risks[1]).at_least(),
    ])
}

/// `in_the_inverse` gives the multiple of nI that is added, for W_B made with the penalty λ.
fn two_layer_form(
    monte_carlo: &MonteCarlo,
    in_the_inverse: fn(f64) -> f64,
) -> Result<Vec<Evidence>> {
    let (n, penalty) = (12, 0.1);
    let setting = Setting::paper(n, 1.0)?;
    let draw = setting.draw(&mut monte_carlo.stream())?;
    let roots: Vec<f64> = setting.signal.iter().map(|variance| variance.sqrt()).collect();
    let first_layer = diagonal(&roots) * Scale((n as f64 * penalty).sqrt());
    let form =
        copy(draw.fit(&TwoLayerRidge::new(first_layer, in_the_inverse(penalty))?)?.coefficients());
    Ok(vec![Evidence::same_matrix(
        "coefficients at λ = 0.1",
        form.as_ref(),
        posterior_mean(&setting, &draw).as_ref(),
    )])
}

fn tail_sums(_: &MonteCarlo) -> Result<Vec<Evidence>> {
    let check = |decay: f64| {
        let spectra = Setting::paper(500, decay)?.spectra;
        let powers = Spectrum::power_law(1000, 1.0 + decay)?.values()?;
        let by_hand = (0..=500).find(|&k| powers[k..].iter().sum::<f64>() <= SMALL_NOISE);
        let [by_hand, found] = [by_hand, assumption_3(&spectra, 500, SMALL_NOISE)]
            .map(|k| k.map_or(f64::NAN, |k| k as f64));
        Ok(Evidence::exact(format!("the least k at a = {decay}"), by_hand, found))
    };
    [0.1, 0.5, 1.0, 10.0].into_iter().map(check).collect()
}
