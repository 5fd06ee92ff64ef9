//! Suzuki's four examples: one figure for each, and one that compares them.

use anyhow::Result;
use twolayer_data::Example;
use twolayer_plot::Colour::{Black, Blue, Green, Orange, Purple, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points};
use twolayer_plot::{Axis, Chart, Legend, Series};
use twolayer_theory::TheoryError;
use twolayer_theory::suzuki::{Spectra, best_ridge, feature_learning_bound};

use crate::MonteCarlo;
use crate::example_risks::{ExampleRisks, example_setting, example_training};
use crate::figure::{Figure, curve, showing_all, simulated};
use crate::regression::Setting;

/// What sets each example apart, and the rate that the paper gives U_NN.
const DESCRIPTIONS: [(&str, &str); 4] = [
    ("Σx decays slowly", "ln n / n"),
    ("the signal is misaligned", "ln n / n"),
    ("Σx has a heavy tail", "n^−2/3"),
    ("the outputs are large", "n^−1/3"),
];
const SETTINGS: &str = "σ² = σ′² = 1. Our choices: Gaussian inputs, and d = 2n where the paper \
    gives none.";
const TRAINING: &str = "The oracle is Theorem 2's W, which is built from Σβ. The trained layer has \
    the paper's 500 Langevin steps on R, from W₀ = I at λ = 1. It and auto see only X and Y, with \
    m = 2n outputs.";

pub(super) fn example_rates(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let mut figures = vec![gains(monte_carlo)?];
    for index in 0..Example::ALL.len() {
        figures.push(one_example(monte_carlo, index)?);
    }
    Ok(figures)
}

/// Ridge's risk over each estimator's, at one size for each example.
fn gains(monte_carlo: &MonteCarlo) -> Result<Figure> {
    let (sizes, draws) = monte_carlo.effort(([16, 16, 6, 16], 2), ([128, 128, 12, 125], 3));
    let looks = [
        ("oracle", "the oracle, which knows Σβ", Black),
        ("auto", "auto, with Σβ diagonal", Green),
        ("auto-rotated", "auto, after a rotation", Purple),
        ("row-space", "the best in the row space", Orange),
        ("trained", "the layer trained on R", Blue),
    ];
    let mut points = looks.map(|_| Vec::new());
    for (index, example) in Example::ALL.into_iter().enumerate() {
        let setting = example_setting(example, sizes[index])?;
        let means = monte_carlo.means(draws, |rng| {
            let [plain, turned] = setting.draw_twice(rng)?;
            let risks = ExampleRisks::of(&setting, &plain, rng)?;
            let (auto, rotated) = (plain.auto_risk()?.mean, turned.auto_risk()?.mean);
            let others = [risks.oracle, auto, rotated, risks.row_space, risks.trained];
            Ok(others.map(|risk| risks.ridge / risk).into())
        })?;
        // The estimators stand side by side, so that no marker hides another.
        for (k, (points, mean)) in points.iter_mut().zip(means).enumerate() {
            points.push(mean.at((10 * index + 8 + k) as f64 / 10.0));
        }
    }
    let names: Vec<String> = (1..).zip(sizes).map(|(k, n)| format!("{k}, at n = {n}")).collect();
    let mut series =
        vec![Series::new("ridge", "ridge", Dashed, Vermilion, [(0.5, 1.0), (4.5, 1.0)])];
    series.extend(
        looks.into_iter().zip(points).map(|((name, label, colour), points)| {
            Series::new(name, label, Points, colour, points)
        }),
    );
    let chart = Chart {
        title: "Suzuki's Examples 1 to 4: whose gain it is".into(),
        x: Axis::named("example", &names),
        y: showing_all(Axis::log("risk of ridge ÷ risk"), &series, 0.4, 500.0),
        legend: Legend::Outside,
        series,
    };
    let caption = format!(
        "{SETTINGS} Ridge has the best λ ≥ 0. {TRAINING} Points are means of {draws} draws, and x \
         rounds to the number of the example."
    );
    Ok(Figure { chart, caption })
}

fn one_example(monte_carlo: &MonteCarlo, index: usize) -> Result<Figure> {
    let (number, example, (feature, rate)) = (index + 1, Example::ALL[index], DESCRIPTIONS[index]);
    let ridge = over_sizes(example, |spectra, n| Ok(best_ridge(spectra, n, 1.0)?.risk))?;
    let bound = over_sizes(example, |spectra, n| feature_learning_bound(spectra, n, 1.0))?;
    let stated = bound.iter().map(|&(n, _)| (n, example.rate(n as usize))).collect::<Vec<_>>();
    // Example 3 has d = n³.
    let small = &sizes()[..if example == Example::HeavyTail { 3 } else { 5 }];
    let setting = |&n: &f64| Setting::new(n as usize, 1, example.spectra(n as usize)?);
    let settings: Vec<Setting> = small.iter().map(setting).collect::<Result<_>>()?;
    let means = monte_carlo.means(monte_carlo.effort(8, 100), |rng| {
        let risk = |at: &Setting| Ok(at.bayes_given_inputs(at.inputs(rng)?.as_ref())?.total());
        settings.iter().map(risk).collect()
    })?;
    let fitted_sizes = &small[..match example {
        Example::HeavyTail => monte_carlo.effort(1, 2),
        _ => monte_carlo.effort(2, 5),
    }];
    let fitted = monte_carlo.means(monte_carlo.effort(2, 3), |rng| {
        let mut risks = Vec::new();
        for &n in fitted_sizes {
            let draw = example_setting(example, n as usize)?.draw(rng)?;
            risks.extend([draw.train(example_training(rng))?.0.mean, draw.auto_risk()?.mean]);
        }
        Ok(risks)
    })?;
    let fitted = |index| simulated(fitted_sizes, &fitted, index);
    let name = |part| format!("example-{number}-{part}");
    let chart = Chart {
        title: format!("Suzuki, Example {number}: {feature}"),
        x: Axis::log("n"),
        y: Axis::log("risk per output"),
        legend: Legend::Outside,
        series: vec![
            Series::new(&name("ridge"), "best ridge", Line, Vermilion, ridge),
            Series::new(&name("rate"), rate, Dashed, Black, stated),
            Series::new(&name("bound"), "U_NN", Line, Black, bound),
            Series::new(
                &name("simulated"),
                "the oracle, which knows Σβ",
                Points,
                Black,
                simulated(small, &means, 0),
            ),
            Series::new(&name("trained"), "the layer trained on R", Points, Blue, fitted(0)),
            Series::new(&name("auto"), "auto, with Σβ diagonal", Points, Green, fitted(1)),
        ],
    };
    let caption = format!(
        "The paper gives U_NN the rate {rate}. {SETTINGS} Ridge is predicted at its best penalty, \
         negative ones included. {TRAINING}"
    );
    Ok(Figure { chart, caption })
}

fn sizes() -> Vec<f64> {
    (3..=12).map(|power| f64::from(1 << power)).collect()
}

fn over_sizes(
    example: Example,
    formula: impl Fn(&Spectra, usize) -> Result<f64, TheoryError>,
) -> Result<Vec<(f64, f64)>> {
    curve(&sizes(), |n| {
        let (features, signal) = example.spectra(n as usize)?;
        anyhow::Ok(formula(&Spectra::new(features.runs(), signal.runs())?, n as usize)?)
    })
}
