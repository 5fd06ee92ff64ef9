//! Our side of the races that do not run the `twolayer` command.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result};
use clap::ValueEnum;
use twolayer::data::stream;
use twolayer::estimators::{Design, Langevin, LangevinTrained};
use twolayer::faer::MatRef;
use twolayer::files::{OutputFile, ReadOptions, Table, write_csv};
use twolayer::linalg::{gaussian, multiply_into, zeros};
use twolayer_experiments::{EXPERIMENTS, MonteCarlo};

use super::problems::Kind;
use super::process::Outcome;

#[derive(clap::Args)]
pub struct Options {
    job: String,
    folder: PathBuf,
    sizes: Vec<usize>,
    #[arg(long)]
    quick: bool,
}

pub fn run(Options { job, folder, sizes, quick }: &Options, seed: u64) -> Result<()> {
    let outcome = match (job.as_str(), sizes.as_slice()) {
        (kind, &[n, d, m]) => {
            return Kind::from_str(kind, false).map_err(anyhow::Error::msg)?.write(
                folder,
                [n, d, m],
                seed,
            );
        }
        ("langevin", _) => langevin(folder)?,
        ("csv", _) => csv(folder)?,
        (figure, _) => monte_carlo(figure, seed, *quick)?,
    };
    Ok(serde_json::to_writer(io::stdout(), &outcome)?)
}

fn read(path: PathBuf) -> Result<Table> {
    Ok(Table::read(&path, &ReadOptions::default())?)
}

/// The time of one step. The answer is R after each of five steps without noise.
fn langevin(folder: &Path) -> Result<Outcome> {
    let (x, y) = (read(folder.join("x.npy"))?, read(folder.join("y.npy"))?);
    let design = Design::new(x.values()?)?;
    let trace = |dynamics| {
        let mut steps = Vec::new();
        LangevinTrained { dynamics, ..LangevinTrained::PAPER }.train(
            &design,
            y.values()?,
            |at| {
                steps.push((Instant::now(), at.criterion));
                ControlFlow::Continue(())
            },
        )?;
        anyhow::Ok(steps)
    };
    let answer = trace(Langevin::new(0.1, f64::INFINITY, 5)?)?.iter().map(|step| step.1).collect();
    let steps = trace(Langevin::PAPER.with_steps(40))?;
    let seconds = median(steps.windows(2).map(|pair| (pair[1].0 - pair[0].0).as_secs_f64()));

    // The triangle of ZᵀZ, the inverse H, the triangle of HEH, and its product with Z.
    let (d, r) = (design.n_features(), design.svd()?.values.len());
    let rate = (3 * d * r * r + 2 * r * r * r) as f64 / seconds;
    let (a, mut out) = (gaussian(d, r, &mut stream(0, 0)), zeros(d, r));
    let product_seconds = median((0..40).map(|_| {
        let started = Instant::now();
        multiply_into(out.as_mut(), a.as_ref(), a.subrows(0, r), 1.0);
        started.elapsed().as_secs_f64()
    }));
    let share = rate * product_seconds / (2 * d * r * r) as f64;
    let note = format!("{:.1} GFLOP/s, {:.0}% of faer's matmul rate", rate / 1e9, 100.0 * share);
    Ok(Outcome { seconds, answer, note, ..Outcome::default() })
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

/// Writes X as text if that is not yet done, and times reading it. The answer is each column's sum.
fn csv(folder: &Path) -> Result<Outcome> {
    let path = folder.join("x.csv");
    if !path.exists() {
        let x = read(folder.join("x.npy"))?;
        let x: MatRef<'_, f64> = x.values()?;
        let names: Vec<String> = (0..x.ncols()).map(|j| format!("x{j}")).collect();
        OutputFile::filled(&path, |file| write_csv(file, &names, None, x))?.commit()?;
    }
    let (megabytes, started) = (path.metadata()?.len() as f64 / 1e6, Instant::now());
    let table = read(path)?;
    let seconds = started.elapsed().as_secs_f64();
    let answer = table.values()?.col_iter().map(|column| column.sum()).collect();
    Ok(Outcome {
        seconds,
        answer,
        note: format!("{megabytes:.0} MB of text"),
        ..Outcome::default()
    })
}

/// The answer is every simulated point of the figure.
fn monte_carlo(name: &str, seed: u64, quick: bool) -> Result<Outcome> {
    let experiment =
        EXPERIMENTS.iter().find(|experiment| experiment.names == [name]).context("no such job")?;
    let started = Instant::now();
    let mut series =
        (experiment.run)(&MonteCarlo::new(seed, name, quick))?.swap_remove(0).chart.series;
    let seconds = started.elapsed().as_secs_f64();
    series.sort_by(|a, b| a.name.cmp(&b.name));
    let points = series.iter().flat_map(|series| &series.points);
    let (answer, stderr) = points.filter_map(|point| Some((point.y, point.stderr?))).unzip();
    Ok(Outcome { seconds, answer, stderr, ..Outcome::default() })
}
