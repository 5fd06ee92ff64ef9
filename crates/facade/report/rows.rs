//! Residuals by row and by group.

use std::collections::HashMap;

use faer::MatRef;
use twolayer_model::{Data, Scores, counted, digits};
use twolayer_plot::{Colour, Page, Style};

use super::charts::{chart, series, thinned};

const LISTED: usize = 12;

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
        .filter_map(|(i, own)| own.map(|(size, j)| (i, size, j)))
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
    let mut charts = vec![chart("By row. Squares are suspect.".into(), ["row", unit], both)];

    let (mut numbers, mut by_group) = (HashMap::new(), Vec::<(&String, f64, f64)>::new());
    for (&(_, size, _), name) in
        rows.iter().filter(|row| !is_wild(row.0)).filter_map(|row| Some((row, &groups?[row.0])))
    {
        let k = *numbers.entry(name).or_insert(by_group.len());
        by_group.resize(by_group.len().max(k + 1), (name, 0.0, 0.0));
        (by_group[k].1, by_group[k].2) = (by_group[k].1 + size, by_group[k].2 + 1.0);
    }
    let means: Vec<(f64, f64)> =
        by_group.iter().zip(1..).map(|(own, k)| (f64::from(k), own.1 / own.2)).collect();
    let drawn = series(Style::Points, Colour::Blue, thinned(&means, |point| point.1.abs()));
    charts.extend((!means.is_empty()).then(|| {
        chart(
            "By group: the mean of its rows.".into(),
            ["group, in order of appearance", unit],
            vec![drawn],
        )
    }));
    page.heading("Residuals");
    page.charts(charts);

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
            digits(data.y()[(i, j)]),
            digits(predictions[(i, j)]),
        ]
    };
    if !suspects.is_empty() {
        page.table(
            &["row", unit, "worst output", "measured", "predicted"],
            suspects.iter().take(LISTED).map(suspect),
        );
    }
    let mut order = Vec::from_iter(0..means.len());
    order.sort_by(|&a, &b| means[b].1.abs().total_cmp(&means[a].1.abs()));
    let group = |&k: &usize| {
        vec![
            format!("{}: {}", k + 1, Page::name(by_group[k].0)),
            format!("{:.2}", means[k].1),
            by_group[k].2.to_string(),
        ]
    };
    if !order.is_empty() {
        page.table(&["worst groups", unit, "rows"], order.iter().take(LISTED / 2).map(group));
    }
}
