//! `cargo xtask`: draws the figures, verifies the claims and runs the benchmarks.

mod bench;
mod claims_page;
mod figures;
mod verify;

use std::io;
use std::num::NonZeroUsize;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};

#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask", about)]
struct Arguments {
    #[command(subcommand)]
    task: Task,
    /// The seed of every random draw
    #[arg(long, global = true, default_value_t = 0, value_name = "N")]
    seed: u64,
    /// The number of threads [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    threads: Option<NonZeroUsize>,
}

#[derive(Subcommand)]
enum Task {
    /// Draw the figures of both papers, and ours
    Figures(figures::Options),
    /// Check every claim of both papers
    Verify(verify::Options),
    /// Time us against the fastest peers, or score auto
    Bench(bench::Options),
    /// Rewrite the table in docs/claims.md
    ClaimsPage,
    #[command(hide = true)]
    Worker(bench::worker::Options),
}

/// Fits make and drop many matrices, and the system allocator pages each one in afresh.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    match run(Arguments::parse()) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            say(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
    }
}

fn run(Arguments { task, seed, threads }: Arguments) -> Result<()> {
    rayon::ThreadPoolBuilder::new().num_threads(threads.map_or(0, usize::from)).build_global()?;
    match task {
        Task::Figures(options) => figures::run(&options, seed),
        Task::Verify(options) => verify::run(&options, seed),
        Task::Bench(options) => bench::run(&options, seed),
        Task::Worker(options) => bench::worker::run(&options, seed),
        Task::ClaimsPage => claims_page::rewrite(),
    }
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Writes a line to standard error, if anyone is listening.
fn say(message: &str) {
    use io::Write;
    writeln!(io::stderr(), "{message}").ok();
}

fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// A bar on standard error, hidden unless that is a terminal.
fn progress_bar(message: String) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:32} {bar:30} {pos}/{len}, {elapsed}");
    ProgressBar::new(1).with_style(style.expect("the template is valid")).with_message(message)
}
