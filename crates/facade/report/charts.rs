//! Charts whose size does not grow with the data.

use twolayer_plot::{Axis, Chart, Colour, Legend, Series, Style};

/// A chart draws about this many points, and then this many of the most extreme.
const POINTS: usize = 700;
const EXTREMES: usize = 100;
const LABEL_LENGTH: usize = 10;

/// Evenly spaced points and those of the greatest `size`, in their order.
pub(super) fn thinned(points: &[(f64, f64)], size: impl Fn(&(f64, f64)) -> f64) -> Vec<(f64, f64)> {
    thinned_to(points, POINTS, size)
}

/// As [`thinned`], with about so many that are evenly spaced.
pub(super) fn thinned_to(
    points: &[(f64, f64)],
    count: usize,
    size: impl Fn(&(f64, f64)) -> f64,
) -> Vec<(f64, f64)> {
    let mut order = Vec::from_iter(0..points.len());
    order.sort_by(|&a, &b| size(&points[b]).total_cmp(&size(&points[a])));
    order.truncate(EXTREMES * count / POINTS);
    order.extend((0..points.len()).step_by(points.len().div_ceil(count).max(1)));
    order.sort_unstable();
    order.dedup();
    order.into_iter().map(|k| points[k]).collect()
}

/// A user's label, cut to what fits on an axis or in a legend.
pub(super) fn short_label(label: &str) -> String {
    let mut characters =
        label.chars().filter(|c| !matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'));
    let start: String = characters.by_ref().take(LABEL_LENGTH).collect();
    if characters.next().is_some() { start + "…" } else { start }
}

pub(super) fn series(
    style: Style,
    colour: Colour,
    points: impl IntoIterator<Item = (f64, f64)>,
) -> Series {
    Series::new("", "", style, colour, points)
}

pub(super) fn chart(title: String, [x, y]: [&str; 2], series: Vec<Series>) -> Chart {
    let axis = |label: &str, side: fn(&twolayer_plot::Point) -> f64| {
        let largest = series
            .iter()
            .flat_map(|series| &series.points)
            .map(|point| side(point).abs())
            .fold(0.0, f64::max);
        match largest.log10().floor() {
            power if power.is_finite() && !(-2.0..5.0).contains(&power) => {
                Axis::linear(&format!("{label} / 1e{power}")).in_units_of(10f64.powf(power))
            }
            _ => Axis::linear(label),
        }
    };
    Chart {
        title,
        x: axis(x, |point| point.x),
        y: axis(y, |point| point.y),
        legend: Legend::TopLeft,
        series,
    }
}

/// The counts of some sorted values in even bins.
pub(super) fn histogram(title: String, [x, y]: [&str; 2], sorted: &[f64]) -> Chart {
    let (bins, low) = ((sorted.len() / 4).clamp(5, 40), sorted.first().copied().unwrap_or(0.0));
    let width = (sorted.last().unwrap_or(&0.0) - low).max(1e-3) / bins as f64;
    let mut counts = vec![0.0; bins + 2];
    sorted
        .iter()
        .for_each(|value| counts[1 + (((value - low) / width) as usize).min(bins - 1)] += 1.0);
    let points =
        counts.into_iter().enumerate().map(|(k, count)| (low + (k as f64 - 0.5) * width, count));
    chart(title, [x, y], vec![series(Style::Steps, Colour::Blue, points)])
}
