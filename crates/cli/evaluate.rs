//! `twolayer evaluate`.

use std::path::PathBuf;

use anyhow::Result;
use twolayer::Method;
use twolayer::files::OutputFile;

use super::job::{Job, SplitName};
use super::known::{known_outputs, with_worth};
use super::output::{MATRIX_FORMATS, Spinner, print_beside, say_each_note, text_file};
use super::usage::misuse;

#[derive(clap::Args)]
pub struct Options {
    /// How often to deal random folds afresh
    #[arg(long, value_name = "R", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    #[arg(conflicts_with = "fold_ids")]
    repeats: u32,
    /// What to compare with: any of ridge, reduced-rank, pls, pcr and mean, or none [default: all]
    #[arg(long, value_name = "LIST", value_delimiter = ',')]
    baselines: Vec<String>,
    /// Also say what it is worth to know these outputs of a new row, or a random "half" of them
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    known: Vec<String>,
    /// Write each row's held-out prediction to a .csv or .npy file
    #[arg(long, value_name = "FILE")]
    predictions: Option<PathBuf>,
    #[command(flatten)]
    job: Job,
}

pub fn run(
    Options { repeats, baselines, known, predictions, job }: &Options,
    typed: &str,
) -> Result<()> {
    if *repeats > 1 && job.rows.split.is_some_and(|split| split != SplitName::Random) {
        return misuse("--repeats needs --split random; ordered folds do not vary");
    }
    let baselines = match Method::baselines(baselines) {
        _ if baselines.is_empty() => Method::BASELINES.to_vec(),
        Ok(named) => named,
        Err(error) => return misuse(error.to_string()),
    };
    let (loaded, repeats) =
        (job.load(&[(predictions.as_deref(), &MATRIX_FORMATS)])?, *repeats as usize);
    // Folds run side by side if they can, and one alone still holds its baselines.
    let fits = if rayon::current_num_threads() > 1 { 2.0 } else { 1.5 };
    // Each method keeps its predictions of every repeat.
    let (data, tuner) =
        (job.data(&loaded, (fits, (1 + baselines.len()) * repeats))?, &loaded.tuner);
    let folds = tuner.folds(&data, job.rows.folds.unwrap_or(5) as usize, repeats)?;
    let names = Vec::from_iter((0..data.y().ncols()).map(|j| data.schema().output_name(j)));
    let known = known_outputs(known, &names)?;
    let worth = known
        .map(|known| tuner.evaluate_known(&data, &folds, &known, &Spinner::new().monitor()))
        .transpose()?;
    let evaluation =
        tuner.evaluate_against(&data, &folds, &baselines, &Spinner::new().monitor())?;
    say_each_note(&evaluation.notes);
    let tables =
        predictions.iter().map(|path| loaded.predictions(path, evaluation.predictions.as_ref()));
    let report = job.report.iter().map(|path| {
        text_file(path, &loaded.report(&data, typed).of_evaluation(&evaluation, &folds))
    });
    tables
        .chain(report)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .try_for_each(OutputFile::commit)?;
    let json = job.json.then(|| twolayer::text::evaluation_json(&evaluation, &folds, tuner.seed));
    let text = with_worth(json, twolayer::text::evaluation(&evaluation, &folds), worth, &names);
    print_beside(&[predictions.as_ref(), job.report.as_ref()], &text)
}
