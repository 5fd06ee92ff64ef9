//! A blend that was chosen on some outputs, on the folds of others.

use std::ops::Range;

use faer::{Mat, MatMut};
use twolayer_assess::HeldOut;
use twolayer_linalg::{try_spread, zeros};
use twolayer_resampling::Folds;

use super::blend::{Overlaps, Vote};
use super::juries::Juries;
use super::trial::Trial;
use crate::error::Result;
use crate::family::{BEST_RIDGE, Start};
use crate::fold::{Bases, Reduction, base_layers};
use crate::learned::Learned;
use crate::mix::{Lineup, Weights};
use crate::plan::Mix;
use crate::study::Study;
use crate::work::{in_batches, side_by_side};

/// Whether an output may leave the weights that the outputs share.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Freedom {
    Bound,
    /// It may, on evidence that chance would not give any of so many outputs.
    Among(usize),
}

/// The variants that must be fitted. Ridge may have to stand in for any.
fn wanted(mix: &Mix, freedom: Freedom) -> Vec<bool> {
    let mut wanted = match freedom {
        Freedom::Bound => mix.shared.iter().map(|&weight| weight > 0.0).collect(),
        Freedom::Among(_) => mix.allowed.clone(),
    };
    wanted[BEST_RIDGE] = true;
    wanted
}

/// Applies some work to the start of each fold, given what the fold has learned already.
fn on_each_fold<'a, T: Send>(
    study: &'a Study<'a>,
    folds: &Folds,
    mix: &Mix,
    lessons: &[Learned],
    work: impl Fn(Start<'a>, Learned) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let reduction = Reduction::new(study, Some(folds), base_layers)?;
    let on_fold = |k: usize| {
        let mut learned = lessons.get(k).cloned().unwrap_or_default();
        let bases = Bases::new(reduction.fold(folds, k)?, mix.detail, &mut learned)?;
        work(Start { bases, settings: mix.settings.clone() }, learned)
    };
    let side = study.n_features().min(study.rows.len());
    let mut results = Vec::new();
    side_by_side(folds.count(), 6 * side * study.rows.len(), on_fold, |_, result| {
        results.push(result)
    })?;
    Ok(results)
}

/// All that couples these outputs, as the training rows of each fold show it.
pub(crate) fn lessons<'a>(study: &'a Study<'a>, folds: &Folds, mix: &Mix) -> Result<Vec<Learned>> {
    let lineup = Lineup::new(study, &mix.settings);
    let wanted = wanted(mix, Freedom::Among(study.n_outputs()));
    on_each_fold(study, folds, mix, &[], |start, mut learned| {
        lineup.solvers(&start, &mut learned, &wanted).try_for_each(|solver| solver.map(drop))?;
        Ok(learned)
    })
}

/// The mix in which those outputs whose own errors call for it leave the shared weights, and each
/// row's held-out prediction by it. No output's fit depends on the others of the study.
pub(crate) fn retune<'a>(
    study: &'a Study<'a>,
    folds: &Folds,
    mix: &Mix,
    lessons: &[Learned],
    freedom: Freedom,
) -> Result<(Mix, Mat<f64>)> {
    let (lineup, wanted) = (Lineup::new(study, &mix.settings), wanted(mix, freedom));
    let trials = on_each_fold(study, folds, mix, lessons, |start, learned| {
        Trial::new(start, learned, &lineup, &wanted)
    })?;
    let juries = Juries::new(folds);
    let vote = Vote { allowed: &mix.allowed, repeats: folds.times_tested(&juries.folds_of(0)) };
    let scored = Vec::from_iter((0..folds.per_repeat()).filter(|&k| juries.is_scored(k)));
    let (n, m) = study.y.shape();
    let of_batch = |outputs: Range<usize>, [mut held_out]: [MatMut<'_, f64>; 1]| {
        let fits = try_spread(trials.len(), |k| trials[k].fits(outputs.clone()))?;
        let weights = match freedom {
            Freedom::Bound => Weights { shared: mix.shared.clone(), own: Vec::new() },
            Freedom::Among(n_outputs) => {
                let overlaps = fits.iter().map(|fits| fits.overlaps()).collect();
                let benches = juries.merged(overlaps, Overlaps::with_rows);
                vote.around(&mix.shared, &juries.seated(0, &benches), n_outputs)
            }
        };
        let columns = Vec::from_iter(outputs.clone());
        let predict = |&k: &usize| {
            let tested = &trials[k].tested;
            (&tested.rows[..], tested.predictions(fits[k].blended(&weights), &columns))
        };
        let parts = Vec::from_iter(scored.iter().map(predict));
        held_out.copy_from(HeldOut::of_parts(n, &parts).into_first(n));
        Ok(Vec::from_iter(weights.own.into_iter().map(|(j, own)| (outputs.start + j, own))))
    };
    let mut held_out = zeros(n, m);
    let own = in_batches(study.watch, m, [held_out.as_mut()], of_batch)?.concat();
    Ok((mix.with_own(study, &Weights { shared: mix.shared.clone(), own }), held_out))
}
