//! Large studies as they are stored, and the tests of many outputs, each as a multiple of a yardstick.

use anyhow::{Context, Result};
use serde_json::{Value, json};
use twolayer::model::digits;

use crate::Bench;
use crate::process::timed;

/// Each job in `xtask/peers/large.py`, and the most times its yardstick that we aim to take.
const JOBS: [(&str, f64); 6] = [
    ("sparse-ridge", 1.0),
    ("sparse-auto", 5.0),
    ("bytes", 25.0),
    ("singles", 6.0),
    ("tests", 5.0),
    ("tests-groups", 5.0),
];

pub(super) fn run(bench: &mut Bench<'_>) -> Result<()> {
    for (job, target) in JOBS {
        let name = format!("large-{job}");
        if bench.options.quick || !bench.wants(&name) {
            continue;
        }
        let (programs, folder) = (&bench.options.programs, tempfile::tempdir()?);
        programs.install_package()?;
        let (text, _) = timed(&mut programs.script(
            "large.py",
            job,
            folder.path(),
            rayon::current_num_threads(),
        )?)?;
        let times: Value = serde_json::from_str(&text)?;
        let (ours, peer) =
            times["ours"].as_f64().zip(times["peer"].as_f64()).context("no times")?;
        let verdict = if ours / peer <= target { "met" } else { "MISSED" };
        let line = format!(
            "{name:<23} ours {:>7} s  yardstick {:>7} s  {:.2} times, target {target} {verdict}",
            digits(ours),
            digits(peer),
            ours / peer
        );
        bench.report(&line, json!({"job": name, "ours": ours, "peer": peer, "target": target}))?;
    }
    Ok(())
}
