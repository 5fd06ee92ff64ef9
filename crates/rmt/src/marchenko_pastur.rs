use std::f64::consts::PI;

use rand::{Rng, RngExt};
use statrs::distribution::{Continuous, ContinuousCDF};
use statrs::statistics::{Distribution, Max, Min};

use crate::RmtError;
use crate::error::check_probability;
use crate::numerics::bisect;

/// The limiting law of the eigenvalues of `WᵀW/L` as L and M grow with α = M/L fixed (Fukumizu,
/// eq. 16). For α > 1 it has an atom of mass `1 − 1/α` at zero, which `pdf` leaves out.
///
/// Everything is in closed form in the angle φ, where `u = 1 + α + 2√α cos φ`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct MarchenkoPastur {
    aspect_ratio: f64,
}

impl MarchenkoPastur {
    /// The law with aspect ratio α.
    ///
    /// # Errors
    /// If α is not positive and finite.
    pub fn new(aspect_ratio: f64) -> Result<Self, RmtError> {
        let valid = aspect_ratio > 0.0 && aspect_ratio.is_finite();
        if valid { Ok(Self { aspect_ratio }) } else { Err(RmtError::AspectRatio(aspect_ratio)) }
    }

    /// The ends `(1 ± √α)²` of the density's support.
    pub fn edges(&self) -> (f64, f64) {
        let root = self.aspect_ratio.sqrt();
        ((1.0 - root).powi(2), (1.0 + root).powi(2))
    }

    /// The value below which the share `p` of the eigenvalues lie. Fukumizu's β-percentile point
    /// (eq. 17) is `quantile(1 − β)`.
    ///
    /// # Errors
    /// If `p` is outside [0, 1].
    pub fn quantile(&self, p: f64) -> Result<f64, RmtError> {
        if check_probability(p)? <= 1.0 - self.aspect_ratio.recip() {
            return Ok(0.0);
        }
        let (low, high) = self.edges();
        Ok(low + (high - low) * (self.angle_of_share(1.0 - p) / 2.0).cos().powi(2))
    }

    /// `∫ u ρ(u) du` over the largest share β of the eigenvalues: `(φ − sin φ cos φ)/π`.
    ///
    /// This is Fukumizu's eq. 19, with the factor 1/π that the paper omits.
    ///
    /// # Errors
    /// If β is outside [0, 1].
    pub fn partial_mean(&self, top_share: f64) -> Result<f64, RmtError> {
        let angle = self.angle_of_share(check_probability(top_share)?);
        Ok(if top_share == 0.0 { 0.0 } else { (angle - angle.sin() * angle.cos()) / PI })
    }

    /// The share of the eigenvalues above the point at angle φ (Fukumizu, eq. 18, integrated).
    fn share_above(&self, angle: f64) -> f64 {
        // The non-zero eigenvalues at α and at 1/α are the same, up to scale.
        let alpha = self.aspect_ratio.min(self.aspect_ratio.recip());
        let (sine, cosine) = (alpha.sqrt() * angle.sin(), alpha.sqrt() * angle.cos());
        let area = alpha * angle - sine + (1.0 - alpha) * sine.atan2(1.0 + cosine);
        area / (PI * alpha * self.aspect_ratio.max(1.0))
    }

    fn angle_of_share(&self, share: f64) -> f64 {
        // The share is flat at both edges, where bisection would stop short.
        match share {
            0.0 => 0.0,
            _ if share * self.aspect_ratio.max(1.0) >= 1.0 => PI,
            _ => bisect(|angle| self.share_above(angle), share, 0.0, PI),
        }
    }
}

impl Min<f64> for MarchenkoPastur {
    fn min(&self) -> f64 {
        if self.aspect_ratio > 1.0 { 0.0 } else { self.edges().0 }
    }
}

impl Max<f64> for MarchenkoPastur {
    fn max(&self) -> f64 {
        self.edges().1
    }
}

impl Continuous<f64, f64> for MarchenkoPastur {
    fn pdf(&self, u: f64) -> f64 {
        let (low, high) = self.edges();
        if u <= low || u >= high {
            return 0.0;
        }
        ((high - u) * (u - low)).sqrt() / (2.0 * PI * self.aspect_ratio * u)
    }

    fn ln_pdf(&self, u: f64) -> f64 {
        self.pdf(u).ln()
    }
}

impl ContinuousCDF<f64, f64> for MarchenkoPastur {
    fn cdf(&self, u: f64) -> f64 {
        if u < self.min() {
            return 0.0;
        }
        let (low, high) = self.edges();
        let inside = u.clamp(low, high);
        let angle = 2.0 * (high - inside).sqrt().atan2((inside - low).sqrt());
        (1.0 - self.share_above(angle)).clamp(0.0, 1.0)
    }

    fn inverse_cdf(&self, p: f64) -> f64 {
        self.quantile(p).expect("p is in [0, 1]")
    }
}

impl Distribution<f64> for MarchenkoPastur {
    fn mean(&self) -> Option<f64> {
        Some(1.0)
    }

    fn variance(&self) -> Option<f64> {
        Some(self.aspect_ratio)
    }
}

impl rand::distr::Distribution<f64> for MarchenkoPastur {
    fn sample<R: Rng + ?Sized>(&self, rng: &mut R) -> f64 {
        self.inverse_cdf(rng.random())
    }
}
