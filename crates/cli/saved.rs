//! A saved model, and what it needs of new rows.

use anyhow::{Context, Result};
use twolayer::files::{Expected, check_memory};
use twolayer::model::Novelty;
use twolayer::{Model, ModelFile, Table};

use super::order::check_order_for_lags;
use super::output::{row_labels, say};
use super::usage::misuse;

/// Refuses `--groups` for a model that has no use for them.
pub fn require_lags(model: &Model) -> Result<()> {
    match model.schema().lags() {
        Some(_) => Ok(()),
        None => misuse("--groups keeps lags within each group, but this model has no lags"),
    }
}

/// Checks that the model's lags will read the rows that they read in its fit.
pub fn check_runs(file: &ModelFile, table: &Table, runs: Option<&[usize]>) -> Result<()> {
    let Some(lags) = file.model.schema().lags() else { return Ok(()) };
    check_order_for_lags(table, lags, runs)?;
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
