//! Matérn's kernel of order 3/2, which stands for an infinitely wide nonlinear layer.

use faer::{Mat, MatRef};
use twolayer_linalg::{column_mut, product, row_squares};

/// `k(r) = (1 + r)e⁻ʳ`.
#[inline]
pub fn value(distance: f64) -> f64 {
    (1.0 + distance) * (-distance).exp()
}

/// `−k′(r)/r`.
#[inline]
pub fn slope(distance: f64) -> f64 {
    (-distance).exp()
}

/// `f(‖aᵢ − bⱼ‖)` for each pair of rows.
///
/// # Panics
/// If the two have different numbers of columns.
pub fn by_distance(a: MatRef<'_, f64>, b: MatRef<'_, f64>, f: impl Fn(f64) -> f64) -> Mat<f64> {
    let (left, right, mut out) = (row_squares(a), row_squares(b), product(a, b.transpose()));
    for (j, right) in right.iter().enumerate() {
        for (entry, left) in column_mut(&mut out, j).iter_mut().zip(&left) {
            *entry = f((left + right - 2.0 * *entry).max(0.0).sqrt());
        }
    }
    out
}
