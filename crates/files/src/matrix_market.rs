//! NIST's Matrix Market format, `.mtx`.
//!
//! sprs reads no `array` files, and nalgebra-sparse would bring nalgebra and a parser generator.

use std::io::{BufRead, BufReader, Read};

use crate::error::Fault;
use crate::grid::{Grid, check_sparse_shape};
use crate::source::{Reader, Source};
use crate::storage::{Storage, with_room};
use crate::wording::shortened;

const BANNER: &[u8] = b"MatrixMarket";
const BYTE_ORDER_MARK: &[u8] = b"\xef\xbb\xbf";
/// Only a remark is this long, and the rest of it is passed over.
const MAX_LINE_BYTES: u64 = 1 << 12;

/// Whether a file that starts so is of this format. Some programs write one `%` for the two.
pub(crate) fn is_matrix_market(start: &[u8]) -> bool {
    let line = start.strip_prefix(BYTE_ORDER_MARK).unwrap_or(start).trim_ascii_start();
    let name = line.strip_prefix(b"%%").or(line.strip_prefix(b"%")).unwrap_or_default();
    name.get(..BANNER.len()).is_some_and(|name| name.eq_ignore_ascii_case(BANNER))
}

pub(crate) fn read_matrix_market(source: &Source, transpose: bool) -> Result<Grid, Fault> {
    let mut lines = Lines { reader: BufReader::new(source.reader(0)), text: Vec::new(), number: 0 };
    let kind = Kind::read(&mut lines)?;
    if !lines.advance_to_numbers()? {
        return Err(damaged("it ends before the line with its size"));
    }
    let [rows, columns, listed] = match kind.is_coordinate {
        true => lines.words("the numbers of rows, of columns and of entries")?,
        false => lines.words("the numbers of rows and of columns").map(|[n, d]| [n, d, b"0"])?,
    };
    let shape = (lines.count(rows)?, lines.count(columns)?);
    let listed = lines.count(listed)?;
    check_sparse_shape(shape)?;
    if kind.mirror.is_some() && shape.0 != shape.1 {
        return Err(damaged(format!("it is called symmetric, but is {} by {}", shape.0, shape.1)));
    }
    let count = match kind.mirror {
        _ if kind.is_coordinate => listed,
        None => shape.0.saturating_mul(shape.1),
        Some(_) => (0..shape.1).map(|column| shape.0 - kind.first_row(column)).sum(),
    };
    if count as u64 > source.len() {
        return Err(damaged(format!("it claims {count} entries, in {} bytes", source.len())));
    }
    let grid = match kind.is_coordinate {
        true => read_coordinates(&mut lines, kind, shape, count, transpose)?,
        false => read_array(&mut lines, kind, shape, count, transpose)?,
    };
    match lines.advance_to_numbers()? {
        true => Err(damaged(format!(
            "it claims {count} entries, and line {} is one more",
            lines.number
        ))),
        false => Ok(grid),
    }
}

fn read_coordinates(
    lines: &mut Lines<'_>,
    kind: Kind,
    shape: (usize, usize),
    count: usize,
    transpose: bool,
) -> Result<Grid, Fault> {
    let mut entries = with_room(if kind.mirror.is_some() { 2 * count } else { count })?;
    for done in 0..count {
        lines.advance_to_entry(done, count)?;
        let [row, column, value] = match kind.is_pattern {
            true => lines.words("a row and a column").map(|[row, column]| [row, column, b"1"])?,
            false => lines.words("a row, a column and a value")?,
        };
        let row = lines.position(row, "row", shape.0)?;
        let column = lines.position(column, "column", shape.1)?;
        let value = lines.value(value)?;
        entries.push((row, column, value));
        entries
            .extend(kind.mirror.filter(|_| row != column).map(|sign| (column, row, sign * value)));
    }
    Grid::sparse(shape, entries, |first, second| first + second, transpose)
}

/// The values come column by column.
fn read_array(
    lines: &mut Lines<'_>,
    kind: Kind,
    (rows, columns): (usize, usize),
    count: usize,
    transpose: bool,
) -> Result<Grid, Fault> {
    let mut cells = with_room(rows * columns)?;
    cells.resize(rows * columns, 0.0);
    let listed = (0..columns).flat_map(|j| (kind.first_row(j)..rows).map(move |i| (i, j)));
    for (done, (row, column)) in listed.enumerate() {
        lines.advance_to_entry(done, count)?;
        let [value] = lines.words("one value")?;
        let value = lines.value(value)?;
        cells[column * rows + row] = value;
        if let Some(sign) = kind.mirror {
            cells[row * rows + column] = sign * value;
        }
    }
    Ok(match transpose {
        true => Grid::of_array((columns, rows), Storage::ByRows(cells.into())),
        false => Grid::of_array((rows, columns), Storage::ByColumns(cells.into())),
    })
}

/// What the first line says.
#[derive(Clone, Copy)]
struct Kind {
    /// Whether it lists entries with their places, and not every value.
    is_coordinate: bool,
    /// Whether the entries have no values, and stand for ones.
    is_pattern: bool,
    /// If one triangle is listed, the sign with which it repeats in the other.
    mirror: Option<f64>,
}

impl Kind {
    fn read(lines: &mut Lines<'_>) -> Result<Self, Fault> {
        while lines.advance()? && !is_matrix_market(&lines.text) {}
        let unknown = lines.fault("a kind such as \"matrix coordinate real general\"");
        lines.text.make_ascii_lowercase();
        let Ok([_, b"matrix", layout, field, symmetry]) = lines.words("") else {
            return Err(unknown);
        };
        let is_coordinate = match layout {
            b"coordinate" => true,
            b"array" => false,
            _ => return Err(unknown),
        };
        let is_pattern = match field {
            b"real" | b"double" | b"integer" | b"unsigned-integer" => false,
            b"pattern" if is_coordinate => true,
            b"complex" => {
                return Err(Fault::Array("it holds complex numbers, not real ones".into()));
            }
            _ => return Err(unknown),
        };
        let mirror = match symmetry {
            b"general" => None,
            b"symmetric" | b"hermitian" => Some(1.0),
            b"skew-symmetric" => Some(-1.0),
            _ => return Err(unknown),
        };
        Ok(Self { is_coordinate, is_pattern, mirror })
    }

    /// The first row that an array lists of a column. A skew matrix has zeros on its diagonal.
    fn first_row(self, column: usize) -> usize {
        self.mirror.map_or(0, |sign| column + usize::from(sign < 0.0))
    }
}

/// The lines of a file, one at a time.
struct Lines<'a> {
    reader: BufReader<Reader<'a>>,
    text: Vec<u8>,
    number: u64,
}

impl Lines<'_> {
    /// Goes to the next line, if there is one.
    fn advance(&mut self) -> Result<bool, Fault> {
        self.text.clear();
        self.number += 1;
        let length = self.reader.by_ref().take(MAX_LINE_BYTES).read_until(b'\n', &mut self.text)?;
        if length as u64 == MAX_LINE_BYTES && !self.text.ends_with(b"\n") {
            if !self.text.starts_with(b"%") {
                return Err(self.fault("one entry"));
            }
            self.reader.skip_until(b'\n')?;
        }
        Ok(length > 0)
    }

    /// Goes to the next line that is neither blank nor a remark, if there is one.
    fn advance_to_numbers(&mut self) -> Result<bool, Fault> {
        while self.advance()? {
            if self.text.trim_ascii_start().first().is_some_and(|&first| first != b'%') {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn advance_to_entry(&mut self, done: usize, count: usize) -> Result<(), Fault> {
        match self.advance_to_numbers()? {
            true => Ok(()),
            false => Err(damaged(format!("it claims {count} entries, but ends after {done}"))),
        }
    }

    /// The words of the line, which must be so many.
    fn words<const N: usize>(&self, expected: &str) -> Result<[&[u8]; N], Fault> {
        let mut words = self.text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let found: [&[u8]; N] = std::array::from_fn(|_| words.next().unwrap_or_default());
        match found[N - 1].is_empty() || words.next().is_some() {
            true => Err(self.fault(expected)),
            false => Ok(found),
        }
    }

    fn count(&self, word: &[u8]) -> Result<usize, Fault> {
        whole_number(word).ok_or_else(|| self.fault("whole numbers"))
    }

    /// A row or a column, which the file counts from one, as counted from zero.
    fn position(&self, word: &[u8], noun: &str, count: usize) -> Result<u32, Fault> {
        let found = whole_number(word).filter(|number| (1..=count).contains(number));
        let outside = || self.fault(&format!("a {noun} from 1 to {count}"));
        found.map(|number| number as u32 - 1).ok_or_else(outside)
    }

    fn value(&self, word: &[u8]) -> Result<f64, Fault> {
        fast_float2::parse(word).map_err(|_| self.fault("a number, with a decimal point if any"))
    }

    fn fault(&self, expected: &str) -> Fault {
        let text = shortened(String::from_utf8_lossy(&self.text).trim());
        damaged(format!("line {} is {text:?}, but must have {expected}", self.number))
    }
}

fn whole_number(word: &[u8]) -> Option<usize> {
    str::from_utf8(word).ok()?.parse().ok()
}

fn damaged(why: impl ToString) -> Fault {
    Fault::damaged("Matrix Market", why)
}
