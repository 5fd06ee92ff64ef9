//! `cargo xtask`: draws the figures, verifies the claims and runs the benchmarks.

mod claims_page;
mod figures;
mod verify;

use std::ffi::OsString;
use std::process::{Command, ExitCode};

use anyhow::Result;
use clap::{Parser, Subcommand};
use indicatif::{ProgressBar, ProgressStyle};
use xtask::{Shared, built};

#[derive(Parser)]
#[command(name = "cargo xtask", bin_name = "cargo xtask", about)]
struct Arguments {
    #[command(subcommand)]
    task: Task,
    #[command(flatten)]
    shared: Shared,
}

#[derive(Subcommand)]
enum Task {
    /// Draw the figures of both papers, and ours
    Figures(figures::Options),
    /// Check every claim of both papers
    Verify(verify::Options),
    /// Time us against the fastest peers, or score auto
    #[command(disable_help_flag = true)]
    Bench {
        #[arg(allow_hyphen_values = true, trailing_var_arg = true)]
        arguments: Vec<OsString>,
    },
    /// Rewrite the table in docs/claims.md
    ClaimsPage,
}

fn main() -> ExitCode {
    let Arguments { task, shared } = Arguments::parse();
    shared.run(|| {
        match task {
            Task::Figures(options) => figures::run(&options, shared.seed)?,
            Task::Verify(options) => verify::run(&options, shared.seed)?,
            Task::Bench { arguments } => return bench(&shared, &arguments),
            Task::ClaimsPage => claims_page::rewrite()?,
        }
        Ok(ExitCode::SUCCESS)
    })
}

/// Builds the benchmarks, and hands them their arguments.
fn bench(shared: &Shared, arguments: &[OsString]) -> Result<ExitCode> {
    let status = Command::new(built("twolayer-bench")?)
        .arg(format!("--seed={}", shared.seed))
        .args(shared.threads.map(|count| format!("--threads={count}")))
        .args(arguments)
        .status()?;
    Ok(status.code().map_or(ExitCode::FAILURE, |code| ExitCode::from(code as u8)))
}

/// A bar on standard error, hidden unless that is a terminal.
fn progress_bar(message: String) -> ProgressBar {
    let style = ProgressStyle::with_template("{msg:32} {bar:30} {pos}/{len}, {elapsed}");
    ProgressBar::new(1).with_style(style.expect("the template is valid")).with_message(message)
}
