//! `twolayer simulate`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use twolayer::files::{Labels, OutputFile, check_memory};
use twolayer::simulation::{Setting, Simulated, Simulation, SimulationError};

use super::matrices::read_spectrum;
use super::output::{matrix_file, names_or_numbered, print, text_file};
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
    /// The eigenvalues of Σx: a file of one column, or terms such as 1x10,0.5,i^-1x989 [default: 1/i]
    #[arg(long, value_name = "SPECTRUM")]
    feature_spectrum: Option<String>,
    /// The eigenvalues of Σβ, in the same form [default: i^−a]
    #[arg(long, value_name = "SPECTRUM")]
    signal_spectrum: Option<String>,
    /// The variance σ² of the noise [default: 1; 0.01 for fukumizu]
    #[arg(long, value_name = "V", value_parser = finite, allow_negative_numbers = true)]
    noise_variance: Option<f64>,
    /// Turn the inputs by a random rotation, so that Σx and Σβ are not diagonal
    #[arg(long)]
    rotate: bool,
    /// The format of the matrices
    #[arg(long, default_value = "csv", value_parser = ["csv", "npy"])]
    format: String,
    /// The seed of the draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let &Options { setting, decay, true_rank, noise_variance, rotate, seed, .. } = options;
    let sizes = [options.samples, options.features, options.outputs]
        .map(|size| size.map(|size| size as usize));
    let spectrum = |flag, given: &Option<String>| {
        given.as_ref().map(|argument| read_spectrum(flag, argument)).transpose()
    };
    let simulation = Simulation {
        setting,
        sizes,
        decay,
        true_rank,
        feature_spectrum: spectrum("--feature-spectrum", &options.feature_spectrum)?,
        signal_spectrum: spectrum("--signal-spectrum", &options.signal_spectrum)?,
        noise_variance,
        rotate,
        seed,
    };
    let [n, d, m] = match simulation.shape() {
        Err(SimulationError::Option(why)) => return misuse(why),
        shape => shape?,
    };
    check_memory(Simulation::memory_needed([n, d, m]) + simulation.memory_to_rotate(d))
        .with_context(|| format!("cannot simulate {n} rows with {d} inputs and {m} outputs"))?;
    let Simulated { matrices, rotation, mut truth } = simulation.draw()?;
    truth["format"] = options.format.as_str().into();

    fs::create_dir_all(&options.out)
        .with_context(|| format!("cannot create {}", options.out.display()))?;
    let (inputs, outputs) = (names_or_numbered(None, 'x', d), names_or_numbered(None, 'y', m));
    let labels = Labels { heading: "input".into(), values: inputs.clone() };
    let files = matrices.iter().map(|(name, matrix)| {
        let path = options.out.join(name).with_extension(&options.format);
        let names = if name.starts_with('x') { &inputs } else { &outputs };
        matrix_file(&path, names, (*name == "coefficients").then_some(&labels), matrix.as_ref())
    });
    let rotation = rotation.map(|matrix| {
        let path = options.out.join("rotation").with_extension(&options.format);
        matrix_file(&path, &names_or_numbered(None, 'q', d), Some(&labels), matrix.as_ref())
    });
    let truth = text_file(&options.out.join("truth.json"), &format!("{truth:#}\n"));
    files
        .chain(rotation)
        .chain([truth])
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .try_for_each(OutputFile::commit)?;
    print(&format!(
        "Wrote {n} × {d} inputs and {n} × {m} outputs to {}: x and y, fresh rows in x_new and y_new,\n\
         and the truth in coefficients{} and truth.json.",
        options.out.display(),
        if rotate { ", rotation" } else { "" }
    ))
}
