//! Ridge to all digits, with each output on its own observed rows.

use faer::{Mat, MatRef};
use twolayer_estimators::Ridge;
use twolayer_linalg::{
    product, reciprocals, scale_columns, scale_rows, scaled_rows, select_rows, try_spread,
};
use twolayer_spectral::{Design, Digits, Pattern, Sample};

use crate::error::Result;
use crate::fill;
use crate::first_layer::FirstLayer;
use crate::fold::Fold;
use crate::prepared::View;
use crate::training::{Level, Missing};

/// Below this share of the largest eigenvalue, a penalty leaves the shared decomposition too few
/// digits of a missing cell.
const LEAST_SHARED_PENALTY: f64 = 1e-7;

/// The gathered fit and its level. With `own_scale`, each output's inputs are standardised on its own rows.
pub(crate) fn solve(
    fold: &Fold<'_>,
    view: &View,
    total_penalty: f64,
    own_scale: bool,
) -> Result<(Mat<f64>, Level)> {
    let sample = &fold.plain.sample;
    let Some(missing) = &fold.missing else {
        if !estimator(&view.design, total_penalty).is_delicate(&view.design)? {
            let kept = view.kept_fractions(total_penalty);
            let shrunk = |outputs| scaled_rows(view.coordinates.get(.., outputs), &kept);
            return Ok((fold.gather(view, shrunk)?, Level::of(sample)));
        }
        let solve =
            |outputs| coefficients(&view.design, sample.y().get(.., outputs), total_penalty);
        let hidden = fold.study.watch.by_columns(sample.y().ncols(), solve)?;
        return Ok((fold.gather_coefficients(&view.layer, hidden), Level::of(sample)));
    };
    // n in nλ counts an output's observed rows.
    let penalties: Vec<f64> = missing
        .patterns
        .iter()
        .map(|pattern| total_penalty * fold.training.observed_share(pattern))
        .collect();
    if own_scale || total_penalty <= LEAST_SHARED_PENALTY * view.eigenvalues.first().unwrap_or(&0.0)
    {
        return by_refitting(fold, missing, (&view.layer, own_scale), &penalties);
    }
    let penalty = |k: usize| fold.study.watch.check().map(|()| penalties[k].max(f64::MIN_POSITIVE));
    let changes = fill::at_penalties((&view.design, sample.y()), &missing.patterns, penalty)?;
    let mut filled = fold.training.of_covariates(&fold.refilled(missing, &changes))?;
    filled.scale_outputs(&reciprocals(&fold.plain.scales));
    let mut shrunk = product(view.design.left()?.transpose(), filled.y());
    for (pattern, &penalty) in missing.patterns.iter().zip(&penalties) {
        let kept = view.kept_fractions(penalty);
        pattern.outputs.iter().for_each(|&j| scale_rows(shrunk.subcols_mut(j, 1), &kept));
    }
    Ok((fold.gather(view, |outputs| shrunk.get(.., outputs).to_owned())?, Level::of(&filled)))
}

fn estimator(design: &Design, total_penalty: f64) -> Ridge {
    Ridge::new((total_penalty / design.n_samples() as f64).min(f64::MAX))
}

fn coefficients(design: &Design, y: MatRef<'_, f64>, total_penalty: f64) -> Result<Mat<f64>> {
    Ok(estimator(design, total_penalty).solve(design, y)?)
}

/// A decomposition for each pattern.
fn by_refitting(
    fold: &Fold<'_>,
    missing: &Missing,
    (layer, own_scale): (&FirstLayer, bool),
    penalties: &[f64],
) -> Result<(Mat<f64>, Level)> {
    let (study, training, all) = (fold.study, &fold.training, fold.plain.sample.unpenalised());
    let refit = |k: usize| -> Result<_> {
        study.watch.check()?;
        let Pattern { missing, outputs } = &missing.patterns[k];
        let observed =
            training.rows.iter().enumerate().filter(|(i, _)| missing.binary_search(i).is_err());
        let rows: Vec<usize> = observed.map(|(_, &row)| row).collect();
        if rows.is_empty() {
            return Ok((Mat::zeros(study.n_features(), outputs.len()), vec![0.0; outputs.len()]));
        }
        let y = Mat::from_fn(rows.len(), outputs.len(), |i, j| study.y[(rows[i], outputs[j])]);
        let (x, weights) =
            (study.features.filled_rows(&rows, &training.lag_fill), study.weights_of(&rows));
        let sample =
            Sample::new((x, y), weights.as_deref(), study.treatment.intercept, &study.covariates)?;
        let own = FirstLayer::diagonal(reciprocals(&sample.input_std_devs()));
        let layer = if own_scale { &own } else { layer };
        let design =
            Design::behind_layer(&sample, layer.forward(sample.x()), &layer.weights, Digits::All);
        let (mut slopes, own) = (
            layer.backward(coefficients(&design, sample.y(), penalties[k])?),
            sample.unpenalised(),
        );
        own.restore(&mut slopes, own.output_slopes.as_ref());
        let offset =
            faer::RowRef::from_slice(&all.input_means) - faer::RowRef::from_slice(&own.input_means);
        let means =
            (0..outputs.len()).map(|j| own.output_means[j] + &offset * slopes.col(j)).collect();
        Ok((slopes, means))
    };
    let (mut slopes, mut means) =
        (Mat::zeros(study.n_features(), study.n_outputs()), vec![0.0; study.n_outputs()]);
    for (pattern, (own, own_means)) in
        missing.patterns.iter().zip(try_spread(penalties.len(), refit)?)
    {
        for (k, &j) in pattern.outputs.iter().enumerate() {
            slopes.col_mut(j).copy_from(own.col(k));
            means[j] = own_means[k];
        }
    }
    // Back to the fold's own form: coefficients of the prepared inputs, and a level.
    let (mut undone, none) = (slopes.clone(), Mat::zeros(study.covariates.len(), means.len()));
    all.restore(&mut undone, none.as_ref());
    let level =
        Level { means, slopes: select_rows((&slopes - undone).as_ref(), &study.covariates) };
    scale_columns(slopes.as_mut(), &reciprocals(&fold.plain.scales));
    let penalised =
        FirstLayer::diagonal(study.blocks.iter().map(|block| f64::from(block.is_some())).collect());
    Ok((fold.gather_coefficients(&penalised, slopes), level))
}
