//! Suzuki's training, run far past the step at which the paper stops it.

use std::ops::ControlFlow;

use anyhow::Result;
use rand::RngExt;
use twolayer_criterion::Criterion;
use twolayer_estimators::LangevinTrained;
use twolayer_plot::Colour::{Black, Blue, Green, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points};
use twolayer_plot::{Axis, Chart, Legend, Point, Series};
use twolayer_theory::suzuki::bayes_risk;

use crate::figure::Figure;
use crate::regression::Draw;
use crate::{MonteCarlo, Training};

pub(super) fn long_langevin(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let ((n, steps), training) =
        (monte_carlo.effort((40, 5000), (100, 50_000)), monte_carlo.training);
    let [n, ..] = training.sizes(n);
    let (variance, estimator) = (training.noise_variance, training.estimator(steps)?);
    let (setting, mut rng) = (training.setting(n, 6.0)?, monte_carlo.stream());
    let (draw, seed) = (setting.draw(&mut rng)?, rng.random());
    let noiseless = Training { inverse_temperature: f64::INFINITY, ..training }.estimator(steps)?;
    let runs = [
        (estimator, "", format!("β = {}", training.inverse_temperature), Blue),
        (noiseless, "-noiseless", "no noise".into(), Vermilion),
    ];
    let curves = monte_carlo.tasks(runs.len(), |index| {
        let (estimator, suffix, label, colour) = &runs[index];
        let [criteria, risks] = follow(&draw, LangevinTrained { seed, ..*estimator })?;
        let series = |name: &str, quantity: &str, style, points| {
            let (name, label) = (format!("{name}{suffix}"), format!("{quantity}, {label}"));
            Series::new(&name, &label, style, *colour, points)
        };
        Ok([series("criterion", "R − σ²", Line, criteria), series("risk", "risk", Points, risks)])
    })?;
    let infimum = Criterion::new(&draw.design, draw.y(), estimator.regularization)?.infimum()?;
    let (mut series, floor) = (curves.concat(), infimum.value - variance);
    let ends = [series[0].points[0].x, estimator.dynamics.steps() as f64];
    let bayes = bayes_risk(&setting.spectra, n, variance)?;
    series.extend([
        Series::new("bayes", "Bayes risk, predicted", Dashed, Black, ends.map(|x| (x, bayes))),
        Series::new("infimum", "inf R − σ²", Dashed, Green, ends.map(|x| (x, floor))),
    ]);
    let chart = Chart {
        title: "Long training: the risk turns back".into(),
        x: Axis::log("Langevin steps"),
        y: Axis::log("R − σ², risk per output"),
        legend: Legend::TopRight,
        series,
    };
    let caption = format!(
        "The training of Suzuki's Figure 1 at a = 6, which the paper stops at 500 steps. It has {}. \
         There is one draw, with {}. inf R − σ² is {floor:.3}, and \
         the axis shows nothing below zero.",
        training.describe(steps),
        training.describe_problem(n)
    );
    Ok(vec![Figure { chart, caption }])
}

/// R − σ² and the risk, at steps that are evenly spread on a logarithmic axis.
fn follow(draw: &Draw, estimator: LangevinTrained) -> Result<[Vec<Point>; 2]> {
    let last = estimator.dynamics.steps();
    let (mut next, mut criteria, mut risks) = (last.min(10), Vec::new(), Vec::new());
    estimator.train(&draw.design, draw.y(), |at| {
        if at.step == next {
            next = if next + next / 2 < last { next + next / 3 } else { last };
            let step = at.step as f64;
            criteria.push((step, at.criterion - draw.sample.truth.noise_variance()).into());
            let risk = at.model().map_err(Into::into).and_then(|model| draw.risk(&model));
            risks.push(risk.map(|risk| risk.at(step)));
        }
        ControlFlow::Continue(())
    })?;
    Ok([criteria, risks.into_iter().collect::<Result<_>>()?])
}
