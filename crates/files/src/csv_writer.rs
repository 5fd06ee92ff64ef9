//! Writing CSV that a spreadsheet shows as it is.

use std::fmt::Write as _;
use std::io::{self, Write};

use faer::MatRef;

use crate::labels::Labels;
use crate::spelling::guarded;

/// Writes a matrix under a header, in digits that read back exactly, and NaN as an empty cell.
/// A name that could be taken for a formula gets a leading apostrophe, which
/// [`Table::read`](crate::Table::read) removes.
///
/// # Errors
/// If writing fails, or the names or labels do not match the matrix.
pub fn write_csv(
    out: &mut impl Write,
    names: &[String],
    labels: Option<&Labels>,
    matrix: MatRef<'_, f64>,
) -> io::Result<()> {
    write_flagged_csv(out, names, labels, matrix, None)
}

/// [`write_csv`], with a last column of 0 and 1 if there are `flags`: its name, and one for each row.
///
/// # Errors
/// As [`write_csv`].
pub fn write_flagged_csv(
    out: &mut impl Write,
    names: &[String],
    labels: Option<&Labels>,
    matrix: MatRef<'_, f64>,
    flags: Option<(&str, &[bool])>,
) -> io::Result<()> {
    if flags.is_some_and(|(_, flags)| flags.len() != matrix.nrows())
        || names.len() != matrix.ncols()
        || labels.is_some_and(|labels| labels.values.len() != matrix.nrows())
    {
        return Err(io::Error::other("the names or labels do not match the matrix"));
    }
    let (mut writer, mut digits) = (csv::Writer::from_writer(out), String::new());
    let mut write = || {
        let headings = labels.map(|labels| &labels.heading).into_iter().chain(names);
        let headings = headings.map(String::as_str).chain(flags.map(|(name, _)| name));
        writer.write_record(headings.map(|name| guarded(name).into_owned()))?;
        for (i, row) in matrix.row_iter().enumerate() {
            if let Some(labels) = labels {
                writer.write_field(guarded(&labels.values[i]).as_bytes())?;
            }
            for value in row.iter() {
                digits.clear();
                if !value.is_nan() {
                    write!(digits, "{value:?}").expect("a string has room");
                }
                writer.write_field(&digits)?;
            }
            writer.write_record(flags.map(|(_, flags)| if flags[i] { "1" } else { "0" }))?;
        }
        Ok(writer.flush()?)
    };
    // The csv crate's own conversion would hide a closed pipe.
    write().map_err(|error: csv::Error| match error.into_kind() {
        csv::ErrorKind::Io(error) => error,
        other => io::Error::other(format!("{other:?}")),
    })
}
