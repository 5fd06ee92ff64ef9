//! `twolayer evaluate`.

use anyhow::Result;
use twolayer::Method;
use twolayer::files::OutputFile;

use super::job::{Job, SplitName};
use super::output::{Spinner, print_beside, say_each_note, text_file};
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
    #[command(flatten)]
    job: Job,
}

pub fn run(Options { repeats, baselines, job }: &Options, typed: &str) -> Result<()> {
    if *repeats > 1 && job.rows.split.is_some_and(|split| split != SplitName::Random) {
        return misuse("--repeats needs --split random; ordered folds do not vary");
    }
    let baselines = match Method::baselines(baselines) {
        _ if baselines.is_empty() => Method::BASELINES.to_vec(),
        Ok(named) => named,
        Err(error) => return misuse(error.to_string()),
    };
    let (loaded, repeats) = (job.load(None)?, *repeats as usize);
    // Each method keeps its predictions of every repeat.
    let (data, tuner) = (job.data(&loaded, [2, (1 + baselines.len()) * repeats])?, &loaded.tuner);
    let folds = tuner.folds(&data, job.rows.folds.unwrap_or(5) as usize, repeats)?;
    let evaluation =
        tuner.evaluate_against(&data, &folds, &baselines, &Spinner::new().monitor())?;
    say_each_note(&evaluation.notes);
    let predictions = job
        .predictions
        .iter()
        .map(|path| loaded.predictions(path, evaluation.predictions.as_ref()));
    let report = job.report.iter().map(|path| {
        text_file(path, &loaded.report(&data, typed).of_evaluation(&evaluation, &folds))
    });
    predictions
        .chain(report)
        .collect::<Result<Vec<_>>>()?
        .into_iter()
        .try_for_each(OutputFile::commit)?;
    let text = match job.json {
        true => format!("{:#}", twolayer::text::evaluation_json(&evaluation, &folds, tuner.seed)),
        false => twolayer::text::evaluation(&evaluation, &folds),
    };
    print_beside(&[job.predictions.as_ref(), job.report.as_ref()], &text)
}
