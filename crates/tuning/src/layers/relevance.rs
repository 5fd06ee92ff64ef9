//! The same inputs often matter for all outputs. This learns a diagonal first layer, which is
//! Suzuki's Theorem 2's W when Σβ is diagonal, by MacKay's fixed point for the marginal likelihood:
//!
//! ```text
//! K = I + X diag(g) Xᵀ,   σ̂² = tr(YᵀK⁻¹Y)/(nm),   gᵢ ← gᵢ ‖xᵢᵀK⁻¹Y‖² / (m σ̂² xᵢᵀK⁻¹xᵢ)
//! ```

use super::support::Support;
use crate::constants::{BLOCK_STEPS, EARLY_STEPS, LATE_STEPS};
use crate::error::Result;
use crate::first_layer::FirstLayer;
use crate::prepared::Prepared;

/// The layer at each `Stage`, for a total penalty of one. An idle input never gains weight.
pub(super) fn of_inputs(
    rows: &Prepared<'_>,
    (base, total_penalty): (&FirstLayer, f64),
    idle: &[bool],
) -> Result<Vec<FirstLayer>> {
    let initial: Vec<f64> = base.weights.iter().map(|w| w * w / total_penalty).collect();
    let (support, mut variances) = (Support::new(rows)?, initial.clone());
    let (mut stages, mut pruned) = (Vec::new(), initial.clone());
    // For an input of no use, the support is χ²/m. As in a weighted Bonferroni test, it passes with
    // a chance of about its share in ridge's prior, so that under one of them passes in all.
    let (prior, m) = (initial.iter().sum::<f64>(), rows.squares.len() as f64);
    let chance = Vec::from_iter(initial.iter().map(|g| 1.0 + (4.0 * (prior / g).ln() / m).sqrt()));
    for powers in [&EARLY_STEPS[..], &LATE_STEPS] {
        for &power in powers {
            for (j, (score, precision)) in support.scores(&variances)?.into_iter().enumerate() {
                let ratio = if precision > 0.0 { score / precision } else { 1.0 };
                // Its support and best variance if it were left out of K (Tipping and Faul).
                let unknown = (1.0 - variances[j] * precision).max(1e-12);
                let passes = !idle[j] && precision > 0.0 && ratio / unknown > chance[j];
                pruned[j] = if passes { (ratio - unknown) / precision } else { 0.0 };
                // Only a shrinking weight is hurried; a growing one could overshoot without limit.
                variances[j] *= match ratio < 1.0 && power > 1.0 {
                    true => ratio.powf(power),
                    false => ratio.min(if idle[j] { 1.0 } else { f64::MAX }),
                };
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
    let support = Support::new(rows)?;
    for power in BLOCK_STEPS {
        let scores = support.scores(&variances)?;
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
