//! What the model does with each input.

use faer::Mat;
use twolayer_model::{Model, Scores, Step, digits};
use twolayer_plot::{Colour, Page, Style};

use super::charts::{chart, series, thinned};
use super::outputs::ranked;

/// Fewer inputs than this read better as a table.
const LEAST_CURVE: usize = 10;
const CURVES: usize = 6;
const LISTED: usize = 15;

/// The features that lie along an axis, each with its position: those whose names are numbers in
/// order, or else those that a filter for spectra has treated.
pub(super) fn axis(model: &Model, names: &[String]) -> Option<Vec<(usize, f64)>> {
    let number = |name: &str| {
        name.trim_end_matches(|c: char| !c.is_ascii_digit())
            .parse::<f64>()
            .ok()
            .filter(|x| x.is_finite())
    };
    let inputs = model.features.sources().into_iter().map(|input| model.schema().input_name(input));
    let named: Vec<(usize, f64)> =
        inputs.enumerate().filter_map(|(j, name)| Some((j, number(&name)?))).collect();
    let in_order = named.is_sorted_by(|a, b| a.1 < b.1) || named.is_sorted_by(|a, b| a.1 > b.1);
    let steps = &model.schema().steps;
    let is_spectrum =
        steps.iter().any(|step| !matches!(step, Step::Lags(_))) && model.schema().lags().is_none();
    let positions = || {
        model
            .features
            .blocks()
            .into_iter()
            .enumerate()
            .filter_map(|(j, block)| block.map(|_| (j, (j + 1) as f64)))
            .collect()
    };
    match in_order && named.len() >= LEAST_CURVE {
        true => Some(named),
        false => (is_spectrum && names.len() >= LEAST_CURVE).then(positions),
    }
}

pub(super) fn section(page: &mut Page, model: &Model, stderrs: Option<&Mat<f64>>, scores: &Scores) {
    let (names, slopes) = (model.features.names(), model.coefficients());
    let output = |j: usize| Page::name(&model.schema().output_name(j));
    page.heading("Coefficients");
    if !model.kernels.is_empty() {
        page.paragraph("The coefficients are those of the linear part alone. Importance is that of the whole function.");
    }
    let axis = axis(model, &names);
    if let Some(axis) = &axis {
        let drawn = if model.n_outputs() <= CURVES {
            Vec::from_iter(0..model.n_outputs())
        } else {
            ranked(scores)
        };
        let curve = |&j: &usize| {
            let line = |side: f64, style, colour| {
                let at = |&(i, x): &(usize, f64)| {
                    (x, slopes[(i, j)] + side * stderrs.map_or(0.0, |stderrs| stderrs[(i, j)]))
                };
                series(
                    style,
                    colour,
                    thinned(&axis.iter().map(at).collect::<Vec<_>>(), |point| point.1.abs()),
                )
            };
            let band = [-1.0, 1.0]
                .into_iter()
                .filter(|_| stderrs.is_some())
                .map(|side| line(side, Style::Dashed, Colour::Orange));
            chart(
                output(j),
                ["input", "coefficient"],
                band.chain([line(0.0, Style::Line, Colour::Blue)]).collect(),
            )
        };
        page.charts(drawn.iter().take(CURVES).map(curve));
        if stderrs.is_some() {
            page.paragraph("The dashed lines lie one standard error to either side.");
        }
    }
    if axis.is_some_and(|axis| axis.len() == names.len()) && model.kernels.is_empty() {
        return;
    }
    let importances = model.importances();
    let mut order = Vec::from_iter(0..names.len());
    order.sort_by(|&a, &b| importances[b].total_cmp(&importances[a]));
    let row = |&i: &usize| {
        let size = |j: usize| (slopes[(i, j)] / model.output_std_devs[j]).abs().max(0.0);
        let j = (0..model.n_outputs()).max_by(|&a, &b| size(a).total_cmp(&size(b))).unwrap_or(0);
        let spread =
            stderrs.map_or(String::new(), |stderrs| format!(" ± {}", digits(stderrs[(i, j)])));
        vec![
            Page::name(&names[i]),
            format!("{:.3}", importances[i]),
            output(j),
            digits(slopes[(i, j)]) + &spread,
        ]
    };
    page.table(
        &["strongest inputs", "importance", "most for", "coefficient"],
        order.iter().take(LISTED).map(row),
    );
    page.paragraph(&format!(
        "Importance is by how many standard deviations the outputs move, for one of the input.{}",
        if stderrs.is_some() {
            " ± is one standard error, by the jackknife over the folds."
        } else {
            ""
        }
    ));
}
