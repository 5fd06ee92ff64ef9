//! Rows to fit, checked once.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use twolayer_spectral::{Dense, DesignError, Stored};

use crate::error::{Result, check_count};
use crate::{ModelError, Schema};

/// The level of a row that has none.
pub const MISSING_LEVEL: &str = "(missing)";

/// A column whose values 0, 1, … stand for levels, and whose NaN stands for [`MISSING_LEVEL`].
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Category {
    /// The column.
    pub column: usize,
    /// What each value stands for.
    pub levels: Vec<String>,
}

impl Category {
    /// The level that a value of its column stands for.
    pub fn level(&self, code: f64) -> &str {
        if code.is_nan() { MISSING_LEVEL } else { &self.levels[code as usize] }
    }
}

/// Rows of inputs, in which NaN is a missing cell. A dense or sparse matrix converts into them.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
pub struct Inputs<'a> {
    /// A row for each sample.
    pub x: Stored<'a>,
    /// The categorical columns.
    pub categories: &'a [Category],
    /// A label for each row. Lags never reach into a run with another.
    pub runs: Option<&'a [usize]>,
}

impl<'a, T: Into<Stored<'a>>> From<T> for Inputs<'a> {
    fn from(x: T) -> Self {
        Self { x: x.into(), categories: &[], runs: None }
    }
}

impl<'a> Inputs<'a> {
    /// With these categorical columns.
    pub fn with_categories(self, categories: &'a [Category]) -> Self {
        Self { categories, ..self }
    }

    /// With these runs, or as one.
    pub fn with_runs(self, runs: Option<&'a [usize]>) -> Self {
        Self { runs, ..self }
    }

    /// The categories in the order of their columns, each with the levels that occur, sorted.
    pub(crate) fn used_categories(&self) -> Vec<Category> {
        let used = |category: &Category| {
            let codes = self.x.column(category.column);
            let levels = BTreeSet::from_iter(codes.into_iter().map(|code| category.level(code)));
            Category {
                column: category.column,
                levels: levels.into_iter().map(String::from).collect(),
            }
        };
        let mut categories = Vec::from_iter(self.categories.iter().map(used));
        categories.sort_by_key(|category| category.column);
        categories
    }

    pub(crate) fn check_labels(&self) -> Result<()> {
        let n = self.x.nrows();
        check_count("run labels", self.runs.map_or(n, <[usize]>::len), n)?;
        for Category { column, levels } in self.categories {
            let is_code = |&code: &f64| {
                code.is_nan() || (code.fract() == 0.0 && (0.0..levels.len() as f64).contains(&code))
            };
            if *column >= self.x.ncols() || !self.x.column(*column).iter().all(is_code) {
                let problem = format!("does not hold the codes of {} levels", levels.len());
                return Err(ModelError::Role {
                    name: Schema::default().input_name(*column),
                    problem,
                });
            }
        }
        Ok(())
    }
}

/// Inputs and outputs with their weights and schema. A NaN is a missing cell.
#[derive(Debug, Clone)]
pub struct Data<'a> {
    inputs: Inputs<'a>,
    y: Dense<'a>,
    has_gaps: bool,
    has_input_gaps: bool,
    weights: Option<&'a [f64]>,
    schema: Schema,
    labels: Option<&'a [String]>,
    is_as_given: bool,
}

impl<'a> Data<'a> {
    /// Rows of equal weight, with plain columns that have no names.
    ///
    /// # Errors
    /// If the numbers of rows differ, or a value is out of range.
    pub fn new(inputs: impl Into<Inputs<'a>>, y: impl Into<Dense<'a>>) -> Result<Self> {
        let (inputs, y): (Inputs<'a>, Dense<'a>) = (inputs.into(), y.into());
        if inputs.x.nrows() != y.nrows() {
            Err(DesignError::SampleMismatch { x_rows: inputs.x.nrows(), y_rows: y.nrows() })?;
        }
        let has_input_gaps = inputs.x.check("x")?;
        inputs.check_labels()?;
        let has_gaps = y.check("y")?;
        let schema = Schema::default();
        Ok(Self {
            inputs,
            y,
            has_gaps,
            has_input_gaps,
            weights: None,
            schema,
            labels: None,
            is_as_given: false,
        })
    }

    /// With a weight for each row, or none. Only their ratios matter, and a row of weight zero is absent.
    ///
    /// # Errors
    /// If there are too few or too many, one is negative or not finite, or all are zero.
    pub fn with_weights(self, weights: impl Into<Option<&'a [f64]>>) -> Result<Self> {
        let Some(weights) = weights.into() else { return Ok(Self { weights: None, ..self }) };
        check_count("weights", weights.len(), self.y.nrows())?;
        if let Some(row) = weights.iter().position(|w| !(0.0..f64::INFINITY).contains(w)) {
            return Err(ModelError::Weight { row: row + 1, value: weights[row] });
        }
        match weights.iter().any(|&weight| weight > 0.0) {
            true => Ok(Self { weights: Some(weights), ..self }),
            false => Err(ModelError::NoWeight),
        }
    }

    /// With these names and roles.
    ///
    /// # Errors
    /// If they do not suit the columns, or a step is impossible.
    pub fn with_schema(self, schema: Schema) -> Result<Self> {
        schema.check(self.inputs.x.ncols(), self.y.ncols())?;
        Ok(Self { schema, ..self })
    }

    /// With a label for each row, by which messages name it. No model keeps them.
    ///
    /// # Errors
    /// If there are too few or too many.
    pub fn with_labels(self, labels: impl Into<Option<&'a [String]>>) -> Result<Self> {
        let labels = labels.into();
        check_count("row labels", labels.map_or(self.y.nrows(), <[_]>::len), self.y.nrows())?;
        Ok(Self { labels, ..self })
    }

    /// If `true`, every row and value is used as it stands: no row is left out for its inputs, and
    /// no value is refused as a code for "missing".
    pub fn taken_as_given(self, is_as_given: bool) -> Self {
        Self { is_as_given, ..self }
    }

    /// Whether every row and value is to be used as it stands.
    pub fn is_as_given(&self) -> bool {
        self.is_as_given
    }

    /// The label of each row.
    pub fn labels(&self) -> Option<&'a [String]> {
        self.labels
    }

    /// The inputs.
    pub fn inputs(&self) -> Inputs<'a> {
        self.inputs
    }

    /// The outputs.
    pub fn y(&self) -> Dense<'a> {
        self.y
    }

    /// The most features that the inputs make, counted without making them.
    pub fn n_features(&self) -> usize {
        let levels: usize = self
            .inputs
            .categories
            .iter()
            .map(|category| category.levels.len().saturating_sub(1))
            .sum();
        (self.inputs.x.ncols() + levels)
            .saturating_mul(self.schema.lags().map_or(1, <[usize]>::len))
    }

    /// Whether an output is missing in some row.
    pub fn has_gaps(&self) -> bool {
        self.has_gaps
    }

    /// Whether an input is missing in some row.
    pub fn has_input_gaps(&self) -> bool {
        self.has_input_gaps
    }

    /// The weights, as given.
    pub fn weights(&self) -> Option<&'a [f64]> {
        self.weights
    }

    /// Each row's weight, scaled so that those which are not zero have a mean of one.
    pub fn relative_weights(&self) -> Vec<f64> {
        let Some(weights) = self.weights else { return vec![1.0; self.y.nrows()] };
        let largest = weights.iter().copied().fold(0.0, f64::max);
        let shares = || weights.iter().map(|weight| weight / largest);
        let mean = shares().sum::<f64>() / shares().filter(|&share| share > 0.0).count() as f64;
        shares().map(|share| share / mean).collect()
    }

    /// The names and roles.
    pub fn schema(&self) -> &Schema {
        &self.schema
    }
}
