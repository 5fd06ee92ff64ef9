//! `Tuner::memory_needed` against the peak that the command reaches.

use anyhow::{Context, Result};
use serde_json::json;

use crate::Bench;
use crate::fits::Fit;
use crate::problems::{Files, Kind, SHAPES, WITH_BLOCKS, name_of};
use crate::process::{reported, timed, worker};

/// Each output's gaps cost a solve of their own, so they are left to problems with so many cells of Y.
const MOST_CELLS_WITH_GAPS: usize = 1_000_000;

pub(super) fn run(bench: &mut Bench<'_>) -> Result<()> {
    let programs = &bench.options.programs;
    let threads = rayon::current_num_threads();
    let mut ratios = Vec::new();
    for shape in SHAPES.into_iter().chain([WITH_BLOCKS]) {
        let mut fits = vec![Fit::Ridge, Fit::Pls, Fit::Auto];
        let [n, _, m] = shape.sizes;
        fits.extend((n * m <= MOST_CELLS_WITH_GAPS).then_some(Fit::Gaps));
        fits.extend((shape.kind == Kind::Blocks).then_some(Fit::Blocks));
        let name = |fit: &Fit| format!("estimate-{}-{shape}", name_of(fit));
        fits.retain(|fit| bench.wants(&name(fit)));
        if fits.is_empty() {
            continue;
        }
        let files = Files::of(shape, bench)?;
        let (_, idle) = timed(programs.twolayer(files.path(), threads)?.arg("--version"))?;
        for fit in fits {
            let mut estimate = worker("estimate", files.path(), threads, bench.seed)?;
            let answer = reported(estimate.args(["--fit", &name_of(&fit)]))?.answer;
            let expected = *answer.first().context("there is no estimate")?;
            let (_, outcome) = timed(&mut fit.command(programs, &files, threads)?)?;
            let measured = (outcome.peak_bytes - idle.peak_bytes - files.data_bytes()).max(1e6);
            let job = name(&fit);
            let ratio = expected / measured;
            let line = format!(
                "{job:<39} expected {:>5.0} MB  measured {:>5.0} MB  ratio {ratio:.2}",
                expected / 1e6,
                measured / 1e6
            );
            let record = json!({"job": job, "expected_bytes": expected, "measured_bytes": measured, "ratio": ratio});
            bench.report(&line, record)?;
            ratios.push(ratio);
        }
    }
    ratios.sort_by(f64::total_cmp);
    if let Some((least, greatest)) = ratios.first().zip(ratios.last()) {
        let line = format!("estimate: expected over measured is {least:.2} to {greatest:.2}");
        bench.report(&line, json!({"job": "estimate", "least": least, "greatest": greatest}))?;
    }
    Ok(())
}
