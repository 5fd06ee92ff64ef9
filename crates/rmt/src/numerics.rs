use std::f64::consts::PI;

/// The point of `[low, high]` at which the increasing function `f` reaches `target`.
pub(crate) fn bisect(f: impl Fn(f64) -> f64, target: f64, mut low: f64, mut high: f64) -> f64 {
    for _ in 0..f64::MANTISSA_DIGITS {
        let middle = low.midpoint(high);
        if f(middle) < target { low = middle } else { high = middle }
    }
    low.midpoint(high)
}

/// The nodes and weights of the Gauss–Legendre rule on `[low, high]`.
pub(crate) fn gauss_legendre(count: usize, low: f64, high: f64) -> Vec<(f64, f64)> {
    let n = count as f64;
    let node = |i: usize| {
        let (mut x, mut slope) = ((PI * (i as f64 + 0.75) / (n + 0.5)).cos(), 1.0);
        // Newton's method on the Legendre polynomial, from a start that is right to three digits.
        for _ in 0..6 {
            let (mut value, mut previous) = (x, 1.0);
            for k in (1..count).map(|k| k as f64) {
                (value, previous) =
                    (((2.0 * k + 1.0) * x * value - k * previous) / (k + 1.0), value);
            }
            slope = n * (previous - x * value) / (1.0 - x * x);
            x -= value / slope;
        }
        (
            low.midpoint(high) + x * (high - low) / 2.0,
            (high - low) / ((1.0 - x * x) * slope * slope),
        )
    };
    (0..count).map(node).collect()
}
