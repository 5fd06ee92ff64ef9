//! `twolayer train`: the training of Suzuki's section 5, with every setting given by hand.

use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use serde_json::json;
use twolayer::criterion::Criterion;
use twolayer::estimators::{Design, Langevin, LangevinTrained, Regularization};
use twolayer::faer::Mat;
use twolayer::files::{Dataset, OutputFile, check_memory};
use twolayer::model::digits;
use twolayer::text::aligned;

use super::output::{
    MATRIX_FORMATS, Spinner, check_outputs, matrix_file, names_or_numbered, print_beside, say,
};
use super::source::Source;
use super::usage::finite;

#[derive(clap::Args)]
#[command(allow_negative_numbers = true)]
pub struct Options {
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
    source: Source,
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

    fn read(&self) -> Result<Dataset> {
        let outputs =
            [&self.path, &self.coefficients].map(|path| (path.as_deref(), &MATRIX_FORMATS[..]));
        check_outputs(&outputs, &self.source.paths())?;
        let data = self.source.read(&[], &[], &[])?;
        if let Some((category, names)) = data.x.categories().first().zip(data.x.names()) {
            let name = &names[category.column];
            bail!("train takes no categories, such as {name:?}; leave it out with --ignore");
        }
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
    let data = options.read()?;
    let (design, y) = (Design::new(data.x.values()?)?, data.y.values()?);
    let infimum = Criterion::new(&design, y, training.regularization)?.infimum()?;

    let (bar, mut path) = (Spinner::new(), Vec::new());
    let fit = training.train(&design, y, |at| {
        bar.show(|| format!("step {} of {}", at.step, options.steps));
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
    let print =
        |text: &str| print_beside(&[options.path.as_ref(), options.coefficients.as_ref()], text);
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
