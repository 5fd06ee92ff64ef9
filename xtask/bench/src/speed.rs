//! Each job on each shape of data, beside what a user would run instead: through the Python
//! package, and through the command.

use std::collections::BTreeMap;
use std::process::Command;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde::Deserialize;
use serde_json::{Value, json};
use twolayer::model::digits;

use crate::Bench;
use crate::fits::Fit;
use crate::problems::{Files, Kind, SHAPES, Shape, WITH_BLOCKS, name_of};
use crate::process::timed;
use crate::programs::Programs;

/// A command is run again while its runs have taken less than this in all.
const REPEATED_SECONDS: f64 = 1.0;
/// With blocks, our R² on fresh rows may be this much below the peer's.
const R2_TOLERANCE: f64 = 0.001;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Front {
    Python,
    Command,
}

/// `docs/benchmarks.md` describes each, with its peer.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, ValueEnum)]
enum Job {
    Fixed,
    Ridge,
    Auto,
    Pls,
    Predict,
    Row,
    Evaluate,
    Gaps,
    Blocks,
    Memory,
}

impl Job {
    /// Some jobs are left to the shapes on which both sides take seconds.
    fn suits(self, Shape { kind, sizes: [n, d, m] }: Shape) -> bool {
        match self {
            _ if kind == Kind::Blocks => self == Self::Blocks,
            Self::Blocks => false,
            Self::Pls => m <= 50,
            Self::Evaluate | Self::Gaps => n <= 800 && d <= 2500 && m <= 2000,
            _ => true,
        }
    }
}

/// Seconds, or bytes for the job `memory`.
#[derive(Default, Deserialize)]
struct Costs {
    ours: f64,
    /// None if the peer was not run.
    peer: Option<f64>,
    /// Whether the answers agree, where they can be compared.
    agree: Option<bool>,
}

pub(super) fn run(bench: &mut Bench<'_>) -> Result<()> {
    let mut ratios: BTreeMap<(Front, Job), Vec<(f64, Shape)>> = BTreeMap::new();
    let fronts = if bench.options.quick { &[Front::Command] } else { Front::value_variants() };
    for shape in SHAPES.into_iter().chain([WITH_BLOCKS]) {
        let name = |front, job| format!("speed-{}-{}-{shape}", name_of(&front), name_of(&job));
        let jobs = || Job::value_variants().iter().copied().filter(|job| job.suits(shape));
        let all = fronts.iter().flat_map(|&front| jobs().map(move |job| (front, job)));
        let wanted = Vec::from_iter(all.filter(|&(front, job)| bench.wants(&name(front, job))));
        if wanted.is_empty() {
            continue;
        }
        let files = Files::of(shape, bench)?;
        for (front, job) in wanted {
            let runner = Runner {
                programs: &bench.options.programs,
                files: &files,
                threads: rayon::current_num_threads(),
                is_quick: bench.options.quick,
            };
            let costs = match front {
                Front::Python => runner.through_python(job)?,
                Front::Command => runner.through_command(job)?,
            };
            if let Some(ratio) = report(bench, &name(front, job), job, &costs)? {
                ratios.entry((front, job)).or_default().push((ratio, shape));
            }
        }
    }
    for ((front, job), ratios) in ratios {
        summarise(bench, &format!("speed-{}-{}", name_of(&front), name_of(&job)), &ratios)?;
    }
    Ok(())
}

/// Shows one result, and returns the peer's cost over ours.
fn report(bench: &mut Bench<'_>, name: &str, job: Job, costs: &Costs) -> Result<Option<f64>> {
    let shown = |cost: f64| match job {
        Job::Memory => format!("{:>7.0} MB", cost / 1e6),
        _ => format!("{:>8} s", digits(cost)),
    };
    let ratio = costs.peer.map(|peer| peer / costs.ours);
    let mut line = format!("{name:<47} ours {}", shown(costs.ours));
    if let Some((peer, ratio)) = costs.peer.zip(ratio) {
        line += &format!("  peer {}  ratio {ratio:.2}", shown(peer));
    }
    if let Some(agree) = costs.agree {
        line += if agree { "; answers agree" } else { "; answers DISAGREE" };
    }
    let Costs { ours, peer, agree } = costs;
    let record = json!({"job": name, "ours": ours, "peer": peer, "ratio": ratio, "agree": agree});
    bench.report(&line, record).map(|()| ratio)
}

/// Shows the geometric mean and the worst of one job's ratios.
fn summarise(bench: &mut Bench<'_>, name: &str, ratios: &[(f64, Shape)]) -> Result<()> {
    let count = ratios.len();
    let mean = (ratios.iter().map(|(ratio, _)| ratio.ln()).sum::<f64>() / count as f64).exp();
    let (worst, shape) = ratios.iter().min_by(|a, b| a.0.total_cmp(&b.0)).context("no ratio")?;
    let line = format!("{name:<23} mean of {count}: {mean:>6.2}  worst {worst:>6.2}, on {shape}");
    bench.report(&line, json!({"job": name, "shapes": count, "mean": mean, "worst": worst}))
}

/// Runs jobs on one problem.
struct Runner<'a> {
    programs: &'a Programs,
    files: &'a Files,
    threads: usize,
    /// Whether to run our side once, and no peer.
    is_quick: bool,
}

impl Runner<'_> {
    /// Both sides in one Python process, on arrays that it has loaded.
    fn through_python(&self, job: Job) -> Result<Costs> {
        self.programs.install_package()?;
        if job == Job::Memory {
            let peak = |job| timed(&mut self.script("in_process.py", job)?);
            return Ok(self.memory(peak("fit-auto")?.1.peak_bytes - peak("load")?.1.peak_bytes));
        }
        let (text, _) = timed(&mut self.script("in_process.py", &name_of(&job))?)?;
        Ok(serde_json::from_str(&text)?)
    }

    /// Each side as a whole process, from files to files.
    fn through_command(&self, job: Job) -> Result<Costs> {
        let mut ours = match job {
            Job::Fixed => self.fit(Fit::Fixed)?,
            Job::Ridge => self.fit(Fit::Ridge)?,
            Job::Pls => self.fit(Fit::Pls)?,
            Job::Auto | Job::Memory => self.fit(Fit::Auto)?,
            Job::Gaps => self.fit(Fit::Gaps)?,
            Job::Blocks => self.fit(Fit::Blocks)?,
            Job::Predict => self.twolayer("predict model x.npy -o predictions.npy")?,
            Job::Row => self.twolayer("predict model x_row.npy -o predictions.npy")?,
            Job::Evaluate => self.twolayer("evaluate x.npy y.npy")?,
        };
        if job == Job::Memory {
            return Ok(self.memory(timed(&mut ours)?.1.peak_bytes - self.files.data_bytes()));
        }
        let needs_model = matches!(job, Job::Predict | Job::Row);
        if needs_model {
            timed(&mut self.fit(Fit::Fixed)?)?;
        }
        let ours = self.least_seconds(&mut ours)?;
        if self.is_quick {
            return Ok(Costs { ours, ..Costs::default() });
        }
        if needs_model {
            timed(&mut self.script("from_files.py", "fixed")?)?;
        }
        let mut peer = match job {
            Job::Gaps => self.fit(Fit::Auto)?,
            Job::Auto => self.script("from_files.py", "ridge")?,
            _ => self.script("from_files.py", &name_of(&job))?,
        };
        let peer = Some(self.least_seconds(&mut peer)?);
        let agree = (job == Job::Blocks).then(|| self.is_as_accurate()).transpose()?;
        Ok(Costs { ours, peer, agree })
    }

    /// Whether our last model predicts the fresh rows as well as the peer's.
    fn is_as_accurate(&self) -> Result<bool> {
        let (ours, _) = timed(&mut self.twolayer("score model x_new.npy y_new.npy --json")?)?;
        let (theirs, _) = timed(&mut self.script("from_files.py", "score")?)?;
        let ours = serde_json::from_str::<Value>(&ours)?["mean_r2"].as_f64().context("no R²")?;
        Ok(ours >= theirs.trim().parse::<f64>()? - R2_TOLERANCE)
    }

    /// The bytes that `auto` used beyond the data, against an allowance: twice the data and the
    /// model, four square matrices of the smaller side, and 40 MB.
    fn memory(&self, used: f64) -> Costs {
        let [n, d, m] = self.files.sizes.map(|size| size as f64);
        let cells = 2.0 * (n * d + n * m + d * m) + 4.0 * n.min(d).powi(2);
        Costs { ours: used.max(1e6), peer: Some(8.0 * cells + 40e6), agree: None }
    }

    fn least_seconds(&self, command: &mut Command) -> Result<f64> {
        let mut times = vec![timed(command)?.1.seconds];
        while !self.is_quick && times.iter().sum::<f64>() < REPEATED_SECONDS {
            times.push(timed(command)?.1.seconds);
        }
        Ok(times.into_iter().fold(f64::INFINITY, f64::min))
    }

    fn fit(&self, fit: Fit) -> Result<Command> {
        fit.command(self.programs, self.files, self.threads)
    }

    fn twolayer(&self, arguments: &str) -> Result<Command> {
        let mut command = self.programs.twolayer(self.files.path(), self.threads)?;
        command.args(arguments.split(' '));
        Ok(command)
    }

    fn script(&self, name: &str, job: &str) -> Result<Command> {
        self.programs.script(name, job, self.files.path(), self.threads)
    }
}
