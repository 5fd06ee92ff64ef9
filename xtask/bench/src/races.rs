//! Langevin steps, simulations and reading text, each against a peer on the same inputs.

use anyhow::Result;
use serde_json::json;
use twolayer::model::digits;
use xtask::workspace_root;

use crate::Bench;
use crate::problems::{Files, Kind, Shape};
use crate::process::{Outcome, reported, worker};

/// Each side's time is the least of so many runs, unless one takes longer than [`LONG_SECONDS`].
const RUNS: usize = 3;
const LONG_SECONDS: f64 = 10.0;
/// Answers that are not simulated must be within this relative distance.
const TOLERANCE: f64 = 1e-8;

#[derive(Clone, Copy)]
struct Race {
    name: &'static str,
    /// One of our jobs in `worker`.
    ours: &'static str,
    /// A job in `xtask/peers/main.py`.
    theirs: &'static str,
    /// n, d and m, if the job reads data.
    sizes: Option<[usize; 3]>,
    /// The figures run Langevin on one thread per run.
    one_thread: bool,
    /// How many times faster we aim to be.
    target: Option<f64>,
}

const fn race(
    name: &'static str,
    [ours, theirs]: [&'static str; 2],
    sizes: Option<[usize; 3]>,
    target: f64,
) -> Race {
    Race { name, ours, theirs, sizes, one_thread: false, target: Some(target) }
}

const PAPER: Option<[usize; 3]> = Some([500, 1000, 1000]);
/// About 200 MB as text.
const TABLE: Option<[usize; 3]> = Some([100_000, 100, 1]);

const RACES: [Race; 8] = [
    Race { one_thread: true, ..race("langevin-jax", ["langevin", "jax"], PAPER, 10.0) },
    Race { one_thread: true, ..race("langevin-numpy", ["langevin", "numpy"], PAPER, 1.25) },
    race("langevin-numpy-threads", ["langevin", "numpy"], PAPER, 1.5),
    race("monte-carlo-2", ["fukumizu-2"; 2], None, 3.0),
    race("monte-carlo-3", ["fukumizu-3"; 2], None, 3.0),
    race("monte-carlo-4", ["fukumizu-4"; 2], None, 3.0),
    race("csv-pandas", ["csv", "pandas"], TABLE, 1.5),
    Race { target: None, ..race("csv-pyarrow", ["csv", "pyarrow"], TABLE, 0.0) },
];

pub(super) fn run(bench: &mut Bench<'_>) -> Result<()> {
    let options = bench.options;
    for race in &RACES {
        if !bench.wants(race.name) {
            continue;
        }
        let write = |sizes| Files::of(Shape { kind: Kind::Paper, sizes }, bench);
        let files = race.sizes.map(write).transpose()?;
        let folder = files.as_ref().map_or(workspace_root(), Files::path);
        let threads = if race.one_thread { 1 } else { rayon::current_num_threads() };
        let effort = options.quick.then_some("--quick");
        let ours =
            fastest(|| reported(worker(race.ours, folder, threads, bench.seed)?.args(effort)))?;
        let run_peer = || reported(&mut options.programs.peer(race.theirs, folder, threads)?);
        let theirs = (!options.quick).then(|| fastest(run_peer)).transpose()?;
        report(bench, race, threads, &ours, theirs.as_ref())?;
    }
    Ok(())
}

fn report(
    bench: &mut Bench<'_>,
    race: &Race,
    threads: usize,
    ours: &Outcome,
    theirs: Option<&Outcome>,
) -> Result<()> {
    let side = |outcome: &Outcome| {
        format!("{:>7} s {:>5.0} MB", digits(outcome.seconds), outcome.peak_bytes / 1e6)
    };
    let details = |outcome: &Outcome| json!({"seconds": outcome.seconds, "peak_bytes": outcome.peak_bytes, "note": outcome.note});
    let mut line = format!("{:<23} threads {threads}  ours {}", race.name, side(ours));
    let mut record = json!({"job": race.name, "threads": threads, "ours": details(ours)});
    if let Some(theirs) = theirs {
        let ratio = theirs.seconds / ours.seconds;
        line += &format!("  peer {}  ratio {ratio:.2}", side(theirs));
        (record["peer"], record["ratio"]) = (details(theirs), json!(ratio));
        if let Some(target) = race.target {
            line +=
                &format!(", target {target} {}", if ratio >= target { "met" } else { "MISSED" });
        }
        let agree = agree(ours, theirs, TOLERANCE);
        line += if agree { "; answers agree" } else { "; answers DISAGREE" };
        (record["target"], record["agree"]) = (json!(race.target), json!(agree));
    }
    let notes = [("peer", theirs), ("ours", Some(ours))].into_iter();
    for (whose, note) in notes.filter_map(|(whose, side)| Some((whose, &side?.note))) {
        if !note.is_empty() {
            line += &format!("\n{:<23} {whose}: {note}", "");
        }
    }
    bench.report(&line, record)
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
