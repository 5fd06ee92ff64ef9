//! `twolayer evaluate`.

use anyhow::Result;
use serde_json::{Value, json};
use twolayer::tuning::{Method, Score};

use crate::arguments::misuse;
use crate::job::Job;
use crate::output::{aligned, counted, digits, names_or_numbered, print, progress};

/// The table shows this many outputs; JSON has them all.
const SHOWN_OUTPUTS: usize = 30;

#[derive(clap::Args)]
pub struct Options {
    /// The number of outer folds
    #[arg(long, value_name = "K", default_value_t = 5, value_parser = clap::value_parser!(u32).range(2..))]
    folds: u32,
    /// How often to deal random folds afresh
    #[arg(long, value_name = "R", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=1000))]
    repeats: u32,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    job: Job,
}

pub fn run(&Options { folds, repeats, json, ref job }: &Options) -> Result<()> {
    if repeats > 1 && job.split().0 != "random" {
        return misuse("--repeats needs --split random; ordered folds do not vary");
    }
    let (data, tuner) = job.load(2)?;
    let (x, y) = (data.x.values()?, data.y.values()?);
    let bar = progress("{bar:30} {pos}/{len} fits, {elapsed}");
    let scores = tuner.evaluate(x, y, folds as usize, repeats as usize, &|total| {
        bar.set_length(total as u64);
        bar.inc(1);
    })?;
    drop(bar);
    let (names, (split, grouped)) =
        (names_or_numbered(data.y.names(), 'y', y.ncols()), job.split());
    if json {
        let methods: Value =
            scores.iter().map(|score| score_record(score, &scores[0], &tuner.method)).collect();
        return print(&format!(
            "{:#}",
            json!({
                "method": tuner.method.name(),
                "n_samples": x.nrows(),
                "folds": folds,
                "repeats": repeats,
                "split": split,
                "grouped": grouped,
                "seed": tuner.seed,
                "outputs": names,
                "methods": methods,
            })
        ));
    }
    print(&format!(
        "Nested cross-validation of {}: {folds} folds ({split}{}), {}\n\n{}\n{}",
        counted(x.nrows(), "row"),
        if grouped { ", whole groups" } else { "" },
        counted(repeats, "repeat"),
        comparison(&scores),
        by_output(&scores[0], &names),
    ))
}

/// A baseline that shares the chosen method's name differs from it by being tuned.
fn name(score: &Score, chosen: &Method) -> String {
    let twin = score.method != *chosen && score.method.name() == chosen.name();
    format!("{}{}", score.method.name(), if twin { "-tuned" } else { "" })
}

fn score_record(score: &Score, first: &Score, chosen: &Method) -> Value {
    json!({
        "method": name(score, chosen),
        "relative_error": score.relative_error,
        "stderr": score.stderr,
        "difference": score.relative_error - first.relative_error,
        "difference_stderr": score.paired_stderr,
        "r2": score.r_squared,
        "rmse": score.rmse,
    })
}

fn comparison(scores: &[Score]) -> String {
    let chosen = &scores[0];
    if chosen.r_squared.iter().all(Option::is_none) {
        return "Every output is constant, so there is nothing to compare.\n".into();
    }
    let mut rows =
        vec![vec!["method".into(), "mean R²".into(), format!("against {}", chosen.method.name())]];
    for (index, score) in scores.iter().enumerate() {
        let mut row = vec![
            name(score, &chosen.method),
            format!("{:.4} ± {:.4}", 1.0 - score.relative_error, score.stderr),
        ];
        row.extend((index > 0).then(|| {
            format!(
                "{:+.4} ± {:.4}",
                chosen.relative_error - score.relative_error,
                score.paired_stderr
            )
        }));
        rows.push(row);
    }
    aligned(&rows) + "± is one standard error; differences are paired.\n"
}

fn by_output(score: &Score, names: &[String]) -> String {
    let mut rows =
        vec![vec!["output".into(), format!("R² of {}", score.method.name()), "RMSE".into()]];
    for ((name, r_squared), &rmse) in
        names.iter().zip(&score.r_squared).zip(&score.rmse).take(SHOWN_OUTPUTS)
    {
        rows.push(vec![
            name.clone(),
            r_squared.map_or("constant".into(), |r2| format!("{r2:.3}")),
            digits(rmse),
        ]);
    }
    match names.len().saturating_sub(SHOWN_OUTPUTS) {
        0 => aligned(&rows),
        more => format!("{}… and {more} more; --json lists them all\n", aligned(&rows)),
    }
}
