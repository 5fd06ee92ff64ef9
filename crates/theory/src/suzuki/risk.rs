/// A risk, or a bound on it, in two parts.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Risk {
    /// The part that remains without noise.
    pub bias: f64,
    /// The part that the noise adds.
    pub variance: f64,
}

impl Risk {
    /// Bias plus variance.
    pub fn total(self) -> f64 {
        self.bias + self.variance
    }
}
