//! The same inputs often matter for all outputs. This learns a diagonal first layer, which is
//! Suzuki's Theorem 2's W when Σβ is diagonal, by MacKay's fixed point for the marginal likelihood:
//!
//! ```text
//! K = I + X diag(g) Xᵀ,   σ̂² = tr(YᵀK⁻¹Y)/(nm),   gᵢ ← gᵢ ‖xᵢᵀK⁻¹Y‖² / (m σ̂² xᵢᵀK⁻¹xᵢ)
//! ```

use faer::Mat;
use twolayer_linalg::{
    Cholesky, add_lower_gram, column_squares, compress_columns, product, scaled_columns,
    triangular_product,
};

use crate::constants::{BLOCK_STEPS, EARLY_STEPS, LATE_STEPS};
use crate::error::Result;
use crate::prepared::{FirstLayer, Prepared};

/// Inputs are handled this many at a time, so that no second copy of X is needed.
const BATCH: usize = 2048;

/// The layer at each `Stage`, for a total penalty of one. An idle input never gains weight.
pub(super) fn of_inputs(
    rows: &Prepared<'_>,
    (base, total_penalty): (&FirstLayer, f64),
    idle: &[bool],
) -> Result<Vec<FirstLayer>> {
    let initial: Vec<f64> = base.weights.iter().map(|w| w * w / total_penalty).collect();
    let (evidence, mut variances) = (Evidence::new(rows)?, initial.clone());
    let (mut stages, mut pruned) = (Vec::new(), initial.clone());
    // For an input of no use, the support is χ²/m. As in a weighted Bonferroni test, it passes with
    // a chance of about its share in ridge's prior, so that under one of them passes in all.
    let (prior, m) = (initial.iter().sum::<f64>(), rows.squares.len() as f64);
    let chance = |j: usize| 1.0 + (4.0 * (prior / initial[j]).ln() / m).sqrt();
    for powers in [&EARLY_STEPS[..], &LATE_STEPS] {
        for &power in powers {
            for (j, (score, precision)) in evidence.scores(&variances)?.into_iter().enumerate() {
                let ratio = if precision > 0.0 { score / precision } else { 1.0 };
                // Its support and best variance if it were left out of K (Tipping and Faul).
                let unknown = (1.0 - variances[j] * precision).max(1e-12);
                let passes = !idle[j] && precision > 0.0 && ratio / unknown > chance(j);
                pruned[j] = if passes { (ratio - unknown) / precision } else { 0.0 };
                // Only a shrinking weight is hurried; a growing one could overshoot without limit.
                variances[j] *=
                    ratio.min(ratio.powf(power)).min(if idle[j] { 1.0 } else { f64::MAX });
            }
        }
        stages.push(variances.clone());
    }
    let layer =
        |variances: Vec<f64>| FirstLayer::diagonal(variances.into_iter().map(f64::sqrt).collect());
    Ok(stages.into_iter().chain([pruned]).map(layer).collect())
}

/// The weights of a layer, rescaled so that each block has a mean square of one.
pub(super) fn balanced(rows: &Prepared<'_>, layer: &FirstLayer) -> Vec<f64> {
    let squares = layer.weights.iter().zip(&rows.input_std_devs).map(|(w, s)| (w * s).powi(2));
    let totals = by_block(rows, squares);
    layer
        .weights
        .iter()
        .zip(totals)
        .map(|(w, total)| if total > 0.0 { w / total.sqrt() } else { 0.0 })
        .collect()
}

/// For each feature, the sum of the values over its block.
fn by_block(rows: &Prepared<'_>, values: impl Iterator<Item = f64>) -> Vec<f64> {
    let blocks = || rows.study.blocks.iter().map(|block| block.map_or(0, |k| k + 1));
    let mut totals = vec![0.0; blocks().max().unwrap_or(0) + 1];
    blocks().zip(values).for_each(|(block, value)| totals[block] += value);
    blocks().map(|block| totals[block]).collect()
}

/// The same fixed point with one factor for each block, from blocks of equal size.
pub(super) fn of_blocks(rows: &Prepared<'_>, plain: FirstLayer) -> Result<Vec<f64>> {
    let count = rows.study.features.map().block_names().len() as f64;
    let total_penalty = count * rows.likeliest(&*rows.view(&plain)?)?.0;
    let mut variances: Vec<f64> =
        balanced(rows, &plain).iter().map(|w| w * w / total_penalty).collect();
    let evidence = Evidence::new(rows)?;
    for power in BLOCK_STEPS {
        let scores = evidence.scores(&variances)?;
        let weighted = || scores.iter().zip(&variances);
        let explained = by_block(rows, weighted().map(|(pair, g)| g * pair.0));
        let expected = by_block(rows, weighted().map(|(pair, g)| g * pair.1));
        for ((variance, explained), expected) in variances.iter_mut().zip(explained).zip(expected) {
            *variance *=
                if expected > 0.0 { (explained / expected).powf(power).min(100.0) } else { 1.0 };
        }
    }
    Ok(variances.into_iter().map(f64::sqrt).collect())
}

struct Evidence<'a> {
    rows: &'a Prepared<'a>,
    /// A factor of YYᵀ.
    y: Mat<f64>,
    is_triangular: bool,
}

impl<'a> Evidence<'a> {
    fn new(rows: &'a Prepared<'a>) -> Result<Self> {
        let y = compress_columns(rows.sample.y())?;
        let is_triangular =
            y.nrows() == y.ncols() && (1..y.ncols()).all(|j| y.get(..j, j).norm_max() == 0.0);
        Ok(Self { rows, y, is_triangular })
    }

    /// For each input: `‖xᵢᵀK⁻¹Y‖²/(m σ̂²)` and `xᵢᵀK⁻¹xᵢ`. It is empty if the fit is exact to rounding.
    fn scores(&self, variances: &[f64]) -> Result<Vec<(f64, f64)>> {
        let (x, watch) = (self.rows.sample.x(), self.rows.study.watch);
        let (n, d) = x.shape();
        let batches = || (0..d).step_by(BATCH).map(|start| start..d.min(start + BATCH));
        let mut kernel = Mat::<f64>::identity(n, n);
        for batch in batches() {
            watch.check()?;
            let roots: Vec<f64> = variances[batch.clone()].iter().map(|g| g.sqrt()).collect();
            add_lower_gram(kernel.as_mut(), scaled_columns(x.get(.., batch), &roots).transpose());
        }
        let factored = Cholesky::new(kernel.as_ref()).ok().filter(|_| kernel.norm_max() < 1e12);
        let Some(cholesky) = factored.filter(|_| self.y.norm_max() > 0.0) else {
            return Ok(Vec::new());
        };
        let whitener = cholesky.whitener();
        let y = triangular_product(whitener.as_ref(), true, self.y.as_ref());
        let noise = y.squared_norm_l2() / self.rows.sample.dof().max(1) as f64;
        let mut scores = Vec::with_capacity(d);
        for batch in batches() {
            watch.check()?;
            let x = triangular_product(whitener.as_ref(), true, x.get(.., batch));
            let explained = match self.is_triangular {
                true => triangular_product(y.transpose(), false, x.as_ref()),
                false => product(y.transpose(), x.as_ref()),
            };
            let explained = column_squares(explained.as_ref());
            scores.extend(
                explained.into_iter().map(|sum| sum / noise).zip(column_squares(x.as_ref())),
            );
        }
        Ok(scores)
    }
}
