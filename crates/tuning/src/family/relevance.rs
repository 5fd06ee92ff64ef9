//! The same inputs often matter for all outputs. This learns a diagonal first layer, which is
//! Suzuki's Theorem 2's W when Σβ is diagonal, by a few steps of MacKay's fixed point.

use faer::Mat;
use twolayer_linalg::{column, column_mut, zeros};
use twolayer_spectral::Layer;

use super::interface::{Family, Settings, Solver, Start, Title, for_wanted};
use crate::constants::{
    CAUTION, EARLY_STEPS, EVEN_EXCESS, LATE_STEPS, LONG_LIST, SHORT_LIST, STALE_LIST,
};
use crate::error::Result;
use crate::fold::{Base, Batch, Support, idle, support};
use crate::learned::Learned;
use crate::study::Study;

/// The columns of the learned prior variances.
const EARLY: usize = 0;
const LATE: usize = 1;
/// Late, without the inputs that chance could explain.
const PRUNED: usize = 2;
/// Each variant's variances, and the total penalty that goes with them.
const VARIANTS: [(usize, f64); 4] = [(EARLY, 1.0), (LATE, 1.0), (LATE, CAUTION), (PRUNED, 1.0)];

pub(super) struct Relevance;

impl Family for Relevance {
    fn variants(&self, study: &Study<'_>, _: &Settings) -> Vec<Title> {
        let title = |(stage, _)| match stage {
            PRUNED => {
                Title("selection", "only the inputs that clearly matter, shared by all outputs")
            }
            _ => Title("relevance", "a learned weight for each input, shared by all outputs"),
        };
        if study.n_features() > 1 { VARIANTS.map(title).to_vec() } else { Vec::new() }
    }

    fn learn<'a>(
        &self,
        start: &Start<'a>,
        learned: &mut Learned,
        wanted: &[bool],
    ) -> Result<Option<Solver<'a>>> {
        let (base, total_penalty) = (start.settings.best.base, start.settings.best.usable_penalty);
        let stages = learned.matrix("relevance", || stages(start, total_penalty))?;
        if stages.ncols() == 0 {
            return Ok(None);
        }
        let smoothers = for_wanted(wanted, |k| {
            start.bases.smoother(
                base,
                &Layer::of_variances(column(stages, VARIANTS[k].0)),
                VARIANTS[k].1,
            )
        })?;
        Ok(Some(Solver::new(move |batch: &Batch<'_, 'a>| {
            Ok(smoothers
                .iter()
                .map(|smoother| smoother.as_ref().map(|smoother| smoother.fit(base, batch)))
                .collect())
        })))
    }
}

/// The prior variances at each stage, for a total penalty of one. There are no stages if the inputs'
/// support is as even as chance would have it.
fn stages(Start { bases, settings }: &Start<'_>, total_penalty: f64) -> Result<Mat<f64>> {
    let (fold, base) = (&bases.fold, settings.best.base);
    let (outputs, m) = (&bases.pooled(base)?.outputs, fold.study.n_outputs() as f64);
    let is_idle = idle(&fold.std_devs, bases.layer(Base::default()));
    let initial = Vec::from_iter(
        bases.layer(base).variances().iter().map(|variance| variance / total_penalty),
    );
    // For an input of no use, the support is χ²/m. As in a weighted Bonferroni test, it passes with
    // a chance of about its share in ridge's prior, so that under one of them passes in all.
    let prior: f64 = initial.iter().sum();
    // The last term is for the skew of χ², which matters with few outputs.
    let tail = |j: usize| (prior / initial[j]).ln() / m;
    let chance = |j: usize| 1.0 + 2.0 * tail(j).sqrt() + 2.0 / 3.0 * tail(j);
    let (mut variances, mut stages) = (initial.clone(), zeros(initial.len(), PRUNED + 1));
    let all = Vec::from_iter((0..initial.len()).filter(|&j| initial[j] > 0.0));
    // The list, its length, and what the other inputs' variances have been multiplied by since it was made.
    let (mut listed, mut length, mut drift) = (Vec::new(), 0, 0.0);
    for (step, &power) in EARLY_STEPS.iter().chain(&LATE_STEPS).enumerate() {
        // Once the listed inputs have taken over, others that they masked may stand out.
        let is_stale = drift < STALE_LIST;
        let found = support(fold, outputs, &variances, if is_stale { &all } else { &listed })?;
        if step == 0 {
            let first =
                found.as_ref().and_then(|(inputs, _)| list_length(inputs, m, fold.sample.side()));
            let Some(first) = first else { return Ok(zeros(0, 0)) };
            length = first;
        }
        let Some((mut inputs, mut rest)) = found else { break };
        if is_stale {
            (listed, inputs) = shortlist(all.clone(), inputs, &variances, length);
            column_mut(&mut stages, PRUNED).fill(0.0);
            drift = 1.0;
        }
        // Only a shrinking weight is hurried; a growing one could overshoot without limit.
        let hurried = |ratio: f64| if ratio < 1.0 { ratio.powf(power) } else { ratio };
        let mut next = Vec::with_capacity(listed.len());
        for (&j, input) in listed.iter().zip(&inputs) {
            let (ratio, variance) = (input.ratio(), variances[j]);
            // Its support and best variance if it were left out of K (Tipping and Faul).
            let unknown = (1.0 - variance * input.precision).max(1e-12);
            let passes = !is_idle[j] && input.precision > 0.0 && ratio / unknown > chance(j);
            stages[(j, PRUNED)] = if passes { (ratio - unknown) / input.precision } else { 0.0 };
            next.push(variance * hurried(if is_idle[j] { ratio.min(1.0) } else { ratio }));
            rest.explained -= variance * input.explained;
            rest.precision -= variance * input.precision;
        }
        // The inputs that are not listed move together.
        let common = hurried(rest.ratio().clamp(0.0, 1.0));
        variances.iter_mut().for_each(|variance| *variance *= common);
        drift *= common;
        listed.iter().zip(next).for_each(|(&j, variance)| variances[j] = variance);
        for stage in if step < EARLY_STEPS.len() { EARLY..=LATE } else { LATE..=LATE } {
            column_mut(&mut stages, stage).copy_from_slice(&variances);
        }
    }
    Ok(stages)
}

/// How many inputs get a variance of their own. For m outputs, chance gives their ratios a
/// variance of 2/m. If they clearly have little more, only those that stand out need one, if any do.
fn list_length(inputs: &[Support], m: f64, side: usize) -> Option<usize> {
    let ratios = Vec::from_iter(
        inputs.iter().filter(|input| input.precision > 0.0).map(|input| input.ratio()),
    );
    let (count, mean) = (ratios.len() as f64, ratios.iter().sum::<f64>() / ratios.len() as f64);
    // Laurent and Massart's bound on χ², which a few sets of inputs in a hundred pass by chance.
    let tail = (count.ln() - 1.0).max(0.0) / m;
    let limit = 1.0 + 2.0 * tail.sqrt() + 2.0 * tail;
    let usual = Vec::from_iter(ratios.iter().copied().filter(|ratio| ratio / mean <= limit));
    let mean = usual.iter().sum::<f64>() / usual.len() as f64;
    let variance =
        usual.iter().map(|ratio| (ratio / mean - 1.0).powi(2)).sum::<f64>() / usual.len() as f64;
    let stderr = ((2.0 + 12.0 / m) / count).sqrt();
    match variance * m / 2.0 + stderr < 1.0 + EVEN_EXCESS {
        true => (usual.len() < ratios.len()).then_some(SHORT_LIST),
        false => Some(LONG_LIST.max(side)),
    }
}

/// So many of the inputs, with their support: those that the first step raises to the most influence.
fn shortlist(
    listed: Vec<usize>,
    inputs: Vec<Support>,
    variances: &[f64],
    length: usize,
) -> (Vec<usize>, Vec<Support>) {
    let mut pairs = Vec::from_iter(listed.into_iter().zip(inputs));
    let influence = |(j, input): &(usize, Support)| variances[*j] * input.explained;
    if length < pairs.len() {
        pairs.select_nth_unstable_by(length, |a, b| influence(b).total_cmp(&influence(a)));
    }
    pairs.truncate(length);
    pairs.sort_unstable_by_key(|&(j, _)| j);
    pairs.into_iter().unzip()
}
