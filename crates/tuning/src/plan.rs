//! A tuned method as plain data, and the model that it gives.

use std::collections::HashMap;

use faer::{ColRef, Mat};
use serde::{Deserialize, Serialize};
use twolayer_assess::{HeldOut, Jackknife};
use twolayer_model::{Data, Features, Model};
use twolayer_resampling::{FarRow, Folds};
use twolayer_spectral::{Detail, Source};

use crate::error::{Result, other_inputs};
use crate::family::{Settings, Start};
use crate::fold::{Bases, Fold, base_layers};
use crate::learned::{Learned, fingerprint};
use crate::mix::{Lineup, Weights};
use crate::monitor::{Monitor, Watch};
use crate::single::{Prepared, Single};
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

fn identity(output: ColRef<'_, f64>) -> u64 {
    fingerprint(output.iter().map(|value| value.to_bits()))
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
            weights.shared[variant] > 0.0 || weights.own.iter().any(|(_, own)| own[variant] > 0.0)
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
                .map(|(j, own)| (identity(study.y.col(*j)), own.clone()))
                .collect(),
            ..self.clone()
        }
    }

    fn weights(&self, study: &Study<'_>) -> Weights {
        let known: HashMap<u64, &Vec<f64>> =
            self.own.iter().map(|(identity, weights)| (*identity, weights)).collect();
        let outputs = (0..study.n_outputs()).filter(|_| !known.is_empty());
        let own =
            outputs.filter_map(|j| Some((j, Vec::clone(known.get(&identity(study.y.col(j)))?))));
        Weights { shared: self.shared.clone(), own: own.collect() }
    }
}

impl Recipe {
    /// Its model of these rows of a study.
    fn model<'a>(
        &self,
        study: &'a Study<'a>,
        rows: &[usize],
        mut learned: Learned,
    ) -> Result<Model> {
        match self {
            Self::Single { single, is_scaled } => {
                let prepared =
                    Prepared::new(Fold::apart(study, [rows, &[]], |_| Vec::new())?, *is_scaled)?;
                single.solve(&prepared, &mut learned)?.into_model(&prepared.fold)
            }
            Self::Mix(mix) => {
                let bases = Bases::new(
                    Fold::apart(study, [rows, &[]], base_layers)?,
                    mix.detail,
                    &mut learned,
                )?;
                let (start, lineup) = (
                    Start { bases, settings: mix.settings.clone() },
                    Lineup::new(study, &mix.settings),
                );
                if lineup.titles().len() != mix.shared.len() {
                    return Err(other_inputs());
                }
                lineup
                    .solve(&start, &mut learned, &mix.weights(study))?
                    .0
                    .into_model(&start.bases.fold)
            }
        }
    }
}

impl Plan {
    pub(crate) fn new(study: &Study<'_>, recipe: Recipe, learned: Learned) -> Self {
        let (sizes, runs) =
            ([study.y.nrows(), study.n_features()], study.features.runs().map(<[_]>::to_vec));
        Self { treatment: study.treatment, sizes, wild: study.wild.clone(), runs, recipe, learned }
    }

    pub(crate) fn with_recipe(&self, recipe: Recipe) -> Self {
        Self { recipe, ..self.clone() }
    }

    /// The features of the data that the plan was learned on.
    pub(crate) fn features<'a>(&'a self, data: &Data<'a>) -> Result<Features<'a>> {
        let features = (data.y().nrows() == self.sizes[0])
            .then(|| Features::of_data(data, self.runs.as_deref()))
            .transpose()?;
        features.filter(|features| features.n_columns() == self.sizes[1]).ok_or_else(other_inputs)
    }

    /// Fits the plan's recipe afresh to the training rows of each fold of the first repeat.
    fn refit<'a, T: Send>(
        &self,
        study: &'a Study<'a>,
        folds: &Folds,
        apply: impl Fn(usize, Model) -> Result<T> + Sync,
        take: impl FnMut(usize, T),
    ) -> Result<()> {
        let refit = |k: usize| {
            apply(k, self.recipe.model(study, &folds.training_rows(k), Learned::default())?)
        };
        side_by_side(
            folds.per_repeat(),
            2 * (study.cells() + study.n_features() * study.n_outputs()),
            refit,
            take,
        )
    }

    /// The plan's predictions of the test rows of other folds than tuned it.
    pub(crate) fn held_out<'a>(&self, study: &'a Study<'a>, folds: &Folds) -> Result<HeldOut> {
        let mut parts = Vec::new();
        self.refit(
            study,
            folds,
            |k, model| study.predict(&model, folds.test_rows(k)),
            |k, own| parts.push((folds.test_rows(k), own)),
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
        let study = Study::new(
            (data, &features),
            Vec::from_iter(0..data.y().nrows()),
            self.treatment,
            &watch,
        )
        .without(self.wild.clone());
        study.check_outputs()?;
        self.recipe.model(&study, &study.rows, self.learned.clone())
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
        folds.check_rows(data.y().nrows())?;
        let (features, watch) = (self.features(data)?, Watch::new(monitor));
        let study = Study::new((data, &features), folds.rows().to_vec(), self.treatment, &watch)
            .without(self.wild.clone());
        let mut jackknife = Jackknife::new(study.n_features(), study.n_outputs());
        self.refit(
            &study,
            folds,
            |_, model| Ok(model),
            |_, model| jackknife.add(model.coefficients()),
        )?;
        Ok(jackknife.finish(folds).1)
    }
}
