//! Predictions of rows that were held out.

use faer::Mat;
use twolayer_linalg::{column, column_mut};
use twolayer_model::{Dense, Scores};

/// Predictions of rows that were held out, some of them perhaps several times.
#[derive(Debug, Clone)]
pub struct HeldOut {
    /// The row of the data that each prediction is for: all rows in order, and then any again.
    pub rows: Vec<usize>,
    /// The predictions; NaN for a row that has none.
    pub values: Mat<f64>,
}

impl HeldOut {
    /// From each fold's test rows and their predictions, for data with so many rows.
    ///
    /// # Panics
    /// If the parts differ in their outputs, or a row does not exist.
    pub fn of_parts(n_rows: usize, parts: &[(&[usize], Mat<f64>)]) -> Self {
        let (mut rows, mut is_taken) = (Vec::from_iter(0..n_rows), vec![false; n_rows]);
        let mut place = |&row: &usize| match std::mem::replace(&mut is_taken[row], true) {
            false => row,
            true => {
                rows.push(row);
                rows.len() - 1
            }
        };
        let places =
            Vec::from_iter(parts.iter().map(|part| Vec::from_iter(part.0.iter().map(&mut place))));
        let mut values =
            Mat::full(rows.len(), parts.first().map_or(0, |part| part.1.ncols()), f64::NAN);
        for j in 0..values.ncols() {
            let all = column_mut(&mut values, j);
            for (places, (_, predictions)) in places.iter().zip(parts) {
                places.iter().zip(column(predictions, j)).for_each(|(&i, &value)| all[i] = value);
            }
        }
        Self { rows, values }
    }

    /// All scores of the predictions.
    pub fn scores<'y>(&self, y: impl Into<Dense<'y>>, weights: &[f64]) -> Scores {
        Scores::new(y, weights, &[(&self.rows, self.values.as_ref())])
    }

    /// The rows that have a weight and a prediction.
    pub fn scored_rows(&self, weights: &[f64]) -> Vec<usize> {
        let is_scored = |&row: &usize| weights[row] > 0.0 && !self.values[(row, 0)].is_nan();
        (0..weights.len()).filter(is_scored).collect()
    }

    /// The first prediction of each of the data's rows.
    pub fn into_first(mut self, n_rows: usize) -> Mat<f64> {
        self.values.truncate(n_rows, self.values.ncols());
        self.values
    }
}
