use std::f64::consts::PI;

use faer::Mat;
use statrs::distribution::ContinuousCDF;
use statrs::statistics::{Distribution, Max, Min};
use twolayer_linalg::symmetric_eigenvalues;

use crate::RmtError;
use crate::error::check_probability;
use crate::numerics::{bisect, gauss_legendre};

/// Outside this interval the distribution function is 0 or 1 to rounding.
const SUPPORT: (f64, f64) = (-10.0, 16.0);

/// The Tracy–Widom law F₁ of real symmetric matrices, to about 1e-13 in absolute terms.
///
/// [`Wishart::tracy_widom_scaling`](crate::Wishart::tracy_widom_scaling) relates it to the largest
/// eigenvalue of a Wishart matrix.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Default)]
pub struct TracyWidom;

impl TracyWidom {
    /// The value with probability `p` below it.
    ///
    /// # Errors
    /// If `p` is outside [0, 1].
    pub fn quantile(&self, p: f64) -> Result<f64, RmtError> {
        Ok(match check_probability(p)? {
            0.0 => self.min(),
            1.0 => self.max(),
            _ => bisect(|s| self.cdf(s), p, SUPPORT.0, SUPPORT.1),
        })
    }

    /// `E sᵏ`, by parts.
    fn moment(&self, k: i32) -> f64 {
        let term = |(s, weight): (f64, f64)| weight * f64::from(k) * s.powi(k - 1) * self.cdf(s);
        SUPPORT.1.powi(k)
            - gauss_legendre(120, SUPPORT.0, SUPPORT.1).into_iter().map(term).sum::<f64>()
    }
}

impl Min<f64> for TracyWidom {
    fn min(&self) -> f64 {
        f64::NEG_INFINITY
    }
}

impl Max<f64> for TracyWidom {
    fn max(&self) -> f64 {
        f64::INFINITY
    }
}

impl ContinuousCDF<f64, f64> for TracyWidom {
    /// The Fredholm determinant `det(I − Ai(s + x + y))`, discretised by Gauss–Legendre.
    fn cdf(&self, s: f64) -> f64 {
        if !(SUPPORT.0..=SUPPORT.1).contains(&s) {
            return s.clamp(0.0, 1.0);
        }
        let nodes = gauss_legendre(48, 0.0, (SUPPORT.1 - s).max(4.0));
        let lower_triangle = |i: usize, j: usize| {
            let ((x, v), (y, w)) = (nodes[i], nodes[j]);
            if i < j { 0.0 } else { (v * w).sqrt() * airy(s + x + y) }
        };
        let kernel = Mat::from_fn(nodes.len(), nodes.len(), lower_triangle);
        let values = symmetric_eigenvalues(kernel.as_ref()).expect("the kernel is finite");
        values.iter().map(|value| 1.0 - value).product::<f64>().clamp(0.0, 1.0)
    }

    fn inverse_cdf(&self, p: f64) -> f64 {
        self.quantile(p).expect("p is in [0, 1]")
    }
}

impl Distribution<f64> for TracyWidom {
    fn mean(&self) -> Option<f64> {
        Some(self.moment(1))
    }

    fn variance(&self) -> Option<f64> {
        Some(self.moment(2) - self.moment(1).powi(2))
    }
}

/// Ai(x) on [−10, 45]: the midpoint rule for Airy's integral, on a contour shifted by c.
fn airy(x: f64) -> f64 {
    const STEP: f64 = 0.05;
    let c = x.max(0.25).sqrt();
    let exponent = |u: f64| c * (c * c / 3.0 - x - u * u);
    let nodes = (0..200).map(|k| STEP * (f64::from(k) + 0.5)).take_while(|&u| exponent(u) > -42.0);
    nodes.map(|u| exponent(u).exp() * (u * (u * u / 3.0 + x - c * c)).cos()).sum::<f64>() * STEP
        / PI
}
