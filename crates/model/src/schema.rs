//! What the columns are called, and what part each plays.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::ModelError;
use crate::error::{Result, check_count};

/// The names and roles of the columns. By default they have no names, and all are plain inputs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Schema {
    /// The names of the inputs.
    pub input_names: Option<Vec<String>>,
    /// The names of the outputs.
    pub output_names: Option<Vec<String>>,
    /// Inputs that are fitted like the intercept, without a penalty.
    pub covariates: Vec<usize>,
    /// Inputs that belong together. Those in no block form one more.
    pub blocks: Vec<Block>,
    /// What is done to the inputs, in order. Lags come last.
    pub steps: Vec<Step>,
}

/// Inputs that belong together.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Block {
    /// Its name.
    pub name: String,
    /// Its columns.
    pub columns: Vec<usize>,
}

/// One step from inputs to features. None changes a covariate.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Step {
    /// The standard normal variate: within each block, a row less its mean, over its standard deviation.
    Snv,
    /// A derivative of polynomials that are fitted to a sliding window, within each block.
    SavitzkyGolay {
        /// The odd number of columns in the window.
        window: usize,
        /// The degree of the polynomials.
        order: usize,
        /// Which derivative; zero smooths.
        derivative: usize,
    },
    /// The inputs of so many rows earlier in the same run.
    Lags(Vec<usize>),
}

impl Schema {
    /// With these names for the inputs and for the outputs.
    pub fn with_names(self, inputs: Option<Vec<String>>, outputs: Option<Vec<String>>) -> Self {
        Self { input_names: inputs, output_names: outputs, ..self }
    }

    /// With these covariates.
    pub fn with_covariates(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { covariates: Vec::from_iter(columns), ..self }
    }

    /// With one more block.
    pub fn with_block(mut self, name: &str, columns: impl IntoIterator<Item = usize>) -> Self {
        self.blocks.push(Block { name: name.into(), columns: Vec::from_iter(columns) });
        self
    }

    /// With these steps after the others.
    pub fn with_steps(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.steps.extend(steps);
        self
    }

    /// The name of an input; x1, x2, … if they have none.
    pub fn input_name(&self, column: usize) -> String {
        name(&self.input_names, 'x', column)
    }

    /// The name of an output; y1, y2, … if they have none.
    pub fn output_name(&self, column: usize) -> String {
        name(&self.output_names, 'y', column)
    }

    /// The lags, if there are any.
    pub fn lags(&self) -> Option<&[usize]> {
        self.steps.iter().find_map(|step| match step {
            Step::Lags(lags) => Some(lags.as_slice()),
            _ => None,
        })
    }

    /// For each input, the number of its block; none for a covariate.
    pub(crate) fn roles(&self, n_inputs: usize) -> Result<Vec<Option<usize>>> {
        let rest = Some(self.blocks.len());
        let mut roles = vec![rest; n_inputs];
        let describe = |role: Option<usize>| match role {
            Some(k) => format!("in block {:?}", self.blocks[k].name),
            None => "a covariate".into(),
        };
        let blocks = self.blocks.iter().enumerate().map(|(k, block)| (Some(k), &block.columns));
        for (role, columns) in [(None, &self.covariates)].into_iter().chain(blocks) {
            for &column in columns {
                let problem = match roles.get(column) {
                    None => format!("is {}, but there are {n_inputs} inputs", describe(role)),
                    Some(&earlier) if earlier != rest && earlier != role => {
                        format!("is both {} and {}", describe(earlier), describe(role))
                    }
                    _ => {
                        roles[column] = role;
                        continue;
                    }
                };
                return Err(ModelError::Role { name: self.input_name(column), problem });
            }
        }
        Ok(roles)
    }

    pub(crate) fn check(&self, n_inputs: usize, n_outputs: usize) -> Result<()> {
        let count = |names: &Option<Vec<String>>, all| names.as_ref().map_or(all, Vec::len);
        check_count("input names", count(&self.input_names, n_inputs), n_inputs)?;
        check_count("output names", count(&self.output_names, n_outputs), n_outputs)?;
        for (k, block) in self.blocks.iter().enumerate() {
            let repeated = self.blocks[..k].iter().any(|other| other.name == block.name);
            if repeated || block.columns.is_empty() {
                let problem = if repeated { "it is named twice" } else { "it has no inputs" };
                let step = format!("block {:?}", block.name);
                return Err(ModelError::Step { step, problem: problem.into() });
            }
        }
        for (k, step) in self.steps.iter().enumerate() {
            step.check(k + 1 == self.steps.len())?;
        }
        self.roles(n_inputs).map(drop)
    }
}

fn name(names: &Option<Vec<String>>, prefix: char, column: usize) -> String {
    let given = names.as_ref().and_then(|names| names.get(column));
    given.cloned().unwrap_or_else(|| format!("{prefix}{}", column.saturating_add(1)))
}

impl Step {
    pub(crate) fn refusal(&self, problem: impl Into<String>) -> ModelError {
        ModelError::Step { step: self.to_string(), problem: problem.into() }
    }

    fn check(&self, is_last: bool) -> Result<()> {
        Err(self.refusal(match *self {
            Self::SavitzkyGolay { window, .. } if window % 2 == 0 => "the window must be odd",
            Self::SavitzkyGolay { window, order, .. } if order >= window => {
                "the order must be less than the window"
            }
            Self::SavitzkyGolay { order, .. } if order > 10 => "the order must be at most 10",
            Self::SavitzkyGolay { order, derivative, .. } if derivative > order => {
                "the derivative must not exceed the order"
            }
            Self::Lags(_) if !is_last => "they must be the last step",
            Self::Lags(ref lags) if lags.is_empty() => "give one or more",
            Self::Lags(ref lags) if (1..lags.len()).any(|k| lags[..k].contains(&lags[k])) => {
                "one is given twice"
            }
            _ => return Ok(()),
        }))
    }
}

impl fmt::Display for Step {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Snv => write!(formatter, "snv"),
            Self::SavitzkyGolay { window, order, derivative } => {
                write!(formatter, "savgol:{window}:{order}:{derivative}")
            }
            Self::Lags(lags) => {
                let lags: Vec<String> = lags.iter().map(usize::to_string).collect();
                write!(formatter, "lags {}", lags.join(","))
            }
        }
    }
}

impl FromStr for Step {
    type Err = ModelError;

    /// Reads `snv` or `savgol:WINDOW:ORDER:DERIVATIVE`.
    fn from_str(text: &str) -> Result<Self> {
        let lower = text.to_lowercase();
        let parts: Vec<&str> = lower.split(':').map(str::trim).collect();
        let numbers: Option<Vec<usize>> = parts[1..].iter().map(|part| part.parse().ok()).collect();
        let step = match (parts[0], numbers.as_deref()) {
            ("snv", Some([])) => Self::Snv,
            ("savgol", Some(&[window, order, derivative])) => {
                Self::SavitzkyGolay { window, order, derivative }
            }
            _ => {
                let problem = "a step is snv or savgol:WINDOW:ORDER:DERIVATIVE".into();
                return Err(ModelError::Step { step: format!("{text:?}"), problem });
            }
        };
        step.check(true).map(|()| step)
    }
}
