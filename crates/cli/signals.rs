//! Ending on a signal without leaving a temporary file.

use std::io;

/// Starts a thread that waits for a signal to end the program.
#[cfg(unix)]
pub fn watch() -> io::Result<()> {
    use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    use signal_hook::iterator::Signals;
    use signal_hook::low_level::emulate_default_handler;
    use twolayer::files::OutputFile;

    // `nohup` and a script's `&` start a program that ignores some. Where that cannot be found out,
    // a hang-up is left alone.
    let ignored = ignored_signals().unwrap_or(1 << (SIGHUP - 1));
    let wanted = [SIGHUP, SIGINT, SIGTERM, SIGXFSZ];
    let mut signals =
        Signals::new(wanted.iter().filter(|&signal| ignored >> (signal - 1) & 1 == 0))?;
    // Past `ulimit -f`, the write itself fails, which says more than the signal.
    let wait = move || {
        for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
            OutputFile::discard_all(|| emulate_default_handler(signal).ok());
        }
    };
    std::thread::Builder::new().stack_size(1 << 17).spawn(wait).map(drop)
}

/// Linux's mask, in which bit 0 is signal 1.
#[cfg(unix)]
fn ignored_signals() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"))?;
    u64::from_str_radix(mask.trim(), 16).ok()
}

#[cfg(not(unix))]
pub fn watch() -> io::Result<()> {
    Ok(())
}
