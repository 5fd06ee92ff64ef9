//! The commands, and the options that several of them share.

use std::fmt;

use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, Parser, Subcommand};
use twolayer::files::{DecimalMark, ReadOptions};

use crate::{egen, evaluate, fit, inspect, predict, simulate, train};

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
    /// Run Suzuki's Langevin training with settings given by hand, and follow R
    Train(train::Options),
    /// Compute the expected generalization error of a linear network
    Egen(egen::Options),
    /// Print a completion script for a shell
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
#[command(next_help_heading = "Reading text files (worked out from each file unless given)")]
pub struct Reading {
    /// The character between cells, or "tab" or "space"
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = PossibleValuesParser::new([".", ","]).map(|mark| mark == ","))]
    decimal: Option<bool>,
    /// Whether a first row that holds numbers is a header; "yes,no" speaks of X and Y in turn
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), value_delimiter = ',', hide_possible_values = true)]
    header: Vec<bool>,
    /// Whether the first column labels the rows; likewise
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), value_delimiter = ',', hide_possible_values = true)]
    labels: Vec<bool>,
    /// Pass over so many lines at the top; likewise
    #[arg(long, value_name = "LINES", value_delimiter = ',')]
    skip: Vec<usize>,
}

impl Reading {
    /// The options for X, which is file 0, or for Y.
    pub fn options(&self, file: usize) -> ReadOptions {
        fn of_file<T: Copy>(values: &[T], file: usize) -> Option<T> {
            values.get(file).or(values.first()).copied()
        }
        ReadOptions {
            delimiter: self.delimiter,
            decimal: self
                .decimal
                .map(|comma| if comma { DecimalMark::Comma } else { DecimalMark::Point }),
            header: of_file(&self.header, file),
            labels: of_file(&self.labels, file),
            skip: of_file(&self.skip, file).unwrap_or(0),
            group_column: None,
        }
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(byte),
        _ => Err("give one ASCII character other than a quote, or \"tab\" or \"space\""),
    }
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
