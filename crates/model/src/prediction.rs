//! Predicting new rows, and judging them, in one pass over blocks that stay in cache.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{Mat, MatMut, MatRef};
use twolayer_estimators::FitError;
use twolayer_linalg::{
    batches, column_mut, copy, for_each_part, multiply_into, try_spread, vectorised, zeros,
};
use twolayer_spectral::Source;

use crate::domain::Located;
use crate::error::{Result, check_count};
use crate::{Domain, Features, Inputs, Model, Novelty};

/// A block holds about this many cells of features.
const BLOCK_CELLS: usize = 1 << 16;
/// Each block reads all coefficients, so it has a row for each output, within these bounds.
const LEAST_ROWS: usize = 16;
const ROWS_FOR_MANY_OUTPUTS: usize = 256;
/// The threads share the outputs of fewer rows in parts of about so many coefficients.
const PART_COEFFICIENTS: usize = 1 << 19;

impl Model {
    /// Predicts each row.
    ///
    /// # Errors
    /// If the inputs have other columns, new levels or gaps that it cannot fill, or a prediction overflows.
    pub fn predict<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Mat<f64>> {
        let inputs = inputs.into();
        let mut predictions = zeros(inputs.x.nrows(), self.n_outputs());
        self.pass(inputs, predictions.as_mut(), None)?;
        Ok(predictions)
    }

    /// Writes the prediction of each row, and says how the rows differ from the training rows.
    ///
    /// # Errors
    /// As [`Model::predict`], or if `predictions` is not rows by outputs.
    pub fn predict_into(
        &self,
        inputs: Inputs<'_>,
        predictions: MatMut<'_, f64>,
    ) -> Result<Novelty> {
        check_count("rows for predictions", predictions.nrows(), inputs.x.nrows())?;
        check_count("columns for predictions", predictions.ncols(), self.n_outputs())?;
        self.pass(inputs, predictions, self.trust.as_ref().map(|(domain, _)| domain))
    }

    /// How these rows differ from the training rows, as far as the model can tell.
    ///
    /// # Errors
    /// As [`Model::predict`].
    pub fn novelty<'a>(&self, inputs: impl Into<Inputs<'a>>) -> Result<Novelty> {
        let inputs = inputs.into();
        let Some((domain, _)) = &self.trust else { return Ok(Novelty::default()) };
        self.pass(inputs, zeros(inputs.x.nrows(), 0).as_mut(), Some(domain))
    }

    /// Whether so many rows are predicted on the calling thread, without a look at any thread pool.
    pub fn predicts_serially(&self, n_rows: usize) -> bool {
        let is_one_block = n_rows < LEAST_ROWS && n_rows * self.n_features() <= BLOCK_CELLS;
        self.is_plain() && is_one_block && self.outputs_per_part() == self.n_outputs()
    }

    fn outputs_per_part(&self) -> usize {
        let parts = (self.n_features() * self.n_outputs() / PART_COEFFICIENTS).max(1);
        self.n_outputs().div_ceil(parts)
    }

    /// Predicts as many outputs as `out` has columns, which is all or none.
    fn pass(
        &self,
        inputs: Inputs<'_>,
        mut out: MatMut<'_, f64>,
        domain: Option<&Domain>,
    ) -> Result<Novelty> {
        let is_bare = self.is_plain() && inputs.categories.is_empty() && inputs.runs.is_none();
        // A cell that is not finite shows in its predictions, so it is sought only after a failure.
        if is_bare && inputs.x.ncols() == self.n_features() && out.ncols() > 0 {
            let found = self.pass_over(&inputs.x, inputs.x.doubles(), out.rb_mut(), domain);
            return found.or_else(|error| Features::new(&self.features, inputs).and(Err(error)));
        }
        let features = Features::new(&self.features, inputs)?;
        let novelty = self.pass_over(&features, features.in_place(), out, domain)?;
        Ok(novelty.with_empty_inputs(&features))
    }

    fn pass_over(
        &self,
        features: &dyn Source,
        in_place: Option<MatRef<'_, f64>>,
        out: MatMut<'_, f64>,
        domain: Option<&Domain>,
    ) -> Result<Novelty> {
        let blocks = row_blocks(out, self.block_height(features.n_rows()));
        let of_block = |k: usize| -> Result<Option<Located>> {
            let (rows, out) = &blocks[k];
            let formed;
            let x = match in_place {
                Some(all) => all.get(rows.clone(), ..),
                None => {
                    let all = Vec::from_iter(0..self.n_features());
                    formed = features.columns_as_rows(&Vec::from_iter(rows.clone()), &all);
                    formed.transpose()
                }
            };
            let centre = self.linear.input_means();
            let centred = centred_columns(x, centre);
            let mut out = out.lock().unwrap_or_else(PoisonError::into_inner);
            if out.ncols() > 0 {
                self.predict_block(x, centred.transpose(), out.rb_mut())?;
            }
            Ok(domain.map(|domain| domain.locate(centred, centre)))
        };
        let located = match blocks.len() {
            0 | 1 => (0..blocks.len()).map(of_block).collect::<Result<_>>()?,
            count => try_spread(count, of_block)?,
        };
        let located = located.into_iter().flatten().reduce(Located::followed_by);
        let judged = domain.zip(located);
        Ok(judged.map_or_else(Novelty::default, |(domain, located)| {
            Novelty::new(self, domain, features, &located)
        }))
    }

    fn predict_block(
        &self,
        x: MatRef<'_, f64>,
        centred: MatRef<'_, f64>,
        mut out: MatMut<'_, f64>,
    ) -> Result<()> {
        let (slopes, width) = (self.coefficients(), self.outputs_per_part());
        match centred.nrows() < LEAST_ROWS && width < self.n_outputs() {
            true => for_each_part(out.rb_mut(), width, |outputs, part| {
                multiply_into(part, centred, slopes.get(.., outputs), 1.0)
            }),
            false => multiply_into(out.rb_mut(), centred, slopes, 1.0),
        }
        self.kernels.iter().for_each(|kernel| out += kernel.predict(x));
        match add_to_columns(out, self.linear.output_means()) {
            true => Ok(()),
            false => Err(FitError::Overflow("predictions").into()),
        }
    }

    /// It does not depend on the threads, so that no rounding does.
    fn block_height(&self, n_rows: usize) -> usize {
        let least = self.n_outputs().clamp(LEAST_ROWS, ROWS_FOR_MANY_OUTPUTS);
        let count = n_rows.div_ceil((BLOCK_CELLS / self.n_features()).max(least)).max(1);
        n_rows.div_ceil(count).next_multiple_of(LEAST_ROWS).max(LEAST_ROWS)
    }
}

type Block<'a> = (Range<usize>, Mutex<MatMut<'a, f64>>);

fn row_blocks(mut matrix: MatMut<'_, f64>, height: usize) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    for rows in batches(matrix.nrows(), height) {
        let (block, rest) = matrix.split_at_row_mut(rows.len());
        blocks.push((rows, Mutex::new(block)));
        matrix = rest;
    }
    blocks
}

/// A column for each row, less the centre. Every layout of `x` thus gives the same bits.
fn centred_columns(x: MatRef<'_, f64>, centre: &[f64]) -> Mat<f64> {
    let mut columns = copy(x.transpose());
    vectorised(
        #[inline(always)]
        || {
            for i in 0..x.nrows() {
                column_mut(&mut columns, i).iter_mut().zip(centre).for_each(|(x, mean)| *x -= mean);
            }
        },
    );
    columns
}

/// Adds a number to each column, and says whether all sums are finite.
fn add_to_columns(mut matrix: MatMut<'_, f64>, numbers: &[f64]) -> bool {
    let Some(mut columns) = matrix.rb_mut().try_as_col_major_mut() else {
        for (column, number) in matrix.rb_mut().col_iter_mut().zip(numbers) {
            column.iter_mut().for_each(|value| *value += number);
        }
        return matrix.rb().is_all_finite();
    };
    let mut is_finite = true;
    for (j, number) in numbers.iter().enumerate() {
        for value in columns.rb_mut().col_mut(j).as_slice_mut() {
            *value += number;
            is_finite &= value.is_finite();
        }
    }
    is_finite
}
