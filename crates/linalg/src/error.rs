use faer::MatRef;

/// Why a matrix could not be decomposed.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages describe the fields")]
pub enum LinalgError {
    /// An entry is NaN or infinite. Indices start at zero.
    #[error("entry ({row}, {column}) is {value}; every entry must be finite")]
    NonFinite { row: usize, column: usize, value: f64 },
    /// A symmetric matrix was expected.
    #[error("a {rows} × {columns} matrix is not square")]
    NotSquare { rows: usize, columns: usize },
    /// The iteration inside faer did not converge.
    #[error("the decomposition of a {rows} × {columns} matrix did not converge")]
    NoConvergence { rows: usize, columns: usize },
    /// A Cholesky pivot was not positive.
    #[error("a {size} × {size} matrix is not positive definite")]
    NotPositiveDefinite { size: usize },
}

/// Checks that every entry is finite.
///
/// # Errors
/// [`LinalgError::NonFinite`] with the first offending entry, column by column.
pub fn check_finite(matrix: MatRef<'_, f64>) -> Result<(), LinalgError> {
    if if matrix.row_stride() == 1 { matrix } else { matrix.transpose() }.is_all_finite() {
        return Ok(());
    }
    for (column, values) in matrix.col_iter().enumerate() {
        if let Some((row, &value)) = values.iter().enumerate().find(|(_, v)| !v.is_finite()) {
            return Err(LinalgError::NonFinite { row, column, value });
        }
    }
    Ok(())
}

pub(crate) fn check_square(matrix: MatRef<'_, f64>) -> Result<usize, LinalgError> {
    let (rows, columns) = matrix.shape();
    if rows == columns { Ok(rows) } else { Err(LinalgError::NotSquare { rows, columns }) }
}
