//! Figures that neither paper has.

use std::ops::ControlFlow;

use anyhow::Result;
use rand::RngExt;
use statrs::distribution::Continuous;
use twolayer_criterion::Criterion;
use twolayer_data::{Example, Spectrum};
use twolayer_estimators::{Langevin, LangevinTrained};
use twolayer_plot::Colour::{Black, Blue, Green, Purple, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points, Steps};
use twolayer_plot::{Axis, Chart, Legend, Series};
use twolayer_rmt::{MarchenkoPastur, Wishart};
use twolayer_theory::suzuki::{
    Spectra, bayes_risk, best_ridge, feature_learning_bound, least_admissible_penalty, ridge_risk,
};

use super::{Figure, curve, grid, simulated};
use crate::MonteCarlo;
use crate::regression::Setting;

pub(super) fn example_rates(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let sizes: Vec<f64> = (3..=12).map(|power| f64::from(1 << power)).collect();
    let mut series = Vec::new();
    for ((number, example), colour) in (1..).zip(Example::ALL).zip([Blue, Vermilion, Green, Purple])
    {
        let spectra = |n: f64| {
            let (features, signal) = example.spectra(n as usize)?;
            anyhow::Ok(Spectra::new(features.runs(), signal.runs())?)
        };
        let ridge = curve(&sizes, |n| anyhow::Ok(best_ridge(&spectra(n)?, n as usize, 1.0)?.risk))?;
        let bound =
            curve(&sizes, |n| anyhow::Ok(feature_learning_bound(&spectra(n)?, n as usize, 1.0)?))?;
        let small = &sizes[..if example == Example::HeavyTail { 3 } else { 5 }];
        let means = monte_carlo.means(monte_carlo.effort(8, 100), |rng| {
            let risk = |&n: &f64| {
                let setting = Setting::new(n as usize, 1, example.spectra(n as usize)?)?;
                Ok(setting.bayes_given_inputs(setting.problem.sample(rng)?.x.as_ref())?.total())
            };
            small.iter().map(risk).collect()
        })?;
        let named = |part: &str, label: &str, style, points| {
            let name = format!("example-{number}-{part}");
            Series {
                points,
                ..Series::new(&name, &format!("{number}: {label}"), style, colour, [(0.0, 0.0); 0])
            }
        };
        let line = |points: Vec<(f64, f64)>| points.into_iter().map(Into::into).collect();
        series.push(named("ridge", "best ridge", Dashed, line(ridge)));
        series.push(named("bound", "U_NN", Line, line(bound)));
        series.push(named(
            "simulated",
            "Theorem 2's W, simulated",
            Points,
            simulated(small, &means, 0),
        ));
    }
    let chart = Chart {
        title: "Suzuki's Examples 1 to 4: ridge stalls, a learned layer converges".into(),
        x: Axis::log("n"),
        y: Axis::log("risk per output"),
        legend: Legend::Outside,
        series,
    };
    let caption = "The paper gives U_NN the rates ln n / n, ln n / n, n^−2/3 and n^−1/3. \
        σ² = σ′² = 1. Our choices: Gaussian inputs, and d = 2n where the paper gives none. Ridge is \
        predicted at its best penalty, negative ones included.";
    Ok(vec![Figure { chart, caption: caption.into() }])
}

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
    fine.dedup();
    fine.retain(|d| (d - SAMPLES as f64).abs() > 3.0);
    let at =
        |d, penalty| anyhow::Ok(ridge_risk(&setting(d)?.spectra, SAMPLES, penalty, 1.0)?.total());
    let not_negative = curve(&fine, |d| at(d, best(&setting(d)?)?.penalty.max(0.0)))?;
    let any_sign = curve(&fine, |d| anyhow::Ok(best(&setting(d)?)?.risk))?;
    let chart = Chart {
        title: "Double descent, and where a negative penalty is best".into(),
        x: Axis::log("d, the number of features"),
        y: Axis::log("risk"),
        legend: Legend::TopRight,
        series: vec![
            Series::new("zero-predicted", "λ = 0", Line, Vermilion, curve(&fine, |d| at(d, 0.0))?),
            Series::new("zero-simulated", "", Points, Vermilion, simulated(&sizes, &means, 0)),
            Series::new("positive-predicted", "best λ ≥ 0", Dashed, Black, not_negative),
            Series::new("best-predicted", "best λ of either sign", Line, Blue, any_sign),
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

pub(super) fn long_langevin(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let (n, steps) = monte_carlo.effort((40, 5000), (100, 50_000));
    let (setting, mut rng) = (Setting::paper(n, 6.0)?, monte_carlo.stream());
    let (draw, seed) = (setting.draw(&mut rng)?, rng.random());
    let runs = [
        (Langevin::PAPER.with_steps(steps), "", "β = 100000", Blue),
        (Langevin::new(0.1, f64::INFINITY, steps)?, "-noiseless", "no noise", Vermilion),
    ];
    let curves = monte_carlo.tasks(runs.len(), |index| {
        let (dynamics, suffix, label, colour) = runs[index];
        let (mut next, mut criteria, mut risks) = (10, Vec::new(), Vec::new());
        LangevinTrained { dynamics, seed, ..LangevinTrained::PAPER }.train(
            &draw.design,
            draw.y(),
            |at| {
                if at.step == next {
                    next = (next + next / 3).min(steps);
                    criteria.push((at.step as f64, at.criterion - 1.0));
                    let risk = at.model().map_err(Into::into).and_then(|model| draw.risk(&model));
                    risks.push(risk.map(|risk| risk.at(at.step as f64)));
                }
                ControlFlow::Continue(())
            },
        )?;
        let risks: Vec<_> = risks.into_iter().collect::<Result<_>>()?;
        Ok([
            Series::new(
                &format!("criterion{suffix}"),
                &format!("R − σ², {label}"),
                Line,
                colour,
                criteria,
            ),
            Series::new(&format!("risk{suffix}"), &format!("risk, {label}"), Points, colour, risks),
        ])
    })?;
    let infimum =
        Criterion::new(&draw.design, draw.y(), LangevinTrained::PAPER.regularization)?.infimum()?;
    let level = |y| [(10.0, y), (steps as f64, y)];
    let mut series = curves.concat();
    series.extend([
        Series::new(
            "bayes",
            "Bayes risk, predicted",
            Dashed,
            Black,
            level(bayes_risk(&setting.spectra, n, 1.0)?),
        ),
        Series::new("infimum", "inf R − σ²", Dashed, Green, level(infimum.value - 1.0)),
    ]);
    let chart = Chart {
        title: "Training far past 500 steps: the risk turns back".into(),
        x: Axis::log("Langevin steps"),
        y: Axis::linear("R − σ², risk per output"),
        legend: Legend::TopRight,
        series,
    };
    let caption = format!(
        "The training of Suzuki's Figure 1 at a = 6, which the paper stops at 500 steps. Our \
         choices: n = {n}, d = m = {}, λ = 1, W₀ = I and one draw. Without noise, R keeps falling \
         as W starts to fit the noise in Y. With it, W also diffuses, which raises both curves.",
        2 * n
    );
    Ok(vec![Figure { chart, caption }])
}
