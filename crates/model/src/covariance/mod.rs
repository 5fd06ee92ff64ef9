//! How some variables vary together, and so what the known ones of a row say of the others.
//! `docs/partial.md` explains the method.

mod learn;
mod rank;

use faer::Mat;
use twolayer_linalg::{
    Cholesky, column, column_dots, column_mut, column_squares, dot, gram, product, reciprocals,
    scaled_columns, scaled_rows, select_columns, select_rows, try_spread, zeros,
};
use twolayer_spectral::{Pattern, patterns};

use crate::error::Result;

/// Patterns of gaps are shared among the threads in at most so many parts.
const PARTS: usize = 8;

/// A factor model. A row is `means + Lᵀz + noise`, with a few standard normal *scores* z and
/// independent noise, so its covariance is `LᵀL + diag(noise²)`.
///
/// Its functions take rows as columns, with NaN where a variable is not known.
#[derive(Debug, Clone, PartialEq)]
pub struct Covariance {
    /// The mean of each variable.
    pub means: Vec<f64>,
    /// L: a row for each factor, and a column for each variable.
    pub loadings: Mat<f64>,
    /// The standard deviation of each variable's own noise; zero for one that takes no part.
    pub noise: Vec<f64>,
    /// How many times the variance that it claims for an unknown value came out on held-out rows.
    pub inflation: f64,
}

impl Covariance {
    /// The number of factors. With none, the variables say nothing of each other.
    pub fn rank(&self) -> usize {
        self.loadings.nrows()
    }

    pub(crate) fn suits(&self, n_variables: usize) -> bool {
        let sizes = self.noise.iter().chain([&self.inflation]);
        [self.means.len(), self.noise.len(), self.loadings.ncols()] == [n_variables; 3]
            && self.loadings.is_all_finite()
            && self.means.iter().all(|mean| mean.is_finite())
            && sizes.into_iter().all(|size| (0.0..f64::INFINITY).contains(size))
    }

    /// The expected scores of each row, given its known variables. `of_pattern` gets the rows that
    /// lack the same variables, and the covariance of their scores; its results are returned too.
    ///
    /// With `W = L diag(1/noise)` of the known variables, that covariance is `(I + WWᵀ)⁻¹`.
    fn infer<T: Send>(
        &self,
        rows: &Mat<f64>,
        of_pattern: impl Fn(&Pattern, &Mat<f64>) -> T + Sync,
    ) -> Result<(Mat<f64>, Vec<T>)> {
        let gains = reciprocals(&self.noise);
        let whitened = scaled_columns(self.loadings.as_ref(), &gains);
        let mut deviations = rows.clone();
        for i in 0..rows.ncols() {
            let cells = column_mut(&mut deviations, i).iter_mut().zip(&self.means).zip(&gains);
            cells.for_each(|((x, mean), gain)| {
                *x = if x.is_nan() { 0.0 } else { (*x - mean) * gain }
            });
        }
        let (pulls, of_all) =
            (product(whitened.as_ref(), deviations.as_ref()), gram(whitened.transpose()));
        let patterns = patterns(rows);
        let parts = Vec::from_iter(patterns.chunks(patterns.len().div_ceil(PARTS).max(1)));
        let solve = |pattern: &Pattern| {
            let precision = products_without(&whitened, &of_all, &pattern.missing);
            let covariance = match self.rank() {
                0 => precision,
                _ => Cholesky::in_place(precision, |_| 1.0)?.inverse(),
            };
            let pulls = select_columns(pulls.as_ref(), &pattern.outputs);
            Ok((product(covariance.as_ref(), pulls.as_ref()), of_pattern(pattern, &covariance)))
        };
        let solved =
            try_spread(parts.len(), |k| parts[k].iter().map(solve).collect::<Result<Vec<_>>>())?;
        let (mut scores, mut results) = (zeros(self.rank(), rows.ncols()), Vec::new());
        for (pattern, (found, result)) in patterns.iter().zip(solved.into_iter().flatten()) {
            for (k, &i) in pattern.outputs.iter().enumerate() {
                column_mut(&mut scores, i).copy_from_slice(column(&found, k));
            }
            results.push(result);
        }
        Ok((scores, results))
    }

    /// The expected scores of each row, as a column.
    pub(crate) fn scores(&self, rows: &Mat<f64>) -> Result<Mat<f64>> {
        Ok(self.infer(rows, |_, _| ())?.0)
    }

    /// What a variable is expected to be in a row with these scores.
    pub(crate) fn expected(&self, variable: usize, scores: &[f64]) -> f64 {
        self.means[variable] + dot(column(&self.loadings, variable), scores)
    }

    /// The variance of a variable when nothing is known.
    fn variance(&self, variable: usize) -> f64 {
        let loadings = column(&self.loadings, variable);
        self.noise[variable].powi(2) + dot(loadings, loadings)
    }

    /// For each row, the variance of its unknown variables times each column of slopes.
    pub(crate) fn variances_of_sums(&self, rows: &Mat<f64>, slopes: &Mat<f64>) -> Result<Mat<f64>> {
        let of_pattern = |Pattern { missing, outputs }: &Pattern, covariance: &Mat<f64>| {
            let slopes = select_rows(slopes.as_ref(), missing);
            let noise = Vec::from_iter(missing.iter().map(|&j| self.noise[j]));
            let own = column_squares(scaled_rows(slopes.as_ref(), &noise).as_ref());
            let loadings =
                product(select_columns(self.loadings.as_ref(), missing).as_ref(), slopes.as_ref());
            let images = product(covariance.as_ref(), loadings.as_ref());
            let shared = column_dots(loadings.as_ref(), images.as_ref());
            let sums = own.into_iter().zip(shared).map(|(own, shared)| own + shared.max(0.0));
            (outputs.clone(), Vec::from_iter(sums))
        };
        let mut variances = zeros(rows.ncols(), slopes.ncols());
        for (members, sums) in self.infer(rows, of_pattern)?.1 {
            let sums = faer::RowRef::from_slice(&sums);
            members.into_iter().for_each(|i| variances.row_mut(i).copy_from(sums));
        }
        Ok(variances)
    }

    /// The scores; and for each unknown cell, the share of its variance that the row's known cells
    /// leave, with zero for a known one.
    pub(crate) fn scores_and_shares(&self, rows: &Mat<f64>) -> Result<(Mat<f64>, Mat<f64>)> {
        let of_pattern = |pattern: &Pattern, covariance: &Mat<f64>| {
            let loadings = select_columns(self.loadings.as_ref(), &pattern.missing);
            let images = product(covariance.as_ref(), loadings.as_ref());
            let share = |(k, &j): (usize, &usize)| {
                let left = self.noise[j].powi(2) + dot(column(&loadings, k), column(&images, k));
                // The quotient is NaN for a variable that takes no part, and `min` passes over that.
                (j, (self.inflation * left / self.variance(j)).min(1.0))
            };
            (pattern.outputs.clone(), Vec::from_iter(pattern.missing.iter().enumerate().map(share)))
        };
        let mut shares = zeros(rows.nrows(), rows.ncols());
        let (scores, by_pattern) = self.infer(rows, of_pattern)?;
        for (members, cells) in by_pattern {
            for i in members {
                cells.iter().for_each(|&(j, share)| shares[(j, i)] = share);
            }
        }
        Ok((scores, shares))
    }
}

/// The sum of the outer products of a matrix's columns without these, given that of all of them.
fn products_without(matrix: &Mat<f64>, of_all: &Mat<f64>, left_out: &[usize]) -> Mat<f64> {
    let of_some = |some: &[usize]| gram(select_columns(matrix.as_ref(), some).transpose());
    match left_out.len() {
        0 => of_all.clone(),
        count if 2 * count < matrix.ncols() => of_all - of_some(left_out),
        _ => of_some(&Vec::from_iter(
            (0..matrix.ncols()).filter(|j| left_out.binary_search(j).is_err()),
        )),
    }
}
