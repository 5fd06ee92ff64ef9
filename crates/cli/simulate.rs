//! `twolayer simulate`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use twolayer::files::{Labels, OutputFile, check_memory};
use twolayer::simulation::{Setting, Simulated, Simulation, SimulationError};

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
    /// The format of the matrices
    #[arg(long, default_value = "csv", value_parser = ["csv", "npy"])]
    format: String,
    /// The seed of the draw
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

pub fn run(options: &Options) -> Result<()> {
    let &Options { setting, decay, true_rank, seed, .. } = options;
    let sizes = [options.samples, options.features, options.outputs]
        .map(|size| size.map(|size| size as usize));
    let simulation = Simulation { setting, sizes, decay, true_rank, seed };
    let [n, d, m] = match simulation.shape() {
        Err(SimulationError::Option(why)) => return misuse(why),
        shape => shape?,
    };
    check_memory(Simulation::memory_needed([n, d, m]))
        .with_context(|| format!("cannot simulate {n} rows with {d} inputs and {m} outputs"))?;
    let Simulated { matrices, truth } = simulation.draw()?;

    fs::create_dir_all(&options.out)
        .with_context(|| format!("cannot create {}", options.out.display()))?;
    let (inputs, outputs) = (names_or_numbered(None, 'x', d), names_or_numbered(None, 'y', m));
    let labels = Labels { heading: "input".into(), values: inputs.clone() };
    let files = matrices.iter().map(|(name, matrix)| {
        let path = options.out.join(name).with_extension(&options.format);
        let names = if name.starts_with('x') { &inputs } else { &outputs };
        matrix_file(&path, names, (*name == "coefficients").then_some(&labels), matrix.as_ref())
    });
    let truth = text_file(&options.out.join("truth.json"), &format!("{truth:#}\n"));
    files
        .chain([truth])
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .try_for_each(OutputFile::commit)?;
    print(&format!(
        "Wrote {n} × {d} inputs and {n} × {m} outputs to {}: x and y, fresh rows in x_new and y_new,\n\
         and the truth in coefficients and truth.json.",
        options.out.display()
    ))
}
