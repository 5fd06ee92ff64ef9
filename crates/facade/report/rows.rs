//! Residuals by row and by group.

use std::collections::HashMap;

use faer::MatRef;
use twolayer_model::{Data, Scores, counted, digits};
use twolayer_plot::{Axis, Chart, Colour, Page, Style};

use super::charts::{chart, series, short_label, thinned};

const LISTED: usize = 12;
/// The labels of so many groups fit under a chart. Of more, the worst are drawn.
const DRAWN_GROUPS: usize = 12;

pub(super) fn section(
    page: &mut Page,
    (data, predictions): (&Data<'_>, MatRef<'_, f64>),
    scores: &Scores,
    [labels, groups]: [Option<&[String]>; 2],
    wild_rows: &[usize],
) {
    let errors = scores.row_errors(data.y(), predictions);
    let rows: Vec<(usize, f64, usize)> = errors
        .iter()
        .enumerate()
        .filter_map(|(i, worst)| worst.map(|(size, j)| (i, size, j)))
        .collect();
    if rows.is_empty() {
        return;
    }
    let single = scores.r2.len() == 1;
    let unit = if single { "residual ÷ RMSE" } else { "typical residual ÷ RMSE" };
    let is_wild = |i: usize| wild_rows.binary_search(&(i + 1)).is_ok();
    let limit = Scores::suspect_limit(rows.iter().map(|row| row.1));
    let (mut suspects, usual): (Vec<_>, Vec<_>) =
        rows.iter().partition(|row| row.1.abs() > limit || is_wild(row.0));
    let points = |rows: &[&(usize, f64, usize)]| {
        let drawn =
            rows.iter().filter(|row| !is_wild(row.0)).map(|row| ((row.0 + 1) as f64, row.1));
        thinned(&drawn.collect::<Vec<_>>(), |point| point.1.abs())
    };
    let both = vec![
        series(Style::Points, Colour::Blue, points(&usual)),
        series(Style::Points, Colour::Vermilion, points(&suspects)),
    ];
    let by_row = [chart("By row. Squares are suspect.".into(), ["row", unit], both)];

    let (mut numbers, mut by_group) = (HashMap::new(), Vec::<(&String, f64, f64)>::new());
    for (&(_, size, _), name) in
        rows.iter().filter(|row| !is_wild(row.0)).filter_map(|row| Some((row, &groups?[row.0])))
    {
        let k = *numbers.entry(name).or_insert(by_group.len());
        by_group.resize(by_group.len().max(k + 1), (name, 0.0, 0.0));
        (by_group[k].1, by_group[k].2) = (by_group[k].1 + size, by_group[k].2 + 1.0);
    }
    page.heading("Residuals");
    page.charts(by_row);
    let mean = |group: &(&String, f64, f64)| group.1 / group.2;
    if by_group.len() > DRAWN_GROUPS {
        by_group.sort_by(|a, b| mean(b).abs().total_cmp(&mean(a).abs()));
    }
    if !by_group.is_empty() {
        let drawn = &by_group[..by_group.len().min(DRAWN_GROUPS)];
        let labels = Vec::from_iter(drawn.iter().map(|group| short_label(group.0)));
        let points =
            series(Style::Points, Colour::Blue, (1..).map(f64::from).zip(drawn.iter().map(mean)));
        let which = if drawn.len() < by_group.len() {
            format!("The worst {} of {} groups", drawn.len(), by_group.len())
        } else {
            "By group".into()
        };
        let chart = chart(format!("{which}: the mean of its rows."), ["", unit], vec![points]);
        page.wide_chart(Chart { x: Axis::named("group", &labels), ..chart });
    }

    suspects.sort_by(|a, b| b.1.abs().total_cmp(&a.1.abs()));
    page.paragraph(&match suspects.len() {
        0 => "No row stands out.".into(),
        count => format!(
            "Suspect: {}{}.",
            counted(count, "row"),
            if count > LISTED { ", of which these are the worst" } else { "" }
        ),
    });
    let suspect = |&&(i, size, j): &&(usize, f64, usize)| {
        let label = labels.map_or(String::new(), |labels| format!(": {}", Page::name(&labels[i])));
        let name = format!("{}{label}{}", i + 1, if is_wild(i) { " (left out)" } else { "" });
        vec![
            name,
            digits(size),
            Page::name(&data.schema().output_name(j)),
            digits(data.y().at(i, j)),
            digits(predictions[(i, j)]),
        ]
    };
    if !suspects.is_empty() {
        page.table(
            &["row", unit, "worst output", "measured", "predicted"],
            suspects.iter().take(LISTED).map(suspect),
        );
    }
    by_group.sort_by(|a, b| mean(b).abs().total_cmp(&mean(a).abs()));
    let row = |group: &(&String, f64, f64)| {
        vec![Page::name(group.0), format!("{:.2}", mean(group)), group.2.to_string()]
    };
    if !by_group.is_empty() {
        page.table(&["worst groups", unit, "rows"], by_group.iter().take(LISTED / 2).map(row));
    }
}
