//! The commands, and the options that several of them share.

use std::fmt;

use clap::{Parser, Subcommand};

use crate::{egen, evaluate, fit, inspect, predict, simulate};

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
    /// Compare a method with the mean, ridge and reduced-rank ridge, by nested cross-validation
    Evaluate(evaluate::Options),
    /// Show what a model has learned
    Inspect(inspect::Options),
    /// Write one of the papers' problems, with its truth
    Simulate(simulate::Options),
    /// Compute the expected generalization error of a linear network
    Egen(egen::Options),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

pub fn finite(text: &str) -> Result<f64, &'static str> {
    text.trim()
        .parse()
        .ok()
        .filter(|value: &f64| value.is_finite())
        .ok_or("give a finite number, such as 0.5 or 1e-3")
}

/// Options that do not go together. It ends the program with status 2, as clap's own errors do.
#[derive(Debug)]
pub struct UsageError(pub String);

impl fmt::Display for UsageError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

impl std::error::Error for UsageError {}

pub fn misuse<T>(message: impl Into<String>) -> anyhow::Result<T> {
    Err(UsageError(message.into()).into())
}
