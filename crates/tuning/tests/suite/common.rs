//! Simulated problems, and scores on their fresh rows.

use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{gaussian, stream};
use twolayer_tuning::{Data, Method, Model, Tuned, Tuner};

pub const METHODS: [Method; 7] = [
    Method::Auto,
    Method::Nonlinear,
    Method::RIDGE,
    Method::REDUCED_RANK,
    Method::Criterion { penalty: None },
    Method::PLS,
    Method::PCR,
];
pub const FRESH: usize = 2000;

pub fn normal(rows: usize, columns: usize, index: u64) -> Mat<f64> {
    gaussian(rows, columns, &mut stream(21, index))
}

/// n rows to train on, and then the fresh ones.
#[derive(Clone)]
pub struct Problem {
    pub n: usize,
    pub x: Mat<f64>,
    pub y: Mat<f64>,
}

impl Problem {
    pub fn linear([n, d, m]: [usize; 3], noise: f64, index: u64) -> Self {
        let x = normal(n + FRESH, d, 3 * index);
        let signal = normal(d, m, 3 * index + 1) * Scale((d as f64).sqrt().recip());
        Self { n, y: &x * signal + normal(n + FRESH, m, 3 * index + 2) * Scale(noise), x }
    }

    pub fn training(&self) -> (MatRef<'_, f64>, MatRef<'_, f64>) {
        (self.x.get(..self.n, ..), self.y.get(..self.n, ..))
    }

    pub fn fresh(&self) -> (MatRef<'_, f64>, MatRef<'_, f64>) {
        (self.x.get(self.n.., ..), self.y.get(self.n.., ..))
    }

    pub fn data(&self) -> Data<'_> {
        Data::new(self.training().0, self.training().1).unwrap()
    }

    pub fn fit(&self, method: Method) -> Tuned {
        Tuner::new(method).fit(self.training().0, self.training().1).unwrap()
    }

    /// One minus R² on the fresh rows, for each output.
    pub fn errors(&self, model: &Model) -> Vec<f64> {
        let (predictions, y) = (model.predict(self.fresh().0).unwrap(), self.fresh().1);
        let scatter =
            |y: faer::ColRef<'_, f64>| y.squared_norm_l2() - y.sum().powi(2) / y.nrows() as f64;
        (0..y.ncols())
            .map(|j| (y.col(j) - predictions.col(j)).squared_norm_l2() / scatter(y.col(j)))
            .collect()
    }

    pub fn error(&self, model: &Model) -> f64 {
        self.errors(model).iter().sum::<f64>() / self.y.ncols() as f64
    }
}

pub fn reported_r2(tuned: &Tuned) -> f64 {
    tuned.record.validation.as_ref().unwrap().r2.unwrap()
}

pub fn distance(found: MatRef<'_, f64>, expected: MatRef<'_, f64>) -> f64 {
    assert!(found.is_all_finite() && expected.is_all_finite());
    (found - expected).norm_max() / expected.norm_max()
}
