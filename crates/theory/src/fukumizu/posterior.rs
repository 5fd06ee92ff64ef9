//! The Bayes counterpart of E_gen.

use super::Shape;
use crate::TheoryError;
use crate::error::count;

/// The two constants in the free energy `λ ln N − (multiplicity − 1) ln ln N`.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct LearningCoefficient {
    /// λ. A regular model has half its number of parameters.
    pub value: f64,
    /// 1 or 2. At 2, the error nears its limit only as 1/ln N.
    pub multiplicity: usize,
}

/// Aoyagi and Watanabe's (2005) coefficient of a linear network, for a true map of rank r:
///
/// ```text
/// M + H < L + r:   2λ = HM + (L − H)r
/// L + H < M + r:   2λ = HL + (M − H)r
/// L + M < H + r:   2λ = LM
/// otherwise:       2λ = [ 2(H + r)(L + M) − (L − M)² − (H + r)² + o ]/4
/// ```
///
/// In the last case o is 1 if L + M + H + r is odd and 0 if not, and the multiplicity is 1 + o.
/// H may exceed min(L, M).
///
/// # Errors
/// If L or M is zero, or r exceeds L, M or H.
pub fn learning_coefficient(
    n_features: usize,
    n_outputs: usize,
    n_hidden: usize,
    true_rank: usize,
) -> Result<LearningCoefficient, TheoryError> {
    let l = count("the number of inputs", n_features, 1, usize::MAX)?;
    let m = count("the number of outputs", n_outputs, 1, usize::MAX)?;
    let r = count("the true rank", true_rank, 0, n_features.min(n_outputs).min(n_hidden))?;
    let h = n_hidden as f64;
    let simple = |twice: f64| LearningCoefficient { value: twice / 2.0, multiplicity: 1 };
    Ok(if m + h < l + r {
        simple(h * m + (l - h) * r)
    } else if l + h < m + r {
        simple(h * l + (m - h) * r)
    } else if l + m < h + r {
        simple(l * m)
    } else {
        let odd = (n_features ^ n_outputs ^ n_hidden ^ true_rank) & 1;
        let even_part = 2.0 * (h + r) * (l + m) - (l - m).powi(2) - (h + r).powi(2);
        LearningCoefficient { value: (even_part + odd as f64) / 8.0, multiplicity: 1 + odd }
    })
}

/// `2λσ²/N`: E_gen of the posterior mean, to leading order, for a prior on A and B whose density is
/// positive and smooth. λ is the [`learning_coefficient`].
///
/// # Errors
/// If the shape is impossible, r > H, or σ² is negative.
pub fn bayes_error(
    shape: Shape,
    true_rank: usize,
    noise_variance: f64,
) -> Result<f64, TheoryError> {
    let unit = shape.unit(noise_variance)?;
    let Shape { n_features, n_outputs, n_hidden, .. } = shape;
    Ok(2.0 * unit * learning_coefficient(n_features, n_outputs, n_hidden, true_rank)?.value)
}
