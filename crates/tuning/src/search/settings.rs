//! The methods that are one recipe, with the settings that were left out chosen from a list.

use std::cell::Cell;
use std::sync::Arc;

use twolayer_estimators::{FitError, ReducedRank, Ridge};
use twolayer_linalg::product;
use twolayer_resampling::MIN_ROWS;

use super::choice::{Choice, Request};
use super::left_out::LeftOut;
use super::penalty::{least_error, natural_range};
use crate::blend::Blend;
use crate::constants::{MAX_PLS_RANK, RANK_PENALTIES, STOPS};
use crate::error::Result;
use crate::fold::Fold;
use crate::held_out::HeldOut;
use crate::losses::Judge;
use crate::part::latent_scores;
use crate::path::{Tested, filters, first_of_least, totals};
use crate::prepared::{Prepared, View};
use crate::recipe::{Base, Fill, Recipe, Rule, Scaling};
use crate::rules::criterion;
use crate::visits::Visits;
use crate::{Folds, Method, TuningError, layers};

/// A fold's rows on a base, and their view.
fn viewed<'a>(fold: &Fold<'a>, base: Base) -> Result<(Arc<Prepared<'a>>, Arc<View>)> {
    let rows = fold.prepared(base.fill)?;
    let view = rows.view(&layers::of_base(&rows, base)?)?;
    Ok((rows, view))
}

struct Search<'s, 'a> {
    last: &'s Fold<'a>,
    /// The folds, or why there are none.
    visits: Result<Visits<'a>>,
    /// If some folds leave rows out altogether, as forward ones do: the training rows of the first.
    /// Ranges and starting values then come from that fold, and not from all rows.
    earliest: Option<Fold<'a>>,
    /// Whether ridge may hold rows out one at a time.
    by_rows: bool,
    scaling: Scaling,
    n: f64,
    /// What the search for a penalty has found on its way.
    left_out: Cell<Option<LeftOut>>,
}

/// Recipes to choose among, and each fold's error under each.
type Tried = (Vec<Recipe>, Vec<Vec<f64>>);

pub(super) fn choose<'a>(
    last: &Fold<'a>,
    request: Request<'_>,
    folds: std::result::Result<&'a Folds, &TuningError>,
) -> Result<Choice> {
    let (study, folds) = (last.study, folds.map_err(Clone::clone));
    let is_independent = match folds {
        Ok(folds) => folds.structure().is_independent(),
        Err(_) => request.resampling.structure(&study.table).is_independent(),
    };
    let by_rows = is_independent && !request.resampling.wants_folds() && last.missing.is_none();
    let first =
        folds.as_ref().ok().filter(|folds| folds.is_partial()).map(|folds| folds.training_rows(0));
    let earliest = first.map(|rows| Fold::of_rows(study, &rows));
    let needs_visits = !(by_rows && matches!(request.method, Method::Ridge { .. }));
    let search = Search {
        last,
        visits: folds.and_then(|folds| Visits::new(study, folds, needs_visits)),
        earliest: earliest.transpose()?,
        by_rows,
        scaling: if request.scale { Scaling::Standardised } else { Scaling::Units },
        n: study.size(),
        left_out: Cell::default(),
    };
    let mut choice = Choice::default();
    let (recipes, errors) = match *request.method {
        Method::Ridge { ref penalties } => search.ridge(penalties)?,
        Method::Criterion { penalty } => search.criterion(penalty)?,
        Method::ReducedRank { penalty, n_hidden } => {
            search.ranks(Rule::ReducedRank, penalty, n_hidden)?
        }
        Method::Pls { n_hidden } => search.ranks(Rule::Pls, Some(0.0), n_hidden)?,
        Method::Pcr { n_hidden } => search.ranks(Rule::Pcr, Some(0.0), n_hidden)?,
        _ => (vec![Recipe::default()], Vec::new()),
    };
    let best_for = |folds: Vec<usize>| {
        &recipes[first_of_least(&totals(folds.iter().filter_map(|&k| errors.get(k))))]
    };
    let best = best_for(Vec::from_iter(0..errors.len()));
    describe(best, &search, request, &mut choice)?;
    if let (Ok(visits), true) = (&search.visits, request.validate && !choice.leave_one_out) {
        let predict = |k: usize, fold: &Fold<'a>| match errors.is_empty() || visits.is_scored(k) {
            true => Ok(Some((fold.test_rows.clone(), best_for(visits.choosers(k)).predict(fold)?))),
            false => Ok(None),
        };
        choice.flattered = !errors.is_empty() && visits.flatter();
        choice.held_out = match visits.each(("validating", false), predict) {
            // A negative penalty that all rows admit can be too low for a fold.
            Err(TuningError::Fit(FitError::InadmissiblePenalty { .. })) => None,
            parts => Some(HeldOut { parts: parts?.into_iter().flatten().collect() }),
        };
    }
    Ok(Choice { recipes: vec![best.clone()], blend: Blend::only(0, 1), ..choice })
}

/// Writes the settings into the record, with ridge's leave-one-out error.
fn describe(
    best: &Recipe,
    search: &Search<'_, '_>,
    request: Request<'_>,
    choice: &mut Choice,
) -> Result<()> {
    let (record, last) = (&mut choice.record, search.last);
    let penalty = match request.method {
        Method::Ridge { penalties } => {
            penalties.iter().copied().find(|&given| search.total(given) == best.total_penalty)
        }
        Method::ReducedRank { penalty, .. } | Method::Criterion { penalty } => *penalty,
        _ => None,
    };
    let penalty = penalty.unwrap_or(best.total_penalty / search.n);
    record.scale = (best.rule != Rule::Mean).then_some(request.scale);
    match best.rule {
        Rule::Pls(rank) | Rule::Pcr(rank) => record.rank = Some(rank),
        Rule::ReducedRank(rank) => (record.rank, record.penalty) = (Some(rank), Some(penalty)),
        Rule::Criterion { dof_weight, .. } => {
            (record.noise_variance, record.penalty) = (Some(dof_weight / 2.0), Some(penalty))
        }
        Rule::Ridge => record.penalty = Some(penalty),
        _ => {}
    }
    if best.rule == Rule::Ridge
        && request.validate
        && last.missing.is_none()
        && last.study.multiplicities.is_none()
        && search.n >= 2.0
    {
        let LeftOut { held_out, error, .. } = match search.left_out.take() {
            Some(found) => found,
            None => LeftOut::new((last, &viewed(last, best.base)?.1), penalty)?,
        };
        record.loo_mse = Some(error);
        if search.by_rows {
            let is_given =
                matches!(request.method, Method::Ridge { penalties } if penalties.len() == 1);
            (choice.held_out, choice.leave_one_out, choice.flattered) =
                (Some(held_out), true, !is_given);
        }
    }
    Ok(())
}

impl<'a> Search<'_, 'a> {
    fn visits(&self) -> Result<&Visits<'a>> {
        self.visits.as_ref().map_err(Clone::clone)
    }

    fn base(&self, fill: Fill) -> Base {
        Base { fill, scaling: self.scaling, banded: false }
    }

    /// nλ.
    fn total(&self, penalty: f64) -> f64 {
        (self.n * penalty).min(f64::MAX)
    }

    /// The rows from which ranges and starting values come.
    fn anchor(&self, fill: Fill) -> Result<(Arc<Prepared<'a>>, Arc<View>)> {
        viewed(self.earliest.as_ref().unwrap_or(self.last), self.base(fill))
    }

    fn ridge(&self, given: &[f64]) -> Result<Tried> {
        let (study, base) = (self.last.study, self.base(Fill::Level));
        let view = viewed(self.last, base)?.1;
        given.iter().try_for_each(|&penalty| Ridge::new(penalty).check(&view.design))?;
        let recipe = |&penalty: &f64| Recipe::new(base, Rule::Ridge, self.total(penalty));
        if let [only] = given {
            return Ok((vec![recipe(only)], Vec::new()));
        }
        if study.active.len() < MIN_ROWS {
            return Err(TuningError::TooFew {
                units: "rows",
                found: study.active.len(),
                needed: MIN_ROWS,
            });
        }
        let mut grid = if given.is_empty() {
            natural_range(&self.anchor(Fill::Level)?.1, self.n)
        } else {
            given.to_vec()
        };
        grid.sort_by(|a, b| b.total_cmp(a));
        if self.by_rows {
            study.watch.stage("validating the penalty", 1)?;
            let (penalty, found) = least_error((self.last, &view), &grid, given.is_empty())?;
            self.left_out.set(found);
            return Ok((vec![recipe(&penalty)], Vec::new()));
        }
        if self.last.missing.is_some() {
            return self.ridge_with_gaps(grid.iter().map(recipe).collect(), given.is_empty());
        }
        let penalties: Vec<f64> = grid.iter().map(|&penalty| self.total(penalty)).collect();
        let errors = self.visits()?.each(("validating the penalty", true), |_, fold| {
            let (rows, view) = viewed(fold, base)?;
            let mut tested = Tested::new(fold, &rows, &view)?;
            let coordinates = tested.compress(view.coordinates.as_ref())?;
            Ok(tested.errors(coordinates.as_ref(), &filters(&view, &penalties)))
        })?;
        Ok((grid.iter().map(recipe).collect(), errors))
    }

    /// Each penalty costs a solve for each pattern of gaps, so a natural range is searched from coarse
    /// to fine. Forward folds try all of it, since later ones must not steer the search.
    fn ridge_with_gaps(&self, mut recipes: Vec<Recipe>, natural: bool) -> Result<Tried> {
        let (visits, view) = (self.visits()?, self.anchor(Fill::Level)?.1);
        if natural && !view.eigenvalues.is_empty() {
            let range = (0.1 * view.usable(0.0)).max(1e-6 * view.eigenvalues[0])
                ..=10.0 * view.usable(f64::MAX);
            recipes.retain(|recipe| range.contains(&recipe.total_penalty));
        }
        let mut errors = vec![vec![f64::INFINITY; recipes.len()]; visits.folds.count()];
        let mut stride = if natural && self.earliest.is_none() { 8 } else { 1 };
        let mut next = Vec::from_iter((0..recipes.len()).step_by(stride));
        while stride > 0 {
            let found = visits.each(("validating the penalty", true), |_, fold| {
                // The search shares one scale for the inputs, which is close enough to choose by.
                let judge = Judge::new(fold);
                let error = |&k: &usize| {
                    Ok(judge.loss(&recipes[k].learn_or_plain(fold)?.sharing_scale().predict(fold)?))
                };
                next.iter().map(error).collect::<Result<Vec<f64>>>()
            })?;
            for (errors, found) in errors.iter_mut().zip(found) {
                next.iter().zip(found).for_each(|(&k, error)| errors[k] = error);
            }
            let best = first_of_least(&totals(&errors));
            stride /= 2;
            next = [best.wrapping_sub(stride), best + stride]
                .into_iter()
                .filter(|&k| k < recipes.len())
                .collect();
        }
        Ok((recipes, errors))
    }

    /// Ridge's best nλ, from which other methods start.
    fn ridge_penalty(&self) -> Result<f64> {
        let (recipes, errors) = self.ridge(&[])?;
        let folds = if self.earliest.is_some() { errors.len().min(1) } else { errors.len() };
        Ok(recipes[first_of_least(&totals(&errors[..folds]))].total_penalty)
    }

    fn ranks(
        &self,
        rule: fn(usize) -> Rule,
        penalty: Option<f64>,
        n_hidden: Option<usize>,
    ) -> Result<Tried> {
        let (base, m) = (self.base(Fill::Ridge), self.last.study.n_outputs());
        let design = &viewed(self.last, base)?.1.design;
        let limit = if rule(0) == Rule::ReducedRank(0) { m } else { usize::MAX };
        let max = ReducedRank { n_hidden: n_hidden.unwrap_or(0), penalty: penalty.unwrap_or(0.0) }
            .check(design, limit)?;
        if let Some((penalty, n_hidden)) = penalty.zip(n_hidden) {
            return Ok((vec![Recipe::new(base, rule(n_hidden), self.total(penalty))], Vec::new()));
        }
        let max = if rule(0) == Rule::Pls(0) { max.min(MAX_PLS_RANK) } else { max };
        let (ranks, visits) = (n_hidden.map_or(0..=max, |rank| rank..=rank), self.visits()?);
        let mut penalties = match penalty {
            Some(penalty) => vec![self.total(penalty)],
            None => {
                // Where ridge finds no signal its penalty is vast, though a low rank may find some.
                let top = self.anchor(Fill::Ridge)?.1.eigenvalues.first().copied().unwrap_or(1.0);
                let anchor = self.ridge_penalty()?.min(100.0 * top);
                RANK_PENALTIES.map(|multiple| multiple * anchor).to_vec()
            }
        };
        penalties.dedup();
        let errors = visits.each(("validating the rank", true), |_, fold| {
            let (rows, view) = viewed(fold, base)?;
            let mut tested = Tested::new(fold, &rows, &view)?;
            let (coordinates, mut errors) =
                (tested.compress(view.coordinates.as_ref())?, Vec::new());
            for &penalty in &penalties {
                fold.study.watch.check()?;
                let by_rank = match latent_scores(&view, &coordinates, &rule(*ranks.end()), penalty)
                {
                    Err(TuningError::Fit(FitError::InadmissiblePenalty { .. })) => {
                        vec![f64::INFINITY]
                    }
                    scores => tested.errors_by_rank(coordinates.as_ref(), scores?.as_ref()),
                };
                errors.extend(ranks.clone().map(|rank| by_rank[rank.min(by_rank.len() - 1)]));
            }
            Ok(errors)
        })?;
        let at =
            |&penalty: &f64| ranks.clone().map(move |rank| Recipe::new(base, rule(rank), penalty));
        Ok((penalties.iter().flat_map(at).collect(), errors))
    }

    fn criterion(&self, penalty: Option<f64>) -> Result<Tried> {
        let (visits, base, (rows, view)) =
            (self.visits()?, self.base(Fill::Ridge), self.anchor(Fill::Ridge)?);
        // R needs λ > 0, and residuals to estimate the noise from.
        let of_ridge = self.ridge_penalty()?.max(1e-6 * view.eigenvalues.last().unwrap_or(&1.0));
        let dof_weight = 2.0 * criterion::noise_variance(&rows, &view, of_ridge);
        let total_penalty = penalty.map_or(of_ridge, |penalty| self.total(penalty));
        let errors = visits.each(("validating the number of steps", true), |_, fold| {
            let ((rows, view), judge) = (viewed(fold, base)?, Judge::new(fold));
            let mut errors = vec![f64::INFINITY; STOPS.len()];
            criterion::train(
                (&rows, &view),
                (total_penalty, dof_weight, STOPS[STOPS.len() - 1]),
                |at| {
                    if let Some(stop) = STOPS.iter().position(|&steps| steps == at.step) {
                        errors[stop] = at.model().map_or(f64::INFINITY, |model| {
                            let slopes = view.layer.backward(model.into_parts().0);
                            let mut predictions = product(fold.test_x.as_ref(), slopes.as_ref());
                            twolayer_linalg::scale_columns(predictions.as_mut(), &rows.scales);
                            crate::training::Level::of(&rows.sample).add_to(
                                &mut predictions,
                                &fold.test_covariates,
                                1.0,
                            );
                            judge.loss(&predictions)
                        });
                    }
                },
            )?;
            Ok(errors)
        })?;
        Ok((
            STOPS
                .map(|steps| {
                    Recipe::new(base, Rule::Criterion { dof_weight, steps }, total_penalty)
                })
                .to_vec(),
            errors,
        ))
    }
}
