use faer::diag::Diag;
use faer::dyn_stack::{MemBuffer, MemStack};
use faer::linalg::householder::{
    apply_block_householder_sequence_on_the_left_in_place_scratch as reflect_scratch,
    apply_block_householder_sequence_on_the_left_in_place_with_conj as reflect,
    apply_block_householder_sequence_transpose_on_the_left_in_place_with_conj as reflect_back,
};
use faer::linalg::qr::no_pivoting::factor::{
    qr_in_place, qr_in_place_scratch, recommended_block_size,
};
use faer::linalg::svd::{ComputeSvdVectors::Thin, svd, svd_scratch};
use faer::{Conj, Mat, MatRef, Par};

use crate::eigen::unit_scale;
use crate::product::clear_wide_registers;
use crate::{LinalgError, check_finite, copy, gaussian, stream, zeros};

/// `A = left · diag(values) · rightᵀ`.
#[derive(Debug, Clone)]
pub struct Svd {
    /// U: orthonormal columns, with a row for each row of A.
    pub left: Mat<f64>,
    /// The singular values, largest first.
    pub values: Vec<f64>,
    /// V: orthonormal columns, with a row for each column of A.
    pub right: Mat<f64>,
}

/// The thin singular value decomposition.
///
/// # Errors
/// If the matrix is not finite.
pub fn thin_svd(matrix: MatRef<'_, f64>) -> Result<Svd, LinalgError> {
    check_finite(matrix)?;
    let (rows, columns) = matrix.shape();
    if columns > rows {
        let Svd { left, values, right } = thin_svd(matrix.transpose())?;
        return Ok(Svd { left: right, values, right: left });
    }
    let scale = unit_scale(matrix);
    let mut normalised = copy(matrix);
    normalised *= faer::Scale(scale.recip());
    let mut result = if rows > 2 * columns {
        // faer takes this route too, but holds more copies of the tall matrix.
        let qr = Qr::new(normalised);
        let small = decompose(qr.r().as_ref())?;
        Svd { left: qr.apply_q(small.left.as_ref()), ..small }
    } else {
        decompose(normalised.as_ref())?
    };
    result.values.iter_mut().for_each(|value| *value *= scale);
    Ok(result)
}

/// For a matrix of unit scale. On one of very low rank, faer's rounding errors can shrink until they
/// underflow, and its iteration stalls. A change as small as one rounding then holds them up.
fn decompose(tall: MatRef<'_, f64>) -> Result<Svd, LinalgError> {
    by_faer(tall).or_else(|_| {
        let nudge = gaussian(tall.nrows(), tall.ncols(), &mut stream(0, 0));
        by_faer((tall + nudge * faer::Scale(f64::EPSILON)).as_ref())
    })
}

fn by_faer(tall: MatRef<'_, f64>) -> Result<Svd, LinalgError> {
    let (rows, columns) = tall.shape();
    let (mut left, mut right) = (zeros(rows, columns), zeros(columns, columns));
    let mut values = Diag::zeros(columns);
    let scratch = svd_scratch::<f64>(rows, columns, Thin, Thin, Par::Seq, Default::default());
    svd(
        tall,
        values.as_mut(),
        Some(left.as_mut()),
        Some(right.as_mut()),
        Par::Seq,
        MemStack::new(&mut MemBuffer::new(scratch)),
        Default::default(),
    )
    .map_err(|_| LinalgError::NoConvergence { rows, columns })?;
    clear_wide_registers();
    Ok(Svd { left, values: values.column_vector().iter().copied().collect(), right })
}

/// `A = QR` by Householder reflections, stored in A's own memory.
#[derive(Debug, Clone)]
pub struct Qr {
    factors: Mat<f64>,
    reflectors: Mat<f64>,
}

impl Qr {
    /// Factors a finite matrix.
    pub fn new(mut matrix: Mat<f64>) -> Self {
        let (rows, columns) = matrix.shape();
        let block = recommended_block_size::<f64>(rows, columns);
        let mut reflectors = zeros(block, rows.min(columns));
        let scratch =
            qr_in_place_scratch::<f64>(rows, columns, block, Par::Seq, Default::default());
        qr_in_place(
            matrix.as_mut(),
            reflectors.as_mut(),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
            Default::default(),
        );
        clear_wide_registers();
        Self { factors: matrix, reflectors }
    }

    /// The upper triangular factor, with min(rows, columns) rows.
    pub fn r(&self) -> Mat<f64> {
        let entry = |i, j| if i <= j { self.factors[(i, j)] } else { 0.0 };
        Mat::from_fn(self.reflectors.ncols(), self.factors.ncols(), entry)
    }

    /// `Qᵀ · matrix` for the square Q, in the memory of a matrix with as many rows as A.
    pub fn apply_q_transposed(&self, mut matrix: Mat<f64>) -> Mat<f64> {
        let (rows, size) = (self.factors.nrows(), self.reflectors.ncols());
        let scratch = reflect_scratch::<f64>(rows, self.reflectors.nrows(), matrix.ncols());
        reflect_back(
            self.factors.subcols(0, size),
            self.reflectors.as_ref(),
            Conj::No,
            matrix.as_mut(),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
        );
        clear_wide_registers();
        matrix
    }

    /// `Q · matrix`, where the matrix has as many rows as R.
    pub fn apply_q(&self, matrix: MatRef<'_, f64>) -> Mat<f64> {
        let (rows, size) = (self.factors.nrows(), self.reflectors.ncols());
        let mut out = zeros(rows, matrix.ncols());
        out.as_mut().subrows_mut(0, size).copy_from(matrix);
        let scratch = reflect_scratch::<f64>(rows, self.reflectors.nrows(), matrix.ncols());
        reflect(
            self.factors.subcols(0, size),
            self.reflectors.as_ref(),
            Conj::No,
            out.as_mut(),
            Par::Seq,
            MemStack::new(&mut MemBuffer::new(scratch)),
        );
        clear_wide_registers();
        out
    }
}
