//! Fitting many rows, of which workers hold chunks.

use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::pybacked::PyBackedBytes;
use twolayer::faer::MatRef;
use twolayer::tuning::{ReducedRows, RowPlaces};
use twolayer::{Data, Folds, ModelFile, Resampling};

use super::encoded;
use crate::arrays::{Pairs, Rows, given_folds};
use crate::job::Settings;
use crate::model::Model;
use crate::stored::{Numbers, dense};
use crate::work::{Runner, refusal};

/// A number for each row.
type Labels<'py> = Bound<'py, PyArray1<u32>>;

/// Refuses weights that a fit to so many rows would refuse.
#[pyfunction]
pub fn check_weights(weights: Vec<f64>, n_rows: usize) -> PyResult<()> {
    let zeros = MatRef::from_repeated_ref(&0.0, n_rows, 1);
    let data = Data::new(zeros, zeros).and_then(|data| data.with_weights(weights.as_slice()));
    data.map(drop).map_err(refusal)
}

/// The fold that tests each of so many rows, any group of each, and any reason why the folds are
/// as they are.
#[pyfunction]
pub fn deal<'py>(
    py: Python<'py>,
    settings: &str,
    n_rows: usize,
    groups: Option<Vec<usize>>,
    pairs: Option<Pairs<'py>>,
) -> PyResult<(Labels<'py>, Option<Labels<'py>>, Option<String>)> {
    let given = pairs.map(|pairs| given_folds(n_rows, &pairs)).transpose()?;
    let (ids, groups, reason) = Runner::SERIAL.run(py, |_| {
        let tuner = Settings::parse(settings)?.0;
        let resampling = given.map_or(tuner.resampling, Resampling::given);
        let resampling = groups.iter().fold(resampling, Resampling::with_groups);
        let folds = resampling.folds(n_rows, tuner.seed)?;
        let refusal = "with many rows, twolayer.dask needs a cv that tests each row once, and trains on all others";
        let groups = folds.groups().map(|all| Vec::from_iter(all.iter().map(|&group| group as u32)));
        Ok((fold_of_each_row(&folds, n_rows).ok_or(refusal)?, groups, folds.reason().map(String::from)))
    })?;
    Ok((ids.into_pyarray(py), groups.map(|groups| groups.into_pyarray(py)), reason))
}

/// In the first repeat, if its folds test each row once and train on all others.
fn fold_of_each_row(folds: &Folds, n_rows: usize) -> Option<Vec<u32>> {
    let mut ids = vec![None; n_rows];
    for fold in 0..folds.per_repeat() {
        let tested = folds.test_rows(fold);
        let is_new = tested.iter().all(|&row| ids[row].replace(fold as u32).is_none());
        if !is_new || tested.len() + folds.training_rows(fold).len() != n_rows {
            return None;
        }
    }
    ids.into_iter().collect()
}

/// As `twolayer.dask._rows.Places` holds it.
#[derive(FromPyObject)]
pub struct Places<'py> {
    first: usize,
    total: usize,
    folds: PyReadonlyArray1<'py, u32>,
    groups: Option<PyReadonlyArray1<'py, u32>>,
    weights: Option<PyReadonlyArray1<'py, f64>>,
}

/// All that a fit needs of a chunk.
#[pyfunction]
pub fn reduce_rows(
    py: Python<'_>,
    x: Rows<'_>,
    y: Numbers<'_>,
    places: Places<'_>,
) -> PyResult<Vec<u8>> {
    let (x, y) = (x.inputs()?.x, dense(&y)?);
    let places = RowPlaces {
        first: places.first,
        total: places.total,
        folds: places.folds.as_slice()?,
        groups: places.groups.as_ref().map(|groups| groups.as_slice()).transpose()?,
        weights: places.weights.as_ref().map(|weights| weights.as_slice()).transpose()?,
    };
    Runner::SERIAL.run(py, |_| encoded(&ReducedRows::new(x, y, places)?))
}

/// All that a fit needs of some chunks, from their reductions in order.
#[pyfunction]
pub fn merge_rows(py: Python<'_>, parts: Vec<PyBackedBytes>) -> PyResult<Vec<u8>> {
    Runner::SERIAL.run(py, |_| {
        let parts = parts.iter().map(|part| postcard::from_bytes(part));
        encoded(&ReducedRows::merge(parts.collect::<Result<_, _>>()?))
    })
}

/// The model of all rows. `how` is the split, whether there were groups, and the reason for the folds.
#[pyfunction]
pub fn fit_rows(
    py: Python<'_>,
    settings: &str,
    reduced: &[u8],
    how: (String, bool, Option<String>),
    runner: Runner,
) -> PyResult<Model> {
    runner.run(py, |monitor| {
        let (tuner, schema) = Settings::parse(settings)?;
        let (model, mut record) =
            tuner.fit_reduced_rows(&postcard::from_bytes(reduced)?, schema, monitor)?;
        if let Some(validation) = &mut record.validation {
            (validation.split, validation.grouped, validation.reason) = how;
        }
        Ok(Model(ModelFile { model, record }))
    })
}
