#![doc = include_str!("../README.md")]

mod chart;
mod dashes;
mod page;
mod render;

pub use chart::{Axis, Chart, Colour, Legend, Point, Series, Style};
pub use page::Page;
pub use render::PlotError;
