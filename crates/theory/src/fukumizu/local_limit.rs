use std::f64::consts::PI;

use crate::TheoryError;
use crate::error::at_least;

/// The curve of Figure 1: E_gen in units of σ²/N for L = M = 2 and H = 1, near the zero target.
///
/// The target has one singular value ε², the inputs have variance v, and `θ = √(Nv) ε²/σ`:
///
/// ```text
/// 2 + θ²/2 + (π/2)[ i₀² − (θ⁴/16)(i₀ + i₁)² ],   iₖ = e⁻ᵘ Iₖ(u),   u = θ²/8
/// ```
///
/// It starts at `2 + π/2`, peaks near θ = 1.5, and falls to the regular value 3.
///
/// # Errors
/// If θ is negative or not finite.
pub fn local_limit(strength: f64) -> Result<f64, TheoryError> {
    let square = at_least("the strength", strength, 0.0)?.powi(2);
    if strength > 100.0 {
        // The terms of size θ² cancel.
        return Ok(3.0 + 3.0 / square);
    }
    let [i0, i1] = [0.0, 1.0].map(|order| scaled_bessel(order, square / 8.0));
    Ok(2.0 + square / 2.0 + PI / 2.0 * (i0 * i0 - (square / 4.0 * (i0 + i1)).powi(2)))
}

/// `e⁻ᵘ Iₖ(u)` for u ≤ 1250, by the midpoint rule, which is exact to rounding on a periodic integrand.
fn scaled_bessel(order: f64, u: f64) -> f64 {
    const NODES: u32 = 256;
    let angles = (0..NODES).map(|i| PI * (f64::from(i) + 0.5) / f64::from(NODES));
    let terms = angles.map(|t| (-2.0 * u * (t / 2.0).sin().powi(2)).exp() * (order * t).cos());
    terms.sum::<f64>() / f64::from(NODES)
}
