//! Rows made ready for a penalised fit.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    multiply_add, product, reciprocals, row_squares, scale_columns, scale_rows, scaled_columns,
    select_columns, stack, subtract_from_columns, zeros,
};

use crate::centring::root_mean_squares;
use crate::decomposition::{Rounding, decompose};
use crate::summary::reduce_rows;
use crate::{Centred, DesignError, Digits, Summary};

/// Rows that are weighted, centred and freed of the covariates, so that what remains is a regression
/// without any of these (Frisch, Waugh and Lovell). A covariate's own column is zero.
#[derive(Debug, Clone)]
pub struct Sample {
    x: Mat<f64>,
    y: Mat<f64>,
    n_samples: usize,
    weight: f64,
    dof: usize,
    unpenalised: Unpenalised,
    /// The directions that were removed, as orthonormal columns; none if the rows are not real.
    pub(crate) basis: Mat<f64>,
    /// The norm of what was removed from each input.
    pub(crate) removed: Vec<f64>,
}

/// The least-squares fit of the intercept and the covariates to the inputs and to the outputs.
#[derive(Debug, Clone)]
pub struct Unpenalised {
    /// The mean of each input; zeros without an intercept.
    pub input_means: Vec<f64>,
    /// The same for each output.
    pub output_means: Vec<f64>,
    covariates: Vec<usize>,
    /// One over the sum of the weights; zero without an intercept.
    intercept_leverage: f64,
    /// What takes centred covariates to an orthonormal basis.
    whitener: Mat<f64>,
    /// The slope of each input on each covariate.
    input_slopes: Mat<f64>,
    /// The same for each output.
    pub output_slopes: Mat<f64>,
}

impl Sample {
    /// Prepares finite rows with positive weights, in their own memory.
    ///
    /// # Errors
    /// If the decomposition of the covariates does not converge.
    pub fn new(
        (x, y): (Mat<f64>, Mat<f64>),
        weights: Option<&[f64]>,
        intercept: bool,
        covariates: &[usize],
    ) -> Result<Self, DesignError> {
        let n = x.nrows();
        let roots: Vec<f64> = (0..n).map(|i| weights.map_or(1.0, |w| w[i].sqrt())).collect();
        let [x, y] = [x, y].map(|values| {
            let mut centred = match intercept {
                true => Centred::weighted(values, weights),
                false => Centred { means: vec![0.0; values.ncols()], values },
            };
            if weights.is_some() {
                scale_rows(centred.values.as_mut(), &roots);
            }
            centred
        });
        let weight = weights.map_or(n as f64, |weights| weights.iter().sum());
        let mut sample = Self::of_centred((x, y), (n, weight), intercept, covariates)?;
        let constant = Mat::from_fn(usize::from(intercept), n, |_, i| roots[i] / weight.sqrt());
        sample.basis = stack(&[constant.as_ref(), sample.basis.transpose()]).transpose().to_owned();
        Ok(sample)
    }

    /// The same from a summary. Its rows are combinations of the real ones, and give the same fits.
    ///
    /// # Errors
    /// As [`Sample::new`].
    pub fn of_summary(
        summary: Summary,
        intercept: bool,
        covariates: &[usize],
    ) -> Result<Self, DesignError> {
        let size = (summary.count, summary.weight);
        let (mut inputs, mut outputs) = (summary.input_means.clone(), summary.output_means.clone());
        let (x, y) = if intercept {
            (summary.x, summary.y)
        } else {
            inputs.iter_mut().chain(&mut outputs).for_each(|mean| *mean = 0.0);
            let (x, y) = summary.rows_about(&inputs, &outputs);
            reduce_rows(x, y)
        };
        let centred = (Centred { values: x, means: inputs }, Centred { values: y, means: outputs });
        let sample = Self::of_centred(centred, size, intercept, covariates)?;
        Ok(Self { basis: zeros(sample.x.nrows(), 0), ..sample })
    }

    fn of_centred(
        (mut x, mut y): (Centred, Centred),
        (n_samples, weight): (usize, f64),
        intercept: bool,
        covariates: &[usize],
    ) -> Result<Self, DesignError> {
        let mut removed: Vec<f64> = x.means.iter().map(|mean| weight.sqrt() * mean.abs()).collect();
        let dof = n_samples - usize::from(intercept);
        let columns = select_columns(x.values.as_ref(), covariates);
        let (basis, inverse) = span(&columns, (n_samples, dof), |k| removed[covariates[k]])?;
        let relative = f64::EPSILON * n_samples as f64;
        let free = |Centred { values, means }: &mut Centred| {
            if covariates.is_empty() {
                return (zeros(0, means.len()), Vec::new());
            }
            let before: Vec<f64> = values.col_iter().map(|column| column.norm_l2()).collect();
            let along = product(basis.transpose(), values.as_ref());
            multiply_add(values.as_mut(), basis.as_ref(), along.as_ref(), -1.0);
            for ((mut column, norm), mean) in values.col_iter_mut().zip(&before).zip(&*means) {
                let stored = 4.0 * f64::EPSILON * weight.sqrt() * mean.abs();
                if column.norm_l2() <= 100.0 * relative * norm + stored {
                    column.fill(0.0);
                }
            }
            (product(inverse.as_ref(), along.as_ref()), before)
        };
        let ((input_slopes, norms), (output_slopes, _)) = (free(&mut x), free(&mut y));
        removed.iter_mut().zip(norms).for_each(|(removed, norm)| *removed += norm);
        covariates.iter().for_each(|&j| x.values.col_mut(j).fill(0.0));
        let unpenalised = Unpenalised {
            input_means: x.means,
            output_means: y.means,
            covariates: covariates.to_vec(),
            intercept_leverage: f64::from(intercept) / weight,
            whitener: inverse,
            input_slopes,
            output_slopes,
        };
        let (x, y, dof) = (x.values, y.values, dof - basis.ncols());
        Ok(Self { x, y, n_samples, weight, dof, unpenalised, basis, removed })
    }

    /// The same, where the rows were stand-ins for so many real ones.
    pub fn standing_for(self, n_samples: usize) -> Self {
        Self { n_samples, dof: (self.dof + n_samples).saturating_sub(self.n_samples), ..self }
    }

    /// The prepared inputs.
    pub fn x(&self) -> MatRef<'_, f64> {
        self.x.as_ref()
    }

    /// The prepared outputs.
    pub fn y(&self) -> MatRef<'_, f64> {
        self.y.as_ref()
    }

    /// The number of real rows.
    pub fn n_samples(&self) -> usize {
        self.n_samples
    }

    /// The sum of their weights.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Their number, less the rank of the intercept and the covariates.
    pub fn dof(&self) -> usize {
        self.dof
    }

    /// What was removed.
    pub fn unpenalised(&self) -> &Unpenalised {
        &self.unpenalised
    }

    /// The weighted root mean square of each prepared input.
    pub fn input_std_devs(&self) -> Vec<f64> {
        root_mean_squares(self.x(), self.weight)
    }

    /// The same for each output.
    pub fn output_std_devs(&self) -> Vec<f64> {
        root_mean_squares(self.y(), self.weight)
    }

    /// Multiplies each prepared output by its factor. [`Sample::unpenalised`] stays in the data's units.
    pub fn scale_outputs(&mut self, factors: &[f64]) {
        scale_columns(self.y.as_mut(), factors);
    }
}

/// An orthonormal basis U of the columns, and the matrix that takes UᵀY to their coefficients.
fn span(
    columns: &Mat<f64>,
    (n_samples, dof): (usize, usize),
    removed: impl Fn(usize) -> f64,
) -> Result<(Mat<f64>, Mat<f64>), DesignError> {
    let gains = reciprocals(&root_mean_squares(columns.as_ref(), 1.0));
    let rank = gains.iter().filter(|&&gain| gain > 0.0).count().min(dof);
    if rank == 0 {
        return Ok((zeros(columns.nrows(), 0), zeros(columns.ncols(), 0)));
    }
    let scaled = scaled_columns(columns.as_ref(), &gains);
    let rounding = Rounding::new(scaled.as_ref(), n_samples, |k| removed(k) * gains[k]);
    let mut svd = decompose(scaled.as_ref(), rank, &rounding, Digits::All)?;
    scale_columns(svd.right.as_mut(), &reciprocals(&svd.values));
    scale_rows(svd.right.as_mut(), &gains);
    Ok((svd.left, svd.right))
}

impl Unpenalised {
    /// Prepares other rows of X, without weighting them. Also returns their centred covariates.
    pub fn free(&self, mut x: Mat<f64>) -> (Mat<f64>, Mat<f64>) {
        subtract_from_columns(&mut x, &self.input_means);
        self.free_centred(x)
    }

    /// The same for rows that are measured from the means already.
    pub fn free_centred(&self, mut x: Mat<f64>) -> (Mat<f64>, Mat<f64>) {
        let covariates = select_columns(x.as_ref(), &self.covariates);
        if !self.covariates.is_empty() {
            multiply_add(x.as_mut(), covariates.as_ref(), self.input_slopes.as_ref(), -1.0);
        }
        (x, covariates)
    }

    /// The leverage of each row with these centred covariates, at a weight of one.
    pub fn leverages(&self, covariates: MatRef<'_, f64>) -> Vec<f64> {
        let own = row_squares(product(covariates, self.whitener.as_ref()).as_ref());
        own.into_iter().map(|leverage| leverage + self.intercept_leverage).collect()
    }

    /// Writes the covariates' rows into coefficients that were fitted to the prepared inputs, given
    /// the slopes of the outputs on the covariates alone.
    pub fn restore(&self, coefficients: &mut Mat<f64>, output_slopes: MatRef<'_, f64>) {
        self.covariates.iter().for_each(|&j| coefficients.row_mut(j).fill(0.0));
        let slopes = output_slopes - product(self.input_slopes.as_ref(), coefficients.as_ref());
        for (slopes, &j) in slopes.row_iter().zip(&self.covariates) {
            coefficients.row_mut(j).copy_from(slopes);
        }
    }
}
