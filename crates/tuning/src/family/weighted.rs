//! A row that is far out in the inputs has a large leverage, and often more noise. Each row's weight
//! is multiplied by `1/(1 + s/median s)`, with s its squared size behind the guarded layer. That
//! depends on the inputs alone, so it biases no prediction. Two other families then fit these rows.

use twolayer_linalg::{row_squares, scale_columns};
use twolayer_spectral::Layer;

use super::interface::{Family, Settings, Solver, Start, Title};
use super::per_output::{Posterior, prior_on};
use super::sparse::Effects;
use crate::constants::LEAST_WEIGHTING_GAIN;
use crate::error::Result;
use crate::fold::{Bases, Batch, Fold};
use crate::learned::Learned;
use crate::study::Study;

/// So many rows tell first whether the sizes of all are worth finding.
const SAMPLED_ROWS: usize = 128;
/// Rows are read about this many cells at a time.
const BATCH_CELLS: usize = 1 << 17;

pub(super) struct Weighted;

impl Family for Weighted {
    fn variants(&self, _: &Study<'_>, _: &Settings) -> Vec<Title> {
        vec![
            Title(
                "robust-sparse",
                "a few strong inputs for each output, with far-out rows discounted",
            ),
            Title("robust", "ridge that discounts rows with far-out inputs"),
        ]
    }

    fn learn<'a>(
        &self,
        start: &Start<'a>,
        learned: &mut Learned,
        wanted: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let (bases, ridge) = (&start.bases, start.settings.guarded);
        let (fold, base, layer) = (&bases.fold, ridge.base, bases.layer(ridge.base));
        if fold.study.summaries.is_some() {
            return Ok(None);
        }
        let factors = learned.list(&fold.own_name("row factors"), || {
            Ok(worthwhile_factors(fold, layer, ridge.freedom).unwrap_or_default())
        })?;
        if factors.is_empty() {
            return Ok(None);
        }
        let reweighted = Bases::of_layer(
            fold.reweighted(&factors)?,
            bases.detail(),
            bases.fill(base).clone(),
            layer.clone(),
        );
        // Held-out errors have moved ridge's penalty from the likeliest, and this one moves as far.
        let of_ridge = ridge.usable_penalty;
        let total_penalty = learned.number("weighted", || {
            Ok(reweighted
                .spectrum(base)?
                .usable(of_ridge * reweighted.likeliest(base)?.0 / bases.likeliest(base)?.0))
        })?;
        let prior =
            learned.list("weighted per-output", || prior_on(&reweighted, base, total_penalty))?;
        let effects =
            wanted[0].then(|| Effects::new(&reweighted.fold, layer, total_penalty)).transpose()?;
        let prior = wanted[1].then_some(prior);
        Ok(Some(Solver::new(move |batch: &Batch<'_, 'a>| {
            let (weighted, sample) =
                (reweighted.batch(batch.outputs.clone()), &reweighted.fold.sample);
            let sparse = effects
                .as_ref()
                .map(|effects| effects.gather(sample, &weighted.targets(base).outputs));
            let per_output = |prior: &Vec<f64>| {
                Result::Ok(
                    Posterior::on(&weighted, base, total_penalty)?
                        .with_prior(prior)
                        .gather(sample, 1.0),
                )
            };
            // The level is that of the user's weights, so that training residuals sum to zero.
            let finish = |gathered| {
                batch.bases.fold.sample.with_level(
                    weighted.targets(base).unscaled(gathered),
                    &batch.targets(base).removed,
                )
            };
            Ok(vec![sparse.map(finish), prior.as_ref().map(per_output).transpose()?.map(finish)])
        })))
    }
}

/// The factors of the training rows, unless they could gain too little for a fit whose degrees of
/// freedom are this share of the rows.
fn worthwhile_factors(fold: &Fold<'_>, layer: &Layer, share: f64) -> Option<Vec<f64>> {
    let gain = |factors: &[f64]| {
        share * factors.iter().map(|factor| (factor - 1.0).powi(2)).sum::<f64>()
            / factors.len() as f64
    };
    let sampled =
        Vec::from_iter(fold.rows.iter().copied().step_by(fold.rows.len().div_ceil(SAMPLED_ROWS)));
    // Twice the sample's gain leaves room for its error.
    if share < LEAST_WEIGHTING_GAIN
        || 2.0 * gain(&factors(fold, layer, &sampled)) < LEAST_WEIGHTING_GAIN
    {
        return None;
    }
    Some(factors(fold, layer, &fold.rows)).filter(|factors| gain(factors) >= LEAST_WEIGHTING_GAIN)
}

/// Their mean is one.
fn factors(fold: &Fold<'_>, layer: &Layer, rows: &[usize]) -> Vec<f64> {
    let sizes =
        Vec::from_iter(rows.chunks((BATCH_CELLS / layer.weights.len()).max(16)).flat_map(|rows| {
            let (mut x, _) = fold.sample.real_rows(rows);
            scale_columns(x.as_mut(), &layer.weights);
            row_squares(x.as_ref())
        }));
    let median =
        *sizes.clone().select_nth_unstable_by(rows.len() / 2, f64::total_cmp).1 + f64::MIN_POSITIVE;
    let factors = sizes.iter().map(|size| (median / (median + size)).max(1e-12));
    let mean = factors.clone().sum::<f64>() / rows.len() as f64;
    factors.map(|factor| factor / mean).collect()
}
