//! Missing inputs: where they are, and what stands in for them. `docs/partial.md` explains the method.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::{
    batches, check_finite, column, column_mut, copy, evenly, spread, try_spread, zeros,
};
use twolayer_spectral::{DesignError, Source, Stored};

use crate::error::Result;
use crate::{Covariance, FeatureMap, ModelError, row_name};

/// Rows are read about this many cells at a time.
const BATCH_CELLS: usize = 1 << 19;
/// A row without inputs is put down to chance if independent gaps would give so many, or more.
const LEAST_EXPECTED_EMPTY: f64 = 0.002;

/// Where the inputs are missing.
#[derive(Debug, Clone)]
pub(crate) struct InputGaps {
    /// For each input, the rows that lack it.
    rows_without: Vec<Vec<u32>>,
    /// For each row, the number of inputs that it lacks.
    lacking: Vec<usize>,
}

impl InputGaps {
    /// There are none if every cell is finite.
    pub(crate) fn of_new_rows(x: Stored<'_>) -> Result<Option<Self>> {
        let are_finite = match x.doubles() {
            Some(view) => check_finite(view).is_ok(),
            None => x.check("x") == Ok(false),
        };
        if are_finite { Ok(None) } else { Self::find(x).map(Some) }
    }

    pub(crate) fn find(x: Stored<'_>) -> Result<Self> {
        let all = Vec::from_iter(0..x.nrows());
        let panels = Vec::from_iter(batches(x.ncols(), (BATCH_CELLS / all.len().max(1)).max(8)));
        let of_panel = |k: usize| {
            let panel = x.panel(&all, panels[k].clone());
            let of_column = |(place, j): (usize, usize)| {
                let values = column(&panel, place);
                match values.iter().position(|value| value.is_infinite()) {
                    Some(row) => {
                        Err(DesignError::BadValue { name: "x", row, column: j, value: values[row] })
                    }
                    None => Ok(Vec::from_iter(
                        (0..).zip(values).filter(|cell| cell.1.is_nan()).map(|cell| cell.0),
                    )),
                }
            };
            panels[k]
                .clone()
                .enumerate()
                .map(of_column)
                .collect::<std::result::Result<Vec<Vec<u32>>, _>>()
        };
        let rows_without = Vec::from_iter(
            spread(panels.len(), of_panel)
                .into_iter()
                .collect::<std::result::Result<Vec<_>, _>>()?
                .into_iter()
                .flatten(),
        );
        let mut lacking = vec![0; all.len()];
        rows_without.iter().flatten().for_each(|&row| lacking[row as usize] += 1);
        Ok(Self { rows_without, lacking })
    }

    /// The number of missing cells.
    pub(crate) fn count(&self) -> usize {
        self.lacking.iter().sum()
    }

    /// The rows that lack an input, in order.
    pub(crate) fn rows_without(&self, input: usize) -> impl Iterator<Item = usize> {
        self.rows_without[input].iter().map(|&row| row as usize)
    }

    /// The numeric inputs that no row has.
    pub(crate) fn empty_inputs(&self, map: &FeatureMap) -> Vec<usize> {
        let is_empty = |j: usize| self.rows_without[j].len() == self.lacking.len();
        (0..self.rows_without.len()).filter(|&j| is_empty(j) && map.category(j).is_none()).collect()
    }

    /// The first row that lacks a number, and that input. A missing level is a level.
    pub(crate) fn first_number(&self, map: &FeatureMap) -> Option<(usize, usize)> {
        self.first_among(|j| map.category(j).is_none())
    }

    fn first_among(&self, counts: impl Fn(usize) -> bool) -> Option<(usize, usize)> {
        let inputs = self.rows_without.iter().enumerate().filter(|(j, _)| counts(*j));
        inputs.filter_map(|(j, rows)| Some((*rows.first()? as usize, j))).min()
    }

    /// The numeric inputs that some of the rows with a weight lack.
    pub(crate) fn inputs(&self, map: &FeatureMap, weights: &[f64]) -> Vec<usize> {
        let is_lacked =
            |j: usize| self.rows_without[j].iter().any(|&row| weights[row as usize] > 0.0);
        (0..self.rows_without.len())
            .filter(|&j| map.category(j).is_none() && is_lacked(j))
            .collect()
    }

    /// Refuses a row that has no input at all, unless the other rows lack so many that chance could
    /// give one.
    pub(crate) fn check_rows(&self, labels: Option<&[String]>) -> Result<()> {
        let is_empty = |&count: &usize| count == self.rows_without.len();
        let Some(row) = self.lacking.iter().position(is_empty) else { return Ok(()) };
        let n_empty = self.lacking.iter().filter(|&count| is_empty(count)).count();
        let n_others = (self.lacking.len() - n_empty).max(1) as f64;
        let shares = self.rows_without.iter().map(|rows| (rows.len() - n_empty) as f64 / n_others);
        match n_others * shares.product::<f64>() < LEAST_EXPECTED_EMPTY {
            true => Err(ModelError::EmptyRow { row: row_name(row, labels) }),
            false => Ok(()),
        }
    }

    /// Refuses an input that no row has.
    pub(crate) fn check_inputs(&self, map: &FeatureMap) -> Result<()> {
        if let Some(j) = self.rows_without.iter().position(|rows| rows.len() == self.lacking.len())
        {
            let problem = "is missing in every row; leave it out".into();
            return Err(ModelError::Role { name: map.schema().input_name(j), problem });
        }
        Ok(())
    }

    /// Refuses gaps that a step along the rows would spread.
    pub(crate) fn check_steps(&self, map: &FeatureMap) -> Result<()> {
        let is_treated = |j: usize| map.category(j).is_none() && !map.is_covariate(j);
        let Some((step, (row, j))) =
            map.steps_along_rows().next().zip(self.first_among(is_treated))
        else {
            return Ok(());
        };
        Err(step.refusal(format!(
            "it needs whole rows, but row {} has no value for {:?}; remove that row, or leave that input out",
            row + 1,
            map.schema().input_name(j)
        )))
    }
}

/// A model of the inputs, with the scores that it gives to the rows of some data.
#[derive(Debug)]
pub(crate) struct GapFill {
    pub(crate) covariance: Arc<Covariance>,
    /// A column for each row. Those without a gap have zeros.
    scores: Mat<f64>,
}

impl GapFill {
    /// Learns from these rows, each of which counts once, with a given rank or the best.
    pub(crate) fn learn(
        x: Stored<'_>,
        map: &FeatureMap,
        rows: &[usize],
        rank: Option<usize>,
    ) -> Result<Covariance> {
        let some =
            Vec::from_iter(evenly(rows.len(), Covariance::rows_needed(x.ncols())).map(|k| rows[k]));
        let mut values = x.rows(&some);
        // The codes of levels are no amounts.
        map.categories()
            .iter()
            .for_each(|category| column_mut(&mut values, category.column).fill(0.0));
        let values = copy(values.transpose());
        match rank {
            Some(rank) => Covariance::of_rank(values, rank),
            None => Covariance::learn(values),
        }
    }

    pub(crate) fn new(
        covariance: Arc<Covariance>,
        x: Stored<'_>,
        gaps: &InputGaps,
    ) -> Result<Self> {
        let mut scores = zeros(covariance.rank(), x.nrows());
        let rows = Vec::from_iter(
            (0..x.nrows()).filter(|&i| gaps.lacking[i] > 0 && covariance.rank() > 0),
        );
        let (chunks, all) = (
            Vec::from_iter(rows.chunks((BATCH_CELLS / x.ncols()).max(64))),
            Vec::from_iter(0..x.ncols()),
        );
        let found =
            try_spread(chunks.len(), |k| covariance.scores(&x.columns_as_rows(chunks[k], &all)))?;
        for (rows, found) in chunks.into_iter().zip(found) {
            rows.iter()
                .zip(found.col_iter())
                .for_each(|(&i, of_row)| scores.col_mut(i).copy_from(of_row));
        }
        Ok(Self { covariance, scores })
    }

    /// Fills the gaps among these values of one input in these rows.
    pub(crate) fn fill(&self, input: usize, rows: &[usize], values: &mut [f64]) {
        for (value, &row) in values.iter_mut().zip(rows).filter(|cell| cell.0.is_nan()) {
            *value = self.covariance.expected(input, column(&self.scores, row));
        }
    }
}
