//! The methods that are one estimator, with the settings that were left out chosen from a list.

use std::sync::OnceLock;

use twolayer_assess::{HeldOut, Losses};
use twolayer_estimators::FitError;
use twolayer_model::{Model, Record};
use twolayer_resampling::{Folds, MIN_ROWS, Resampling};

use super::juries::Juries;
use super::outcome::{Depth, Outcome, Scored};
use super::penalty::{least_error, natural_range};
use crate::constants::{MAX_PLS_RANK, RANK_PENALTIES, STOPS};
use crate::curves::{first_of_least, totals};
use crate::error::Result;
use crate::fold::{Reduction, are_alike};
use crate::learned::Learned;
use crate::plan::{Plan, Recipe, Refit};
use crate::single::criterion::{Training, noise_variance};
use crate::single::latent::Latent;
use crate::single::{LeftOut, Prepared, Rule, Single, in_units};
use crate::study::Study;
use crate::work::{once, side_by_side};
use crate::{Method, TuningError};

/// Folds stay prepared between visits while they hold no more cells than this in all, or than so
/// many times the data.
pub(crate) const PREPARED_CELLS: usize = 1 << 24;
const KEPT_TIMES_THE_DATA: usize = 2;

/// The rows of a study, as its single methods are validated on them.
pub(crate) struct Setup<'s, 'a> {
    study: &'a Study<'a>,
    reduction: Reduction<'a>,
    /// The folds, or why there are none.
    folds: std::result::Result<&'s Folds, &'s TuningError>,
    /// Whether ridge may hold rows out one at a time.
    is_by_rows: bool,
}

/// The searches on one scale of the inputs, which share each fold's decomposition.
pub(crate) struct Search<'s, 'a> {
    setup: &'s Setup<'s, 'a>,
    last: Prepared<'a>,
    /// One for each fold, if they are worth keeping.
    kept: Vec<OnceLock<Prepared<'a>>>,
    /// If some folds leave rows out altogether, as forward ones do: the first fold. Ranges and
    /// starting values then come from its training rows, and not from all rows.
    earliest: Option<Prepared<'a>>,
    tuned_ridge: OnceLock<Tried>,
}

/// Settings to choose among, and each fold's error under each. There are no errors if there was no
/// choice, and one list if rows were held out one at a time.
#[derive(Clone)]
pub(crate) struct Tried {
    candidates: Vec<Single>,
    errors: Vec<Vec<f64>>,
}

impl Tried {
    fn only(rule: Rule, total_penalty: f64) -> Self {
        Self { candidates: vec![Single { rule, total_penalty }], errors: Vec::new() }
    }

    fn best_for(&self, folds: impl IntoIterator<Item = usize>) -> (Single, f64) {
        let errors = totals(folds.into_iter().filter_map(|k| self.errors.get(k)));
        let best = first_of_least(&errors);
        (self.candidates[best], errors.get(best).copied().unwrap_or(0.0))
    }

    /// The best of all, and its error.
    pub(crate) fn best(&self) -> (Single, f64) {
        self.best_for(0..self.errors.len())
    }
}

impl<'s, 'a> Setup<'s, 'a> {
    /// For these methods, with the inputs in their own units or not.
    pub(crate) fn new(
        study: &'a Study<'a>,
        resampling: &Resampling,
        folds: std::result::Result<&'s Folds, &'s TuningError>,
        methods: &[Method],
        is_in_units: bool,
    ) -> Result<Self> {
        let is_independent = folds.map_or_else(
            |_| resampling.structure(&study.table).is_independent(),
            |folds| folds.structure().is_independent(),
        );
        let is_missing = |&row: &usize| {
            study.weights[row] > 0.0 && (0..study.n_outputs()).any(|j| study.y.at(row, j).is_nan())
        };
        let has_gaps =
            study.features.lacks_numbers() || (study.has_gaps && study.rows.iter().any(is_missing));
        let is_by_rows = is_independent && !resampling.wants_folds() && !has_gaps;
        let visited = folds.ok().filter(|_| {
            !(is_by_rows && methods.iter().all(|method| matches!(method, Method::Ridge { .. })))
        });
        study.watch.stage("decomposing the inputs", 1)?;
        let reduction = Reduction::new(
            study,
            visited,
            if is_in_units && visited.is_some() { in_units } else { |_| Vec::new() },
        )?;
        Ok(Self { study, reduction, folds, is_by_rows })
    }

    /// Whether the inputs fit alike in their own units and standardised.
    pub(crate) fn has_alike_scales(&self) -> bool {
        are_alike(self.reduction.std_devs())
    }

    pub(crate) fn search(&'s self, is_scaled: bool) -> Result<Search<'s, 'a>> {
        let (last, count) =
            (Prepared::new(self.reduction.last()?, is_scaled)?, self.folds.map_or(0, Folds::count));
        let keeps =
            count * cells(&last) <= PREPARED_CELLS.max(KEPT_TIMES_THE_DATA * self.study.cells());
        let first = self
            .folds
            .ok()
            .filter(|folds| folds.is_partial())
            .map(|folds| Prepared::new(self.reduction.fold(folds, 0)?, is_scaled));
        let kept = (0..if keeps { count } else { 0 }).map(|_| OnceLock::new()).collect();
        Ok(Search {
            setup: self,
            last,
            kept,
            earliest: first.transpose()?,
            tuned_ridge: OnceLock::new(),
        })
    }
}

/// About how many cells a prepared fold holds.
fn cells(prepared: &Prepared<'_>) -> usize {
    let (sample, m) = (&prepared.fold.sample, prepared.fold.study.n_outputs());
    sample.cells()
        + sample.side() * sample.side()
        + 2 * sample.heights()[0] * m.min(sample.heights()[0])
}

impl<'a> Search<'_, 'a> {
    /// Chooses a method's settings, and fits all rows with them.
    pub(crate) fn tune(&self, method: &Method, depth: Depth) -> Result<Outcome> {
        let validates = depth >= Depth::Validated;
        let (Setup { study, is_by_rows, .. }, tried, mut learned) =
            (self.setup, self.try_method(method)?, Learned::default());
        let (best, mut record) = (tried.best().0, Record::default());
        study.watch.stage("fitting all rows", 1)?;
        let leaves_out = validates
            && best.rule == Rule::Ridge
            && !self.last.has_holes()
            && study.summaries.is_none()
            && study.size() >= 2.0;
        let (solution, left_out) = match leaves_out {
            true => LeftOut::with_ridge(&self.last, best.total_penalty)
                .map(|(solution, left_out)| (solution, Some(left_out)))?,
            false => (best.solve(&self.last, &mut learned)?, None),
        };
        record.loo_mse = left_out.as_ref().map(|left_out| left_out.error);
        self.describe(best, method, &mut learned, &mut record)?;
        let validated = |held_out: HeldOut, is_by_rows: bool, is_flattered: bool| Scored {
            losses: Losses::new(study.y, &study.score_weights, &held_out),
            held_out,
            is_by_rows,
            is_flattered,
        };
        let validated = match left_out.filter(|_| *is_by_rows) {
            Some(LeftOut { held_out, .. }) => {
                Some(validated(held_out, true, !method.has_all_settings()))
            }
            None if validates => self
                .held_out(&tried)?
                .map(|(held_out, is_flattered)| validated(held_out, false, is_flattered)),
            None => None,
        };
        let recipe = Recipe::Single { single: best, is_scaled: self.last.is_scaled };
        let model = Refit::new(&recipe, &self.last.fold, solution, &learned)?.into_model(depth)?;
        Ok(Outcome { plan: Plan::new(study, recipe, learned), model, record, validated })
    }

    /// The model of all rows with these settings.
    pub(crate) fn model(&self, single: Single) -> Result<Model> {
        single.solve(&self.last, &mut Learned::default())?.into_model(&self.last.fold)
    }

    pub(crate) fn try_method(&self, method: &Method) -> Result<Tried> {
        let given = match method {
            Method::Ridge { penalties } => penalties.as_slice(),
            Method::ReducedRank { penalty, .. } | Method::Criterion { penalty } => {
                penalty.as_slice()
            }
            _ => &[],
        };
        if let Some(&value) = given.iter().find(|penalty| !penalty.is_finite()) {
            return Err(FitError::Setting { name: "lambda", value, range: "finite" }.into());
        }
        match *method {
            Method::Ridge { .. } if given.is_empty() => self.tuned_ridge().cloned(),
            Method::Ridge { .. } => self.ridge(given),
            Method::Criterion { penalty } => self.criterion(penalty),
            Method::ReducedRank { penalty, n_hidden } => {
                self.ranks(Latent::ReducedRank, penalty, n_hidden)
            }
            Method::Pls { n_hidden } => self.ranks(Latent::Pls, Some(0.0), n_hidden),
            Method::Pcr { n_hidden } => self.ranks(Latent::Pcr, Some(0.0), n_hidden),
            _ => Ok(Tried::only(Rule::Mean, 0.0)),
        }
    }

    /// Applies some work to every fold.
    fn each<T: Send>(
        &self,
        stage: &'static str,
        work: impl Fn(usize, &Prepared<'a>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        let (folds, watch, mut results) =
            (self.setup.folds.map_err(Clone::clone)?, self.setup.study.watch, Vec::new());
        watch.stage(stage, folds.count())?;
        let visit = |k: usize| {
            let prepare =
                || Prepared::new(self.setup.reduction.fold(folds, k)?, self.last.is_scaled);
            let result = work(k, once(self.kept.get(k).unwrap_or(&OnceLock::new()), prepare)?)?;
            watch.step().map(|()| result)
        };
        side_by_side(folds.count(), 3 * cells(&self.last), visit, |_, result| {
            results.push(result)
        })?;
        Ok(results)
    }

    /// Each fold's predictions with the settings of its jury, and whether any chose its own.
    fn held_out(&self, tried: &Tried) -> Result<Option<(HeldOut, bool)>> {
        let Ok(folds) = self.setup.folds else { return Ok(None) };
        let (juries, has_choice) = (Juries::new(folds), tried.candidates.len() > 1);
        let chosen = Vec::from_iter(
            (0..juries.juries.len()).map(|jury| tried.best_for(juries.folds_of(jury)).0),
        );
        let predict = |k: usize, prepared: &Prepared<'a>| {
            let (fold, is_scored) = (&prepared.fold, !has_choice || juries.is_scored(k));
            let solution = is_scored
                .then(|| chosen[juries.of(k)].solve(prepared, &mut Learned::default()))
                .transpose()?;
            Ok(solution.map(|solution| {
                (folds.test_rows(k), fold.tested().predictions(solution.fit, &fold.all_outputs()))
            }))
        };
        match self.each("validating", predict) {
            // A negative penalty that all rows admit can be too low for a fold.
            Err(TuningError::Fit(FitError::InadmissiblePenalty { .. })) => Ok(None),
            parts => {
                let parts = Vec::from_iter(parts?.into_iter().flatten());
                Ok(Some((
                    HeldOut::of_parts(self.setup.study.y.nrows(), &parts),
                    has_choice && juries.flatter(),
                )))
            }
        }
    }

    /// Writes the settings into the record.
    fn describe(
        &self,
        best: Single,
        method: &Method,
        learned: &mut Learned,
        record: &mut Record,
    ) -> Result<()> {
        let given = match method {
            Method::Ridge { penalties } => {
                penalties.iter().copied().find(|&given| self.total(given) == best.total_penalty)
            }
            Method::ReducedRank { penalty, .. } | Method::Criterion { penalty } => *penalty,
            _ => None,
        };
        let penalty = Some(given.unwrap_or(best.total_penalty / self.setup.study.size()));
        record.scale = (best.rule != Rule::Mean).then_some(self.last.is_scaled);
        match best.rule {
            Rule::Mean => {}
            Rule::Ridge => record.penalty = penalty,
            Rule::Latent(kind, rank) => {
                (record.rank, record.penalty) =
                    (Some(rank), penalty.filter(|_| kind == Latent::ReducedRank))
            }
            Rule::Criterion { dof_weight, .. } => {
                let reached = learned.list(Single::REACHED, || Ok(Vec::new()))?;
                (record.noise_variance, record.penalty) = (Some(dof_weight / 2.0), penalty);
                (record.steps, record.criterion) =
                    (reached.first().map(|&steps| steps as usize), reached.get(1).copied());
            }
        }
        Ok(())
    }

    /// nλ.
    fn total(&self, penalty: f64) -> f64 {
        (self.setup.study.size() * penalty).min(f64::MAX)
    }

    /// The rows from which ranges and starting values come.
    fn anchor(&self) -> &Prepared<'a> {
        self.earliest.as_ref().unwrap_or(&self.last)
    }

    fn tuned_ridge(&self) -> Result<&Tried> {
        once(&self.tuned_ridge, || self.ridge(&[]))
    }

    /// Ridge's best nλ, from which other methods start.
    fn ridge_penalty(&self) -> Result<f64> {
        let tried = self.tuned_ridge()?;
        Ok(if self.earliest.is_some() { tried.best_for([0]) } else { tried.best() }.0.total_penalty)
    }

    fn ridge(&self, given: &[f64]) -> Result<Tried> {
        let (study, mut grid) =
            (self.setup.study, Vec::from_iter(given.iter().map(|&penalty| self.total(penalty))));
        grid.sort_by(|a, b| b.total_cmp(a));
        if let Some(&least) = grid.last().filter(|&&least| least < 0.0) {
            Latent::Pcr.greatest_rank(&self.last, least)?;
        }
        if let [only] = grid[..] {
            return Ok(Tried::only(Rule::Ridge, only));
        }
        if study.active.len() < MIN_ROWS {
            return Err(TuningError::TooFew {
                units: "rows",
                found: study.active.len(),
                needed: MIN_ROWS,
            });
        }
        if given.is_empty() {
            grid = natural_range(self.anchor())?;
        }
        if self.setup.is_by_rows {
            study.watch.stage("validating the penalty", 1)?;
            let (total_penalty, error) = least_error(&self.last, &grid, given.is_empty())?;
            return Ok(Tried {
                errors: vec![vec![error]],
                ..Tried::only(Rule::Ridge, total_penalty)
            });
        }
        // With gaps each penalty costs a solve for each pattern, so only those that matter are tried.
        if study.has_gaps && given.is_empty() && grid.len() > 1 {
            let spectrum = self.anchor().spectrum()?;
            let (low, high) = spectrum.usable_penalties().into_inner();
            grid.retain(|total| {
                ((0.1 * low).max(1e-6 * spectrum.top())..=10.0 * high).contains(total)
            });
            grid = grid.into_iter().step_by(2).collect();
        }
        let errors = self.each("validating the penalty", |_, prepared| {
            if study.has_gaps {
                return grid
                    .iter()
                    .map(|&total| Single::error_with_gaps(prepared, total))
                    .collect();
            }
            let (pooled, spectrum) = (prepared.pooled()?, prepared.spectrum()?);
            let (square, changes) = (
                pooled.test.squared_norm_l2(),
                pooled.changes(spectrum, prepared.coordinates()?, &grid),
            );
            Ok(changes.into_iter().map(|change| square + change).collect())
        })?;
        Ok(Tried {
            candidates: grid
                .iter()
                .map(|&total_penalty| Single { rule: Rule::Ridge, total_penalty })
                .collect(),
            errors,
        })
    }

    fn ranks(&self, kind: Latent, penalty: Option<f64>, n_hidden: Option<usize>) -> Result<Tried> {
        let max = kind.greatest_rank(&self.last, self.total(penalty.unwrap_or(0.0)))?;
        if let Some(n_hidden) = n_hidden.filter(|&n_hidden| n_hidden > max) {
            return Err(FitError::TooManyHiddenUnits { n_hidden, max }.into());
        }
        if let Some((penalty, n_hidden)) = penalty.zip(n_hidden) {
            return Ok(Tried::only(Rule::Latent(kind, n_hidden), self.total(penalty)));
        }
        self.setup.folds.map_err(Clone::clone)?;
        let ranks = n_hidden
            .map_or(0..=if kind == Latent::Pls { max.min(MAX_PLS_RANK) } else { max }, |rank| {
                rank..=rank
            });
        let penalties = match penalty {
            Some(penalty) => vec![self.total(penalty)],
            None => {
                // Where ridge finds no signal its penalty is vast, though a low rank may find some.
                let of_ridge = self.ridge_penalty()?.min(100.0 * self.anchor().spectrum()?.top());
                let mut penalties = RANK_PENALTIES.map(|multiple| multiple * of_ridge).to_vec();
                penalties.dedup();
                penalties
            }
        };
        let errors = self.each("validating the rank", |_, prepared| {
            let mut errors = Vec::new();
            for &total_penalty in &penalties {
                let by_rank = match kind.factors(prepared, *ranks.end(), total_penalty) {
                    Err(TuningError::Fit(FitError::InadmissiblePenalty { .. })) => {
                        vec![f64::INFINITY]
                    }
                    factors => factors?.errors_by_rank()?,
                };
                errors.extend(ranks.clone().map(|rank| by_rank[rank.min(by_rank.len() - 1)]));
            }
            Ok(errors)
        })?;
        let at = |&total_penalty: &f64| {
            ranks.clone().map(move |rank| Single { rule: Rule::Latent(kind, rank), total_penalty })
        };
        Ok(Tried { candidates: penalties.iter().flat_map(at).collect(), errors })
    }

    fn criterion(&self, penalty: Option<f64>) -> Result<Tried> {
        self.setup.folds.map_err(Clone::clone)?;
        // R needs λ > 0, and residuals to estimate the noise from.
        let of_ridge = self
            .ridge_penalty()?
            .max(1e-6 * self.anchor().spectrum()?.reduced().diagonal.last().unwrap_or(&1.0));
        let (dof_weight, total_penalty) = (
            2.0 * noise_variance(self.anchor(), of_ridge)?,
            penalty.map_or(of_ridge, |penalty| self.total(penalty)),
        );
        let errors = self.each("validating the number of steps", |_, prepared| {
            Training::new(prepared)?.errors(total_penalty, dof_weight)
        })?;
        Ok(Tried {
            candidates: STOPS
                .map(|steps| Single { rule: Rule::Criterion { dof_weight, steps }, total_penalty })
                .to_vec(),
            errors,
        })
    }
}
