//! A fitted model.

use std::borrow::Cow;
use std::path::PathBuf;

use pyo3::exceptions::PyOSError;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use serde_json::{Map, Value, json};
use twolayer::files::{Fault, FileError};
use twolayer::{Data, ModelFile, Schema, Step};

use crate::arrays::{Matrix, Output, Rows, output, view};
use crate::page::Page;
use crate::work::{Runner, refusal};

#[pyclass(frozen, module = "twolayer._native")]
pub struct Model(pub ModelFile);

fn file_error(error: FileError) -> PyErr {
    match &error.fault {
        Fault::Io(cause) => PyOSError::new_err((cause.raw_os_error(), error.to_string())),
        _ => refusal(error),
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

    /// One model with the outputs of several, and the record of the first.
    #[staticmethod]
    fn side_by_side(py: Python<'_>, parts: Vec<Py<Self>>) -> PyResult<Self> {
        Runner::SERIAL.run(py, |_| {
            let model = twolayer::Model::side_by_side(
                &parts.iter().map(|part| &part.get().0.model).collect::<Vec<_>>(),
            )?;
            let mut record = parts[0].get().0.record.clone();
            record.n_outputs = model.n_outputs();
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

    /// For each input, the root sum of squares of its features' importances.
    fn input_importances(&self) -> Vec<f64> {
        let model = &self.0.model;
        let mut totals = vec![0.0_f64; model.features.n_inputs()];
        for (input, importance) in model.features.sources().into_iter().zip(model.importances()) {
            totals[input] = totals[input].hypot(importance);
        }
        totals
    }

    /// The predictions, and a warning if some rows are unfamiliar.
    fn predict<'py>(
        &self,
        py: Python<'py>,
        rows: Rows<'_>,
        runner: Runner,
    ) -> PyResult<(Output<'py>, Option<String>)> {
        let model = &self.0.model;
        let rows = rows.for_model(model);
        let inputs = rows.inputs()?;
        let (predictions, outside) =
            runner.run(py, |_| Ok((model.predict(inputs)?, model.outside(inputs)?)))?;
        Ok((
            output(py, predictions.as_ref()),
            outside.map(|found| found.describe(inputs.x.nrows(), model.schema())),
        ))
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
        runner: Runner,
    ) -> PyResult<[Output<'py>; 2]> {
        let rows = rows.for_model(&self.0.model);
        let inputs = rows.inputs()?;
        let interval = runner.run(py, |_| Ok(self.0.model.interval(inputs, level)?))?;
        Ok([interval.lower, interval.upper].map(|bounds| output(py, bounds.as_ref())))
    }

    /// The scores as JSON, or given a page, its report.
    fn score(
        &self,
        py: Python<'_>,
        data: (Rows<'_>, Matrix<'_>, Option<Vec<f64>>),
        page: Option<Page>,
        runner: Runner,
    ) -> PyResult<String> {
        let (rows, y, weights) = data;
        let ModelFile { model, record } = &self.0;
        let rows = rows.for_model(model);
        let (inputs, y) = (rows.inputs()?, view(&y)?);
        runner.run(py, |_| {
            let data = Data::new(inputs, y)?.with_weights(weights.as_deref())?;
            let (scores, predictions) = model.score(&data)?;
            let Some(page) = &page else {
                return Ok(twolayer::text::scores_json(&scores, &model.output_names()).to_string());
            };
            let data =
                data.with_schema(Schema::default().with_names(None, Some(model.output_names())))?;
            Ok(page.report(&data).of_score((model, record), (&scores, &predictions))?)
        })
    }
}
