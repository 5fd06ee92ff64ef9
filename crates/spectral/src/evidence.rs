//! The marginal likelihood of ridge.

use faer::{Mat, MatRef};
use twolayer_linalg::{column, column_squares, product};

/// The log evidence of each output, in columns, under each total penalty t = nλ, in rows. The noise
/// level is profiled out, and a constant is dropped:
///
/// ```text
/// −½ Σᵢ ln(1 + Dᵢ²/t) − ½ dof · ln(‖y‖² − Σᵢ zᵢ² Dᵢ²/(Dᵢ² + t)),   z = Uᵀy
/// ```
///
/// `squares` holds ‖y‖² for each output. The penalties are positive, and may be infinite.
pub fn ln_evidence(
    singular_values: &[f64],
    (coordinates, squares): (MatRef<'_, f64>, &[f64]),
    dof: usize,
    total_penalties: &[f64],
) -> Mat<f64> {
    let (rank, count) = (singular_values.len(), total_penalties.len());
    let missed = Mat::from_fn(rank, count, |i, k| {
        (1.0 + singular_values[i].powi(2) / total_penalties[k]).recip()
    });
    let ln_dets: Vec<f64> =
        (0..count).map(|k| column(&missed, k).iter().map(|share| -share.ln()).sum()).collect();
    let energies = Mat::from_fn(rank, squares.len(), |i, j| coordinates[(i, j)].powi(2));
    let (inside, misfits) =
        (column_squares(coordinates), product(missed.transpose(), energies.as_ref()));
    Mat::from_fn(count, squares.len(), |k, j| {
        let outside = if rank < dof { (squares[j] - inside[j]).max(0.0) } else { 0.0 };
        ln_likelihood(ln_dets[k], (outside + misfits[(k, j)], squares[j]), dof as f64)
    })
}

/// `−½ ln det K − ½ dof · ln(yᵀK⁻¹y / ‖y‖²)`, where a fit that is exact to rounding counts as that
/// exact and no more. An output that is zero favours nothing.
pub fn ln_likelihood(ln_det: f64, (misfit, square): (f64, f64), dof: f64) -> f64 {
    if square > 0.0 { -0.5 * (ln_det + dof * (misfit / square).max(1e-13).ln()) } else { 0.0 }
}
