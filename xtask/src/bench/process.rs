//! Timing a child process. Each side of a race is one, so that its peak memory is its own.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::OnceLock;
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

use crate::workspace_root;

/// What one side reports.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Outcome {
    pub seconds: f64,
    pub peak_bytes: f64,
    /// Numbers that both sides should agree on.
    pub answer: Vec<f64>,
    /// Their standard errors, if they are simulated.
    pub stderr: Vec<f64>,
    /// Anything else worth knowing, such as the BLAS kernel.
    pub note: String,
}

/// Runs a command, and returns its standard output with its time and peak memory.
pub fn timed(command: &mut Command) -> Result<(String, Outcome)> {
    let (started, mut text) = (Instant::now(), String::new());
    let mut child = command
        .stdout(Stdio::piped())
        .spawn()
        .with_context(|| format!("cannot start {command:?}"))?;
    child.stdout.take().context("the output is piped")?.read_to_string(&mut text)?;
    let usage = child.wait4()?;
    ensure!(usage.status.success(), "{command:?} failed: {}", usage.status);
    let (seconds, peak_bytes) = (started.elapsed().as_secs_f64(), usage.rusage.maxrss as f64);
    Ok((text, Outcome { seconds, peak_bytes, ..Outcome::default() }))
}

/// Runs a command that times itself, and prints its [`Outcome`].
pub fn reported(command: &mut Command) -> Result<Outcome> {
    let (text, Outcome { peak_bytes, .. }) = timed(command)?;
    Ok(Outcome { peak_bytes, ..serde_json::from_str(&text)? })
}

/// One of our own jobs, run by this same program.
pub fn worker(job: &str, folder: &Path, threads: usize, seed: u64) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["--threads", &threads.to_string(), "--seed", &seed.to_string(), "worker", job])
        .arg(folder);
    Ok(command)
}

/// `twolayer fit` on the folder's data, from start to end.
pub fn fit(folder: &Path, method: &[&str], threads: usize) -> Result<Outcome> {
    let mut command = Command::new(twolayer()?);
    command.current_dir(folder).args([
        "fit",
        "x.npy",
        "y.npy",
        "-o",
        "model",
        "--threads",
        &threads.to_string(),
    ]);
    Ok(timed(command.args(method))?.1)
}

/// The predictions of the folder's model for its new rows.
pub fn predictions(folder: &Path) -> Result<Vec<f64>> {
    let text = timed(Command::new(twolayer()?).current_dir(folder).args([
        "predict",
        "model",
        "x_new.npy",
    ]))?
    .0;
    Ok(text
        .lines()
        .skip(1)
        .flat_map(|line| line.split(','))
        .map(str::parse)
        .collect::<Result<_, _>>()?)
}

/// Its mean R² on them.
pub fn fresh_r2(folder: &Path) -> Result<f64> {
    let mut command = Command::new(twolayer()?);
    command.current_dir(folder).args(["score", "model", "x_new.npy", "y_new.npy", "--json"]);
    let scores: serde_json::Value = serde_json::from_str(&timed(&mut command)?.0)?;
    scores["mean_r2"].as_f64().context("no output varies")
}

/// The `twolayer` command, built in the same profile as this program.
fn twolayer() -> Result<PathBuf> {
    static BUILT: OnceLock<bool> = OnceLock::new();
    let build = || {
        let mut cargo = Command::new(env!("CARGO"));
        cargo.current_dir(workspace_root()).args([
            "build",
            "--quiet",
            "--workspace",
            "--bin",
            "twolayer",
        ]);
        timed(cargo.args((!cfg!(debug_assertions)).then_some("--release"))).is_ok()
    };
    ensure!(*BUILT.get_or_init(build), "cannot build the twolayer command");
    Ok(std::env::current_exe()?.with_file_name(format!("twolayer{}", std::env::consts::EXE_SUFFIX)))
}
