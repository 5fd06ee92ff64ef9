//! A tuned method as plain data, and the model that it gives.

use std::collections::HashMap;

use faer::{Mat, MatRef};
use serde::{Deserialize, Serialize};
use twolayer_assess::{Components, Fitted, HeldOut, Jackknife};
use twolayer_model::{Data, Factors, Features, Model};
use twolayer_resampling::{FarRow, Folds};
use twolayer_spectral::{Detail, Source};

use crate::error::{Result, other_inputs};
use crate::family::{Settings, Start};
use crate::fold::{Bases, Fold, base_layers};
use crate::learned::{Learned, fingerprint};
use crate::mix::{Lineup, Weights};
use crate::monitor::{Monitor, Watch};
use crate::search::Depth;
use crate::single::latent::Latent;
use crate::single::{Prepared, Rule, Single};
use crate::solution::Solution;
use crate::study::{Study, Treatment};
use crate::work::side_by_side;

/// All that tuning has decided, and all that couples the outputs. It can be saved or sent to a
/// worker, and fitted to any outputs of the rows that it was learned on.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    treatment: Treatment,
    /// The numbers of rows and of features.
    sizes: [usize; 2],
    /// The rows that were left out.
    pub(crate) wild: Vec<FarRow>,
    /// With lags, the run of each row.
    runs: Option<Vec<usize>>,
    /// The inputs whose absence is a feature.
    #[serde(default)]
    indicated: Vec<usize>,
    pub(crate) recipe: Recipe,
    learned: Learned,
}

/// What tuning has decided.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum Recipe {
    Single { single: Single, is_scaled: bool },
    Mix(Box<Mix>),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Mix {
    pub(crate) settings: Settings,
    pub(crate) detail: Detail,
    /// The weights that the outputs share.
    pub(crate) shared: Vec<f64>,
    /// The variants that other outputs may move to.
    pub(crate) allowed: Vec<bool>,
    /// Outputs that have weights of their own, known by their values.
    own: Vec<(u64, Vec<f64>)>,
}

fn identity(study: &Study<'_>, output: usize) -> u64 {
    fingerprint(study.y.column(output).iter().map(|value| value.to_bits()))
}

impl Mix {
    pub(crate) fn new(
        study: &Study<'_>,
        lineup: &Lineup,
        settings: Settings,
        detail: Detail,
        weights: &Weights,
    ) -> Self {
        let is_used = |variant: usize| {
            weights.shared[variant] > 0.0
                || weights.own.iter().any(|(_, of_output)| of_output[variant] > 0.0)
        };
        let spares = lineup.those(|family| family.is_spare()).into_iter().enumerate();
        let allowed = spares.map(|(variant, is_spare)| is_spare || is_used(variant)).collect();
        Self { settings, detail, shared: weights.shared.clone(), allowed, own: Vec::new() }
            .with_own(study, weights)
    }

    /// The same with the weights that the outputs of a study have of their own.
    pub(crate) fn with_own(&self, study: &Study<'_>, weights: &Weights) -> Self {
        Self {
            own: weights
                .own
                .iter()
                .map(|(j, of_output)| (identity(study, *j), of_output.clone()))
                .collect(),
            ..self.clone()
        }
    }

    /// The number of outputs that have weights of their own.
    pub(crate) fn n_own(&self) -> usize {
        self.own.len()
    }

    fn weights(&self, study: &Study<'_>) -> Weights {
        let known: HashMap<u64, &Vec<f64>> =
            self.own.iter().map(|(identity, weights)| (*identity, weights)).collect();
        let outputs = (0..study.n_outputs()).filter(|_| !known.is_empty());
        let own = outputs.filter_map(|j| Some((j, Vec::clone(known.get(&identity(study, j))?))));
        Weights { shared: self.shared.clone(), own: own.collect() }
    }
}

/// A recipe's model of a fold without test rows, with what it takes to describe it.
pub(crate) struct Refit<'r, 'a> {
    pub(crate) model: Model,
    pub(crate) fold: &'r Fold<'a>,
    recipe: &'r Recipe,
    learned: &'r Learned,
}

impl<'r, 'a> Refit<'r, 'a> {
    pub(crate) fn new(
        recipe: &'r Recipe,
        fold: &'r Fold<'a>,
        solution: Solution,
        learned: &'r Learned,
    ) -> Result<Self> {
        Ok(Self { model: solution.into_model(fold)?, fold, recipe, learned })
    }

    /// There are none for a nonlinear method, or if they overflow.
    pub(crate) fn factors(&self) -> Result<Option<Factors>> {
        let (fold, fitted) = (self.fold, Fitted { model: &self.model, sample: &self.fold.sample });
        let rotations = self.learned.get(&fold.own_name(Single::ROTATIONS));
        let factors = match (self.recipe, rotations) {
            _ if fold.study.treatment.kernel => None,
            (
                Recipe::Single { single: Single { rule: Rule::Latent(kind, rank), .. }, is_scaled },
                Some(rotations),
            ) => {
                let scale = |&std_dev: &f64| {
                    if *is_scaled && std_dev > 0.0 { std_dev.recip() } else { 1.0 }
                };
                let scales = &Vec::from_iter(fold.std_devs.iter().map(scale));
                let components = Components {
                    rotations: rotations.as_ref(),
                    scales,
                    have_vip: *kind == Latent::Pls,
                };
                match kind {
                    Latent::ReducedRank => fitted.singular_factors(Some(*rank)).ok(),
                    Latent::Pls | Latent::Pcr => Some(fitted.component_factors(components)),
                }
            }
            _ => fitted.singular_factors(None).ok(),
        };
        fold.study.watch.check()?;
        Ok(factors.filter(|factors| factors.suits(self.model.n_features(), self.model.n_outputs())))
    }

    pub(crate) fn into_model(mut self, depth: Depth) -> Result<Model> {
        if depth == Depth::Described {
            self.model.factors = self.factors()?;
        }
        Ok(self.model)
    }
}

impl Recipe {
    /// Fits these rows of a study, and applies a function to the result.
    fn fit<'a, T>(
        &self,
        study: &'a Study<'a>,
        rows: &[usize],
        mut learned: Learned,
        apply: impl FnOnce(Refit<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        match self {
            Self::Single { single, is_scaled } => {
                let prepared =
                    Prepared::new(Fold::apart(study, [rows, &[]], |_| Vec::new())?, *is_scaled)?;
                let solution = single.solve(&prepared, &mut learned)?;
                apply(Refit::new(self, &prepared.fold, solution, &learned)?)
            }
            Self::Mix(mix) => {
                let bases = Bases::new(
                    Fold::apart(study, [rows, &[]], base_layers)?,
                    mix.detail,
                    &mut learned,
                )?;
                let start = Start { bases, settings: mix.settings.clone() };
                let lineup = Lineup::new(study, &mix.settings);
                if lineup.titles().len() != mix.shared.len() {
                    return Err(other_inputs());
                }
                let (solution, _) = lineup.solve(&start, &mut learned, &mix.weights(study))?;
                apply(Refit::new(self, &start.bases.fold, solution, &learned)?)
            }
        }
    }

    /// Fits it afresh to the training rows of each fold of the first repeat.
    pub(crate) fn refit<'a, T: Send>(
        &self,
        study: &'a Study<'a>,
        folds: &Folds,
        apply: impl Fn(usize, Refit<'_, 'a>) -> Result<T> + Sync,
        take: impl FnMut(usize, T),
    ) -> Result<()> {
        let refit = |k: usize| {
            self.fit(study, &folds.training_rows(k), Learned::default(), |refit| apply(k, refit))
        };
        side_by_side(folds.per_repeat(), study.cells_of_a_fit(), refit, take)
    }
}

impl Plan {
    pub(crate) fn new(study: &Study<'_>, recipe: Recipe, learned: Learned) -> Self {
        let (sizes, runs) =
            ([study.y.nrows(), study.n_features()], study.features.runs().map(<[_]>::to_vec));
        let (wild, indicated) = (study.wild.clone(), study.features.map().indicated());
        Self { treatment: study.treatment, sizes, wild, runs, indicated, recipe, learned }
    }

    pub(crate) fn with_recipe(&self, recipe: Recipe) -> Self {
        Self { recipe, ..self.clone() }
    }

    /// The features of the data that the plan was learned on.
    pub(crate) fn features<'a>(&'a self, data: &Data<'a>) -> Result<Features<'a>> {
        let n_rows = data.y().nrows();
        if n_rows != self.sizes[0] {
            return Err(other_inputs());
        }
        let mut features = Features::of_data(data, self.runs.as_deref())?;
        if !self.indicated.is_empty() {
            let rows = Vec::from_iter(0..n_rows);
            features =
                features.indicating(self.indicated.clone(), &rows, &data.relative_weights())?;
        }
        if features.n_columns() == self.sizes[1] { Ok(features) } else { Err(other_inputs()) }
    }

    /// The study that it was learned on, given its folds.
    pub(crate) fn study<'a>(
        &self,
        data: (&Data<'a>, &'a Features<'a>),
        folds: &Folds,
        watch: &'a Watch<'a>,
    ) -> Result<Study<'a>> {
        folds.check_rows(data.0.y().nrows())?;
        Ok(Study::new(data, folds.rows().to_vec(), self.treatment, watch)
            .without(self.wild.clone()))
    }

    /// The plan's predictions of the test rows of other folds than tuned it.
    pub(crate) fn held_out<'a>(&self, study: &'a Study<'a>, folds: &Folds) -> Result<HeldOut> {
        let mut parts = Vec::new();
        self.recipe.refit(
            study,
            folds,
            |k, refit| study.predict(&refit.model, folds.test_rows(k)),
            |k, predictions| parts.push((folds.test_rows(k), predictions)),
        )?;
        Ok(HeldOut::of_parts(study.y.nrows(), &parts))
    }

    /// Fits these outputs, each on its own values. The inputs must be those that the plan was
    /// learned on. The model has no intervals.
    ///
    /// # Errors
    /// If the inputs are others, an output has too few values, or the monitor breaks.
    pub fn fit(&self, data: &Data<'_>, monitor: Monitor<'_>) -> Result<Model> {
        let (features, watch) = (self.features(data)?, Watch::new(monitor));
        self.fit_study(&self.whole_study((data, &features), &watch)?)
    }

    /// The study of all rows of any outputs.
    pub(crate) fn whole_study<'a>(
        &self,
        data: (&Data<'a>, &'a Features<'a>),
        watch: &'a Watch<'a>,
    ) -> Result<Study<'a>> {
        let rows = Vec::from_iter(0..data.0.y().nrows());
        let study = Study::new(data, rows, self.treatment, watch).without(self.wild.clone());
        study.check_outputs().map(|()| study)
    }

    /// [`Plan::fit`] for such a study.
    pub(crate) fn fit_study<'a>(&self, study: &'a Study<'a>) -> Result<Model> {
        self.recipe.fit(study, &study.rows, self.learned.clone(), |refit| Ok(refit.model))
    }

    /// As [`Model::filled`] for its model, with any lags in the runs that they had in the fit.
    ///
    /// # Errors
    /// As that.
    pub fn filled(
        &self,
        model: &Model,
        data: &Data<'_>,
        held_out: Option<MatRef<'_, f64>>,
    ) -> Result<Mat<f64>> {
        let inputs = data.inputs().with_runs(self.runs.as_deref());
        Ok(model.filled(&Data::new(inputs, data.y())?, held_out)?)
    }

    /// The standard error of each coefficient, by the jackknife over the folds. One fold gives none.
    ///
    /// # Errors
    /// If the data or the folds are not those of the plan, or the monitor breaks.
    pub fn coefficient_stderrs(
        &self,
        data: &Data<'_>,
        folds: &Folds,
        monitor: Monitor<'_>,
    ) -> Result<Option<Mat<f64>>> {
        let (features, watch) = (self.features(data)?, Watch::new(monitor));
        let study = self.study((data, &features), folds, &watch)?;
        let mut jackknife = Jackknife::new(study.n_outputs());
        self.recipe.refit(
            &study,
            folds,
            |_, refit| Ok(refit.model),
            |_, model| jackknife.add(model.coefficients()),
        )?;
        Ok(jackknife.finish(folds, study.n_features()).1)
    }
}
