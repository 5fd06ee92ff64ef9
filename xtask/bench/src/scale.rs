//! How time and memory change with the rows, the inputs, the outputs, the folds and the threads.

use anyhow::Result;
use serde_json::json;
use twolayer::model::digits;

use crate::Bench;
use crate::fits::Fit;
use crate::problems::{Files, Kind, Shape, name_of};
use crate::process::{Outcome, timed};

#[derive(Clone, Copy)]
struct Case {
    sizes: [usize; 3],
    /// None leaves them to the method.
    folds: Option<usize>,
    is_serial: bool,
}

const BASE: Case = Case { sizes: [500, 1000, 1000], folds: None, is_serial: false };

/// Each change's name, and the cases before and after it.
const CHANGES: [(&str, Case, Case); 5] = [
    ("rows", BASE, Case { sizes: [5000, 1000, 1000], ..BASE }),
    ("inputs", BASE, Case { sizes: [500, 10_000, 1000], ..BASE }),
    ("outputs", BASE, Case { sizes: [500, 1000, 10_000], ..BASE }),
    ("folds", Case { folds: Some(5), ..BASE }, Case { folds: Some(100), ..BASE }),
    ("threads", Case { is_serial: true, ..BASE }, BASE),
];

pub(super) fn run(bench: &mut Bench<'_>) -> Result<()> {
    for (change, before, after) in CHANGES {
        for fit in [Fit::Ridge, Fit::Auto] {
            let job = format!("scale-{}-{change}", name_of(&fit));
            if !bench.wants(&job) {
                continue;
            }
            let operations = after.operations() / before.operations();
            let before = before.run(bench, fit)?;
            let after = after.run(bench, fit)?;
            let time = after.seconds / before.seconds;
            let memory = after.peak_bytes / before.peak_bytes;
            let line = format!(
                "{job:<20} {:>7} s {:>5.0} MB  time × {time:.2}, memory × {memory:.2}, operations × {operations:.1}",
                digits(after.seconds),
                after.peak_bytes / 1e6
            );
            let record = json!({
                "job": job, "seconds": after.seconds, "peak_bytes": after.peak_bytes,
                "relative_time": time, "relative_memory": memory, "relative_operations": operations,
            });
            bench.report(&line, record)?;
        }
    }
    Ok(())
}

impl Case {
    fn run(self, bench: &Bench<'_>, fit: Fit) -> Result<Outcome> {
        let files = Files::of(Shape { kind: Kind::Decaying, sizes: self.sizes }, bench)?;
        let threads = if self.is_serial { 1 } else { rayon::current_num_threads() };
        let mut command = fit.command(&bench.options.programs, &files, threads)?;
        // With `--quick` there are few rows.
        command.args(self.folds.map(|folds| format!("--folds={}", folds.min(files.sizes[0] / 2))));
        Ok(timed(&mut command)?.1)
    }

    /// Of ridge in each fold and on all rows: a Gram matrix of side r = min(n, d), its eigenvectors,
    /// and the coefficients.
    fn operations(self) -> f64 {
        let [n, d, m] = self.sizes.map(|size| size as f64);
        let of_fit = |n: f64| n * d * n.min(d) + 9.0 * n.min(d).powi(3) + 2.0 * n * d * m;
        let of_folds = |folds: f64| folds * of_fit(n - n / folds);
        of_fit(n) + self.folds.map_or(0.0, |folds| of_folds(folds as f64))
    }
}
