//! What a chart shows.

/// Series on one pair of axes.
#[derive(Debug, Clone, PartialEq)]
pub struct Chart {
    /// The heading.
    pub title: String,
    /// The horizontal axis.
    pub x: Axis,
    /// The vertical axis.
    pub y: Axis,
    /// Where the legend goes.
    pub legend: Legend,
    /// What is drawn, later series on top.
    pub series: Vec<Series>,
}

/// One axis. Points that a logarithmic axis cannot show are left out of the drawing.
#[derive(Debug, Clone, PartialEq)]
pub struct Axis {
    pub(crate) label: String,
    pub(crate) log: bool,
    pub(crate) unit: f64,
    pub(crate) range: Option<(f64, f64)>,
    pub(crate) names: Vec<String>,
    /// The distance between ticks, if it is not left to the drawing.
    pub(crate) step: Option<f64>,
}

impl Axis {
    /// An axis with even steps.
    pub fn linear(label: &str) -> Self {
        Self {
            label: label.into(),
            log: false,
            unit: 1.0,
            range: None,
            names: Vec::new(),
            step: None,
        }
    }

    /// An axis with even ratios.
    pub fn log(label: &str) -> Self {
        Self { log: true, ..Self::linear(label) }
    }

    /// The same axis, with its ticks in multiples of `unit`. The label should say so.
    pub fn in_units_of(self, unit: f64) -> Self {
        Self { unit, ..self }
    }

    /// The same axis, from `low` to `high` as its ticks read. What lies beyond is cut off.
    pub fn between(self, low: f64, high: f64) -> Self {
        Self { range: Some((low, high)), ..self }
    }

    /// An axis of whole numbers, from zero to `last`.
    pub fn counts(label: &str, last: usize) -> Self {
        let step =
            [1, 2, 5].into_iter().find(|step| last <= 8 * step).unwrap_or(10 * last.div_ceil(80));
        Self { step: Some(step as f64), ..Self::linear(label).between(-0.3, last as f64 + 0.5) }
    }

    /// An axis whose places 1, 2, … have these names.
    pub fn named(label: &str, names: &[String]) -> Self {
        Self {
            names: names.into(),
            step: Some(1.0),
            ..Self::linear(label).between(0.5, names.len() as f64 + 0.5)
        }
    }
}

/// The place of the legend.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Legend {
    TopLeft,
    TopRight,
    BottomLeft,
    BottomRight,
    Outside,
}

/// How a series is drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    /// A solid line.
    Line,
    /// A dashed line.
    Dashed,
    /// Markers, with error bars of one standard error.
    Points,
    /// The outline of a histogram whose bins are centred on the points.
    Steps,
}

/// The Okabe–Ito colours that show on white.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs, reason = "the names say it all")]
pub enum Colour {
    Blue,
    Vermilion,
    Green,
    Purple,
    Orange,
    Black,
}

/// One value of a series.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Point {
    /// The horizontal position.
    pub x: f64,
    /// The vertical position.
    pub y: f64,
    /// The standard error of y, if it is an average.
    pub stderr: Option<f64>,
}

impl From<(f64, f64)> for Point {
    fn from((x, y): (f64, f64)) -> Self {
        Self { x, y, stderr: None }
    }
}

/// Points that belong together.
#[derive(Debug, Clone, PartialEq)]
pub struct Series {
    /// A short name for programs.
    pub name: String,
    /// The text in the legend; empty for none.
    pub label: String,
    /// How it is drawn.
    pub style: Style,
    /// Its colour, which also chooses its marker.
    pub colour: Colour,
    /// Its values.
    pub points: Vec<Point>,
}

impl Series {
    /// A series from anything that converts to points.
    pub fn new(
        name: &str,
        label: &str,
        style: Style,
        colour: Colour,
        points: impl IntoIterator<Item = impl Into<Point>>,
    ) -> Self {
        let points = points.into_iter().map(Into::into).collect();
        Self { name: name.into(), label: label.into(), style, colour, points }
    }
}
