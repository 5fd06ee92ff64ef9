//! Us against a peer or ourselves, back to back, on the same inputs.

use std::path::Path;

use anyhow::Result;
use serde_json::json;
use twolayer::model::digits;

use self::Side::{Auto, Peer, Ridge, Worker};
use super::Bench;
use super::peers::peer;
use super::problems::{BLOCKS, Kind};
use super::process::{Outcome, fit, fresh_r2, predictions, reported, worker};
use crate::workspace_root;

/// Each side's time is the least of so many runs, unless one takes longer than [`LONG_SECONDS`].
const RUNS: usize = 3;
const LONG_SECONDS: f64 = 10.0;

#[derive(Clone, Copy)]
enum Side {
    /// One of our jobs in `worker`.
    Worker(&'static str),
    /// The command: tuned ridge on the paper's problem, or `auto` on this one.
    Ridge,
    Auto(Kind),
    /// A job in `xtask/peers`.
    Peer(&'static str),
}

/// What must hold of the two answers.
#[derive(Clone, Copy)]
enum Check {
    /// They are within five standard errors if simulated, and otherwise this relative distance.
    Within(f64),
    /// They are scores, and ours is no lower.
    NoWorse,
    /// The other side does only part of the job.
    Nothing,
}

#[derive(Clone, Copy)]
struct Race {
    name: &'static str,
    ours: Side,
    theirs: Side,
    /// n, d and m, if the job reads data.
    sizes: Option<[usize; 3]>,
    /// The figures run Langevin on one thread per run.
    one_thread: bool,
    /// How many times faster we aim to be.
    target: Option<f64>,
    check: Check,
    /// The name of a second race, of our side against itself on one thread.
    threads: Option<&'static str>,
}

const fn race(
    name: &'static str,
    [ours, theirs]: [Side; 2],
    sizes: Option<[usize; 3]>,
    target: f64,
) -> Race {
    let (target, check) = (Some(target), Check::Within(1e-8));
    Race { name, ours, theirs, sizes, one_thread: false, target, check, threads: None }
}

const PAPER: Option<[usize; 3]> = Some([500, 1000, 1000]);
const WIDE: Option<[usize; 3]> = Some([1000, 2000, 5000]);
/// About 200 MB as text.
const TABLE: Option<[usize; 3]> = Some([100_000, 100, 1]);
const LANGEVIN: Side = Worker("langevin");
/// Two estimators of one signal differ by about ridge's error.
const SAME_SIGNAL: Check = Check::Within(0.3);
/// How many times faster two threads should be than one.
const THREADS_TARGET: f64 = 1.6;

const RACES: [Race; 15] = [
    Race { one_thread: true, ..race("langevin-jax", [LANGEVIN, Peer("jax")], PAPER, 10.0) },
    Race { one_thread: true, ..race("langevin-numpy", [LANGEVIN, Peer("numpy")], PAPER, 1.25) },
    race("langevin-numpy-threads", [LANGEVIN, Peer("numpy")], PAPER, 1.5),
    Race {
        threads: Some("ridge-wide-threads"),
        ..race("ridge-wide-sklearn", [Ridge, Peer("sklearn")], WIDE, 15.0)
    },
    // himalaya chooses by five folds, so it may take a neighbouring penalty.
    Race {
        check: Check::Within(0.1),
        ..race("ridge-wide-himalaya", [Ridge, Peer("himalaya")], WIDE, 2.0)
    },
    Race {
        threads: Some("ridge-tall-threads"),
        ..race("ridge-tall-sklearn", [Ridge, Peer("sklearn")], Some([20_000, 300, 50]), 12.0)
    },
    Race {
        check: Check::Nothing,
        threads: Some("ridge-huge-threads"),
        ..race("ridge-huge-gram", [Ridge, Peer("gram")], Some([200_000, 500, 100]), 0.33)
    },
    Race {
        check: SAME_SIGNAL,
        threads: Some("auto-threads"),
        ..race("auto-sklearn", [Auto(Kind::Paper), Peer("sklearn")], PAPER, 1.5)
    },
    Race {
        check: SAME_SIGNAL,
        threads: Some("auto-gaps-threads"),
        ..race("auto-gaps-complete", [Auto(Kind::Gaps), Auto(Kind::Paper)], PAPER, 0.25)
    },
    Race {
        check: Check::NoWorse,
        threads: Some("auto-blocks-threads"),
        ..race(
            "auto-blocks-himalaya",
            [Auto(Kind::Blocks), Peer("banded")],
            Some([2000, 1500, 5000]),
            8.0,
        )
    },
    race("monte-carlo-2", [Worker("fukumizu-2"), Peer("fukumizu-2")], None, 3.0),
    race("monte-carlo-3", [Worker("fukumizu-3"), Peer("fukumizu-3")], None, 3.0),
    race("monte-carlo-4", [Worker("fukumizu-4"), Peer("fukumizu-4")], None, 3.0),
    race("csv-pandas", [Worker("csv"), Peer("pandas")], TABLE, 1.5),
    Race { target: None, ..race("csv-pyarrow", [Worker("csv"), Peer("pyarrow")], TABLE, 0.0) },
];

pub(super) fn run(bench: &mut Bench<'_>) -> Result<()> {
    for race in &RACES {
        let (wanted, of_threads) =
            (bench.wants(race.name), race.threads.filter(|name| bench.wants(name)));
        if !wanted && of_threads.is_none() {
            continue;
        }
        let folder = tempfile::tempdir_in(workspace_root().join("target"))?;
        let threads = if race.one_thread { 1 } else { rayon::current_num_threads() };
        let run = |bench: &Bench<'_>, side, threads| {
            let sizes = race.sizes.map(|sizes| bench.sized(sizes));
            run_side(bench, side, (folder.path(), sizes), threads)
        };
        let ours = run(bench, race.ours, threads)?;
        if wanted {
            let skipped = bench.options.quick && matches!(race.theirs, Peer(_));
            let theirs = (!skipped).then(|| run(bench, race.theirs, threads)).transpose()?;
            report(bench, race, threads, (&ours, theirs.as_ref()))?;
        }
        if let Some(name) = of_threads {
            let (target, check) = (Some(THREADS_TARGET), Check::Within(0.0));
            let alone = run(bench, race.ours, 1)?;
            report(bench, &Race { name, target, check, ..*race }, threads, (&ours, Some(&alone)))?;
        }
    }
    Ok(())
}

fn report(
    bench: &mut Bench<'_>,
    race: &Race,
    threads: usize,
    (ours, theirs): (&Outcome, Option<&Outcome>),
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
        // At a hundredth of the size, times mean nothing and estimates are mostly noise.
        if !bench.options.quick {
            if let Some(target) = race.target {
                line += &format!(
                    ", target {target} {}",
                    if ratio >= target { "met" } else { "MISSED" }
                );
            }
            let agree = match race.check {
                Check::Within(tolerance) => Some(agree(ours, theirs, tolerance)),
                Check::NoWorse => Some(ours.answer >= theirs.answer),
                Check::Nothing => None,
            };
            line += agree
                .map_or("", |agree| if agree { "; answers agree" } else { "; answers DISAGREE" });
            (record["target"], record["agree"]) = (json!(race.target), json!(agree));
        }
    }
    let notes = [("peer", theirs), ("ours", Some(ours))].into_iter();
    for (whose, note) in notes.filter_map(|(whose, own)| Some((whose, &own?.note))) {
        if !note.is_empty() {
            line += &format!("\n{:<23} {whose}: {note}", "");
        }
    }
    bench.report(&line, record)
}

fn run_side(
    bench: &Bench<'_>,
    side: Side,
    (folder, sizes): (&Path, Option<[usize; 3]>),
    threads: usize,
) -> Result<Outcome> {
    let simulate =
        |kind: Kind| sizes.map_or(Ok(()), |sizes| kind.write_apart(folder, sizes, bench.seed));
    let [n, d, _] = sizes.unwrap_or_default();
    let (kind, options) = match side {
        Peer(job) => return fastest(|| reported(&mut peer(job, folder, threads)?)),
        Worker(job) => {
            simulate(Kind::Paper)?;
            let effort = bench.options.quick.then_some("--quick");
            return fastest(|| reported(worker(job, folder, threads, bench.seed)?.args(effort)));
        }
        Ridge => {
            // scikit-learn's alpha is nλ.
            let penalty = |k| (10f64.powf(f64::from(k) / 4.0 - 4.0) / n as f64).to_string();
            let penalties = Vec::from_iter((0..41).map(penalty)).join(",");
            (Kind::Paper, vec!["--method=ridge".into(), format!("--lambda={penalties}")])
        }
        Auto(Kind::Blocks) => {
            let block = |k: usize| {
                format!("--block=b{k}=x{}:x{}", k * d / BLOCKS + 1, (k + 1) * d / BLOCKS)
            };
            (Kind::Blocks, (0..BLOCKS).map(block).collect())
        }
        Auto(kind) => (kind, Vec::new()),
    };
    simulate(kind)?;
    let options = Vec::from_iter(options.iter().map(String::as_str));
    let outcome = fastest(|| fit(folder, &options, threads))?;
    if kind != Kind::Blocks {
        return Ok(Outcome { answer: predictions(folder)?, ..outcome });
    }
    let r2 = fresh_r2(folder)?;
    Ok(Outcome { answer: vec![r2], note: format!("R² {r2:.4} on fresh rows"), ..outcome })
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
