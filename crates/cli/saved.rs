//! A saved model, and what it needs of new rows.

use std::path::Path;

use anyhow::Result;
use twolayer::files::Expected;
use twolayer::{Inputs, Model, ModelFile};

use super::output::say;
use super::usage::misuse;

/// Loads a model that is to read rows with or without groups.
pub fn load(path: &Path, grouped: bool) -> Result<ModelFile> {
    let file = ModelFile::load(path)?;
    let was_grouped =
        file.record.validation.as_ref().is_some_and(|own| own.grouped && own.reason.is_none());
    match file.model.schema().lags() {
        None if grouped => {
            return misuse("--groups keeps lags within each group, but this model has no lags");
        }
        Some(_) if was_grouped && !grouped => {
            say("note: without --groups, the lags treat all rows as one run")
        }
        _ => {}
    }
    Ok(file)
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
