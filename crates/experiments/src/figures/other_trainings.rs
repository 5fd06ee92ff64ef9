//! Suzuki's problem, with estimators that the paper does not try.

use anyhow::Result;
use rand::RngExt;
use twolayer_estimators::{CriterionMinimiser, Langevin, LangevinTrained};
use twolayer_linalg::Stream;
use twolayer_plot::Colour::{Black, Blue, Green, Orange, Purple, Vermilion};
use twolayer_plot::Style::{Dashed, Line};
use twolayer_plot::{Axis, Chart, Legend, Point, Series};

use crate::estimate::Estimate;
use crate::figure::{Figure, joined, showing_all};
use crate::other_trainings::{HIDDEN_UNITS, INITIAL_RANGE};
use crate::regression::Setting;
use crate::{MonteCarlo, Training};

const DECAY_LABEL: &str = "a, the decay of Σβ";
const RATIO_LABEL: &str = "risk ÷ the Bayes estimator's";

fn decays(monte_carlo: &MonteCarlo) -> &'static [f64] {
    monte_carlo.effort(&[0.0, 2.0, 6.0], &[0.0, 1.0, 2.0, 4.0, 6.0, 10.0])
}

/// For each value of a run, its mean at each a. Every a takes the same draws.
fn against_decay<const N: usize>(
    monte_carlo: &MonteCarlo,
    draws: usize,
    run: impl Fn(f64, &mut Stream) -> Result<[f64; N]> + Sync,
) -> Result<[Vec<Point>; N]> {
    let decays = decays(monte_carlo);
    let streams: Vec<Stream> = (0..draws).map(|_| monte_carlo.stream()).collect();
    let runs = monte_carlo.tasks(decays.len() * draws, |index| {
        run(decays[index / draws], &mut streams[index % draws].clone())
    })?;
    Ok(std::array::from_fn(|k| {
        let point = |(&decay, runs): (&f64, &[[f64; N]])| match runs {
            [only] => (decay, only[k]).into(),
            _ => Estimate::of(runs.iter().map(|values| values[k])).at(decay),
        };
        decays.iter().zip(runs.chunks(draws)).map(point).collect()
    }))
}

fn bayes_line(monte_carlo: &MonteCarlo) -> Series {
    let level = decays(monte_carlo).iter().map(|&decay| (decay, 1.0));
    Series::new("bayes", "Bayes", Dashed, Black, level)
}

pub(super) fn beside_figure_1(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let (training, steps) = (monte_carlo.training, Langevin::PAPER.steps());
    let (n, on_criterion) = (monte_carlo.effort(50, 500), training.estimator(steps)?);
    let ratios = against_decay(monte_carlo, training.draws.get(), |decay, rng| {
        let setting = training.setting(n, decay)?;
        let draw = setting.draw(rng)?;
        let held_out = draw.held_out(rng)?;
        let risks = [
            draw.risk(&draw.tuned_ridge(rng)?)?,
            draw.train(LangevinTrained { seed: rng.random(), ..on_criterion })?.0,
            draw.risk(&draw.fit(&CriterionMinimiser::new(training.noise_variance))?)?,
            draw.risk(&draw.with_weight_decay(&held_out)?)?,
            draw.risk(&draw.stopped_early(&held_out, rng)?)?,
        ];
        let bayes = draw.risk(&draw.fit(&setting.bayes()?)?)?.mean;
        Ok(risks.map(|risk| risk.mean / bayes))
    })?;
    let looks = [
        ("ridge", "ridge", Vermilion),
        ("two-layer", "trained on R, as in the paper", Blue),
        ("minimiser", "R's exact minimiser", Orange),
        ("weight-decay", "weight decay", Purple),
        ("descent", "descent, stopped early", Green),
    ];
    let lines = looks
        .into_iter()
        .zip(ratios)
        .flat_map(|((name, label, colour), points)| joined(name, label, Line, colour, points));
    let series: Vec<Series> = lines.chain([bayes_line(monte_carlo)]).collect();
    let chart = Chart {
        title: "Beside Figure 1: other ways to train".into(),
        x: Axis::linear(DECAY_LABEL),
        y: showing_all(Axis::log(RATIO_LABEL), &series, 0.9, 15.0),
        legend: Legend::Outside,
        series,
    };
    let caption = format!(
        "{}. Training on R has {}. The exact minimiser has σ′² at the noise edge. Descent trains both \
         layers, with {HIDDEN_UNITS} hidden units from weights within ±{INITIAL_RANGE}. Weight decay \
         is solved as the nuclear norm, without a limit on the rank. n further rows choose the \
         stop, the decay and ridge's λ. Draws, shared by all a: {}.",
        training.describe_problem(n),
        training.describe(steps),
        training.draws
    );
    Ok(vec![Figure { chart, caption }])
}

pub(super) fn auto_against_bayes(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let (n, draws) = monte_carlo.effort((50, 1), (500, 2));
    let [plain, turned] = against_decay(monte_carlo, draws, |decay, rng| {
        Setting::paper(n, decay)?.auto_over_bayes(rng)
    })?;
    let lines = [
        joined("rotated", "auto, after a rotation of the inputs", Line, Purple, turned),
        joined("auto", "auto, with Σβ diagonal", Line, Green, plain),
    ];
    let series: Vec<Series> =
        lines.into_iter().flatten().chain([bayes_line(monte_carlo)]).collect();
    let chart = Chart {
        title: "auto on Suzuki's problem".into(),
        x: Axis::linear(DECAY_LABEL),
        y: showing_all(Axis::linear(RATIO_LABEL), &series, 0.95, 1.3),
        legend: Legend::TopLeft,
        series,
    };
    let caption = format!(
        "{}. auto sees only X and Y, and fits no intercept. The Bayes estimator knows Σβ and σ², and \
         is fitted to the same rows. Draws, shared by all a: {draws}.",
        Training::PAPER.describe_problem(n)
    );
    Ok(vec![Figure { chart, caption }])
}
