//! A saved model, and what it needs of new rows.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use twolayer::files::{Expected, check_memory, side_file};
use twolayer::model::Novelty;
use twolayer::{Inputs, Model, ModelFile, Table};

use super::order::check_order_for_lags;
use super::output::{Wanted, check_outputs, row_labels, say};
use super::source::Reading;
use super::usage::misuse;

/// A model and rows for it, as `predict` and `transform` take them.
#[derive(clap::Args)]
pub struct NewRows {
    /// A model from `twolayer fit`
    model: PathBuf,
    /// The inputs. Columns are matched by name if both they and the model have names
    x: PathBuf,
    /// For a model with lags: a file or a column with each row's group
    #[arg(long, value_name = "FILE|COLUMN")]
    groups: Option<String>,
    #[command(flatten)]
    pub reading: Reading,
}

/// What [`NewRows`] name.
pub struct Loaded {
    pub file: ModelFile,
    pub table: Table,
    /// Every output of the rows, with NaN where it is not known.
    pub known: Option<Table>,
    runs: Option<Vec<usize>>,
}

impl NewRows {
    /// Checks the outputs, which must not replace these files or that of `known` outputs, and reads them all.
    pub fn load(&self, outputs: &[Wanted<'_>], known: Option<&Path>) -> Result<Loaded> {
        let side = Vec::from_iter(self.groups.as_deref());
        let inputs = [self.model.as_path(), &self.x].into_iter().chain(known);
        check_outputs(
            outputs,
            &Vec::from_iter(inputs.chain(side.iter().copied().filter_map(side_file))),
        )?;
        let file = ModelFile::load(&self.model)?;
        if self.groups.is_some() {
            require_lags(&file.model)?;
        }
        let (table, known) = self.reading.read_new_rows(&self.x, known, &file.model, &side)?;
        let groups = side
            .first()
            .map(|groups| table.keys(groups, "groups").context("--groups"))
            .transpose()?;
        let runs = groups.as_ref().map(twolayer::tuning::numbered);
        check_runs(&file, &table, known.as_ref(), runs.as_deref())?;
        Ok(Loaded { file, table, known, runs })
    }
}

impl Loaded {
    pub fn inputs(&self) -> Result<Inputs<'_>> {
        Ok(self.table.inputs_for(&self.file.model.features)?.with_runs(self.runs.as_deref()))
    }
}

/// Refuses `--groups` for a model that has no use for them.
pub fn require_lags(model: &Model) -> Result<()> {
    match model.schema().lags() {
        Some(_) => Ok(()),
        None => misuse("--groups keeps lags within each group, but this model has no lags"),
    }
}

/// Checks that the model's lags will read the rows that they read in its fit.
pub fn check_runs(
    file: &ModelFile,
    inputs: &Table,
    outputs: Option<&Table>,
    runs: Option<&[usize]>,
) -> Result<()> {
    let Some(lags) = file.model.schema().lags() else { return Ok(()) };
    check_order_for_lags(inputs, outputs, lags, runs)?;
    if file.record.had_groups() && runs.is_none() {
        say("note: without --groups, the lags treat all rows as one run");
    }
    Ok(())
}

/// The model's inputs and its outputs.
pub fn expected(model: &Model) -> [Expected<'_>; 2] {
    let schema = model.schema();
    [
        Expected { names: schema.input_names.as_deref(), count: model.features.n_inputs() },
        Expected { names: schema.output_names.as_deref(), count: model.n_outputs() },
    ]
}

/// The names of its categorical inputs.
pub fn categorical(model: &Model) -> Vec<String> {
    model
        .features
        .categories()
        .iter()
        .map(|category| model.schema().input_name(category.column))
        .collect()
}

/// Refuses rows whose predictions would not fit in memory.
pub fn check_room(model: &Model, n_rows: usize, has_intervals: bool) -> Result<()> {
    check_memory(model.memory_needed(n_rows, has_intervals))
        .with_context(|| format!("cannot hold the predictions of {n_rows} rows"))
}

/// Says how the rows of a table differ from the training rows.
pub fn warn_of_novelty(novelty: &Novelty, model: &Model, table: &Table, n_rows: usize) {
    for warning in novelty.warnings(n_rows, model.schema(), row_labels(table)) {
        say(&format!("warning: {warning}"));
    }
}
