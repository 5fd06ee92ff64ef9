//! The crate's tests. They are one program, so that what they share is compiled once.

mod binary;
mod common;
mod datasets;
mod formats;
mod meaning;
mod partial;
mod rules;
mod stored;
mod text;
