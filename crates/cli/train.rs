//! `twolayer train`: one training of a linear network, with every setting given by hand.

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, bail};
use serde_json::Value;
use twolayer::faer::Mat;
use twolayer::files::{Dataset, FileError, OutputFile, check_memory};
use twolayer::model::digits;
use twolayer::text::aligned;
use twolayer::training::{Optimiser, Task, Trained, Training, TrainingError};

use super::matrices::{TruthFiles, read_matrix};
use super::output::{
    MATRIX_FORMATS, Spinner, check_outputs, matrix_file, names_or_numbered, print_beside, say,
};
use super::source::Source;
use super::usage::{UsageError, finite};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// How to train
    #[arg(long, alias = "optimizer", value_enum, value_name = "NAME", default_value_t = Optimiser::Langevin)]
    optimiser: Optimiser,
    /// The most steps [default: 500; 10000 for descent, 100000 for proximal]
    #[arg(long, value_name = "T")]
    steps: Option<usize>,
    /// The step size η [default: 0.1; a stable one for descent]
    #[arg(long, value_name = "ETA", value_parser = finite)]
    step_size: Option<f64>,
    /// Langevin's inverse temperature β; "inf" turns the noise off [default: 100000]
    #[arg(long, value_name = "BETA")]
    inverse_temperature: Option<f64>,
    /// The variance σ² of the noise in Y [default: that of --truth, or 1]
    #[arg(long, value_name = "V", value_parser = finite)]
    noise_variance: Option<f64>,
    /// The price σ′² of a degree of freedom [default: 2σ²; the noise edge for exact]
    #[arg(long, value_name = "V", value_parser = finite)]
    dof_weight: Option<f64>,
    /// Langevin's penalty λ on the second layer [default: 1]
    #[arg(long, value_name = "L", value_parser = finite)]
    lambda: Option<f64>,
    /// Descent's hidden units [default: those of --start, or min(50, inputs, outputs)]
    #[arg(long, value_name = "H")]
    hidden: Option<usize>,
    /// The weight decay γ on both layers [default: 0; chosen on --held-out for proximal]
    #[arg(long, value_name = "G", value_parser = finite)]
    weight_decay: Option<f64>,
    /// Descent's weights start uniform between this and its negative [default: 0.002]
    #[arg(long, value_name = "W", value_parser = finite)]
    initial_range: Option<f64>,
    /// The first layer to start from, hidden units by inputs [default: I; random for descent]
    #[arg(long, value_name = "FILE")]
    start: Option<PathBuf>,
    /// Further rows with the same columns, to stop descent early or to choose the weight decay
    #[arg(long, num_args = 2, value_names = ["X", "Y"], action = clap::ArgAction::Set)]
    held_out: Vec<PathBuf>,
    /// The folder that `simulate` wrote, for the true risk
    #[arg(long, value_name = "DIR")]
    truth: Option<PathBuf>,
    /// The seed of Langevin's noise, or of the starting weights
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write R or the loss at every step, and with --truth the risk, as .csv or .npy
    #[arg(long, value_name = "FILE")]
    path: Option<PathBuf>,
    /// Write the coefficients that are kept, inputs by outputs
    #[arg(long, value_name = "FILE")]
    coefficients: Option<PathBuf>,
    /// Write their first layer W, as --start reads it
    #[arg(long, value_name = "FILE")]
    first_layer: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    source: Source,
}

impl Options {
    fn training(&self) -> Training {
        Training {
            optimiser: self.optimiser,
            steps: self.steps,
            step_size: self.step_size,
            inverse_temperature: self.inverse_temperature,
            noise_variance: self.noise_variance,
            dof_weight: self.dof_weight,
            penalty: self.lambda,
            hidden: self.hidden,
            weight_decay: self.weight_decay,
            initial_range: self.initial_range,
            seed: self.seed,
        }
    }

    fn outputs(&self) -> [Option<&PathBuf>; 3] {
        [&self.path, &self.coefficients, &self.first_layer].map(Option::as_ref)
    }

    fn read(&self, truth: Option<&TruthFiles>) -> Result<Dataset> {
        let mut inputs = self.source.paths();
        inputs.extend(self.start.iter().chain(&self.held_out).map(PathBuf::as_path));
        inputs.extend(truth.iter().flat_map(|files| files.paths()));
        let outputs = self.outputs().map(|path| (path.map(PathBuf::as_path), &MATRIX_FORMATS[..]));
        check_outputs(&outputs, &inputs)?;
        let data = self.source.read(&[], &[], &[])?;
        if let Some((category, names)) = data.x.categories().first().zip(data.x.names()) {
            let name = &names[category.column];
            bail!("train takes no categories, such as {name:?}; leave it out with --ignore");
        }
        if data.x.is_sparse() {
            bail!("train takes no sparse inputs; give them as a dense matrix");
        }
        if let Err(FileError { path, fault }) = data.x.values() {
            let advice = "train takes no categories, so leave the column out with --ignore";
            bail!(FileError { path, fault: fault.instead_of("--categorical", advice) });
        }
        Ok(data)
    }

    fn write(&self, trained: &Trained, data: &Dataset) -> Result<()> {
        let (coefficients, mut files) = (trained.model.coefficients(), Vec::new());
        if let Some(file) = &self.path {
            let (names, columns): (Vec<_>, Vec<_>) =
                trained.path.iter().map(|(name, values)| (name.to_string(), values)).unzip();
            let table = Mat::from_fn(columns[0].len(), names.len(), |step, k| columns[k][step]);
            files.push(matrix_file(file, &names, None, table.as_ref())?);
        }
        if let Some(file) = &self.coefficients {
            let names = names_or_numbered(data.y.names(), 'y', coefficients.ncols());
            files.push(matrix_file(file, &names, None, coefficients)?);
        }
        if let Some((file, layer)) = self.first_layer.as_ref().zip(trained.first_layer.as_ref()) {
            let names = names_or_numbered(None, 'x', layer.ncols());
            files.push(matrix_file(file, &names, None, layer.as_ref())?);
        }
        Ok(files.into_iter().try_for_each(OutputFile::commit)?)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let truth_files = options.truth.as_deref().map(TruthFiles::find).transpose()?;
    let data = options.read(truth_files.as_ref())?;
    let truth = truth_files.map(|files| files.read()).transpose()?;
    let start = options.start.as_deref().map(read_matrix).transpose()?;
    let read_more = |[x, y]: &[PathBuf; 2]| options.source.read_more([x, y], &data);
    let held_out = options.held_out.first_chunk().map(read_more).transpose()?;
    let held_out = match &held_out {
        Some(Dataset { x, y }) => Some((x.values()?, y.values()?)),
        None => None,
    };
    let task = Task {
        x: data.x.values()?,
        y: data.y.values()?,
        start: start.as_ref().map(Mat::as_ref),
        held_out,
        truth: truth.as_ref(),
        keeps_path: options.path.is_some(),
        keeps_first_layer: options.first_layer.is_some(),
    };
    let training = options.training();
    let steps = training.max_steps();
    check_memory(training.memory_needed(&task)).with_context(|| {
        let ((n, d), m) = (task.x.shape(), task.y.ncols());
        format!("cannot take {steps} steps on {n} rows with {d} inputs and {m} outputs")
    })?;

    let bar = Spinner::new();
    let mut watch = |step| {
        bar.show(|| format!("step {step} of at most {steps}"));
        ControlFlow::Continue(())
    };
    let trained = training.run(&task, &mut watch).map_err(in_our_words)?;
    drop(bar);
    trained.notes.iter().for_each(|note| say(&format!("note: {note}")));
    options.write(&trained, &data)?;
    let text = match options.json {
        true => format!("{:#}", trained.record),
        false => summary(options, &trained.record),
    };
    print_beside(&options.outputs(), &text)
}

/// The library names settings as its fields do, and the command as its options do.
fn in_our_words(error: TrainingError) -> anyhow::Error {
    let flag =
        |setting: &str| format!("--{}", setting.replace("penalty", "lambda").replace('_', "-"));
    match error {
        TrainingError::Unused { optimiser, setting } => {
            UsageError(format!("--optimiser {optimiser} takes no {}", flag(setting))).into()
        }
        TrainingError::NoWeightDecay => {
            UsageError("--optimiser proximal needs --weight-decay or --held-out".into()).into()
        }
        TrainingError::Variance { setting, value } => {
            anyhow!("{} is {value:?}; it must be from 0 to 1e200", flag(setting))
        }
        other => other.into(),
    }
}

fn summary(options: &Options, record: &Value) -> String {
    let (table, keys): (_, &[&str]) = match options.optimiser {
        Optimiser::Langevin => (criterion_table(options, record), &[]),
        Optimiser::Descent => (String::new(), &["hidden", "step_size", "step", "loss"]),
        _ => (String::new(), &["dof_weight", "criterion", "weight_decay", "rank"]),
    };
    let row = |key: &&str| {
        let name = match *key {
            "hidden" => "hidden units".into(),
            "step" => "kept at step".into(),
            "dof_weight" => "σ′²".into(),
            "criterion" => "inf R".into(),
            "held_out_error" => "held-out error per output".into(),
            "risk" => "true risk per output".into(),
            other => other.replace('_', " "),
        };
        let value = record[key].as_u64().map(|count| count.to_string());
        Some(vec![name, value.or(record[key].as_f64().map(digits))?])
    };
    let rows: Vec<_> = keys.iter().chain(&["held_out_error", "risk"]).filter_map(row).collect();
    table + &aligned(&rows)
}

fn criterion_table(options: &Options, record: &Value) -> String {
    let number = |key: &str| record[key].as_f64().unwrap_or_default();
    let row = |name: String, key: &str| {
        vec![name, digits(number(key)), digits(number(key) - number("noise_variance"))]
    };
    let start = if options.start.is_some() { "start" } else { "start, W = I" };
    aligned(&[
        vec![String::new(), "R".into(), "R − σ²".into()],
        row(start.into(), "first_criterion"),
        row(format!("least, at step {}", record["step"]), "criterion"),
        row(format!("last, at step {}", options.training().max_steps()), "last_criterion"),
        row(format!("infimum, of rank {}", record["infimum_rank"]), "infimum"),
    ])
}
