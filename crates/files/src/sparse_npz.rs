//! The `.npz` that `scipy.sparse.save_npz` writes.

use std::io::{Read, Seek};

use npyz::{DType, TypeChar};
use zip::ZipArchive;

use crate::error::Fault;
use crate::grid::{Grid, check_sparse_shape};
use crate::npy::{read_header, read_member};
use crate::storage::{Entry, with_room};

/// Whether the archive holds the parts of one sparse matrix.
pub(crate) fn is_sparse_npz(archive: &ZipArchive<impl Read + Seek>) -> bool {
    ["format.npy", "shape.npy", "data.npy"]
        .iter()
        .all(|name| archive.index_for_name(name).is_some())
}

pub(crate) fn read_sparse_npz(
    mut archive: ZipArchive<impl Read + Seek>,
    transpose: bool,
) -> Result<Grid, Fault> {
    let format = read_format(&mut archive)?;
    if !["csr", "csc", "coo"].contains(&format.as_str()) {
        let problem =
            format!("the sparse matrix has the format {format:?}; save it after .tocsr()");
        return Err(Fault::Array(problem));
    }
    let add: fn(f64, f64) -> f64 = match element_kind(&mut archive)? {
        Some(TypeChar::Bool) => f64::max,
        Some(TypeChar::UnicodeStr) => return Err(damaged("its entries are words")),
        _ => |first, second| first + second,
    };
    let sides = part(&mut archive, "shape")?;
    if sides.shape != (2, 1) {
        let problem = "the sparse array must have two dimensions; save it after .reshape(n, -1), for n samples";
        return Err(Fault::Array(problem.into()));
    }
    let shape = (index(&sides, 0, 0, usize::MAX)?, index(&sides, 1, 0, usize::MAX)?);
    check_sparse_shape(shape)?;
    let (entries, is_turned) = match format.as_str() {
        "csr" => (compressed_entries(&mut archive, shape)?, false),
        // Compressed columns are the compressed rows of the transpose.
        "csc" => (compressed_entries(&mut archive, (shape.1, shape.0))?, true),
        _ => (listed_entries(&mut archive, shape)?, false),
    };
    let shape = if is_turned { (shape.1, shape.0) } else { shape };
    Grid::sparse(shape, entries, add, transpose != is_turned)
}

/// The entries of compressed rows.
fn compressed_entries(
    archive: &mut ZipArchive<impl Read + Seek>,
    (rows, columns): (usize, usize),
) -> Result<Vec<Entry>, Fault> {
    let data = part(archive, "data")?;
    let starts = part(archive, "indptr")?;
    let indices = part(archive, "indices")?;
    if starts.shape.0 != rows + 1 || indices.shape.0 != data.shape.0 {
        return Err(damaged(WRONG_SIZES));
    }
    let start = |row: usize| index(&starts, row, 0, data.shape.0 + 1);
    let mut entries = with_room(data.shape.0)?;
    for row in 0..rows {
        let (first, end) = (start(row)?, start(row + 1)?);
        if first != entries.len() || end < first {
            return Err(damaged("its pointers do not rise through its entries"));
        }
        for k in first..end {
            entries.push((row as u32, index(&indices, k, 0, columns)? as u32, data.at(k, 0)));
        }
    }
    Ok(entries)
}

/// The entries of the format `coo`, whose places are in `row` and `col`, or both in `coords`.
fn listed_entries(
    archive: &mut ZipArchive<impl Read + Seek>,
    shape: (usize, usize),
) -> Result<Vec<Entry>, Fault> {
    let data = part(archive, "data")?;
    let has_coords = archive.index_for_name("coords.npy").is_some();
    let rows = part(archive, if has_coords { "coords" } else { "row" })?;
    let own_columns = (!has_coords).then(|| part(archive, "col")).transpose()?;
    let columns = own_columns.as_ref().unwrap_or(&rows);
    if [rows.shape.0, columns.shape.0] != [data.shape.0; 2] || (has_coords && rows.shape.1 != 2) {
        return Err(damaged(WRONG_SIZES));
    }
    let mut entries = with_room(data.shape.0)?;
    for k in 0..data.shape.0 {
        let row = index(&rows, k, 0, shape.0)?;
        let column = index(columns, k, usize::from(has_coords), shape.1)?;
        entries.push((row as u32, column as u32, data.at(k, 0)));
    }
    Ok(entries)
}

/// One of the arrays, which may be empty. It is turned, so that the two rows of `coords` are columns.
fn part(archive: &mut ZipArchive<impl Read + Seek>, name: &str) -> Result<Grid, Fault> {
    match read_member(archive, name, true) {
        Err(Fault::Empty) => Ok(Grid::new(0..2)),
        read => read,
    }
}

const WRONG_SIZES: &str = "its parts do not have the sizes that its shape needs";

fn damaged(why: impl ToString) -> Fault {
    Fault::damaged("sparse .npz", why)
}

/// A cell of one of the parts, which must be a whole number below `end`.
fn index(part: &Grid, row: usize, column: usize, end: usize) -> Result<usize, Fault> {
    match part.at(row, column) {
        value if value as usize as f64 == value && (value as usize) < end => Ok(value as usize),
        value => Err(damaged(format!("the index {value} lies outside its shape"))),
    }
}

/// Such as `csr`. SciPy has written it both as bytes and as Unicode.
fn read_format(archive: &mut ZipArchive<impl Read + Seek>) -> Result<String, Fault> {
    let mut member = archive.by_name("format.npy").map_err(damaged)?;
    read_header(&mut member)?;
    let mut bytes = Vec::new();
    member.take(64).read_to_end(&mut bytes)?;
    Ok(bytes.into_iter().filter(u8::is_ascii_alphabetic).map(char::from).collect())
}

fn element_kind(archive: &mut ZipArchive<impl Read + Seek>) -> Result<Option<TypeChar>, Fault> {
    let (header, _) = read_header(&mut archive.by_name("data.npy").map_err(damaged)?)?;
    Ok(match header.dtype() {
        DType::Plain(element) => Some(element.type_char()),
        _ => None,
    })
}
