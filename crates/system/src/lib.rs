#![doc = include_str!("../README.md")]

mod memory;
mod output;

pub use memory::{OutOfMemory, check_memory};
pub use output::{OutputFile, WriteError, is_standard_stream};
