//! Us against a peer, back to back, on the same inputs and threads.

use std::path::Path;

use anyhow::Result;
use serde_json::json;

use super::Bench;
use super::peers::peer;
use super::process::{Outcome, fit, predictions, reported, simulate, worker};
use crate::verify::digits;
use crate::workspace_root;

/// Each side's time is the least of so many runs, unless one takes longer than [`LONG_SECONDS`].
const RUNS: usize = 3;
const LONG_SECONDS: f64 = 10.0;

#[derive(Clone, Copy)]
enum Ours {
    Worker(&'static str),
    Ridge,
    Auto,
}

struct Race {
    name: &'static str,
    ours: Ours,
    peer: &'static str,
    /// n, d and m of the paper's problem, if the job reads data.
    sizes: Option<[usize; 3]>,
    /// The figures run Langevin on one thread per run.
    one_thread: bool,
    /// How many times faster we aim to be.
    target: Option<f64>,
    /// The largest relative distance between answers that are not simulated.
    tolerance: f64,
}

const fn race(
    name: &'static str,
    ours: Ours,
    peer: &'static str,
    sizes: Option<[usize; 3]>,
    target: f64,
) -> Race {
    Race { name, ours, peer, sizes, one_thread: false, target: Some(target), tolerance: 1e-8 }
}

const PAPER: Option<[usize; 3]> = Some([500, 1000, 1000]);
const WIDE: Option<[usize; 3]> = Some([1000, 2000, 5000]);
/// About 200 MB as text.
const TABLE: Option<[usize; 3]> = Some([100_000, 100, 1]);
const LANGEVIN: Ours = Ours::Worker("langevin");

const RACES: [Race; 12] = [
    Race { one_thread: true, ..race("langevin-jax", LANGEVIN, "jax", PAPER, 10.0) },
    Race { one_thread: true, ..race("langevin-numpy", LANGEVIN, "numpy", PAPER, 1.25) },
    race("langevin-numpy-threads", LANGEVIN, "numpy", PAPER, 1.5),
    race("ridge-wide-sklearn", Ours::Ridge, "sklearn", WIDE, 15.0),
    // himalaya chooses by five folds, so it may take a neighbouring penalty.
    Race { tolerance: 0.1, ..race("ridge-wide-himalaya", Ours::Ridge, "himalaya", WIDE, 2.0) },
    race("ridge-tall-sklearn", Ours::Ridge, "sklearn", Some([20_000, 300, 50]), 12.0),
    // Two estimators of one signal, which differ by about ridge's error.
    Race { tolerance: 0.3, ..race("auto-sklearn", Ours::Auto, "sklearn", PAPER, 1.5) },
    race("monte-carlo-2", Ours::Worker("fukumizu-2"), "fukumizu-2", None, 3.0),
    race("monte-carlo-3", Ours::Worker("fukumizu-3"), "fukumizu-3", None, 3.0),
    race("monte-carlo-4", Ours::Worker("fukumizu-4"), "fukumizu-4", None, 3.0),
    race("csv-pandas", Ours::Worker("csv"), "pandas", TABLE, 1.5),
    Race { target: None, ..race("csv-pyarrow", Ours::Worker("csv"), "pyarrow", TABLE, 0.0) },
];

pub(super) fn run(bench: &mut Bench<'_>) -> Result<()> {
    for race in &RACES {
        if !bench.wants(race.name) {
            continue;
        }
        let folder = tempfile::tempdir_in(workspace_root().join("target"))?;
        let threads = if race.one_thread { 1 } else { rayon::current_num_threads() };
        let ours = our_side(bench, race, folder.path(), threads)?;
        let side = |outcome: &Outcome| {
            format!("{:>7} s {:>5.0} MB", digits(outcome.seconds, 3), outcome.peak_bytes / 1e6)
        };
        let details = |outcome: &Outcome| json!({"seconds": outcome.seconds, "peak_bytes": outcome.peak_bytes, "note": outcome.note});
        let mut line = format!("{:<23} threads {threads}  ours {}", race.name, side(&ours));
        let mut record = json!({"job": race.name, "threads": threads, "ours": details(&ours)});
        if !bench.options.quick {
            let theirs = fastest(|| reported(&mut peer(race.peer, folder.path(), threads)?))?;
            let (ratio, agree) =
                (theirs.seconds / ours.seconds, agree(&ours, &theirs, race.tolerance));
            let verdict = race.target.map_or(String::new(), |target| {
                format!(", target {target} {}", if ratio >= target { "met" } else { "MISSED" })
            });
            let answers = if agree { "agree" } else { "DISAGREE" };
            line += &format!(
                "  peer {}  ratio {ratio:.2}{verdict}; answers {answers}\n{:<23} {}",
                side(&theirs),
                "",
                theirs.note
            );
            for (key, value) in [
                ("peer", details(&theirs)),
                ("ratio", json!(ratio)),
                ("target", json!(race.target)),
                ("agree", json!(agree)),
            ] {
                record[key] = value;
            }
        }
        if !ours.note.is_empty() {
            line += &format!("\n{:<23} ours: {}", "", ours.note);
        }
        bench.report(&line, record)?;
    }
    Ok(())
}

fn our_side(bench: &Bench<'_>, race: &Race, folder: &Path, threads: usize) -> Result<Outcome> {
    let sizes = race.sizes.map(|sizes| bench.sized(sizes));
    sizes.map(|sizes| simulate(folder, sizes, bench.seed)).transpose()?;
    let n = sizes.map_or(1.0, |[n, ..]| n as f64);
    // scikit-learn's alpha is nλ.
    let penalties: Vec<String> =
        (0..41).map(|k| (10f64.powf(f64::from(k) / 4.0 - 4.0) / n).to_string()).collect();
    let method = match race.ours {
        Ours::Worker(job) => {
            let effort = bench.options.quick.then_some("--quick");
            return fastest(|| reported(worker(job, folder, threads, bench.seed)?.args(effort)));
        }
        Ours::Ridge => vec!["--method=ridge".into(), format!("--lambda={}", penalties.join(","))],
        Ours::Auto => Vec::new(),
    };
    let method: Vec<&str> = method.iter().map(String::as_str).collect();
    let outcome = fastest(|| fit(folder, &method, threads))?;
    Ok(Outcome { answer: predictions(folder)?, ..outcome })
}

fn fastest(run: impl Fn() -> Result<Outcome>) -> Result<Outcome> {
    let mut best = run()?;
    for _ in 1..if best.seconds > LONG_SECONDS { 1 } else { RUNS } {
        best = std::cmp::min_by(best, run()?, |a, b| a.seconds.total_cmp(&b.seconds));
    }
    Ok(best)
}

/// Simulated answers must be within five standard errors, and others within the tolerance.
fn agree(ours: &Outcome, theirs: &Outcome, tolerance: f64) -> bool {
    let gaps = || ours.answer.iter().zip(&theirs.answer).map(|(a, b)| a - b);
    let close = match ours.stderr.is_empty() {
        true => {
            gaps().map(|gap| gap * gap).sum::<f64>()
                <= tolerance.powi(2) * ours.answer.iter().map(|a| a * a).sum::<f64>()
        }
        false => gaps()
            .enumerate()
            .all(|(i, gap)| gap.abs() <= 5.0 * ours.stderr[i].hypot(theirs.stderr[i])),
    };
    !ours.answer.is_empty() && ours.answer.len() == theirs.answer.len() && close
}

#[test]
fn answers_can_disagree() {
    let outcome = |answer: &[f64], stderr: &[f64]| Outcome {
        answer: answer.into(),
        stderr: stderr.into(),
        ..Outcome::default()
    };
    assert!(agree(&outcome(&[1.0, 2.0], &[]), &outcome(&[1.0, 2.0 + 1e-9], &[]), 1e-8));
    assert!(!agree(&outcome(&[1.0, 2.0], &[]), &outcome(&[1.0, 2.001], &[]), 1e-8));
    assert!(!agree(&outcome(&[1.0, 2.0], &[]), &outcome(&[1.0], &[]), 1e-8));
    assert!(agree(&outcome(&[1.0], &[0.1]), &outcome(&[1.5], &[0.1]), 0.0));
    assert!(!agree(&outcome(&[1.0], &[0.1]), &outcome(&[2.0], &[0.1]), 0.0));
}
