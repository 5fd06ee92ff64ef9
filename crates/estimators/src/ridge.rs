use faer::{Mat, MatRef};
use twolayer_linalg::{Svd, copy, multiply_add, product, scale_columns, scale_rows};
use twolayer_spectral::Design;

use crate::{Estimator, FitError, LinearModel};

/// Beyond this condition number of `XᵀX + nλI`, a single solve loses digits that can be had.
const REFINED_CONDITION: f64 = 1e6;

/// Ridge regression: the minimiser of `‖y − Xb‖²/n + λ‖b‖²` for each output.
///
/// λ = 0 gives minimum-norm least squares. A negative λ is admissible while every non-zero
/// eigenvalue of `XᵀX/n` exceeds −λ; the coefficients then stay in the row space of X.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Ridge {
    /// λ.
    pub penalty: f64,
}

impl Ridge {
    /// Ridge with penalty λ.
    pub fn new(penalty: f64) -> Self {
        Self { penalty }
    }

    /// Checks that the design admits this penalty.
    ///
    /// # Errors
    /// If λ is not finite, or cancels an eigenvalue.
    pub fn check(self, design: &Design) -> Result<(), FitError> {
        shifted_eigenvalues(design, self.penalty).map(drop)
    }

    /// Whether [`Ridge::solve`] keeps digits that a plain filter on the singular values would lose.
    ///
    /// # Errors
    /// As [`Ridge::check`].
    pub fn is_delicate(self, design: &Design) -> Result<bool, FitError> {
        let shifted = shifted_eigenvalues(design, self.penalty)?;
        Ok(shifted
            .first()
            .zip(shifted.last())
            .is_some_and(|(top, low)| *top > REFINED_CONDITION * low))
    }

    /// The coefficients of the preprocessed inputs, for outputs that are already centred.
    ///
    /// # Errors
    /// As [`Ridge::check`].
    pub fn solve(self, design: &Design, y: MatRef<'_, f64>) -> Result<Mat<f64>, FitError> {
        let svd = design.svd()?;
        let shifted = shifted_eigenvalues(design, self.penalty)?;
        let filter: Vec<f64> =
            svd.values.iter().zip(&shifted).map(|(s, shifted)| s / shifted).collect();
        let mut coefficients = apply_filter(svd, &filter, y);
        if self.is_delicate(design)? {
            // One step of iterative refinement: the same solve, for what the first has missed.
            let mut residuals = copy(y);
            multiply_add(residuals.as_mut(), design.inputs(), coefficients.as_ref(), -1.0);
            let mut missed = product(svd.left.transpose(), residuals.as_ref());
            scale_rows(missed.as_mut(), &svd.values);
            let total_penalty = design.n_samples() as f64 * self.penalty;
            multiply_add(
                missed.as_mut(),
                svd.right.transpose(),
                coefficients.as_ref(),
                -total_penalty,
            );
            scale_rows(
                missed.as_mut(),
                &shifted.iter().map(|value| value.recip()).collect::<Vec<_>>(),
            );
            multiply_add(coefficients.as_mut(), svd.right.as_ref(), missed.as_ref(), 1.0);
        }
        Ok(coefficients)
    }
}

impl Estimator for Ridge {
    fn fit(&self, design: &Design, y: MatRef<'_, f64>) -> Result<LinearModel, FitError> {
        let outputs = design.outputs(y)?;
        let coefficients = self.solve(design, outputs.values.as_ref())?;
        LinearModel::on_design(design, coefficients, outputs.means)
    }
}

/// `Dⱼ² + nλ`, checked to be positive.
pub(crate) fn shifted_eigenvalues(design: &Design, penalty: f64) -> Result<Vec<f64>, FitError> {
    if !penalty.is_finite() {
        return Err(FitError::Setting { name: "lambda", value: penalty, range: "finite" });
    }
    let (n, values) = (design.n_samples() as f64, &design.svd()?.values);
    match values.last() {
        Some(s) if s * s + n * penalty <= 0.0 => {
            Err(FitError::InadmissiblePenalty { penalty, bound: -s * s / n })
        }
        _ => Ok(values.iter().map(|s| s * s + n * penalty).collect()),
    }
}

/// `V diag(filter) UᵀY`, multiplied in the cheaper order.
fn apply_filter(svd: &Svd, filter: &[f64], y: MatRef<'_, f64>) -> Mat<f64> {
    let [n, m, d, r] =
        [y.nrows(), y.ncols(), svd.right.nrows(), filter.len()].map(|size| size as f64);
    // Forming the smoother first adds up directions of different size, so it needs them alike.
    let alike =
        svd.values.first().zip(svd.values.last()).is_some_and(|(top, low)| *top < 1e3 * low);
    if alike && d * n * (r + m) < 0.9 * r * m * (n + d) {
        let mut left = svd.left.clone();
        scale_columns(left.as_mut(), filter);
        return product(product(svd.right.as_ref(), left.transpose()).as_ref(), y);
    }
    let mut coordinates = product(svd.left.transpose(), y);
    scale_rows(coordinates.as_mut(), filter);
    product(svd.right.as_ref(), coordinates.as_ref())
}
