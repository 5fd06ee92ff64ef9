//! A fitted model.

use std::borrow::Cow;
use std::path::PathBuf;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::{Map, Value, json};
use twolayer::faer::ColRef;
use twolayer::files::{Fault, FileError};
use twolayer::model::{Apart, Novelty, Spelling};
use twolayer::{Data, ModelFile, Schema, Step};

use crate::arrays::{Known, Output, Rows, filled, output};
use crate::page::Page;
use crate::stored::{Numbers, dense};
use crate::work::{Runner, check_room, refusal};

#[pyclass(frozen, module = "twolayer._native")]
pub struct Model(pub ModelFile);

fn file_error(error: FileError) -> PyErr {
    match &error.fault {
        Fault::Io(cause) => PyOSError::new_err((cause.raw_os_error(), error.to_string())),
        _ => refusal(error),
    }
}

/// The warning that goes with a second score.
pub fn two_scores(r2: f64, apart: &Apart) -> String {
    let second = apart.describe(Spelling::Python);
    format!("held out, R² = {r2:.3} for a new row from among these, but {second}")
}

impl Model {
    /// `labels` is a function that gives the rows' labels. They take time, and are seldom needed.
    fn warnings(
        &self,
        novelty: &Novelty,
        n_rows: usize,
        labels: &Bound<'_, PyAny>,
    ) -> PyResult<Vec<String>> {
        let labels: Option<Vec<String>> = match novelty.unfamiliar {
            Some(_) => labels.call0()?.extract()?,
            None => None,
        };
        Ok(novelty.warnings(n_rows, self.0.model.schema(), labels.as_deref()))
    }
}

#[pymethods]
impl Model {
    /// From the contents of a model file.
    #[new]
    fn new(bytes: &[u8]) -> PyResult<Self> {
        ModelFile::from_bytes(bytes).map(Self).map_err(refusal)
    }

    fn __getnewargs__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyBytes>,)> {
        Ok((PyBytes::new(py, &self.0.to_bytes().map_err(refusal)?),))
    }

    /// Dask sizes its results by this.
    fn __sizeof__(&self) -> usize {
        8 * self.0.model.n_features() * self.0.model.n_outputs()
    }

    #[staticmethod]
    fn load(py: Python<'_>, path: PathBuf) -> PyResult<Self> {
        py.detach(|| ModelFile::load(&path)).map(Self).map_err(file_error)
    }

    /// `more_record` is a JSON object, whose fields the file's record keeps too.
    fn save(&self, py: Python<'_>, path: PathBuf, more_record: &str) -> PyResult<()> {
        let more: Map<String, Value> = serde_json::from_str(more_record).map_err(refusal)?;
        let mut file = Cow::Borrowed(&self.0);
        if !more.is_empty() {
            file.to_mut().record.other.extend(more);
        }
        py.detach(|| file.save(&path)).map_err(file_error)
    }

    /// One model with the outputs of several, which have these names, and the record of the first.
    #[staticmethod]
    fn side_by_side(
        py: Python<'_>,
        parts: Vec<Py<Self>>,
        names: Option<Vec<String>>,
    ) -> PyResult<Self> {
        Runner::SERIAL.run(py, |_| {
            let files = || parts.iter().map(|part| &part.get().0);
            let mut model =
                twolayer::Model::side_by_side(&Vec::from_iter(files().map(|file| &file.model)))?;
            model.features = model.features.with_output_names(names);
            model.check()?;
            let mut record = parts[0].get().0.record.clone();
            record.n_outputs = model.n_outputs();
            record.two_valued_outputs =
                files().flat_map(|file| file.record.two_valued_outputs.clone()).collect();
            Ok(Self(ModelFile { model, record }))
        })
    }

    /// The record, the schema and the sizes, as JSON.
    fn describe(&self) -> String {
        let ModelFile { model, record } = &self.0;
        let description = json!({
            "record": record,
            "schema": model.schema(),
            "n_inputs": model.features.n_inputs(),
            "n_outputs": model.n_outputs(),
            "categorical": Vec::from_iter(model.features.categories().iter().map(|own| own.column)),
            "preprocess": Vec::from_iter(model.schema().steps.iter().filter(|step| !matches!(step, Step::Lags(_))).map(Step::to_string)),
            "lags": model.schema().lags(),
            "is_linear": model.kernels.is_empty(),
        });
        description.to_string()
    }

    fn feature_names(&self) -> Vec<String> {
        self.0.model.features.names()
    }

    fn coefficients<'py>(&self, py: Python<'py>) -> Output<'py> {
        output(py, self.0.model.coefficients())
    }

    fn intercepts(&self) -> Vec<f64> {
        self.0.model.intercepts()
    }

    fn importances(&self) -> Vec<f64> {
        self.0.model.importances()
    }

    fn input_importances(&self) -> Vec<f64> {
        self.0.model.input_importances()
    }

    fn had_groups(&self) -> bool {
        self.0.record.had_groups()
    }

    /// Why the folds are as they are, and any second score.
    fn validation_warnings(&self) -> Vec<String> {
        let Some(validation) = &self.0.record.validation else { return Vec::new() };
        let reason = validation.reason.iter().map(|reason| format!("folds: {reason}"));
        let scores = validation.r2.zip(validation.apart.as_ref());
        reason.chain(scores.map(|(r2, apart)| two_scores(r2, apart))).collect()
    }

    fn interval_warning(&self) -> Option<String> {
        self.0.record.interval_warning(self.0.model.schema())
    }

    /// The predictions, and warnings if the rows are unlike the training rows.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        rows: Rows<'_>,
        known: Option<Numbers<'_>>,
        labels: &Bound<'_, PyAny>,
        runner: Runner,
    ) -> PyResult<(Output<'py>, Vec<String>)> {
        let model = &self.0.model;
        let rows = rows.for_model(model);
        let inputs = rows.inputs()?;
        let n_rows = inputs.x.nrows();
        check_room(model.memory_needed(n_rows, false)).map_err(refusal)?;
        let known = known.as_ref().map(dense).transpose()?;
        let write = |mut out: twolayer::faer::MatMut<'_, f64>| match known {
            None if model.predicts_serially(n_rows) => {
                model.predict_into(inputs, out).map_err(refusal)
            }
            _ => runner.run(py, |_| {
                let novelty = model.predict_into(inputs, out.as_mut())?;
                known.map(|known| model.inform(out, known)).transpose()?;
                Ok(novelty)
            }),
        };
        let (predictions, novelty) = filled(py, (n_rows, model.n_outputs()), write);
        Ok((predictions, self.warnings(&novelty?, n_rows, labels)?))
    }

    /// One of the matrices or lists of the factors, by its name.
    fn factors<'py>(&self, py: Python<'py>, part: &str) -> PyResult<Output<'py>> {
        let factors = self.0.model.factors().map_err(refusal)?;
        let matrix = match part {
            "rotations" => factors.rotations.as_ref(),
            "input_loadings" => factors.input_loadings.as_ref(),
            "output_loadings" => factors.output_loadings.as_ref(),
            "vip" => ColRef::from_slice(&factors.vip).as_mat(),
            _ => ColRef::from_slice(&factors.std_devs).as_mat(),
        };
        Ok(output(py, matrix))
    }

    fn factor_names(&self) -> PyResult<Vec<String>> {
        Ok(self.0.model.factors().map_err(refusal)?.names())
    }

    fn factor_r2(&self) -> Option<Vec<f64>> {
        Some(self.0.model.factors.as_ref()?.curve.as_ref()?.r2.clone())
    }

    fn transform<'py>(
        &self,
        py: Python<'py>,
        rows: Rows<'_>,
        runner: Runner,
    ) -> PyResult<Output<'py>> {
        let rows = rows.for_model(&self.0.model);
        let inputs = rows.inputs()?;
        Ok(output(py, runner.run(py, |_| Ok(self.0.model.transform(inputs)?))?.as_ref()))
    }

    fn distances<'py>(
        &self,
        py: Python<'py>,
        rows: Rows<'_>,
        runner: Runner,
    ) -> PyResult<Output<'py>> {
        let rows = rows.for_model(&self.0.model);
        let inputs = rows.inputs()?;
        Ok(output(py, runner.run(py, |_| Ok(self.0.model.distances(inputs)?))?.as_ref()))
    }

    fn outside(&self, py: Python<'_>, rows: Rows<'_>, runner: Runner) -> PyResult<Vec<usize>> {
        let model = &self.0.model;
        let rows = rows.for_model(model);
        let inputs = rows.inputs()?;
        model.trust.as_ref().ok_or(twolayer::model::ModelError::NotCalibrated).map_err(refusal)?;
        runner.run(py, |_| Ok(model.outside(inputs)?.map_or(Vec::new(), |found| found.rows)))
    }

    fn interval<'py>(
        &self,
        py: Python<'py>,
        rows: Rows<'_>,
        level: f64,
        known: Option<Numbers<'_>>,
        runner: Runner,
    ) -> PyResult<[Output<'py>; 2]> {
        let rows = rows.for_model(&self.0.model);
        let inputs = rows.inputs()?;
        check_room(self.0.model.memory_needed(inputs.x.nrows(), true)).map_err(refusal)?;
        let known = known.as_ref().map(dense).transpose()?;
        let interval = runner.run(py, |_| {
            let mut interval = self.0.model.interval(inputs, level)?;
            known.map(|known| self.0.model.inform_interval(&mut interval, known)).transpose()?;
            Ok(interval)
        })?;
        Ok([interval.lower, interval.upper].map(|bounds| output(py, bounds.as_ref())))
    }

    /// The scores as JSON, with the warnings of `predict`; or given a page, its report.
    fn score(
        &self,
        py: Python<'_>,
        data: (Rows<'_>, Numbers<'_>, Option<Vec<f64>>),
        known: Option<Known>,
        labels: &Bound<'_, PyAny>,
        page: Option<Page>,
        runner: Runner,
    ) -> PyResult<(String, Vec<String>)> {
        let (rows, y, weights) = data;
        let ModelFile { model, record } = &self.0;
        let rows = rows.for_model(model);
        let (inputs, y) = (rows.inputs()?, dense(&y)?);
        let (text, novelty) = runner.run(py, |_| {
            check_room(model.memory_needed(y.nrows(), false))?;
            let data = Data::new(inputs, y)?.with_weights(weights.as_deref())?;
            let (scores, predictions) = model.score(&data)?;
            let Some(page) = &page else {
                let mut json = twolayer::text::scores_json(&scores, &model.output_names());
                if let Some(known) = known {
                    json["known"] = twolayer::text::worth_json(&model.worth(&data, &known.into())?);
                }
                return Ok((json.to_string(), model.novelty(inputs)?));
            };
            let data =
                data.with_schema(Schema::default().with_names(None, Some(model.output_names())))?;
            let html = page.report(&data).of_score((model, record), (&scores, &predictions))?;
            Ok((html, Novelty::default()))
        })?;
        Ok((text, self.warnings(&novelty, y.nrows(), labels)?))
    }
}
