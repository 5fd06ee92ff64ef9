//! `twolayer simulate`.

use std::fs;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;
use serde_json::json;
use twolayer::data::{Example, Problem, Spectrum, diagonal_target, stream};
use twolayer::files::{Labels, OutputFile, check_memory};
use twolayer::theory::suzuki::{Spectra, bayes_risk};

use super::output::{matrix_file, names_or_numbered, print};
use super::usage::{finite, misuse};

#[derive(clap::Args)]
pub struct Options {
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// The problem
    #[arg(long, value_enum, value_name = "NAME", default_value_t = Setting::Paper, ignore_case = true)]
    setting: Setting,
    /// a in Σβ = diag(i^−a), for the paper's problem [default: 2]
    #[arg(long, value_name = "A", value_parser = finite, allow_negative_numbers = true)]
    decay: Option<f64>,
    /// The number of rows [default: 500; 20 for example-3, 1000 for fukumizu]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    samples: Option<u32>,
    /// The number of inputs, which the examples set themselves [default: 1000; 20 for fukumizu]
    #[arg(long, value_name = "D", value_parser = clap::value_parser!(u32).range(1..))]
    features: Option<u32>,
    /// The number of outputs [default: 1000; 10 for fukumizu]
    #[arg(long, value_name = "M", value_parser = clap::value_parser!(u32).range(1..))]
    outputs: Option<u32>,
    /// The rank of the true map, for fukumizu [default: 1]
    #[arg(long, value_name = "R")]
    true_rank: Option<usize>,
    /// The format of the matrices
    #[arg(long, default_value = "csv", value_parser = ["csv", "npy"])]
    format: String,
    /// The seed of the draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Setting {
    /// Suzuki's experiment: Σx = diag(1/i), Σβ = diag(i^−a)
    #[value(alias = "suzuki")]
    Paper,
    /// Suzuki's Example 1: Σx decays slowly
    #[value(name = "example-1", alias = "example1")]
    Example1,
    /// Suzuki's Example 2: the signal lies where Σx is weakest
    #[value(name = "example-2", alias = "example2")]
    Example2,
    /// Suzuki's Example 3: a flat tail of n³ inputs
    #[value(name = "example-3", alias = "example3")]
    Example3,
    /// Suzuki's Example 4: the signal grows with n
    #[value(name = "example-4", alias = "example4")]
    Example4,
    /// Fukumizu's experiments: uniform inputs, a fixed map of low rank, σ = 0.1
    Fukumizu,
}

impl Options {
    fn example(&self) -> Option<Example> {
        match self.setting {
            Setting::Example1 => Some(Example::SlowDecay),
            Setting::Example2 => Some(Example::Misaligned),
            Setting::Example3 => Some(Example::HeavyTail),
            Setting::Example4 => Some(Example::LargeOutputs),
            Setting::Paper | Setting::Fukumizu => None,
        }
    }

    /// n, d and m.
    fn sizes(&self) -> Result<[usize; 3]> {
        let (n, d, m) = match self.setting {
            _ if self.decay.is_some() && self.setting != Setting::Paper => {
                return misuse("--decay is only for --setting paper");
            }
            _ if self.true_rank.is_some() && self.setting != Setting::Fukumizu => {
                return misuse("--true-rank is only for --setting fukumizu");
            }
            Setting::Fukumizu => (1000, 20, 10),
            Setting::Example3 => (20, 0, 1000),
            _ => (500, 1000, 1000),
        };
        let [n, d, m] =
            [self.samples.unwrap_or(n), self.features.unwrap_or(d), self.outputs.unwrap_or(m)]
                .map(|size| size as usize);
        let Some(example) = self.example() else { return Ok([n, d, m]) };
        let own = example.spectra(n)?.0.dimension() as usize;
        match self.features.is_none() || d == own {
            true => Ok([n, own, m]),
            false => misuse(format!(
                "this example has {own} features at {n} samples; leave out --features"
            )),
        }
    }

    /// The spectra of Σx and Σβ, if the signal is random.
    fn spectra(&self, n: usize, d: usize) -> Result<Option<(Spectrum, Spectrum)>> {
        Ok(match (self.setting, self.example()) {
            (_, Some(example)) => Some(example.spectra(n)?),
            (Setting::Paper, _) => Some((
                Spectrum::power_law(d, 1.0)?,
                Spectrum::power_law(d, self.decay.unwrap_or(2.0))?,
            )),
            _ => None,
        })
    }
}

pub fn run(options: &Options) -> Result<()> {
    let [n, d, m] = options.sizes()?;
    check_memory(8.0 * (2.0 * n as f64 * (d + m) as f64 + (m as f64 + 20.0) * d as f64))
        .with_context(|| format!("cannot simulate {n} rows with {d} inputs and {m} outputs"))?;
    let spectra = options.spectra(n, d)?;
    let problem = match &spectra {
        Some((features, signal)) => Problem::from_spectra(n, m, features, signal)?,
        None => Problem::fukumizu(n, diagonal_target(d, m, options.true_rank.unwrap_or(1), 1.0)?)?,
    };
    let sample = problem.sample(&mut stream(options.seed, 0))?;
    let (x_new, y_new) = sample.truth.sample(n, problem.law, &mut stream(options.seed, 1))?;
    let mut truth = json!({
        "setting": options.setting.to_possible_value().map(|value| value.get_name().to_string()),
        "seed": options.seed,
        "n_samples": n,
        "n_features": d,
        "n_outputs": m,
        "noise_variance": problem.noise_variance,
        "feature_variances": problem.covariance.eigenvalues(),
    });
    if let Some((features, signal)) = &spectra {
        truth["signal_variances"] = json!(signal.values()?);
        truth["predicted_bayes_risk"] = json!(bayes_risk(
            &Spectra::new(features.runs(), signal.runs())?,
            n,
            problem.noise_variance
        )?);
    }

    fs::create_dir_all(&options.out)
        .with_context(|| format!("cannot create {}", options.out.display()))?;
    let path = |name: &str| options.out.join(name).with_extension(&options.format);
    let (inputs, outputs) = (names_or_numbered(None, 'x', d), names_or_numbered(None, 'y', m));
    let labels = Labels { heading: "input".into(), values: inputs.clone() };
    let files = [
        matrix_file(&path("x"), &inputs, None, sample.x.as_ref())?,
        matrix_file(&path("y"), &outputs, None, sample.y.as_ref())?,
        matrix_file(&path("x_new"), &inputs, None, x_new.as_ref())?,
        matrix_file(&path("y_new"), &outputs, None, y_new.as_ref())?,
        matrix_file(&path("coefficients"), &outputs, Some(&labels), sample.truth.signal())?,
        OutputFile::filled(&options.out.join("truth.json"), |file| writeln!(file, "{truth:#}"))?,
    ];
    files.into_iter().try_for_each(OutputFile::commit)?;
    print(&format!(
        "Wrote {n} × {d} inputs and {n} × {m} outputs to {}: x and y, fresh rows in x_new and y_new,\n\
         and the truth in coefficients and truth.json.",
        options.out.display()
    ))
}
