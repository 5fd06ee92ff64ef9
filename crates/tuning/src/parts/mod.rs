//! Fits to data that no one machine holds. `docs/dask.md` explains them.
//!
//! | The long side | A worker holds | Modules |
//! |---|---|---|
//! | Rows | A chunk of rows | `rows` |
//! | Inputs | A block of columns of X | `columns`, `rotation`, `inputs` |
//! | Outputs | X, and a block of columns of Y | `outputs`, `operators`, `spectra` |

mod columns;
mod inputs;
mod operators;
mod outputs;
mod rotation;
mod rows;
mod spectra;

pub use columns::{Columns, Duals, FittedColumns, ReducedColumns};
pub use inputs::DualFit;
pub use outputs::BlockPlan;
pub(crate) use rotation::Rotation;
pub use rows::{ReducedRows, RowPlaces};
pub(crate) use spectra::Spectra;

use crate::TuningError;

fn cannot_honour(what: &str, long_side: &str) -> TuningError {
    TuningError::Conflict(format!(
        "a fit to many {long_side} in parts cannot honour {what}; fit on one machine"
    ))
}
