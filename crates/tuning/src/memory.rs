//! How much memory a fit will need, before it starts.

use crate::fold::is_summarised;
use crate::{Data, Method, Tuner};

impl Tuner {
    /// About how many bytes a fit needs beyond the data, with this many threads.
    pub fn memory_needed(&self, data: &Data<'_>, threads: usize) -> f64 {
        let sizes = [data.y().nrows(), data.n_features(), data.y().ncols()];
        let [n, d, m] = sizes.map(|size| size as f64);
        let (rank, threads) = (n.min(d), threads.min(5) as f64);
        // With gaps, each fold keeps its real rows, and a decomposition of them.
        let of_gaps = f64::from(data.has_gaps()) * 4.0 * n * (d + m);
        let cells = match self.method {
            Method::Mean => n * (d + 3.0 * m) + d * m,
            Method::Auto | Method::Nonlinear => {
                let kernel =
                    f64::from(self.method == Method::Nonlinear) * 60.0 * n.min(1000.0).powi(2);
                let of_fold = rank * (4.0 * (d + m) + 8.0 * rank) + n * (0.5 * d + 4.0 * m);
                // Outputs choose among up to three layers for each block, which are held together.
                let blocks = data.schema().blocks.len() as f64;
                let layers = if blocks > 0.0 { 3.0 * blocks + 4.0 } else { 0.0 };
                let of_views =
                    (layers * (n.min(2.0 * d) * (2.0 * d + m))).min(1.4e8 + n * (2.0 * d + m));
                let of_blocks = of_views + layers * (2.0 * rank * rank + 110.0 * m);
                let side_by_side = (6.7e7 / (n * (d + m))).floor().clamp(1.0, threads);
                let predictions = (20.0 * n * m).min(8.4e6 + 4.0 * n * m);
                side_by_side * (of_fold + of_blocks + kernel + of_gaps) + 3.0 * d * m + predictions
            }
            _ if is_summarised(sizes[0], sizes[1]) && !data.has_gaps() => {
                n * (3.0 * m + 100.0) + (threads * 20.0 * d.max(128.0) + 0.3 * n) * (d + m)
            }
            _ => 3.0 * n * (d + m) + 2.0 * d * m + (5.0 + 5.0 * threads) * rank * rank + of_gaps,
        };
        8.0 * cells
    }
}
