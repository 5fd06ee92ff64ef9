use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{
    Svd, column, column_mut, compress_columns, copy, gaussian, multiply_add, multiply_into,
    product, scale_rows, spread, stream, zeros,
};

use crate::{Centred, Design, DesignError};

/// Rows handled at a time, so that no second n × m matrix is needed.
const BLOCK_ROWS: usize = 512;
/// On taller data, forming YYᵀ costs more than having fewer outputs saves.
const COMPRESSED_ROWS_PER_INPUT: usize = 10;

/// The exact leave-one-out error of ridge at any penalty, with nλ held fixed.
///
/// With `X = UDVᵀ`, `Z = UᵀY` and `gⱼ = nλ/(Dⱼ² + nλ)`, leaving row i out gives the residual
///
/// ```text
/// (ρᵢ + Σⱼ Uᵢⱼ gⱼ Zⱼ) / (κᵢ + Σⱼ Uᵢⱼ² gⱼ)
/// ```
///
/// where ρᵢ is the least-squares residual and κᵢ is one minus its leverage. Nothing is subtracted.
/// For a row of leverage one, ρᵢ = κᵢ = 0 and nλ cancels, so λ = 0 is covered too.
///
/// This holds only for a design that was built without looking at Y.
#[derive(Debug)]
pub struct LeaveOneOut<'a> {
    svd: &'a Svd,
    /// Z, for outputs compressed to n columns where that pays.
    coordinates: Mat<f64>,
    /// ρ; without columns when every row has leverage one.
    residuals: Mat<f64>,
    /// κ.
    slack: Vec<f64>,
    n_cells: f64,
    baseline: f64,
}

impl<'a> LeaveOneOut<'a> {
    /// Does the work that all penalties share.
    ///
    /// # Errors
    /// If `y` is unusable, or there is only one row.
    pub fn new(design: &'a Design, y: MatRef<'_, f64>) -> Result<Self, DesignError> {
        let n = design.n_samples();
        let mut outputs = design.outputs(y)?.values;
        if n < 2 {
            return Err(DesignError::TooFewSamples { n_samples: n });
        }
        let n_cells = (n * y.ncols()) as f64;
        let inflation = n as f64 / (n - usize::from(design.has_intercept())) as f64;
        let baseline = inflation.powi(2) * outputs.squared_norm_l2() / n_cells;
        if outputs.ncols() > n && n < COMPRESSED_ROWS_PER_INPUT * design.n_features() {
            let compressed = compress_columns(outputs.as_ref())?;
            outputs = Centred::when(design.has_intercept(), compressed.as_ref()).values;
        }
        let svd = design.svd()?;
        let coordinates = product(svd.left.transpose(), outputs.as_ref());
        let (residuals, slack) = if svd.values.len() + usize::from(design.has_intercept()) == n {
            (Mat::zeros(n, 0), vec![0.0; n])
        } else {
            multiply_add(outputs.as_mut(), svd.left.as_ref(), coordinates.as_ref(), -1.0);
            let slack = slack(design, svd, &mut outputs);
            (outputs, slack)
        };
        Ok(Self { svd, coordinates, residuals, slack, n_cells, baseline })
    }

    /// The same for so many random combinations of the outputs. Its errors are unbiased estimates
    /// of the exact ones, and cost that much less.
    pub fn sketch(&self, columns: usize, seed: u64) -> Self {
        let mixing = gaussian(self.coordinates.ncols(), columns, &mut stream(seed, 0))
            * Scale((columns as f64).sqrt().recip());
        let mix = |matrix: &Mat<f64>| match matrix.ncols() {
            0 => matrix.clone(),
            _ => product(matrix.as_ref(), mixing.as_ref()),
        };
        Self {
            coordinates: mix(&self.coordinates),
            residuals: mix(&self.residuals),
            slack: self.slack.clone(),
            ..*self
        }
    }

    /// The error if every row had the mean leverage: generalised cross-validation. It costs almost
    /// nothing, and is close to the exact error when there are many rows for each input.
    pub fn generalized_errors(&self, penalties: &[f64]) -> Vec<f64> {
        let energies: Vec<f64> =
            self.coordinates.row_iter().map(|row| row.squared_norm_l2()).collect();
        let (outside, slack) = (self.residuals.squared_norm_l2(), self.slack.iter().sum::<f64>());
        let error = |&penalty: &f64| {
            let (weights, factor) = self.weights(penalty);
            let missed: f64 = weights
                .iter()
                .zip(&energies)
                .map(|(weight, energy)| (factor * weight).powi(2) * energy)
                .sum();
            let mean_slack =
                (slack + factor * weights.iter().sum::<f64>()) / self.slack.len() as f64;
            (outside + missed) / (mean_slack.powi(2) * self.n_cells)
        };
        penalties.iter().map(error).collect()
    }

    /// The error of predicting each row by the mean of the others, or by zero without an intercept.
    pub fn baseline(&self) -> f64 {
        self.baseline
    }

    /// The mean over all cells of the squared leave-one-out residual, for an admissible penalty λ.
    pub fn mean_squared_error(&self, penalty: f64) -> f64 {
        self.mean_squared_errors(&[penalty])[0]
    }

    /// The same for each of several penalties, in one pass over the rows.
    pub fn mean_squared_errors(&self, penalties: &[f64]) -> Vec<f64> {
        let (n, (rank, m)) = (self.slack.len(), self.coordinates.shape());
        let (weights, factors): (Vec<_>, Vec<_>) =
            penalties.iter().map(|&penalty| self.weights(penalty)).unzip();
        let weights = Mat::from_fn(rank, penalties.len(), |j, k| weights[k][j]);
        let block_errors = |block: usize| -> Vec<f64> {
            let start = block * BLOCK_ROWS;
            let u = copy(self.svd.left.subrows(start, BLOCK_ROWS.min(n - start)));
            let slack = &self.slack[start..start + u.nrows()];
            let squares = Mat::from_fn(u.nrows(), rank, |i, j| u[(i, j)] * u[(i, j)]);
            let leverages = product(squares.as_ref(), weights.as_ref());
            let (mut filtered, mut residuals) = (zeros(rank, m), zeros(u.nrows(), m));
            let error = |(k, &factor): (usize, &f64)| {
                let factors: Vec<f64> =
                    slack.iter().map(|&slack| if slack == 0.0 { 1.0 } else { factor }).collect();
                filtered.copy_from(&self.coordinates);
                scale_rows(filtered.as_mut(), column(&weights, k));
                multiply_into(residuals.as_mut(), u.as_ref(), filtered.as_ref(), 1.0);
                scale_rows(residuals.as_mut(), &factors);
                if self.residuals.ncols() > 0 {
                    residuals += self.residuals.subrows(start, u.nrows());
                }
                let inverse = |i: usize| (slack[i] + factors[i] * leverages[(i, k)]).recip();
                scale_rows(residuals.as_mut(), &(0..u.nrows()).map(inverse).collect::<Vec<_>>());
                residuals.squared_norm_l2()
            };
            factors.iter().enumerate().map(error).collect()
        };
        let blocks = spread(n.div_ceil(BLOCK_ROWS), block_errors);
        (0..penalties.len())
            .map(|k| blocks.iter().map(|block| block[k]).sum::<f64>() / self.n_cells)
            .collect()
    }

    /// g as `factor · weights`, with the largest weight one, so that neither vanishes at λ = 0.
    fn weights(&self, penalty: f64) -> (Vec<f64>, f64) {
        let ridge = (self.slack.len() as f64 * penalty).min(f64::MAX / 2.0);
        let smallest = self.svd.values.last().map_or(1.0, |s| s * s) + ridge;
        (self.svd.values.iter().map(|s| smallest / (s * s + ridge)).collect(), ridge / smallest)
    }
}

/// κ for each row. Where it is too small to come from a subtraction, κ and ρ are computed again
/// from q, the part of the row's unit vector that the design cannot fit: κ = ‖q‖², ρ = qᵀY.
fn slack(design: &Design, svd: &Svd, residuals: &mut Mat<f64>) -> Vec<f64> {
    let n = design.n_samples();
    let mut slack = vec![1.0 - f64::from(design.has_intercept()) / n as f64; n];
    for j in 0..svd.values.len() {
        slack.iter_mut().zip(column(&svd.left, j)).for_each(|(slack, u)| *slack -= u * u);
    }
    let delicate: Vec<usize> = (0..n).filter(|&i| slack[i] < 1e-4).collect();
    let noise = f64::EPSILON * n.max(design.n_features()) as f64;
    if delicate.is_empty() {
        return slack;
    }
    let original = copy(residuals.as_ref());
    for rows in delicate.chunks(64) {
        let mut unfit = Mat::zeros(n, rows.len());
        rows.iter().enumerate().for_each(|(j, &i)| column_mut(&mut unfit, j)[i] = 1.0);
        for _ in 0..2 {
            unfit = Centred::when(design.has_intercept(), unfit.as_ref()).values;
            let fitted = product(svd.left.transpose(), unfit.as_ref());
            multiply_add(unfit.as_mut(), svd.left.as_ref(), fitted.as_ref(), -1.0);
        }
        let refined = product(unfit.transpose(), original.as_ref());
        for (j, &i) in rows.iter().enumerate() {
            // How far rounding in X can move q: its size times the norm of row i of X⁺ᵀ.
            let reach = |(u, s): (&f64, &f64)| (u * svd.values[0] / s).powi(2);
            let sensitivity: f64 = svd.left.row(i).iter().zip(&svd.values).map(reach).sum();
            let threshold = (100.0 * noise * noise * sensitivity).min(1e-16);
            slack[i] = unfit.col(j).squared_norm_l2();
            if slack[i] <= threshold {
                slack[i] = 0.0;
                residuals.row_mut(i).fill(0.0);
            } else {
                residuals.row_mut(i).copy_from(refined.row(j));
            }
        }
    }
    slack
}
