//! `twolayer significance`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use twolayer::assess::q_values;
use twolayer::faer::Mat;
use twolayer::files::{Labels, OutputFile, check_memory};
use twolayer::{Data, Significance, Tuner};

use super::job::Job;
use super::output::{MATRIX_FORMATS, Spinner, matrix_file, print_beside, say_each_note, text_file};
use super::usage::{finite, misuse};

#[derive(clap::Args)]
pub struct Options {
    /// Write each output's p-value and q-value, and its p-value for each block, to a .csv or .npy file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Write each input's p-value and q-value likewise
    #[arg(long, value_name = "FILE")]
    inputs: Option<PathBuf>,
    /// Fit the method, and write the standard error of each coefficient likewise
    #[arg(long, value_name = "FILE")]
    stderrs: Option<PathBuf>,
    /// The level at which factors and discoveries are counted
    #[arg(long, value_name = "LEVEL", default_value_t = 0.05, value_parser = finite)]
    level: f64,
    #[command(flatten)]
    job: Job,
}

pub fn run(Options { output, inputs, stderrs, level, job }: &Options, typed: &str) -> Result<()> {
    Significance::at(*level).map(drop).or_else(|error| misuse(error.to_string()))?;
    let mut loaded =
        job.load(&[output, inputs, stderrs].map(|path| (path.as_deref(), &MATRIX_FORMATS[..])))?;
    loaded.tuner.resampling =
        loaded.tuner.resampling.with_folds(job.rows.folds.map(|count| count as usize));
    let needs_fit = stderrs.is_some() || job.report.is_some();
    let data = job.data(&loaded, (f64::from(needs_fit), usize::from(needs_fit)))?;
    check_memory(Tuner::memory_for_tests(&data)).context("cannot test so many rows and columns")?;
    let spinner = Spinner::new();
    let found = loaded.tuner.significance(&data, *level, &spinner.monitor())?;
    let mut files = Vec::new();
    files.extend(output.as_deref().map(|path| outputs_file(path, &found, &data)).transpose()?);
    files.extend(inputs.as_deref().map(|path| inputs_file(path, &found, &data)).transpose()?);
    if needs_fit {
        let (tuned, fitted) = loaded.tuner.fit_beside_tests(&data, &spinner.monitor())?;
        if let Some(path) = stderrs {
            let values = tuned
                .coefficient_stderrs(&fitted, &spinner.monitor())?
                .context("--stderrs: there are too few rows for folds")?;
            let labels = Labels { heading: "input".into(), values: tuned.model.features.names() };
            files.push(matrix_file(
                path,
                &tuned.model.output_names(),
                Some(&labels),
                values.as_ref(),
            )?);
        }
        if let Some(path) = &job.report {
            files.push(text_file(
                path,
                &loaded.report(&fitted, typed).of_significance(
                    &found,
                    &tuned,
                    &spinner.monitor(),
                )?,
            )?);
        }
    }
    drop(spinner);
    say_each_note(&found.notes);
    files.into_iter().try_for_each(OutputFile::commit)?;
    let sizes = [data.inputs().x.ncols(), data.y().ncols()];
    let text = match job.json {
        true => format!("{:#}", twolayer::text::significance_json(&found, data.schema(), sizes)),
        false => twolayer::text::significance(&found, data.schema()),
    };
    print_beside(&[output.as_ref(), inputs.as_ref(), stderrs.as_ref(), job.report.as_ref()], &text)
}

fn outputs_file(path: &Path, found: &Significance, data: &Data<'_>) -> Result<OutputFile> {
    let p_values = found
        .outputs
        .clone()
        .context("no test was run")?
        .context("the outputs cannot be tested")?;
    let untested = || vec![f64::NAN; p_values.len()];
    let blocks = found.blocks.iter().flatten();
    let more = Vec::from_iter(blocks.map(|(name, tested)| {
        (format!("p_{name}"), tested.clone().unwrap_or_else(|_| untested()))
    }));
    let names = (0..p_values.len()).map(|j| data.schema().output_name(j)).collect();
    p_values_file(path, Labels { heading: "output".into(), values: names }, p_values, more)
}

fn inputs_file(path: &Path, found: &Significance, data: &Data<'_>) -> Result<OutputFile> {
    let p_values =
        found.inputs.clone().context("no test was run")?.context("the inputs cannot be tested")?;
    let names = (0..p_values.len()).map(|j| data.schema().input_name(j)).collect();
    p_values_file(path, Labels { heading: "input".into(), values: names }, p_values, Vec::new())
}

fn p_values_file(
    path: &Path,
    labels: Labels,
    p_values: Vec<f64>,
    more: Vec<(String, Vec<f64>)>,
) -> Result<OutputFile> {
    let first = [("p".into(), p_values.clone()), ("q".into(), q_values(&p_values))];
    let (names, columns): (Vec<String>, Vec<_>) = first.into_iter().chain(more).unzip();
    matrix_file(
        path,
        &names,
        Some(&labels),
        Mat::from_fn(p_values.len(), names.len(), |i, k| columns[k][i]).as_ref(),
    )
}
