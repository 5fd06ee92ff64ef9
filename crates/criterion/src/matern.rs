//! Matérn's kernel of order 3/2, which stands for an infinitely wide nonlinear layer.

use std::f64::consts::LOG2_E;

use faer::traits::pulp::Arch;
use faer::{Mat, MatRef};
use twolayer_linalg::{column_mut, mirror_lower, product, row_squares, zeros};

/// Greater distances count as this, at which the kernel is 4·10⁻⁴². Its products then stay clear of
/// subnormal numbers, which are slow.
const FARTHEST: f64 = 100.0;

/// `1/k!`.
const TAYLOR: [f64; 14] = {
    let (mut terms, mut k) = ([1.0; 14], 2);
    while k < terms.len() {
        terms[k] = terms[k - 1] / k as f64;
        k += 1;
    }
    terms
};

/// `k(r) = (1 + r)e⁻ʳ`.
#[inline(always)]
pub fn value(distance: f64) -> f64 {
    (1.0 + distance.min(FARTHEST)) * slope(distance)
}

/// `−k′(r)/r = e⁻ʳ`. Unlike a call of `exp`, this vectorises.
#[inline(always)]
pub fn slope(distance: f64) -> f64 {
    // Adding this rounds to a whole number, which ends up in the last bits.
    const ROUNDER: f64 = (3_u64 << 51) as f64;
    // ln 2, in a part whose multiples are exact and the rest.
    const LN_2: [f64; 2] = [0.693_359_375, -2.121_944_400_546_905_8e-4];
    // e⁻ʳ = 2⁻ᵏ eˣ, where |x| ≤ ½ ln 2 makes 14 terms of Taylor's series exact to rounding.
    let distance = distance.min(FARTHEST);
    let rounded = distance * LOG2_E + ROUNDER;
    let k = rounded - ROUNDER;
    let x = (k * LN_2[0] - distance) + k * LN_2[1];
    let series = TAYLOR.iter().rev().fold(0.0, |rest, coefficient| coefficient + x * rest);
    series * f64::from_bits(1023_u64.wrapping_sub(rounded.to_bits()) << 52)
}

/// From the rows' squares and their inner product. If these overflow, the rows are far apart.
#[inline(always)]
fn distance(squares: f64, product: f64) -> f64 {
    let square = (squares - 2.0 * product).min(FARTHEST * FARTHEST);
    square.abs().sqrt()
}

/// Compiles a closure for the processor's widest vectors. It is inlined only as an `FnOnce`.
fn vectorised(work: impl FnOnce()) {
    Arch::new().dispatch(work);
}

/// `f(‖aᵢ − bⱼ‖)` for each pair of rows.
///
/// # Panics
/// If the two have different numbers of columns.
pub fn by_distance(a: MatRef<'_, f64>, b: MatRef<'_, f64>, f: impl Fn(f64) -> f64) -> Mat<f64> {
    let (left, right, mut out) = (row_squares(a), row_squares(b), product(a, b.transpose()));
    vectorised(
        #[inline(always)]
        || {
            for (j, right) in right.iter().enumerate() {
                for (entry, left) in column_mut(&mut out, j).iter_mut().zip(&left) {
                    *entry = f(distance(left + right, *entry));
                }
            }
        },
    );
    out
}

/// Turns the lower triangle of some rows' inner products into that of their kernel matrix, and
/// returns the whole matrix of their slopes.
pub fn from_products(products: &mut Mat<f64>) -> Mat<f64> {
    let squares = Vec::from_iter(products.diagonal().column_vector().iter().copied());
    let mut slopes = zeros(squares.len(), squares.len());
    vectorised(
        #[inline(always)]
        || {
            for (j, right) in squares.iter().enumerate() {
                let below = column_mut(products, j)[j..].iter_mut().zip(&squares[j..]);
                for ((entry, left), decay) in below.zip(&mut column_mut(&mut slopes, j)[j..]) {
                    let distance = distance(left + right, *entry);
                    *decay = slope(distance);
                    *entry = (1.0 + distance) * *decay;
                }
            }
        },
    );
    mirror_lower(slopes.as_mut());
    slopes
}

#[test]
fn the_slope_is_the_exponential_to_rounding() {
    for distance in (0..100_000).map(|step| FARTHEST * (f64::from(step) / 1e5).powi(3)) {
        let error = slope(distance) / (-distance).exp() - 1.0;
        assert!(error.abs() <= 2.0 * f64::EPSILON, "{distance}: {error}");
    }
}

#[test]
fn rows_whose_squares_overflow_are_far_from_all() {
    let (far, centres) = (faer::mat![[1e200, 0.0], [1e308, 1e308]], faer::mat![[1.0, 2.0]]);
    assert!(by_distance(far.as_ref(), centres.as_ref(), value).col(0).iter().all(|&k| k < 1e-40));
}
