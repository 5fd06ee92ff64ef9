//! `auto`: a cross-validated blend of the families. `docs/auto.md` explains the method.

use std::ops::Range;

use faer::MatMut;
use twolayer_assess::{HeldOut, Losses};
use twolayer_linalg::{threads, try_spread, zeros};
use twolayer_model::Record;
use twolayer_resampling::Folds;
use twolayer_spectral::Detail;

use super::blend::{Overlaps, Vote};
use super::juries::Juries;
use super::outcome::{Depth, Outcome, Scored};
use super::pilot::Pilot;
use super::trial::Trial;
use crate::constants::JUDGED_OUTPUTS;
use crate::error::Result;
use crate::family::{PLAIN_RIDGE, Settings, Start};
use crate::fold::{Base, Bases, Fold, Kept, Reduction, base_layers};
use crate::learned::Learned;
use crate::mix::{Lineup, Weights};
use crate::plan::{Mix, Plan, Recipe, Refit};
use crate::study::Study;
use crate::work::{at_a_time, consuming, in_batches};

/// Between visits, the folds keep at least so many cells in all, or as many as the data have.
const KEPT_CELLS: usize = 1 << 22;

/// Chooses the blend on these folds, and fits it to all rows.
pub(crate) fn tune<'a>(study: &'a Study<'a>, folds: &Folds, depth: Depth) -> Result<Outcome> {
    let validates = depth >= Depth::Validated;
    let reduction = Reduction::new(study, Some(folds), base_layers)?;
    let last = reduction.last()?;
    let visits = Visits::new(&reduction, folds, &last, Bases::detail_for(&last)?);

    // Ridge on each base tells every jury where the families should start.
    let mut learned = Learned::default();
    let (pilots, waiting, last) = visits.try_ridge(last, &mut learned)?;
    let (pilots, bases) = (visits.juries.merged(pilots, Pilot::with_rows), Base::all(study));
    let are_independent = folds.structure().is_independent() && !folds.are_given();
    let of_jury = |jury: usize| {
        Pilot::settings(&visits.juries.seated(jury, &pilots), &bases, are_independent)
    };
    let settings = Vec::from_iter((0..visits.juries.juries.len()).map(of_jury));

    // Every family is fitted to each fold, and their held-out errors choose the weights.
    let (last, lineup) = (
        Start { bases: last.narrowed_to(settings[0].best.base), settings: settings[0].clone() },
        Lineup::new(study, &settings[0]),
    );
    let all = lineup.those(|_| true);
    let prepare_last = || lineup.prepare(&last, &mut learned, |_| true);
    let trials = visits.try_families(
        waiting,
        &lineup,
        &all,
        |fold| &settings[visits.juries.of(fold)],
        prepare_last,
    )?;
    let mut menus = vec![all];
    menus.extend(
        (validates && study.treatment.kernel).then(|| lineup.those(|family| family.is_linear())),
    );
    let shared = visits.shared_weights(&trials, &menus)?;
    let (weights, validation) = visits.blend(&trials, &menus, &shared, validates)?;
    drop(trials);

    let (solution, blend) = lineup.solve(&last, &mut learned, &weights)?;
    lineup.prepare(&last, &mut learned, |family| family.is_spare())?;
    let mut record = Record::default();
    record.blend = blend;
    record.untried = lineup.untried();
    let validated = validation.map(|(held_out, mut losses)| {
        let ours = losses.remove(0);
        (record.gain_over_ridge, record.gain_stderr) =
            losses.pop().map(|ridge| ours.gain_over(&ridge, folds)).unzip();
        (record.gain_over_linear, record.linear_gain_stderr) =
            losses.pop().map(|linear| ours.gain_over(&linear, folds)).unzip();
        Scored { held_out, losses: ours, is_by_rows: false, is_flattered: visits.juries.flatter() }
    });
    let mix = Mix::new(study, &lineup, last.settings.clone(), visits.detail, &weights);
    let recipe = Recipe::Mix(Box::new(mix));
    let model = Refit::new(&recipe, &last.bases.fold, solution, &learned)?.into_model(depth)?;
    Ok(Outcome { plan: Plan::new(study, recipe, learned), model, record, validated })
}

struct Visits<'s, 'a> {
    study: &'a Study<'a>,
    reduction: &'s Reduction<'a>,
    folds: &'s Folds,
    juries: Juries,
    /// For each jury, how many times its folds hold a row.
    repeats: Vec<f64>,
    detail: Detail,
    /// About how many cells the work on one fold holds.
    cells: usize,
}

/// The blend's held-out predictions; and the losses on each menu, and then those of tuned ridge.
type Comparison = (HeldOut, Vec<Losses>);

/// Something of one of the folds, or of the last fit.
enum Turn<F, L> {
    Fold(F),
    Last(L),
}

/// What a fold keeps between its visits.
type Waiting<'a> = Option<(Option<Fold<'a>>, Kept)>;

impl<'s, 'a> Visits<'s, 'a> {
    fn new(
        reduction: &'s Reduction<'a>,
        folds: &'s Folds,
        last: &Fold<'a>,
        detail: Detail,
    ) -> Self {
        let (juries, side) = (Juries::new(folds), last.sample.side());
        let repeats = (0..juries.juries.len())
            .map(|jury| folds.times_tested(&juries.folds_of(jury)))
            .collect();
        Self {
            study: last.study,
            reduction,
            folds,
            juries,
            repeats,
            detail,
            cells: last.sample.cells() + 4 * side * side,
        }
    }

    /// Runs a task on each fold's item, and one more for the last fit. That one is told whether it
    /// has a thread that would otherwise wait for the folds.
    fn visit<I: Send, T: Send, L: Send, F: FnOnce(bool) -> Result<L> + Send>(
        &self,
        stage: &'static str,
        items: Vec<I>,
        task: impl Fn(usize, I) -> Result<T> + Sync,
        for_last: F,
    ) -> Result<(Vec<T>, L)> {
        let (count, watch) = (items.len(), self.study.watch);
        watch.stage(stage, count)?;
        let on_fold =
            |k: usize, item: I| task(k, item).and_then(|result| watch.step().map(|()| result));
        if count % threads() == 0 || at_a_time(self.cells) <= count {
            return Ok((consuming(items, self.cells, on_fold)?, for_last(false)?));
        }
        let turns = [Turn::Last(for_last)].into_iter().chain(items.into_iter().map(Turn::Fold));
        let take_turn = |k: usize, turn: Turn<I, F>| match turn {
            Turn::Fold(item) => on_fold(k - 1, item).map(Turn::Fold),
            Turn::Last(for_last) => for_last(true).map(Turn::Last),
        };
        let (mut of_folds, mut of_last) = (Vec::new(), None);
        for result in consuming(turns.collect(), self.cells, take_turn)? {
            match result {
                Turn::Fold(result) => of_folds.push(result),
                Turn::Last(result) => of_last = Some(result),
            }
        }
        Ok((of_folds, of_last.expect("the last fit had a turn")))
    }

    /// Each fold's pilot and what it keeps, and the bases of the last fit.
    fn try_ridge(
        &self,
        last: Fold<'a>,
        learned: &mut Learned,
    ) -> Result<(Vec<Pilot>, Vec<Waiting<'a>>, Bases<'a>)> {
        let side = last.sample.side();
        let budget = (KEPT_CELLS.max(self.study.cells()) + 2 * side * side) / self.folds.count();
        let on_fold = |k: usize, ()| {
            let bases = Bases::new(
                self.reduction.fold(self.folds, k)?,
                self.detail,
                &mut Learned::default(),
            )?;
            let pilot = Pilot::new(&bases)?;
            let (fold, kept) = bases.set_aside(budget);
            Ok((
                pilot,
                Some((
                    (fold.sample.cells() <= budget && !self.folds.is_partial()).then_some(fold),
                    kept,
                )),
            ))
        };
        let for_last = |has_time: bool| {
            let bases = Bases::new(last, self.detail, learned)?;
            has_time.then(|| bases.spectrum(Base::default())).transpose()?;
            Ok(bases)
        };
        let (found, last) =
            self.visit("trying ridge", vec![(); self.folds.count()], on_fold, for_last)?;
        let (pilots, waiting) = found.into_iter().unzip();
        Ok((pilots, waiting, last))
    }

    /// Each fold's trial of the wanted variants, from its own settings.
    fn try_families<'t>(
        &self,
        waiting: Vec<Waiting<'a>>,
        lineup: &Lineup,
        wanted: &[bool],
        settings: impl Fn(usize) -> &'t Settings + Sync,
        prepare_last: impl FnOnce() -> Result<()> + Send,
    ) -> Result<Vec<Trial<'a>>> {
        let on_fold = |k: usize, waiting: Waiting<'a>| {
            let (fold, kept) = waiting.unzip();
            let fold = fold.flatten().map_or_else(|| self.reduction.fold(self.folds, k), Ok)?;
            let bases = match kept {
                Some(kept) => kept.with_fold(fold),
                None => Bases::new(fold, self.detail, &mut Learned::default())?,
            };
            let start = Start { bases, settings: settings(k).clone() };
            Trial::new(start, Learned::default(), lineup, wanted)
        };
        let for_last = |has_time: bool| if has_time { prepare_last() } else { Ok(()) };
        Ok(self.visit("trying each family", waiting, on_fold, for_last)?.0)
    }

    /// For each menu of allowed variants, the weights that each jury gives all outputs.
    fn shared_weights(
        &self,
        trials: &[Trial<'a>],
        menus: &[Vec<bool>],
    ) -> Result<Vec<Vec<Vec<f64>>>> {
        let m = self.study.n_outputs();
        let judged = Vec::from_iter((0..m).step_by(m.div_ceil(JUDGED_OUTPUTS)));
        let totals = self
            .juries
            .merged(try_spread(trials.len(), |k| trials[k].total(&judged))?, Overlaps::with_rows);
        let of_menu = |allowed: &Vec<bool>| {
            let of_jury = |(jury, &repeats): (usize, &f64)| {
                Vote { allowed, repeats }.shared(&self.juries.seated(jury, &totals), judged.len())
            };
            self.repeats.iter().enumerate().map(of_jury).collect()
        };
        Ok(menus.iter().map(of_menu).collect())
    }

    /// The weights of each output on the first menu. To validate, also each fold's predictions with
    /// its jury's weights, and their losses: on each menu, and then with tuned ridge.
    fn blend(
        &self,
        trials: &[Trial<'a>],
        menus: &[Vec<bool>],
        shared: &[Vec<Vec<f64>>],
        validates: bool,
    ) -> Result<(Weights, Option<Comparison>)> {
        let (study, juries) = (self.study, &self.juries);
        let scored =
            Vec::from_iter((0..trials.len()).filter(|&k| validates && juries.is_scored(k)));
        let (n, m) = study.y.shape();
        let rows = HeldOut::of_parts(
            n,
            &Vec::from_iter(scored.iter().map(|&k| (&trials[k].tested.rows[..], zeros(0, 0)))),
        )
        .rows;
        let mut values = zeros(if validates { rows.len() } else { 0 }, m);
        let of_batch = |outputs: Range<usize>, [mut predictions]: [MatMut<'_, f64>; 1]| {
            let tried = try_spread(trials.len(), |k| {
                trials[k].fits(outputs.clone()).map(|fits| (fits.overlaps(), fits))
            })?;
            let (overlaps, fits): (Vec<_>, Vec<_>) = tried.into_iter().unzip();
            let (benches, columns) =
                (juries.merged(overlaps, Overlaps::with_rows), Vec::from_iter(outputs.clone()));
            let weights = |menu: usize, jury: usize| match menus.get(menu) {
                Some(allowed) => Vote { allowed, repeats: self.repeats[jury] }.around(
                    &shared[menu][jury],
                    &juries.seated(jury, &benches),
                    m,
                ),
                None => Weights::only(PLAIN_RIDGE, menus[0].len()),
            };
            let mut losses = Vec::new();
            for menu in (0..=menus.len()).filter(|_| validates) {
                let by_jury = Vec::from_iter((0..juries.juries.len()).map(|jury| {
                    scored.iter().any(|&k| juries.of(k) == jury).then(|| weights(menu, jury))
                }));
                let parts = twolayer_linalg::spread(scored.len(), |k| {
                    let (fold, tested) = (scored[k], &trials[scored[k]].tested);
                    let weights =
                        by_jury[juries.of(fold)].as_ref().expect("a scored fold's jury has voted");
                    (&tested.rows[..], tested.predictions(fits[fold].blended(weights), &columns))
                });
                let held_out = HeldOut::of_parts(n, &parts);
                losses.push(Losses::new(
                    study.y.narrowed(outputs.clone()),
                    &study.score_weights,
                    &held_out,
                ));
                if menu == 0 {
                    predictions.copy_from(held_out.values);
                }
            }
            Ok((
                Vec::from_iter(
                    weights(0, 0).own.into_iter().map(|(j, own)| (outputs.start + j, own)),
                ),
                losses,
            ))
        };
        study.watch.stage("blending", 1)?;
        let (own, mut losses): (Vec<_>, Vec<Vec<Losses>>) =
            in_batches(study.watch, m, [values.as_mut()], of_batch)?.into_iter().unzip();
        let mut joined = || Losses::joined(losses.iter_mut().map(|of_batch| of_batch.remove(0)));
        let validation = validates
            .then(|| (HeldOut { rows, values }, (0..=menus.len()).map(|_| joined()).collect()));
        Ok((Weights { shared: shared[0][0].clone(), own: own.concat() }, validation))
    }
}
