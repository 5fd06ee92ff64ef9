//! How much the outputs favour each input, where `K = I + X diag(g) Xᵀ` is their covariance. MacKay's
//! fixed point for the marginal likelihood multiplies each prior variance g by its support:
//!
//! ```text
//! σ̂² = tr(YᵀK⁻¹Y)/(nm),   gᵢ ← gᵢ ‖xᵢᵀK⁻¹Y‖² / (m σ̂² xᵢᵀK⁻¹xᵢ)
//! ```

use faer::Mat;
use twolayer_linalg::{
    column_dots, column_squares, product, row_squares, triangular_product, try_spread,
};
use twolayer_spectral::{Factor, Layer, Outputs};

use super::rows::Fold;
use crate::error::Result;

/// With a larger entry in K, or a misfit under this share of ‖Y‖², the fit is exact to rounding.
const LARGEST_ENTRY: f64 = 1e12;
const LEAST_MISFIT: f64 = 1e-10;
/// Inputs are read this many at a time.
const PANEL_COLUMNS: usize = 256;

/// The two sides of the update, for one input.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Support {
    /// `‖xᵀK⁻¹Y‖²/(m σ̂²)`.
    pub(crate) explained: f64,
    /// `xᵀK⁻¹x`, which is what chance would explain.
    pub(crate) precision: f64,
}

impl Support {
    pub(crate) fn ratio(self) -> f64 {
        if self.precision > 0.0 { self.explained / self.precision } else { 1.0 }
    }
}

/// The support of each listed input, and then the sum over all inputs of g times theirs. There is
/// none if the fit is exact to rounding.
pub(crate) fn support(
    fold: &Fold<'_>,
    outputs: &Outputs,
    variances: &[f64],
    listed: &[usize],
) -> Result<Option<(Vec<Support>, Support)>> {
    fold.study.watch.check()?;
    let system = fold.sample.training_system(&Layer::of_variances(variances));
    let (largest, total) =
        (system.matrix.diagonal().column_vector().norm_max(), outputs.squares.iter().sum::<f64>());
    let moments = system.frame.units().map(|_| system.matrix.clone());
    match (system.factor(1.0).ok().filter(|_| largest < LARGEST_ENTRY && total > 0.0), moments) {
        (None, _) => Ok(None),
        (Some(factor), Some(moments)) => {
            Ok(of_units(fold, outputs, (factor, &moments), variances, listed))
        }
        (Some(factor), None) => of_rows(fold, outputs, factor, listed).map(Some),
    }
}

/// With `H = X diag(√g)` and `A = I + HᵀH`, `HᵀK⁻¹ = A⁻¹Hᵀ`.
fn of_units(
    fold: &Fold<'_>,
    outputs: &Outputs,
    (mut factor, moments): (Factor, &Mat<f64>),
    variances: &[f64],
    listed: &[usize],
) -> Option<(Vec<Support>, Support)> {
    let (inverse, right) = (factor.cholesky.inverse(), factor.frame.right(outputs));
    let (solved, total) =
        (product(inverse.as_ref(), Mat::as_ref(&right)), outputs.squares.iter().sum::<f64>());
    let misfit = total - column_dots(Mat::as_ref(&right), solved.as_ref()).iter().sum::<f64>();
    let noise =
        (misfit > LEAST_MISFIT * total).then_some(misfit / fold.sample.dof().max(1) as f64)?;
    let (explained, precisions) =
        (row_squares(solved.as_ref()), column_dots(inverse.as_ref(), moments.as_ref()));
    let units = factor.frame.units()?;
    let of_input = |j: &usize| match units.binary_search(j) {
        Ok(k) => Support {
            explained: explained[k] / variances[*j] / noise,
            precision: precisions[k] / variances[*j],
        },
        Err(_) => Support::default(),
    };
    let all = Support {
        explained: explained.iter().sum::<f64>() / noise,
        precision: precisions.iter().sum(),
    };
    Some((listed.iter().map(of_input).collect(), all))
}

fn of_rows(
    fold: &Fold<'_>,
    outputs: &Outputs,
    factor: Factor,
    listed: &[usize],
) -> Result<(Vec<Support>, Support)> {
    let whitener = factor.cholesky.into_whitener();
    // Pooled outputs are mostly a lower triangle, with columns of zeros after it.
    let width = outputs.squares.iter().rposition(|&square| square > 0.0).map_or(0, |last| last + 1);
    let y = triangular_product(whitener.as_ref(), true, outputs.y.subcols(0, width));
    let is_triangular =
        width == y.nrows() && (1..width).all(|j| outputs.y.get(..j, j).norm_max() == 0.0);
    let (misfit, panels) = (y.squared_norm_l2(), Vec::from_iter(listed.chunks(PANEL_COLUMNS)));
    let noise = misfit / fold.sample.dof().max(1) as f64;
    let parts = try_spread(panels.len(), |k| {
        fold.study.watch.check()?;
        let x = triangular_product(
            whitener.as_ref(),
            true,
            fold.sample.training_columns(panels[k]).as_ref(),
        );
        let scores = match is_triangular {
            true => triangular_product(y.transpose(), false, x.as_ref()),
            false => product(y.transpose(), x.as_ref()),
        };
        let pairs = column_squares(scores.as_ref()).into_iter().zip(column_squares(x.as_ref()));
        Result::Ok(Vec::from_iter(
            pairs.map(|(sum, precision)| Support { explained: sum / noise, precision }),
        ))
    })?;
    // Σ gᵢxᵢxᵢᵀ is K − I.
    let residual_squares =
        triangular_product(whitener.transpose(), false, y.as_ref()).squared_norm_l2();
    let all = Support {
        explained: (misfit - residual_squares) / noise,
        precision: y.nrows() as f64 - whitener.squared_norm_l2(),
    };
    Ok((parts.concat(), all))
}
