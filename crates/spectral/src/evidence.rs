//! The marginal likelihood of ridge.

use faer::{Mat, MatRef};
use twolayer_linalg::{column, column_mut, column_squares, copy, ln_product, product, zeros};

/// A fit that is exact to rounding counts as this exact and no more.
const LEAST_MISFIT: f64 = 1e-13;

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
    let (ln_dets, mut values) =
        terms(singular_values, (coordinates, squares), dof, total_penalties);
    for (j, &square) in squares.iter().enumerate() {
        for (value, &ln_det) in column_mut(&mut values, j).iter_mut().zip(&ln_dets) {
            *value = ln_likelihood(ln_det, (*value, square), dof as f64);
        }
    }
    values
}

/// The sums of [`ln_evidence`] over the outputs, which need far fewer logarithms.
pub fn total_ln_evidence(
    singular_values: &[f64],
    (coordinates, squares): (MatRef<'_, f64>, &[f64]),
    dof: usize,
    total_penalties: &[f64],
) -> Vec<f64> {
    let (ln_dets, misfits) = terms(singular_values, (coordinates, squares), dof, total_penalties);
    let count = squares.iter().filter(|&&square| square > 0.0).count() as f64;
    let total = |(ln_det, misfits): (&f64, faer::RowRef<'_, f64>)| {
        let pairs = misfits.iter().zip(squares).filter(|pair| *pair.1 > 0.0);
        let shares = pairs.map(|(misfit, square)| (misfit / square).max(LEAST_MISFIT));
        -0.5 * (count * ln_det + dof as f64 * ln_product(shares))
    };
    ln_dets.iter().zip(misfits.row_iter()).map(total).collect()
}

/// `ln det K` for each penalty, and `yᵀK⁻¹y` for each penalty and output.
fn terms(
    singular_values: &[f64],
    (coordinates, squares): (MatRef<'_, f64>, &[f64]),
    dof: usize,
    total_penalties: &[f64],
) -> (Vec<f64>, Mat<f64>) {
    let (rank, count) = (singular_values.len(), total_penalties.len());
    let mut missed = zeros(rank, count);
    for (k, penalty) in total_penalties.iter().enumerate() {
        let shares = column_mut(&mut missed, k).iter_mut().zip(singular_values);
        shares.for_each(|(share, s)| *share = (1.0 + s * s / penalty).recip());
    }
    let ln_dets = (0..count).map(|k| -ln_product(column(&missed, k).iter().copied())).collect();
    let mut energies = copy(coordinates);
    faer::zip!(&mut energies).for_each(|faer::unzip!(z)| *z *= *z);
    let mut misfits = product(missed.transpose(), energies.as_ref());
    for (j, inside) in column_squares(coordinates).into_iter().enumerate().filter(|_| rank < dof) {
        let outside = (squares[j] - inside).max(0.0);
        column_mut(&mut misfits, j).iter_mut().for_each(|misfit| *misfit += outside);
    }
    (ln_dets, misfits)
}

/// `−½ ln det K − ½ dof · ln(yᵀK⁻¹y / ‖y‖²)`. An output that is zero favours nothing.
pub fn ln_likelihood(ln_det: f64, (misfit, square): (f64, f64), dof: f64) -> f64 {
    if square > 0.0 {
        -0.5 * (ln_det + dof * (misfit / square).max(LEAST_MISFIT).ln())
    } else {
        0.0
    }
}
