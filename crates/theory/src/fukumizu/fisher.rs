use faer::{Mat, MatRef};
use twolayer_linalg::{check_finite, copy, gram, multiply_add, product, scale_columns, thin_svd};

use crate::TheoryError;
use crate::error::{at_least, check_covariance, count, same_size};

/// The Fisher information of `y = BAx + noise` (eq. 7), where A is H × L, B is M × H, and
/// `Σ = E xxᵀ`. The parameters are the entries of A and then of B, each row by row.
///
/// For a non-singular Σ its rank is `Ma + Lb − ab`, where a and b are the ranks of A and B.
///
/// # Errors
/// If a matrix is not finite or has the wrong shape, or σ² is not positive.
pub fn fisher_information(
    a: MatRef<'_, f64>,
    b: MatRef<'_, f64>,
    input_moments: MatRef<'_, f64>,
    noise_variance: f64,
) -> Result<Mat<f64>, TheoryError> {
    let ((h, l), m) = (a.shape(), b.nrows());
    at_least("the noise variance", noise_variance, f64::MIN_POSITIVE)?;
    same_size("the width of B", b.ncols() as u64, h as u64)?;
    check_covariance(input_moments, l)?;
    check_finite(a).and(check_finite(b))?;
    let (outgoing, cross) = (gram(b), product(a, input_moments));
    let hidden = product(cross.as_ref(), a.transpose());
    let entry = |p: usize, q: usize| {
        let (p, q) = (p.min(q), p.max(q));
        match (p.checked_sub(h * l), q.checked_sub(h * l)) {
            (None, None) => outgoing[(p / l, q / l)] * input_moments[(p % l, q % l)],
            (None, Some(q)) => b[(q / h, p / l)] * cross[(q % h, p % l)],
            (Some(p), Some(q)) if p / h == q / h => hidden[(p % h, q % h)],
            _ => 0.0,
        }
    };
    Ok(Mat::from_fn(h * (l + m), h * (l + m), |p, q| entry(p, q) / noise_variance))
}

/// The Fisher information of the reduced model, whose B is the H × H identity above `free_rows`.
/// The parameters are the entries of A and then of the free rows.
///
/// For a non-singular Σ its rank is `HL + (M − H)a`, where a is the rank of A.
///
/// # Errors
/// As [`fisher_information`].
pub fn reduced_fisher_information(
    a: MatRef<'_, f64>,
    free_rows: MatRef<'_, f64>,
    input_moments: MatRef<'_, f64>,
    noise_variance: f64,
) -> Result<Mat<f64>, TheoryError> {
    let (h, l) = a.shape();
    let entry = |i: usize, j| if i < h { f64::from(i == j) } else { free_rows[(i - h, j)] };
    let b = Mat::from_fn(h + free_rows.nrows(), free_rows.ncols(), entry);
    let full = fisher_information(a, b.as_ref(), input_moments, noise_variance)?;
    let (size, in_full) = (full.nrows() - h * h, |p| if p < h * l { p } else { p + h * h });
    Ok(Mat::from_fn(size, size, |p, q| full[(in_full(p), in_full(q))]))
}

/// Writes the M × L map `BA` in the reduced model, as A and the free rows of B.
///
/// # Errors
/// [`TheoryError::NotRepresentable`] if the first H rows of the map have a lower rank than the
/// whole, a case that the paper overlooks; reordering the outputs repairs it. Also if the map is not
/// finite, or H is not from 1 to M.
pub fn to_reduced_model(
    map: MatRef<'_, f64>,
    n_hidden: usize,
) -> Result<(Mat<f64>, Mat<f64>), TheoryError> {
    count("the number of inputs", map.ncols(), 1, usize::MAX)?;
    count("the number of hidden units", n_hidden, 1, map.nrows())?;
    check_finite(map)?;
    let (a, rest) = map.split_at_row(n_hidden);
    let (mut svd, rounding) = (thin_svd(a)?, 1e-10 * map.norm_l2());
    let inverses: Vec<f64> =
        svd.values.iter().map(|&s| if s > rounding { s.recip() } else { 0.0 }).collect();
    scale_columns(svd.right.as_mut(), &inverses);
    let free_rows = product(product(rest, svd.right.as_ref()).as_ref(), svd.left.transpose());
    let mut missed = copy(rest);
    multiply_add(missed.as_mut(), free_rows.as_ref(), a, -1.0);
    if missed.norm_l2() > rounding {
        return Err(TheoryError::NotRepresentable { n_hidden });
    }
    Ok((copy(a), free_rows))
}
