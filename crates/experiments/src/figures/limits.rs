//! Figures of random-matrix limits, which neither paper has.

use anyhow::Result;
use statrs::distribution::Continuous;
use twolayer_data::Spectrum;
use twolayer_plot::Colour::{Black, Blue, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points, Steps};
use twolayer_plot::{Axis, Chart, Legend, Series};
use twolayer_rmt::{MarchenkoPastur, Wishart};
use twolayer_theory::suzuki::{best_ridge, least_admissible_penalty, ridge_risk};

use crate::MonteCarlo;
use crate::figure::{Figure, curve, grid, simulated};
use crate::regression::Setting;

pub(super) fn eigenvalue_histogram(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    const BINS_PER_UNIT: f64 = 20.0;
    let (rows, columns, trials) = (200, 100, monte_carlo.effort(100, 2000));
    let centres: Vec<f64> = (0..66).map(|bin| (f64::from(bin) + 0.5) / BINS_PER_UNIT).collect();
    let wishart = Wishart::new(rows, columns)?;
    let densities = monte_carlo.means(trials, |rng| {
        let mut densities = vec![0.0; centres.len()];
        for eigenvalue in wishart.sample_eigenvalues(rng) {
            if let Some(bin) =
                densities.get_mut((eigenvalue / rows as f64 * BINS_PER_UNIT) as usize)
            {
                *bin += BINS_PER_UNIT / columns as f64;
            }
        }
        Ok(densities)
    })?;
    let law = MarchenkoPastur::new(columns as f64 / rows as f64)?;
    let density = grid(660, 200.0).into_iter().map(|u| (u, law.pdf(u)));
    let chart = Chart {
        title: "Eigenvalues of a Wishart matrix".into(),
        x: Axis::linear("eigenvalue / L"),
        y: Axis::linear("density"),
        legend: Legend::TopRight,
        series: vec![
            Series::new("simulated", "simulated", Steps, Blue, simulated(&centres, &densities, 0)),
            Series::new("density", "Marchenko–Pastur, eq. 16", Line, Vermilion, density),
        ],
    };
    let caption = format!("Our choices: L = {rows}, M = {columns} and {trials} matrices.");
    Ok(vec![Figure { chart, caption }])
}

pub(super) fn double_descent(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    const SAMPLES: usize = 100;
    const STRONG: u64 = 5;
    let setting = |d: f64| {
        let runs =
            |strong, weak| Spectrum::from_runs([(strong, STRONG), (weak, d as u64 - STRONG)]);
        Setting::new(SAMPLES, 1, (runs(1.0, 0.01)?, runs(2.0, 0.0)?))
    };
    let best = |setting: &Setting| best_ridge(&setting.spectra, SAMPLES, 1.0);
    let sizes =
        [10.0, 20.0, 40.0, 60.0, 80.0, 125.0, 160.0, 250.0, 400.0, 630.0, 1000.0, 2000.0, 4000.0];
    let settings: Vec<Setting> = sizes.into_iter().map(setting).collect::<Result<_>>()?;
    let mut penalties = Vec::new();
    for setting in &settings {
        // At finite n the smallest eigenvalue fluctuates, so the simulation keeps off its limit.
        let safe = 0.8 * least_admissible_penalty(&setting.spectra, SAMPLES)?;
        penalties.push(best(setting)?.penalty.max(safe));
    }
    let trials = monte_carlo.effort(8, 100);
    let means = monte_carlo.means(trials, |rng| {
        let mut risks = Vec::new();
        for (setting, &penalty) in settings.iter().zip(&penalties) {
            let design = setting.draw(rng)?.design;
            for penalty in [0.0, penalty] {
                risks.push(setting.ridge_given_inputs(&design, penalty)?.total());
            }
        }
        Ok(risks)
    })?;
    let mut fine: Vec<f64> =
        grid(156, 60.0).iter().map(|e| (10.0 * 10f64.powf(*e)).round()).collect();
    // The risk at λ = 0 is infinite at d = n, and has left the chart at the sizes next to it.
    fine.extend((SAMPLES - 8..=SAMPLES + 8).map(|d| d as f64));
    fine.sort_by(f64::total_cmp);
    fine.dedup();
    fine.retain(|&d| d != SAMPLES as f64);
    let at =
        |d, penalty| anyhow::Ok(ridge_risk(&setting(d)?.spectra, SAMPLES, penalty, 1.0)?.total());
    let not_negative = curve(&fine, |d| at(d, best(&setting(d)?)?.penalty.max(0.0)))?;
    let any_sign = curve(&fine, |d| anyhow::Ok(best(&setting(d)?)?.risk))?;
    let chart = Chart {
        title: "Double descent, and where a negative penalty is best".into(),
        x: Axis::log("d, the number of features"),
        y: Axis::log("risk").between(0.04, 30.0),
        legend: Legend::TopRight,
        series: vec![
            Series::new("zero-predicted", "λ = 0", Line, Vermilion, curve(&fine, |d| at(d, 0.0))?),
            Series::new("zero-simulated", "", Points, Vermilion, simulated(&sizes, &means, 0)),
            Series::new("best-predicted", "best λ of either sign", Line, Blue, any_sign),
            Series::new("positive-predicted", "best λ ≥ 0", Dashed, Black, not_negative),
            Series::new("best-simulated", "", Points, Blue, simulated(&sizes, &means, 1)),
        ],
    };
    let caption = format!(
        "Our choices: n = {SAMPLES} and σ² = 1. {STRONG} features have variance 1 and signal \
         variance 2; the others have variance 0.01 and no signal, and act as a penalty that a \
         negative λ cancels. Lines are predicted, and points are means of {trials} draws of X."
    );
    Ok(vec![Figure { chart, caption }])
}
