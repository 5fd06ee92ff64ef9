//! `cargo xtask bench`: our speed beside the peers', how it scales, and the scores of `auto`.

mod fits;
mod large;
mod memory;
mod problems;
mod process;
mod programs;
mod races;
mod real;
mod scale;
mod scores;
mod speed;
mod worker;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{Parser, Subcommand};
use serde_json::Value;
use xtask::{Shared, say};

#[derive(Parser)]
#[command(bin_name = "cargo xtask bench", about, args_override_self = true)]
struct Arguments {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    shared: Shared,
    #[command(subcommand)]
    internal: Option<Internal>,
}

#[derive(Subcommand)]
enum Internal {
    #[command(hide = true)]
    Worker(worker::Options),
}

#[derive(clap::Args)]
struct Options {
    /// Run only the jobs whose name contains this
    filter: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Score the methods instead, on simulated problems and on the data sets in this folder
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    /// Run only our side, at a tiny size, to see that it works
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    programs: programs::Programs,
}

/// What to run, and where its results go.
struct Bench<'a> {
    options: &'a Options,
    seed: u64,
    records: Vec<Value>,
}

impl Bench<'_> {
    fn wants(&self, job: &str) -> bool {
        job.contains(self.options.filter.as_deref().unwrap_or_default())
    }

    /// Shows a result at once, as a message if standard output is kept for JSON.
    fn report(&mut self, line: &str, record: Value) -> Result<()> {
        self.records.push(record);
        if self.options.json {
            say(line);
            return Ok(());
        }
        Ok(writeln!(io::stdout(), "{line}")?)
    }

    /// The size, or a hundredth of it with `--quick`.
    fn sized(&self, sizes: [usize; 3]) -> [usize; 3] {
        if self.options.quick { sizes.map(|size| (size / 100).max(12)) } else { sizes }
    }
}

fn main() -> ExitCode {
    let Arguments { options, shared, internal } = Arguments::parse();
    shared.run(|| {
        match internal {
            Some(Internal::Worker(options)) => worker::run(&options, shared.seed)?,
            None => run(&options, shared.seed)?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

fn run(options: &Options, seed: u64) -> Result<()> {
    let mut bench = Bench { options, seed, records: Vec::new() };
    match &options.data {
        Some(folder) => scores::run(&mut bench).and_then(|()| real::run(&mut bench, folder))?,
        None => {
            speed::run(&mut bench)?;
            memory::run(&mut bench)?;
            scale::run(&mut bench)?;
            large::run(&mut bench)?;
            races::run(&mut bench)?;
        }
    }
    ensure!(
        !bench.records.is_empty(),
        "no job has that in its name; docs/benchmarks.md lists them"
    );
    if options.json {
        writeln!(io::stdout(), "{:#}", Value::from(bench.records.as_slice()))?;
    }
    let disagreeing = bench.records.iter().find(|record| record["agree"] == false);
    ensure!(
        disagreeing.is_none(),
        "the answers disagree in {}",
        disagreeing.map_or(&Value::Null, |record| &record["job"])
    );
    Ok(())
}
