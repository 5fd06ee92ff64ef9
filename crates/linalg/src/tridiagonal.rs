//! A symmetric matrix as `QTQᵀ`, with T tridiagonal. That costs a third of its eigenvectors, and
//! serves as well for solving with any multiple of the identity added.

use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::evd::tridiag::{tridiag_in_place, tridiag_in_place_scratch};
use faer::linalg::evd::{
    ComputeEigenvectors, self_adjoint_evd_scratch, tridiagonal_self_adjoint_evd,
};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
    apply_block_householder_sequence_transpose_on_the_left_in_place_with_conj as reflect_back,
};
use faer::linalg::qr::no_pivoting::factor::recommended_block_size;
use faer::{Conj, Mat, MatMut, MatRef, Par, Scale};

use crate::eigen::unit_scale;
use crate::error::check_square;
use crate::parallel::for_decomposition;
use crate::product::clear_wide_registers;
use crate::{
    Eigen, LinalgError, check_finite, column, column_mut, for_each_part, largest_size, ln_product,
    vectorised, zeros,
};

/// With many exact zeros, the rounding errors of faer's reduction shrink until they underflow, and
/// its iteration stalls. A shift of the diagonal, far too small to cost a digit, holds them up.
const SHIFT: f64 = 1.0 / (1u64 << 30) as f64;
/// Q is applied to so many columns at a time, each on one thread.
const REFLECTED_COLUMNS: usize = 192;

/// A symmetric tridiagonal matrix.
#[derive(Debug, Clone)]
pub struct Tridiagonal {
    /// Its diagonal.
    pub diagonal: Vec<f64>,
    /// The entries beside it. There are none if the matrix is diagonal.
    pub beside: Vec<f64>,
}

/// The orthogonal Q, as Householder reflections.
#[derive(Debug, Clone)]
pub struct Reflections {
    vectors: Mat<f64>,
    blocks: Mat<f64>,
}

/// Reduces a symmetric matrix in its own memory, reading its lower triangle.
///
/// # Errors
/// If the matrix is not square or not finite.
pub fn tridiagonalise(mut matrix: Mat<f64>) -> Result<(Reflections, Tridiagonal), LinalgError> {
    let size = check_square(matrix.as_ref())?;
    let largest = (0..size)
        .map(|j| largest_size(&column(&matrix, j)[j..]))
        .max_by(f64::total_cmp)
        .unwrap_or(0.0);
    if !largest.is_finite() {
        check_finite(matrix.as_ref())?;
    }
    let scale = unit_scale(faer::mat![[largest]].as_ref());
    for j in 0..size {
        column_mut(&mut matrix, j)[j..].iter_mut().for_each(|entry| *entry *= scale.recip());
    }
    (0..size).for_each(|i| matrix[(i, i)] += SHIFT);
    let mut blocks = zeros(recommended_block_size::<f64>(size, size), size.saturating_sub(1));
    let par = for_decomposition(size);
    let mut scratch =
        MemBuffer::new(tridiag_in_place_scratch::<f64>(size, par, Default::default()));
    if size > 1 {
        let stack = MemStack::new(&mut scratch);
        tridiag_in_place(matrix.as_mut(), blocks.as_mut(), par, stack, Default::default());
        clear_wide_registers();
    }
    let diagonal = (0..size).map(|i| (matrix[(i, i)] - SHIFT) * scale).collect();
    let beside = (1..size).map(|i| matrix[(i, i - 1)] * scale).collect();
    Ok((Reflections { vectors: matrix, blocks }, Tridiagonal { diagonal, beside }))
}

impl Reflections {
    /// `Q · matrix`, in the memory of the matrix.
    pub fn apply(&self, matrix: Mat<f64>) -> Mat<f64> {
        self.reflect(matrix, false)
    }

    /// `Qᵀ · matrix`, in the memory of the matrix.
    pub fn apply_transposed(&self, matrix: Mat<f64>) -> Mat<f64> {
        self.reflect(matrix, true)
    }

    fn reflect(&self, mut matrix: Mat<f64>, is_transposed: bool) -> Mat<f64> {
        let Some(size @ 1..) = self.vectors.nrows().checked_sub(1) else { return matrix };
        let vectors = self.vectors.submatrix(1, 0, size, size);
        let apply = if is_transposed { reflect_back::<f64> } else { reflect::<f64> };
        for_each_part(matrix.subrows_mut(1, size), REFLECTED_COLUMNS, |_, part| {
            let mut scratch =
                MemBuffer::new(reflect_scratch::<f64>(size, self.blocks.nrows(), part.ncols()));
            apply(
                vectors,
                self.blocks.as_ref(),
                Conj::No,
                part,
                Par::Seq,
                MemStack::new(&mut scratch),
            );
            clear_wide_registers();
        });
        matrix
    }

    /// The eigenvalues and eigenvectors of `QTQᵀ`.
    ///
    /// # Errors
    /// If the iteration does not converge.
    pub fn eigen(&self, reduced: &Tridiagonal) -> Result<Eigen, LinalgError> {
        let mut vectors = zeros(reduced.size(), reduced.size());
        let values = reduced.decompose(Some(vectors.as_mut()))?;
        Ok(Eigen { values, vectors: self.apply(vectors) })
    }
}

impl Tridiagonal {
    /// The number of rows.
    pub fn size(&self) -> usize {
        self.diagonal.len()
    }

    /// The entry between rows i − 1 and i.
    fn above(&self, i: usize) -> f64 {
        self.beside.get(i.wrapping_sub(1)).copied().unwrap_or(0.0)
    }

    /// The eigenvalues, largest first. Their vectors are written if there is a place for them.
    pub(crate) fn decompose(
        &self,
        vectors: Option<MatMut<'_, f64>>,
    ) -> Result<Vec<f64>, LinalgError> {
        let size = self.size();
        if size == 0 {
            return Ok(Vec::new());
        }
        // faer is inaccurate away from unit scale, and its order is ascending, so it is given −T.
        let entries =
            Mat::from_fn(size, 2, |i, k| if k == 0 { self.diagonal[i] } else { self.above(i + 1) });
        let scale = -unit_scale(entries.as_ref());
        let mut entries = entries * Scale(scale.recip());
        column_mut(&mut entries, 0).iter_mut().for_each(|entry| *entry -= SHIFT);
        let wanted =
            if vectors.is_some() { ComputeEigenvectors::Yes } else { ComputeEigenvectors::No };
        let par = for_decomposition(size);
        let mut scratch =
            MemBuffer::new(self_adjoint_evd_scratch::<f64>(size, wanted, par, Default::default()));
        let mut values = Diag::zeros(size);
        tridiagonal_self_adjoint_evd(
            entries.col(0).as_diagonal(),
            entries.col(1).as_diagonal(),
            values.as_mut(),
            vectors,
            par,
            MemStack::new(&mut scratch),
            Default::default(),
        )
        .map_err(|_| LinalgError::NoConvergence { rows: size, columns: size })?;
        clear_wide_registers();
        Ok(values.column_vector().iter().map(|value| (value + SHIFT) * scale).collect())
    }

    /// `T · matrix`.
    pub fn times(&self, matrix: &Mat<f64>) -> Mat<f64> {
        let mut out = crate::scaled_rows(matrix.as_ref(), &self.diagonal);
        for j in 0..matrix.ncols() {
            let (from, to) = (column(matrix, j), column_mut(&mut out, j));
            for (i, beside) in self.beside.iter().enumerate() {
                to[i] += beside * from[i + 1];
                to[i + 1] += beside * from[i];
            }
        }
        out
    }

    /// The number of eigenvalues above a bound.
    pub fn count_above(&self, bound: f64) -> usize {
        self.counts_above([bound])[0]
    }

    /// The same for several bounds at once, from the signs of the pivots (Sturm).
    pub fn counts_above<const N: usize>(&self, bounds: [f64; N]) -> [usize; N] {
        vectorised(
            #[inline(always)]
            || {
                let (mut pivots, mut counts) = ([1.0_f64; N], [0; N]);
                for (i, entry) in self.diagonal.iter().enumerate() {
                    let above = self.above(i);
                    for k in 0..N {
                        let safe = if pivots[k] == 0.0 { -f64::MIN_POSITIVE } else { pivots[k] };
                        pivots[k] = entry - bounds[k] - above * (above / safe);
                        counts[k] += usize::from(pivots[k] > 0.0);
                    }
                }
                counts
            },
        )
    }

    /// A bound that no eigenvalue exceeds, and that is within three times the largest (Gershgorin).
    pub fn upper_bound(&self) -> f64 {
        let of_row = |i: usize| self.diagonal[i] + self.above(i).abs() + self.above(i + 1).abs();
        (0..self.size()).map(of_row).fold(0.0, f64::max)
    }

    /// The factors of the matrix plus each of these multiples of the identity. The sums must be
    /// positive definite. A shift may be infinite.
    pub fn shifted(&self, shifts: &[f64]) -> Shifted {
        let mut multipliers =
            zeros(shifts.len(), if self.beside.is_empty() { 0 } else { self.size() });
        let mut inverse_pivots = zeros(shifts.len(), self.size());
        let mut last = vec![0.0; shifts.len()];
        for (i, entry) in self.diagonal.iter().enumerate() {
            let above = self.above(i);
            if !self.beside.is_empty() {
                column_mut(&mut multipliers, i)
                    .iter_mut()
                    .zip(&last)
                    .for_each(|(to, last)| *to = above * last);
            }
            for (last, shift) in last.iter_mut().zip(shifts) {
                // No true pivot is below the shift, though rounding can take one there.
                *last = (entry + shift - above * (above * *last)).max(0.5 * shift).recip();
            }
            column_mut(&mut inverse_pivots, i).copy_from_slice(&last);
        }
        Shifted { shifts: shifts.to_vec(), multipliers, inverse_pivots }
    }
}

/// `T + tI = LDLᵀ` for several t at once, each in a row.
#[derive(Debug, Clone)]
pub struct Shifted {
    shifts: Vec<f64>,
    /// The entries under the diagonal of L; no columns if T is diagonal.
    multipliers: Mat<f64>,
    inverse_pivots: Mat<f64>,
}

impl Shifted {
    /// `ln det(I + T/t)` for each t.
    pub fn ln_dets(&self) -> Vec<f64> {
        let of_shift = |(&shift, inverses): (&f64, faer::RowRef<'_, f64>)| match shift.is_finite() {
            true => -ln_product(inverses.iter().map(|inverse| inverse * shift)),
            false => 0.0,
        };
        self.shifts.iter().zip(self.inverse_pivots.row_iter()).map(of_shift).collect()
    }

    /// The diagonal of `(T + tI)⁻¹`, in a row for each t, if T is diagonal.
    pub fn diagonal_inverses(&self) -> Option<MatRef<'_, f64>> {
        (self.multipliers.ncols() == 0).then(|| self.inverse_pivots.as_ref())
    }

    /// `(T + tI)⁻¹z`, in a row for each t.
    pub fn solutions(&self, z: &[f64]) -> Mat<f64> {
        let mut out = zeros(self.shifts.len(), z.len());
        let steps = self.multipliers.ncols();
        vectorised(
            #[inline(always)]
            || {
                let mut running = vec![0.0; self.shifts.len()];
                for (i, &entry) in z.iter().enumerate() {
                    match i < steps {
                        true => running
                            .iter_mut()
                            .zip(column(&self.multipliers, i))
                            .for_each(|(u, l)| *u = entry - l * *u),
                        false => running.fill(entry),
                    }
                    let scaled = running.iter().zip(column(&self.inverse_pivots, i));
                    column_mut(&mut out, i)
                        .iter_mut()
                        .zip(scaled)
                        .for_each(|(to, (u, inverse))| *to = u * inverse);
                }
                for i in (1..steps).rev() {
                    running.copy_from_slice(column(&out, i));
                    let later = running.iter().zip(column(&self.multipliers, i));
                    column_mut(&mut out, i - 1)
                        .iter_mut()
                        .zip(later)
                        .for_each(|(to, (s, l))| *to -= l * s);
                }
            },
        );
        out
    }

    /// `(T + tI)⁻¹Z` for the first t, in the memory of Z.
    pub fn solve(&self, mut z: Mat<f64>) -> Mat<f64> {
        let [multipliers, inverses] = [&self.multipliers, &self.inverse_pivots]
            .map(|all| Vec::from_iter(all.row(0).iter().copied()));
        for j in 0..z.ncols() {
            let values = column_mut(&mut z, j);
            (1..multipliers.len()).for_each(|i| values[i] -= multipliers[i] * values[i - 1]);
            values.iter_mut().zip(&inverses).for_each(|(value, inverse)| *value *= inverse);
            (1..multipliers.len()).rev().for_each(|i| values[i - 1] -= multipliers[i] * values[i]);
        }
        z
    }
}
