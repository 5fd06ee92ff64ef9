//! Tail probabilities, and the false discovery rate.

use statrs::function::beta::beta_reg;
use statrs::function::erf::erfc;
use statrs::function::gamma::gamma_ur;

/// A smaller skewness is taken as this, which errs on the safe side.
const LEAST_SKEWNESS: f64 = 0.02;

/// The chance of this value or more, under the Pearson III curve with a mean of zero and these
/// second and third moments. That is a shifted gamma distribution.
pub(super) fn pearson_tail(value: f64, variance: f64, third: f64) -> f64 {
    let (z, skewness) = (value / variance.sqrt(), third / variance.powf(1.5));
    if !(z + skewness).is_finite() {
        return 1.0;
    }
    let shape = 4.0 / skewness.max(LEAST_SKEWNESS).powi(2);
    chi_squared_tail(2.0 * (shape + z * shape.sqrt()), 2.0 * shape)
}

pub(super) fn chi_squared_tail(value: f64, dof: f64) -> f64 {
    match value {
        f64::INFINITY => 0.0,
        _ if value > 0.0 => gamma_ur(dof / 2.0, value / 2.0),
        _ => 1.0,
    }
}

pub(super) fn normal_tail(z: f64) -> f64 {
    0.5 * erfc(z / 2f64.sqrt())
}

/// The tail of an F distribution, given the ratio of the two sums of squares.
pub(super) fn f_tail(ratio: f64, above: f64, below: f64) -> f64 {
    if ratio > 0.0 { beta_reg(below / 2.0, above / 2.0, (1.0 + ratio).recip()) } else { 1.0 }
}

/// Benjamini and Hochberg's q-values. Of the tests whose q-value is at most q, a share of about q
/// or less are false discoveries. A NaN is no test, and stays NaN.
pub fn q_values(p_values: &[f64]) -> Vec<f64> {
    let mut order = Vec::from_iter((0..p_values.len()).filter(|&j| !p_values[j].is_nan()));
    order.sort_by(|&a, &b| p_values[a].total_cmp(&p_values[b]));
    let (mut q_values, mut least) = (p_values.to_vec(), 1.0_f64);
    for (place, &j) in order.iter().enumerate().rev() {
        least = least.min(p_values[j] * order.len() as f64 / (place + 1) as f64);
        q_values[j] = least;
    }
    q_values
}
