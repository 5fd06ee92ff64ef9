//! `twolayer fit`.

use std::path::PathBuf;

use anyhow::Result;
use twolayer::files::{ModelFile, OutputFile, Table};
use twolayer::spectral::Standard;

use crate::job::Job;
use crate::output::{counted, print, printable, progress};
use crate::record::{describe, record};

#[derive(clap::Args)]
pub struct Options {
    /// The model file to write
    #[arg(short, long, value_name = "MODEL")]
    output: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    job: Job,
}

pub fn run(Options { output, json, job }: &Options) -> Result<()> {
    OutputFile::check(output, &job.inputs())?;
    let (data, tuner) = job.load(1)?;
    let (x, y) = (data.x.values()?, data.y.values()?);
    let spinner = progress("{spinner} {msg}, {elapsed}");
    let tuned = tuner.fit_with_progress(x, y, &|stage| spinner.set_message(stage.to_string()))?;
    let file = ModelFile {
        fit: record(&tuner, &tuned, x.nrows(), job.split()),
        model: tuned.model,
        input_names: data.x.names().map(<[String]>::to_vec),
        output_names: data.y.names().map(<[String]>::to_vec),
        input_spreads: Standard::new(x, true).spreads,
        output_spreads: Standard::new(y, true).spreads,
    };
    spinner.set_message("saving");
    file.save(output)?;
    drop(spinner);
    if *json {
        return print(&format!("{:#}", file.fit));
    }
    let labelled = if data.x.labels().is_some() { " labelled" } else { "" };
    print(&format!(
        "Read      {}{labelled} rows, {}, {}\n{}Saved     {}",
        x.nrows(),
        columns(&data.x, x.ncols(), "input"),
        columns(&data.y, y.ncols(), "output"),
        describe(&file.fit),
        output.display()
    ))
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
