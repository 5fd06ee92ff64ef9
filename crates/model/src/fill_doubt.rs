//! How far a prediction may be off because some of its inputs were filled.

use faer::Mat;
use twolayer_linalg::{batches, reciprocals, scale_columns, zeros};

use crate::error::Result;
use crate::feature_map::Column;
use crate::{Features, Model};

/// Rows are handled about this many cells at a time.
const BATCH_CELLS: usize = 1 << 19;

impl Model {
    /// For these rows and each output, the standard deviation of what the linear part misses by
    /// using the fill in place of the missing numbers. There is none if no number is missing.
    ///
    /// # Errors
    /// If a decomposition fails.
    pub fn fill_doubts(&self, features: &Features<'_>, rows: &[usize]) -> Result<Option<Mat<f64>>> {
        let map = &self.features;
        let Some(fill) = map.gap_fill().filter(|_| features.lacks_numbers()) else {
            return Ok(None);
        };
        let (d, m) = (map.n_inputs(), self.n_outputs());
        let mut doubts = zeros(rows.len(), m);
        for lag in
            [None].into_iter().chain((0..map.schema().lags().map_or(0, <[_]>::len)).map(Some))
        {
            let mut slopes = zeros(d, m);
            for (feature, (column, _)) in map.layout().enumerate().filter(|(_, at)| at.1 == lag) {
                if let (input, Column::Value) = map.column(column) {
                    slopes.row_mut(input).copy_from(self.coefficients().row(feature));
                }
            }
            scale_columns(slopes.as_mut(), &reciprocals(&self.output_std_devs));
            for some in batches(rows.len(), (BATCH_CELLS / (d + m)).max(64)) {
                let inputs = features.inputs_at(lag, &rows[some.clone()]);
                let mut sums = doubts.get_mut(some, ..);
                sums += fill.variances_of_sums(&inputs, &slopes)?;
            }
        }
        faer::zip!(&mut doubts).for_each(|faer::unzip!(variance)| *variance = variance.sqrt());
        scale_columns(doubts.as_mut(), &self.output_std_devs);
        Ok(Some(doubts))
    }
}
