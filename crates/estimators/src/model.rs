use faer::{ColRef, Mat, MatRef};
use twolayer_linalg::{check_finite, multiply_into, scale_rows, zeros};
use twolayer_spectral::Design;

use crate::FitError;
use crate::error::{check_positive, check_size};

/// Rows centred at a time when predicting, so that X is never copied whole.
const BLOCK_ROWS: usize = 1024;

/// Settings that turn data into a model.
pub trait Estimator {
    /// Fits the outputs `y`, which have one row for each row of the design.
    ///
    /// # Errors
    /// If `y` does not suit the design, or a setting is impossible for these data.
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError>;
}

/// `ŷ = (x − input means) · coefficients + output means`, in the units of the data.
///
/// The means are kept apart, because a single intercept would lose digits on inputs far from zero.
#[derive(Debug, Clone, PartialEq)]
pub struct LinearModel {
    coefficients: Mat<f64>,
    input_means: Vec<f64>,
    output_means: Vec<f64>,
}

impl LinearModel {
    /// A model from its parts. The coefficients are features by outputs.
    ///
    /// # Errors
    /// If the sizes disagree or a value is not finite.
    pub fn new(
        coefficients: Mat<f64>,
        input_means: Vec<f64>,
        output_means: Vec<f64>,
    ) -> Result<Self, FitError> {
        check_size("the number of input means", input_means.len(), coefficients.nrows())?;
        check_size("the number of output means", output_means.len(), coefficients.ncols())?;
        let finite_means = input_means.iter().chain(&output_means).all(|mean| mean.is_finite());
        if !(finite_means && coefficients.is_all_finite()) {
            return Err(FitError::Overflow("coefficients"));
        }
        Ok(Self { coefficients, input_means, output_means })
    }

    /// A model from coefficients of the preprocessed [`Design::inputs`].
    ///
    /// # Errors
    /// As [`LinearModel::new`].
    pub fn on_design(
        design: &Design,
        mut coefficients: Mat<f64>,
        output_means: Vec<f64>,
    ) -> Result<Self, FitError> {
        check_size("the number of coefficient rows", coefficients.nrows(), design.n_features())?;
        scale_rows(coefficients.as_mut(), design.multipliers());
        Self::new(coefficients, design.means().to_vec(), output_means)
    }

    /// The coefficients, the input means and the output means.
    pub fn into_parts(self) -> (Mat<f64>, Vec<f64>, Vec<f64>) {
        (self.coefficients, self.input_means, self.output_means)
    }

    /// d.
    pub fn n_features(&self) -> usize {
        self.coefficients.nrows()
    }

    /// m.
    pub fn n_outputs(&self) -> usize {
        self.coefficients.ncols()
    }

    /// The coefficients, features by outputs.
    pub fn coefficients(&self) -> MatRef<'_, f64> {
        self.coefficients.as_ref()
    }

    /// The mean of each input in training; zeros without an intercept.
    pub fn input_means(&self) -> &[f64] {
        &self.input_means
    }

    /// The prediction at the input means.
    pub fn output_means(&self) -> &[f64] {
        &self.output_means
    }

    /// The prediction at x = 0.
    pub fn intercepts(&self) -> Vec<f64> {
        let means = ColRef::from_slice(&self.input_means).transpose();
        let columns = self.coefficients.col_iter().zip(&self.output_means);
        columns.map(|(column, mean)| mean - means * column).collect()
    }

    /// The mean squared error of its predictions for the rows `x`, whose outputs are `y`.
    ///
    /// # Errors
    /// As [`LinearModel::predict`], or if there are no rows, or `y` is not finite or has another
    /// shape than the predictions.
    pub fn mean_squared_error(
        &self,
        x: MatRef<'_, f64>,
        y: MatRef<'_, f64>,
    ) -> Result<f64, FitError> {
        check_size("the number of held-out inputs", x.ncols(), self.n_features())?;
        check_size("the number of held-out outputs", y.ncols(), self.n_outputs())?;
        check_size("the number of rows in the held-out y", y.nrows(), x.nrows())?;
        check_finite(y)?;
        let rows = check_positive("the number of held-out rows", y.nrows() as f64)?;
        Ok((self.predict(x)? - y).squared_norm_l2() / (rows * y.ncols() as f64))
    }

    /// Predicts each row of `x`.
    ///
    /// # Errors
    /// If `x` does not have d columns or is not finite, or a prediction overflows.
    pub fn predict(&self, x: MatRef<'_, f64>) -> Result<Mat<f64>, FitError> {
        check_size("the number of columns in x", x.ncols(), self.n_features())?;
        check_finite(x)?;
        let mut predictions = zeros(x.nrows(), self.n_outputs());
        for start in (0..x.nrows()).step_by(BLOCK_ROWS) {
            let rows = BLOCK_ROWS.min(x.nrows() - start);
            let centred =
                Mat::from_fn(rows, x.ncols(), |i, j| x[(start + i, j)] - self.input_means[j]);
            let block = predictions.subrows_mut(start, rows);
            multiply_into(block, centred.as_ref(), self.coefficients(), 1.0);
        }
        for (j, mean) in self.output_means.iter().enumerate() {
            predictions.col_as_slice_mut(j).iter_mut().for_each(|value| *value += mean);
        }
        if predictions.is_all_finite() {
            Ok(predictions)
        } else {
            Err(FitError::Overflow("predictions"))
        }
    }
}
