//! How time and memory grow with n, d and m.

use anyhow::Result;
use serde_json::json;
use twolayer::model::digits;

use super::Bench;
use super::problems::Kind;
use super::process::fit;
use crate::workspace_root;

/// The paper's size, each side ten times larger, and three large problems.
const SIZES: [[usize; 3]; 7] = [
    [500, 1000, 1000],
    [5000, 1000, 1000],
    [500, 10_000, 1000],
    [500, 1000, 10_000],
    [200_000, 500, 100],
    [500, 50_000, 500],
    [2000, 2000, 50_000],
];

pub(super) fn run(bench: &mut Bench<'_>) -> Result<()> {
    for sizes in SIZES {
        let name = |method: &str| format!("scale-{method}-{}x{}x{}", sizes[0], sizes[1], sizes[2]);
        let methods: Vec<&str> =
            ["ridge", "auto"].into_iter().filter(|method| bench.wants(&name(method))).collect();
        if methods.is_empty() {
            continue;
        }
        let folder = tempfile::tempdir_in(workspace_root().join("target"))?;
        Kind::Paper.write_apart(folder.path(), bench.sized(sizes), bench.seed)?;
        let [n, d, m] = bench.sized(sizes).map(|size| size as f64);
        let (bytes, growth) =
            (8.0 * (n * d + n * m + d * m), operations(sizes) / operations(SIZES[0]));
        for method in methods {
            let outcome = fit(folder.path(), &["--method", method], rayon::current_num_threads())?;
            let (job, multiple) = (name(method), outcome.peak_bytes / bytes);
            let line = format!(
                "{job:<29} {:>7} s {:>5.0} MB, {multiple:.1} × data and model; operations × {growth:.1}",
                digits(outcome.seconds),
                outcome.peak_bytes / 1e6
            );
            let record = json!({"job": job, "seconds": outcome.seconds, "peak_bytes": outcome.peak_bytes, "data_and_model_bytes": bytes, "relative_operations": growth});
            bench.report(&line, record)?;
        }
    }
    Ok(())
}

/// Of one ridge fit: a Gram matrix of side r = min(n, d), its eigenvectors, and the coefficients.
fn operations(sizes: [usize; 3]) -> f64 {
    let [n, d, m] = sizes.map(|size| size as f64);
    let r = n.min(d);
    n * d * r + 9.0 * r.powi(3) + 2.0 * n * d * m
}
