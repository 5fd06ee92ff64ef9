//! The papers' half.

use pyo3::prelude::*;
use twolayer::Progress;
use twolayer::criterion::{Criterion, Design, Regularization};
use twolayer::data::{Spectrum, Truth};
use twolayer::egen::Errors;
use twolayer::files::check_memory;
use twolayer::learning_curve::Experiment;
use twolayer::risks::PredictedRisks;
use twolayer::rmt::statrs::distribution::{Continuous, ContinuousCDF};
use twolayer::rmt::{MarchenkoPastur, TracyWidom, Wishart};
use twolayer::simulation::{Simulation, TruthRecord};
use twolayer::theory::fukumizu::{self, Shape};
use twolayer::training::{Optimiser, Task, Training};

use crate::arrays::{Matrix, Output, output, view};
use crate::work::{Outcome, Runner, refusal};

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

/// A spectrum in the command's notation, or every value of it.
#[derive(FromPyObject)]
pub enum GivenSpectrum {
    Written(String),
    Values(Vec<f64>),
}

impl GivenSpectrum {
    fn read(self, name: &str) -> PyResult<Spectrum> {
        let spectrum = match self {
            Self::Written(text) => text.parse(),
            Self::Values(values) => Spectrum::explicit(values),
        };
        spectrum.map_err(|error| refusal(format!("{name}: {error}")))
    }
}

/// The true coefficients, any rotation, and the rest of the truth as JSON.
#[derive(FromPyObject)]
pub struct GivenTruth<'py>(Matrix<'py>, Option<Matrix<'py>>, String);

impl GivenTruth<'_> {
    fn read(&self) -> PyResult<Truth> {
        let Self(coefficients, rotation, record) = self;
        let record: TruthRecord = serde_json::from_str(record).map_err(refusal)?;
        let rotation = rotation.as_ref().map(view).transpose()?.map(|matrix| matrix.to_owned());
        record.truth(view(coefficients)?.to_owned(), rotation).map_err(refusal)
    }
}

/// The matrices by name, and the truth as JSON.
#[pyfunction]
pub fn simulate<'py>(
    py: Python<'py>,
    settings: &str,
    feature_spectrum: Option<GivenSpectrum>,
    signal_spectrum: Option<GivenSpectrum>,
) -> PyResult<(Vec<(&'static str, Output<'py>)>, String)> {
    let simulation = Simulation {
        feature_spectrum: feature_spectrum.map(|it| it.read("feature_spectrum")).transpose()?,
        signal_spectrum: signal_spectrum.map(|it| it.read("signal_spectrum")).transpose()?,
        ..serde_json::from_str(settings).map_err(refusal)?
    };
    let drawn = Runner::SERIAL.run(py, |_| {
        let shape = simulation.shape()?;
        check_memory(
            2.0 * Simulation::memory_needed(shape) + simulation.memory_to_rotate(shape[1]),
        )?;
        Ok(simulation.draw()?)
    })?;
    let rotation = drawn.rotation.map(|matrix| ("rotation", matrix));
    let matrices = drawn.matrices.into_iter().chain(rotation);
    let arrays = matrices.map(|(name, matrix)| (name, output(py, matrix.as_ref())));
    Ok((arrays.collect(), drawn.truth.to_string()))
}

/// The risk per output of these coefficients.
#[pyfunction]
pub fn true_risk(truth: GivenTruth<'_>, coefficients: Matrix<'_>) -> PyResult<f64> {
    truth.read()?.risk_per_output(view(&coefficients)?).map_err(refusal)
}

/// The risks and bounds as JSON.
#[pyfunction]
pub fn predicted_risks(
    py: Python<'_>,
    feature_spectrum: GivenSpectrum,
    signal_spectrum: GivenSpectrum,
    samples: usize,
    noise_variance: f64,
    dof_weight: Option<f64>,
) -> PyResult<String> {
    let features = feature_spectrum.read("feature_spectrum")?;
    let signal = signal_spectrum.read("signal_spectrum")?;
    Runner::SERIAL.run(py, |_| {
        let risks = PredictedRisks::new(&features, &signal, samples, noise_variance, dof_weight)?;
        Ok(serde_json::to_string(&risks)?)
    })
}

/// λ and its multiplicity.
#[pyfunction]
pub fn learning_coefficient(
    inputs: usize,
    outputs: usize,
    hidden: usize,
    true_rank: usize,
) -> PyResult<(f64, usize)> {
    let found =
        fukumizu::learning_coefficient(inputs, outputs, hidden, true_rank).map_err(refusal)?;
    Ok((found.value, found.multiplicity))
}

/// The curve as JSON, and any warning.
#[pyfunction]
pub fn learning_curve(
    py: Python<'_>,
    settings: &str,
    runner: Runner,
) -> PyResult<(String, Option<String>)> {
    runner.run(py, |monitor| {
        let experiment: Experiment = serde_json::from_str(settings)?;
        check_memory(experiment.memory_needed(rayon::current_num_threads()))?;
        let curve = experiment.run(&|| monitor(Progress::default()))?;
        Ok((serde_json::to_string(&curve)?, curve.warning()))
    })
}

/// The data of a training, as `twolayer._training.Task` holds them.
#[derive(FromPyObject)]
pub struct GivenTask<'py> {
    x: Matrix<'py>,
    y: Matrix<'py>,
    start: Option<Matrix<'py>>,
    held_out: Option<(Matrix<'py>, Matrix<'py>)>,
    truth: Option<GivenTruth<'py>>,
    keeps_path: Option<bool>,
    keeps_first_layer: Option<bool>,
}

/// The record as JSON, the coefficients, the first layer, the path's columns, and any notes.
type TrainedParts<'py> =
    (String, Output<'py>, Option<Output<'py>>, Vec<(&'static str, Vec<f64>)>, Vec<String>);

#[pyfunction]
pub fn train<'py>(
    py: Python<'py>,
    settings: &str,
    inverse_temperature: Option<f64>,
    given: GivenTask<'_>,
    runner: Runner,
) -> PyResult<TrainedParts<'py>> {
    let training =
        Training { inverse_temperature, ..serde_json::from_str(settings).map_err(refusal)? };
    let truth = given.truth.as_ref().map(GivenTruth::read).transpose()?;
    let has_layer = matches!(training.optimiser, Optimiser::Langevin | Optimiser::Descent);
    let task = Task {
        x: view(&given.x)?,
        y: view(&given.y)?,
        start: given.start.as_ref().map(view).transpose()?,
        held_out: match &given.held_out {
            Some((x, y)) => Some((view(x)?, view(y)?)),
            None => None,
        },
        truth: truth.as_ref(),
        keeps_path: given.keeps_path.unwrap_or(has_layer),
        keeps_first_layer: given.keeps_first_layer.unwrap_or(has_layer),
    };
    let trained = runner.run(py, |monitor| {
        check_memory(training.memory_needed(&task))?;
        Ok(training.run(&task, &mut |_| monitor(Progress::default()))?)
    })?;
    Ok((
        trained.record.to_string(),
        output(py, trained.model.coefficients()),
        trained.first_layer.map(|layer| output(py, layer.as_ref())),
        trained.path,
        trained.notes,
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
