//! Symmetric products as full products of panels of rows, which faer runs a sixth faster than one
//! triangular product. The panels do not depend on the number of threads.

use std::sync::Mutex;

use faer::reborrow::{Reborrow, ReborrowMut};
use faer::{MatMut, MatRef};
use twolayer_linalg::{multiply_add, multiply_into, spread};

/// A multiple of the height of each of faer's kernels.
const PANEL_ROWS: usize = 48;
/// Smaller products gain nothing.
const MIN_SIZE: usize = 128;

/// `out += aᵀa` on and below the diagonal. Entries above it may change.
pub(crate) fn add_lower_gram(out: MatMut<'_, f64>, a: MatRef<'_, f64>) {
    match out.nrows() {
        ..MIN_SIZE => twolayer_linalg::add_lower_gram(out, a),
        _ => by_panels(out, a.transpose(), a, multiply_add),
    }
}

/// `out = a b`, for a product known to be symmetric.
pub(crate) fn symmetric_product_into(
    mut out: MatMut<'_, f64>,
    a: MatRef<'_, f64>,
    b: MatRef<'_, f64>,
) {
    let size @ MIN_SIZE.. = out.nrows() else {
        return twolayer_linalg::symmetric_product_into(out, a, b);
    };
    by_panels(out.rb_mut(), a, b, multiply_into);
    for start in (0..size).step_by(PANEL_ROWS) {
        let (_, above, left, _) = out.rb_mut().split_at_mut(start, start);
        let height = PANEL_ROWS.min(size - start);
        above.subcols_mut(0, height).copy_from(left.rb().subrows(0, height).transpose());
    }
}

/// Multiplies into each panel, as far as the end of its block on the diagonal.
fn by_panels(
    mut out: MatMut<'_, f64>,
    a: MatRef<'_, f64>,
    b: MatRef<'_, f64>,
    multiply: fn(MatMut<'_, f64>, MatRef<'_, f64>, MatRef<'_, f64>, f64),
) {
    let mut panels = Vec::new();
    // The widest come first, so that threads finish together.
    for start in (0..out.nrows()).step_by(PANEL_ROWS).rev() {
        let end = out.nrows();
        let (rest, panel) = out.split_at_row_mut(start);
        panels.push((Mutex::new(panel.subcols_mut(0, end)), start..end));
        out = rest;
    }
    spread(panels.len(), |index| {
        let (panel, rows) = &panels[index];
        let mut panel = panel.lock().expect("each panel has one task");
        multiply(panel.rb_mut(), a.get(rows.clone(), ..), b.subcols(0, rows.end), 1.0);
    });
}

#[test]
fn panels_give_the_full_product() {
    use twolayer_linalg::{gaussian, product, stream, zeros};

    for size in [MIN_SIZE - 1, 3 * PANEL_ROWS, 3 * PANEL_ROWS + 1] {
        let (a, mut out) = (gaussian(20, size, &mut stream(0, 0)), zeros(size, size));
        let expected = product(a.transpose(), a.as_ref());
        symmetric_product_into(out.as_mut(), a.transpose(), a.as_ref());
        assert!((&out - &expected).norm_max() < 1e-12);
        add_lower_gram(out.as_mut(), a.as_ref());
        for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
            assert!((out[(i, j)] - 2.0 * expected[(i, j)]).abs() < 1e-12);
        }
    }
}

#[test]
fn any_number_of_threads_gives_the_same_bits() {
    use twolayer_linalg::{gaussian, stream, zeros};

    let a = gaussian(700, 300, &mut stream(0, 0));
    // With 16 threads, faer splits each panel too.
    let [serial, few, many] = [1, 3, 16].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
        let mut out = zeros(300, 300);
        pool.install(|| {
            symmetric_product_into(out.as_mut(), a.transpose(), a.as_ref());
            add_lower_gram(out.as_mut(), a.as_ref());
        });
        out
    });
    assert!(serial == few && serial == many);
}
