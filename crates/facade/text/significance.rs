//! The results of the tests.

use serde_json::{Map, Value, json};
use twolayer_assess::{RankTest, Tested, q_values};
use twolayer_model::{Schema, counted, printable};
use twolayer_tuning::Significance;

use super::aligned;

/// A table shows so many outputs or inputs, and the p-values of so many factors that do not pass.
const SHOWN: usize = 10;
const FAILED_FACTORS: usize = 1;

/// A p-value to two digits.
pub(crate) fn p_value(p: f64) -> String {
    match p {
        _ if p.is_nan() => "untested".into(),
        _ if p < 1e-99 => "<1e-99".into(),
        _ if p < 1e-3 => format!("{p:.1e}"),
        _ => format!(
            "{p:.*}",
            if p < 0.01 {
                4
            } else if p < 0.1 {
                3
            } else {
                2
            }
        ),
    }
}

/// The positions of the p-values, from the least, without any that is NaN.
pub(crate) fn strongest_first(p_values: &[f64]) -> Vec<usize> {
    let mut order = Vec::from_iter((0..p_values.len()).filter(|&j| !p_values[j].is_nan()));
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    order
}

/// The rank at a level, with its evidence.
pub(crate) fn rank_in_words(tested: &Tested<RankTest>, level: f64) -> String {
    let test = match tested {
        Ok(test) if test.p_values.is_empty() => return format!("0, since {}", test.method),
        Ok(test) => test,
        Err(reason) => return format!("not tested: {reason}"),
    };
    let (rank, p_values) = (test.rank(level), &test.p_values);
    let last = p_values.len().min(rank + FAILED_FACTORS);
    let first = last.saturating_sub(SHOWN);
    format!(
        "{rank}{}, by {}; p = {} for {}",
        if rank == p_values.len() && !test.is_complete { " or more" } else { "" },
        test.method,
        Vec::from_iter(p_values[first..last].iter().map(|&p| p_value(p))).join(", "),
        if last == 1 { "factor 1".into() } else { format!("factors {} to {last}", first + 1) },
    )
}

/// What each test that was run finds, under a heading.
pub(crate) fn findings(found: &Significance) -> Vec<(&'static str, String)> {
    let discovered = |tested: &Tested<Vec<f64>>, noun: &str| match tested {
        Ok(p_values) => {
            let count = strongest_first(p_values).len();
            format!(
                "{} of {} at q ≤ {}",
                found.discoveries(p_values).len(),
                counted(count, noun),
                found.level
            )
        }
        Err(reason) => format!("not tested: {reason}"),
    };
    let units = found
        .units
        .iter()
        .flatten()
        .map(|units| ("Units", format!("{units}, taken as independent")));
    let rank = found.rank.iter().map(|rank| ("Rank", rank_in_words(rank, found.level)));
    let outputs = found.outputs.iter().map(|tested| ("Outputs", discovered(tested, "output")));
    let blocks = found.blocks.iter().flatten().map(|(name, tested)| {
        ("Block", format!("{}: {}", printable(name), discovered(tested, "output")))
    });
    let inputs = found.inputs.iter().map(|tested| ("Inputs", discovered(tested, "input")));
    units.chain(rank).chain(outputs).chain(blocks).chain(inputs).collect()
}

/// The findings, and the outputs and inputs with the least p-values.
pub fn significance(found: &Significance, schema: &Schema) -> String {
    let mut text = String::from_iter(
        findings(found).into_iter().map(|(heading, line)| format!("{heading:<10}{line}\n")),
    );
    let blocks = Vec::from_iter(
        found
            .blocks
            .iter()
            .flatten()
            .filter_map(|(name, tested)| Some((name, tested.as_ref().ok()?))),
    );
    let mut table = |tested: &Option<Tested<Vec<f64>>>,
                     noun: &str,
                     name: &dyn Fn(usize) -> String,
                     blocks: &[(&String, &Vec<f64>)]| {
        let Some(Ok(p_values)) = tested else { return };
        let (order, q_values) = (strongest_first(p_values), q_values(p_values));
        let header = [noun, "p", "q"]
            .map(String::from)
            .into_iter()
            .chain(blocks.iter().map(|block| format!("p of {}", block.0)));
        let row = |&j: &usize| {
            let numbers =
                [p_values[j], q_values[j]].into_iter().chain(blocks.iter().map(|block| block.1[j]));
            [name(j)].into_iter().chain(numbers.map(p_value)).collect()
        };
        let rows = [header.collect()].into_iter().chain(order.iter().take(SHOWN).map(row));
        text += &format!("\n{}", aligned(&Vec::from_iter(rows)));
        if order.len() > SHOWN {
            text += &format!("… and {} more\n", order.len() - SHOWN);
        }
    };
    table(&found.outputs, "output", &|j| schema.output_name(j), &blocks);
    table(&found.inputs, "input", &|j| schema.input_name(j), &[]);
    text
}

/// All of it, as `significance --json` prints it, for so many inputs and outputs. What has no number
/// is null, and `untested` says why.
pub fn significance_json(
    found: &Significance,
    schema: &Schema,
    [n_inputs, n_outputs]: [usize; 2],
) -> Value {
    let mut untested = Map::new();
    fn result<'t, T>(
        untested: &mut Map<String, Value>,
        name: &str,
        tested: Option<&'t Tested<T>>,
    ) -> Option<&'t T> {
        tested?
            .as_ref()
            .inspect_err(|reason| drop(untested.insert(name.into(), json!(reason.to_string()))))
            .ok()
    }
    let rank = result(&mut untested, "rank", found.rank.as_ref());
    let outputs = result(&mut untested, "outputs", found.outputs.as_ref());
    let inputs = result(&mut untested, "inputs", found.inputs.as_ref());
    let mut blocks = Vec::new();
    for (name, tested) in found.blocks.iter().flatten() {
        blocks.push((name, result(&mut untested, &format!("block {name}"), Some(tested))));
    }
    let by_block = |convert: fn(&[f64]) -> Vec<f64>| {
        let of_block = |(name, p_values): &(&String, Option<&Vec<f64>>)| {
            (name.to_string(), json!(p_values.map(|p_values| convert(p_values))))
        };
        Map::from_iter(blocks.iter().map(of_block))
    };
    json!({
        "level": found.level,
        "units": found.units.iter().flatten().next(),
        "rank": rank.map(|test| test.rank(found.level)),
        "rank_p_values": rank.map(|test| &test.p_values),
        "rank_method": rank.map(|test| test.method),
        "outputs": Vec::from_iter((0..n_outputs).map(|j| schema.output_name(j))),
        "output_p_values": outputs,
        "output_q_values": outputs.map(|p_values| q_values(p_values)),
        "block_p_values": by_block(<[f64]>::to_vec),
        "block_q_values": by_block(q_values),
        "inputs": Vec::from_iter((0..n_inputs).map(|j| schema.input_name(j))),
        "input_p_values": inputs,
        "input_q_values": inputs.map(|p_values| q_values(p_values)),
        "untested": untested,
        "notes": found.notes,
    })
}
