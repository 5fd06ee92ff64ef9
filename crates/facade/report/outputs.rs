//! How well each output is predicted.

use faer::MatRef;
use twolayer_model::{Data, Scores, digits};
use twolayer_plot::{Chart, Colour, Page, Style};

use super::charts::{chart, histogram, series, thinned};

/// Up to this many outputs are drawn, and this many listed.
const DRAWN: usize = 6;
const LISTED: usize = 30;

/// The outputs that have an R², best first.
pub(super) fn ranked(scores: &Scores) -> Vec<usize> {
    let mut order: Vec<(f64, usize)> =
        scores.r2.iter().enumerate().filter_map(|(j, r2)| Some(((*r2)?, j))).collect();
    order.sort_by(|a, b| b.0.total_cmp(&a.0));
    order.into_iter().map(|(_, j)| j).collect()
}

pub(super) fn section(
    page: &mut Page,
    heading: &str,
    (data, predictions): (&Data<'_>, MatRef<'_, f64>),
    scores: &Scores,
) {
    let (m, order) = (scores.r2.len(), ranked(scores));
    let r2 = |j: usize| scores.r2[j].unwrap_or(0.0);
    page.heading(heading);
    let draw = |j: usize, rank: &str| {
        let title =
            format!("{rank}{}: R² = {:.3}", Page::name(&data.schema().output_name(j)), r2(j));
        against_measured(title, (data, predictions), j)
    };
    if order.len() <= DRAWN {
        page.charts((0..m).filter(|&j| scores.r2[j].is_some()).map(|j| draw(j, "")));
    } else {
        let last = order.len() - 1;
        let spread: Vec<f64> = order.iter().rev().map(|&j| r2(j).max(-1.0)).collect();
        let all = histogram(
            format!("R² of all {} outputs, from −1 up", order.len()),
            ["R²", "outputs"],
            &spread,
        );
        let ranks = [
            (0, "Best, "),
            (last / 4, "Upper quartile, "),
            (last / 2, "Median, "),
            (3 * last / 4, "Lower quartile, "),
            (last, "Worst, "),
        ];
        page.charts([all].into_iter().chain(ranks.map(|(k, rank)| draw(order[k], rank))));
    }
    let row = |&j: &usize| {
        let [rmse, bias] =
            [&scores.rmse, &scores.bias].map(|values| values[j].map_or(String::new(), digits));
        let r2 = scores.r2[j].map_or("none".into(), |r2| format!("{r2:.3}"));
        vec![Page::name(&data.schema().output_name(j)), r2, rmse, bias, scores.n[j].to_string()]
    };
    let mut rows: Vec<Vec<String>> = match m <= LISTED {
        true => Vec::from_iter(0..m).iter().map(row).collect(),
        false => order.iter().take(LISTED / 3).map(row).collect(),
    };
    if m > LISTED {
        let worst = &order[order.len().saturating_sub(LISTED / 3).max(rows.len())..];
        rows.push(vec![format!("… {} more", m - rows.len() - worst.len())]);
        rows.extend(worst.iter().map(row));
    }
    page.table(&["output", "R²", "RMSE", "bias", "rows"], rows);
    page.paragraph(
        "Bias is predicted minus measured. RMSE and bias are in each output's own units.",
    );
}

fn against_measured(
    title: String,
    (data, predictions): (&Data<'_>, MatRef<'_, f64>),
    output: usize,
) -> Chart {
    let pairs = data.y().column(output).into_iter().zip(predictions.col(output).iter().copied());
    let pairs: Vec<(f64, f64)> = pairs.filter(|(y, predicted)| !(y + predicted).is_nan()).collect();
    let ends =
        pairs.iter().fold([f64::MAX, f64::MIN], |[low, high], (y, _)| [low.min(*y), high.max(*y)]);
    let points = series(
        Style::Points,
        Colour::Blue,
        thinned(&pairs, |(y, predicted)| (y - predicted).abs()),
    );
    chart(
        title,
        ["measured", "predicted"],
        vec![points, series(Style::Dashed, Colour::Black, ends.map(|end| (end, end)))],
    )
}
