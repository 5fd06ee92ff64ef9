//! Outputs differ in how predictable they are, and in which block predicts them. Each gets its
//! posterior mean over a grid of layers and penalties. The prior over that grid is learned from all
//! outputs, so alike ones share their tuning, and a rare responsive one keeps its own.

use std::sync::Arc;

use faer::{Mat, Scale};
use twolayer_linalg::{column, column_mut, product, scale_rows, scaled_rows, stack};

use crate::constants::{
    LEAST_MASS, OWN_PENALTY_STEPS, PRIOR_FLOOR, PRIOR_OF_NOTHING, PRIOR_OUTPUTS, PRIOR_STEPS,
    PRIOR_WIDTH,
};
use crate::error::Result;
use crate::first_layer::FirstLayer;
use crate::fold::Fold;
use crate::path::filters;
use crate::prepared::Prepared;

/// The total penalties around ridge's, and then no signal at all.
fn grid(total_penalty: f64) -> Vec<f64> {
    let finite = OWN_PENALTY_STEPS.map(|step| total_penalty * 10f64.powf(f64::from(step) / 3.0));
    finite.chain([f64::INFINITY]).collect()
}

/// A column for each output: its likelihood under each layer and penalty, relative to the best.
fn likelihoods(
    rows: &Prepared<'_>,
    layers: &[FirstLayer],
    total_penalty: f64,
) -> Result<Arc<Mat<f64>>> {
    rows.evidence.get(&(layers.to_vec(), total_penalty), || {
        let of_layer = |layer| rows.ln_evidence(&*rows.view(layer)?, &grid(total_penalty));
        let parts = layers.iter().map(of_layer).collect::<Result<Vec<_>>>()?;
        let mut all = stack(&parts.iter().map(Mat::as_ref).collect::<Vec<_>>());
        for j in 0..all.ncols() {
            let top = column(&all, j).iter().copied().fold(f64::MIN, f64::max);
            column_mut(&mut all, j)
                .iter_mut()
                .for_each(|value| *value = (*value - top).max(-100.0).exp());
        }
        Ok(all)
    })
}

/// The prior, by expectation–maximisation from one that is centred on ridge.
pub(crate) fn learn(
    rows: &Prepared<'_>,
    layers: &[FirstLayer],
    total_penalty: f64,
) -> Result<Vec<f64>> {
    let likelihoods = likelihoods(rows, layers, total_penalty)?;
    let height = |step| (-0.5 * (f64::from(step) / PRIOR_WIDTH).powi(2)).exp() + PRIOR_FLOOR;
    let bell: Vec<f64> = OWN_PENALTY_STEPS.map(height).chain([PRIOR_OF_NOTHING]).collect();
    let mut start = Mat::from_fn(likelihoods.nrows(), 1, |k, _| bell[k % bell.len()]);
    start *= Scale(start.sum().recip());
    let mut prior = start.clone();
    for _ in 0..PRIOR_STEPS {
        let mut inverses = product(likelihoods.transpose(), prior.as_ref());
        for (total, square) in column_mut(&mut inverses, 0).iter_mut().zip(&rows.squares) {
            *total = f64::from(*square > 0.0) / *total;
        }
        let mut counts = product(Mat::as_ref(&likelihoods), inverses.as_ref());
        scale_rows(counts.as_mut(), column(&prior, 0));
        prior = counts + &start * Scale(PRIOR_OUTPUTS);
        prior *= Scale(prior.sum().recip());
    }
    Ok(column(&prior, 0).to_vec())
}

/// The gathered posterior means, with each penalty times `multiple`.
pub(crate) fn solve(
    (fold, rows): (&Fold<'_>, &Prepared<'_>),
    (layers, prior): (&[FirstLayer], &[f64]),
    (total_penalty, multiple): (f64, f64),
) -> Result<Mat<f64>> {
    let mut posterior =
        scaled_rows(Mat::as_ref(&*likelihoods(rows, layers, total_penalty)?), prior);
    let penalties = grid(multiple * total_penalty);
    for j in 0..posterior.ncols() {
        let weights = column_mut(&mut posterior, j);
        for least in [LEAST_MASS, 0.0] {
            let total: f64 = weights.iter().sum();
            for layer in weights.chunks_mut(penalties.len()) {
                let factor =
                    f64::from(layer.iter().sum::<f64>() > least * total / layers.len() as f64)
                        / total;
                layer.iter_mut().for_each(|weight| *weight *= factor);
            }
        }
    }
    let mut sum = fold.nothing();
    // The last layers are the likeliest to have kept their views.
    for (k, layer) in layers.iter().enumerate().rev() {
        let weights = posterior.subrows(k * penalties.len(), penalties.len());
        if weights.norm_max() > 0.0 {
            let view = rows.view(layer)?;
            let filters = filters(&view, &penalties);
            sum += fold.gather(&view, |outputs| {
                let mut kept = product(filters.as_ref(), weights.get(.., outputs.clone()));
                faer::zip!(&mut kept, view.coordinates.get(.., outputs))
                    .for_each(|faer::unzip!(kept, z)| *kept *= z);
                kept
            })?;
        }
    }
    Ok(sum)
}
