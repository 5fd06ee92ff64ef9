//! Figures 1 and 2 of Suzuki and Suzuki.

use anyhow::Result;
use rand::RngExt;
use twolayer_estimators::{Langevin, LangevinTrained};
use twolayer_linalg::Stream;
use twolayer_plot::Colour::{Black, Blue, Green, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points};
use twolayer_plot::{Axis, Chart, Legend, Point, Series};
use twolayer_theory::suzuki::{bayes_risk, best_ridge};

use crate::MonteCarlo;
use crate::estimate::Estimate;
use crate::figure::{Figure, curve, grid};
use crate::regression::Setting;

/// The risks of the trained network, ridge and Bayes, and then R − σ², at one a.
type Scores = [Point; 4];

fn one_run(
    setting: &Setting,
    estimator: LangevinTrained,
    decay: f64,
    rng: &mut Stream,
) -> Result<Scores> {
    let draw = setting.draw(rng)?;
    let (trained, criterion) = draw.train(LangevinTrained { seed: rng.random(), ..estimator })?;
    let ridge = draw.risk(&draw.tuned_ridge(rng)?)?;
    let bayes = draw.risk(&draw.fit(&setting.bayes()?)?)?;
    Ok([trained.at(decay), ridge.at(decay), bayes.at(decay), (decay, criterion).into()])
}

/// One draw keeps its standard errors over the outputs.
fn over_draws(draws: &[Scores], index: usize) -> Point {
    match draws {
        [only] => only[index],
        _ => Estimate::of(draws.iter().map(|scores| scores[index].y)).at(draws[0][index].x),
    }
}

pub(super) fn risk_against_decay(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let (decays, training) = (grid(20, 2.0), monte_carlo.training);
    let [n, ..] = training.sizes(monte_carlo.effort(100, 500));
    let (variance, draws, steps) =
        (training.noise_variance, training.draws.get(), Langevin::PAPER.steps());
    let (estimator, setting) = (training.estimator(steps)?, |decay| training.setting(n, decay));
    // Every a takes the same draws, which keeps the curves smooth.
    let streams: Vec<Stream> = (0..draws).map(|_| monte_carlo.stream()).collect();
    let runs = monte_carlo.tasks(decays.len() * draws, |index| {
        let (decay, mut rng) = (decays[index / draws], streams[index % draws].clone());
        one_run(&setting(decay)?, estimator, decay, &mut rng)
    })?;
    let points = |index| runs.chunks(draws).map(move |draws| over_draws(draws, index));

    let fine = grid(100, 10.0);
    let ridge_line =
        curve(&fine, |a| anyhow::Ok(best_ridge(&setting(a)?.spectra, n, variance)?.risk))?;
    let bayes_line = curve(&fine, |a| anyhow::Ok(bayes_risk(&setting(a)?.spectra, n, variance)?))?;
    let averaged = match draws {
        1 => "one draw that is shared by all a. Error bars are standard errors over the outputs, \
              and leave out the variation from one X to the next"
            .into(),
        _ => format!(
            "{draws} draws that are shared by all a. Error bars are standard errors over the draws"
        ),
    };
    let settings = format!(
        "{}. Training has {}. Our choices: λ, W₀, and {averaged}.",
        training.describe_problem(n),
        training.describe(steps)
    );
    let chart = |title: &str, y: &str, series| Chart {
        title: title.into(),
        x: Axis::linear("a, the decay of Σβ"),
        y: Axis::log(y),
        legend: Legend::TopRight,
        series,
    };
    let estimators = vec![
        Series::new(
            "ridge-predicted",
            "ridge at its best λ, predicted",
            Dashed,
            Vermilion,
            ridge_line,
        ),
        Series::new("bayes-predicted", "Bayes, predicted", Line, Black, bayes_line),
        Series::new("ridge", "ridge", Points, Vermilion, points(1)),
        Series::new("two-layer", "two-layer, trained on R", Points, Blue, points(0)),
        Series::new("bayes", "Bayes", Points, Black, points(2)),
    ];
    let tracking = vec![
        Series::new("criterion", "R − σ²", Points, Green, points(3)),
        Series::new("risk", "risk of the two-layer network", Points, Blue, points(0)),
    ];
    Ok(vec![
        Figure {
            chart: chart(
                "Suzuki, Figure 1: learning the first layer",
                "risk per output",
                estimators,
            ),
            caption: format!(
                "{settings} Ridge is tuned over the paper's six penalties on n further rows. The \
                 predicted lines are ours."
            ),
        },
        Figure {
            chart: chart(
                "Suzuki, Figure 2: the criterion follows the risk",
                "R − σ², risk per output",
                tracking,
            ),
            caption: settings,
        },
    ])
}
