//! `twolayer fit`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use twolayer::files::OutputFile;
use twolayer::model::{counted, printable};
use twolayer::{Data, ModelFile, Table};

use super::job::Job;
use super::output::{Spinner, headed, print_beside, say_each_note, text_file};

#[derive(clap::Args)]
pub struct Options {
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    #[command(flatten)]
    job: Job,
}

pub fn run(Options { output, job }: &Options, typed: &str) -> Result<()> {
    let loaded = job.load(Some(output))?;
    let (data, mut tuner) = (job.data(&loaded, [1, 1])?, loaded.tuner.clone());
    tuner.resampling = tuner.resampling.with_folds(job.rows.folds.map(|count| count as usize));
    let spinner = Spinner::new();
    let tuned = tuner.fit_data(&data, &spinner.monitor())?;
    let mut files = Vec::new();
    if let Some(path) = &job.report {
        files.push(text_file(
            path,
            &loaded.report(&data, typed).of_fit(&tuned, &spinner.monitor())?,
        )?);
    }
    drop(spinner);
    say_each_note(&tuned.notes);
    if let Some(path) = &job.predictions {
        let cause = tuned.record.unvalidated.as_deref().unwrap_or("no row was held out");
        let held_out =
            tuned.held_out.as_ref().with_context(|| format!("--predictions: {cause}"))?;
        files.push(loaded.predictions(path, held_out.as_ref())?);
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
    print_beside(&[Some(output), job.predictions.as_ref(), job.report.as_ref()], &text)
}

/// The number of missing cells, if there are any, so that values which were lost show.
fn missing_cells(data: &Data<'_>) -> String {
    if !data.has_gaps() {
        return String::new();
    }
    let cells = data.y().row_iter().flat_map(|row| row.iter());
    format!(", {}", counted(cells.filter(|value| value.is_nan()).count(), "missing cell"))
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
