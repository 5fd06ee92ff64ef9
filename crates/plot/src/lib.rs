#![doc = include_str!("../README.md")]

mod chart;
mod render;

pub use chart::{Axis, Chart, Colour, Legend, Point, Series, Style};
pub use render::PlotError;
