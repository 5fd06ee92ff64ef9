//! Fitting and evaluating arrays.

use pyo3::prelude::*;
use serde::Deserialize;
use twolayer::model::Spelling;
use twolayer::tuning::TuningError;
use twolayer::{
    Data, Folds, Method, ModelFile, Monitor, Plan, Preprocessing, Resampling, Schema, Split, Step,
    Tuner, text,
};

use crate::arrays::{Known, Matrix, Output, Pairs, Rows, given_folds, handed_over, output, view};
use crate::model::{Model, two_scores};
use crate::page::Page;
use crate::stored::{Numbers, dense};
use crate::work::{Outcome, Runner, check_room, refusal};

#[derive(Deserialize)]
pub struct Settings {
    method: Method,
    intercept: bool,
    scale: bool,
    seed: u64,
    split: Option<Split>,
    n_folds: Option<usize>,
    schema: Schema,
    preprocess: Vec<String>,
    lags: Option<Vec<usize>>,
}

impl Settings {
    pub fn parse(json: &str) -> Outcome<(Tuner, Schema)> {
        let Self { method, intercept, scale, seed, split, n_folds, schema, preprocess, lags } =
            serde_json::from_str(json)?;
        let steps = preprocess.iter().map(|step| step.parse()).collect::<Result<Vec<Step>, _>>()?;
        let resampling =
            split.map_or_else(Resampling::default, Resampling::new).with_folds(n_folds);
        let tuner =
            Tuner { method, preprocessing: Preprocessing { intercept, scale }, resampling, seed };
        Ok((tuner, schema.with_steps(steps).with_steps(lags.map(Step::Lags))))
    }
}

/// Data, and how to fit them.
#[pyclass(frozen)]
pub struct Job {
    pub tuner: Tuner,
    schema: Schema,
    rows: Py<PyAny>,
    y: Py<PyAny>,
    weights: Option<Vec<f64>>,
    screening: Screening,
}

/// How rows are screened, as `twolayer._convert.Screening` holds it.
#[derive(FromPyObject)]
struct Screening {
    as_given: bool,
    labels: Option<Vec<String>>,
}

/// What a fit has decided, for the results that are worked out later.
#[pyclass(frozen)]
pub struct Tuning {
    plan: Plan,
    folds: Option<Folds>,
    /// Whether measuring the factors takes only a moment.
    #[pyo3(get)]
    is_quick: bool,
}

impl Job {
    /// Does some work on the data, if there is memory for a fit.
    pub fn run<T: Send>(
        &self,
        (py, runner): (Python<'_>, &Runner),
        work: impl FnOnce(&Data<'_>, Monitor<'_>) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        self.run_needing((py, runner), |data| self.tuner.memory_needed(data, runner.threads), work)
    }

    /// Does some work on the data, if there are so many bytes for it.
    pub fn run_needing<T: Send>(
        &self,
        (py, runner): (Python<'_>, &Runner),
        bytes: impl FnOnce(&Data<'_>) -> f64 + Send,
        work: impl FnOnce(&Data<'_>, Monitor<'_>) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        let (rows, y): (Rows<'_>, Numbers<'_>) = (self.rows.extract(py)?, self.y.extract(py)?);
        let (inputs, y) = (rows.inputs()?, dense(&y)?);
        runner.run(py, |monitor| {
            let data = Data::new(inputs, y)?
                .with_weights(self.weights.as_deref())?
                .with_schema(self.schema.clone())?
                .with_labels(self.screening.labels.as_deref())?
                .taken_as_given(self.screening.as_given);
            check_room(bytes(&data))?;
            work(&data, monitor)
        })
    }
}

#[pymethods]
impl Job {
    #[new]
    fn new(
        settings: &str,
        rows: Bound<'_, PyAny>,
        y: Py<PyAny>,
        weights: Option<Vec<f64>>,
        pairs: Option<Pairs<'_>>,
        screening: Screening,
    ) -> PyResult<Self> {
        let (mut tuner, schema) = Settings::parse(settings).map_err(refusal)?;
        let inputs: Rows<'_> = rows.extract()?;
        if let Some(pairs) = pairs {
            tuner.resampling = Resampling::given(given_folds(inputs.inputs()?.x.nrows(), &pairs)?);
        }
        tuner.resampling = inputs.groups.iter().fold(tuner.resampling, Resampling::with_groups);
        Ok(Self { tuner, schema, rows: rows.unbind(), y, weights, screening })
    }

    /// The model, the held-out predictions, the notes, and what the fit decided.
    fn fit<'py>(
        &self,
        py: Python<'py>,
        runner: Runner,
    ) -> PyResult<(Model, Option<Output<'py>>, Vec<String>, Tuning)> {
        let tuned =
            self.run((py, &runner), |data, monitor| match self.tuner.fit_data(data, monitor) {
                // scikit-learn's checks look for these words.
                Err(error @ TuningError::TooFew { found, .. }) if found == data.y().nrows() => {
                    Err(format!("{error} (n_samples={found})").into())
                }
                other => Ok(other?),
            })?;
        let is_quick = tuned.has_quick_factor_curve();
        let tuning = Tuning { plan: tuned.plan, folds: tuned.folds, is_quick };
        let held_out = tuned.held_out.map(|held_out| handed_over(py, held_out)).transpose()?;
        Ok((
            Model(ModelFile { model: tuned.model, record: tuned.record }),
            held_out,
            tuned.notes,
            tuning,
        ))
    }

    /// The model of a fit, with the held-out R² of its factors.
    fn measure_factors(
        &self,
        py: Python<'_>,
        model: &Model,
        tuning: &Tuning,
        runner: Runner,
    ) -> PyResult<Model> {
        self.run((py, &runner), |data, monitor| {
            let count = model.0.model.factors()?.count();
            let curve = tuning.plan.factor_curve(data, tuning.folds.as_ref(), count, monitor)?;
            let mut file = model.0.clone();
            file.model.factors.iter_mut().for_each(|factors| factors.curve = Some(curve.clone()));
            Ok(Model(file))
        })
    }

    /// The outputs of a fit, with their gaps filled.
    fn filled<'py>(
        &self,
        py: Python<'py>,
        model: &Model,
        tuning: &Tuning,
        held_out: Option<Matrix<'_>>,
        runner: Runner,
    ) -> PyResult<Output<'py>> {
        let held_out = held_out.as_ref().map(view).transpose()?;
        let filled = self.run((py, &runner), |data, _| {
            Ok(tuning.plan.filled(&model.0.model, data, held_out)?)
        })?;
        Ok(output(py, filled.as_ref()))
    }

    /// The evaluation as JSON, as text and as a page, its predictions, and its warnings.
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        outer: (usize, usize, Option<Pairs<'py>>),
        baselines: Option<Vec<String>>,
        known: Option<Known>,
        page: Page,
        runner: Runner,
    ) -> PyResult<([String; 3], Output<'py>, Vec<String>)> {
        let (count, repeats, pairs) = outer;
        let n_rows = dense(&self.y.extract(py)?)?.nrows();
        let given = pairs.map(|pairs| given_folds(n_rows, &pairs)).transpose()?;
        let (texts, evaluation) = self.run((py, &runner), |data, monitor| {
            let folds = match given {
                Some(folds) => {
                    let given = Resampling::given(folds);
                    let given = self
                        .tuner
                        .resampling
                        .groups()
                        .into_iter()
                        .fold(given, Resampling::with_groups);
                    self.tuner.clone().with_resampling(given).folds(data, count, repeats)?
                }
                None => self.tuner.folds(data, count, repeats)?,
            };
            let baselines = match &baselines {
                Some(names) => Method::baselines(names)?,
                None => Method::BASELINES.to_vec(),
            };
            let evaluation = self.tuner.evaluate_against(data, &folds, &baselines, monitor)?;
            let page = page.report(data).of_evaluation(&evaluation, &folds);
            let mut json = text::evaluation_json(&evaluation, &folds, self.tuner.seed);
            let mut table = text::evaluation_spelled(&evaluation, &folds, Spelling::Python);
            if let Some(known) = known {
                let worth = self.tuner.evaluate_known(data, &folds, &known.into(), monitor)?;
                json["known"] = text::worth_json(&worth);
                table += &format!("\n{}", text::worth(&worth, &evaluation.typical.output_names()));
            }
            Ok(([json.to_string(), table, page], evaluation))
        })?;
        let scores = evaluation.scores.mean_r2().zip(evaluation.apart.as_ref());
        let mut warnings = evaluation.notes;
        warnings.extend(scores.map(|(r2, apart)| two_scores(r2, apart)));
        Ok((texts, output(py, evaluation.predictions.as_ref()), warnings))
    }

    /// Refuses the values that a fit to these rows would refuse, such as codes for "missing".
    fn check_values(&self, py: Python<'_>) -> PyResult<()> {
        let tuner = Tuner::new(Method::Mean).with_resampling(Resampling::new(Split::Random));
        self.run((py, &Runner::SERIAL), |data, monitor| match tuner.plan(data, monitor) {
            Err(error @ TuningError::MissingCode { .. }) => Err(error.into()),
            // Anything else may be true of these rows alone.
            _ => Ok(()),
        })
    }

    /// The split that these rows call for, whether they repeat samples, and why.
    fn split(&self, py: Python<'_>) -> PyResult<(&'static str, bool, Option<String>)> {
        let folds =
            self.run((py, &Runner::SERIAL), |data, _| Ok(self.tuner.folds(data, 2, 1)?))?;
        Ok((folds.split_name(), folds.groups().is_some(), folds.reason().map(String::from)))
    }
}
