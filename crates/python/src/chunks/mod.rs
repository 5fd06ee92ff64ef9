//! The tasks of `twolayer.dask`. What passes between them is bytes.

pub mod inputs;
pub mod outputs;
pub mod rows;

use serde::Serialize;

use crate::work::Outcome;

fn encoded(value: &impl Serialize) -> Outcome<Vec<u8>> {
    Ok(postcard::to_extend(value, Vec::new())?)
}
