//! The papers' problems by name, or with spectra of one's own.

use faer::Mat;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use twolayer_data::{
    Covariance, DataError, Example, Problem, Spectrum, Truth, diagonal_target, stream,
};
use twolayer_linalg::random_orthogonal;
use twolayer_theory::TheoryError;
use twolayer_theory::suzuki::{Spectra, bayes_risk};

/// One of the papers' problems.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "cli", derive(clap::ValueEnum))]
#[serde(rename_all = "lowercase")]
pub enum Setting {
    /// Suzuki's experiment: Σx = diag(1/i), Σβ = diag(i^−a)
    #[default]
    #[cfg_attr(feature = "cli", value(alias = "suzuki"))]
    Paper,
    /// Suzuki's Example 1: Σx decays slowly
    #[cfg_attr(feature = "cli", value(name = "example-1", alias = "example1"))]
    #[serde(rename = "example-1")]
    Example1,
    /// Suzuki's Example 2: the signal lies where Σx is weakest
    #[cfg_attr(feature = "cli", value(name = "example-2", alias = "example2"))]
    #[serde(rename = "example-2")]
    Example2,
    /// Suzuki's Example 3: a flat tail of n³ inputs
    #[cfg_attr(feature = "cli", value(name = "example-3", alias = "example3"))]
    #[serde(rename = "example-3")]
    Example3,
    /// Suzuki's Example 4: the signal grows with n
    #[cfg_attr(feature = "cli", value(name = "example-4", alias = "example4"))]
    #[serde(rename = "example-4")]
    Example4,
    /// Fukumizu's experiments: uniform inputs, a fixed map of low rank, σ = 0.1
    Fukumizu,
}

/// A problem to draw. What is left out has the paper's value.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
pub struct Simulation {
    /// The problem.
    pub setting: Setting,
    /// n, d and m. The examples set d themselves.
    pub sizes: [Option<usize>; 3],
    /// a, for Suzuki's experiment.
    pub decay: Option<f64>,
    /// The rank of the true map, for Fukumizu's.
    pub true_rank: Option<usize>,
    /// The eigenvalues of Σx, in place of 1/i in Suzuki's experiment. They set d.
    #[serde(skip)]
    pub feature_spectrum: Option<Spectrum>,
    /// The eigenvalues of Σβ, in place of i^−a in Suzuki's experiment. They set d.
    #[serde(skip)]
    pub signal_spectrum: Option<Spectrum>,
    /// σ².
    pub noise_variance: Option<f64>,
    /// Whether to turn the inputs by a random rotation, so that Σx and Σβ are not diagonal.
    #[serde(default)]
    pub rotate: bool,
    /// The seed of the draw.
    pub seed: u64,
}

/// A draw, with as many fresh rows.
#[derive(Debug, Clone)]
pub struct Simulated {
    /// `x`, `y`, `x_new`, `y_new` and the true `coefficients`, by name.
    pub matrices: [(&'static str, Mat<f64>); 5],
    /// If the inputs were turned: the eigenvectors of Σx and Σβ, one in each column.
    pub rotation: Option<Mat<f64>>,
    /// The settings, the variances and the predicted Bayes risk.
    pub truth: Value,
}

/// Why a problem cannot be drawn.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum SimulationError {
    /// An option does not go with the setting.
    #[error("{0}")]
    Option(String),
    /// A size or a spectrum is impossible.
    #[error(transparent)]
    Data(#[from] DataError),
    /// The risk cannot be predicted.
    #[error(transparent)]
    Theory(#[from] TheoryError),
}

impl Simulation {
    fn example(&self) -> Option<Example> {
        match self.setting {
            Setting::Example1 => Some(Example::SlowDecay),
            Setting::Example2 => Some(Example::Misaligned),
            Setting::Example3 => Some(Example::HeavyTail),
            Setting::Example4 => Some(Example::LargeOutputs),
            Setting::Paper | Setting::Fukumizu => None,
        }
    }

    fn own_spectra(&self) -> impl Iterator<Item = &Spectrum> {
        self.feature_spectrum.iter().chain(&self.signal_spectrum)
    }

    /// n, d and m.
    ///
    /// # Errors
    /// If an option does not go with the setting.
    pub fn shape(&self) -> Result<[usize; 3], SimulationError> {
        let refuse = |why: String| Err(SimulationError::Option(why));
        let usual = match self.setting {
            _ if self.decay.is_some() && self.setting != Setting::Paper => {
                return refuse("a decay is only for the setting \"paper\"".into());
            }
            _ if self.true_rank.is_some() && self.setting != Setting::Fukumizu => {
                return refuse("a true rank is only for the setting \"fukumizu\"".into());
            }
            _ if self.own_spectra().count() > 0 && self.setting != Setting::Paper => {
                return refuse("spectra of your own are only for the setting \"paper\"".into());
            }
            _ if self.decay.is_some() && self.signal_spectrum.is_some() => {
                return refuse("give a decay or a signal spectrum, and not both".into());
            }
            Setting::Fukumizu => [1000, 20, 10],
            Setting::Example3 => [20, 0, 1000],
            _ => [500, 1000, 1000],
        };
        let [n, d, m] = [0, 1, 2].map(|k| self.sizes[k].unwrap_or(usual[k]));
        let mut lengths = self.own_spectra().map(|spectrum| spectrum.dimension() as usize);
        if let Some(length) = lengths.next() {
            return match lengths.chain(self.sizes[1]).find(|&other| other != length) {
                None => Ok([n, length, m]),
                Some(other) => refuse(format!(
                    "the spectra and the number of features disagree: {length} against {other}"
                )),
            };
        }
        let Some(example) = self.example() else { return Ok([n, d, m]) };
        let dimension = example.spectra(n)?.0.dimension() as usize;
        match self.sizes[1].is_none() || d == dimension {
            true => Ok([n, dimension, m]),
            false => refuse(format!(
                "this example has {dimension} features at {n} samples; leave out the number of features"
            )),
        }
    }

    /// About how many bytes a draw of this shape needs.
    pub fn memory_needed(shape: [usize; 3]) -> f64 {
        let [n, d, m] = shape.map(|size| size as f64);
        8.0 * (2.0 * n * (d + m) + (m + 20.0) * d)
    }

    /// About how many bytes a rotation adds to that, if there is one.
    pub fn memory_to_rotate(&self, n_features: usize) -> f64 {
        if self.rotate { 48.0 * (n_features as f64).powi(2) } else { 0.0 }
    }

    /// Draws the problem.
    ///
    /// # Errors
    /// As [`Simulation::shape`], or if a size is impossible.
    pub fn draw(&self) -> Result<Simulated, SimulationError> {
        let [n, d, m] = self.shape()?;
        let own_or_power_law = |given: &Option<Spectrum>, decay| {
            given.clone().map_or_else(|| Spectrum::power_law(d, decay), Ok)
        };
        let spectra = match (self.setting, self.example()) {
            (_, Some(example)) => Some(example.spectra(n)?),
            (Setting::Paper, _) => Some((
                own_or_power_law(&self.feature_spectrum, 1.0)?,
                own_or_power_law(&self.signal_spectrum, self.decay.unwrap_or(2.0))?,
            )),
            _ => None,
        };
        let mut problem = match &spectra {
            Some((features, signal)) => Problem::from_spectra(n, m, features, signal)?,
            None => Problem::fukumizu(n, diagonal_target(d, m, self.true_rank.unwrap_or(1), 1.0)?)?,
        };
        problem.noise_variance = self.noise_variance.unwrap_or(problem.noise_variance);
        let rotation = self.rotate.then(|| random_orthogonal(d, &mut stream(self.seed, 2)));
        if let Some(rotation) = &rotation {
            problem = problem.rotated(rotation.as_ref())?;
        }
        let sample = problem.sample(&mut stream(self.seed, 0))?;
        let (x_new, y_new) = sample.truth.sample(n, problem.law, &mut stream(self.seed, 1))?;
        let mut truth = json!({
            "setting": self.setting,
            "seed": self.seed,
            "n_samples": n,
            "n_features": d,
            "n_outputs": m,
            "noise_variance": problem.noise_variance,
            "rotated": self.rotate,
            "feature_variances": problem.covariance.eigenvalues(),
        });
        if let Some((features, signal)) = &spectra {
            truth["signal_variances"] = json!(signal.values()?);
            let risk = bayes_risk(
                &Spectra::new(features.runs(), signal.runs())?,
                n,
                problem.noise_variance,
            )?;
            truth["predicted_bayes_risk"] = json!(risk);
        }
        let coefficients = sample.truth.signal().to_owned();
        let matrices = [
            ("x", sample.x),
            ("y", sample.y),
            ("x_new", x_new),
            ("y_new", y_new),
            ("coefficients", coefficients),
        ];
        Ok(Simulated { matrices, rotation, truth })
    }
}

/// What `truth.json` says of the inputs and the noise.
#[derive(Debug, Clone, PartialEq, Deserialize)]
pub struct TruthRecord {
    /// The eigenvalues of Σx.
    pub feature_variances: Vec<f64>,
    /// σ².
    pub noise_variance: f64,
    /// Whether a rotation goes with it.
    #[serde(default)]
    pub rotated: bool,
}

impl TruthRecord {
    /// The truth with these coefficients, which can score any others.
    ///
    /// # Errors
    /// If the parts do not fit together.
    pub fn truth(
        &self,
        coefficients: Mat<f64>,
        rotation: Option<Mat<f64>>,
    ) -> Result<Truth, DataError> {
        let spectrum = Spectrum::explicit(self.feature_variances.iter().copied())?;
        let covariance = match rotation {
            Some(basis) => Covariance::in_basis(&spectrum, basis)?,
            None => Covariance::diagonal(&spectrum)?,
        };
        Truth::new(coefficients, covariance, self.noise_variance)
    }
}
