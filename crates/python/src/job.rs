//! Fitting and evaluating, on arrays or on summaries of them.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use serde::Deserialize;
use twolayer::files::check_memory;
use twolayer::linalg::select_rows;
use twolayer::report::Report;
use twolayer::{
    Data, Folds, Method, ModelFile, Monitor, Plan, Preprocessing, Record, Resampling, Schema,
    Split, Step, Summary, Tuner, text,
};

use crate::arrays::{Matrix, Output, Rows, output, view};
use crate::model::Model;
use crate::work::{Outcome, Runner, refusal};

/// Each fold's training rows and test rows.
type Pairs = Vec<(Vec<usize>, Vec<usize>)>;

#[derive(Deserialize)]
struct Settings {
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
    fn parse(json: &str) -> Outcome<(Tuner, Schema)> {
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
    tuner: Tuner,
    schema: Schema,
    rows: Py<PyAny>,
    y: Py<PyAny>,
    weights: Option<Vec<f64>>,
}

impl Job {
    fn run<T: Send>(
        &self,
        (py, runner): (Python<'_>, &Runner),
        work: impl FnOnce(&Data<'_>, Monitor<'_>) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        let (rows, y): (Rows<'_>, Matrix<'_>) = (self.rows.extract(py)?, self.y.extract(py)?);
        let (inputs, y) = (rows.inputs()?, view(&y)?);
        runner.run(py, |monitor| {
            let data = Data::new(inputs, y)?
                .with_weights(self.weights.as_deref())?
                .with_schema(self.schema.clone())?;
            let needed = self.tuner.memory_needed(&data, runner.threads);
            // Asking the system takes longer than a small fit.
            if needed > 1e8 {
                check_memory(needed)?;
            }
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
        pairs: Option<Pairs>,
    ) -> PyResult<Self> {
        let ((mut tuner, schema), own) =
            (Settings::parse(settings).map_err(refusal)?, rows.extract::<Rows<'_>>()?);
        if let Some(pairs) = pairs {
            tuner.resampling = Resampling::given(
                Folds::from_pairs(own.inputs()?.x.nrows(), pairs).map_err(refusal)?,
            );
        }
        tuner.resampling = own.groups.iter().fold(tuner.resampling, Resampling::with_groups);
        Ok(Self { tuner, schema, rows: rows.unbind(), y, weights })
    }

    /// The model, and the held-out predictions.
    fn fit<'py>(&self, py: Python<'py>, runner: Runner) -> PyResult<(Model, Option<Output<'py>>)> {
        let tuned =
            self.run((py, &runner), |data, monitor| Ok(self.tuner.fit_data(data, monitor)?))?;
        let held_out = tuned.held_out.map(|held_out| output(py, held_out.as_ref()));
        Ok((Model(ModelFile { model: tuned.model, record: tuned.record }), held_out))
    }

    /// The evaluation as JSON, as text and as a page, and its predictions.
    fn evaluate<'py>(
        &self,
        py: Python<'py>,
        outer: (usize, usize, Option<Pairs>),
        page: (String, Option<Vec<String>>),
        runner: Runner,
    ) -> PyResult<([String; 3], Output<'py>)> {
        let (command, groups) = page;
        let (count, repeats, pairs) = outer;
        let (texts, predictions) = self.run((py, &runner), |data, monitor| {
            let folds = match pairs {
                Some(pairs) => {
                    let given = Resampling::given(Folds::from_pairs(data.y().nrows(), pairs)?);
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
            let evaluation = self.tuner.evaluate_data(data, &folds, monitor)?;
            let page = Report { data, labels: None, groups: groups.as_deref(), command: &command }
                .of_evaluation(&evaluation, &folds);
            let json = text::evaluation_json(&evaluation, &folds, self.tuner.seed).to_string();
            Ok(([json, text::evaluation(&evaluation, &folds), page], evaluation.predictions))
        })?;
        Ok((texts, output(py, predictions.as_ref())))
    }

    /// The split that these rows call for, and why.
    fn split(&self, py: Python<'_>) -> PyResult<(&'static str, Option<String>)> {
        let folds =
            self.run((py, &Runner::SERIAL), |data, _| Ok(self.tuner.folds(data, 2, 1)?))?;
        Ok((folds.split_name(), folds.reason().map(String::from)))
    }

    /// The plan and the record of a fit, as JSON.
    fn plan(&self, py: Python<'_>, runner: Runner) -> PyResult<String> {
        self.run((py, &runner), |data, monitor| {
            let tuned = self.tuner.fit_data(data, monitor)?;
            Ok(serde_json::to_string(&(tuned.plan, tuned.record))?)
        })
    }

    /// The model of these outputs under a plan, each tuned on its own errors.
    fn fit_plan(&self, py: Python<'_>, plan: &str, runner: Runner) -> PyResult<Model> {
        self.run((py, &runner), |data, monitor| {
            let (plan, record): (Plan, Record) = serde_json::from_str(plan)?;
            Ok(Model(ModelFile {
                model: self.tuner.retune(&plan, data, monitor)?.fit(data, monitor)?,
                record,
            }))
        })
    }
}

/// The fold that tests each of so many rows, in the first repeat.
#[pyfunction]
pub fn deal<'py>(
    py: Python<'py>,
    settings: &str,
    n_rows: usize,
    groups: Option<Vec<usize>>,
) -> PyResult<Bound<'py, PyArray1<u32>>> {
    let ids = Runner::SERIAL.run(py, |_| {
        let (tuner, mut ids) = (Settings::parse(settings)?.0, vec![0; n_rows]);
        let folds = groups
            .iter()
            .fold(tuner.resampling, Resampling::with_groups)
            .folds(n_rows, tuner.seed)?;
        (0..folds.per_repeat())
            .for_each(|k| folds.test_rows(k).iter().for_each(|&row| ids[row] = k as u32));
        Ok(ids)
    })?;
    Ok(ids.into_pyarray(py))
}

/// For each fold, the summary of its rows among these, as JSON; none if it has no rows.
#[pyfunction]
pub fn summarise(
    py: Python<'_>,
    chunk: (Matrix<'_>, Matrix<'_>),
    assignment: (Vec<u32>, u32),
    weights: Option<Vec<f64>>,
) -> PyResult<Vec<Option<String>>> {
    let (ids, n_folds) = assignment;
    let (x, y) = chunk;
    let (x, y) = (view(&x)?, view(&y)?);
    Runner::SERIAL.run(py, |_| {
        let counted =
            weights.as_deref().filter(|weights| weights.iter().any(|&weight| weight != 0.0));
        if Data::new(x, y)?.with_weights(counted)?.has_gaps() {
            return Err("Y has missing cells, which summaries of many rows cannot honour".into());
        }
        let of_fold = |fold: u32| {
            let counts = |row: usize| weights.as_ref().is_none_or(|weights| weights[row] > 0.0);
            let rows: Vec<usize> =
                (0..x.nrows()).filter(|&row| ids[row] == fold && counts(row)).collect();
            let weights = weights
                .as_ref()
                .map(|weights| Vec::from_iter(rows.iter().map(|&row| weights[row])));
            let summary =
                || Summary::of(select_rows(x, &rows), select_rows(y, &rows), weights.as_deref());
            (!rows.is_empty()).then(|| serde_json::to_string(&summary())).transpose()
        };
        Ok((0..n_folds).map(of_fold).collect::<Result<_, _>>()?)
    })
}

fn summaries<'a>(texts: impl Iterator<Item = &'a Option<String>>) -> Outcome<Vec<Summary>> {
    Ok(texts.flatten().map(|text| serde_json::from_str(text)).collect::<Result<_, _>>()?)
}

/// Merges such lists, fold by fold.
#[pyfunction]
pub fn merge_summaries(
    py: Python<'_>,
    parts: Vec<Vec<Option<String>>>,
) -> PyResult<Vec<Option<String>>> {
    let of_fold = |fold: usize| -> Outcome<_> {
        let own = summaries(parts.iter().map(|part| &part[fold]))?;
        Ok((!own.is_empty())
            .then(|| serde_json::to_string(&Summary::merge(&Vec::from_iter(&own))))
            .transpose()?)
    };
    Runner::SERIAL.run(py, |_| (0..parts.first().map_or(0, Vec::len)).map(of_fold).collect())
}

/// The model of such a list, whose folds were made by this split for this reason.
#[pyfunction]
pub fn fit_summaries(
    py: Python<'_>,
    settings: &str,
    folds: Vec<Option<String>>,
    how: (String, bool, Option<String>),
    runner: Runner,
) -> PyResult<Model> {
    let (split, grouped, reason) = how;
    runner.run(py, |monitor| {
        let (tuner, schema) = Settings::parse(settings)?;
        let (model, mut record) =
            tuner.fit_summaries(&summaries(folds.iter())?, schema, monitor)?;
        if let Some(validation) = &mut record.validation {
            (validation.split, validation.grouped, validation.reason) = (split, grouped, reason);
        }
        Ok(Model(ModelFile { model, record }))
    })
}
