//! From the folds' trials to the weights of the variants, and to the blend's held-out predictions.

use std::ops::Range;

use faer::MatMut;
use twolayer_assess::{HeldOut, Losses};
use twolayer_linalg::{spread, try_spread, zeros};
use twolayer_resampling::Folds;

use super::blend::{Overlaps, Vote};
use super::juries::Juries;
use super::trial::{Lent, Trial};
use crate::constants::JUDGED_OUTPUTS;
use crate::error::Result;
use crate::family::PLAIN_RIDGE;
use crate::mix::Weights;
use crate::study::Study;
use crate::work::in_batches;

pub(super) struct Weighing<'w, 'a> {
    study: &'a Study<'a>,
    juries: &'w Juries,
    /// For each jury, how many times its folds hold a row.
    repeats: Vec<f64>,
    trials: Vec<Trial<'a>>,
}

/// The variants that a blend may use, and the weights that each jury gives all outputs.
pub(super) struct Menu {
    pub(super) allowed: Vec<bool>,
    pub(super) shared: Vec<Vec<f64>>,
}

/// How the blend does on held-out rows, where each fold has the weights of its jury.
pub(super) struct Comparison {
    /// The predictions of the blend on the first menu.
    pub(super) held_out: HeldOut,
    /// The losses of the blend on each menu.
    pub(super) of_menus: Vec<Losses>,
    pub(super) of_ridge: Losses,
}

/// One batch of outputs: each fold's fits, and each bench's errors.
struct Tried<'t, 'a> {
    outputs: Range<usize>,
    fits: Vec<Lent<'t, 'a>>,
    benches: Vec<Overlaps>,
}

impl<'w, 'a> Weighing<'w, 'a> {
    pub(super) fn new(
        study: &'a Study<'a>,
        folds: &Folds,
        juries: &'w Juries,
        trials: Vec<Trial<'a>>,
    ) -> Self {
        let of_jury = |jury: usize| folds.times_tested(&juries.folds_of(jury));
        Self { study, juries, repeats: (0..juries.juries.len()).map(of_jury).collect(), trials }
    }

    /// A menu for each of these choices among the variants.
    pub(super) fn menus(&self, choices: Vec<Vec<bool>>) -> Result<Vec<Menu>> {
        let m = self.study.n_outputs();
        let judged = Vec::from_iter((0..m).step_by(m.div_ceil(JUDGED_OUTPUTS)));
        let by_fold = try_spread(self.trials.len(), |k| self.trials[k].total(&judged))?;
        let totals = self.juries.merged(by_fold, Overlaps::with_rows);
        let menu = |allowed: Vec<bool>| {
            let of_jury = |(jury, &repeats): (usize, &f64)| {
                let benches = self.juries.seated(jury, &totals);
                Vote { allowed: &allowed, repeats }.shared(&benches, judged.len())
            };
            Menu { shared: self.repeats.iter().enumerate().map(of_jury).collect(), allowed }
        };
        Ok(choices.into_iter().map(menu).collect())
    }

    /// The weights of each output in the last fit.
    pub(super) fn weights(&self, menu: &Menu) -> Result<Weights> {
        let of_batch =
            |outputs, []: [MatMut<'_, f64>; 0]| Ok(self.leavers(menu, &self.tried(outputs)?));
        self.study.watch.stage("blending", 1)?;
        let leavers = in_batches(self.study.watch, self.study.n_outputs(), [], of_batch)?;
        Ok(Weights { shared: menu.shared[0].clone(), own: leavers.concat() })
    }

    /// The weights of each output on the first menu, and how each menu does on held-out rows.
    pub(super) fn validated_weights(&self, menus: &[Menu]) -> Result<(Weights, Comparison)> {
        let (n, m) = self.study.y.shape();
        let blank = |&fold: &usize| (&self.trials[fold].tested.rows[..], zeros(0, 0));
        let rows = HeldOut::of_parts(n, &Vec::from_iter(self.scored().iter().map(blank))).rows;
        let mut values = zeros(rows.len(), m);
        let of_batch = |outputs: Range<usize>, [mut predictions]: [MatMut<'_, f64>; 1]| {
            let (y, tried) = (self.study.y.narrowed(outputs.clone()), self.tried(outputs)?);
            let losses = |held_out: &HeldOut| Losses::new(y, &self.study.score_weights, held_out);
            let mut of_menus = Vec::new();
            for menu in menus {
                let held_out = self.held_out(&tried, |jury| self.vote(menu, jury, &tried));
                if of_menus.is_empty() {
                    predictions.copy_from(&held_out.values);
                }
                of_menus.push(losses(&held_out));
            }
            let ridge =
                self.held_out(&tried, |_| Weights::only(PLAIN_RIDGE, menus[0].allowed.len()));
            Ok((self.leavers(&menus[0], &tried), of_menus, losses(&ridge)))
        };
        self.study.watch.stage("blending", 1)?;
        let (leavers, mut by_batch, of_ridge): (Vec<_>, Vec<_>, Vec<_>) =
            in_batches(self.study.watch, m, [values.as_mut()], of_batch)?.into_iter().collect();
        let of_next_menu = |_| Losses::joined(by_batch.iter_mut().map(|losses| losses.remove(0)));
        let comparison = Comparison {
            held_out: HeldOut { rows, values },
            of_menus: menus.iter().map(of_next_menu).collect(),
            of_ridge: Losses::joined(of_ridge),
        };
        Ok((Weights { shared: menus[0].shared[0].clone(), own: leavers.concat() }, comparison))
    }

    fn tried(&self, outputs: Range<usize>) -> Result<Tried<'_, 'a>> {
        let of_fold =
            |k: usize| self.trials[k].fits(outputs.clone()).map(|fits| (fits.overlaps(), fits));
        let (overlaps, fits) = try_spread(self.trials.len(), of_fold)?.into_iter().unzip();
        Ok(Tried { outputs, fits, benches: self.juries.merged(overlaps, Overlaps::with_rows) })
    }

    /// The weights that one jury gives a batch.
    fn vote(&self, menu: &Menu, jury: usize, tried: &Tried<'_, 'a>) -> Weights {
        let vote = Vote { allowed: &menu.allowed, repeats: self.repeats[jury] };
        let benches = self.juries.seated(jury, &tried.benches);
        vote.around(&menu.shared[jury], &benches, self.study.n_outputs())
    }

    /// The outputs of a batch that leave the shared weights in the last fit, with their own.
    fn leavers(&self, menu: &Menu, tried: &Tried<'_, 'a>) -> Vec<(usize, Vec<f64>)> {
        let leavers = self.vote(menu, 0, tried).own.into_iter();
        leavers.map(|(j, weights)| (tried.outputs.start + j, weights)).collect()
    }

    /// The folds whose predictions are reported.
    fn scored(&self) -> Vec<usize> {
        (0..self.trials.len()).filter(|&fold| self.juries.is_scored(fold)).collect()
    }

    /// Their predictions of a batch, each with the weights of its jury.
    fn held_out(&self, tried: &Tried<'_, 'a>, of_jury: impl Fn(usize) -> Weights) -> HeldOut {
        let (scored, columns) = (self.scored(), Vec::from_iter(tried.outputs.clone()));
        let mut by_jury = vec![None; self.repeats.len()];
        for jury in scored.iter().map(|&fold| self.juries.of(fold)) {
            by_jury[jury].get_or_insert_with(|| of_jury(jury));
        }
        let parts = spread(scored.len(), |k| {
            let (fold, tested) = (scored[k], &self.trials[scored[k]].tested);
            let weights = by_jury[self.juries.of(fold)].as_ref().expect("its jury has voted");
            (&tested.rows[..], tested.predictions(tried.fits[fold].blended(weights), &columns))
        });
        HeldOut::of_parts(self.study.y.nrows(), &parts)
    }
}
