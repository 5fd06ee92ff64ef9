//! How much memory a fit will need, before it starts.

use twolayer_model::Covariance;
use twolayer_spectral::{Route, Source};

use crate::constants::MAX_CENTRES;
use crate::search::settings::PREPARED_CELLS;
use crate::work::{BATCH, at_a_time};
use crate::{Data, Method, Tuner};

/// What any fit takes for its panels and the buffers of its products: once, and for each thread up to four.
const LEAST_BYTES: f64 = 16e6;

impl Tuner {
    /// About how many bytes a fit needs beyond the data, with this many threads.
    pub fn memory_needed(&self, data: &Data<'_>, threads: usize) -> f64 {
        let sizes = [data.y().nrows(), data.n_features(), data.y().ncols()];
        let may_summarise = !data.has_gaps() && self.method != Method::Nonlinear;
        let [n, d, m] = sizes.map(|size| size as f64);
        // The size of the square matrices, the number of rows that a fold works on, and the cells of its X.
        let (side, rows, inputs) =
            match Route::for_size(sizes[0], sizes[1], may_summarise.then_some(5)) {
                Route::Dual => (n, n, 0.0),
                Route::Primal => (d, n, n * d),
                Route::Summarised => (d, 5.0 * d, 4.0 * d * d),
            };
        let (square, batch, gaps) = (side * side, m.min(BATCH as f64), f64::from(data.has_gaps()));
        let results = (n + d) * m + 30.0 * (n + d) + 60.0 * m;
        // The rows of the model's domain, and those that are being summarised.
        let of_domain = 2.0 * (n.min(200.0) * d).min(8e6_f64.max(64.0 * d));
        // The held-out errors whose covariance is learned, and the factors.
        let of_errors = 2.5 * n.min(Covariance::rows_needed(sizes[2]) as f64) * m;
        let of_factors = (2.0 * d + m) * d.min(m).min(64.0);
        let of_chunks = f64::from(rows < n && !data.inputs().x.is_sparse())
            * 1.5
            * threads as f64
            * (16.0 * d).min(n)
            * (d + m);
        let of_batch = 6.0 * (rows + d) * batch;
        let of_fold = inputs
            + 3.0 * square
            + 3.0 * rows * m.min(rows)
            + gaps * (5.0 * n * m + 3.0 * n * side);
        let folds_at_once = threads.min(6).min(at_a_time((inputs + 4.0 * square) as usize)) as f64;
        let cells = match self.method {
            Method::Auto | Method::Nonlinear => {
                let kernel = f64::from(self.method == Method::Nonlinear)
                    * (14.0 * n.min(MAX_CENTRES as f64).powi(2) + 8.0 * (n + d) * m);
                // Outputs choose among up to three layers for each block, which are held together.
                let layers = 3.0
                    * (data.schema().blocks.len() as f64
                        + f64::from(!data.schema().blocks.is_empty()));
                let of_blocks = layers * (square + side * batch);
                let fits = (11.0 * rows * m).min(
                    10.0 * (8.0 * square + inputs + of_blocks)
                        + 11.0 * rows * batch * threads as f64,
                );
                folds_at_once * (of_fold + of_batch + of_blocks + kernel)
                    + inputs
                    + 5.0 * square
                    + fits
            }
            Method::Mean | Method::Ridge { .. } => {
                of_fold + 2.0 * square + threads as f64 * of_batch
            }
            _ => {
                (1.0 + folds_at_once) * of_fold
                    + (5.0 * (inputs + square)).min(PREPARED_CELLS as f64)
                    + n * m
                    + threads as f64 * of_batch
            }
        };
        8.0 * (results + of_domain + of_errors + of_factors + of_chunks + cells)
            + (1 + threads.min(4)) as f64 * LEAST_BYTES
    }
}
