//! Whether rows are as alike as the classical tests assume.

use faer::Mat;
use twolayer_linalg::{evenly, multiply_add, product, row_squares, scaled_columns};

use super::Tested;
use super::directions::Directions;
use super::level::Level;

/// Normal theory is trusted while far rows raise a statistic's variance by less than this share.
const MOST_EXCESS: f64 = 0.03;
/// The noise is taken to grow with the leverage from so many standard errors on.
const CLEAR_STDERRS: f64 = 2.0;
/// That is judged on at most so many outputs.
const MOST_OUTPUTS: usize = 256;

/// How far the leverages of an orthonormal basis are more uneven than those of normal rows.
pub(super) fn kurtosis(basis: &Mat<f64>) -> f64 {
    let (n, rank) = (basis.nrows() as f64, basis.ncols().max(1) as f64);
    let squares: f64 = row_squares(basis.as_ref()).iter().map(|leverage| leverage * leverage).sum();
    (n * squares / rank - (rank + 2.0)).max(0.0) / n.sqrt()
}

/// Whether two sides with this [`kurtosis`] both have such far rows that normal theory fails. Over
/// all orders of the rows, they raise the variance by half their product (Box and Watson, 1962).
pub(super) fn have_heavy_tails([x, y]: [f64; 2]) -> bool {
    x * y / 2.0 > MOST_EXCESS
}

/// For each row, its squared residuals over what they would be if the noise were the same in all.
/// The fit is that of the test of outputs.
pub(super) fn noise_by_row(
    level: &Level<'_>,
    x: &Directions,
    n_outputs: usize,
) -> Tested<Vec<f64>> {
    let mut residuals = level.outputs(&Vec::from_iter(evenly(n_outputs, MOST_OUTPUTS)))?;
    let (shrinkages, along) = (x.shrinkages(), product(x.left.transpose(), residuals.as_ref()));
    let shrunk = scaled_columns(x.left.as_ref(), &shrinkages);
    multiply_add(residuals.as_mut(), shrunk.as_ref(), along.as_ref(), -1.0);
    // The diagonal of (I − A)² is one less that of A(2I − A).
    let roots = Vec::from_iter(shrinkages.iter().map(|kept| (kept * (2.0 - kept)).sqrt()));
    let of_fit = row_squares(scaled_columns(x.left.as_ref(), &roots).as_ref());
    let left = of_fit.into_iter().zip(level.unpenalised.leverages()).map(|(a, b)| 1.0 - a - b);
    let squares = row_squares(residuals.as_ref()).into_iter().zip(left);
    Ok(squares.map(|(square, left)| square / left.max(1e-9)).collect())
}

/// Whether the rows with much leverage in this basis clearly have more noise than the others.
pub(super) fn noise_follows(basis: &Mat<f64>, noise: &[f64]) -> bool {
    let centred = |values: &[f64]| {
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        faer::Col::from_fn(values.len(), |i| values[i] - mean)
    };
    let (leverages, noise) = (centred(&row_squares(basis.as_ref())), centred(noise));
    let stderr = leverages.norm_l2() * noise.norm_l2() / (noise.nrows() as f64).sqrt();
    leverages.transpose() * noise > CLEAR_STDERRS * stderr
}

/// Whether the noise is the same in all rows, as far as the leverages of these inputs can tell.
pub(super) fn is_noise_even(level: &Level<'_>, x: &Directions, n_outputs: usize) -> Tested<bool> {
    Ok(!noise_follows(&x.clone().into_root(), &noise_by_row(level, x, n_outputs)?))
}
