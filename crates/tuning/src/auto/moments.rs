//! Tall data, reduced to about d rows with the same sums of squares and products.

use faer::{Mat, MatRef};
use twolayer_linalg::{Cholesky, gram, multiply_add, zeros};

use super::study::Sample;
use crate::error::Result;

/// Up to this many outputs, the covariance between their residuals is kept too.
pub(super) const MAX_JOINT_OUTPUTS: usize = 128;

/// Sums over rows, of standardised inputs and outputs.
#[derive(Clone)]
pub(super) struct Moments {
    count: f64,
    x_sums: Vec<f64>,
    y_sums: Vec<f64>,
    xx: Mat<f64>,
    xy: Mat<f64>,
    /// YᵀY; for many outputs, one row that holds its diagonal.
    yy: Mat<f64>,
}

impl Moments {
    pub(super) fn new(d: usize, m: usize) -> Self {
        let yy = zeros(if m <= MAX_JOINT_OUTPUTS { m } else { 1 }, m);
        Self {
            count: 0.0,
            x_sums: vec![0.0; d],
            y_sums: vec![0.0; m],
            xx: zeros(d, d),
            xy: zeros(d, m),
            yy,
        }
    }

    pub(super) fn add_rows(&mut self, x: MatRef<'_, f64>, y: MatRef<'_, f64>) {
        self.count += x.nrows() as f64;
        self.x_sums.iter_mut().zip(x.col_iter()).for_each(|(sum, column)| *sum += column.sum());
        self.y_sums.iter_mut().zip(y.col_iter()).for_each(|(sum, column)| *sum += column.sum());
        self.xx += gram(x);
        multiply_add(self.xy.as_mut(), x.transpose(), y, 1.0);
        self.yy += self.products(y);
    }

    pub(super) fn sum<'a>(mut parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut total = parts.next().expect("every fold trains on a block").clone();
        for part in parts {
            total.count += part.count;
            total.x_sums.iter_mut().zip(&part.x_sums).for_each(|(sum, more)| *sum += more);
            total.y_sums.iter_mut().zip(&part.y_sums).for_each(|(sum, more)| *sum += more);
            total.xx += &part.xx;
            total.xy += &part.xy;
            total.yy += &part.yy;
        }
        total
    }

    pub(super) fn to_sample(&self, intercept: bool) -> Result<Sample> {
        let (x, y) = self.to_rows(intercept.then_some(self))?;
        Ok(Sample { x, y, freedom: self.count - f64::from(intercept), shifts: None })
    }

    /// Rows with these moments about the means of `centre`: `[T, T⁻ᵀXᵀY]` with `TᵀT = XᵀX`, above
    /// rows that hold what X cannot fit.
    pub(super) fn to_rows(&self, centre: Option<&Self>) -> Result<(Mat<f64>, Mat<f64>)> {
        let (d, m) = self.xy.shape();
        let means = |sums: fn(&Self) -> &Vec<f64>| -> Vec<(f64, f64)> {
            let mean = |j: usize| centre.map_or(0.0, |centre| sums(centre)[j] / centre.count);
            sums(self).iter().enumerate().map(|(j, &sum)| (sum, mean(j))).collect()
        };
        let (x_means, y_means) = (means(|all| &all.x_sums), means(|all| &all.y_sums));
        let shift = |(a_sum, a): (f64, f64), (b_sum, b): (f64, f64)| {
            self.count * a * b - a * b_sum - b * a_sum
        };
        // The columns have unit variance, so this is the rounding in their sums, whatever the units.
        let jitter = |i: usize, j: usize, own: f64| f64::from(i == j) * 1e-13 * (self.count + own);

        let xx = Mat::from_fn(d, d, |i, j| {
            self.xx[(i, j)]
                + shift(x_means[i], x_means[j])
                + jitter(i, j, self.xx[(i, j)]) * (d as f64).sqrt()
        });
        let cholesky = Cholesky::new(xx.as_ref())?;
        let fitted = cholesky
            .whiten(Mat::from_fn(d, m, |i, j| self.xy[(i, j)] + shift(x_means[i], y_means[j])));
        let (explained, joint) = (self.products(fitted.as_ref()), self.yy.nrows() == m);
        let unexplained = Mat::from_fn(self.yy.nrows(), m, |i, j| {
            self.yy[(i, j)] + shift(y_means[if joint { i } else { j }], y_means[j])
                - explained[(i, j)]
        });
        let rest = match joint {
            true => {
                twolayer_linalg::semidefinite_root(unexplained.as_ref())?.transpose().to_owned()
            }
            false => Mat::from_fn(1, m, |_, j| unexplained[(0, j)].max(0.0).sqrt()),
        };
        let (lower, rows) = (cholesky.into_lower(), d + rest.nrows());
        Ok((
            Mat::from_fn(rows, d, |i, j| if i < d { lower[(j, i)] } else { 0.0 }),
            Mat::from_fn(rows, m, |i, j| if i < d { fitted[(i, j)] } else { rest[(i - d, j)] }),
        ))
    }

    /// `YᵀY` in the shape of `yy`.
    fn products(&self, y: MatRef<'_, f64>) -> Mat<f64> {
        if self.yy.nrows() == y.ncols() {
            gram(y)
        } else {
            Mat::from_fn(1, y.ncols(), |_, j| y.col(j).squared_norm_l2())
        }
    }
}
