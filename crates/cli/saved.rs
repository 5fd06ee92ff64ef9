//! A saved model, and what it needs of new rows.

use anyhow::Result;
use twolayer::files::Expected;
use twolayer::{Inputs, Model, ModelFile, Table};

use super::order::check_order_for_lags;
use super::output::say;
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
    let validation = file.record.validation.as_ref();
    let was_grouped = validation.is_some_and(|folds| folds.grouped && folds.reason.is_none());
    if was_grouped && runs.is_none() {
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

/// Says which rows are unlike the training rows.
pub fn warn_of_outside(model: &Model, inputs: Inputs<'_>) -> Result<()> {
    if let Some(found) = model.outside(inputs)? {
        say(&format!("warning: {}", found.describe(inputs.x.nrows(), model.schema())));
    }
    Ok(())
}
