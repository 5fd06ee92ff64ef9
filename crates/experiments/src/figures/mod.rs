//! The data behind every figure.

mod examples;
mod fukumizu;
mod limits;
mod long_training;
mod nonlinear;
mod suzuki;

use std::fmt::Write;

use anyhow::Result;
use twolayer_plot::{Chart, Point};

use crate::MonteCarlo;
use crate::monte_carlo::Estimate;

/// A chart, with a caption that gives its settings and says which are ours.
#[derive(Debug, Clone)]
pub struct Figure {
    /// What is drawn.
    pub chart: Chart,
    /// How it was made.
    pub caption: String,
}

impl Figure {
    /// Every point, under the header `series,x,y,stderr`.
    pub fn csv(&self) -> String {
        let mut text = String::from("series,x,y,stderr\n");
        for series in &self.chart.series {
            for Point { x, y, stderr } in &series.points {
                let stderr = stderr.map_or_else(String::new, |stderr| format!("{stderr:?}"));
                writeln!(text, "{},{x},{y:?},{stderr}", series.name).expect("a string has room");
            }
        }
        text
    }
}

/// One computation, and the figures that come from it.
#[derive(Debug, Clone, Copy)]
pub struct Experiment {
    /// The name of each figure.
    pub names: &'static [&'static str],
    /// Whether it reads a [`Training`](crate::Training).
    pub trains: bool,
    /// Computes the figures, in the order of their names.
    pub run: fn(&MonteCarlo) -> Result<Vec<Figure>>,
}

/// Every experiment: the papers' first, then ours.
pub const EXPERIMENTS: &[Experiment] = &[
    Experiment { names: &["suzuki-1", "suzuki-2"], trains: true, run: suzuki::risk_against_decay },
    Experiment { names: &["fukumizu-1"], trains: false, run: fukumizu::near_the_zero_target },
    Experiment { names: &["fukumizu-2"], trains: false, run: fukumizu::two_outputs },
    Experiment { names: &["fukumizu-3"], trains: false, run: fukumizu::hidden_units },
    Experiment { names: &["fukumizu-4"], trains: false, run: fukumizu::overtraining },
    Experiment {
        names: &["examples", "example-1", "example-2", "example-3", "example-4"],
        trains: false,
        run: examples::example_rates,
    },
    Experiment { names: &["marchenko-pastur"], trains: false, run: limits::eigenvalue_histogram },
    Experiment { names: &["double-descent"], trains: false, run: limits::double_descent },
    Experiment { names: &["long-langevin"], trains: true, run: long_training::long_langevin },
    Experiment { names: &["nonlinear"], trains: false, run: nonlinear::hidden_directions },
];

/// Values `index`, `index + stride`, … of a trial, one for each x.
fn simulated(xs: &[f64], means: &[Estimate], index: usize) -> Vec<Point> {
    let stride = means.len() / xs.len();
    xs.iter().zip(means[index..].iter().step_by(stride)).map(|(&x, mean)| mean.at(x)).collect()
}

/// A formula at each x.
fn curve<E: Into<anyhow::Error>>(
    xs: &[f64],
    formula: impl Fn(f64) -> Result<f64, E>,
) -> Result<Vec<(f64, f64)>> {
    xs.iter().map(|&x| Ok((x, formula(x).map_err(Into::into)?))).collect()
}

/// 0, 1, …, `last`, each divided by `per_unit`.
fn grid(last: u32, per_unit: f64) -> Vec<f64> {
    (0..=last).map(|i| f64::from(i) / per_unit).collect()
}
