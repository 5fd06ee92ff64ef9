//! A figure, and the points of its series.

use std::fmt::Write;

use anyhow::Result;
use twolayer_plot::{Axis, Chart, Colour, Point, Series, Style};

use crate::estimate::Estimate;

/// A chart, with a caption that gives its settings and says which are ours.
#[derive(Debug, Clone)]
pub struct Figure {
    /// What is drawn.
    pub chart: Chart,
    /// How it was made.
    pub caption: String,
}

impl Figure {
    /// Every point, under the header `series,x,y,stderr`.
    pub fn csv(&self) -> String {
        let mut text = String::from("series,x,y,stderr\n");
        for series in &self.chart.series {
            for Point { x, y, stderr } in &series.points {
                let stderr = stderr.map_or_else(String::new, |stderr| format!("{stderr:?}"));
                writeln!(text, "{},{x},{y:?},{stderr}", series.name).expect("a string has room");
            }
        }
        text
    }
}

/// Values `index`, `index + stride`, … of a trial, one for each x.
pub(crate) fn simulated(xs: &[f64], means: &[Estimate], index: usize) -> Vec<Point> {
    let stride = means.len() / xs.len();
    xs.iter().zip(means[index..].iter().step_by(stride)).map(|(&x, mean)| mean.at(x)).collect()
}

/// A formula at each x.
pub(crate) fn curve<E: Into<anyhow::Error>>(
    xs: &[f64],
    formula: impl Fn(f64) -> Result<f64, E>,
) -> Result<Vec<(f64, f64)>> {
    xs.iter().map(|&x| Ok((x, formula(x).map_err(Into::into)?))).collect()
}

/// 0, 1, …, `last`, each divided by `per_unit`.
pub(crate) fn grid(last: u32, per_unit: f64) -> Vec<f64> {
    (0..=last).map(|i| f64::from(i) / per_unit).collect()
}

/// Points with a line through them. The line's name ends in `-line`.
pub(crate) fn joined(
    name: &str,
    label: &str,
    style: Style,
    colour: Colour,
    points: Vec<Point>,
) -> [Series; 2] {
    let line = Vec::from_iter(points.iter().map(|point| (point.x, point.y)));
    [
        Series::new(&format!("{name}-line"), "", style, colour, line),
        Series::new(name, label, Style::Points, colour, points),
    ]
}

/// The vertical axis from `low` to `high`, or further if a point needs it. Points must be positive.
pub(crate) fn showing_all(axis: Axis, series: &[Series], low: f64, high: f64) -> Axis {
    let values = series.iter().flat_map(|series| &series.points).map(|point| point.y);
    let widen = |(low, high): (f64, f64), y: f64| (low.min(0.97 * y), high.max(1.03 * y));
    let (low, high) = values.fold((low, high), widen);
    axis.between(low, high)
}
