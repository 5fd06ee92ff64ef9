//! For `#[serde(with = "…")]`: a matrix as its height, its width and its entries, column by column.

use faer::{Mat, MatRef};
use serde::de::Error;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// Writes a matrix.
///
/// # Errors
/// Those of the serializer.
pub fn serialize<S: Serializer>(matrix: &Mat<f64>, serializer: S) -> Result<S::Ok, S::Error> {
    let entries: Vec<f64> = matrix.col_iter().flat_map(|column| column.iter().copied()).collect();
    (matrix.nrows(), matrix.ncols(), entries).serialize(serializer)
}

/// Reads a matrix.
///
/// # Errors
/// If the number of entries does not match the shape.
pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Mat<f64>, D::Error> {
    let (rows, columns, entries) = <(usize, usize, Vec<f64>)>::deserialize(deserializer)?;
    if rows.checked_mul(columns) != Some(entries.len()) {
        return Err(D::Error::invalid_length(entries.len(), &"an entry for each row and column"));
    }
    Ok(crate::copy(MatRef::from_column_major_slice(&entries, rows, columns)))
}
