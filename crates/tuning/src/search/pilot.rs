//! The first visit to each fold: ridge at every penalty, on each base.

use std::ops::RangeInclusive;

use twolayer_spectral::vertex;

use crate::constants::PENALTY_STEPS;
use crate::curves::{first_of_least, totals};
use crate::error::Result;
use crate::family::{Curves, FAMILIES, Scout, Settings, TunedRidge};
use crate::fold::{Base, Bases, Judge};

pub(super) struct Pilot {
    /// For each base, the error at each of the `penalties`.
    errors: Curves,
    /// What each of the `scouts` measured.
    scouted: Vec<Curves>,
    responses: Vec<Response>,
}

/// How ridge on one base responds to its penalty. That depends on the inputs alone.
struct Response {
    usable: RangeInclusive<f64>,
    /// The degrees of freedom at each of the `penalties`, as a share of the rows.
    freedoms: Vec<f64>,
}

/// From large to small, so that a tie goes to the larger.
fn penalties() -> Vec<f64> {
    PENALTY_STEPS.rev().map(|step| 10f64.sqrt().powi(step)).chain([0.0]).collect()
}

fn scouts() -> impl Iterator<Item = Scout> {
    FAMILIES.iter().filter_map(|family| family.scout())
}

impl Pilot {
    pub(super) fn new(bases: &Bases<'_>) -> Result<Self> {
        let (all, mut errors) = (Base::all(bases.fold.study), Vec::<Vec<f64>>::new());
        for (k, &base) in all.iter().enumerate() {
            errors.push(match (0..k).find(|&other| bases.are_same(all[other], base)) {
                Some(other) => errors[other].clone(),
                None => {
                    let pooled = bases.pooled(base)?;
                    let (total, changes) = (
                        pooled.test.squared_norm_l2(),
                        pooled.changes(
                            bases.spectrum(base)?,
                            bases.coordinates(base)?,
                            &penalties(),
                        ),
                    );
                    let level = match bases.fold.study.has_gaps {
                        true => level_with_gaps(bases, base, &changes)?,
                        false => total,
                    };
                    changes.into_iter().map(|change| level + change).collect()
                }
            });
        }
        let best = all[first_of_least(&errors.concat()) / penalties().len()];
        let scouted = scouts().map(|scout| (scout.measure)(bases, best)).collect::<Result<_>>()?;
        let response = |&base: &Base| {
            let (spectrum, n) =
                (bases.spectrum(base)?, bases.fold.sample.unpenalised().n_samples() as f64);
            let freedoms = spectrum
                .degrees_of_freedom(&penalties())
                .into_iter()
                .map(|freedom| freedom / n)
                .collect();
            Ok(Response { usable: spectrum.usable_penalties(), freedoms })
        };
        Ok(Self { errors, scouted, responses: all.iter().map(response).collect::<Result<_>>()? })
    }

    /// That of the test rows of both.
    pub(super) fn with_rows(self, other: &Self) -> Self {
        let add = |ours: &Curves, theirs: &Curves| {
            ours.iter().zip(theirs).map(|(a, b)| totals([a, b])).collect()
        };
        Self {
            errors: add(&self.errors, &other.errors),
            scouted: self.scouted.iter().zip(&other.scouted).map(|(a, b)| add(a, b)).collect(),
            ..self
        }
    }

    /// What some pilots on these bases call for.
    pub(super) fn settings(pilots: &[&Self], bases: &[Base], are_independent: bool) -> Settings {
        let errors = Vec::from_iter(
            (0..bases.len()).map(|k| totals(pilots.iter().map(|pilot| &pilot.errors[k]))),
        );
        let tuned = Vec::from_iter(errors.iter().map(|errors| least_error(errors)));
        let best_of = |is_allowed: &dyn Fn(Base) -> bool| {
            let least = bases
                .iter()
                .zip(&tuned)
                .map(|(&base, least)| if is_allowed(base) { least.1 } else { f64::INFINITY });
            let best = first_of_least(&Vec::from_iter(least));
            // The last fold has the most rows, where they differ.
            let (Response { usable, freedoms }, total_penalty) =
                (&pilots[pilots.len() - 1].responses[best], tuned[best].0);
            let usable_penalty = total_penalty.clamp(*usable.start(), *usable.end());
            TunedRidge {
                base: bases[best],
                total_penalty,
                usable_penalty,
                freedom: freedoms[first_of_least(&errors[best])],
            }
        };
        let settled = |(k, scout): (usize, Scout)| {
            let curves = Vec::from_iter(pilots.iter().map(|pilot| &pilot.scouted[k]));
            (scout.name.into(), (scout.settle)(&curves))
        };
        let best = best_of(&|_| true);
        Settings {
            best,
            plain: best_of(&|base| !base.borrows && !base.is_banded),
            other: best_of(&|base| base.is_raw != best.base.is_raw),
            guarded: best_of(&|base| !base.is_raw),
            scouted: scouts().enumerate().map(settled).collect(),
            are_independent,
        }
    }
}

/// With gaps, the changes of the error are those of completed test outputs. They tell one penalty
/// from the next, but not one base from another. This level makes the least of them exact.
fn level_with_gaps(bases: &Bases<'_>, base: Base, changes: &[f64]) -> Result<f64> {
    let (fold, spectrum, best) = (&bases.fold, bases.spectrum(base)?, first_of_least(changes));
    let batch = bases.batch(fold.all_outputs());
    let solution = spectrum.solve(penalties()[best], batch.coordinates(base)?.as_ref());
    let fit = batch.finish(base, spectrum.gather(&fold.sample, &solution));
    let judge = Judge::new(fold, batch.targets(Base::default()), &batch.outputs);
    Ok(judge.loss(&fit) - changes[best])
}

/// The total penalty with the least error, and that error, between the points of the grid if they
/// curve around it.
fn least_error(errors: &[f64]) -> (f64, f64) {
    let (best, penalties) = (first_of_least(errors), penalties());
    if best == 0 || best + 2 >= errors.len() {
        return (penalties[best], errors[best]);
    }
    let [before, here, after] = [best - 1, best, best + 1].map(|k| errors[k]);
    let shift = vertex([before, here, after]);
    (penalties[best] * 10f64.powf(-shift / 2.0), here - 0.25 * shift * (before - after))
}
