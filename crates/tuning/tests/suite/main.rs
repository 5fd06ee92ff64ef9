//! The crate's tests. They are one program, so that what they share is compiled once.

mod auto;
mod common;
mod defaults;
mod designs;
mod engine;
mod factors;
mod intervals;
mod partial;
mod parts;
mod routes;
mod rows;
mod significance;
mod stored;
mod validation;
