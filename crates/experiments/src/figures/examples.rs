//! Suzuki's four examples: one figure for each, and one that compares them.

use anyhow::Result;
use twolayer_data::Example;
use twolayer_plot::Colour::{Black, Blue, Green, Purple, Vermilion};
use twolayer_plot::Style::{Dashed, Line, Points};
use twolayer_plot::{Axis, Chart, Legend, Series};
use twolayer_theory::TheoryError;
use twolayer_theory::suzuki::{Spectra, bayes_risk, best_ridge, feature_learning_bound};

use crate::MonteCarlo;
use crate::figure::{Figure, curve, simulated};
use crate::regression::Setting;

/// What sets each example apart, and the rate that the paper gives U_NN.
const DESCRIPTIONS: [(&str, &str); 4] = [
    ("Σx decays slowly", "ln n / n"),
    ("the signal is misaligned", "ln n / n"),
    ("Σx has a heavy tail", "n^−2/3"),
    ("the outputs are large", "n^−1/3"),
];
const SETTINGS: &str = "σ² = σ′² = 1. Our choices: Gaussian inputs, and d = 2n where the paper \
    gives none. Ridge is predicted at its best penalty, negative ones included.";

pub(super) fn example_rates(monte_carlo: &MonteCarlo) -> Result<Vec<Figure>> {
    let (mut figures, mut gains) = (Vec::new(), Vec::new());
    for (index, colour) in [Blue, Vermilion, Green, Purple].into_iter().enumerate() {
        let (number, example) = (index + 1, Example::ALL[index]);
        let ridge = over_sizes(example, |spectra, n| Ok(best_ridge(spectra, n, 1.0)?.risk))?;
        let network = over_sizes(example, |spectra, n| bayes_risk(spectra, n, 1.0))?;
        let gain =
            ridge.iter().zip(network).map(|(&(n, ridge), (_, network))| (n, ridge / network));
        let (name, label) =
            (format!("example-{number}-gain"), format!("{number}: {}", DESCRIPTIONS[index].0));
        gains.push(Series::new(&name, &label, Line, colour, gain));
        figures.push(one_example(monte_carlo, index, ridge)?);
    }
    let chart = Chart {
        title: "Suzuki's Examples 1 to 4: what a learned layer gains".into(),
        x: Axis::log("n"),
        y: Axis::log("risk of ridge ÷ risk of Theorem 2's W"),
        legend: Legend::TopLeft,
        series: gains,
    };
    figures.insert(0, Figure { chart, caption: format!("Both risks are predicted. {SETTINGS}") });
    Ok(figures)
}

fn one_example(monte_carlo: &MonteCarlo, index: usize, ridge: Vec<(f64, f64)>) -> Result<Figure> {
    let (number, example, (feature, rate)) = (index + 1, Example::ALL[index], DESCRIPTIONS[index]);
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
    // The legend goes where the line for ridge is not.
    let rises = ridge[ridge.len() - 1].1 > 2.0 * ridge[0].1;
    let name = |part| format!("example-{number}-{part}");
    let chart = Chart {
        title: format!("Suzuki, Example {number}: {feature}"),
        x: Axis::log("n"),
        y: Axis::log("risk per output"),
        legend: if rises { Legend::TopLeft } else { Legend::BottomLeft },
        series: vec![
            Series::new(&name("ridge"), "best ridge", Line, Vermilion, ridge),
            Series::new(&name("rate"), rate, Dashed, Black, stated),
            Series::new(&name("bound"), "U_NN", Line, Blue, bound),
            Series::new(
                &name("simulated"),
                "Theorem 2's W, simulated",
                Points,
                Blue,
                simulated(small, &means, 0),
            ),
        ],
    };
    Ok(Figure { chart, caption: format!("The paper gives U_NN the rate {rate}. {SETTINGS}") })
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
