//! Timing a child process. Each side of a race is one, so that its peak memory is its own.

use std::io::Read;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};
use wait4::Wait4;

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

/// One of our own jobs, run by this program.
pub fn worker(job: &str, folder: &Path, threads: usize, seed: u64) -> Result<Command> {
    let mut command = Command::new(std::env::current_exe()?);
    command
        .args(["--threads", &threads.to_string(), "--seed", &seed.to_string(), "worker", job])
        .arg(folder);
    Ok(command)
}
