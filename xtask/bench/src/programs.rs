//! The programs that are timed: the `twolayer` command, and Python with our package and the peers.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::OnceLock;

use anyhow::{Context, Result};
use xtask::{built, say, workspace_root};

use crate::process::timed;

#[derive(clap::Args)]
pub struct Programs {
    /// A twolayer command that is already built [default: build it]
    #[arg(long, value_name = "FILE")]
    command: Option<PathBuf>,
    /// A Python that already has twolayer and the peers [default: install them under target/]
    #[arg(long, value_name = "FILE")]
    python: Option<PathBuf>,
}

impl Programs {
    /// The `twolayer` command, to be run in a folder.
    pub fn twolayer(&self, folder: &Path, threads: usize) -> Result<Command> {
        let path = match &self.command {
            Some(path) => std::path::absolute(path)?,
            None => built("twolayer")?,
        };
        let mut command = Command::new(path);
        command.current_dir(folder).args(["--threads", &threads.to_string()]);
        Ok(command)
    }

    /// One of the jobs in `xtask/peers/main.py`.
    pub fn peer(&self, job: &str, folder: &Path, threads: usize) -> Result<Command> {
        let mut command = self.script("main.py", job, folder, threads)?;
        command.arg(threads.to_string());
        Ok(command)
    }

    /// A script in `xtask/peers`, which is told its job and the folder of its data.
    pub fn script(&self, name: &str, job: &str, folder: &Path, threads: usize) -> Result<Command> {
        let mut command = Command::new(self.python.clone().map_or_else(python_with_peers, Ok)?);
        command.arg("-B").arg(workspace_root().join("xtask/peers").join(name));
        command.arg(job).arg(folder);
        // These two would hold OpenBLAS to a slower kernel.
        command.env_remove("OPENBLAS_CORETYPE").env_remove("OPENBLAS_L2_SIZE");
        command.env("OPENBLAS_NUM_THREADS", threads.to_string());
        command.env("OMP_NUM_THREADS", threads.to_string());
        Ok(command)
    }

    /// Gives the scripts a release build of our Python package, once.
    pub fn install_package(&self) -> Result<()> {
        static INSTALLED: OnceLock<()> = OnceLock::new();
        if self.python.is_none() && INSTALLED.set(()).is_ok() {
            say("building the Python package");
            timed(pip_install(&python_with_peers()?).arg(workspace_root()))?;
        }
        Ok(())
    }
}

/// The Python of a virtual environment under `target/`, which has the pinned peers.
fn python_with_peers() -> Result<PathBuf> {
    let home = workspace_root().join("target/peers");
    let python = home.join(if cfg!(windows) { "Scripts/python.exe" } else { "bin/python" });
    let wanted = workspace_root().join("xtask/peers/requirements.txt");
    let installed = home.join("installed.txt");
    if fs::read(&installed).ok() != Some(fs::read(&wanted)?) {
        say("installing the peers");
        timed(Command::new("python3").args(["-m", "venv"]).arg(&home))
            .context("the peers need Python 3.11 or later")?;
        timed(pip_install(&python).arg("-r").arg(&wanted))?;
        fs::copy(wanted, installed)?;
    }
    Ok(python)
}

fn pip_install(python: &Path) -> Command {
    let mut command = Command::new(python);
    command.args(["-m", "pip", "install", "--quiet"]);
    command
}
