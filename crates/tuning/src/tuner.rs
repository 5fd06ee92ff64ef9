//! A method with its options, and what comes of fitting it.

use std::borrow::Cow;

use faer::{Mat, MatRef};
use twolayer_estimators::{Design, Estimator, FitError};
use twolayer_model::{Data, Dense, Features, Inputs, Model, Record, Schema};

use crate::error::Result;
use crate::fit::{self, Request, second_score, trusted, tuning_folds};
use crate::monitor::Watch;
use crate::screening::{self, Findings};
use crate::search::{Depth, Outcome};
use crate::study::{Study, Treatment};
use crate::{
    Folds, LinearModel, Method, Monitor, Plan, Preprocessing, Resampling, TuningError, UNWATCHED,
};

/// A method, and how to treat the data.
#[derive(Debug, Clone, PartialEq)]
pub struct Tuner {
    /// What to fit.
    pub method: Method,
    /// Whether there is an intercept, and whether the inputs are scaled.
    pub preprocessing: Preprocessing,
    /// The structure of the rows.
    pub resampling: Resampling,
    /// The seed of the folds and of any noise.
    pub seed: u64,
}

/// A model, and how it came about.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Tuned {
    /// The model, fitted to all rows.
    pub model: Model,
    /// Its settings and its validation.
    pub record: Record,
    /// What tuning decided.
    pub plan: Plan,
    /// The folds that it used, if there were enough rows.
    pub folds: Option<Folds>,
    /// Each row's held-out prediction; NaN for a row that has none. With repeats, the first.
    pub held_out: Option<Mat<f64>>,
    /// The record's notes, with the labels of the rows that they name. The record holds no label.
    pub notes: Vec<String>,
}

impl Tuned {
    /// The outputs of the data that were fitted, with their gaps filled: see [`Model::filled`].
    ///
    /// # Errors
    /// As that.
    pub fn filled(&self, data: &Data<'_>) -> Result<Mat<f64>> {
        self.plan.filled(&self.model, data, self.held_out.as_ref().map(Mat::as_ref))
    }
}

impl Tuner {
    /// The method with an intercept, unscaled inputs, folds that suit the rows, and seed 0.
    pub fn new(method: Method) -> Self {
        Self {
            method,
            preprocessing: Preprocessing::CENTRE,
            resampling: Resampling::default(),
            seed: 0,
        }
    }

    /// The same, with rows held out in this way.
    pub fn with_resampling(self, resampling: Resampling) -> Self {
        Self { resampling, ..self }
    }

    /// [`Tuner::fit_data`] for bare matrices.
    ///
    /// # Errors
    /// As [`Data::new`] and [`Tuner::fit_data`].
    pub fn fit<'a>(&self, x: impl Into<Inputs<'a>>, y: impl Into<Dense<'a>>) -> Result<Tuned> {
        self.fit_data(&Data::new(x, y)?, UNWATCHED)
    }

    /// Chooses the settings, fits all rows, and calibrates the model's intervals.
    ///
    /// # Errors
    /// If a setting is unusable, there are too few rows or groups to validate, or the monitor breaks.
    pub fn fit_data(&self, data: &Data<'_>, monitor: Monitor<'_>) -> Result<Tuned> {
        self.check_blocks(data.schema())?;
        let watch = Watch::new(monitor);
        let features = self.features_to_fit(data, &watch)?;
        self.fit_study(&self.study((data, &features), &watch).screened(data), data)
    }

    /// [`Tuner::fit_data`] for the study of all rows of the data.
    pub(crate) fn fit_study<'a>(&self, study: &'a Study<'a>, data: &Data<'_>) -> Result<Tuned> {
        let findings = Findings::new(study, data)?;
        let folds = tuning_folds(study, &self.resampling)?;
        let Outcome { plan, mut model, mut record, validated } =
            fit::run(study, self.request(&folds, Depth::Described))?;
        let (folds, held_out) =
            folds.ok().zip(validated.map(|validated| validated.held_out)).unzip();
        if let Some((folds, held_out)) = folds.as_ref().zip(held_out.as_ref()) {
            let apart = second_score(study, folds, held_out, |apart| plan.held_out(study, apart))?;
            record.validation.iter_mut().for_each(|validation| validation.apart.clone_from(&apart));
            study.watch.stage("calibrating", 1)?;
            let validated = study.validated(folds, held_out.values.subrows(0, study.y.nrows()));
            model.errors = validated.errors(&model);
            let trust = validated.trust(&model)?;
            model = trusted(model, trust);
            study.watch.step()?;
        }
        let held_out = held_out.map(|held_out| held_out.into_first(data.y().nrows()));
        record.wild_rows = study.wild.iter().map(|wild| wild.row + 1).collect();
        record.two_valued_outputs = findings.two_valued_outputs.iter().map(|j| j + 1).collect();
        let holds_rows = (!model.kernels.is_empty()).then_some(
            "this model holds transformed training rows, so share it only as you would the data",
        );
        let notes = |labels| {
            Vec::from_iter(findings.notes(labels).into_iter().chain(holds_rows.map(String::from)))
        };
        record.notes = notes(None);
        Ok(Tuned { model, record, plan, folds, held_out, notes: notes(data.labels()) })
    }

    /// Refuses blocks that would change nothing.
    pub(crate) fn check_blocks(&self, schema: &Schema) -> Result<()> {
        let treats_blocks = schema.steps.len() > usize::from(schema.lags().is_some());
        match schema.blocks.is_empty() || treats_blocks || self.method.is_blend() {
            true => Ok(()),
            false => Err(TuningError::IdleBlocks { method: self.method.name() }),
        }
    }

    /// Chooses the settings, and learns all that couples the outputs.
    ///
    /// # Errors
    /// As [`Tuner::fit_data`].
    pub fn plan(&self, data: &Data<'_>, monitor: Monitor<'_>) -> Result<Plan> {
        let watch = Watch::new(monitor);
        let features = self.features_to_fit(data, &watch)?;
        let study = self.study((data, &features), &watch).screened(data);
        Findings::new(&study, data)?;
        Ok(fit::run(&study, self.request(&tuning_folds(&study, &self.resampling)?, Depth::Model))?
            .plan)
    }

    pub(crate) fn features<'a>(&'a self, data: &Data<'a>) -> Result<Features<'a>> {
        self.resampling.check(data.y().nrows(), data.schema().lags().is_some())?;
        screening::check_categories(data)?;
        Ok(Features::of_data(data, self.resampling.groups())?)
    }

    /// The features of a fit to all rows.
    fn features_to_fit<'a>(&'a self, data: &Data<'a>, watch: &Watch<'_>) -> Result<Features<'a>> {
        let (features, rows) =
            (Cow::Owned(self.features(data)?), Vec::from_iter(0..data.y().nrows()));
        Ok(self.with_telling_absence((data, features), &rows, watch)?.into_owned())
    }

    pub(crate) fn treatment(&self) -> Treatment {
        Treatment {
            intercept: self.preprocessing.intercept,
            scale_outputs: self.method.is_blend(),
            blend: self.method.is_blend(),
            kernel: self.method == Method::Nonlinear,
            drops_wild_rows: !self.method.has_all_settings(),
            seed: self.seed,
        }
    }

    /// The study of all rows.
    pub(crate) fn study<'a>(
        &self,
        data: (&Data<'a>, &'a Features<'a>),
        watch: &'a Watch<'a>,
    ) -> Study<'a> {
        Study::new(data, Vec::from_iter(0..data.0.y().nrows()), self.treatment(), watch)
    }

    pub(crate) fn request<'r>(&'r self, folds: &'r Result<Folds>, depth: Depth) -> Request<'r> {
        Request {
            method: &self.method,
            is_scaled: self.preprocessing.scale,
            resampling: &self.resampling,
            folds: folds.as_ref(),
            depth,
        }
    }
}

/// [`Method::Auto`] with random folds, for use wherever the papers' estimators are. The design says
/// whether there is an intercept. [`Tuner`] also reports what was learned.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Auto {
    /// The seed of the folds.
    pub seed: u64,
}

impl Estimator for Auto {
    fn fit(
        &self,
        design: &Design,
        y: MatRef<'_, f64>,
    ) -> std::result::Result<LinearModel, FitError> {
        let preprocessing = Preprocessing { intercept: design.has_intercept(), scale: false };
        let tuner = Tuner { preprocessing, seed: self.seed, ..Tuner::new(Method::Auto) };
        design.outputs(y)?;
        let tuner = tuner.with_resampling(Resampling::new(crate::Split::Random));
        let data = Data::new(design.inputs(), y).map_err(TuningError::from);
        match data.and_then(|data| tuner.fit_data(&data.taken_as_given(true), UNWATCHED)) {
            Ok(Tuned { model, .. }) => {
                LinearModel::on_design(design, model.coefficients().to_owned(), model.intercepts())
            }
            Err(TuningError::Fit(error)) => Err(error),
            Err(TuningError::TooFew { found, needed, .. }) => {
                Err(FitError::TooFewSamples { found, needed })
            }
            Err(other) => unreachable!("random folds of complete rows cannot give: {other}"),
        }
    }
}
