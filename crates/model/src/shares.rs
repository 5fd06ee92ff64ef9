//! Each block's share of R².

use faer::{Mat, MatRef};
use twolayer_linalg::{batches, product, select_columns, select_rows, subtract_from_columns};
use twolayer_spectral::{Dense, Source};

use crate::error::Result;
use crate::{Features, Inputs, Model, Scores};

/// Rows are read about this many cells at a time.
const BATCH_CELLS: usize = 1 << 22;

/// Splits R² by the product measure: a block's share is `Σ w p(2y − ŷ) / (variance · Σ w)`, where p
/// is its part of the prediction ŷ, and all are measured from the training mean. A block that only
/// adds noise has a negative share.
#[derive(Debug, Clone, Default)]
pub struct BlockShares {
    names: Vec<String>,
    /// A row for each block, and last the total weight; a column for each output.
    sums: Option<Mat<f64>>,
}

impl BlockShares {
    /// Adds these rows of some data, given a weight for every row, and the predictions of these. It
    /// does nothing for a model without blocks.
    ///
    /// # Errors
    /// If the inputs do not suit the model.
    pub fn add_rows(
        &mut self,
        model: &Model,
        (inputs, y): (Inputs<'_>, Dense<'_>),
        rows: &[usize],
        weights: &[f64],
        predictions: &Mat<f64>,
    ) -> Result<()> {
        if model.schema().blocks.is_empty() {
            return Ok(());
        }
        let features = Features::new(&model.features, inputs)?;
        for some in batches(rows.len(), (BATCH_CELLS / model.n_features()).max(64)) {
            let (predictions, rows) = (predictions.get(some.clone(), ..), &rows[some]);
            let weights = Vec::from_iter(rows.iter().map(|&row| weights[row]));
            self.add(model, (features.rows(rows), y.rows(rows).as_ref()), &weights, predictions);
        }
        Ok(())
    }

    /// The same for rows of features, with their own outputs and weights.
    pub fn add(
        &mut self,
        model: &Model,
        (mut x, y): (Mat<f64>, MatRef<'_, f64>),
        weights: &[f64],
        predictions: MatRef<'_, f64>,
    ) {
        if model.schema().blocks.is_empty() {
            return;
        }
        let (blocks, means) = (model.features.blocks(), model.linear.output_means());
        self.names = model.features.block_names();
        let count = self.names.len();
        self.names.extend(blocks.contains(&None).then(|| "(covariates)".into()));
        let last = self.names.len();
        let sums = self.sums.get_or_insert_with(|| Mat::zeros(last + 1, means.len()));
        subtract_from_columns(&mut x, model.linear.input_means());
        for k in 0..last {
            let members: Vec<usize> =
                (0..blocks.len()).filter(|&j| blocks[j].unwrap_or(count) == k).collect();
            let slopes = select_rows(model.coefficients(), &members);
            let part = product(select_columns(x.as_ref(), &members).as_ref(), slopes.as_ref());
            for (j, mean) in means.iter().enumerate() {
                for (i, weight) in weights.iter().enumerate().filter(|&(i, _)| !y[(i, j)].is_nan())
                {
                    sums[(k, j)] +=
                        weight * part[(i, j)] * (2.0 * y[(i, j)] - predictions[(i, j)] - mean);
                    sums[(last, j)] += weight * f64::from(k == 0);
                }
            }
        }
    }

    /// Names, each with a share for every output. With the last, `(rest)`, they add up to R²: it
    /// holds what estimating the mean costs, and any nonlinear part.
    pub fn finish(self, scores: &Scores) -> Vec<(String, Vec<f64>)> {
        let Some(sums) = self.sums else { return Vec::new() };
        let (last, outputs) = (self.names.len(), 0..sums.ncols());
        let share = |k: usize, j: usize| {
            scores.r2[j].map_or(0.0, |_| sums[(k, j)] / (sums[(last, j)] * scores.variance[j]))
        };
        let rest = |j: usize| {
            scores.r2[j].map_or(0.0, |r2| r2 - (0..last).map(|k| share(k, j)).sum::<f64>())
        };
        let named = self.names.into_iter().enumerate();
        let shares = named.map(|(k, name)| (name, outputs.clone().map(|j| share(k, j)).collect()));
        shares.chain([("(rest)".into(), outputs.clone().map(rest).collect())]).collect()
    }
}
