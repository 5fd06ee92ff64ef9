use std::sync::{Mutex, PoisonError};

use faer::linalg::matmul::matmul;
use faer::linalg::matmul::triangular::{self, BlockStructure};
use faer::reborrow::ReborrowMut;
use faer::{Accum, Mat, MatMut, MatRef, Par};

use crate::{copy, scaled_columns, scaled_rows, spread, threads, zeros};

/// faer reads the right side of a product where it lies, which is slow unless it is in column
/// order. So a transposed one is copied, this many of its rows at a time.
const PANEL: usize = 512;
/// With fewer columns than this, the copy costs more than it saves.
const COPIED_WIDTH: usize = 200;
/// A triangle is a sixth faster as full products of strips of this height, which suits all of
/// faer's kernels. That holds from this size on, and while the right side stays in cache.
const STRIP_ROWS: usize = 48;
const STRIPPED_SIZE: usize = 128;
const STRIPPED_CELLS: usize = 1 << 20;

/// faer's products leave the upper halves of the vector registers in use. Until they are cleared,
/// Intel's processors run ordinary code at less than half its speed.
pub(crate) fn clear_wide_registers() {
    #[cfg(target_arch = "x86_64")]
    if let Some(simd) = pulp::x86::V3::try_new() {
        simd.avx._mm256_zeroupper();
    }
}

/// Threads for a product of the given dimensions. Thin products stay serial, because faer splits
/// their sums between threads and so rounds differently for each count.
pub(crate) fn parallelism(rows: usize, depth: usize, columns: usize) -> Par {
    let large = rows.min(depth).min(columns) >= 16 && rows * depth * columns >= 1 << 22;
    match large.then(threads) {
        Some(count @ 2..) => Par::rayon(count),
        _ => Par::Seq,
    }
}

fn accumulate(out: MatMut<'_, f64>, how: Accum, a: MatRef<'_, f64>, b: MatRef<'_, f64>, by: f64) {
    matmul(out, how, a, b, by, parallelism(a.nrows(), a.ncols(), b.ncols()));
    clear_wide_registers();
}

/// `a b`. Like every product here, it panics if the shapes do not match.
pub fn product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    let mut out = zeros(a.nrows(), b.ncols());
    multiply_into(out.as_mut(), a, b, 1.0);
    out
}

/// `out = factor · a b`, without allocating.
pub fn multiply_into(out: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>, factor: f64) {
    accumulate(out, Accum::Replace, a, b, factor);
}

/// `out += factor · a b`, without allocating.
pub fn multiply_add(out: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>, factor: f64) {
    accumulate(out, Accum::Add, a, b, factor);
}

/// `out = a b` for a product known to be symmetric, at half the cost.
pub fn symmetric_product_into(mut out: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>) {
    accumulate_lower(out.rb_mut(), Accum::Replace, a, b);
    mirror_lower(out);
}

/// `a b` on and below the diagonal, for a square product. Entries above it are arbitrary.
pub fn lower_product(a: MatRef<'_, f64>, b: MatRef<'_, f64>) -> Mat<f64> {
    let mut out = zeros(a.nrows(), b.ncols());
    match b.row_stride() == 1 || b.ncols() < COPIED_WIDTH {
        true => accumulate_lower(out.as_mut(), Accum::Replace, a, b),
        false => accumulate_lower(out.as_mut(), Accum::Replace, a, copy(b).as_ref()),
    }
    out
}

/// `out += aᵀa` on and below the diagonal, which is all that a Cholesky factorisation reads.
/// Entries above it may change.
pub fn add_lower_gram(out: MatMut<'_, f64>, a: MatRef<'_, f64>) {
    accumulate_lower(out, Accum::Add, a.transpose(), a);
}

/// `out += a b` on and below the diagonal. Entries above it may change.
pub fn add_lower_product(out: MatMut<'_, f64>, a: MatRef<'_, f64>, b: MatRef<'_, f64>) {
    accumulate_lower(out, Accum::Add, a, b);
}

fn accumulate_lower(mut out: MatMut<'_, f64>, how: Accum, a: MatRef<'_, f64>, b: MatRef<'_, f64>) {
    use BlockStructure::{Rectangular as Full, TriangularLower as Lower};
    if out.nrows() < STRIPPED_SIZE || b.nrows() * b.ncols() > STRIPPED_CELLS {
        let par = parallelism(a.nrows(), a.ncols(), b.ncols());
        triangular::matmul(out, Lower, how, a, Full, b, Full, 1.0, par);
        return clear_wide_registers();
    }
    // The widest come first, so that threads finish together.
    let mut strips = Vec::new();
    for start in (0..out.nrows()).step_by(STRIP_ROWS).rev() {
        let end = out.nrows();
        let (rest, strip) = out.split_at_row_mut(start);
        strips.push((Mutex::new(strip.subcols_mut(0, end)), start..end));
        out = rest;
    }
    spread(strips.len(), |k| {
        let (strip, rows) = &strips[k];
        let mut strip = strip.lock().unwrap_or_else(PoisonError::into_inner);
        accumulate(strip.rb_mut(), how, a.get(rows.clone(), ..), b.subcols(0, rows.end), 1.0);
    });
}

/// `a b`, at half the cost, where `a` is lower triangular, or else upper triangular.
pub fn triangular_product(a: MatRef<'_, f64>, is_lower: bool, b: MatRef<'_, f64>) -> Mat<f64> {
    use BlockStructure::{Rectangular as Full, TriangularLower, TriangularUpper};
    let (mut out, par) =
        (zeros(a.nrows(), b.ncols()), parallelism(a.nrows(), a.ncols(), b.ncols()));
    // Below this size, the full product's kernels more than make up for the zeros.
    if a.nrows() < 128 {
        multiply_into(out.as_mut(), a, b, 1.0);
        return out;
    }
    let shape = if is_lower { TriangularLower } else { TriangularUpper };
    triangular::matmul(out.as_mut(), Full, Accum::Replace, a, shape, b, Full, 1.0, par);
    clear_wide_registers();
    out
}

/// `aᵀa`.
pub fn gram(a: MatRef<'_, f64>) -> Mat<f64> {
    let mut out = zeros(a.ncols(), a.ncols());
    if a.row_stride() == 1 || a.ncols() < COPIED_WIDTH {
        accumulate_lower(out.as_mut(), Accum::Replace, a.transpose(), a);
    } else {
        for rows in batches(a.nrows(), PANEL).map(|rows| a.get(rows, ..)) {
            accumulate_lower(out.as_mut(), Accum::Add, rows.transpose(), copy(rows).as_ref());
        }
    }
    mirror_lower(out.as_mut());
    out
}

/// `a diag(weights) aᵀ` on and below the diagonal, which is all that a Cholesky factorisation reads.
pub fn lower_kernel(a: MatRef<'_, f64>, weights: &[f64]) -> Mat<f64> {
    let mut out = zeros(a.nrows(), a.nrows());
    add_lower_kernel(out.as_mut(), a, weights);
    out
}

/// `out += a diag(weights) aᵀ` on and below the diagonal. Entries above it may change.
pub fn add_lower_kernel(mut out: MatMut<'_, f64>, a: MatRef<'_, f64>, weights: &[f64]) {
    for columns in batches(a.ncols(), PANEL) {
        let (left, weights) = (a.get(.., columns.clone()), &weights[columns]);
        let mut add =
            |right: MatRef<'_, f64>| accumulate_lower(out.rb_mut(), Accum::Add, left, right);
        match a.nrows() < COPIED_WIDTH {
            true => add(scaled_columns(left, weights).transpose()),
            false => add(scaled_rows(left.transpose(), weights).as_ref()),
        }
    }
}

/// `0..count`, cut into ranges of this size, which must be positive. The last may be shorter.
pub fn batches(count: usize, size: usize) -> impl Iterator<Item = std::ops::Range<usize>> {
    (0..count).step_by(size).map(move |start| start..count.min(start + size))
}

/// One number from each of at most `most` equal stretches of `0..count`. Its place within the stretch
/// follows the golden ratio, so that rows which cycle through conditions give all of them.
pub fn evenly(count: usize, most: usize) -> impl ExactSizeIterator<Item = usize> {
    let taken = count.min(most);
    (0..taken).map(move |k| {
        let (start, end) = (k * count / taken, (k + 1) * count / taken);
        let place = (k as f64 * (5f64.sqrt() - 1.0) / 2.0).fract();
        start + (place * (end - start) as f64) as usize
    })
}

/// Copies the lower triangle onto the upper one, in strips that stay in cache.
pub fn mirror_lower(mut matrix: MatMut<'_, f64>) {
    const STRIP: usize = 8;
    let size = matrix.nrows();
    for start in (0..size).step_by(STRIP) {
        for column in start + 1..size {
            for row in start..column.min(start + STRIP) {
                matrix[(row, column)] = matrix[(column, row)];
            }
        }
    }
}
