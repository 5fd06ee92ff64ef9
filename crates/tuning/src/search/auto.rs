//! `auto`: a cross-validated blend of the families. `docs/auto.md` explains the method.

use twolayer_model::Record;
use twolayer_resampling::Folds;

use super::juries::Juries;
use super::outcome::{Depth, Outcome, Scored};
use super::pilot::Pilot;
use super::visits::Visits;
use super::weighing::{Comparison, Weighing};
use crate::error::Result;
use crate::family::Start;
use crate::fold::{Base, Bases, Reduction, base_layers};
use crate::learned::Learned;
use crate::mix::Lineup;
use crate::plan::{Mix, Plan, Recipe, Refit};
use crate::study::Study;

/// Chooses the blend on these folds, and fits it to all rows.
pub(crate) fn tune<'a>(study: &'a Study<'a>, folds: &Folds, depth: Depth) -> Result<Outcome> {
    let reduction = Reduction::new(study, Some(folds), base_layers)?;
    let last = reduction.last()?;
    let visits = Visits::new(&reduction, folds, &last, Bases::detail_for(&last)?);
    let juries = Juries::new(folds);
    let mut learned = Learned::default();

    // Ridge on each base tells every jury where the families should start.
    let (pilots, waiting, last) = visits.try_ridge(last, &mut learned)?;
    let pilots = juries.merged(pilots, Pilot::with_rows);
    let bases = Base::all(study);
    let are_independent = folds.structure().is_independent() && !folds.are_given();
    let of_jury = |jury| Pilot::settings(&juries.seated(jury, &pilots), &bases, are_independent);
    let settings = Vec::from_iter((0..juries.juries.len()).map(of_jury));

    // Every family is fitted to each fold.
    let last =
        Start { bases: last.narrowed_to(settings[0].best.base), settings: settings[0].clone() };
    let lineup = Lineup::new(study, &last.settings);
    let all = lineup.those(|_| true);
    let prepare_last = || lineup.prepare(&last, &mut learned, |_| true);
    let of_fold = |fold: usize| &settings[juries.of(fold)];
    let trials = visits.try_families(waiting, &lineup, &all, of_fold, prepare_last)?;

    // Their held-out errors choose the weights.
    let weighing = Weighing::new(study, folds, &juries, trials);
    let mut record = Record::default();
    let (weights, validated) = if depth >= Depth::Validated {
        let linear = study.treatment.kernel.then(|| lineup.those(|family| family.is_linear()));
        let menus = weighing.menus([all].into_iter().chain(linear).collect())?;
        let (weights, comparison) = weighing.validated_weights(&menus)?;
        (weights, Some(scored(comparison, folds, &juries, &mut record)))
    } else {
        (weighing.weights(&weighing.menus(vec![all])?[0])?, None)
    };
    drop(weighing);

    // The variants that have weight are fitted to all rows.
    let (solution, blend) = lineup.solve(&last, &mut learned, &weights)?;
    record.blend = blend;
    record.untried = lineup.untried();
    lineup.prepare(&last, &mut learned, |family| family.is_spare())?;
    let mix = Mix::new(study, &lineup, last.settings.clone(), visits.detail, &weights);
    let recipe = Recipe::Mix(Box::new(mix));
    let model = Refit::new(&recipe, &last.bases.fold, solution, &learned)?.into_model(depth)?;
    Ok(Outcome { plan: Plan::new(study, recipe, learned), model, record, validated })
}

/// The blend's score. The record gets its gain over ridge, and over a second menu, which is the linear one.
fn scored(comparison: Comparison, folds: &Folds, juries: &Juries, record: &mut Record) -> Scored {
    let Comparison { held_out, mut of_menus, of_ridge } = comparison;
    let losses = of_menus.remove(0);
    (record.gain_over_ridge, record.gain_stderr) = Some(losses.gain_over(&of_ridge, folds)).unzip();
    (record.gain_over_linear, record.linear_gain_stderr) =
        of_menus.first().map(|linear| losses.gain_over(linear, folds)).unzip();
    Scored { held_out, losses, is_by_rows: false, is_flattered: juries.flatter() }
}
