//! `twolayer predict`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use twolayer::Table;
use twolayer::faer::{Mat, MatRef};
use twolayer::files::{Array, Labels, OutputFile, write_flagged_csv, write_npz};

use super::output::{MATRIX_FORMATS, has_extension, matrix_file, say};
use super::saved::{self, NewRows};
use super::usage::finite;

#[derive(clap::Args)]
pub struct Options {
    /// A .csv or .npy file to write; with --interval or --distances, .csv or .npz [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add bounds that hold a new value with this probability, such as 0.9, and flag unfamiliar rows
    #[arg(long, value_name = "LEVEL", value_parser = finite)]
    interval: Option<f64>,
    /// A file with the outputs that were measured on these rows, and empty cells elsewhere. They inform the others
    #[arg(long, value_name = "FILE")]
    known: Option<PathBuf>,
    /// Add each row's T² and Q, as multiples of their limits
    #[arg(long)]
    distances: bool,
    #[command(flatten)]
    rows: NewRows,
}

/// All that is written of the rows.
struct Found {
    predictions: Mat<f64>,
    /// The lower and the upper bounds, and whether each row is unlike the training rows.
    interval: Option<([Mat<f64>; 2], Vec<bool>)>,
    distances: Option<Mat<f64>>,
}

pub fn run(Options { output, interval, known, distances, rows }: &Options) -> Result<()> {
    let formats = if interval.is_some() || *distances { ["csv", "npz"] } else { MATRIX_FORMATS };
    let loaded = rows.load(&[(output.as_deref(), &formats)], known.as_deref())?;
    let (model, inputs) = (&loaded.file.model, loaded.inputs()?);
    let known = loaded.known.as_ref().map(Table::outputs).transpose()?;
    let n_rows = inputs.x.nrows();
    saved::check_room(model, n_rows, interval.is_some())?;
    let distances = distances.then(|| model.distances(inputs)).transpose()?;
    let (found, novelty) = match interval {
        Some(level) => {
            let mut bounded = model.interval(inputs, *level)?;
            if let Some(known) = known {
                model.inform_interval(&mut bounded, known).context("--known")?;
            }
            let interval = Some(([bounded.lower, bounded.upper], bounded.outside));
            (Found { predictions: bounded.prediction, interval, distances }, model.novelty(inputs)?)
        }
        None => {
            let mut predictions = Mat::zeros(n_rows, model.n_outputs());
            let novelty = model.predict_into(inputs, predictions.as_mut())?;
            if let Some(known) = known {
                model.inform(predictions.as_mut(), known).context("--known")?;
            }
            (Found { predictions, interval: None, distances }, novelty)
        }
    };
    let path = output.as_deref().unwrap_or(Path::new("-"));
    found.file(path, &model.output_names(), loaded.table.labels())?.commit()?;
    saved::warn_of_novelty(&novelty, model, &loaded.table, n_rows);
    if let Some(warning) = interval.and(loaded.file.record.interval_warning(model.schema())) {
        say(&format!("warning: {warning}"));
    }
    Ok(())
}

impl Found {
    fn file(&self, path: &Path, outputs: &[String], labels: Option<&Labels>) -> Result<OutputFile> {
        if self.interval.is_none() && self.distances.is_none() {
            return matrix_file(path, outputs, labels, self.predictions.as_ref());
        }
        let bounds =
            self.interval.iter().flat_map(|(bounds, _)| ["lower", "upper"].into_iter().zip(bounds));
        let parts = Vec::from_iter([("prediction", &self.predictions)].into_iter().chain(bounds));
        let flags = self.interval.as_ref().map(|(_, outside)| ("outside", outside.as_slice()));
        if has_extension(path, "npz") {
            let matrices =
                parts.into_iter().chain(self.distances.iter().map(|all| ("distances", all)));
            let arrays = matrices.map(|(name, part)| (name, Array::Matrix(part.as_ref())));
            let arrays = Vec::from_iter(
                arrays.chain(flags.map(|(name, flags)| (name, Array::Flags(flags)))),
            );
            return Ok(OutputFile::filled(path, |file| write_npz(file, &arrays))?);
        }
        let mut columns: Vec<(String, MatRef<'_, f64>)> = Vec::new();
        for (j, output) in outputs.iter().enumerate() {
            let named = ["", "_lower", "_upper"].into_iter().zip(&parts);
            columns
                .extend(named.map(|(end, part)| (format!("{output}{end}"), part.1.subcols(j, 1))));
        }
        if let Some(all) = &self.distances {
            columns.extend([("T2".into(), all.subcols(0, 1)), ("Q".into(), all.subcols(1, 1))]);
        }
        let cells =
            Mat::from_fn(self.predictions.nrows(), columns.len(), |i, k| columns[k].1[(i, 0)]);
        let names = Vec::from_iter(columns.into_iter().map(|column| column.0));
        Ok(OutputFile::filled(path, |file| {
            write_flagged_csv(file, &names, labels, cells.as_ref(), flags)
        })?)
    }
}
