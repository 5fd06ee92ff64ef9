//! One trial of Suzuki's setting: Σx and Σβ diagonal, and many outputs.

use std::ops::ControlFlow;

use anyhow::Result;
use faer::{Mat, MatRef, Scale};
use twolayer_data::{InputLaw, Problem, Sample, Signal, Spectrum};
use twolayer_estimators::{
    Bayes, Design, Estimator, LangevinTrained, LinearModel, Regularization, Ridge, TwoLayerRidge,
};
use twolayer_linalg::{
    Cholesky, Stream, column_dots, copy, gaussian, gram, product, scale_columns, scale_rows,
};
use twolayer_theory::suzuki::{Risk, Spectra};

use crate::estimate::Estimate;
use crate::other_trainings::HeldOut;

/// The penalties among which the paper tunes ridge.
const RIDGE_GRID: [f64; 6] = [1.0, 0.5, 0.1, 0.01, 0.001, 0.0001];

/// A distribution of data sets, in the forms that simulation and theory each need.
#[derive(Debug, Clone)]
pub(crate) struct Setting {
    pub(crate) problem: Problem,
    pub(crate) spectra: Spectra,
    /// λᵢ.
    pub(crate) features: Vec<f64>,
    /// σᵢ².
    pub(crate) signal: Vec<f64>,
}

impl Setting {
    pub(crate) fn new(
        n: usize,
        m: usize,
        (features, signal): (Spectrum, Spectrum),
    ) -> Result<Self> {
        Ok(Self {
            problem: Problem::from_spectra(n, m, &features, &signal)?,
            spectra: Spectra::new(features.runs(), signal.runs())?,
            features: features.values()?,
            signal: signal.values()?,
        })
    }

    /// The paper's experiment, with its proportions d = m = 2n.
    pub(crate) fn paper(n: usize, decay: f64) -> Result<Self> {
        Self::new(n, 2 * n, (Spectrum::power_law(2 * n, 1.0)?, Spectrum::power_law(2 * n, decay)?))
    }

    pub(crate) fn with_law(mut self, law: InputLaw) -> Self {
        self.problem.law = law;
        self
    }

    pub(crate) fn with_noise(mut self, noise_variance: f64) -> Self {
        self.problem.noise_variance = noise_variance;
        self
    }

    /// Σx and Σβ.
    pub(crate) fn covariances(&self) -> [Mat<f64>; 2] {
        [diagonal(&self.features), diagonal(&self.signal)]
    }

    pub(crate) fn bayes(&self) -> Result<Bayes> {
        Ok(Bayes::new(diagonal(&self.signal).as_ref(), self.problem.noise_variance)?)
    }

    /// Theorem 2's first layer.
    pub(crate) fn oracle(&self, regularization: Regularization) -> Result<TwoLayerRidge> {
        let covariance = diagonal(&self.signal);
        Ok(TwoLayerRidge::oracle(covariance.as_ref(), self.problem.n_samples, regularization)?)
    }

    pub(crate) fn draw(&self, rng: &mut Stream) -> Result<Draw> {
        Draw::new(self.problem.sample(rng)?)
    }

    /// X alone.
    pub(crate) fn inputs(&self, rng: &mut Stream) -> Result<Mat<f64>> {
        let signal = Signal::Fixed(Mat::zeros(self.features.len(), 1));
        Ok(Problem { signal, ..self.problem.clone() }.sample(rng)?.x)
    }

    /// Outputs whose `YYᵀ/m` is its mean over signal and noise, `XΣβXᵀ + σ²I`. R is linear in it.
    pub(crate) fn mean_outputs(&self, x: MatRef<'_, f64>) -> Result<Mat<f64>> {
        let (n, mut scaled) = (x.nrows(), copy(x));
        scale_columns(scaled.as_mut(), &roots(&self.signal));
        let mut moments = gram(scaled.transpose());
        (0..n).for_each(|i| moments[(i, i)] += self.problem.noise_variance);
        Ok(Cholesky::new(moments.as_ref())?.into_lower() * Scale((n as f64).sqrt()))
    }

    /// The risk of ridge on the inputs `x`, averaged exactly over the signal and the noise.
    pub(crate) fn ridge_given_inputs(&self, design: &Design, penalty: f64) -> Result<Risk> {
        Ok(self.risk_of_smoother(design.inputs(), smoother(&Ridge::new(penalty), design)?))
    }

    /// The same behind the first layer `diag(weights)`, without forming it.
    pub(crate) fn diagonal_given_inputs(
        &self,
        x: MatRef<'_, f64>,
        weights: &[f64],
        penalty: f64,
    ) -> Result<Risk> {
        let mut hidden = copy(x);
        scale_columns(hidden.as_mut(), weights);
        let mut kernel = gram(hidden.transpose());
        (0..x.nrows()).for_each(|i| kernel[(i, i)] += x.nrows() as f64 * penalty);
        let inverse = Cholesky::new(kernel.as_ref())?.inverse();
        let mut smoother = product(hidden.transpose(), inverse.as_ref());
        scale_rows(smoother.as_mut(), weights);
        Ok(self.risk_of_smoother(x, smoother))
    }

    /// Theorem 2's W gives the same fit as the diagonal layer `wᵢ = σᵢ` at `nλ = σ′²`.
    pub(crate) fn oracle_given_inputs(&self, x: MatRef<'_, f64>, dof_weight: f64) -> Result<Risk> {
        self.diagonal_given_inputs(x, &roots(&self.signal), dof_weight / x.nrows() as f64)
    }

    /// At σ′² = σ² that is the Bayes estimator.
    pub(crate) fn bayes_given_inputs(&self, x: MatRef<'_, f64>) -> Result<Risk> {
        self.oracle_given_inputs(x, self.problem.noise_variance)
    }

    /// For coefficients AY: `bias = tr Σx(AX − I)Σβ(AX − I)ᵀ`, expanded so that nothing is d × d.
    fn risk_of_smoother(&self, x: MatRef<'_, f64>, mut smoother: Mat<f64>) -> Risk {
        let learned = column_dots(smoother.transpose(), x);
        let powers =
            self.features.iter().zip(&self.signal).map(|(feature, signal)| feature * signal);
        let linear: f64 =
            powers.zip(learned).map(|(power, share)| power * (1.0 - 2.0 * share)).sum();
        let mut signal_rows = copy(x);
        scale_columns(signal_rows.as_mut(), &roots(&self.signal));
        scale_rows(smoother.as_mut(), &roots(&self.features));
        let (fit, signal) = (gram(smoother.as_ref()), gram(signal_rows.transpose()));
        Risk {
            bias: linear + column_dots(fit.as_ref(), signal.as_ref()).iter().sum::<f64>(),
            variance: self.problem.noise_variance * smoother.squared_norm_l2(),
        }
    }
}

/// One data set of a [`Setting`].
pub(crate) struct Draw {
    pub(crate) sample: Sample,
    pub(crate) design: Design,
}

impl Draw {
    pub(crate) fn new(sample: Sample) -> Result<Self> {
        Ok(Self { design: Design::new(sample.x.as_ref())?, sample })
    }

    /// n further rows.
    pub(crate) fn held_out(&self, rng: &mut Stream) -> Result<HeldOut> {
        Ok(self.sample.truth.sample(self.design.n_samples(), InputLaw::Gaussian, rng)?)
    }

    pub(crate) fn y(&self) -> MatRef<'_, f64> {
        self.sample.y.as_ref()
    }

    pub(crate) fn fit(&self, estimator: &impl Estimator) -> Result<LinearModel> {
        Ok(estimator.fit(&self.design, self.y())?)
    }

    /// The risk per output, with its standard error over the outputs.
    pub(crate) fn risk(&self, model: &LinearModel) -> Result<Estimate> {
        Ok(Estimate::of(self.sample.truth.output_risks(model.coefficients())?))
    }

    /// `A(I − VVᵀ)` for a random d × d matrix A, where `X = UDVᵀ`.
    pub(crate) fn outside_the_row_space(&self, rng: &mut Stream) -> Result<Mat<f64>> {
        let (d, v) = (self.design.n_features(), self.design.svd()?.right.as_ref());
        let a = gaussian(d, d, rng);
        Ok(&a - product(product(a.as_ref(), v).as_ref(), v.transpose()))
    }

    /// The risk and the R − σ² of the paper's training.
    pub(crate) fn train(&self, training: LangevinTrained) -> Result<(Estimate, f64)> {
        let fit = training.train(&self.design, self.y(), |_| ControlFlow::Continue(()))?;
        Ok((self.risk(&fit.model)?, fit.criterion - self.sample.truth.noise_variance()))
    }

    /// Ridge at the penalty of the paper's grid that does best on n further rows.
    pub(crate) fn tuned_ridge(&self, rng: &mut Stream) -> Result<LinearModel> {
        let (x, y) = self.held_out(rng)?;
        let mut best: Option<(f64, LinearModel)> = None;
        for penalty in RIDGE_GRID {
            let model = self.fit(&Ridge::new(penalty))?;
            let error = (model.predict(x.as_ref())? - &y).squared_norm_l2();
            if best.as_ref().is_none_or(|(least, _)| error < *least) {
                best = Some((error, model));
            }
        }
        Ok(best.expect("the grid is not empty").1)
    }
}

/// The A for which a linear estimator's coefficients are AY.
pub(crate) fn smoother(estimator: &impl Estimator, design: &Design) -> Result<Mat<f64>> {
    let identity = Mat::identity(design.n_samples(), design.n_samples());
    Ok(copy(estimator.fit(design, identity.as_ref())?.coefficients()))
}

pub(crate) fn diagonal(values: &[f64]) -> Mat<f64> {
    Mat::from_fn(values.len(), values.len(), |i, j| if i == j { values[i] } else { 0.0 })
}

fn roots(values: &[f64]) -> Vec<f64> {
    values.iter().map(|value| value.sqrt()).collect()
}
