//! What the tests have found.

use twolayer_assess::{Tested, q_values};
use twolayer_model::{Schema, counted};
use twolayer_plot::{Colour, Page, Style};
use twolayer_tuning::Significance;

use super::charts::{chart, series, thinned};
use crate::text::{p_value, strongest_first};

const LISTED: usize = 15;
/// Fewer p-values than this read better as a table alone.
const LEAST_DRAWN: usize = 20;
/// The charts show any smaller p-value as this.
const LEAST_SHOWN: f64 = 1e-30;

pub(super) fn sections(page: &mut Page, found: &Significance, schema: &Schema) {
    let of_output = |j: usize| schema.output_name(j);
    if let Some(outputs) = &found.outputs {
        page.heading("Outputs that the inputs say something of");
        section(page, found, outputs, "output", &of_output);
    }
    for (name, outputs) in found.blocks.iter().flatten() {
        page.heading(&format!("Outputs to which the block {} adds something", Page::name(name)));
        section(page, found, outputs, "output", &of_output);
    }
    if let Some(inputs) = &found.inputs {
        page.heading("Inputs that add something to the others");
        section(page, found, inputs, "input", &|j| schema.input_name(j));
    }
    page.paragraph(&format!(
        "A discovery has a q-value of at most {0}, so that about that share of them, or less, are false.",
        found.level
    ));
}

fn section(
    page: &mut Page,
    found: &Significance,
    tested: &Tested<Vec<f64>>,
    noun: &str,
    name: &dyn Fn(usize) -> String,
) {
    let p_values = match tested {
        Ok(p_values) => p_values,
        Err(reason) => return page.paragraph(&format!("Not tested: {reason}.")),
    };
    let (order, q_values) = (strongest_first(p_values), q_values(p_values));
    let count = found.discoveries(p_values).len();
    page.paragraph(&format!("Discovered: {count} of {}.", counted(order.len(), noun)));
    if order.len() >= LEAST_DRAWN {
        let size = |p: f64| -p.max(LEAST_SHOWN).log10();
        let split = |points: Vec<(f64, f64)>| {
            let (discovered, others) = points.split_at(count);
            [(others, Colour::Blue), (discovered, Colour::Vermilion)]
                .map(|(some, colour)| series(Style::Points, colour, thinned(some, |point| point.1)))
        };
        let by_place = split(order.iter().map(|&j| ((j + 1) as f64, size(p_values[j]))).collect());
        let by_chance = |place: usize| size((place + 1) as f64 / (order.len() + 1) as f64);
        let against = split(
            order
                .iter()
                .enumerate()
                .map(|(place, &j)| (by_chance(place), size(p_values[j])))
                .collect(),
        );
        let diagonal =
            series(Style::Dashed, Colour::Black, [0.0, by_chance(0)].map(|end| (end, end)));
        page.charts([
            chart(
                format!("Each {noun}. Squares are discoveries."),
                [noun, "−log₁₀ p"],
                by_place.into(),
            ),
            chart(
                "Against chance, which follows the dashed line.".into(),
                ["−log₁₀ p by chance", "−log₁₀ p"],
                against.into_iter().chain([diagonal]).collect(),
            ),
        ]);
    }
    let row = |&j: &usize| vec![Page::name(&name(j)), p_value(p_values[j]), p_value(q_values[j])];
    page.table(&[noun, "p", "q"], order.iter().take(LISTED).map(row));
}
