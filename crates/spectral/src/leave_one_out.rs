use std::borrow::Cow;
use std::ops::Range;

use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{
    Svd, column, column_mut, compress_columns, copy, gaussian, multiply_add, product, row_squares,
    scale_rows, scaled_columns, scaled_rows, spread, stream, zeros,
};

use crate::{Design, DesignError};

/// Rows handled at a time, so that no second n × m matrix is needed.
const BLOCK_ROWS: usize = 512;
/// On taller data, forming YYᵀ costs more than having fewer outputs saves.
const COMPRESSED_ROWS_PER_INPUT: usize = 10;
/// Where κ can only come from a subtraction, a smaller one is rounding.
const LEAST_SLACK: f64 = 1e-8;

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
    left: MatRef<'a, f64>,
    singular_values: &'a [f64],
    n_samples: usize,
    dof: usize,
    /// Z, for outputs compressed to fewer columns where that pays.
    coordinates: Cow<'a, Mat<f64>>,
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
        let outputs = design.outputs(y)?.values;
        let coordinates = product(design.svd()?.left.transpose(), outputs.as_ref());
        Self::with(design, outputs.as_ref(), Cow::Owned(coordinates))
    }

    /// The same for outputs that are centred already, and their Z.
    ///
    /// # Errors
    /// If there is only one row.
    pub fn of_prepared(
        design: &'a Design,
        y: MatRef<'_, f64>,
        coordinates: &'a Mat<f64>,
    ) -> Result<Self, DesignError> {
        Self::with(design, y, Cow::Borrowed(coordinates))
    }

    /// [`LeaveOneOut::of_prepared`] with many outputs replaced by fewer that give the same errors.
    ///
    /// # Errors
    /// If there is only one row.
    pub fn compressed(
        design: &'a Design,
        y: MatRef<'_, f64>,
        coordinates: &'a Mat<f64>,
    ) -> Result<Self, DesignError> {
        let (n, svd) = (design.n_samples(), design.svd()?);
        let fewer = if y.ncols() <= n || n >= COMPRESSED_ROWS_PER_INPUT * design.n_features() {
            Self::of_prepared(design, y, coordinates)
        } else if svd.values.len() == design.dof() {
            Self::with(design, y, Cow::Owned(compress_columns(coordinates.as_ref())?))
        } else {
            Self::new(design, design.project(compress_columns(y)?.as_ref()).as_ref())
        };
        Ok(Self { n_outputs: y.ncols(), ..fewer? })
    }

    fn with(
        design: &'a Design,
        y: MatRef<'_, f64>,
        coordinates: Cow<'a, Mat<f64>>,
    ) -> Result<Self, DesignError> {
        let (n, n_outputs) = y.shape();
        if n < 2 {
            return Err(DesignError::TooFewSamples { n_samples: n });
        }
        let svd = design.svd()?;
        let (residuals, one_minus_leverage) = if svd.values.len() == design.dof() {
            (Mat::zeros(n, 0), vec![0.0; n])
        } else {
            let mut rest = copy(y);
            multiply_add(rest.as_mut(), svd.left.as_ref(), Mat::as_ref(&coordinates), -1.0);
            let one_minus_leverage = one_minus_leverage(design, svd, &mut rest);
            (rest, one_minus_leverage)
        };
        Ok(Self {
            left: svd.left.as_ref(),
            singular_values: &svd.values,
            n_samples: n,
            dof: design.dof(),
            coordinates,
            residuals,
            one_minus_leverage,
            counted: counted(&design.unpenalised_leverages()),
            n_outputs,
        })
    }

    /// The same for some of the real rows of a design that was made from their summary, given their
    /// [scores](Design::scores), their prepared outputs, and their leverages under the intercept
    /// and the covariates. The first two are times the root of each row's weight.
    ///
    /// # Errors
    /// As [`Design::svd`].
    pub fn of_rows(
        (design, coordinates): (&'a Design, &'a Mat<f64>),
        (left, mut y): (MatRef<'a, f64>, Mat<f64>),
        unpenalised_leverages: &[f64],
    ) -> Result<Self, DesignError> {
        multiply_add(y.as_mut(), left, coordinates.as_ref(), -1.0);
        let leverages = row_squares(left).into_iter().zip(unpenalised_leverages);
        let mut one_minus_leverage: Vec<f64> = leverages.map(|(a, b)| 1.0 - a - b).collect();
        for (row, slack) in one_minus_leverage.iter_mut().enumerate() {
            if *slack < LEAST_SLACK {
                *slack = 0.0;
                y.row_mut(row).fill(0.0);
            }
        }
        Ok(Self {
            left,
            singular_values: design.singular_values()?,
            n_samples: design.n_samples(),
            dof: design.dof(),
            coordinates: Cow::Borrowed(coordinates),
            n_outputs: y.ncols(),
            residuals: y,
            one_minus_leverage,
            counted: counted(unpenalised_leverages),
        })
    }

    /// For any range of the outputs, the residual of every cell when its row is left out. It is NaN
    /// in a row that does not count.
    pub fn residuals(&self, penalty: f64) -> impl Fn(Range<usize>) -> Mat<f64> {
        let (weights, factor) = self.weights(penalty);
        let mut map = scaled_columns(self.left, &weights);
        let mut sums = faer::Col::zeros(map.nrows());
        for (u, weighted) in self.left.col_iter().zip(map.col_iter()) {
            faer::zip!(&mut sums, u, weighted)
                .for_each(|faer::unzip!(sum, u, weighted)| *sum += u * weighted);
        }
        let [of_fit, of_rest] =
            self.factors(0..map.nrows(), factor, &Vec::from_iter(sums.iter().copied()));
        scale_rows(map.as_mut(), &of_fit);
        move |outputs| {
            let z = self.coordinates.get(.., outputs.clone());
            let mut residuals = match self.residuals.ncols() {
                0 => zeros(map.nrows(), z.ncols()),
                _ => scaled_rows(self.residuals.get(.., outputs), &of_rest),
            };
            multiply_add(residuals.as_mut(), map.as_ref(), z, 1.0);
            residuals
        }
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
            coordinates: Cow::Owned(mix(&self.coordinates)),
            residuals: mix(&self.residuals),
            one_minus_leverage: self.one_minus_leverage.clone(),
            counted: self.counted.clone(),
            ..*self
        }
    }

    /// The error if every row had the mean leverage: generalised cross-validation. It costs almost
    /// nothing, and is close to the exact error when there are many rows for each input.
    pub fn generalized_errors(&self, penalties: &[f64]) -> Vec<f64> {
        let (energies, outside) =
            (row_squares(Mat::as_ref(&self.coordinates)), self.residuals.squared_norm_l2());
        let (n, unfitted) = (self.n_samples as f64, (self.dof - energies.len()) as f64);
        let error = |&penalty: &f64| {
            let (weights, factor) = self.weights(penalty);
            let missed = weights.iter().zip(&energies).map(|(w, z)| (factor * w).powi(2) * z);
            let mean_rest = (unfitted + factor * weights.iter().sum::<f64>()) / n;
            (outside + missed.sum::<f64>()) / (mean_rest.powi(2) * n * self.n_outputs as f64)
        };
        penalties.iter().map(error).collect()
    }

    /// The mean over all cells of the squared leave-one-out residual, for an admissible penalty λ.
    pub fn mean_squared_error(&self, penalty: f64) -> f64 {
        self.mean_squared_errors(&[penalty])[0]
    }

    /// The same for each of several penalties, in one pass over the rows.
    pub fn mean_squared_errors(&self, penalties: &[f64]) -> Vec<f64> {
        let n = self.counted.len();
        let blocks = spread(n.div_ceil(BLOCK_ROWS), |block| {
            let rows = block * BLOCK_ROWS..n.min((block + 1) * BLOCK_ROWS);
            let sum = |own: Mat<f64>| row_squares(own.as_ref()).iter().map(|s| s.max(0.0)).sum();
            self.residuals_of_rows(rows, penalties).map(sum).collect::<Vec<f64>>()
        });
        (0..penalties.len())
            .map(|k| blocks.iter().map(|block| block[k]).sum::<f64>() / self.n_cells())
            .collect()
    }

    /// The [residuals](LeaveOneOut::residuals) of a few rows, at each penalty in turn.
    pub fn residuals_of_rows(
        &self,
        rows: Range<usize>,
        penalties: &[f64],
    ) -> impl Iterator<Item = Mat<f64>> {
        let (u, weights) = (
            self.left.get(rows.clone(), ..),
            Vec::from_iter(penalties.iter().map(|&p| self.weights(p))),
        );
        let mut squares = copy(u);
        faer::zip!(&mut squares).for_each(|faer::unzip!(u)| *u *= *u);
        let all = Mat::from_fn(u.ncols(), weights.len(), |j, k| weights[k].0[j]);
        let leverages = product(squares.as_ref(), all.as_ref());
        weights.into_iter().enumerate().map(move |(k, (weights, factor))| {
            let [of_fit, of_rest] = self.factors(rows.clone(), factor, column(&leverages, k));
            let filtered = scaled_rows(Mat::as_ref(&self.coordinates), &weights);
            let mut residuals = product(u, filtered.as_ref());
            scale_rows(residuals.as_mut(), &of_fit);
            if self.residuals.ncols() > 0 {
                residuals += scaled_rows(self.residuals.get(rows.clone(), ..), &of_rest);
            }
            residuals
        })
    }

    /// What multiplies each row's `Σⱼ Uᵢⱼ weightⱼ Zⱼ` and its ρ, given its `Σⱼ Uᵢⱼ² weightⱼ`. The
    /// `factor` of the weights cancels in a row of leverage one.
    fn factors(&self, rows: Range<usize>, factor: f64, sums: &[f64]) -> [Vec<f64>; 2] {
        let of_row = |(row, sum): (usize, &f64)| {
            let kappa = self.one_minus_leverage[row];
            let factor = if kappa == 0.0 { 1.0 } else { factor };
            let slack = if self.counted[row] == 0.0 { f64::NAN } else { kappa + factor * sum };
            (factor / slack, slack.recip())
        };
        <(Vec<f64>, Vec<f64>)>::into(rows.zip(sums).map(of_row).unzip())
    }

    /// g as `factor · weights`, with the largest weight one, so that neither vanishes at λ = 0.
    fn weights(&self, penalty: f64) -> (Vec<f64>, f64) {
        let total_penalty = (self.n_samples as f64 * penalty).min(f64::MAX / 2.0);
        let smallest = self.singular_values.last().map_or(1.0, |s| s * s) + total_penalty;
        (
            self.singular_values.iter().map(|s| smallest / (s * s + total_penalty)).collect(),
            total_penalty / smallest,
        )
    }
}

/// The other rows say nothing about a row that has a covariate to itself.
fn counted(unpenalised_leverages: &[f64]) -> Vec<f64> {
    unpenalised_leverages.iter().map(|&h| f64::from(h < 1.0 - 1e-9)).collect()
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
