//! The scale of each input, from which `auto`'s layers start.
//!
//! Dividing by a small standard deviation multiplies an input's coefficient, chance included, and
//! the fit explodes once that input moves. So the inputs are sorted into bands of like scale. Each
//! band below the first is standardised only if the outputs are likelier with it than without: by
//! long odds where a gap parts it from the others. A band that fails gets a weight that falls with
//! its scale, and none beyond a gap.

use twolayer_linalg::reciprocals;
use twolayer_spectral::{Layer, Outputs, Spectrum};

use super::rows::Fold;
use super::support::support;
use crate::constants::{
    ALIKE_SCALES, ALIKE_SCATTER, BAND_GAP, BAND_ODDS, BAND_SPAN, BLOCK_STEPS, IDLE_FACTOR,
    SETTLED_BLOCKS,
};
use crate::curves::first_of_greatest;
use crate::error::Result;

/// The layer that is proportional to these weights, and gives a row a mean square of one.
pub(crate) fn normalised(std_devs: &[f64], mut weights: Vec<f64>) -> Layer {
    let sizes =
        Vec::from_iter(weights.iter().zip(std_devs).map(|(weight, std_dev)| weight * std_dev));
    let size = faer::ColRef::from_slice(&sizes).norm_l2();
    weights.iter_mut().for_each(|weight| *weight = if size > 0.0 { *weight / size } else { 0.0 });
    Layer::diagonal(weights)
}

/// The standardised layer, and then the raw one unless it would fit alike.
pub(crate) fn base_layers(std_devs: &[f64]) -> Vec<Layer> {
    let standardised = normalised(std_devs, reciprocals(std_devs));
    let raw = Some(raw(std_devs, &standardised)).filter(|raw| *raw != standardised);
    [standardised].into_iter().chain(raw).collect()
}

/// The inputs of a guarded layer in their own units; or that layer, if their scales are alike.
pub(super) fn raw(std_devs: &[f64], guarded: &Layer) -> Layer {
    match are_alike(std_devs) {
        true => guarded.clone(),
        false => normalised(
            std_devs,
            guarded.weights.iter().map(|&weight| f64::from(weight > 0.0)).collect(),
        ),
    }
}

/// Whether inputs of these scales fit alike in their own units and standardised.
pub(crate) fn are_alike(std_devs: &[f64]) -> bool {
    let largest = std_devs.iter().copied().fold(0.0, f64::max);
    let variances = Vec::from_iter(
        std_devs
            .iter()
            .filter(|&&std_dev| std_dev > 0.0)
            .map(|std_dev| (std_dev / largest).powi(2)),
    );
    let mean = variances.iter().sum::<f64>() / variances.len() as f64;
    let scatter = variances.iter().map(|variance| (variance / mean - 1.0).powi(2)).sum::<f64>()
        / variances.len() as f64;
    variances.iter().all(|variance| ALIKE_SCALES * variance.sqrt() > 1.0)
        || scatter.sqrt() < ALIKE_SCATTER
}

/// Which inputs a guarded layer has refused to standardise.
pub(crate) fn idle(std_devs: &[f64], guarded: &Layer) -> Vec<bool> {
    let sizes = || guarded.weights.iter().zip(std_devs).map(|(weight, std_dev)| weight * std_dev);
    let largest = sizes().fold(0.0, f64::max);
    sizes().map(|size| size < 0.5 * largest).collect()
}

/// The inputs that vary, by falling standard deviation.
pub(super) fn bands(std_devs: &[f64]) -> Vec<Vec<usize>> {
    let mut order: Vec<usize> = (0..std_devs.len()).filter(|&j| std_devs[j] > 0.0).collect();
    order.sort_by(|&a, &b| std_devs[b].total_cmp(&std_devs[a]));
    let mut bands: Vec<Vec<usize>> = Vec::new();
    for j in order {
        let above = |band: &[usize], k: usize| std_devs[band[k]] / std_devs[j];
        match bands.last_mut() {
            Some(band) if above(band, 0) < BAND_SPAN && above(band, band.len() - 1) < BAND_GAP => {
                band.push(j)
            }
            _ => bands.push(vec![j]),
        }
    }
    bands
}

/// The guarded layer, from two bands or more and the spectrum of the standardised one.
pub(super) fn guarded(
    fold: &Fold<'_>,
    outputs: &Outputs,
    bands: &[Vec<usize>],
    spectrum: &Spectrum,
) -> Result<Layer> {
    let (std_devs, coordinates) = (&fold.std_devs, spectrum.coordinates(outputs));
    let likeliest = spectrum.likeliest(&coordinates, outputs.squares.iter().sum()).0;
    // The fit no longer responds to a lower penalty, but the evidence of nearly exact data does.
    let lower = if spectrum.is_dual() || spectrum.reduced().size() >= fold.sample.dof() {
        &[1.0][..]
    } else {
        &[1.0, 1e-2, 1e-4]
    };
    let penalties =
        Vec::from_iter(lower.iter().map(|factor| (factor * likeliest).max(1e-9 * spectrum.top())));
    // Outputs often share their noise, so m of them count as √m.
    let per_output = (outputs.squares.len() as f64).sqrt().recip();
    let of_all = spectrum.at(&penalties).ln_evidence(&coordinates, &outputs.squares);
    let of_all = Vec::from_iter(of_all.row_iter().map(|evidence| per_output * evidence.sum()));
    let (best, mut layer) = (first_of_greatest(&of_all), spectrum.layer().clone());
    let mut evidence = of_all[best];
    for pair in bands.windows(2).rev() {
        fold.study.watch.check()?;
        let (floor, band, mut without) =
            (std_devs[pair[0][pair[0].len() - 1]], &pair[1], layer.clone());
        band.iter().for_each(|&j| without.weights[j] = 0.0);
        let Ok(factor) = fold.sample.training_system(&without).factor(penalties[best]) else {
            continue;
        };
        let rest = per_output * factor.ln_evidence(outputs, fold.sample.dof()).iter().sum::<f64>();
        if evidence - rest < BAND_ODDS * (2.0 * (floor / std_devs[band[0]]).log10() - 0.5).min(1.0)
        {
            (layer, evidence) = (without, rest);
        }
    }
    let (mut weights, mut floor, mut above) = (reciprocals(std_devs), 0.0, 0.0);
    for &j in bands.iter().flatten() {
        let is_apart = above > BAND_GAP * std_devs[j] || floor > IDLE_FACTOR * std_devs[j];
        match layer.weights[j] == 0.0 {
            // A small weight would not do, since the penalty may be zero.
            true if is_apart => weights[j] = 0.0,
            true => (weights[j], above) = (std_devs[j] / floor / floor / BAND_GAP, std_devs[j]),
            false => (floor, above) = (std_devs[j], std_devs[j]),
        }
    }
    Ok(normalised(std_devs, weights))
}

/// For each feature, the sum of the values over its block.
fn by_block(fold: &Fold<'_>, values: impl Iterator<Item = f64>) -> Vec<f64> {
    let blocks = || fold.study.blocks.iter().map(|block| block.map_or(0, |k| k + 1));
    let mut totals = vec![0.0; blocks().max().unwrap_or(0) + 1];
    blocks().zip(values).for_each(|(block, value)| totals[block] += value);
    blocks().map(|block| totals[block]).collect()
}

/// The weights of a layer, rescaled so that each block has a mean square of one.
pub(crate) fn balanced(fold: &Fold<'_>, layer: &Layer) -> Vec<f64> {
    let totals = by_block(
        fold,
        layer.weights.iter().zip(fold.std_devs.iter()).map(|(w, s)| (w * s).powi(2)),
    );
    layer
        .weights
        .iter()
        .zip(totals)
        .map(|(w, total)| if total > 0.0 { w / total.sqrt() } else { 0.0 })
        .collect()
}

/// A layer with a learned factor for each block, by MacKay's fixed point from blocks of equal size.
/// The total penalty is the likeliest for the layer as it is.
pub(super) fn banded(
    fold: &Fold<'_>,
    outputs: &Outputs,
    layer: &Layer,
    total_penalty: f64,
) -> Result<Layer> {
    let (count, all) = (fold.study.n_blocks() as f64, Vec::from_iter(0..layer.weights.len()));
    let mut variances =
        Vec::from_iter(balanced(fold, layer).iter().map(|w| w * w / (count * total_penalty)));
    for power in BLOCK_STEPS {
        let Some((inputs, _)) = support(fold, outputs, &variances, &all)? else { break };
        let explained =
            by_block(fold, inputs.iter().zip(&variances).map(|(input, g)| g * input.explained));
        let expected =
            by_block(fold, inputs.iter().zip(&variances).map(|(input, g)| g * input.precision));
        let ratio = |(explained, expected): (f64, f64)| match expected > 0.0 {
            true => explained / expected,
            false => 1.0,
        };
        let ratios = Vec::from_iter(explained.into_iter().zip(expected).map(ratio));
        for (variance, ratio) in variances.iter_mut().zip(&ratios) {
            *variance *= ratio.powf(power).min(100.0);
        }
        if ratios.iter().all(|ratio| (ratio - 1.0).abs() < SETTLED_BLOCKS) {
            break;
        }
    }
    Ok(normalised(&fold.std_devs, Layer::of_variances(&variances).weights))
}
