use faer::{Mat, MatRef, Scale};
use rand::Rng;
use twolayer_linalg::{gaussian, multiply_add, product};

use crate::error::{check_matrix, check_size};
use crate::{Covariance, DataError, InputLaw, MAX_SAMPLED_DIMENSION, Spectrum, Truth};

/// Where the true coefficients, features by outputs, come from.
#[derive(Debug, Clone)]
pub enum Signal {
    /// Each column is drawn afresh from N(0, Σβ), as in Suzuki.
    Random {
        /// Σβ.
        covariance: Covariance,
        /// m.
        n_outputs: usize,
    },
    /// One fixed map, as in Fukumizu.
    Fixed(Mat<f64>),
}

/// A distribution of data sets: `Y = Xβ + noise`, with Gaussian noise.
#[derive(Debug, Clone)]
pub struct Problem {
    /// n.
    pub n_samples: usize,
    /// Σx.
    pub covariance: Covariance,
    /// The law of the inputs' independent coordinates.
    pub law: InputLaw,
    /// β.
    pub signal: Signal,
    /// σ².
    pub noise_variance: f64,
}

/// One data set, with the truth behind it.
#[derive(Debug, Clone)]
pub struct Sample {
    /// The inputs, samples by features.
    pub x: Mat<f64>,
    /// The outputs, samples by outputs.
    pub y: Mat<f64>,
    /// What generated them.
    pub truth: Truth,
}

/// Fukumizu's targets: the L × M map with `strength` in its first `rank` diagonal entries. Rank 0
/// is the zero target, and rank H with strength 1 the regular one.
///
/// # Errors
/// If the rank exceeds min(L, M).
pub fn diagonal_target(
    n_features: usize,
    n_outputs: usize,
    rank: usize,
    strength: f64,
) -> Result<Mat<f64>, DataError> {
    check_size("the rank", rank as u64, 0, n_features.min(n_outputs) as u64)?;
    Ok(Mat::from_fn(n_features, n_outputs, |i, j| if i == j && i < rank { strength } else { 0.0 }))
}

impl Problem {
    /// Gaussian inputs and a random signal, both with diagonal covariance, and σ² = 1.
    ///
    /// # Errors
    /// If a spectrum is too long to sample.
    pub fn from_spectra(
        n_samples: usize,
        n_outputs: usize,
        feature_spectrum: &Spectrum,
        signal_spectrum: &Spectrum,
    ) -> Result<Self, DataError> {
        Ok(Self {
            n_samples,
            covariance: Covariance::diagonal(feature_spectrum)?,
            law: InputLaw::Gaussian,
            signal: Signal::Random {
                covariance: Covariance::diagonal(signal_spectrum)?,
                n_outputs,
            },
            noise_variance: 1.0,
        })
    }

    /// Suzuki's experiment (section 5): `Σx = diag(1/i)`, `Σβ = diag(i^(−decay))` and σ² = 1.
    ///
    /// # Errors
    /// If there are no features, or the decay makes a variance overflow.
    pub fn suzuki(
        n_samples: usize,
        n_features: usize,
        n_outputs: usize,
        decay: f64,
    ) -> Result<Self, DataError> {
        let features = Spectrum::power_law(n_features, 1.0)?;
        Self::from_spectra(
            n_samples,
            n_outputs,
            &features,
            &Spectrum::power_law(n_features, decay)?,
        )
    }

    /// Fukumizu's experiments: inputs uniform on [−1, 1] and σ = 0.1.
    ///
    /// # Errors
    /// If the target has no rows.
    pub fn fukumizu(n_samples: usize, target: Mat<f64>) -> Result<Self, DataError> {
        Ok(Self {
            n_samples,
            covariance: Covariance::diagonal(&Spectrum::constant(target.nrows(), 1.0 / 3.0)?)?,
            law: InputLaw::Uniform,
            signal: Signal::Fixed(target),
            noise_variance: 0.01,
        })
    }

    /// The same problem in other coordinates: x becomes Qx and β becomes Qβ. A seed gives the same
    /// Y as before, so only an estimator that relies on the inputs' own axes can tell.
    ///
    /// # Errors
    /// If Q is not an orthogonal d × d matrix, or the signal does not match Σx.
    pub fn rotated(&self, rotation: MatRef<'_, f64>) -> Result<Self, DataError> {
        let covariance = self.covariance.rotated(rotation)?;
        let signal = match &self.signal {
            Signal::Random { covariance, n_outputs } => {
                Signal::Random { covariance: covariance.rotated(rotation)?, n_outputs: *n_outputs }
            }
            Signal::Fixed(target) => {
                check_matrix("the signal", target.as_ref(), (rotation.ncols(), target.ncols()))?;
                Signal::Fixed(product(rotation, target.as_ref()))
            }
        };
        Ok(Self { covariance, signal, ..*self })
    }

    /// Draws a data set.
    ///
    /// # Errors
    /// If a size is zero, the signal does not match Σx, or σ² is negative.
    pub fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> Result<Sample, DataError> {
        let truth = self.sample_truth(rng)?;
        truth.sample(self.n_samples, self.law, rng).map(|(x, y)| Sample { x, y, truth })
    }

    /// Draws d rows whose `XᵀX/d` and `XᵀY/d` have exactly the joint law of a data set's `XᵀX/n`
    /// and `XᵀY/n`. An estimator without intercept that uses only these moments cannot tell the
    /// difference, and no n × m matrix is drawn.
    ///
    /// # Errors
    /// As [`Problem::sample`], or if n < d.
    pub fn sample_compressed<R: Rng + ?Sized>(&self, rng: &mut R) -> Result<Sample, DataError> {
        let (n, d) = (self.n_samples, self.covariance.dimension());
        check_size("n_samples", n as u64, d as u64, u64::MAX)?;
        let truth = self.sample_truth(rng)?;
        let shrink = (d as f64 / n as f64).sqrt();
        let x = self.covariance.colour_rows(self.law.sample_gram_root(n, d, rng)? * Scale(shrink));
        let mut y =
            gaussian(d, truth.signal.ncols(), rng) * Scale(shrink * self.noise_variance.sqrt());
        multiply_add(y.as_mut(), x.as_ref(), truth.signal(), 1.0);
        Ok(Sample { x, y, truth })
    }

    fn sample_truth<R: Rng + ?Sized>(&self, rng: &mut R) -> Result<Truth, DataError> {
        let signal = match &self.signal {
            Signal::Fixed(target) => target.clone(),
            Signal::Random { covariance, n_outputs } => {
                covariance.colour(gaussian(covariance.dimension(), *n_outputs, rng))
            }
        };
        check_size("n_outputs", signal.ncols() as u64, 1, MAX_SAMPLED_DIMENSION)?;
        Truth::new(signal, self.covariance.clone(), self.noise_variance)
    }
}
