//! The commands.

use clap::{Parser, Subcommand};

use super::{
    egen, evaluate, fit, inspect, learning_curve, predict, risks, score, significance, simulate,
    train, transform,
};

/// Multi-output linear regression with a learned first layer
#[derive(Parser)]
#[command(name = "twolayer", version)]
pub struct Arguments {
    #[command(subcommand)]
    pub command: Command,
    /// The number of threads [default: all cores]
    #[arg(long, global = true, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    #[arg(display_order = 900)]
    pub threads: Option<u16>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Fit a model, choosing its settings from the data
    Fit(fit::Options),
    /// Predict the outputs of new rows
    Predict(predict::Options),
    /// Give the scores of rows on a model's factors
    Transform(transform::Options),
    /// Score a model on a test set
    Score(score::Options),
    /// Compare a method with the usual baselines, by nested cross-validation
    Evaluate(evaluate::Options),
    /// Test how many factors there are, and which outputs, blocks and inputs matter
    Significance(significance::Options),
    /// Show what a model has learned
    Inspect(inspect::Options),
    /// Write one of the papers' problems, with its truth
    Simulate(simulate::Options),
    /// Train a linear network with settings given by hand, and follow it
    Train(train::Options),
    /// Compute the expected generalization error of a linear network
    Egen(egen::Options),
    /// Predict the risks of ridge and Bayes, and Suzuki's bounds, for given spectra
    Risks(risks::Options),
    /// Simulate the generalization error along steepest descent
    LearningCurve(learning_curve::Options),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}
