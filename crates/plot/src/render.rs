//! Drawing a chart with kuva.

use std::sync::Arc;

use kuva::backend::png::PngBackend;
use kuva::backend::svg::SvgBackend;
use kuva::plot::line::LineStyle;
use kuva::prelude::{
    Layout, LegendPosition, LinePlot, MarkerShape, Plot, ScatterPlot, TickFormat, render_multiple,
};

use crate::dashes::{DASH, cut_dashed_lines};
use crate::{Axis, Chart, Colour, Legend, Point, Series, Style};

/// kuva draws anything smaller at the foot of a logarithmic axis.
const LEAST_ON_LOG_AXIS: f64 = 1e-10;

/// The chart could not be turned into pixels.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot draw the chart: {0}")]
pub struct PlotError(String);

impl Chart {
    /// The chart as an SVG document, with its font inside.
    pub fn svg(&self) -> String {
        let (plots, layout) = self.scene();
        SvgBackend::new().with_embedded_font(true).render_scene(&render_multiple(plots, layout))
    }

    /// The chart as a PNG image.
    ///
    /// # Errors
    /// If the rasteriser fails.
    pub fn png(&self) -> Result<Vec<u8>, PlotError> {
        let (plots, layout) = self.scene();
        let mut scene = render_multiple(plots, layout);
        cut_dashed_lines(&mut scene);
        PngBackend::new().with_scale(2.0).render_scene(&scene).map_err(PlotError)
    }

    /// A drawing for a page, with the page's font.
    pub(crate) fn inline_svg(&self, width: u32, height: u32) -> String {
        let (mut plots, mut layout) = self.scene();
        for plot in &mut plots {
            if let Plot::Scatter(points) = plot {
                (points.size, points.marker_opacity) = (2.5, Some(0.7));
            }
        }
        layout.title = None;
        let scene =
            render_multiple(plots, layout.with_width(width.into()).with_height(height.into()));
        let svg = SvgBackend::new().render_scene(&scene);
        svg.replacen(
            r#"xmlns="http://www.w3.org/2000/svg""#,
            &format!(r#"role="img" viewBox="0 0 {width} {height}""#),
            1,
        )
    }

    fn scene(&self) -> (Vec<Plot>, Layout) {
        let plots: Vec<Plot> = self.series.iter().filter_map(|series| self.plot(series)).collect();
        let mut layout = match plots.is_empty() {
            true => Layout::new((1.0, 10.0), (1.0, 10.0)),
            false => Layout::auto_from_plots(&plots),
        };
        let width = if self.legend == Legend::Outside { 980.0 } else { 760.0 };
        layout = layout
            .with_width(width)
            .with_height(500.0)
            .with_title(literal(&self.title))
            .with_x_label(literal(&self.x.label))
            .with_y_label(literal(&self.y.label))
            .with_x_tick_format(self.x.tick_format())
            .with_y_tick_format(self.y.tick_format())
            .with_legend_position(match self.legend {
                Legend::TopLeft => LegendPosition::InsideTopLeft,
                Legend::TopRight => LegendPosition::InsideTopRight,
                Legend::BottomLeft => LegendPosition::InsideBottomLeft,
                Legend::BottomRight => LegendPosition::InsideBottomRight,
                Legend::Outside => LegendPosition::OutsideRightTop,
            });
        if self.x.log {
            // Left alone, the axis runs on to a power of ten, whose label is cut off by the edge.
            let (low, high) = layout.data_x_range.unwrap_or(layout.x_range);
            layout = layout.with_log_x().with_x_axis_min(low / 1.2).with_x_axis_max(high * 1.2);
        }
        if let Some(step) = self.x.step {
            layout = layout.with_x_tick_step(step);
        }
        if self.y.log {
            layout = layout.with_log_y();
        }
        if let Some((low, high)) = self.x.range {
            layout = layout.with_x_axis_min(low).with_x_axis_max(high);
        }
        if let Some((low, high)) = self.y.range {
            layout = layout.with_y_axis_min(low).with_y_axis_max(high);
        }
        (plots, layout)
    }

    fn plot(&self, series: &Series) -> Option<Plot> {
        let place = |point: &Point| {
            let stderr = point.stderr.map(|stderr| stderr / self.y.unit);
            Some(Point { x: self.x.place(point.x)?, y: self.y.place(point.y)?, stderr })
        };
        let points: Vec<Point> = series.points.iter().filter_map(place).collect();
        let positions: Vec<(f64, f64)> = points.iter().map(|point| (point.x, point.y)).collect();
        let (colour, marker) = appearance(series.colour);
        let label = (!series.label.is_empty()).then(|| literal(&series.label));
        if points.is_empty() {
            return None;
        }
        if series.style == Style::Points {
            let mut plot = ScatterPlot::new().with_data(positions);
            if points.iter().any(|point| point.stderr.is_some()) {
                plot = plot.with_y_err(points.iter().map(|point| point.stderr.unwrap_or(0.0)));
            }
            plot = plot.with_color(colour).with_marker(marker).with_size(3.5);
            return Some(Plot::Scatter(label.into_iter().fold(plot, ScatterPlot::with_legend)));
        }
        let path = if series.style == Style::Steps { outline(&positions) } else { positions };
        let mut plot = LinePlot::new().with_data(path).with_color(colour).with_stroke_width(1.6);
        if series.style == Style::Dashed {
            plot = plot.with_line_style(LineStyle::Custom(format!("{DASH} {DASH}")));
        }
        Some(Plot::Line(label.into_iter().fold(plot, LinePlot::with_legend)))
    }
}

impl Axis {
    fn tick_format(&self) -> TickFormat {
        if self.names.is_empty() {
            return TickFormat::Custom(Arc::new(tick));
        }
        let names = self.names.clone();
        TickFormat::Custom(Arc::new(move |place| {
            let named = (1..).zip(&names).find(|(at, _)| (f64::from(*at) - place).abs() < 1e-9);
            named.map_or_else(String::new, |(_, name)| literal(name))
        }))
    }

    fn place(&self, value: f64) -> Option<f64> {
        let shown = value / self.unit;
        (shown.is_finite() && !(self.log && shown < LEAST_ON_LOG_AXIS)).then_some(shown)
    }
}

fn appearance(colour: Colour) -> (&'static str, MarkerShape) {
    match colour {
        Colour::Blue => ("#0072B2", MarkerShape::Circle),
        Colour::Vermilion => ("#D55E00", MarkerShape::Square),
        Colour::Green => ("#009E73", MarkerShape::Triangle),
        Colour::Purple => ("#CC79A7", MarkerShape::Diamond),
        Colour::Orange => ("#E69F00", MarkerShape::Cross),
        Colour::Black => ("#000000", MarkerShape::Plus),
    }
}

/// The corners of equal bins centred on the positions.
fn outline(centres: &[(f64, f64)]) -> Vec<(f64, f64)> {
    let half = centres.get(1).map_or(0.5, |second| (second.0 - centres[0].0) / 2.0);
    centres.iter().flat_map(|&(x, y)| [(x - half, y), (x + half, y)]).collect()
}

/// kuva escapes XML, but reads `$…$` as mathematics and passes on characters that XML forbids.
fn literal(text: &str) -> String {
    let forbidden = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
    text.replace('$', "\\$").replace(forbidden, " ")
}

/// One notation for every tick: plain from 0.0001 to 100000, and with an exponent beyond.
fn tick(value: f64) -> String {
    let rounded: f64 = format!("{value:.5e}").parse().unwrap_or(value);
    match rounded.abs() {
        size if size < 1e-14 => "0".into(),
        size if (1e-4..=1e5).contains(&size) => rounded.to_string(),
        _ => format!("{rounded:e}"),
    }
}
