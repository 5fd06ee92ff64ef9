//! Ridge at one penalty, by a Cholesky factor. That costs a thirtieth of the eigenvectors.

use faer::Mat;
use twolayer_linalg::{Cholesky, column_squares, copy};

use crate::{DesignError, Frame, Outputs, Sample, System};

/// A fit that is exact to rounding counts as this exact and no more.
const LEAST_MISFIT: f64 = 1e-13;

/// The equations of a [`System`], factored at one total penalty t = nλ.
pub struct Factor {
    /// The factor of the matrix plus t times the identity.
    pub cholesky: Cholesky,
    /// What goes to the equations and back.
    pub frame: Frame,
    total_penalty: f64,
}

impl System {
    /// The trace of the matrix, which bounds its eigenvalues.
    pub fn trace(&self) -> f64 {
        self.matrix.diagonal().column_vector().sum()
    }

    /// Factors the equations at a positive total penalty, in their own memory.
    ///
    /// # Errors
    /// If the penalty is lost in rounding, and the matrix is singular.
    pub fn factor(self, total_penalty: f64) -> Result<Factor, DesignError> {
        let cholesky = Cholesky::in_place(self.matrix, |_| total_penalty)?;
        Ok(Factor { cholesky, frame: self.frame, total_penalty })
    }
}

impl Factor {
    /// The gathered fit.
    pub fn fit(&self, sample: &Sample<'_>, outputs: &Outputs) -> Mat<f64> {
        self.frame.gather(sample, &self.cholesky.solve(Mat::as_ref(&self.frame.right(outputs))))
    }

    /// The frame in which a right side is its own solution, for the test rows. With more outputs
    /// than test rows that is the faster, and it needs no square matrix.
    pub fn into_solved_frame(self) -> Frame {
        Frame {
            test: copy(self.cholesky.solve(self.frame.test.transpose()).transpose()),
            ..self.frame
        }
    }

    /// The log evidence of each output: see [`ln_likelihood`].
    pub fn ln_evidence(&self, outputs: &Outputs, dof: usize) -> Vec<f64> {
        let right = self.frame.right(outputs);
        let ln_det = self.cholesky.ln_det() - right.nrows() as f64 * self.total_penalty.ln();
        let forms = column_squares(self.cholesky.whiten(copy(Mat::as_ref(&right))).as_ref());
        let of_output = |(form, &square): (f64, &f64)| {
            let misfit = if self.frame.units().is_some() {
                square - form
            } else {
                self.total_penalty * form
            };
            ln_likelihood(ln_det, misfit, square, dof as f64)
        };
        forms.into_iter().zip(&outputs.squares).map(of_output).collect()
    }
}

/// The log marginal likelihood of one output y, whose covariance is a multiple of `K = I + HHᵀ/t`.
/// The multiple is profiled out, and a constant is dropped:
///
/// ```text
/// −½ ln det K − ½ dof · ln(misfit / ‖y‖²),   misfit = yᵀK⁻¹y
/// ```
///
/// An output that is zero favours nothing.
pub fn ln_likelihood(ln_det: f64, misfit: f64, square: f64, dof: f64) -> f64 {
    if square > 0.0 {
        -0.5 * (ln_det + dof * (misfit / square).max(LEAST_MISFIT).ln())
    } else {
        0.0
    }
}
