//! Results as tables of text, and as JSON.

mod significance;

use serde_json::{Value, json};
use twolayer_model::{Scores, Spelling, Worth, counted, digits, printable};
use twolayer_tuning::{Evaluation, Folds, Score};

#[cfg(feature = "report")]
pub(crate) use self::significance::{findings, p_value, rank_in_words, strongest_first};
pub use self::significance::{significance, significance_json};

/// A table shows this many outputs; JSON has them all.
const SHOWN_OUTPUTS: usize = 30;

/// Rows of cells, with the first column set to the left and the others to the right.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).map(|width| width.min(60)).collect();
    let cell = |(column, text): (usize, &String)| match (column, widths[column]) {
        (0, width) => format!("{:<width$}", printable(text)),
        (_, width) => format!("  {:>width$}", printable(text)),
    };
    let line = |row: &Vec<String>| {
        row.iter().enumerate().map(cell).collect::<String>().trim_end().to_string() + "\n"
    };
    rows.iter().map(line).collect()
}

fn by_output(
    header: Vec<String>,
    names: &[String],
    cells: impl Fn(usize) -> Vec<String>,
) -> String {
    let rows = names
        .iter()
        .enumerate()
        .take(SHOWN_OUTPUTS)
        .map(|(j, name)| [vec![name.clone()], cells(j)].concat());
    let table = aligned(
        &[[vec!["output".into()], header].concat()].into_iter().chain(rows).collect::<Vec<_>>(),
    );
    match names.len().saturating_sub(SHOWN_OUTPUTS) {
        0 => table,
        more => format!("{table}… and {more} more\n"),
    }
}

fn r_squared(scores: &Scores, j: usize) -> String {
    scores.r2[j].map_or(if scores.n[j] > 0 { "constant" } else { "no values" }.into(), |r2| {
        format!("{r2:.3}")
    })
}

/// The scores of a test set.
pub fn scores(scores: &Scores, names: &[String]) -> String {
    let cells = |j: usize| {
        let sizes = [&scores.rmse, &scores.bias, &scores.correlation, &scores.rpd]
            .map(|values| values[j].map_or(String::new(), digits));
        [r_squared(scores, j)].into_iter().chain(sizes).chain([scores.n[j].to_string()]).collect()
    };
    let table = by_output(
        ["R²", "RMSE", "bias", "correlation", "RPD", "n"].map(String::from).to_vec(),
        names,
        cells,
    );
    let mean = scores
        .mean_r2()
        .filter(|_| names.len() > 1)
        .map(|r2| format!("R² = {r2:.3}, averaged over the outputs. "));
    format!("{table}{}Bias is predicted minus observed.\n", mean.unwrap_or_default())
}

/// The same, as `score --json` prints them.
pub fn scores_json(scores: &Scores, names: &[String]) -> Value {
    let mut all = json!(scores);
    (all["outputs"], all["mean_r2"]) = (json!(names), json!(scores.mean_r2()));
    all
}

/// What knowing some outputs is worth for the others.
pub fn worth(worth: &Worth, names: &[String]) -> String {
    let asked = Vec::from_iter((0..names.len()).filter(|&j| worth.alone.n[j] > 0));
    let cells = |k: usize| {
        [&worth.alone, &worth.informed].map(|scores| r_squared(scores, asked[k])).to_vec()
    };
    let table = by_output(
        vec!["R² from the inputs".into(), "with the known outputs".into()],
        &Vec::from_iter(asked.iter().map(|&j| names[j].clone())),
        cells,
    );
    let means = worth.alone.mean_r2().zip(worth.informed.mean_r2()).zip(worth.error_ratio());
    table
        + &means.map_or(String::new(), |((alone, informed), ratio)| {
            format!("Known outputs take the others' mean R² from {alone:.3} to {informed:.3}, which leaves {ratio:.2} of their error.\n")
        })
}

/// The same, as the entry `known` of `--json`.
pub fn worth_json(worth: &Worth) -> Value {
    json!({
        "mean_r2_alone": worth.alone.mean_r2(),
        "mean_r2": worth.informed.mean_r2(),
        "error_ratio": worth.error_ratio(),
        "r2_alone": worth.alone.r2,
        "r2": worth.informed.r2,
    })
}

/// The rows that an evaluation's scores cover: "120 rows", or "118 of 120 rows".
pub(crate) fn rows_scored(evaluation: &Evaluation) -> String {
    let all = counted(evaluation.predictions.nrows(), "row");
    match evaluation.rows_scored < evaluation.predictions.nrows() {
        true => format!("{} of {all}", evaluation.rows_scored),
        false => all,
    }
}

/// The methods side by side, and the chosen one's score on each output.
pub fn evaluation(evaluation: &Evaluation, folds: &Folds) -> String {
    evaluation_spelled(evaluation, folds, Spelling::Command)
}

/// [`evaluation`], with its advice as this front end spells it.
pub fn evaluation_spelled(evaluation: &Evaluation, folds: &Folds, spelling: Spelling) -> String {
    let Evaluation { methods, scores, block_shares, .. } = evaluation;
    let chosen = &methods[0];
    let row = |(k, score): (usize, &Score)| {
        let against = format!(
            "{:+.4} ± {:.4}",
            chosen.relative_error - score.relative_error,
            score.paired_stderr
        );
        let r2 = format!("{:.4} ± {:.4}", 1.0 - score.relative_error, score.stderr);
        [score.name.clone(), r2].into_iter().chain((k > 0).then_some(against)).collect()
    };
    let header = vec!["method".into(), "mean R²".into(), format!("against {}", chosen.name)];
    let comparison = match scores.mean_r2() {
        None => "Every output is constant, so there is nothing to compare.\n".into(),
        Some(_) => {
            aligned(
                &[header]
                    .into_iter()
                    .chain(methods.iter().enumerate().map(row))
                    .collect::<Vec<_>>(),
            ) + "± is one standard error; differences are paired.\n"
                + &evaluation
                    .apart
                    .as_ref()
                    .map_or(String::new(), |apart| format!("{}\n", apart.describe(spelling)))
        }
    };
    let header = [format!("R² of {}", chosen.name), "RMSE".into()]
        .into_iter()
        .chain(block_shares.iter().map(|block| block.0.clone()));
    let cells = |j: usize| {
        let shares = block_shares.iter().map(|block| format!("{:.3}", block.1[j]));
        [r_squared(scores, j), digits(chosen.rmse[j])].into_iter().chain(shares).collect()
    };
    let means = block_shares.iter().map(|(name, shares)| {
        format!("{} {:.3}", printable(name), shares.iter().sum::<f64>() / shares.len() as f64)
    });
    let means = means.collect::<Vec<_>>().join(", ");
    format!(
        "Nested cross-validation of {}: {}\n{}\n{comparison}\n{}{}",
        rows_scored(evaluation),
        folds.how(),
        folds.reason().map_or(String::new(), |reason| format!("Folds: {reason}\n")),
        by_output(header.collect(), &evaluation.typical.output_names(), cells),
        if means.is_empty() {
            means
        } else {
            format!("The blocks' shares add up to R². Their means: {means}\n")
        },
    )
}

/// All of it, as `evaluate --json` prints it.
pub fn evaluation_json(evaluation: &Evaluation, folds: &Folds, seed: u64) -> Value {
    let chosen = &evaluation.methods[0];
    let method = |score: &Score| {
        json!({
            "method": score.name,
            "relative_error": score.relative_error,
            "stderr": score.stderr,
            "difference": score.relative_error - chosen.relative_error,
            "difference_stderr": score.paired_stderr,
            "r2": score.r_squared,
            "rmse": score.rmse,
        })
    };
    json!({
        "method": chosen.name,
        "n_samples": evaluation.predictions.nrows(),
        "folds": folds.per_repeat(),
        "repeats": folds.count() / folds.per_repeat(),
        "split": folds.split_name(),
        "grouped": folds.groups().is_some(),
        "reason": folds.reason(),
        "apart": evaluation.apart,
        "rows_scored": evaluation.rows_scored,
        "seed": seed,
        "outputs": evaluation.typical.output_names(),
        "methods": evaluation.methods.iter().map(method).collect::<Value>(),
        "blocks": evaluation.block_shares.iter().map(|(name, own)| json!({"name": name, "r2": own})).collect::<Value>(),
        "wild_rows": evaluation.wild_rows,
        "notes": evaluation.notes,
    })
}
