//! `twolayer predict`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use twolayer::ModelFile;
use twolayer::faer::Mat;
use twolayer::files::{Array, Labels, OutputFile, write_flagged_csv, write_npz};
use twolayer::model::Interval;

use super::output::{MATRIX_FORMATS, check_outputs, has_extension, matrix_file, say};
use super::saved;
use super::source::Reading;
use super::usage::finite;

#[derive(clap::Args)]
pub struct Options {
    /// A model from `twolayer fit`
    model: PathBuf,
    /// The inputs. Columns are matched by name if both they and the model have names
    x: PathBuf,
    /// A .csv or .npy file to write; with --interval, .csv or .npz [default: CSV on standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Add bounds that hold a new value with this probability, such as 0.9, and flag unfamiliar rows
    #[arg(long, value_name = "LEVEL", value_parser = finite)]
    interval: Option<f64>,
    /// For a model with lags: a file or a column with each row's group
    #[arg(long, value_name = "FILE|COLUMN")]
    groups: Option<String>,
    #[command(flatten)]
    reading: Reading,
}

pub fn run(options: &Options) -> Result<()> {
    let (output, side) = (
        options.output.as_deref().unwrap_or(Path::new("-")),
        Vec::from_iter(options.groups.as_deref()),
    );
    let formats = if options.interval.is_some() { ["csv", "npz"] } else { MATRIX_FORMATS };
    let inputs = [options.model.as_path(), &options.x]
        .into_iter()
        .chain(side.iter().copied().filter_map(twolayer::files::side_file));
    check_outputs(&[(options.output.as_deref(), &formats)], &inputs.collect::<Vec<_>>())?;
    let file = ModelFile::load(&options.model)?;
    let model = &file.model;
    if options.groups.is_some() {
        saved::require_lags(model)?;
    }
    let table = options.reading.read_inputs(&options.x, model, &side)?;
    let groups =
        side.first().map(|groups| table.keys(groups, "groups").context("--groups")).transpose()?;
    let runs = groups.as_ref().map(twolayer::tuning::numbered);
    saved::check_runs(&file, &table, runs.as_deref())?;
    let (inputs, names) = (table.inputs()?.with_runs(runs.as_deref()), model.output_names());
    let n_rows = inputs.x.nrows();
    saved::check_room(model, n_rows, options.interval.is_some())?;
    let (written, novelty) = match options.interval {
        Some(level) => {
            let interval = model.interval(inputs, level)?;
            (interval_file(output, &names, table.labels(), &interval)?, model.novelty(inputs)?)
        }
        None => {
            let mut predictions = Mat::zeros(n_rows, names.len());
            let novelty = model.predict_into(inputs, predictions.as_mut())?;
            (matrix_file(output, &names, table.labels(), predictions.as_ref())?, novelty)
        }
    };
    written.commit()?;
    saved::warn_of_novelty(&novelty, model, &table, n_rows);
    if let Some(warning) = options.interval.and(file.record.interval_warning(model.schema())) {
        say(&format!("warning: {warning}"));
    }
    Ok(())
}

fn interval_file(
    path: &Path,
    outputs: &[String],
    labels: Option<&Labels>,
    interval: &Interval,
) -> Result<OutputFile> {
    let parts = [
        ("prediction", &interval.prediction),
        ("lower", &interval.lower),
        ("upper", &interval.upper),
    ];
    if has_extension(path, "npz") {
        let arrays = parts.into_iter().map(|(name, part)| (name, Array::Matrix(part.as_ref())));
        let arrays: Vec<_> = arrays.chain([("outside", Array::Flags(&interval.outside))]).collect();
        return Ok(OutputFile::filled(path, |file| write_npz(file, &arrays))?);
    }
    let names =
        outputs.iter().flat_map(|name| ["", "_lower", "_upper"].map(|end| format!("{name}{end}")));
    let (names, flags) = (Vec::from_iter(names), Some(("outside", interval.outside.as_slice())));
    let cells =
        Mat::from_fn(interval.outside.len(), names.len(), |i, k| parts[k % 3].1[(i, k / 3)]);
    Ok(OutputFile::filled(path, |file| {
        write_flagged_csv(file, &names, labels, cells.as_ref(), flags)
    })?)
}
