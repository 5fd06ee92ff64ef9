//! Fitting many outputs, of which workers hold blocks.

use pyo3::prelude::*;
use twolayer::{ModelFile, tuning};

use super::encoded;
use crate::job::Job;
use crate::model::Model;
use crate::work::{Runner, refusal};

/// All that the blocks share. A worker keeps one, and with it the decompositions of X.
#[pyclass(frozen, module = "twolayer._native")]
pub struct BlockPlan {
    plan: tuning::BlockPlan,
    /// The fit of the sample.
    planned: ModelFile,
}

#[pymethods]
impl BlockPlan {
    #[new]
    fn new(plan: &[u8], model: &[u8]) -> PyResult<Self> {
        Ok(Self {
            plan: postcard::from_bytes(plan).map_err(refusal)?,
            planned: ModelFile::from_bytes(model).map_err(refusal)?,
        })
    }

    fn __getnewargs__(&self) -> PyResult<(Vec<u8>, Vec<u8>)> {
        Ok((encoded(&self.plan).map_err(refusal)?, self.planned.to_bytes().map_err(refusal)?))
    }

    /// From a sample of so many outputs.
    #[staticmethod]
    fn learn(py: Python<'_>, sample: &Job, n_outputs: usize) -> PyResult<Self> {
        sample.run((py, &Runner::SERIAL), |data, monitor| {
            let (plan, model, record) = sample.tuner.plan_blocks(data, n_outputs, monitor)?;
            Ok(Self { plan, planned: ModelFile { model, record } })
        })
    }

    /// The model of a block that comes after so many outputs.
    fn fit(&self, py: Python<'_>, block: &Job, first: usize) -> PyResult<Model> {
        block.run((py, &Runner::SERIAL), |data, monitor| {
            let (model, two_valued) =
                block.tuner.fit_block(&self.plan, &self.planned.model, data, monitor)?;
            let mut record = self.planned.record.clone();
            record.n_outputs = model.n_outputs();
            record.two_valued_outputs = two_valued.iter().map(|j| first + j + 1).collect();
            Ok(Model(ModelFile { model, record }))
        })
    }
}
