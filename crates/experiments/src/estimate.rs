//! A simulated mean.

use twolayer_plot::Point;

/// The mean of independent values, with its standard error.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Estimate {
    pub(crate) mean: f64,
    pub(crate) count: f64,
    squared_deviations: f64,
}

impl Estimate {
    pub(crate) fn of(values: impl IntoIterator<Item = f64>) -> Self {
        values.into_iter().map(Self::single).fold(Self::default(), Self::merged)
    }

    pub(crate) fn stderr(self) -> f64 {
        (self.squared_deviations / (self.count * (self.count - 1.0))).sqrt()
    }

    pub(crate) fn at(self, x: f64) -> Point {
        Point { x, y: self.mean, stderr: Some(self.stderr()) }
    }

    pub(crate) fn single(value: f64) -> Self {
        Self { mean: value, count: 1.0, squared_deviations: 0.0 }
    }

    /// The pairwise update of Chan, Golub and LeVeque, which does not cancel.
    pub(crate) fn merged(self, other: Self) -> Self {
        let (count, gap) = (self.count + other.count, other.mean - self.mean);
        let between = gap * gap * self.count * other.count / count;
        Self {
            mean: self.mean + gap * other.count / count,
            count,
            squared_deviations: self.squared_deviations + other.squared_deviations + between,
        }
    }
}

#[test]
fn the_standard_error_is_the_textbook_one() {
    let estimate = Estimate::of([1.0, 2.0, 4.0, 9.0].map(|value| value + 1e9));
    assert!((estimate.mean - 1e9 - 4.0).abs() < 1e-6);
    assert!((estimate.stderr() - (38.0_f64 / 12.0).sqrt()).abs() < 1e-6);
}
