//! Fitting many inputs, of which workers hold blocks.

use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use twolayer::faer::MatRef;
use twolayer::tuning::{self, Columns, ReducedColumns};
use twolayer::{Data, ModelFile, Resampling, Tuner};

use super::encoded;
use crate::arrays::{Matrix, Output, Pairs, Rows, given_folds, output, view};
use crate::job::Settings;
use crate::model::Model;
use crate::stored::{Numbers, dense};
use crate::work::{Outcome, Runner, check_room};

/// A task holds about so many square matrices of the rows' side, and the fit so many.
const SQUARES_OF_TASK: f64 = 4.0;
const SQUARES_OF_FIT: f64 = 14.0;

/// As `twolayer.dask._problem.Problem` holds it.
#[derive(FromPyObject)]
pub struct Problem<'py> {
    settings: String,
    weights: Option<Vec<f64>>,
    groups: Option<Vec<usize>>,
    pairs: Option<Pairs<'py>>,
    as_given: bool,
}

/// As `twolayer.dask._inputs.Block` holds it.
#[derive(FromPyObject)]
pub struct Block<'py> {
    rows: Rows<'py>,
    first: usize,
    names: Option<Vec<String>>,
    covariates: Matrix<'py>,
}

fn bytes_of_squares(count: f64, n_rows: usize) -> f64 {
    8.0 * count * (n_rows as f64).powi(2)
}

impl Block<'_> {
    fn run(
        &self,
        py: Python<'_>,
        problem: &Problem<'_>,
        work: impl FnOnce(&Tuner, &Columns<'_>) -> Outcome<Vec<u8>> + Send,
    ) -> PyResult<Vec<u8>> {
        let (x, covariate_values) = (self.rows.inputs()?.x, view(&self.covariates)?);
        let Problem { settings, weights, as_given, .. } = problem;
        let Self { first, names, .. } = self;
        Runner::SERIAL.run(py, |_| {
            let (tuner, schema) = Settings::parse(settings)?;
            check_room(bytes_of_squares(SQUARES_OF_TASK, x.nrows()))?;
            let columns = Columns {
                x,
                first: *first,
                names: names.as_deref(),
                covariates: &schema.covariates,
                covariate_values,
                weights: weights.as_deref(),
                is_as_given: *as_given,
            };
            work(&tuner, &columns)
        })
    }
}

/// Refuses what a fit to many inputs cannot honour.
#[pyfunction]
pub fn check_for_columns(py: Python<'_>, settings: &str) -> PyResult<()> {
    Runner::SERIAL.run(py, |_| {
        let (tuner, schema) = Settings::parse(settings)?;
        Ok(tuner.check_for_columns(&schema)?)
    })
}

/// All that a fit needs of a block.
#[pyfunction]
pub fn reduce_columns(py: Python<'_>, problem: Problem<'_>, block: Block<'_>) -> PyResult<Vec<u8>> {
    block.run(py, &problem, |tuner, columns| encoded(&tuner.reduce_columns(columns)?))
}

/// All that a fit needs of some blocks, from their reductions in order.
#[pyfunction]
pub fn merge_columns(py: Python<'_>, parts: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    Runner::SERIAL.run(py, |_| {
        let (first, later) = parts.split_first().ok_or("there is nothing to merge")?;
        let mut all: ReducedColumns = postcard::from_bytes(first)?;
        for part in later {
            all = all.followed_by(postcard::from_bytes(part)?);
        }
        encoded(&all)
    })
}

/// A block's part of the model.
#[pyfunction]
pub fn fit_columns(
    py: Python<'_>,
    problem: Problem<'_>,
    block: Block<'_>,
    duals: &[u8],
) -> PyResult<Vec<u8>> {
    block.run(py, &problem, |tuner, columns| {
        encoded(&tuner.fit_columns(columns, &postcard::from_bytes(duals)?)?)
    })
}

/// A fit that still lacks the workers' parts.
#[pyclass(frozen)]
pub struct DualFit(tuning::DualFit);

#[pymethods]
impl DualFit {
    #[new]
    fn new(
        py: Python<'_>,
        problem: Problem<'_>,
        reduced: &[u8],
        covariates: Matrix<'_>,
        y: Numbers<'_>,
        runner: Runner,
    ) -> PyResult<Self> {
        let (covariates, y) = (view(&covariates)?, dense(&y)?);
        let Problem { settings, weights, groups, pairs, as_given } = problem;
        let given = pairs.map(|pairs| given_folds(y.nrows(), &pairs)).transpose()?;
        runner.run(py, |monitor| {
            check_room(bytes_of_squares(SQUARES_OF_FIT, y.nrows()))?;
            let (mut tuner, schema) = Settings::parse(&settings)?;
            let resampling = given.map_or(tuner.resampling, Resampling::given);
            tuner.resampling = groups.iter().fold(resampling, Resampling::with_groups);
            let rest = Data::new(MatRef::from_repeated_ref(&0.0, y.nrows(), 1), y)?
                .with_weights(weights.as_deref())?
                .taken_as_given(as_given);
            let reduced = postcard::from_bytes(reduced)?;
            Ok(Self(tuner.fit_reduced_columns(reduced, covariates, &rest, schema, monitor)?))
        })
    }

    /// What `fit_columns` needs.
    fn duals(&self, py: Python<'_>) -> PyResult<Vec<u8>> {
        Runner::SERIAL.run(py, |_| encoded(self.0.duals()))
    }

    /// The model and the held-out predictions, from the parts of all blocks in order.
    fn finish<'py>(
        &self,
        py: Python<'py>,
        parts: Vec<PyBackedBytes>,
        runner: Runner,
    ) -> PyResult<(Model, Option<Output<'py>>)> {
        let (model, record) = runner.run(py, |_| {
            let parts = parts.into_iter().map(|part| postcard::from_bytes(&part));
            Ok(self.0.finish(&parts.collect::<Result<Vec<_>, _>>()?)?)
        })?;
        let held_out = self.0.held_out().map(|held_out| output(py, held_out));
        Ok((Model(ModelFile { model, record }), held_out))
    }
}
