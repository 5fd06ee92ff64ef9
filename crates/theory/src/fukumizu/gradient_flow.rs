//! Training in continuous time. `docs/derivations/gradient-flow.md` derives these.

use faer::{Mat, MatRef};
use statrs::function::gamma::digamma;
use twolayer_linalg::{
    Cholesky, Eigen, check_finite, copy, gram, product, scale_rows, scaled_rows, symmetric_eigen,
};
use twolayer_rmt::RmtError;

use super::{Shape, expected_error, large_size_error};
use crate::TheoryError;
use crate::error::{at_least, count, same_size};

/// No direction grows by more than e to this power in one stage, which keeps twelve digits.
const STAGE_GROWTH: f64 = 4.0;
const MAX_STAGES: usize = 10_000_000;
/// The share of `‖Q‖²` by which rounding may part AAᵀ from BᵀB.
const MAX_IMBALANCE: f64 = 1e-9;

/// Gradient flow on `‖R − BA‖²/2`, which is the training loss when `XᵀX/N = I` and `R = YᵀX/N`.
///
/// From a balanced start, `AAᵀ = BᵀB`, it has a closed form:
///
/// ```text
/// Q = [Aᵀ; B],   F = [0 Rᵀ; R 0],   P = QQᵀ,   P′ = FP + PF − P²
/// P(t) = e^(Ft) Q₀ [ I + Q₀ᵀ (∫₀ᵗ e^(2Fs) ds) Q₀ ]⁻¹ Q₀ᵀ e^(Ft)
/// ```
///
/// BA is the lower left block of P. Steepest descent with step η is at the time η × steps.
#[derive(Debug, Clone)]
pub struct GradientFlow {
    n_features: usize,
    /// Of F.
    modes: Eigen,
    /// A factor of P, in the eigenvectors of F.
    factor: Mat<f64>,
}

impl GradientFlow {
    /// The flow at time zero. `cross_moments` is R, M × L; A is H × L and B is M × H.
    ///
    /// # Errors
    /// If a matrix is not finite or has the wrong shape, or the start is not balanced.
    pub fn new(
        cross_moments: MatRef<'_, f64>,
        a: MatRef<'_, f64>,
        b: MatRef<'_, f64>,
    ) -> Result<Self, TheoryError> {
        let (m, l) = cross_moments.shape();
        count("the smaller side of R", l.min(m), 1, usize::MAX)?;
        count("the number of hidden units", a.nrows(), 1, usize::MAX)?;
        same_size("the width of A", a.ncols() as u64, l as u64)?;
        same_size("the height of B", b.nrows() as u64, m as u64)?;
        same_size("the width of B", b.ncols() as u64, a.nrows() as u64)?;
        [cross_moments, a, b].into_iter().try_for_each(check_finite)?;
        let imbalance = (gram(a.transpose()) - gram(b)).norm_max();
        if imbalance > MAX_IMBALANCE * (a.squared_norm_l2() + b.squared_norm_l2()) {
            return Err(TheoryError::Unbalanced(imbalance));
        }
        let coupling = Mat::from_fn(l + m, l + m, |i, j| match (i.min(j), i.max(j)) {
            (input, output) if input < l && output >= l => cross_moments[(output - l, input)],
            _ => 0.0,
        });
        let modes = symmetric_eigen(coupling.as_ref())?;
        let stacked = twolayer_linalg::stack(&[a.transpose(), b]);
        let factor = product(modes.vectors.transpose(), stacked.as_ref());
        Ok(Self { n_features: l, modes, factor })
    }

    /// Lets this much time pass. The exponentials would overflow, so it goes in stages, each of
    /// which starts the formula afresh.
    ///
    /// # Errors
    /// If the time is negative, or so long that it needs over ten million stages.
    pub fn advance(&mut self, duration: f64) -> Result<(), TheoryError> {
        let growth = at_least("the time", duration, 0.0)? * self.modes.values[0];
        let stages = ((growth / STAGE_GROWTH).ceil() as usize).max(1);
        let span = duration / count("the number of stages for that time", stages, 1, MAX_STAGES)?;
        let rates = self.modes.values.iter().map(|rate| rate * span);
        let gains: Vec<f64> = rates.clone().map(f64::exp).collect();
        let mean_of_exp = |x: f64| if x == 0.0 { 1.0 } else { x.exp_m1() / x };
        let weights: Vec<f64> = rates.map(|x| (span * mean_of_exp(2.0 * x)).sqrt()).collect();
        for _ in 0..stages {
            let weighted = scaled_rows(self.factor.as_ref(), &weights);
            let bracket = Cholesky::shifted(gram(weighted.as_ref()).as_ref(), 1.0)?;
            self.factor = copy(bracket.whiten(copy(self.factor.transpose())).transpose());
            scale_rows(self.factor.as_mut(), &gains);
        }
        Ok(())
    }

    /// BA at the present time, M × L.
    pub fn map(&self) -> Mat<f64> {
        let stacked = product(self.modes.vectors.as_ref(), self.factor.as_ref());
        let (inputs, outputs) = stacked.as_ref().split_at_row(self.n_features);
        product(outputs, inputs.transpose())
    }
}

/// `ln(s/u₀ − 1)/(2s)`: when the flow has learned half of a singular value s of R, from the size u₀
/// along it. It is zero if u₀ is half of s already.
///
/// # Errors
/// If either is not positive.
pub fn learning_time(singular_value: f64, starting_size: f64) -> Result<f64, TheoryError> {
    let s = at_least("the singular value", singular_value, f64::MIN_POSITIVE)?;
    let u = at_least("the starting size", starting_size, f64::MIN_POSITIVE)?;
    Ok(((s - u).max(u).ln() - u.ln()) / (2.0 * s))
}

/// When overtraining sets in: the [`learning_time`] of the strongest direction of the noise, for
/// inputs of unit variance, a strong true map of rank r, and small independent Gaussian weights of
/// standard deviation w.
///
/// ```text
/// s² = (σ²/N) S₁(L − r, M − r),      u₀ = w² exp ψ((H − r)/2)
/// ```
///
/// That u₀ is the geometric mean of the H − r spare units' size along one direction.
///
/// # Errors
/// If the shape is impossible, no unit is spare, or σ² or w is not positive.
pub fn overtraining_time(
    shape: Shape,
    true_rank: usize,
    noise_variance: f64,
    weight_std_dev: f64,
) -> Result<f64, TheoryError> {
    shape.sizes()?;
    at_least("the noise variance", noise_variance, f64::MIN_POSITIVE)?;
    at_least("the standard deviation of the weights", weight_std_dev, f64::MIN_POSITIVE)?;
    let spare = shape.n_hidden.saturating_sub(true_rank);
    let spare = count("the number of spare hidden units", spare, 1, usize::MAX)?;
    let noise = Shape {
        n_features: shape.n_features - true_rank,
        n_outputs: shape.n_outputs - true_rank,
        n_hidden: 1,
        ..shape
    };
    let square = match expected_error(noise, 0, noise_variance) {
        Err(TheoryError::Rmt(RmtError::TooLarge { .. })) => {
            large_size_error(noise, 0, noise_variance)?
        }
        exact => exact?,
    };
    learning_time(square.sqrt(), weight_std_dev.powi(2) * digamma(spare / 2.0).exp())
}
