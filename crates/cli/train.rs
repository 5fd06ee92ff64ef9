//! `twolayer train`: the training of Suzuki's section 5, with every setting given by hand.

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde_json::json;
use twolayer::criterion::Criterion;
use twolayer::estimators::{Design, Langevin, LangevinTrained, Regularization};
use twolayer::faer::Mat;
use twolayer::files::{Dataset, OutputFile, Pairing, check_memory};

use crate::arguments::{Reading, finite, misuse};
use crate::output::{
    MATRIX_FORMATS, aligned, digits, is_second_format, matrix_file, names_or_numbered, print,
    progress, say, say_notes,
};

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
    /// The inputs, one row per sample. As in the paper, they are not centred or scaled
    x: PathBuf,
    /// The outputs
    y: PathBuf,
    /// The number of steps
    #[arg(long, value_name = "T", default_value_t = Langevin::PAPER.steps())]
    steps: usize,
    /// The step size η
    #[arg(long, value_name = "ETA", value_parser = finite, default_value_t = Langevin::PAPER.step_size())]
    step_size: f64,
    /// The inverse temperature β; "inf" turns the noise off
    #[arg(long, value_name = "BETA", default_value_t = Langevin::PAPER.inverse_temperature())]
    inverse_temperature: f64,
    /// The variance σ² of the noise in Y
    #[arg(long, value_name = "V", value_parser = finite, default_value_t = 1.0)]
    noise_variance: f64,
    /// The price σ′² of a degree of freedom [default: 2σ²]
    #[arg(long, value_name = "V", value_parser = finite)]
    dof_weight: Option<f64>,
    /// The penalty λ on the second layer
    #[arg(long, value_name = "L", value_parser = finite, default_value_t = 1.0)]
    lambda: f64,
    /// The seed of Langevin's noise
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// Write R at every step, as .csv or .npy
    #[arg(long, value_name = "FILE")]
    path: Option<PathBuf>,
    /// Write the coefficients at the step with the least R, inputs by outputs
    #[arg(long, value_name = "FILE")]
    coefficients: Option<PathBuf>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    reading: Reading,
}

impl Options {
    fn training(&self) -> Result<LangevinTrained> {
        let dof_weight = self.dof_weight.unwrap_or(2.0 * self.noise_variance);
        for (flag, value) in
            [("--noise-variance", self.noise_variance), ("--dof-weight", dof_weight)]
        {
            ensure!(
                (0.0..=1e200).contains(&value),
                "{flag} is {value:?}; it must be from 0 to 1e200"
            );
        }
        Ok(LangevinTrained {
            regularization: Regularization { penalty: self.lambda, dof_weight },
            dynamics: Langevin::new(self.step_size, self.inverse_temperature, self.steps)?,
            seed: self.seed,
            ..LangevinTrained::PAPER
        })
    }

    /// Refuses a file that could not be written before the training, not after it.
    fn check_outputs(&self) -> Result<()> {
        if self.path.is_some() && self.path == self.coefficients {
            return misuse("--path and --coefficients name the same file");
        }
        for output in self.path.iter().chain(&self.coefficients) {
            is_second_format(output, MATRIX_FORMATS)?;
            OutputFile::check(output, &[&self.x, &self.y])?;
        }
        Ok(())
    }

    fn read(&self) -> Result<Dataset> {
        let [for_x, for_y] = [0, 1].map(|file| self.reading.options(file));
        let data = Dataset::from_files((&self.x, &for_x), (&self.y, &for_y), Pairing::Checked)?;
        [&data.x, &data.y].into_iter().for_each(say_notes);
        let ((n, d), m) = (data.x.values()?.shape(), data.y.values()?.ncols());
        let [n, d, m, rank] = [n, d, m, n.min(d)].map(|size| size as f64);
        let entries = rank * (8.0 * d + 10.0 * rank + n) + 2.0 * (n * d + n * m + d * m);
        check_memory(8.0 * (entries + 4.0 * self.steps as f64)).with_context(|| {
            format!("cannot take {} steps on {n} rows with {d} inputs and {m} outputs", self.steps)
        })?;
        Ok(data)
    }
}

pub fn run(options: &Options) -> Result<()> {
    let training = options.training()?;
    options.check_outputs()?;
    let data = options.read()?;
    let (design, y) = (Design::new(data.x.values()?)?, data.y.values()?);
    let infimum = Criterion::new(&design, y, training.regularization)?.infimum()?;

    let (bar, mut path) = (progress("{bar:30} step {pos} of {len}, {elapsed}"), Vec::new());
    bar.set_length(options.steps as u64);
    let fit = training.train(&design, y, |at| {
        bar.set_position(at.step as u64);
        path.push(at.criterion);
        ControlFlow::Continue(())
    })?;
    drop(bar);
    if fit.step == 0 && options.steps > 0 {
        say("note: no step lowered R; try a smaller --step-size or a larger --inverse-temperature");
    }

    let mut files = Vec::new();
    if let Some(file) = &options.path {
        let row = |step: usize| [step as f64, path[step], path[step] - options.noise_variance];
        let table = Mat::from_fn(path.len(), 3, |step, column| row(step)[column]);
        let names = ["step", "criterion", "excess"].map(String::from);
        files.push(matrix_file(file, &names, None, table.as_ref())?);
    }
    if let Some(file) = &options.coefficients {
        let names = names_or_numbered(data.y.names(), 'y', y.ncols());
        files.push(matrix_file(file, &names, None, fit.model.coefficients())?);
    }
    files.into_iter().try_for_each(OutputFile::commit)?;

    let last = path[path.len() - 1];
    if options.json {
        let Regularization { penalty, dof_weight } = training.regularization;
        let record = json!({
            "lambda": penalty,
            "noise_variance": options.noise_variance,
            "dof_weight": dof_weight,
            "first_criterion": path[0],
            "criterion": fit.criterion,
            "step": fit.step,
            "last_criterion": last,
            "infimum": infimum.value,
            "infimum_rank": infimum.n_hidden,
        });
        return print(&format!("{record:#}"));
    }
    let row = |name: String, r: f64| vec![name, digits(r), digits(r - options.noise_variance)];
    print(&aligned(&[
        vec![String::new(), "R".into(), "R − σ²".into()],
        row("start, W = I".into(), path[0]),
        row(format!("least, at step {}", fit.step), fit.criterion),
        row(format!("last, at step {}", options.steps), last),
        row(format!("infimum, of rank {}", infimum.n_hidden), infimum.value),
    ]))
}
