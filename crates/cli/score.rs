//! `twolayer score`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use twolayer::ModelFile;
use twolayer::files::side_file;
use twolayer::report::Report;

use super::known::{known_outputs, with_worth};
use super::output::{REPORT_FORMATS, check_outputs, print_beside, row_labels, text_file};
use super::saved;
use super::source::Source;

#[derive(clap::Args)]
pub struct Options {
    /// A model from `twolayer fit`
    model: PathBuf,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Write a page with charts to an .html file
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
    /// For a model with lags: a file or a column with each row's group
    #[arg(long, value_name = "FILE|COLUMN")]
    groups: Option<String>,
    /// A file or a column with each row's weight
    #[arg(long, value_name = "FILE|COLUMN")]
    weights: Option<String>,
    /// Also say what it is worth to know these outputs of a new row, or a random "half" of them
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    known: Vec<String>,
    #[command(flatten)]
    source: Source,
}

pub fn run(
    Options { model, json, report, groups, weights, known, source }: &Options,
    typed: &str,
) -> Result<()> {
    let side: Vec<&str> = [groups, weights].into_iter().flatten().map(String::as_str).collect();
    let inputs: Vec<&Path> = source
        .paths()
        .into_iter()
        .chain([model.as_path()])
        .chain(side.iter().copied().filter_map(side_file))
        .collect();
    check_outputs(&[(report.as_deref(), &REPORT_FORMATS)], &inputs)?;
    let file = ModelFile::load(model)?;
    let model = &file.model;
    // A report also shows the errors by group.
    if groups.is_some() && report.is_none() {
        saved::require_lags(model)?;
    }
    let dataset = source.read_for_model(model, &side)?;
    let groups = groups
        .as_ref()
        .map(|source| dataset.keys(source, "groups").context("--groups"))
        .transpose()?;
    let weights = weights
        .as_ref()
        .map(|source| dataset.numbers(source, "weights").context("--weights"))
        .transpose()?;
    let (runs, names) = (groups.as_ref().map(twolayer::tuning::numbered), model.output_names());
    saved::check_runs(&file, &dataset.x, Some(&dataset.y), runs.as_deref())?;
    let schema = twolayer::Schema::default().with_names(None, Some(names.clone()));
    let data = twolayer::Data::new(
        dataset.x.inputs_for(&model.features)?.with_runs(runs.as_deref()),
        dataset.y.outputs()?,
    )?;
    let data = data.with_weights(weights.as_deref())?.with_schema(schema)?;
    let n_rows = data.y().nrows();
    saved::check_room(model, n_rows, false)?;
    let (scores, predictions) = model.score(&data)?;
    let worth =
        known_outputs(known, &names)?.map(|known| model.worth(&data, &known)).transpose()?;
    saved::warn_of_novelty(&model.novelty(data.inputs())?, model, &dataset.x, n_rows);
    if let Some(path) = report {
        let labels = row_labels(&dataset.x);
        let page = Report { data: &data, labels, groups: groups.as_deref(), command: typed };
        text_file(path, &page.of_score((model, &file.record), (&scores, &predictions))?)?
            .commit()?;
    }
    let json = json.then(|| twolayer::text::scores_json(&scores, &names));
    let text = with_worth(json, twolayer::text::scores(&scores, &names), worth, &names);
    print_beside(&[report.as_ref()], &text)
}
