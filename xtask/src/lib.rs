//! What `cargo xtask` shares with its benchmarks. Those are a program of their own, so that the
//! figures need not wait for the readers of files to compile.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};
use std::sync::Mutex;

use anyhow::{Context, Result, ensure};

/// Fits make and drop many matrices, and the system allocator pages each one in afresh.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// The options of every task.
#[derive(clap::Args)]
pub struct Shared {
    /// The seed of every random draw
    #[arg(long, global = true, default_value_t = 0, value_name = "N")]
    pub seed: u64,
    /// The number of threads [default: all cores]
    #[arg(long, global = true, value_name = "N")]
    pub threads: Option<NonZeroUsize>,
}

impl Shared {
    /// Runs a task on these threads, and reports its failure.
    pub fn run(&self, task: impl FnOnce() -> Result<ExitCode>) -> ExitCode {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(self.threads.map_or(0, usize::from));
        match pool.build_global().map_err(Into::into).and_then(|()| task()) {
            Ok(code) => code,
            Err(error) if error.downcast_ref().is_some_and(is_closed_pipe) => ExitCode::SUCCESS,
            Err(error) => {
                say(&format!("error: {error:#}"));
                ExitCode::FAILURE
            }
        }
    }
}

fn is_closed_pipe(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::BrokenPipe
}

/// Writes a line to standard error, if anyone is listening.
pub fn say(message: &str) {
    writeln!(io::stderr(), "{message}").ok();
}

/// The folder that holds the workspace.
pub fn workspace_root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is inside the workspace")
}

/// One of the workspace's programs in a release build; or in the dev profile, if this one is.
///
/// # Errors
/// If it does not compile.
pub fn built(program: &str) -> Result<PathBuf> {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let (profile, folder) =
        if cfg!(debug_assertions) { ("dev", "debug") } else { ("release", "release") };
    if BUILT.lock().is_ok_and(|mut built| built.insert(program.into())) {
        let status = Command::new(env!("CARGO"))
            .current_dir(workspace_root())
            .args(["build", "--workspace", "--profile", profile, "--bin", program])
            .status()?;
        ensure!(status.success(), "cannot build {program}");
    }
    let this = std::env::current_exe()?;
    let target = this.ancestors().nth(2).context("this program is not in a target folder")?;
    Ok(target.join(folder).join(format!("{program}{}", std::env::consts::EXE_SUFFIX)))
}
