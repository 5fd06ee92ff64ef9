//! The `twolayer` command. It parses and prints; the work is in the library crates.

mod arguments;
mod egen;
mod evaluate;
mod fit;
mod inspect;
mod job;
mod known;
mod learning_curve;
mod matrices;
mod method;
mod order;
mod output;
mod predict;
mod risks;
mod saved;
mod score;
mod signals;
mod significance;
mod simulate;
mod source;
mod train;
mod transform;
mod usage;

use std::ffi::OsString;
use std::io;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use twolayer::files::{Fault, FileError, WriteError};

use self::arguments::{Arguments, Command};
use self::usage::UsageError;

/// Runs the command with these arguments, the first of which is its name, and returns its exit
/// status. It takes over the process's signals and its global thread pool.
pub fn main(words: &[OsString]) -> u8 {
    let Err(error) = run(Arguments::parse_from(words), &output::command_line(words)) else {
        return 0;
    };
    if is_closed_pipe(&error) {
        return 0;
    }
    output::say(&format!("error: {error:#}"));
    if error.is::<UsageError>() { 2 } else { 1 }
}

fn run(Arguments { command, threads }: Arguments, typed: &str) -> Result<()> {
    signals::watch()?;
    twolayer::files::silence_parser_panics();
    rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).build_global()?;
    match command {
        Command::Fit(options) => fit::run(&options, typed),
        Command::Predict(options) => predict::run(&options),
        Command::Transform(options) => transform::run(&options),
        Command::Significance(options) => significance::run(&options, typed),
        Command::Score(options) => score::run(&options, typed),
        Command::Evaluate(options) => evaluate::run(&options, typed),
        Command::Inspect(options) => inspect::run(&options),
        Command::Simulate(options) => simulate::run(&options),
        Command::Train(options) => train::run(&options),
        Command::Egen(options) => egen::run(&options),
        Command::Risks(options) => risks::run(&options),
        Command::LearningCurve(options) => learning_curve::run(&options),
        Command::Completions { shell } => {
            // clap_complete panics if its writer fails.
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "twolayer", &mut script);
            output::print(&String::from_utf8(script)?)
        }
    }
}

fn is_closed_pipe(error: &anyhow::Error) -> bool {
    let cause = match error.downcast_ref() {
        Some(FileError { fault: Fault::Io(cause), .. }) => Some(cause),
        _ => error.downcast_ref().map(|WriteError { cause, .. }| cause).or(error.downcast_ref()),
    };
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
