use std::ops::Range;

use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{
    batches, column, column_mut, copy, gaussian, multiply_add, product, row_squares, scale_rows,
    scaled_rows, spread, stream, vectorised, zeros,
};

use crate::{Design, DesignError};

/// Rows handled at a time, so that no second n × m matrix is needed.
const BLOCK_ROWS: usize = 192;
/// Penalties are taken together until they give a product this many columns.
const STACKED_COLUMNS: usize = 192;
/// Where κ can only come from a subtraction, a smaller one is rounding.
const LEAST_SLACK: f64 = 1e-8;

/// The directions that ridge fits, in some or all of the rows.
#[derive(Debug, Clone, Copy)]
pub struct Directions<'a> {
    /// Those without a penalty.
    pub unpenalised: MatRef<'a, f64>,
    /// U.
    pub left: MatRef<'a, f64>,
    /// D.
    pub singular_values: &'a [f64],
    /// The number of all rows.
    pub n_samples: usize,
    /// The relative error of U, if it holds all rows and comes from an SVD.
    pub rounding: Option<f64>,
}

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
    directions: Directions<'a>,
    /// Z.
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
        let outputs = design.outputs(y)?.values;
        if outputs.nrows() < 2 {
            return Err(DesignError::TooFewSamples { n_samples: outputs.nrows() });
        }
        let coordinates = product(design.left()?.transpose(), outputs.as_ref());
        Ok(Self::of_rows(design.directions()?, coordinates, outputs))
    }

    /// The same for the rows that the directions hold, given Z of all rows, and their own outputs,
    /// weighted and freed.
    pub fn of_rows(directions: Directions<'a>, coordinates: Mat<f64>, mut y: Mat<f64>) -> Self {
        let Directions { unpenalised, left, n_samples, .. } = directions;
        let (n_outputs, of_level) = (y.ncols(), row_squares(unpenalised));
        // The other rows say nothing about a row that has a covariate to itself.
        let counted = of_level.iter().map(|&h| f64::from(h < 1.0 - 1e-9)).collect();
        let mut one_minus_leverage = vec![0.0; y.nrows()];
        if left.ncols() + unpenalised.ncols() >= n_samples {
            y = zeros(y.nrows(), 0);
        } else {
            multiply_add(y.as_mut(), left, coordinates.as_ref(), -1.0);
            one_minus_leverage =
                row_squares(left).into_iter().zip(of_level).map(|(a, b)| 1.0 - a - b).collect();
            match directions.rounding {
                Some(rounding) => refine(directions, rounding, &mut one_minus_leverage, &mut y),
                None => {
                    for (row, slack) in
                        one_minus_leverage.iter_mut().enumerate().filter(|row| *row.1 < LEAST_SLACK)
                    {
                        *slack = 0.0;
                        y.row_mut(row).fill(0.0);
                    }
                }
            }
        }
        Self { directions, coordinates, residuals: y, one_minus_leverage, counted, n_outputs }
    }

    /// The residual of every cell when its row is left out. It is NaN in a row that does not count.
    pub fn residuals(&self, penalty: f64) -> Mat<f64> {
        let (rows, (weights, factor)) = (0..self.counted.len(), self.weights(penalty));
        let sums = self.leverage_sums(rows.clone(), &[&weights]);
        let [of_fit, of_rest] = self.factors(rows, factor, column(&sums, 0));
        let mut residuals = product(
            self.directions.left,
            scaled_rows(self.coordinates.as_ref(), &weights).as_ref(),
        );
        scale_rows(residuals.as_mut(), &of_fit);
        if self.residuals.ncols() > 0 {
            residuals += scaled_rows(self.residuals.as_ref(), &of_rest);
        }
        residuals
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
        let (energies, outside) =
            (row_squares(self.coordinates.as_ref()), self.residuals.squared_norm_l2());
        let n = self.directions.n_samples as f64;
        let unfitted = n - (self.directions.unpenalised.ncols() + energies.len()) as f64;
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
        self.squared_errors(penalties).into_iter().map(|sum| sum / self.n_cells()).collect()
    }

    /// The sums of which those are the means.
    pub fn squared_errors(&self, penalties: &[f64]) -> Vec<f64> {
        let width = self.coordinates.ncols();
        let blocks = Vec::from_iter(batches(self.counted.len(), BLOCK_ROWS));
        let of_some = |penalties: &[f64]| {
            let (weights, factors): (Vec<_>, Vec<_>) =
                penalties.iter().map(|&penalty| self.weights(penalty)).unzip();
            let mut filtered = zeros(self.coordinates.nrows(), width * penalties.len());
            for (k, weights) in weights.iter().enumerate() {
                let mut part = filtered.subcols_mut(k * width, width);
                part.copy_from(&self.coordinates);
                scale_rows(part, weights);
            }
            let by_block = spread(blocks.len(), |block| {
                let rows = blocks[block].clone();
                let fits = product(self.directions.left.get(rows.clone(), ..), filtered.as_ref());
                let sums = self.leverage_sums(rows.clone(), &Vec::from_iter(&weights));
                let of_penalty = |k: usize| {
                    let multipliers = self.factors(rows.clone(), factors[k], column(&sums, k));
                    (0..width)
                        .map(|j| {
                            self.square_of(
                                column(&fits, k * width + j),
                                j,
                                rows.clone(),
                                &multipliers,
                            )
                        })
                        .sum()
                };
                (0..penalties.len()).map(of_penalty).collect::<Vec<f64>>()
            });
            (0..penalties.len()).map(move |k| by_block.iter().map(|block| block[k]).sum::<f64>())
        };
        penalties.chunks((STACKED_COLUMNS / width.max(1)).max(1)).flat_map(of_some).collect()
    }

    /// The sum of one output's squared residuals in the rows that count.
    fn square_of(
        &self,
        fit: &[f64],
        output: usize,
        rows: Range<usize>,
        [of_fit, of_rest]: &[Vec<f64>; 2],
    ) -> f64 {
        let mut residuals =
            Vec::from_iter(fit.iter().zip(of_fit).map(|(fit, factor)| fit * factor));
        if self.residuals.ncols() > 0 {
            let rest = column(&self.residuals, output)[rows].iter().zip(of_rest);
            residuals
                .iter_mut()
                .zip(rest)
                .for_each(|(residual, (rest, factor))| *residual += rest * factor);
        }
        vectorised(
            #[inline(always)]
            || {
                let mut sums = [0.0; twolayer_linalg::LANES];
                twolayer_linalg::lanes(&residuals, |lane, r| {
                    sums[lane] += if r.is_nan() { 0.0 } else { r * r }
                });
                sums.iter().sum()
            },
        )
    }

    /// `Σⱼ Uᵢⱼ² weightⱼ` for these rows, in a column for each list of weights.
    fn leverage_sums(&self, rows: Range<usize>, weights: &[&Vec<f64>]) -> Mat<f64> {
        let mut squares = copy(self.directions.left.get(rows, ..));
        faer::zip!(&mut squares).for_each(|faer::unzip!(u)| *u *= *u);
        product(
            squares.as_ref(),
            Mat::from_fn(squares.ncols(), weights.len(), |j, k| weights[k][j]).as_ref(),
        )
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
        let total_penalty = (self.directions.n_samples as f64 * penalty).min(f64::MAX / 2.0);
        let smallest =
            self.directions.singular_values.last().map_or(1.0, |s| s * s) + total_penalty;
        (
            self.directions
                .singular_values
                .iter()
                .map(|s| smallest / (s * s + total_penalty))
                .collect(),
            total_penalty / smallest,
        )
    }
}

/// Where κ is too small to come from a subtraction, computes κ and ρ again from q, the part of the
/// row's unit vector that the design cannot fit: κ = ‖q‖², ρ = qᵀY.
fn refine(
    directions: Directions<'_>,
    noise: f64,
    one_minus_leverage: &mut [f64],
    residuals: &mut Mat<f64>,
) {
    let Directions { unpenalised, left, singular_values, .. } = directions;
    let n = left.nrows();
    let delicate: Vec<usize> = (0..n).filter(|&i| one_minus_leverage[i] < 1e-4).collect();
    if delicate.is_empty() {
        return;
    }
    let original = copy(residuals.as_ref());
    for rows in delicate.chunks(64) {
        let mut unfit = Mat::zeros(n, rows.len());
        rows.iter().enumerate().for_each(|(j, &i)| column_mut(&mut unfit, j)[i] = 1.0);
        for basis in [unpenalised, left, unpenalised, left] {
            let fitted = product(basis.transpose(), unfit.as_ref());
            multiply_add(unfit.as_mut(), basis, fitted.as_ref(), -1.0);
        }
        let refined = product(unfit.transpose(), original.as_ref());
        for (j, &i) in rows.iter().enumerate() {
            // How far rounding in X can move q: its size times the norm of row i of X⁺ᵀ.
            let pull = |(u, s): (&f64, &f64)| (u * singular_values[0] / s).powi(2);
            let sensitivity: f64 = left.row(i).iter().zip(singular_values).map(pull).sum();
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
}
