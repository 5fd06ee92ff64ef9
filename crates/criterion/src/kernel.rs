use faer::{Mat, MatRef, Scale};
use twolayer_linalg::{Cholesky, check_finite, column_dots, copy, gram, product};
use twolayer_spectral::Design;

use crate::error::check_shape;
use crate::{CriterionError, Regularization, matern};

/// What follows the first layer, as the inner product of what it makes of two rows `Wx` and `Wx′`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub enum Kernel {
    /// Nothing, as in the paper.
    Linear,
    /// [`matern::value`] of their distance.
    Matern,
}

/// R(W) with a nonlinear layer after W. It needs only the kernel matrix K of the rows of `XWᵀ`:
///
/// ```text
/// R = σ′² + tr(GC)/n,   ∂R/∂K = −GCG/(n²λ),   G = (I + K/(nλ))⁻¹,   C = YYᵀ/m − σ′²I
/// ```
pub struct KernelCriterion {
    x: Mat<f64>,
    /// C.
    excess: Mat<f64>,
    kernel: Kernel,
    regularization: Regularization,
}

impl KernelCriterion {
    /// The criterion for these data.
    ///
    /// # Errors
    /// If `y` does not suit the design, or a constant is out of range.
    pub fn new(
        design: &Design,
        y: MatRef<'_, f64>,
        kernel: Kernel,
        regularization: Regularization,
    ) -> Result<Self, CriterionError> {
        let regularization = regularization.check()?;
        let mut excess =
            gram(design.outputs(y)?.values.transpose()) * Scale((y.ncols() as f64).recip());
        (0..y.nrows()).for_each(|i| excess[(i, i)] -= regularization.dof_weight);
        Ok(Self { x: copy(design.inputs()), excess, kernel, regularization })
    }

    /// R(W) and ∇R(W).
    ///
    /// # Errors
    /// If W does not have d columns or is not finite.
    pub fn value_and_gradient(
        &self,
        first_layer: MatRef<'_, f64>,
    ) -> Result<(f64, Mat<f64>), CriterionError> {
        check_shape("the first layer", first_layer, (first_layer.nrows(), self.x.ncols()))?;
        check_finite(first_layer)?;
        let (n, hidden) = (self.x.nrows(), product(self.x.as_ref(), first_layer.transpose()));
        let hidden = hidden.as_ref();
        let total_penalty = n as f64 * self.regularization.penalty;
        let kernel = match self.kernel {
            Kernel::Linear => gram(hidden.transpose()),
            Kernel::Matern => matern::by_distance(hidden, hidden, matern::value),
        };
        let shifted = kernel * Scale(total_penalty.recip()) + Mat::<f64>::identity(n, n);
        let resolvent = Cholesky::new(shifted.as_ref())?.inverse();
        let trace: f64 = column_dots(resolvent.as_ref(), self.excess.as_ref()).iter().sum();
        let half = product(resolvent.as_ref(), self.excess.as_ref());
        let mut pulls = product(half.as_ref(), resolvent.as_ref());
        if self.kernel == Kernel::Matern {
            // ∂k(‖zᵢ − zⱼ‖)/∂zᵢ = slope · (zⱼ − zᵢ).
            let slopes = matern::by_distance(hidden, hidden, matern::slope);
            faer::zip!(&mut pulls, &slopes).for_each(|faer::unzip!(pull, slope)| *pull *= slope);
            (0..n).for_each(|i| pulls[(i, i)] -= pulls.col(i).sum());
        }
        let gradient = product(product(pulls.as_ref(), hidden).transpose(), self.x.as_ref())
            * Scale(-2.0 / (n as f64 * total_penalty));
        Ok((self.regularization.dof_weight + trace / n as f64, gradient))
    }
}
