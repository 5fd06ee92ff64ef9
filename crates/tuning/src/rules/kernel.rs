//! Kernel ridge behind a layer, as ridge on features whose inner products are the kernel.

use std::sync::Arc;

use faer::Mat;
use rand::seq::index;
use twolayer_estimators::{KernelFeatures, KernelLayer, KernelModel};
use twolayer_linalg::{copy, row_squares, scale_columns, select_columns, stack, stream};

use crate::constants::{MAX_CENTRES, OUTER_CENTRES};
use crate::error::Result;
use crate::first_layer::FirstLayer;
use crate::fold::Fold;
use crate::normal::Normal;
use crate::prepared::Prepared;
use crate::recipe::Fill;
use crate::training::Level;

/// The positions, among the training rows, of the centres.
pub(crate) fn centres(fold: &Fold<'_>) -> Vec<usize> {
    let n = fold.training.rows.len();
    let mut positions =
        index::sample(&mut stream(fold.study.seed, 1 << 32), n, n.min(MAX_CENTRES)).into_vec();
    positions.sort_unstable();
    positions
}

/// The training rows as the kernel's features and then the covariates.
fn mapped<'a>(
    fold: &Fold<'a>,
    fill: Fill,
    layer: &KernelLayer,
) -> Result<Arc<(KernelFeatures, Prepared<'a>)>> {
    fold.kernel_rows.get(&(fill, layer.clone()), || {
        let (positions, covariates) = (centres(fold), &fold.study.covariates);
        let features = KernelFeatures::new(layer.clone(), fold.some_inputs(&positions).as_ref())?;
        let map = |x: Mat<f64>| {
            // Rows that are all centres are too few to summarise, so they come at once.
            let are_centres = positions.len() == fold.training.rows.len();
            let own = if are_centres { features.of_centres() } else { features.of(x.as_ref()) };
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
    let mut model = features.model(own);
    model.reach = reach(&model.centres);
    Ok((model, Level { means: means.collect(), slopes: copy(of_covariates) }))
}

/// The length of the hidden units beyond which the centres are too few to hold the function up.
/// Up to a length of one, the kernel has hardly begun to fade.
fn reach(centres: &Mat<f64>) -> f64 {
    let mut squares = row_squares(centres.as_ref());
    squares.sort_unstable_by(|a, b| b.total_cmp(a));
    squares.get(OUTER_CENTRES).map_or(1.0, |square| square.sqrt().max(1.0))
}
