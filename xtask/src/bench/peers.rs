//! The Python peers, in a virtual environment under `target/`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result};

use super::process::timed;
use crate::{say, workspace_root};

/// One of the jobs in `xtask/peers`.
pub fn peer(job: &str, folder: &Path, threads: usize) -> Result<Command> {
    let (scripts, home) =
        (workspace_root().join("xtask/peers"), workspace_root().join("target/peers"));
    let python = home.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    let (wanted, installed) = (scripts.join("requirements.txt"), home.join("installed.txt"));
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        say("installing the peers");
        timed(Command::new("python3").args(["-m", "venv"]).arg(&home))
            .context("the peers need Python 3.11 or later")?;
        timed(Command::new(&python).args(["-m", "pip", "install", "--quiet", "-r"]).arg(&wanted))?;
        fs::copy(wanted, installed)?;
    }
    let mut command = Command::new(python);
    command.arg("-B").arg(scripts.join("main.py")).arg(job).arg(folder).arg(threads.to_string());
    // These two would hold OpenBLAS to a slower kernel.
    command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
    command
        .env("OPENBLAS_NUM_THREADS", threads.to_string())
        .env("OMP_NUM_THREADS", threads.to_string());
    Ok(command)
}
