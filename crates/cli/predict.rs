//! `twolayer predict`.

use std::io;
use std::path::PathBuf;

use anyhow::{Context, Result};
use twolayer::files::{Expected, ModelFile, OutputFile, check_memory, write_csv};

use crate::output::{MATRIX_FORMATS, is_second_format, matrix_file, names_or_numbered};
use crate::source::Reading;

#[derive(clap::Args)]
pub struct Options {
    /// A model from `twolayer fit`
    model: PathBuf,
    /// The inputs. Columns are matched by name if both they and the model have names
    x: PathBuf,
    /// A .csv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(options: &Options) -> Result<()> {
    if let Some(path) = &options.output {
        is_second_format(path, MATRIX_FORMATS)?;
        OutputFile::check(path, &[&options.model, &options.x])?;
    }
    let ModelFile { model, input_names, output_names, .. } = ModelFile::load(&options.model)?;
    let inputs = Expected { names: input_names.as_deref(), count: model.n_features() };
    let table = options.reading.read_inputs(&options.x, inputs, &[], &[])?;
    let x = table.values()?;
    check_memory(8.0 * x.nrows() as f64 * model.n_outputs() as f64)
        .context("cannot hold the predictions")?;
    let predictions = model.predict(x)?;
    let names = names_or_numbered(output_names.as_deref(), 'y', model.n_outputs());
    match &options.output {
        Some(path) => matrix_file(path, &names, table.labels(), predictions.as_ref())?.commit()?,
        None => write_csv(&mut io::stdout().lock(), &names, table.labels(), predictions.as_ref())?,
    }
    Ok(())
}
