//! `cargo xtask figures`.

use std::fmt::Write as _;
use std::fs;
use std::io::Write;
use std::num::{NonZeroU16, NonZeroUsize};
use std::path::{Path, PathBuf};
use std::time::Instant;

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;
use twolayer_experiments::{EXPERIMENTS, Experiment, Figure, MonteCarlo, Training};
use twolayer_system::{OutputFile, check_memory};
use xtask::{say, workspace_root};

use crate::progress_bar;

#[derive(clap::Args)]
pub struct Options {
    /// The figures to draw [default: all]
    #[arg(value_name = "NAME", value_parser = PossibleValuesParser::new(all_names()))]
    names: Vec<String>,
    /// Where to write them [default: target/figures]
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
    /// Use small sizes and few trials
    #[arg(long)]
    quick: bool,
    #[command(flatten)]
    training: TrainingOptions,
}

#[derive(clap::Args)]
#[command(
    next_help_heading = "Suzuki's experiment, in suzuki-1, suzuki-2, networks and long-langevin"
)]
#[command(allow_negative_numbers = true)]
struct TrainingOptions {
    /// The number of rows n [default: 500, and 100 in long-langevin]
    #[arg(long, value_name = "N")]
    samples: Option<NonZeroUsize>,
    /// The number of inputs d [default: 2n]
    #[arg(long, value_name = "D")]
    features: Option<NonZeroUsize>,
    /// The number of outputs m, 2 or more [default: 2n]
    #[arg(long, value_name = "M")]
    outputs: Option<NonZeroUsize>,
    /// The penalty λ on the second layer
    #[arg(long, value_name = "L", default_value_t = Training::PAPER.penalty)]
    lambda: f64,
    /// The price σ′² of a degree of freedom [default: 2σ²]
    #[arg(long, value_name = "V")]
    dof_weight: Option<f64>,
    /// The number of Langevin steps [default: 500, and 50000 in long-langevin]
    #[arg(long, value_name = "T")]
    steps: Option<NonZeroUsize>,
    /// The step size η
    #[arg(long, value_name = "ETA", default_value_t = Training::PAPER.step_size)]
    step_size: f64,
    /// The inverse temperature β; "inf" turns the noise off
    #[arg(long, value_name = "BETA", default_value_t = Training::PAPER.inverse_temperature)]
    inverse_temperature: f64,
    /// The variance σ² of the simulated noise
    #[arg(long, value_name = "V", default_value_t = Training::PAPER.noise_variance)]
    noise_variance: f64,
    /// The data sets to average over, but for long-langevin
    #[arg(long, value_name = "K", default_value_t = NonZeroU16::MIN)]
    draws: NonZeroU16,
}

impl Options {
    fn wants(&self, name: &str) -> bool {
        self.names.is_empty() || self.names.iter().any(|wanted| wanted == name)
    }

    fn experiments(&self) -> impl Iterator<Item = &'static Experiment> {
        EXPERIMENTS.iter().filter(|experiment| experiment.names.iter().any(|name| self.wants(name)))
    }

    /// Refuses settings that are out of range, or that no chosen figure would read.
    fn training(&self) -> Result<Training> {
        let given = &self.training;
        let training = Training {
            samples: given.samples,
            features: given.features,
            outputs: given.outputs,
            steps: given.steps,
            step_size: given.step_size,
            inverse_temperature: given.inverse_temperature,
            noise_variance: given.noise_variance,
            penalty: given.lambda,
            dof_weight: given.dof_weight,
            draws: given.draws.into(),
        };
        training.estimator(0)?;
        let [n, d, m] = training.sizes(500).map(|size| size as f64);
        ensure!(m > 1.0, "--outputs is 1, but the error bars need 2 or more");
        // Each thread holds a draw, and the Bayes estimator's d × d matrices.
        let entries = 6.0 * (n + d) * (n.min(d) + d + m);
        check_memory(8.0 * entries * rayon::current_num_threads() as f64)
            .with_context(|| format!("cannot draw {n} rows with {d} inputs and {m} outputs"))?;
        ensure!(
            given.draws.get() == 1
                || ["suzuki-1", "suzuki-2", "networks"].iter().any(|name| self.wants(name)),
            "--draws is only for suzuki-1, suzuki-2 and networks"
        );
        ensure!(
            training == Training::PAPER || self.experiments().any(|experiment| experiment.trains),
            "the training options are only for suzuki-1, suzuki-2, networks and long-langevin"
        );
        Ok(training)
    }
}

fn all_names() -> impl Iterator<Item = &'static str> {
    EXPERIMENTS.iter().flat_map(|experiment| experiment.names).copied()
}

pub fn run(options: &Options, seed: u64) -> Result<()> {
    let training = options.training()?;
    let folder = options.out.clone().unwrap_or_else(|| workspace_root().join("target/figures"));
    fs::create_dir_all(&folder).with_context(|| format!("cannot create {}", folder.display()))?;
    // A folder that cannot be written should fail now, not after minutes of work.
    write_index(&folder)?;
    for experiment in options.experiments() {
        let (started, bar) = (Instant::now(), progress_bar(experiment.names.join(", ")));
        let progress = |done: usize, total: usize| {
            bar.set_length(total as u64);
            bar.set_position(done as u64);
        };
        let monte_carlo = MonteCarlo::new(seed, experiment.names[0], options.quick);
        let figures =
            (experiment.run)(&monte_carlo.with_training(training).with_progress(&progress))?;
        bar.finish_and_clear();
        for (name, figure) in
            experiment.names.iter().zip(figures).filter(|(name, _)| options.wants(name))
        {
            let effort = if options.quick { " Drawn with --quick, below full size." } else { "" };
            write_figure(
                &folder,
                name,
                &figure,
                &format!("{} Seed {seed}.{effort}", figure.caption),
            )?;
            say(&format!("{name}: {:.1} s", started.elapsed().as_secs_f64()));
        }
        write_index(&folder)?;
    }
    Ok(writeln!(std::io::stdout(), "{}", folder.join("index.html").display())?)
}

/// No file of a figure is replaced until all of them are written.
fn write_figure(folder: &Path, name: &str, figure: &Figure, caption: &str) -> Result<()> {
    let contents = [
        ("svg", figure.chart.svg().into_bytes()),
        ("png", figure.chart.png()?),
        ("csv", figure.csv().into_bytes()),
        ("txt", format!("{caption}\n").into_bytes()),
    ];
    let mut files = Vec::new();
    for (extension, bytes) in contents {
        files.push(OutputFile::filled(&folder.join(name).with_extension(extension), |file| {
            file.write_all(&bytes)
        })?);
    }
    Ok(files.into_iter().try_for_each(OutputFile::commit)?)
}

/// Lists every figure in the folder, those of earlier runs too.
fn write_index(folder: &Path) -> Result<()> {
    let mut page = String::from(
        "<!doctype html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n<title>twolayer figures</title>\n\
         <style>body { font-family: sans-serif; max-width: 52rem; margin: auto } img { max-width: 100% }</style>\n\
         <h1>twolayer figures</h1>\n",
    );
    for name in all_names() {
        let Ok(caption) = fs::read_to_string(folder.join(name).with_extension("txt")) else {
            continue;
        };
        let caption = caption.replace('&', "&amp;").replace('<', "&lt;");
        writeln!(
            page,
            "<figure id=\"{name}\">\n<img src=\"{name}.svg\" alt=\"{name}\">\n<figcaption><b>{name}.</b> {caption}\
             <a href=\"{name}.png\">PNG</a>, <a href=\"{name}.csv\">CSV</a></figcaption>\n</figure>"
        )?;
    }
    Ok(OutputFile::filled(&folder.join("index.html"), |file| file.write_all(page.as_bytes()))?
        .commit()?)
}
