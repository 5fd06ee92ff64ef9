//! How much the outputs favour each input, where `K = I + X diag(g) Xᵀ` is their covariance.

use std::sync::Arc;

use faer::Mat;
use twolayer_linalg::{
    Cholesky, batches, column_dots, column_squares, compress_columns, lower_kernel, product,
    row_squares, scale_columns, scaled_rows, triangular_product,
};

use crate::error::Result;
use crate::monitor::BATCH;
use crate::prepared::Prepared;

/// With a larger entry in K, or a misfit under this share of ‖Y‖², the fit is exact to rounding.
const LARGEST_ENTRY: f64 = 1e12;
const LEAST_MISFIT: f64 = 1e-10;

pub(super) struct Support<'a> {
    rows: &'a Prepared<'a>,
    /// On tall rows, XᵀX and XᵀY.
    moments: Option<Arc<[Mat<f64>; 2]>>,
    /// Y, or on tall rows XᵀY, in the fewest columns that have the same outer product.
    outputs: Mat<f64>,
    is_triangular: bool,
}

impl<'a> Support<'a> {
    pub(super) fn new(rows: &'a Prepared<'a>) -> Result<Self> {
        let moments = rows.is_tall().then(|| rows.moments()).transpose()?;
        let y = compress_columns(moments.as_ref().map_or(rows.sample.y(), |own| own[1].as_ref()))?;
        let is_triangular =
            y.nrows() == y.ncols() && (1..y.ncols()).all(|j| y.get(..j, j).norm_max() == 0.0);
        Ok(Self { rows, moments, outputs: y, is_triangular })
    }

    /// For each input: `‖xᵢᵀK⁻¹Y‖²/(m σ̂²)` and `xᵢᵀK⁻¹xᵢ`. It is empty if the fit is exact to rounding.
    pub(super) fn scores(&self, variances: &[f64]) -> Result<Vec<(f64, f64)>> {
        self.rows.study.watch.check()?;
        match &self.moments {
            _ if self.outputs.norm_max() == 0.0 => Ok(Vec::new()),
            Some(moments) => Ok(self.of_tall(&moments[0], variances).unwrap_or_default()),
            None => self.of_wide(variances),
        }
    }

    fn dof(&self) -> f64 {
        self.rows.sample.dof().max(1) as f64
    }

    fn of_wide(&self, variances: &[f64]) -> Result<Vec<(f64, f64)>> {
        let x = self.rows.sample.x();
        let Some(cholesky) = factor(&lower_kernel(x, variances)) else { return Ok(Vec::new()) };
        let whitener = cholesky.whitener();
        let y = triangular_product(whitener.as_ref(), true, self.outputs.as_ref());
        let (noise, mut scores) = (y.squared_norm_l2() / self.dof(), Vec::with_capacity(x.ncols()));
        for inputs in batches(x.ncols(), BATCH) {
            self.rows.study.watch.check()?;
            let x = triangular_product(whitener.as_ref(), true, x.get(.., inputs));
            let explained = match self.is_triangular {
                true => triangular_product(y.transpose(), false, x.as_ref()),
                false => product(y.transpose(), x.as_ref()),
            };
            let explained = column_squares(explained.as_ref()).into_iter().map(|sum| sum / noise);
            scores.extend(explained.zip(column_squares(x.as_ref())));
        }
        Ok(scores)
    }

    /// With `H = X diag(√g)` and `A = I + HᵀH`, `HᵀK⁻¹ = A⁻¹Hᵀ`.
    fn of_tall(&self, moments: &Mat<f64>, variances: &[f64]) -> Option<Vec<(f64, f64)>> {
        let roots: Vec<f64> = variances.iter().map(|g| g.sqrt()).collect();
        let mut moments = scaled_rows(moments.as_ref(), &roots);
        scale_columns(moments.as_mut(), &roots);
        let (inverse, cross) =
            (factor(&moments)?.inverse(), scaled_rows(self.outputs.as_ref(), &roots));
        let solved = product(inverse.as_ref(), cross.as_ref());
        let total = self.rows.squares.iter().sum::<f64>();
        let misfit = total - column_dots(cross.as_ref(), solved.as_ref()).iter().sum::<f64>();
        let noise = (misfit > LEAST_MISFIT * total).then_some(misfit / self.dof())?;
        let pairs = row_squares(solved.as_ref())
            .into_iter()
            .zip(column_dots(inverse.as_ref(), moments.as_ref()));
        let score = |((explained, precision), &g): ((f64, f64), &f64)| match g > 0.0 {
            true => (explained / g / noise, precision / g),
            false => (0.0, 0.0),
        };
        Some(pairs.zip(variances).map(score).collect())
    }
}

/// The factor of the identity plus this matrix.
fn factor(matrix: &Mat<f64>) -> Option<Cholesky> {
    let is_moderate = matrix.diagonal().column_vector().norm_max() < LARGEST_ENTRY;
    Cholesky::shifted(matrix.as_ref(), 1.0).ok().filter(|_| is_moderate)
}
