//! How far a prediction may be off because some of its inputs are missing.

use faer::{Mat, Row, Scale};
use twolayer_linalg::{batches, reciprocals, scale_columns, zeros};

use crate::error::Result;
use crate::feature_map::Column;
use crate::{Features, MISSING_LEVEL, Model};

/// Rows are handled about this many cells at a time.
const BATCH_CELLS: usize = 1 << 19;

impl Model {
    /// For these rows and each output, the standard deviation of what the prediction misses for want
    /// of the inputs that they lack. There is none if no input is missing.
    ///
    /// # Errors
    /// If a decomposition fails.
    pub fn fill_doubts(&self, features: &Features<'_>, rows: &[usize]) -> Result<Option<Mat<f64>>> {
        if features.n_gaps() == 0 {
            return Ok(None);
        }
        let (map, m) = (&self.features, self.n_outputs());
        let (mut doubts, n_lags) =
            (zeros(rows.len(), m), map.schema().lags().map_or(0, <[_]>::len));
        for lag in [None].into_iter().chain((0..n_lags).map(Some)) {
            let (slopes, of_levels) = (self.slopes_of_numbers(lag), self.variances_of_levels(lag));
            for some in batches(rows.len(), (BATCH_CELLS / (map.n_inputs() + m)).max(64)) {
                let inputs = features.inputs_at(lag, &rows[some.clone()]);
                let mut sums = doubts.get_mut(some, ..);
                if let Some(fill) = map.gap_fill() {
                    sums += fill.variances_of_sums(&inputs, &slopes)?;
                }
                for (input, variances) in &of_levels {
                    let lacking = sums.as_mut().row_iter_mut().zip(inputs.row(*input).iter());
                    lacking.filter(|row| row.1.is_nan()).for_each(|(mut row, _)| row += variances);
                }
            }
        }
        faer::zip!(&mut doubts).for_each(|faer::unzip!(variance)| *variance = variance.sqrt());
        scale_columns(doubts.as_mut(), &self.output_std_devs);
        Ok(Some(doubts))
    }

    /// The features at one lag, each with its input and what it holds of that.
    fn features_at(&self, lag: Option<usize>) -> impl Iterator<Item = (usize, (usize, Column))> {
        let at_lag = self.features.layout().enumerate().filter(move |(_, at)| at.1 == lag);
        at_lag.map(|(feature, (column, _))| (feature, self.features.column(column)))
    }

    /// A feature's coefficients, in standard deviations of the outputs.
    fn standardised_slopes(&self, feature: usize) -> Row<f64> {
        let gains = reciprocals(&self.output_std_devs);
        Row::from_fn(gains.len(), |j| self.coefficients()[(feature, j)] * gains[j])
    }

    /// Those of each numeric input at one lag. With kernels, the size of the gradient stands in.
    fn slopes_of_numbers(&self, lag: Option<usize>) -> Mat<f64> {
        let mut slopes = zeros(self.features.n_inputs(), self.n_outputs());
        let per_std_dev = reciprocals(&self.input_std_devs);
        for (feature, (input, _)) in self.features_at(lag).filter(|at| at.1.1 == Column::Value) {
            match self.gradient_sizes.get(feature) {
                Some(size) => slopes.row_mut(input).fill(size * per_std_dev[feature]),
                None => slopes.row_mut(input).copy_from(self.standardised_slopes(feature)),
            }
        }
        slopes
    }

    /// For each category, the variance of its known levels' effects at one lag.
    fn variances_of_levels(&self, lag: Option<usize>) -> Vec<(usize, Row<f64>)> {
        let of_category = |category: &crate::Category| {
            let is_known = |&(_, (input, column)): &(usize, (usize, Column))| {
                input == category.column
                    && matches!(column, Column::Level(k) if category.levels[k] != MISSING_LEVEL)
            };
            let levels = Vec::from_iter(self.features_at(lag).filter(is_known).map(|at| at.0));
            // A level's feature has its share of the rows as its mean. Without an intercept all count alike.
            let weight = |feature: usize| self.linear.input_means()[feature].max(1e-12);
            let total: f64 = levels.iter().map(|&feature| weight(feature)).sum();
            let mean_of = |term: &dyn Fn(Row<f64>) -> Row<f64>| {
                let weighted =
                    |&k: &usize| term(self.standardised_slopes(k)) * Scale(weight(k) / total);
                levels
                    .iter()
                    .map(weighted)
                    .fold(Row::zeros(self.n_outputs()), |sum, part| sum + part)
            };
            let mean = mean_of(&|effects| effects);
            let squares =
                |effects: Row<f64>| Row::from_fn(mean.ncols(), |j| (effects[j] - mean[j]).powi(2));
            (category.column, mean_of(&squares))
        };
        self.features.categories().iter().map(of_category).collect()
    }
}
