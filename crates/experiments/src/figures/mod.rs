//! The data behind every figure.

mod examples;
mod fukumizu;
mod gradient_flow;
mod limits;
mod long_training;
mod nonlinear;
mod other_trainings;
mod posterior;
mod suzuki;

use anyhow::Result;

use crate::{Figure, MonteCarlo};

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
    Experiment { names: &["networks"], trains: true, run: other_trainings::beside_figure_1 },
    Experiment { names: &["auto-bayes"], trains: false, run: other_trainings::auto_against_bayes },
    Experiment { names: &["gradient-flow"], trains: false, run: gradient_flow::over_descent },
    Experiment { names: &["posterior"], trains: false, run: posterior::against_hidden_units },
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
