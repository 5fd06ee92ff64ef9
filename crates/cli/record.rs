//! The record of a fit, which the model file keeps: as JSON, and in words.

use serde_json::{Value, json};
use twolayer::tuning::{Choice, Tuned, Tuner};

use crate::output::{counted, digits, printable};

/// Below this many rows, a held-out error is itself mostly noise.
const FEW_ROWS: u64 = 30;
/// On noise, and below this many rows, auto's R² is over 0.01 too high. At the R² of the problems
/// with signal in `docs/auto.md`, it is not.
const FLATTERED_ROWS: u64 = 200;
const FLATTERED_R_SQUARED: f64 = 0.4;
/// A smaller gain over ridge is not worth claiming.
const LEAST_GAIN: f64 = 0.002;

pub fn record(
    tuner: &Tuner,
    tuned: &Tuned,
    n_samples: usize,
    (split, grouped): (&str, bool),
) -> Value {
    let mut record = json!({
        "method": tuner.method.name(),
        "n_samples": n_samples,
        "n_features": tuned.model.n_features(),
        "n_outputs": tuned.model.n_outputs(),
        "intercept": tuner.preprocessing.intercept,
        "seed": tuner.seed,
    });
    let scale = tuner.preprocessing.scale;
    let settings = match &tuned.choice {
        Choice::Auto { shares, gain_over_ridge, gain_stderr } => {
            let shares = shares
                .iter()
                .map(|s| json!({"name": s.name, "weight": s.weight, "description": s.description}));
            json!({"blend": shares.collect::<Value>(), "gain_over_ridge": gain_over_ridge, "gain_stderr": gain_stderr})
        }
        Choice::Ridge { penalty, leave_one_out } => {
            json!({"scale": scale, "lambda": penalty, "loo_mse": leave_one_out})
        }
        Choice::ReducedRank { penalty, n_hidden } => {
            json!({"scale": scale, "lambda": penalty, "rank": n_hidden})
        }
        Choice::Criterion { penalty, noise_variance, steps, criterion } => {
            json!({"scale": scale, "lambda": penalty, "noise_variance": noise_variance, "steps": steps, "criterion": criterion})
        }
        Choice::Mean => json!({}),
    };
    settings.as_object().into_iter().flatten().for_each(|(key, value)| record[key] = value.clone());
    record["validation"] = json!(tuned.validation.map(|validation| json!({
        "mse": validation.mean_squared_error,
        "baseline_mse": validation.baseline,
        "r2": validation.r_squared(),
        "standardised": matches!(tuned.choice, Choice::Auto { .. }),
        "outputs": validation.outputs,
        "folds": validation.folds,
        "split": split,
        "grouped": grouped,
        "chose_settings": validation.chose_settings,
    })));
    record
}

/// Lines that each start with a heading of ten columns.
pub fn describe(record: &Value) -> String {
    let text = |value: &Value| printable(value.as_str().unwrap_or("unknown"));
    let mut method = vec![text(&record["method"])];
    let settings = [
        ("rank", "rank "),
        ("lambda", "λ = "),
        ("noise_variance", "noise variance "),
        ("steps", "Langevin steps "),
    ];
    method.extend(
        settings
            .into_iter()
            .filter_map(|(key, words)| Some(format!("{words}{}", digits(record[key].as_f64()?)))),
    );
    method.extend((record["scale"] == true).then(|| "inputs scaled".into()));
    method.extend((record["intercept"] == false).then(|| "no intercept".into()));
    let mut lines = vec![format!("Method    {}", method.join(", "))];
    for (index, share) in record["blend"].as_array().into_iter().flatten().enumerate() {
        let (heading, percent) = (
            if index == 0 { "Blend" } else { "" },
            100.0 * share["weight"].as_f64().unwrap_or(0.0),
        );
        lines.push(format!("{heading:<10}{percent:>3.0}%  {}", text(&share["description"])));
    }
    lines.extend(gain(record).map(|gain| format!("Gain      {gain}")));
    lines.extend(
        held_out(record)
            .into_iter()
            .enumerate()
            .map(|(i, line)| format!("{:<10}{line}", if i == 0 { "Held out" } else { "" })),
    );
    lines.join("\n") + "\n"
}

fn gain(record: &Value) -> Option<String> {
    let gain = record["gain_over_ridge"].as_f64()?;
    if gain < LEAST_GAIN {
        let sharing =
            if record["n_outputs"] == 1 { "" } else { "sharing across outputs did not help, and " };
        return Some(format!("none: {sharing}ridge does as well"));
    }
    if record["n_samples"].as_u64() < Some(FEW_ROWS) {
        return Some("too few rows to tell".into());
    }
    let stderr = record["gain_stderr"].as_f64();
    Some(format!(
        "{:.1}%{} less held-out error than ridge{}",
        100.0 * gain,
        stderr.map_or(String::new(), |stderr| format!(" ± {:.1}%", 100.0 * stderr)),
        if stderr > Some(gain / 2.0) { ", which could be chance" } else { "" }
    ))
}

fn held_out(record: &Value) -> Vec<String> {
    let validation = &record["validation"];
    let Some(error) = validation["mse"].as_f64() else {
        return vec!["too few rows to validate".into()];
    };
    let split = validation["split"].as_str().unwrap_or_default().replace("blocks", "consecutive");
    let mut how = validation["folds"]
        .as_u64()
        .map_or("leave-one-out".into(), |folds| format!("{folds} {} folds", printable(&split)));
    if validation["grouped"] == true {
        how += " of whole groups";
    }
    let name = if record["intercept"] == false { "R² about zero" } else { "R²" };
    let sampled = validation["outputs"].as_u64().filter(|&count| record["n_outputs"] != count);
    let outputs = sampled.map_or("the outputs".into(), |count| format!("{count} of the outputs"));
    let mut lines = vec![match validation["r2"].as_f64() {
        None => "every output is constant".into(),
        Some(r2) if validation["standardised"] == true => {
            format!("{name} = {r2:.3}, averaged over {outputs}, by {how}")
        }
        Some(r2) => {
            format!(
                "{name} = {r2:.3} and RMSE = {}, over all cells, by {how}",
                digits(error.sqrt())
            )
        }
    }];
    if validation["chose_settings"] == true {
        lines.push(
            "slightly optimistic, since these rows chose the settings; `twolayer evaluate` is not"
                .into(),
        );
    }
    if let Some(rows) = record["n_samples"].as_u64().filter(|&rows| rows < FEW_ROWS) {
        lines.push(format!(
            "{} are too few to validate well, so this may be far too high",
            counted(rows, "row")
        ));
    } else if record["blend"].is_array()
        && record["n_samples"].as_u64() < Some(FLATTERED_ROWS)
        && validation["r2"].as_f64().is_some_and(|r2| r2 < FLATTERED_R_SQUARED)
    {
        lines.push("with so few rows and little signal, this can be about 0.02 too high".into());
    }
    lines
}
