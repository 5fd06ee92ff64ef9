//! The `twolayer` command. It parses and prints; the work is in the library crates.

mod arguments;
mod egen;
mod evaluate;
mod fit;
mod inspect;
mod job;
mod output;
mod predict;
mod record;
mod simulate;
mod train;

use std::io;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use twolayer::files::{Fault, FileError};

use crate::arguments::{Arguments, Command, UsageError};

/// Fits make and drop many matrices, and the system allocator pages each one in afresh.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Err(error) = run(Arguments::parse()) else { return ExitCode::SUCCESS };
    if is_closed_pipe(&error) {
        return ExitCode::SUCCESS;
    }
    output::say(&format!("error: {error:#}"));
    ExitCode::from(if error.is::<UsageError>() { 2 } else { 1 })
}

fn run(Arguments { command, threads }: Arguments) -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).build_global()?;
    match command {
        Command::Fit(options) => fit::run(&options),
        Command::Predict(options) => predict::run(&options),
        Command::Evaluate(options) => evaluate::run(&options),
        Command::Inspect(options) => inspect::run(&options),
        Command::Simulate(options) => simulate::run(&options),
        Command::Train(options) => train::run(&options),
        Command::Egen(options) => egen::run(&options),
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
        _ => error.downcast_ref::<io::Error>(),
    };
    cause.is_some_and(|cause| cause.kind() == io::ErrorKind::BrokenPipe)
}
