//! The papers' half.

use pyo3::prelude::*;
use twolayer::criterion::{Criterion, Design, Regularization};
use twolayer::egen::Errors;
use twolayer::files::check_memory;
use twolayer::rmt::statrs::distribution::{Continuous, ContinuousCDF};
use twolayer::rmt::{MarchenkoPastur, TracyWidom, Wishart};
use twolayer::simulation::Simulation;
use twolayer::theory::fukumizu::Shape;

use crate::arrays::{Matrix, Output, output, view};
use crate::work::{Outcome, Runner};

/// The errors as JSON, and any notes.
#[pyfunction]
pub fn egen(
    py: Python<'_>,
    sizes: [usize; 4],
    true_rank: usize,
    noise_sd: f64,
) -> PyResult<(String, Vec<String>)> {
    Runner::SERIAL.run(py, |_| {
        if !(0.0..=1e100).contains(&noise_sd) {
            return Err(format!("noise_sd is {noise_sd:?}; it must be from 0 to 1e100").into());
        }
        let [n_features, n_outputs, n_hidden, n_samples] = sizes;
        let errors = Errors::new(Shape { n_samples, n_features, n_outputs, n_hidden }, true_rank)?;
        let notes = errors.notes.iter().cloned().chain(errors.too_few_samples(n_samples));
        Ok((errors.json(noise_sd * noise_sd).to_string(), notes.collect()))
    })
}

/// The matrices by name, and the truth as JSON.
#[pyfunction]
pub fn simulate<'py>(
    py: Python<'py>,
    settings: &str,
) -> PyResult<([(&'static str, Output<'py>); 5], String)> {
    let drawn = Runner::SERIAL.run(py, |_| {
        let simulation: Simulation = serde_json::from_str(settings)?;
        check_memory(2.0 * Simulation::memory_needed(simulation.shape()?))?;
        Ok(simulation.draw()?)
    })?;
    Ok((
        drawn.matrices.map(|(name, matrix)| (name, output(py, matrix.as_ref()))),
        drawn.truth.to_string(),
    ))
}

/// R(W), and its gradient.
#[pyfunction]
pub fn criterion<'py>(
    py: Python<'py>,
    matrices: (Matrix<'_>, Matrix<'_>, Matrix<'_>),
    penalty: f64,
    dof_weight: f64,
) -> PyResult<(f64, Output<'py>)> {
    let (w, x, y) = matrices;
    let (w, x, y) = (view(&w)?, view(&x)?, view(&y)?);
    let (value, gradient) = Runner::SERIAL.run(py, |_| {
        Ok(Criterion::new(&Design::new(x)?, y, Regularization { penalty, dof_weight })?
            .value_and_gradient(w)?)
    })?;
    Ok((value, output(py, gradient.as_ref())))
}

#[pyfunction]
pub fn wishart_eigenvalue_means(py: Python<'_>, rows: usize, columns: usize) -> PyResult<Vec<f64>> {
    Runner::SERIAL.run(py, |_| Ok(Wishart::new(rows, columns)?.eigenvalue_means()?))
}

/// A function of a law, at each point.
#[pyfunction]
pub fn law(
    py: Python<'_>,
    which: (String, String),
    parameters: Vec<f64>,
    points: Vec<f64>,
) -> PyResult<Vec<f64>> {
    let (name, function) = which;
    Runner::SERIAL.run(py, |_| {
        let each = |f: &dyn Fn(f64) -> Outcome<f64>| {
            points
                .iter()
                .map(|&at| if at.is_nan() { Err("a point is NaN".into()) } else { f(at) })
                .collect()
        };
        macro_rules! shared {
            ($law:expr) => {{
                let law = $law;
                each(&|at| Ok(if function == "cdf" { law.cdf(at) } else { law.quantile(at)? }))
            }};
        }
        match (name.as_str(), parameters.as_slice()) {
            ("MarchenkoPastur", &[ratio]) if function == "pdf" => {
                let law = MarchenkoPastur::new(ratio)?;
                each(&|at| Ok(law.pdf(at)))
            }
            ("MarchenkoPastur", &[ratio]) => shared!(MarchenkoPastur::new(ratio)?),
            ("LargestEigenvalue", &[rows, columns]) => {
                shared!(Wishart::new(rows as usize, columns as usize)?.largest_eigenvalue()?)
            }
            _ => shared!(TracyWidom),
        }
    })
}
