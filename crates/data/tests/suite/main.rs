//! The crate's tests. They are one program, so that what they share is compiled once.

mod own_problems;
mod sampling;
