//! Simulated problems, and scores on their fresh rows.

use faer::prelude::Solve;
use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{gaussian, select_cells, stream};
use twolayer_model::Covariance;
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

/// The covariance matrix of a factor model.
pub fn dense(model: &Covariance) -> Mat<f64> {
    let size = model.noise.len();
    let noise = Mat::from_fn(size, size, |a, b| f64::from(a == b) * model.noise[a].powi(2));
    model.loadings.transpose() * &model.loadings + noise
}

/// Each row's conditional mean given its cells that are not NaN, if it is normal around these means.
pub fn conditional(means: &Mat<f64>, known: &Mat<f64>, covariance: &Mat<f64>) -> Mat<f64> {
    let (mut all, every) = (known.clone(), Vec::from_iter(0..known.ncols()));
    for i in 0..all.nrows() {
        let is_given = |&j: &usize| !known[(i, j)].is_nan() && covariance[(j, j)] > 0.0;
        let given = Vec::from_iter(every.iter().copied().filter(is_given));
        let errors =
            Mat::from_fn(given.len(), 1, |k, _| known[(i, given[k])] - means[(i, given[k])]);
        let pulls =
            select_cells(covariance.as_ref(), &given, &given).partial_piv_lu().solve(errors);
        let moves = select_cells(covariance.as_ref(), &every, &given) * pulls;
        for &j in every.iter().filter(|&&j| known[(i, j)].is_nan()) {
            all[(i, j)] = means[(i, j)] + moves[(j, 0)];
        }
    }
    all
}
