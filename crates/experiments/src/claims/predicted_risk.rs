//! The deterministic equivalents for the risk of ridge, of a diagonal W and of the Bayes estimator.

use std::f64::consts::PI;

use anyhow::Result;
use twolayer_data::Spectrum;
use twolayer_theory::suzuki::{
    Risk, Spectra, bayes_risk, best_ridge, least_admissible_penalty, ridge_risk,
};

use super::literal::integral;
use crate::Standing::Holds;
use crate::regression::Setting;
use crate::{Claim, Evidence, MonteCarlo};

pub(super) const CLAIMS: &[Claim] = &[
    Claim {
        id: "suzuki/predicted-risk",
        place: "ours",
        statement: "On the experiment's spectra, the predicted risks of ridge, a diagonal W and Bayes are within 3% of the mean simulated risk.",
        standing: Holds,
        measure: against_simulation,
    },
    Claim {
        id: "suzuki/predicted-risk-white",
        place: "ours",
        statement: "For white inputs, the predicted risks are the integrals over the Marchenko–Pastur law.",
        standing: Holds,
        measure: |_| Ok([white(40)?, white(100)?, white(250)?].concat()),
    },
    Claim {
        id: "suzuki/negative-penalty",
        place: "after Corollary 1",
        statement: "A negative λ can beat every positive one.",
        standing: Holds,
        measure: negative_penalty,
    },
];

fn against_simulation(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (n, trials) = monte_carlo.effort((200, 40), (500, 32));
    let setting = Setting::paper(n, 1.0)?;
    let (spectra, weights) = (&setting.spectra, Spectrum::power_law(2 * n, 0.25)?);
    let penalties = [0.01, 0.0, 0.3 * least_admissible_penalty(spectra, n)?];
    let mut predictions = Vec::new();
    for penalty in penalties {
        let risk = ridge_risk(spectra, n, penalty, 1.0)?;
        predictions.push((format!("ridge at λ = {penalty:.5}"), risk.total()));
    }
    let behind = ridge_risk(&spectra.behind_first_layer(weights.runs())?, n, 0.002, 1.0)?;
    predictions.push(("W = diag(i^−¼) at λ = 0.002".into(), behind.total()));
    predictions.push(("the Bayes estimator".into(), bayes_risk(spectra, n, 1.0)?));

    let risks = monte_carlo.means(trials, |rng| {
        let (x, mut risks) = (setting.inputs(rng)?, Vec::new());
        for penalty in penalties {
            risks.push(setting.diagonal_given_inputs(x.as_ref(), &vec![1.0; 2 * n], penalty)?);
        }
        risks.push(setting.diagonal_given_inputs(x.as_ref(), &weights.values()?, 0.002)?);
        risks.push(setting.bayes_given_inputs(x.as_ref())?);
        Ok(risks.into_iter().map(Risk::total).collect())
    })?;
    let compare = |(index, (name, predicted)): (usize, (String, f64))| {
        let errors = 0.03 * predicted / risks[index].stderr();
        let label = format!("the simulated risk of {name} against its prediction; n = {n}, a = 1");
        Evidence::exact(label, predicted, risks[index].mean)
            .allowing_share(0.03, &format!("the claimed 3%, or {errors:.0} standard errors"))
    };
    Ok(predictions.into_iter().enumerate().map(compare).collect())
}

/// The mean of a function over the eigenvalues of `XᵀX/n`, for white inputs with d/n = `aspect`.
fn over_spectrum(aspect: f64, function: impl Fn(f64) -> f64) -> f64 {
    let bulk = integral(0.0, PI, 2000, |angle| {
        let u = 1.0 + aspect + 2.0 * aspect.sqrt() * angle.cos();
        2.0 / PI * angle.sin().powi(2) / u * function(u)
    });
    bulk + (1.0 - 1.0 / aspect).max(0.0) * function(0.0)
}

/// Σx = cI, where ridge's bias and variance are means over the spectrum of `XᵀX/n`.
fn white(d: u64) -> Result<Vec<Evidence>> {
    let (n, c, signal, noise) = (100, 2.5, 0.03, 0.7);
    let (aspect, power) = (d as f64 / n as f64, c * signal * d as f64);
    let bias =
        |penalty: f64| power * over_spectrum(aspect, |u| (penalty / (c * u + penalty)).powi(2));
    let variance = |penalty: f64, noise: f64| {
        noise * aspect * over_spectrum(aspect, |u| c * c * u / (c * u + penalty).powi(2))
    };
    // Ridge sees only the mean of the σᵢ².
    let uneven = [(1.5 * signal, d / 2), (0.5 * signal, d / 2)];
    let spectra = Spectra::new(&[(c, 7), (c, d - 7)], &uneven)?;
    let label = |what: &str| format!("{what} against its prediction; d/n = {aspect}");
    let (edge, mut evidence) = (-c * (1.0 - aspect.sqrt()).powi(2), Vec::new());
    for penalty in [4.0, 0.5 * edge].into_iter().filter(|&penalty| penalty != 0.0) {
        let risk = ridge_risk(&spectra, n, penalty, noise)?;
        let label = |part| label(&format!("the {part} at λ = {penalty:.3} by quadrature"));
        evidence.push(Evidence::exact(label("bias"), risk.bias, bias(penalty)));
        evidence.push(Evidence::exact(label("variance"), risk.variance, variance(penalty, noise)));
    }
    if edge < 0.0 {
        let least = least_admissible_penalty(&spectra, n)?;
        evidence.push(Evidence::exact(label("the least λ, from the law's edge,"), least, edge));
    }

    let (best, ideal) = (best_ridge(&spectra, n, noise)?, noise / (n as f64 * signal));
    let least_risk = bias(ideal) + variance(ideal, noise);
    let even = |signal| Spectra::new(&[(c, d)], &[(signal, d)]);
    let faint_risk = bias(100.0 * ideal) / 100.0 + variance(100.0 * ideal, noise);
    // Inputs that W drops act as noise, and their signal is never learned.
    let (padded, lost) =
        (Spectra::new(&[(c / 9.0, d), (0.5, 4)], &[(9.0 * signal, d), (0.2, 4)])?, 0.4);
    let dropped = padded.behind_first_layer(&[(3.0, d), (0.0, 4)])?;
    if aspect < 1.0 {
        evidence.push(Evidence::exact(
            label("the risk of least squares behind a W that drops four inputs"),
            ridge_risk(&dropped, n, 0.0, noise)?.total(),
            (noise + lost) * aspect / (1.0 - aspect) + lost,
        ));
    }
    evidence.extend([
        Evidence::exact(label("the best λ, σ²/(nσᵢ²),"), best.penalty, ideal)
            .allowing_share(1e-3, "the last step of the search"),
        Evidence::exact(label("the risk there by quadrature"), best.risk, least_risk)
            .allowing_share(1e-7, "the last step of the search"),
        Evidence::exact(
            label("the Bayes risk by quadrature"),
            bayes_risk(&even(signal)?, n, noise)?,
            least_risk,
        ),
        Evidence::exact(
            label("that risk for a hundredth of the signal"),
            bayes_risk(&even(signal / 100.0)?, n, noise)?,
            faint_risk,
        ),
        Evidence::exact(
            label("the same with both variances 100000 times as large"),
            bayes_risk(&even(1e3 * signal)?, n, 1e5 * noise)?,
            1e5 * faint_risk,
        ),
        Evidence::exact(
            label("the risk by quadrature of a W that drops four inputs"),
            ridge_risk(&dropped, n, 0.3, noise)?.total(),
            bias(0.3) + variance(0.3, noise + lost) + lost,
        ),
    ]);
    Ok(evidence)
}

/// Many weak inputs without signal act as a penalty, which a negative λ cancels.
fn negative_penalty(monte_carlo: &MonteCarlo) -> Result<Vec<Evidence>> {
    let (n, runs) = (50, |strong, weak| Spectrum::from_runs([(strong, 3), (weak, 1000)]));
    let setting = Setting::new(n, 1, (runs(1.0, 0.03)?, runs(3.0, 0.0)?))?;
    let (best, least) =
        (best_ridge(&setting.spectra, n, 1.0)?, least_admissible_penalty(&setting.spectra, n)?);
    let mut scanned = f64::INFINITY;
    for step in 1..2000 {
        let penalty = least * (1.0 - f64::from(step) / 1000.0);
        scanned = scanned.min(ridge_risk(&setting.spectra, n, penalty, 1.0)?.total());
    }
    let gain = monte_carlo.mean(monte_carlo.effort(30, 100), |rng| {
        let (x, ones) = (setting.inputs(rng)?, vec![1.0; 1003]);
        let risk =
            |penalty| setting.diagonal_given_inputs(x.as_ref(), &ones, penalty).map(Risk::total);
        // At finite n the smallest eigenvalue fluctuates, so the simulation keeps off its limit.
        Ok(risk(best.penalty.max(0.7 * least))? / risk(0.0)?.min(risk(0.03)?).min(risk(0.3)?))
    })?;
    Ok(vec![
        Evidence::exact(
            "the least predicted risk over 2000 λ against `best_ridge`",
            best.risk,
            scanned,
        )
        .allowing_share(1e-4, "the step of the scan"),
        Evidence::mean(
            "the simulated risk at a negative λ, over the least at λ = 0, 0.03 and 0.3, against 1",
            1.0,
            gain,
        )
        .at_most(),
    ])
}
