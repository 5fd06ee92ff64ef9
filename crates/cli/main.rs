//! The `twolayer` program.

use std::process::ExitCode;

/// Fits make and drop many matrices, and the system allocator pages each one in afresh.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    twolayer::cli::main(&Vec::from_iter(std::env::args_os())).into()
}
