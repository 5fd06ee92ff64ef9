//! The intercept and the covariates, which are fitted without a penalty.

use faer::{Mat, MatRef};
use twolayer_linalg::{
    column_mut, column_norms, copy, multiply_add, product, reciprocals, row_squares, scale_columns,
    scale_rows, scaled_columns, scaled_rows, zeros,
};

use crate::DesignError;
use crate::decomposition::{Rounding, decompose};

/// What weights some rows, and frees them of the intercept and the covariates. What remains is a
/// regression without any of these (Frisch, Waugh and Lovell).
#[derive(Debug, Clone)]
pub struct Unpenalised {
    /// The root of each row's weight, unless all are one.
    roots: Option<Vec<f64>>,
    /// The directions that are removed, as orthonormal columns.
    basis: Mat<f64>,
    /// What takes the constant and the covariates of a row to its coordinates in the basis.
    whitener: Mat<f64>,
    n_samples: usize,
    weight: f64,
}

/// Columns that have been weighted and freed.
#[derive(Debug, Clone)]
pub struct Freed {
    /// What is left of them. A column of which only rounding is left is exactly zero.
    pub rest: Mat<f64>,
    /// The coordinates of what was removed.
    pub removed: Mat<f64>,
}

impl Unpenalised {
    /// For rows with these positive weights, which stand for so many samples of this total weight.
    /// The first column is the constant, which is zero without an intercept. The others are the
    /// covariates, measured from these centres.
    ///
    /// # Errors
    /// If the decomposition of the covariates does not converge.
    pub fn new(
        columns: MatRef<'_, f64>,
        centres: &[f64],
        weights: &[f64],
        n_samples: usize,
        weight: f64,
    ) -> Result<Self, DesignError> {
        let are_weighted = weights.iter().any(|&weight| weight != 1.0);
        let roots =
            are_weighted.then(|| Vec::from_iter(weights.iter().map(|weight| weight.sqrt())));
        let (constant, covariates) = columns.split_at_col(1);
        let constant =
            roots.as_ref().map_or_else(|| copy(constant), |roots| scaled_rows(constant, roots));
        let norm = constant.norm_l2();
        let rank = usize::from(norm > 0.0);
        let whitener = Mat::full(1, rank, norm.recip());
        let basis = product(constant.as_ref(), whitener.as_ref());
        let intercept = Self { roots, basis, whitener, n_samples, weight };
        if covariates.ncols() == 0 {
            return Ok(intercept);
        }
        let Freed { rest, removed } = intercept.free(copy(covariates), centres);
        let stored = |k: usize| weight.sqrt() * centres[k].abs() + removed.col(k).norm_l2();
        let (span, to_span) = span(&rest, n_samples, intercept.dof(), stored)?;
        let mut basis = zeros(span.nrows(), rank + span.ncols());
        basis.subcols_mut(0, rank).copy_from(&intercept.basis);
        basis.subcols_mut(rank, span.ncols()).copy_from(&span);
        let mut whitener = zeros(columns.ncols(), basis.ncols());
        whitener.get_mut(..1, ..rank).copy_from(&intercept.whitener);
        whitener.get_mut(..1, rank..).copy_from(-(&intercept.whitener * removed * &to_span));
        whitener.get_mut(1.., rank..).copy_from(to_span);
        Ok(Self { basis, whitener, ..intercept })
    }

    /// The number of samples.
    pub fn n_samples(&self) -> usize {
        self.n_samples
    }

    /// The sum of their weights.
    pub fn weight(&self) -> f64 {
        self.weight
    }

    /// Their number, less the rank of the intercept and the covariates.
    pub fn dof(&self) -> usize {
        self.n_samples.saturating_sub(self.basis.ncols())
    }

    /// The directions that are removed, as orthonormal columns.
    pub fn basis(&self) -> MatRef<'_, f64> {
        self.basis.as_ref()
    }

    /// The root of a row's weight.
    pub fn root(&self, row: usize) -> f64 {
        self.roots.as_ref().map_or(1.0, |roots| roots[row])
    }

    /// Multiplies each row by the root of its weight.
    pub(crate) fn weigh(&self, values: faer::MatMut<'_, f64>) {
        if let Some(roots) = &self.roots {
            scale_rows(values, roots);
        }
    }

    /// The same for each column.
    pub(crate) fn weigh_columns(&self, values: faer::MatMut<'_, f64>) {
        if let Some(roots) = &self.roots {
            scale_columns(values, roots);
        }
    }

    /// Removes the basis from columns that are weighted already, and returns their coordinates in it.
    pub fn project(&self, values: &mut Mat<f64>) -> Mat<f64> {
        let removed = product(self.basis.transpose(), values.as_ref());
        multiply_add(values.as_mut(), self.basis(), removed.as_ref(), -1.0);
        removed
    }

    /// Weights and frees columns that were measured from these centres.
    pub fn free(&self, mut values: Mat<f64>, centres: &[f64]) -> Freed {
        self.weigh(values.as_mut());
        let removed = self.project(&mut values);
        let relative = 100.0 * f64::EPSILON * self.n_samples as f64;
        let sizes = column_norms(values.as_ref()).into_iter().zip(column_norms(removed.as_ref()));
        for (j, ((left, taken), centre)) in sizes.zip(centres).enumerate() {
            if left <= relative * taken + 2.0 * f64::EPSILON * self.weight.sqrt() * centre.abs() {
                column_mut(&mut values, j).fill(0.0);
            }
        }
        Freed { rest: values, removed }
    }

    /// The coordinates of any rows, from their constant and their covariates.
    pub fn coordinates(&self, columns: MatRef<'_, f64>) -> Mat<f64> {
        product(columns, self.whitener.as_ref())
    }

    /// The slopes on the constant and the covariates, from the coordinates of what was removed.
    pub fn slopes(&self, removed: MatRef<'_, f64>) -> Mat<f64> {
        product(self.whitener.as_ref(), removed)
    }

    /// Each row's leverage under the intercept and the covariates alone.
    pub fn leverages(&self) -> Vec<f64> {
        row_squares(self.basis())
    }
}

/// An orthonormal basis U of the columns, and the matrix that takes them to it.
fn span(
    columns: &Mat<f64>,
    n_samples: usize,
    dof: usize,
    removed: impl Fn(usize) -> f64,
) -> Result<(Mat<f64>, Mat<f64>), DesignError> {
    let gains = reciprocals(&crate::centring::root_mean_squares(columns.as_ref(), 1.0));
    let rank = gains.iter().filter(|&&gain| gain > 0.0).count().min(dof).min(columns.nrows());
    if rank == 0 {
        return Ok((zeros(columns.nrows(), 0), zeros(columns.ncols(), 0)));
    }
    let scaled = scaled_columns(columns.as_ref(), &gains);
    let rounding = Rounding::new(scaled.as_ref(), n_samples, |k| removed(k) * gains[k]);
    let mut svd = decompose(scaled.as_ref(), rank, &rounding)?;
    scale_columns(svd.right.as_mut(), &reciprocals(&svd.values));
    scale_rows(svd.right.as_mut(), &gains);
    Ok((svd.left, svd.right))
}
