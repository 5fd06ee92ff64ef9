//! Kernel ridge behind a learned layer. Each round fits, averages the outer products of the fit's
//! gradients over rows and outputs to give M, and sets `W = M^¼`. `docs/nonlinear.md` explains it.

use std::sync::Arc;

use faer::{Mat, Scale};
use rand::seq::index;
use twolayer_estimators::{
    Design, KernelFeatures, KernelLayer, KernelModel, KernelRidge, Preprocessing,
};
use twolayer_linalg::{
    column_dots, compress_columns, copy, product, scale_columns, scaled_columns, scaled_rows,
    select_columns, stack, stream, symmetric_eigen, zeros,
};

use crate::constants::{KERNEL_DISTANCE, KERNEL_POWER, KERNEL_ROUNDS, MAX_CENTRES};
use crate::error::Result;
use crate::first_layer::FirstLayer;
use crate::fold::Fold;
use crate::layers;
use crate::normal::Normal;
use crate::prepared::Prepared;
use crate::recipe::{Base, Fill, Metric};
use crate::training::Level;

/// The positions, among the training rows, of the centres.
fn centres(fold: &Fold<'_>) -> Vec<usize> {
    let n = fold.training.rows.len();
    let mut positions =
        index::sample(&mut stream(fold.study.seed, 1 << 32), n, n.min(MAX_CENTRES)).into_vec();
    positions.sort_unstable();
    positions
}

/// The factor that gives these centred rows the kernel's typical distance.
fn to_distance(hidden: &Mat<f64>) -> f64 {
    let distance = hidden.norm_l2() * (2.0 / hidden.nrows() as f64).sqrt();
    if distance > 0.0 { KERNEL_DISTANCE / distance } else { 0.0 }
}

pub(crate) fn layer(fold: &Fold<'_>, base: Base, metric: Metric) -> Result<Arc<KernelLayer>> {
    fold.plain.learned.kernel_layers.get(&(base, metric), || {
        let (positions, rows) = (centres(fold), fold.prepared(base.fill)?);
        let (x, y) = fold.some_rows(base.fill, &positions)?;
        let means = twolayer_spectral::Standard::new(x.as_ref(), None).means;
        let mut plain = KernelLayer {
            means,
            weights: layers::of_base(&rows, base)?.weights,
            rotation: zeros(0, 0),
        };
        let factor = to_distance(&plain.apply(x.as_ref()));
        plain.weights.iter_mut().for_each(|weight| *weight *= factor);
        if metric == Metric::Nothing || factor == 0.0 {
            return Ok(plain);
        }
        let penalty = likeliest(fold, base.fill, &*layer(fold, base, Metric::Nothing)?)?.max(1e-7);
        let weight = |&i: &usize| fold.training.weights.as_ref().map_or(1.0, |weights| weights[i]);
        let penalties: Vec<f64> = positions.iter().map(|i| penalty / weight(i)).collect();
        let y = compress_columns(y.as_ref())?;
        // NZ, where ZᵀNZ is M for the hidden units Z.
        let pulls = |hidden: &Mat<f64>| -> Result<_> {
            fold.study.watch.check()?;
            let moments = KernelRidge::gradient_moments(hidden.as_ref(), y.as_ref(), &penalties)?;
            Ok(product(moments.as_ref(), hidden.as_ref()))
        };
        let inputs = plain.apply(x.as_ref());
        if metric == Metric::Inputs {
            let weights = learn_weights(&inputs, pulls)?;
            plain.weights.iter_mut().zip(weights).for_each(|(weight, learned)| *weight *= learned);
        } else {
            plain.rotation = learn_rotation(&inputs, pulls)?;
        }
        Ok(plain)
    })
}

fn learn_weights(
    inputs: &Mat<f64>,
    pulls: impl Fn(&Mat<f64>) -> Result<Mat<f64>>,
) -> Result<Vec<f64>> {
    let mut weights = vec![1.0; inputs.ncols()];
    for _ in 0..KERNEL_ROUNDS {
        let hidden = scaled_columns(inputs.as_ref(), &weights);
        let moments = column_dots(hidden.as_ref(), pulls(&hidden)?.as_ref());
        let next: Vec<f64> = weights
            .iter()
            .zip(moments)
            .map(|(w, m)| (w * w * m).max(0.0).powf(KERNEL_POWER))
            .collect();
        let factor = to_distance(&scaled_columns(inputs.as_ref(), &next));
        if factor > 0.0 {
            weights = next.into_iter().map(|weight| weight * factor).collect();
        }
    }
    Ok(weights)
}

/// M lies in the row space of the inputs, so it is learned on their principal components.
fn learn_rotation(
    inputs: &Mat<f64>,
    pulls: impl Fn(&Mat<f64>) -> Result<Mat<f64>>,
) -> Result<Mat<f64>> {
    let design = Design::with(inputs.as_ref(), Preprocessing::NONE)?;
    let svd = design.svd()?;
    let (scores, rank) = (scaled_columns(svd.left.as_ref(), &svd.values), svd.values.len());
    // W = directions · diag(weights), with orthonormal directions.
    let (mut directions, mut weights) = (Mat::<f64>::identity(rank, rank), vec![1.0; rank]);
    let mut hidden = scores.clone();
    for _ in 0..KERNEL_ROUNDS {
        let mut moments =
            scaled_rows(product(hidden.transpose(), pulls(&hidden)?.as_ref()).as_ref(), &weights);
        scale_columns(moments.as_mut(), &weights);
        let eigen = symmetric_eigen(moments.as_ref())?;
        let real = eigen.values.iter().take_while(|&&value| value > 1e-12 * eigen.values[0].abs());
        let next: Vec<f64> = real.map(|value| value.powf(KERNEL_POWER)).collect();
        if next.is_empty() {
            break;
        }
        directions = product(directions.as_ref(), eigen.vectors.subcols(0, next.len()));
        hidden = scaled_columns(product(scores.as_ref(), directions.as_ref()).as_ref(), &next);
        let factor = to_distance(&hidden);
        (hidden, weights) =
            (hidden * Scale(factor), next.into_iter().map(|weight| weight * factor).collect());
    }
    Ok(product(svd.right.as_ref(), scaled_columns(directions.as_ref(), &weights).as_ref()))
}

/// The training rows as the kernel's features and then the covariates.
fn mapped<'a>(
    fold: &Fold<'a>,
    fill: Fill,
    layer: &KernelLayer,
) -> Result<Arc<(KernelFeatures, Prepared<'a>)>> {
    fold.kernel_rows.get(&(fill, layer.clone()), || {
        let (positions, covariates) = (centres(fold), &fold.study.covariates);
        let features =
            KernelFeatures::new(layer.clone(), fold.some_rows(fill, &positions)?.0.as_ref())?;
        let map = |x: Mat<f64>| {
            let own = features.of(x.as_ref());
            if covariates.is_empty() {
                return own;
            }
            copy(
                stack(&[own.transpose(), select_columns(x.as_ref(), covariates).transpose()])
                    .transpose(),
            )
        };
        let rows = fold.mapped(fill, (&map, positions.len() + covariates.len()))?;
        Ok((features, rows))
    })
}

fn normal(rows: &Prepared<'_>) -> Result<Arc<Normal>> {
    rows.normal(&FirstLayer::diagonal(vec![1.0; rows.sample.x().ncols()]))
}

/// The total penalty with the most evidence.
pub(crate) fn likeliest(fold: &Fold<'_>, fill: Fill, layer: &KernelLayer) -> Result<f64> {
    let search = || {
        let rows = &mapped(fold, fill, layer)?.1;
        normal(rows)?.likeliest(rows.watched())
    };
    Ok(*fold.plain.learned.kernel_penalties.get(&(fill, layer.clone()), search)?)
}

/// The function in the units of the outputs, and the level that goes with it.
pub(crate) fn solve(
    fold: &Fold<'_>,
    fill: Fill,
    layer: &KernelLayer,
    total_penalty: f64,
) -> Result<(KernelModel, Level)> {
    let (features, rows) = &*mapped(fold, fill, layer)?;
    let (mut slopes, unpenalised) =
        (normal(rows)?.coefficients(rows.watched(), total_penalty)?, rows.sample.unpenalised());
    scale_columns(slopes.as_mut(), &rows.scales);
    unpenalised.restore(&mut slopes, unpenalised.output_slopes.as_ref());
    let (own, of_covariates) = slopes.split_at_row(slopes.nrows() - fold.study.covariates.len());
    let centre = faer::RowRef::from_slice(&unpenalised.input_means[..own.nrows()]);
    let means =
        own.col_iter().zip(&unpenalised.output_means).map(|(slopes, mean)| mean - centre * slopes);
    Ok((features.model(own), Level { means: means.collect(), slopes: copy(of_covariates) }))
}
