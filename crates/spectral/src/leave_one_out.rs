use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{
    Svd, column, column_mut, compress_columns, copy, gaussian, multiply_add, multiply_into,
    product, scale_rows, spread, stack, stream, zeros,
};

use crate::{Design, DesignError};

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
    one_minus_leverage: Vec<f64>,
    /// One for a row that counts in the errors, and zero for one that does not.
    counted: Vec<f64>,
    n_outputs: usize,
}

impl<'a> LeaveOneOut<'a> {
    /// Does the work that all penalties share.
    ///
    /// # Errors
    /// If `y` is unusable, or there is only one row.
    pub fn new(design: &'a Design, y: MatRef<'_, f64>) -> Result<Self, DesignError> {
        let (n, mut outputs) = (design.n_samples(), design.outputs(y)?.values);
        if outputs.ncols() > n && n < COMPRESSED_ROWS_PER_INPUT * design.n_features() {
            outputs = design.project(compress_columns(outputs.as_ref())?.as_ref());
        }
        Ok(Self { n_outputs: y.ncols(), ..Self::of_centred(design, outputs)? })
    }

    fn of_centred(design: &'a Design, mut outputs: Mat<f64>) -> Result<Self, DesignError> {
        let (n, n_outputs) = outputs.shape();
        if n < 2 {
            return Err(DesignError::TooFewSamples { n_samples: n });
        }
        let svd = design.svd()?;
        let coordinates = product(svd.left.transpose(), outputs.as_ref());
        let (residuals, one_minus_leverage) = if svd.values.len() == design.dof() {
            (Mat::zeros(n, 0), vec![0.0; n])
        } else {
            multiply_add(outputs.as_mut(), svd.left.as_ref(), coordinates.as_ref(), -1.0);
            let one_minus_leverage = one_minus_leverage(design, svd, &mut outputs);
            (outputs, one_minus_leverage)
        };
        // The other rows say nothing about a row that has a covariate to itself.
        let counted = design.unpenalised_leverages().into_iter().map(|h| f64::from(h < 1.0 - 1e-9));
        let counted = counted.collect();
        Ok(Self { svd, coordinates, residuals, one_minus_leverage, counted, n_outputs })
    }

    /// The residual of every cell when its row is left out. It is NaN in a row that has a covariate
    /// to itself.
    ///
    /// # Errors
    /// As [`LeaveOneOut::new`].
    pub fn residuals(
        design: &'a Design,
        y: MatRef<'_, f64>,
        penalty: f64,
    ) -> Result<Mat<f64>, DesignError> {
        let (n, outputs) = (design.n_samples(), design.outputs(y)?.values);
        // The residuals are a linear map of Y, which with many outputs is cheaper to form first.
        let (columns, mapped) = match y.ncols() > n && n < 2 * design.n_features() {
            true => (design.project(Mat::identity(n, n).as_ref()), Some(outputs)),
            false => (outputs, None),
        };
        let exact = Self::of_centred(design, columns)?;
        let blocks = exact.by_block(&[penalty], |residuals| residuals.clone());
        let map = stack(&blocks.iter().map(|block| block[0].as_ref()).collect::<Vec<_>>());
        let mut residuals = match mapped {
            Some(outputs) => product(map.as_ref(), outputs.as_ref()),
            None => map,
        };
        for row in (0..n).filter(|&row| exact.counted[row] == 0.0) {
            residuals.row_mut(row).fill(f64::NAN);
        }
        Ok(residuals)
    }

    /// Leaves these rows out of the errors. They are still fitted.
    ///
    /// # Panics
    /// If a row is out of range.
    pub fn ignoring(mut self, rows: impl IntoIterator<Item = usize>) -> Self {
        rows.into_iter().for_each(|row| self.counted[row] = 0.0);
        self
    }

    fn n_cells(&self) -> f64 {
        self.counted.iter().sum::<f64>().max(1.0) * self.n_outputs as f64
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
            one_minus_leverage: self.one_minus_leverage.clone(),
            counted: self.counted.clone(),
            ..*self
        }
    }

    /// The error if every row had the mean leverage: generalised cross-validation. It costs almost
    /// nothing, and is close to the exact error when there are many rows for each input.
    pub fn generalized_errors(&self, penalties: &[f64]) -> Vec<f64> {
        let energies: Vec<f64> =
            self.coordinates.row_iter().map(|row| row.squared_norm_l2()).collect();
        let (outside, one_minus_leverage) =
            (self.residuals.squared_norm_l2(), self.one_minus_leverage.iter().sum::<f64>());
        let error = |&penalty: &f64| {
            let (weights, factor) = self.weights(penalty);
            let missed: f64 = weights
                .iter()
                .zip(&energies)
                .map(|(weight, energy)| (factor * weight).powi(2) * energy)
                .sum();
            let mean_rest = (one_minus_leverage + factor * weights.iter().sum::<f64>())
                / self.one_minus_leverage.len() as f64;
            (outside + missed) / (mean_rest.powi(2) * self.n_cells())
        };
        penalties.iter().map(error).collect()
    }

    /// The mean over all cells of the squared leave-one-out residual, for an admissible penalty λ.
    pub fn mean_squared_error(&self, penalty: f64) -> f64 {
        self.mean_squared_errors(&[penalty])[0]
    }

    /// The same for each of several penalties, in one pass over the rows.
    pub fn mean_squared_errors(&self, penalties: &[f64]) -> Vec<f64> {
        let blocks = self.by_block(penalties, |residuals| residuals.squared_norm_l2());
        (0..penalties.len())
            .map(|k| blocks.iter().map(|block| block[k]).sum::<f64>() / self.n_cells())
            .collect()
    }

    /// For each block of rows and each penalty, `read` of the residuals.
    fn by_block<T: Send>(
        &self,
        penalties: &[f64],
        read: impl Fn(&Mat<f64>) -> T + Sync,
    ) -> Vec<Vec<T>> {
        let (n, (rank, m)) = (self.counted.len(), self.coordinates.shape());
        let (weights, factors): (Vec<_>, Vec<_>) =
            penalties.iter().map(|&penalty| self.weights(penalty)).unzip();
        let weights = Mat::from_fn(rank, penalties.len(), |j, k| weights[k][j]);
        spread(n.div_ceil(BLOCK_ROWS), |block| {
            let start = block * BLOCK_ROWS;
            let u = copy(self.svd.left.subrows(start, BLOCK_ROWS.min(n - start)));
            let kappa = &self.one_minus_leverage[start..start + u.nrows()];
            let squares = Mat::from_fn(u.nrows(), rank, |i, j| u[(i, j)] * u[(i, j)]);
            let leverages = product(squares.as_ref(), weights.as_ref());
            let (mut filtered, mut residuals) = (zeros(rank, m), zeros(u.nrows(), m));
            let at_penalty = |(k, &factor): (usize, &f64)| {
                let factors: Vec<f64> =
                    kappa.iter().map(|&kappa| if kappa == 0.0 { 1.0 } else { factor }).collect();
                filtered.copy_from(&self.coordinates);
                scale_rows(filtered.as_mut(), column(&weights, k));
                multiply_into(residuals.as_mut(), u.as_ref(), filtered.as_ref(), 1.0);
                scale_rows(residuals.as_mut(), &factors);
                if self.residuals.ncols() > 0 {
                    residuals += self.residuals.subrows(start, u.nrows());
                }
                let inverse = |i: usize| match self.counted[start + i] {
                    0.0 => 0.0,
                    _ => (kappa[i] + factors[i] * leverages[(i, k)]).recip(),
                };
                scale_rows(residuals.as_mut(), &(0..u.nrows()).map(inverse).collect::<Vec<_>>());
                read(&residuals)
            };
            factors.iter().enumerate().map(at_penalty).collect()
        })
    }

    /// g as `factor · weights`, with the largest weight one, so that neither vanishes at λ = 0.
    fn weights(&self, penalty: f64) -> (Vec<f64>, f64) {
        let total_penalty = (self.one_minus_leverage.len() as f64 * penalty).min(f64::MAX / 2.0);
        let smallest = self.svd.values.last().map_or(1.0, |s| s * s) + total_penalty;
        (
            self.svd.values.iter().map(|s| smallest / (s * s + total_penalty)).collect(),
            total_penalty / smallest,
        )
    }
}

/// κ for each row. Where it is too small to come from a subtraction, κ and ρ are computed again
/// from q, the part of the row's unit vector that the design cannot fit: κ = ‖q‖², ρ = qᵀY.
fn one_minus_leverage(design: &Design, svd: &Svd, residuals: &mut Mat<f64>) -> Vec<f64> {
    let n = design.n_samples();
    let mut one_minus_leverage: Vec<f64> =
        design.unpenalised_leverages().iter().map(|leverage| 1.0 - leverage).collect();
    for j in 0..svd.values.len() {
        one_minus_leverage
            .iter_mut()
            .zip(column(&svd.left, j))
            .for_each(|(one_minus_leverage, u)| *one_minus_leverage -= u * u);
    }
    let delicate: Vec<usize> = (0..n).filter(|&i| one_minus_leverage[i] < 1e-4).collect();
    let noise = f64::EPSILON * n.max(design.n_features()) as f64;
    if delicate.is_empty() {
        return one_minus_leverage;
    }
    let original = copy(residuals.as_ref());
    for rows in delicate.chunks(64) {
        let mut unfit = Mat::zeros(n, rows.len());
        rows.iter().enumerate().for_each(|(j, &i)| column_mut(&mut unfit, j)[i] = 1.0);
        for _ in 0..2 {
            unfit = design.project(unfit.as_ref());
            let fitted = product(svd.left.transpose(), unfit.as_ref());
            multiply_add(unfit.as_mut(), svd.left.as_ref(), fitted.as_ref(), -1.0);
        }
        let refined = product(unfit.transpose(), original.as_ref());
        for (j, &i) in rows.iter().enumerate() {
            // How far rounding in X can move q: its size times the norm of row i of X⁺ᵀ.
            let pull = |(u, s): (&f64, &f64)| (u * svd.values[0] / s).powi(2);
            let sensitivity: f64 = svd.left.row(i).iter().zip(&svd.values).map(pull).sum();
            let threshold = (100.0 * noise * noise * sensitivity).min(1e-16);
            one_minus_leverage[i] = unfit.col(j).squared_norm_l2();
            if one_minus_leverage[i] <= threshold {
                one_minus_leverage[i] = 0.0;
                residuals.row_mut(i).fill(0.0);
            } else {
                residuals.row_mut(i).copy_from(refined.row(j));
            }
        }
    }
    one_minus_leverage
}
