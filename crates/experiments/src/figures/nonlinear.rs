//! Suzuki's criterion with a nonlinear layer, which the paper leaves open.

use anyhow::Result;
use twolayer_plot::Colour::{Black, Blue, Green, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points};
use twolayer_plot::{Axis, Chart, Legend, Series};
use twolayer_tuning::{Method, Tuner};

use crate::MonteCarlo;
use crate::figure::{Figure, simulated};
use crate::hidden_directions::{Draw, NOISE_VARIANCE, TOTAL_PENALTY};

pub(super) fn hidden_directions(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let (d, steps, trials) = monte_carlo.effort((8, 10, 2), (50, 60, 4));
    let sizes: &[f64] =
        monte_carlo.effort(&[30.0, 45.0, 60.0], &[50.0, 100.0, 200.0, 400.0, 800.0]);
    let means = monte_carlo.means(trials, |rng| {
        let mut values = Vec::new();
        for &n in sizes {
            let draw = Draw::new(n as usize, d, rng);
            for method in [Method::RIDGE, Method::Nonlinear] {
                let model = Tuner::new(method).fit(draw.x.as_ref(), draw.y.as_ref())?.model;
                values.push(draw.risk(model.predict(draw.fresh.as_ref())?.as_ref()));
            }
            let trained = draw.train(steps)?;
            values.extend([draw.kernel_ridge_risk()?, trained.risk, trained.criterion]);
        }
        Ok(values)
    })?;
    let series = [
        ("ridge", "ridge", Line, Black, 0),
        ("kernel-ridge", "kernel ridge", Line, Green, 2),
        ("nonlinear", "--method nonlinear", Line, Blue, 1),
        ("trained", "W trained on R", Line, Vermilion, 3),
        ("criterion", "its R − σ²", Dashed, Vermilion, 4),
    ];
    let chart = Chart {
        title: "A nonlinear layer after W".into(),
        x: Axis::log("n, the number of samples"),
        y: Axis::log("risk per output"),
        legend: Legend::Outside,
        series: Vec::from_iter(series.into_iter().flat_map(
            |(name, label, style, colour, index)| {
                let points = simulated(sizes, &means, index);
                let line = Vec::from_iter(points.iter().map(|point| (point.x, point.y)));
                [
                    Series::new(&format!("{name}-line"), label, style, colour, line),
                    Series::new(name, "", Points, colour, points),
                ]
            },
        )),
    };
    let caption = format!(
        "Our choices: three outputs are smooth functions of 3 hidden directions among {d} inputs, \
         with σ² = {NOISE_VARIANCE}. The kernel is Matérn's of order 3/2. Kernel ridge has the best \
         of 6 settings in hindsight. W takes {steps} steps of descent on R, with nλ = \
         {TOTAL_PENALTY} and σ′² = 2σ². Points are means of {trials} draws."
    );
    Ok(vec![Figure { chart, caption }])
}
