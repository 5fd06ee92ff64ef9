//! `twolayer fit`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use twolayer::files::OutputFile;
use twolayer::model::{counted, printable};
use twolayer::{Data, ModelFile, Table};

use super::job::Job;
use super::output::{MATRIX_FORMATS, Spinner, headed, print_beside, say_each_note, text_file};

#[derive(clap::Args)]
pub struct Options {
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Write each row's held-out prediction to a .csv or .npy file
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    /// Write the outputs likewise, with each gap predicted from its row's inputs and other outputs
    #[arg(long, value_name = "FILE")]
    fill: Option<PathBuf>,
    #[command(flatten)]
    job: Job,
}

pub fn run(Options { output, predictions, fill, job }: &Options, typed: &str) -> Result<()> {
    let loaded = job.load(&[
        (Some(output), &[]),
        (predictions.as_deref(), &MATRIX_FORMATS),
        (fill.as_deref(), &MATRIX_FORMATS),
    ])?;
    let (data, mut tuner) = (job.data(&loaded, (1.0, 1))?, loaded.tuner.clone());
    tuner.resampling = tuner.resampling.with_folds(job.rows.folds.map(|count| count as usize));
    let spinner = Spinner::new();
    let mut tuned = tuner.fit_data(&data, &spinner.monitor())?;
    if tuned.has_quick_factor_curve() || job.report.is_some() {
        // Settings that suit all rows may not suit a fold, and the model is whole without the curve.
        tuned.measure_factors(&data, &spinner.monitor()).ok();
    }
    let mut files = Vec::new();
    if let Some(path) = &job.report {
        files.push(text_file(
            path,
            &loaded.report(&data, typed).of_fit(&tuned, &spinner.monitor())?,
        )?);
    }
    drop(spinner);
    say_each_note(&tuned.notes);
    if let Some(path) = predictions {
        let cause = tuned.record.unvalidated.as_deref().unwrap_or("no row was held out");
        let held_out =
            tuned.held_out.as_ref().with_context(|| format!("--predictions: {cause}"))?;
        files.push(loaded.predictions(path, held_out.as_ref())?);
    }
    if let Some(path) = fill {
        files.push(loaded.outputs_file(path, tuned.filled(&data)?.as_ref())?);
    }
    let file = ModelFile { model: tuned.model, record: tuned.record };
    [file.prepare(output)?].into_iter().chain(files).try_for_each(OutputFile::commit)?;

    let (x, y) = (&loaded.dataset.x, &loaded.dataset.y);
    let read = format!(
        "{}{} rows, {}, {}{}",
        data.y().nrows(),
        if x.labels().is_some() { " labelled" } else { "" },
        columns(x, data.inputs().x.ncols(), "input"),
        columns(y, data.y().ncols(), "output"),
        missing_cells(&data),
    );
    let lines = [("Read", vec![read])].into_iter().chain(file.record.describe());
    let text = match job.json {
        true => serde_json::to_string_pretty(&file.record)?,
        false => headed(lines.chain([("Saved", vec![output.display().to_string()])])),
    };
    print_beside(&[Some(output), predictions.as_ref(), fill.as_ref(), job.report.as_ref()], &text)
}

/// The number of missing cells, if there are any, so that values which were lost show.
fn missing_cells(data: &Data<'_>) -> String {
    let gaps = |column: Vec<f64>| column.into_iter().filter(|value| value.is_nan()).count();
    let (x, y) = (data.inputs().x, data.y());
    let of_inputs: usize =
        (0..x.ncols()).filter(|_| data.has_input_gaps()).map(|j| gaps(x.column(j))).sum();
    let of_outputs: usize =
        (0..y.ncols()).filter(|_| data.has_gaps()).map(|j| gaps(y.column(j))).sum();
    match (of_inputs, of_outputs) {
        (0, 0) => String::new(),
        (0, _) => format!(", {}", counted(of_outputs, "missing cell")),
        (_, 0) => format!(", {} among the inputs", counted(of_inputs, "missing cell")),
        _ => format!(
            ", {} among the inputs and {of_outputs} among the outputs",
            counted(of_inputs, "missing cell")
        ),
    }
}

/// The count, with the first and last names, so that a misread header shows.
fn columns(table: &Table, count: usize, noun: &str) -> String {
    let names = match table.names() {
        Some([first, _, _, .., last]) => format!("{first} … {last}"),
        Some(few) => few.join(", "),
        None => "no names".into(),
    };
    format!("{} ({})", counted(count, noun), printable(&names))
}
