use faer::MatRef;
use twolayer_linalg::{LinalgError, batches, largest_size, spread};

/// Each thread checks about this many cells at a time.
const PART_CELLS: usize = 1 << 19;

/// The largest absolute value accepted in data. Beyond it, sums of squares could overflow.
pub const MAX_MAGNITUDE: f64 = 1e100;

/// Why data cannot be used for regression. Rows and columns count from zero, and in messages from one.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum DesignError {
    /// The matrix has no rows or no columns.
    #[error("{name} is {rows} × {columns}; it needs at least one row and one column")]
    Empty { name: &'static str, rows: usize, columns: usize },
    /// An entry is NaN, infinite or larger than [`MAX_MAGNITUDE`].
    #[error(
        "row {}, column {} of {name} is {}; values must be finite and at most 1e100 in size",
        row + 1,
        column + 1,
        if value.is_nan() { "missing (NaN)".into() } else { format!("{value:e}") }
    )]
    BadValue { name: &'static str, row: usize, column: usize, value: f64 },
    /// Every entry is so small that its square would underflow.
    #[error("the largest value in {name} is {largest:e}; rescale it to at least 1e-100")]
    TooSmall { name: &'static str, largest: f64 },
    /// The arrays of a sparse matrix do not describe one.
    #[error("the sparse matrix cannot be read: {0}")]
    BadSparse(&'static str),
    /// The matrices describe different numbers of samples.
    #[error("x has {x_rows} rows but y has {y_rows}; both need one row per sample")]
    SampleMismatch { x_rows: usize, y_rows: usize },
    /// Leaving a row out would leave none.
    #[error("leave-one-out needs at least 2 rows, but there is {n_samples}")]
    TooFewSamples { n_samples: usize },
    /// A decomposition failed.
    #[error(transparent)]
    Linalg(#[from] LinalgError),
}

/// Checks that a matrix of data is not empty, and that its squares are representable.
///
/// # Errors
/// [`DesignError::Empty`], [`DesignError::BadValue`] or [`DesignError::TooSmall`].
pub fn check_matrix(name: &'static str, matrix: MatRef<'_, f64>) -> Result<(), DesignError> {
    check(name, matrix, false).map(drop)
}

/// The same, where a NaN is a missing cell. Returns whether there is any.
///
/// # Errors
/// As [`check_matrix`].
pub fn check_matrix_with_gaps(
    name: &'static str,
    matrix: MatRef<'_, f64>,
) -> Result<bool, DesignError> {
    check(name, matrix, true)
}

fn check(name: &'static str, matrix: MatRef<'_, f64>, gaps: bool) -> Result<bool, DesignError> {
    let (rows, columns) = matrix.shape();
    if rows == 0 || columns == 0 {
        return Err(DesignError::Empty { name, rows, columns });
    }
    let in_order = if matrix.row_stride() == 1 { matrix } else { matrix.transpose() };
    let top = |values: faer::ColRef<'_, f64>| match values.try_as_col_major() {
        Some(values) => largest_size(values.as_slice()),
        None => largest_size(&Vec::from_iter(values.iter().copied())),
    };
    let parts = Vec::from_iter(batches(in_order.ncols(), (PART_CELLS / in_order.nrows()).max(1)));
    let of_part = |k: usize| {
        largest_size(&Vec::from_iter(in_order.get(.., parts[k].clone()).col_iter().map(top)))
    };
    let mut largest = largest_size(&spread(parts.len(), of_part));
    let has_gaps = gaps && largest.is_nan();
    if has_gaps {
        let sizes = in_order.col_iter().flat_map(|values| values.iter().map(|value| value.abs()));
        largest = sizes.fold(0.0, f64::max);
    }
    if largest.is_nan() || largest > MAX_MAGNITUDE {
        for (row, column) in (0..rows).flat_map(|i| (0..columns).map(move |j| (i, j))) {
            let value = matrix[(row, column)];
            if (value.is_nan() && !gaps) || value.abs() > MAX_MAGNITUDE {
                return Err(DesignError::BadValue { name, row, column, value });
            }
        }
    }
    if largest > 0.0 && largest < MAX_MAGNITUDE.recip() {
        return Err(DesignError::TooSmall { name, largest });
    }
    Ok(has_gaps)
}
