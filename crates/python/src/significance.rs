//! The tests of a job's data.

use pyo3::prelude::*;
use twolayer::tuning::Test;
use twolayer::{Tuner, text};

use crate::arrays::{Output, output};
use crate::job::Job;
use crate::page::Page;
use crate::work::{Runner, refusal};

/// The tests that have been run so far.
#[pyclass(frozen)]
pub struct Significance {
    job: Py<Job>,
    found: twolayer::Significance,
}

#[pymethods]
impl Significance {
    #[new]
    fn new(job: Py<Job>, level: f64) -> PyResult<Self> {
        Ok(Self { job, found: twolayer::Significance::at(level).map_err(refusal)? })
    }

    /// The same with the tests of a JSON list, and all its results as JSON and as text.
    fn with_tests(
        &self,
        py: Python<'_>,
        wanted: &str,
        runner: Runner,
    ) -> PyResult<(Self, String, String)> {
        let (job, mut found) = (self.job.get(), self.found.clone());
        let (json, table) =
            job.run_needing((py, &runner), Tuner::memory_for_tests, |data, monitor| {
                job.tuner.test(
                    data,
                    &serde_json::from_str::<Vec<Test>>(wanted)?,
                    &mut found,
                    monitor,
                )?;
                let sizes = [data.inputs().x.ncols(), data.y().ncols()];
                Ok((
                    text::significance_json(&found, data.schema(), sizes).to_string(),
                    text::significance(&found, data.schema()),
                ))
            })?;
        Ok((Self { job: self.job.clone_ref(py), found }, json, table))
    }

    fn coefficient_stderrs<'py>(
        &self,
        py: Python<'py>,
        runner: Runner,
    ) -> PyResult<Option<Output<'py>>> {
        let job = self.job.get();
        let stderrs = job.run((py, &runner), |data, monitor| {
            let (tuned, data) = job.tuner.fit_beside_tests(data, monitor)?;
            let is_linear = tuned.model.kernels.is_empty();
            Ok(is_linear.then(|| tuned.coefficient_stderrs(&data, monitor)).transpose()?.flatten())
        })?;
        Ok(stderrs.map(|stderrs| output(py, stderrs.as_ref())))
    }

    fn report(&self, py: Python<'_>, page: Page, runner: Runner) -> PyResult<String> {
        let job = self.job.get();
        job.run((py, &runner), |data, monitor| {
            let (tuned, data) = job.tuner.fit_beside_tests(data, monitor)?;
            Ok(page.report(&data).of_significance(&self.found, &tuned, monitor)?)
        })
    }
}
