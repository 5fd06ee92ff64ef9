//! `--known`, as `score` and `evaluate` take it.

use anyhow::{Result, anyhow};
use serde_json::Value;
use twolayer::KnownOutputs;
use twolayer::files::select_columns;
use twolayer::model::Worth;

/// The outputs that the option names, among those with these names.
pub fn known_outputs(wanted: &[String], names: &[String]) -> Result<Option<KnownOutputs>> {
    match (select_columns(names, wanted), wanted) {
        (_, []) => Ok(None),
        (Ok(columns), _) => Ok(Some(KnownOutputs::Columns(columns))),
        (_, [only]) if only.eq_ignore_ascii_case("half") => Ok(Some(KnownOutputs::Half)),
        (Err(fault), _) => {
            Err(anyhow!("--known takes \"half\", or columns of the table of outputs: {fault}"))
        }
    }
}

/// The JSON of a result if there is any, or else its text, with what known outputs are worth.
pub fn with_worth(
    json: Option<Value>,
    text: String,
    worth: Option<Worth>,
    names: &[String],
) -> String {
    match (json, worth) {
        (Some(mut json), Some(worth)) => {
            json["known"] = twolayer::text::worth_json(&worth);
            format!("{json:#}")
        }
        (Some(json), None) => format!("{json:#}"),
        (None, Some(worth)) => format!("{text}\n{}", twolayer::text::worth(&worth, names)),
        (None, None) => text,
    }
}
