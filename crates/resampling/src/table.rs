//! The rows that are screened and dealt.

use std::sync::{Arc, OnceLock};

use twolayer_spectral::{Dense, Source};

use crate::screening::{self, FarRow, Survey};

/// Inputs and outputs, and the rows of them that take part in one fit.
#[derive(Clone)]
pub struct Table<'a> {
    pub(crate) x: &'a dyn Source,
    /// NaN where a cell is missing.
    pub(crate) y: Dense<'a>,
    /// The rows that are to be predicted, in order.
    pub(crate) rows: Vec<usize>,
    /// Those of them that are learned from.
    pub(crate) active: Vec<usize>,
    pub(crate) covariates: Vec<usize>,
    /// The columns that are known to indicate the levels of a category, in order.
    pub(crate) levels: Vec<usize>,
    /// The number of coefficients that a fit has for each output.
    pub(crate) capacity: usize,
    inputs: OnceLock<Arc<Survey>>,
}

impl<'a> Table<'a> {
    /// These rows, in rising order, for a linear fit in which all inputs are alike.
    pub fn new(x: &'a dyn Source, y: impl Into<Dense<'a>>, rows: Vec<usize>) -> Self {
        Self {
            x,
            y: y.into(),
            active: rows.clone(),
            rows,
            covariates: Vec::new(),
            levels: Vec::new(),
            capacity: x.n_columns(),
            inputs: OnceLock::new(),
        }
    }

    /// Only these of the rows are learned from. The others are just predicted.
    pub fn with_active(self, active: Vec<usize>) -> Self {
        Self { active, ..self }
    }

    /// These inputs are fitted without a penalty.
    pub fn with_covariates(self, covariates: Vec<usize>) -> Self {
        Self { covariates, ..self }
    }

    /// These inputs, in rising order, indicate the levels of categories.
    pub fn with_levels(self, levels: Vec<usize>) -> Self {
        Self { levels, ..self }
    }

    /// The fit has so many coefficients for each output, and so can memorise more or fewer samples.
    pub fn with_capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// What one pass over the inputs shows.
    pub fn inputs(&self) -> &Survey {
        // Not `get_or_init`: a thread that waits there could be one that the pass waits for.
        if self.inputs.get().is_none() {
            self.inputs.set(Arc::new(Survey::new(self.x, &self.active))).ok();
        }
        self.inputs.wait()
    }

    /// The far rows whose outputs the other rows predict absurdly, in order. A mistyped input does
    /// that. The top dose of a series, or one of a few spiked samples, does not.
    pub fn contradicted_rows(&self) -> Vec<FarRow> {
        screening::contradicted_rows(self)
    }
}
