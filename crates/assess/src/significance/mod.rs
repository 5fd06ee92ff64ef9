//! Tests of what the inputs say of the outputs. `docs/significance.md` says what each assumes.
//!
//! A tuned fit has seen the outputs, so no test uses one. Each starts from the rows alone.

mod directions;
mod evenness;
mod flips;
mod input_flips;
mod inputs;
mod level;
mod outputs;
mod patchy;
mod permutations;
mod rank;
mod signs;
mod tails;
mod units;

use twolayer_model::{Features, ModelError};
use twolayer_resampling::Structure;
use twolayer_spectral::{Dense, Source};

use self::level::Level;
pub use self::rank::RankTest;
pub use self::tails::q_values;
use self::units::Units;

/// Why a test gives no number.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum NoTest {
    /// There are too few rows, or too few independent sets of them.
    #[error("it needs {needed} or more {noun}, and there are {found}")]
    TooFew { noun: &'static str, found: usize, needed: usize },
    /// No stretch of a series is independent of the others.
    #[error("the rows change so slowly that they hold too few independent stretches")]
    SlowSeries,
    /// What is held fixed leaves too little of the rows.
    #[error("the {held} columns that it holds fixed leave too little of the {rows} rows")]
    TooLittleLeft { held: usize, rows: usize },
    /// A decomposition failed.
    #[error(transparent)]
    Failed(ModelError),
}

impl<E: Into<ModelError>> From<E> for NoTest {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// The result of a test, or why there is none.
pub type Tested<T> = Result<T, NoTest>;

/// The rows to test, and their design.
#[derive(Clone, Copy)]
pub struct Tests<'a> {
    /// The features, whose map has the covariates and the blocks.
    pub x: &'a Features<'a>,
    /// The outputs; NaN where missing.
    pub y: Dense<'a>,
    /// Whether any is missing.
    pub has_gaps: bool,
    /// A row of weight zero does not count.
    pub weights: &'a [f64],
    /// How the rows hang together.
    pub structure: &'a Structure,
    /// The seed of the order in which the test of the rank takes independent rows.
    pub seed: u64,
}

impl Tests<'_> {
    /// The sets of rows that the tests take as independent, in words, such as "25 groups".
    ///
    /// # Errors
    /// If there are too few.
    pub fn units(&self) -> Tested<String> {
        Ok(self.units_with_covariates()?.describe())
    }

    /// For each output, the p-value of "the inputs say nothing of it, beyond the covariates".
    /// It is NaN for one that is observed in too few rows or groups.
    ///
    /// # Errors
    /// If the test has no valid form here.
    pub fn outputs(&self) -> Tested<Vec<f64>> {
        self.outputs_by(|block| block.is_some())
    }

    /// For each block by name, and each output, the p-value of "this block says nothing of it,
    /// beyond the other inputs". There are none unless the inputs have blocks.
    pub fn blocks(&self) -> Vec<(String, Tested<Vec<f64>>)> {
        let names = self.x.map().block_names().into_iter().enumerate();
        let of_block = |k: usize| self.outputs_by(|block| block == Some(k));
        let has_blocks = !self.x.map().schema().blocks.is_empty();
        names.filter(|_| has_blocks).map(|(k, name)| (name, of_block(k))).collect()
    }

    /// For each input, the p-value of "it says nothing of any output, beyond the other inputs".
    /// It is NaN for a covariate, and for an input that the others determine.
    ///
    /// # Errors
    /// If the test has no valid form here.
    pub fn inputs(&self) -> Tested<Vec<f64>> {
        let mut rows = self.rows_with(&Vec::from_iter(0..self.x.n_columns()))?;
        let all = rows.len();
        rows.retain(|&row| {
            !self.has_gaps || (0..self.y.ncols()).all(|j| !self.y.at(row, j).is_nan())
        });
        let needed = self.x.n_columns() + inputs::SPARE_ROWS;
        if rows.len() < needed {
            let noun = if rows.len() < all { "rows with every output" } else { "rows" };
            return Err(NoTest::TooFew { noun, found: rows.len(), needed });
        }
        inputs::p_values(&Self { has_gaps: false, ..*self }, &Units::new(self, rows)?)
    }

    /// The tests of "there are only so many factors".
    ///
    /// # Errors
    /// If they have no valid form here.
    pub fn rank(&self) -> Tested<RankTest> {
        rank::test(self, &self.units_with_covariates()?)
    }

    /// Each output's p-value for the features whose block passes a test, beyond the others.
    fn outputs_by(&self, is_tested: impl Fn(Option<usize>) -> bool) -> Tested<Vec<f64>> {
        let (held, tested) = self.features_by(is_tested);
        outputs::p_values(self, &Units::new(self, self.rows_with(&held)?)?, &held, &tested)
    }

    /// The rows that count, and have all these features. A fill is no measurement: holding it fixed
    /// would leave some of its input's effect for the test to find.
    fn rows_with(&self, held: &[usize]) -> Tested<Vec<usize>> {
        let mut rows = Vec::from_iter((0..self.weights.len()).filter(|&i| self.weights[i] > 0.0));
        let (all, are_lacking) = (rows.len(), self.x.rows_lacking(held));
        rows.retain(|&row| !are_lacking[row]);
        let (found, needed) = (rows.len(), held.len() + inputs::SPARE_ROWS);
        match found < all.min(needed) {
            true => {
                let noun = "rows without a gap in the inputs that it holds fixed";
                Err(NoTest::TooFew { noun, found, needed })
            }
            false => Ok(rows),
        }
    }

    fn units_with_covariates(&self) -> Tested<Units> {
        Units::new(self, self.rows_with(&self.features_by(|block| block.is_some()).0)?)
    }

    fn all_outputs(&self) -> Vec<usize> {
        Vec::from_iter(0..self.y.ncols())
    }

    /// The features whose block fails a test, and those whose block passes it. A covariate has none.
    fn features_by(&self, is_tested: impl Fn(Option<usize>) -> bool) -> (Vec<usize>, Vec<usize>) {
        let blocks = self.x.map().blocks();
        (0..blocks.len()).partition(|&j| !is_tested(blocks[j]))
    }

    /// What holds the covariates fixed in these units, and the other features.
    fn covariates<'l>(&'l self, units: &'l Units) -> Tested<(Level<'l>, Vec<usize>)> {
        let (held, tested) = self.features_by(|block| block.is_some());
        Ok((Level::new(self, &units.rows, &held, units.runs.as_deref())?, tested))
    }
}
