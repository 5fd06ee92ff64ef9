use faer::{Mat, MatRef, Scale};
use rand::Rng;
use twolayer_linalg::{gaussian, multiply_add, product};

use crate::error::{check_matrix, check_size, check_variance};
use crate::{Covariance, DataError, InputLaw};

/// The signal β, input covariance Σx and noise variance σ² behind one data set.
#[derive(Debug, Clone)]
pub struct Truth {
    pub(crate) signal: Mat<f64>,
    pub(crate) covariance: Covariance,
    pub(crate) noise_variance: f64,
}

/// The two parts of the risk per output, averaged over the noise with X fixed.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct BiasVariance {
    /// The risk of the fit to noiseless outputs: Suzuki's B.
    pub bias: f64,
    /// The mean risk of the fit to the noise alone: the mean of Suzuki's V.
    pub variance: f64,
}

impl Truth {
    /// The truth of data from elsewhere. The signal is features by outputs.
    ///
    /// # Errors
    /// If the signal is not finite or does not match Σx, or σ² is negative.
    pub fn new(
        signal: Mat<f64>,
        covariance: Covariance,
        noise_variance: f64,
    ) -> Result<Self, DataError> {
        check_matrix("the signal", signal.as_ref(), (covariance.dimension(), signal.ncols()))?;
        Ok(Self { signal, covariance, noise_variance: check_variance(noise_variance)? })
    }

    /// β, features by outputs.
    pub fn signal(&self) -> MatRef<'_, f64> {
        self.signal.as_ref()
    }

    /// σ².
    pub fn noise_variance(&self) -> f64 {
        self.noise_variance
    }

    /// `E(bᵀx − βᵀx)²` over a fresh input x, for each output.
    ///
    /// # Errors
    /// If the coefficients are not finite or differ from β in shape.
    pub fn output_risks(&self, coefficients: MatRef<'_, f64>) -> Result<Vec<f64>, DataError> {
        check_matrix("the coefficients", coefficients, self.signal.shape())?;
        Ok(self.covariance.squared_norms((coefficients - &self.signal).as_ref()))
    }

    /// The risk summed over the outputs, as in Fukumizu.
    ///
    /// # Errors
    /// As [`Truth::output_risks`].
    pub fn total_risk(&self, coefficients: MatRef<'_, f64>) -> Result<f64, DataError> {
        Ok(self.output_risks(coefficients)?.iter().sum())
    }

    /// The risk averaged over the outputs, as in Suzuki.
    ///
    /// # Errors
    /// As [`Truth::total_risk`].
    pub fn risk_per_output(&self, coefficients: MatRef<'_, f64>) -> Result<f64, DataError> {
        Ok(self.total_risk(coefficients)? / self.signal.ncols() as f64)
    }

    /// Splits the risk of the linear estimator `B = smoother · Y` on the inputs `x`. The d × n
    /// smoother is what the estimator returns when Y is the identity.
    ///
    /// # Errors
    /// If `x` is not n × d or the smoother not d × n, or either is not finite.
    pub fn bias_variance(
        &self,
        x: MatRef<'_, f64>,
        smoother: MatRef<'_, f64>,
    ) -> Result<BiasVariance, DataError> {
        let (n, d) = (x.nrows(), self.signal.nrows());
        check_matrix("x", x, (n, d))?;
        check_matrix("the smoother", smoother, (d, n))?;
        let noiseless = product(smoother, product(x, self.signal()).as_ref());
        Ok(BiasVariance {
            bias: self.risk_per_output(noiseless.as_ref())?,
            variance: self.noise_variance
                * self.covariance.squared_norms(smoother).iter().sum::<f64>(),
        })
    }

    /// Draws further rows X and Y from this truth.
    ///
    /// # Errors
    /// If `n_samples` is zero.
    pub fn sample<R: Rng + ?Sized>(
        &self,
        n_samples: usize,
        law: InputLaw,
        rng: &mut R,
    ) -> Result<(Mat<f64>, Mat<f64>), DataError> {
        check_size("n_samples", n_samples as u64, 1, u64::MAX)?;
        let x = self.covariance.colour_rows(law.sample(n_samples, self.signal.nrows(), rng));
        let mut y = gaussian(n_samples, self.signal.ncols(), rng);
        y *= Scale(self.noise_variance.sqrt());
        multiply_add(y.as_mut(), x.as_ref(), self.signal(), 1.0);
        Ok((x, y))
    }
}
