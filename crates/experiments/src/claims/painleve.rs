//! The Tracy–Widom law from the Painlevé II equation, a route that shares nothing with the library's.

use std::array::from_fn;
use std::f64::consts::PI;

/// Here q is Ai to fifteen digits, and Ai's asymptotic series gives thirteen.
const START: f64 = 8.0;
const STEPS: u32 = 40_000;

/// `F₁(s) = exp(−½ ∫ q(x) + (x − s) q(x)² dx)` over x > s, where `q″ = xq + 2q³` and q ~ Ai.
pub(super) fn tracy_widom_cdf(s: f64) -> f64 {
    // q, q′, ∫q, ∫q² and ∫(x − s)q².
    let slope = |x: f64, [q, dq, _, squares, _]: [f64; 5]| {
        [dq, x * q + 2.0 * q.powi(3), -q, -q * q, -squares]
    };
    let ((ai, d_ai), h) = (airy(START), (s - START) / f64::from(STEPS));
    let tail = super::literal::integral(START, 2.0 * START, 4000, |x| airy(x).0);
    let mut state = [ai, d_ai, tail, 0.0, 0.0];
    for step in 0..STEPS {
        // The classical Runge–Kutta step.
        let x = START + f64::from(step) * h;
        let ahead = |by: f64, k: [f64; 5]| slope(x + by, from_fn(|i| state[i] + by * k[i]));
        let k1 = slope(x, state);
        let k2 = ahead(h / 2.0, k1);
        let k3 = ahead(h / 2.0, k2);
        let k4 = ahead(h, k3);
        state = from_fn(|i| state[i] + h / 6.0 * (k1[i] + 2.0 * (k2[i] + k3[i]) + k4[i]));
    }
    (-(state[2] + state[4]) / 2.0).exp()
}

/// Ai and Ai′ for x ≥ 8, by their asymptotic series.
fn airy(x: f64) -> (f64, f64) {
    let zeta = 2.0 / 3.0 * x.powf(1.5);
    let (mut term, mut value, mut derivative) = (1.0, 1.0, 1.0);
    for k in (1..28).map(f64::from) {
        term *= -(6.0 * k - 5.0) * (6.0 * k - 1.0) / (72.0 * k * zeta);
        value += term;
        derivative += term * (6.0 * k + 1.0) / (1.0 - 6.0 * k);
    }
    let front = (-zeta).exp() / (2.0 * PI.sqrt());
    (front * value / x.powf(0.25), -front * derivative * x.powf(0.25))
}
