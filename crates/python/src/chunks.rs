//! Fitting many rows, of which workers hold chunks.

use numpy::{IntoPyArray, PyArray1};
use pyo3::prelude::*;
use twolayer::faer::MatRef;
use twolayer::linalg::select_rows;
use twolayer::{Data, Folds, ModelFile, Resampling, Summary};

use crate::arrays::{Matrix, Pairs, given_folds, view};
use crate::job::Settings;
use crate::model::Model;
use crate::work::{Outcome, Runner, refusal};

/// Refuses weights that a fit to so many rows would refuse.
#[pyfunction]
pub fn check_weights(weights: Vec<f64>, n_rows: usize) -> PyResult<()> {
    let zeros = MatRef::from_repeated_ref(&0.0, n_rows, 1);
    let data = Data::new(zeros, zeros).and_then(|data| data.with_weights(weights.as_slice()));
    data.map(drop).map_err(refusal)
}

/// The fold that tests each of so many rows, and any reason why the folds are as they are.
#[pyfunction]
pub fn deal<'py>(
    py: Python<'py>,
    settings: &str,
    n_rows: usize,
    groups: Option<Vec<usize>>,
    pairs: Option<Pairs<'py>>,
) -> PyResult<(Bound<'py, PyArray1<u32>>, Option<String>)> {
    let given = pairs.map(|pairs| given_folds(n_rows, &pairs)).transpose()?;
    let (ids, reason) = Runner::SERIAL.run(py, |_| {
        let tuner = Settings::parse(settings)?.0;
        let resampling = given.map_or(tuner.resampling, Resampling::given);
        let resampling = groups.iter().fold(resampling, Resampling::with_groups);
        let folds = resampling.folds(n_rows, tuner.seed)?;
        let refusal = "with many rows, twolayer.dask needs a cv that tests each row once, and trains on all others";
        Ok((fold_of_each_row(&folds, n_rows).ok_or(refusal)?, folds.reason().map(String::from)))
    })?;
    Ok((ids.into_pyarray(py), reason))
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
