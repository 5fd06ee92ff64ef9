//! `twolayer transform`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output::{MATRIX_FORMATS, matrix_file};
use super::saved::{self, NewRows};

#[derive(clap::Args)]
pub struct Options {
    /// A .csv or .npy file to write [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    rows: NewRows,
}

pub fn run(Options { output, rows }: &Options) -> Result<()> {
    let loaded = rows.load(&[(output.as_deref(), &MATRIX_FORMATS)], None)?;
    let (model, inputs) = (&loaded.file.model, loaded.inputs()?);
    let names = model.factors()?.names();
    anyhow::ensure!(!names.is_empty(), "this model has no factors: it predicts the mean");
    let scores = model.transform(inputs)?;
    let path = output.as_deref().unwrap_or(Path::new("-"));
    matrix_file(path, &names, loaded.table.labels(), scores.as_ref())?.commit()?;
    saved::warn_of_novelty(&model.novelty(inputs)?, model, &loaded.table, scores.nrows());
    Ok(())
}
