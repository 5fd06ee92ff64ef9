//! `twolayer learning-curve`.

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Context, Result};
use twolayer::faer::Mat;
use twolayer::files::check_memory;
use twolayer::learning_curve::Experiment;
use twolayer::model::digits;
use twolayer::text::aligned;

use super::output::{MATRIX_FORMATS, Spinner, check_outputs, matrix_file, print_beside, say};
use super::usage::finite;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The number of inputs
    #[arg(long, value_name = "L")]
    inputs: usize,
    /// The number of outputs
    #[arg(long, value_name = "M")]
    outputs: usize,
    /// The number of hidden units
    #[arg(long, value_name = "H")]
    hidden: usize,
    /// The number of training samples
    #[arg(long, value_name = "N")]
    samples: usize,
    /// The standard deviation of the noise
    #[arg(long, value_name = "S", value_parser = finite)]
    noise_sd: f64,
    /// The number of data sets to average over
    #[arg(long, value_name = "K", default_value_t = 100)]
    trials: usize,
    /// The rank of the true map, whose singular values are one
    #[arg(long, value_name = "R", default_value_t = 0)]
    true_rank: usize,
    /// The step size on half the mean squared error [default: 0.5, or less if stability needs it]
    #[arg(long, value_name = "ETA", value_parser = finite)]
    step_size: Option<f64>,
    /// Weights start uniform between this and its negative
    #[arg(long, value_name = "W", value_parser = finite, default_value_t = 0.2)]
    initial_range: f64,
    /// End a trial here if it has not converged
    #[arg(long, value_name = "T", default_value_t = 10_000_000)]
    max_steps: usize,
    /// The seed of every draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write the columns step, error and stderr, as .csv or .npy
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(options: &Options) -> Result<()> {
    let experiment = Experiment {
        inputs: options.inputs,
        outputs: options.outputs,
        hidden: options.hidden,
        samples: options.samples,
        noise_sd: options.noise_sd,
        trials: options.trials,
        true_rank: options.true_rank,
        step_size: options.step_size,
        initial_range: options.initial_range,
        max_steps: options.max_steps,
        seed: options.seed,
    };
    check_outputs(&[(options.output.as_deref(), &MATRIX_FORMATS)], &[])?;
    check_memory(experiment.memory_needed(rayon::current_num_threads()))
        .context("cannot run so many trials of a network of this size")?;
    let bar = Spinner::new();
    bar.show(|| format!("{} trials", options.trials));
    let curve = experiment.run(&|| ControlFlow::Continue(()))?;
    drop(bar);
    curve.warning().inspect(|warning| say(&format!("note: {warning}")));

    let row = |k: usize| [curve.step[k] as f64, curve.error[k], curve.stderr[k]];
    if let Some(file) = &options.output {
        let table = Mat::from_fn(curve.step.len(), 3, |k, column| row(k)[column]);
        let names = ["step", "error", "stderr"].map(String::from);
        matrix_file(file, &names, None, table.as_ref())?.commit()?;
    }
    let print = |text: &str| print_beside(&[options.output.as_ref()], text);
    if options.json {
        return print(&serde_json::to_string_pretty(&curve)?);
    }
    let unit = options.noise_sd.powi(2) / options.samples as f64;
    let mut rows = vec![["step", "E_gen", "stderr", "in σ²/N"].map(String::from).to_vec()];
    rows.extend((0..curve.step.len()).map(|k| {
        let [_, error, stderr] = row(k);
        vec![curve.step[k].to_string(), digits(error), digits(stderr), digits(error / unit)]
    }));
    print(&format!("{}The step size is {}.", aligned(&rows), digits(curve.step_size)))
}
