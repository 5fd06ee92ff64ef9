//! What this program does in a process of its own: writing problems, and our side of the races.

use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use clap::ValueEnum;
use twolayer::data::stream;
use twolayer::estimators::{Design, Langevin, LangevinTrained};
use twolayer::faer::MatRef;
use twolayer::files::{OutputFile, ReadOptions, Table, write_csv};
use twolayer::linalg::{gaussian, multiply_into, zeros};
use twolayer_experiments::{EXPERIMENTS, MonteCarlo};

use crate::fits::Fit;
use crate::problems::Kind;
use crate::process::Outcome;

#[derive(clap::Args)]
pub struct Options {
    job: String,
    folder: PathBuf,
    sizes: Vec<usize>,
    #[arg(long)]
    quick: bool,
    /// The fit whose memory is to be estimated
    #[arg(long)]
    fit: Option<Fit>,
}

pub fn run(Options { job, folder, sizes, quick, fit }: &Options, seed: u64) -> Result<()> {
    let outcome = match (job.as_str(), sizes.as_slice()) {
        (kind, &[n, d, m]) => {
            return Kind::from_str(kind, false).map_err(anyhow::Error::msg)?.write(
                folder,
                [n, d, m],
                seed,
            );
        }
        ("langevin", _) => langevin(folder)?,
        ("estimate", _) => {
            let bytes = fit.context("an estimate needs --fit")?.expected_bytes(folder)?;
            Outcome { answer: vec![bytes], ..Outcome::default() }
        }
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
    let train = |dynamics, observe: &mut dyn FnMut(f64)| {
        let training = LangevinTrained { dynamics, ..LangevinTrained::PAPER };
        anyhow::Ok(training.train(&design, y.values()?, |at| {
            observe(at.criterion);
            ControlFlow::Continue(())
        })?)
    };
    let mut answer = Vec::new();
    train(Langevin::new(0.1, f64::INFINITY, 5)?, &mut |criterion| answer.push(criterion))?;

    // A full product follows each step, so that both meet the machine in the same state.
    let (d, r) = (design.n_features(), design.svd()?.values.len());
    let (a, mut out, mut products) = (gaussian(d, r, &mut stream(0, 0)), zeros(d, r), Vec::new());
    let square = gaussian(r, r, &mut stream(0, 1));
    train(Langevin::PAPER.with_steps(40), &mut |_| {
        let started = Instant::now();
        multiply_into(out.as_mut(), a.as_ref(), square.as_ref(), 1.0);
        products.push(started..Instant::now());
    })?;
    let seconds = median(products.windows(2).map(|pair| pair[1].start - pair[0].end));
    let product_seconds = median(products.iter().map(|product| product.end - product.start));

    // The triangle of ZᵀZ, the inverse H, the triangle of HEH, and its product with Z.
    let rate = (3 * d * r * r + 2 * r * r * r) as f64 / seconds;
    let share = rate * product_seconds / (2 * d * r * r) as f64;
    let note = format!("{:.1} GFLOP/s, {:.0}% of faer's matmul rate", rate / 1e9, 100.0 * share);
    Ok(Outcome { seconds, answer, note, ..Outcome::default() })
}

fn median(times: impl Iterator<Item = Duration>) -> f64 {
    let mut times: Vec<Duration> = times.collect();
    times.sort();
    times[times.len() / 2].as_secs_f64()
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
