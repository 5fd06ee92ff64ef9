//! NumPy's `.npy` and `.npz`.

use std::io::{self, Read, Seek, Write};

use faer::MatRef;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar, TypeStr};
use zip::ZipArchive;

use crate::cell::number;
use crate::check_memory;
use crate::error::Fault;
use crate::grid::Grid;
use crate::spelling::INEXACT;
use crate::storage::{Number, Storage, Values, with_room};

const MAGIC: &[u8] = b"\x93NUMPY";
/// NumPy's own limit on the length of a header.
const MAX_HEADER_BYTES: usize = 10_000;
const CHUNK_BYTES: usize = 1 << 18;

/// One array of an `.npz`.
#[derive(Debug, Clone, Copy)]
pub enum Array<'a> {
    /// Of two dimensions.
    Matrix(MatRef<'a, f64>),
    /// Of one.
    Vector(&'a [f64]),
    /// Of one dimension, and booleans.
    Flags(&'a [bool]),
}

/// Writes a matrix as an `.npy` of doubles, in row order.
///
/// # Errors
/// If writing fails.
pub fn write_npy(out: &mut impl Write, matrix: MatRef<'_, f64>) -> io::Result<()> {
    write_header(out, "<f8", &format!("{:?}", matrix.shape()))?;
    matrix.row_iter().try_for_each(|row| write_doubles(out, row.iter()))
}

/// Writes named arrays as an `.npz`, uncompressed as `numpy.savez` does.
///
/// # Errors
/// If writing fails, or a name repeats.
pub fn write_npz(out: &mut impl Write, arrays: &[(&str, Array<'_>)]) -> io::Result<()> {
    let options = zip::write::SimpleFileOptions::default()
        .compression_method(zip::CompressionMethod::Stored)
        .large_file(true);
    let mut archive = zip::ZipWriter::new_stream(out);
    for (name, array) in arrays {
        archive.start_file(format!("{name}.npy"), options)?;
        match *array {
            Array::Matrix(matrix) => write_npy(&mut archive, matrix)?,
            Array::Vector(values) => {
                write_header(&mut archive, "<f8", &format!("({},)", values.len()))?;
                write_doubles(&mut archive, values)?;
            }
            Array::Flags(flags) => {
                write_header(&mut archive, "|b1", &format!("({},)", flags.len()))?;
                archive.write_all(&Vec::from_iter(flags.iter().copied().map(u8::from)))?;
            }
        }
    }
    Ok(archive.finish().map(drop)?)
}

fn write_header(out: &mut impl Write, dtype: &str, shape: &str) -> io::Result<()> {
    let header = format!("{{'descr': '{dtype}', 'fortran_order': False, 'shape': {shape}, }}");
    // The format pads the header, so that the data start at a multiple of 64 bytes.
    out.write_all(b"\x93NUMPY\x01\x00\x76\x00")?;
    writeln!(out, "{header:<117}")
}

/// Reads the array `wanted` in any letter case, or the only one unless the name is `required`.
pub(crate) fn read_npz(
    mut archive: ZipArchive<impl Read + Seek>,
    wanted: &str,
    required: bool,
    transpose: bool,
) -> Result<Grid, Fault> {
    let files: Vec<String> = archive.file_names().flatten().map(String::from).collect();
    let mut names: Vec<&str> = files.iter().filter_map(|name| name.strip_suffix(".npy")).collect();
    names.sort_unstable();
    let named = names
        .iter()
        .find(|&&name| name == wanted)
        .or(names.iter().find(|name| name.eq_ignore_ascii_case(wanted)));
    let name = match (named, &names[..]) {
        (_, []) => {
            return Err(Fault::Format("unpack the archive, or save the sheet as .xlsx or CSV"));
        }
        (Some(name), _) => name,
        (None, [only]) if !required => only,
        (None, _) => return Err(Fault::Array(format!("it has no array {wanted}, only {names:?}"))),
    };
    read_member(&mut archive, name, transpose)
}

/// Reads the array that has exactly this name.
pub(crate) fn read_member(
    archive: &mut ZipArchive<impl Read + Seek>,
    name: &str,
    transpose: bool,
) -> Result<Grid, Fault> {
    let missing = |why| Fault::damaged("zip", format!("{name}: {why}"));
    let mut member = archive.by_name(&format!("{name}.npy")).map_err(missing)?;
    let length = member.size();
    let grid = read_npy(&mut member, length, transpose)?;
    // The checksum is compared only at the end of a member.
    member.read(&mut [0]).map(|_| grid).map_err(Fault::from)
}

pub(crate) fn read_npy(
    stream: &mut impl Read,
    length: u64,
    transpose: bool,
) -> Result<Grid, Fault> {
    let (header, header_bytes) = read_header(stream)?;
    let shape = match *header.shape() {
        [rows] => (rows, 1),
        [rows, columns] => (rows, columns),
        ref other => Err(Fault::Array(format!(
            "the array has shape {other:?}; it must have one or two dimensions"
        )))?,
    };
    let unsupported = || {
        Fault::Array(format!(
            "the array holds {}, which are not real numbers",
            header.dtype().descr()
        ))
    };
    let DType::Plain(element) = header.dtype() else { return Err(unsupported()) };
    let size = element.num_bytes().filter(|&size| size > 0).ok_or_else(unsupported)?;
    let (count, held) = (shape.0 as f64 * shape.1 as f64, length.saturating_sub(header_bytes));
    if count * size as f64 > held as f64 {
        return Err(Fault::Truncated { claimed: count * size as f64, held });
    }
    if count == 0.0 {
        return Err(Fault::Empty);
    }
    let mut shape = (shape.0 as usize, shape.1 as usize);
    let mut is_by_columns = header.order() == Order::Fortran;
    if transpose && header.shape().len() == 2 {
        (shape, is_by_columns) = ((shape.1, shape.0), !is_by_columns);
    }
    check_memory(8.0 * shape.1 as f64 + size as f64)?;
    let mut grid = Grid::of_array(shape, Storage::default());
    let mut data = ArrayData { stream, element, size, grid: &mut grid, is_by_columns };
    let values = data.read().ok_or_else(unsupported)??;
    grid.cells = if is_by_columns { Storage::ByColumns(values) } else { Storage::ByRows(values) };
    // `numpy.save` can append to an open file, and the later arrays must not be lost unsaid.
    let mut next = Vec::new();
    stream.take(MAGIC.len() as u64).read_to_end(&mut next)?;
    if next == MAGIC {
        return Err(Fault::Array("it holds several arrays; join them, and save that one".into()));
    }
    Ok(grid)
}

/// The bytes after the header, and the grid that keeps any texts among them.
struct ArrayData<'a> {
    stream: &'a mut dyn Read,
    element: TypeStr,
    /// The bytes of one element.
    size: usize,
    grid: &'a mut Grid,
    is_by_columns: bool,
}

impl ArrayData<'_> {
    /// The elements, in their own type if it is shorter than a double. None if they are no real numbers.
    fn read(&mut self) -> Option<Result<Values, Fault>> {
        Some(match (self.element.type_char(), self.size) {
            (TypeChar::Float, 2) => self.numbers(half::f16::from_le_bytes),
            (TypeChar::Float, 4) => self.numbers(f32::from_le_bytes),
            (TypeChar::Float, 8) => self.numbers(f64::from_le_bytes),
            (TypeChar::Float, 16) => self.numbers(|bytes| long_double(u128::from_le_bytes(bytes))),
            (TypeChar::Int, 1) => self.numbers(i8::from_le_bytes),
            (TypeChar::Int, 2) => self.numbers(i16::from_le_bytes),
            (TypeChar::Int, 4) => self.numbers(i32::from_le_bytes),
            (TypeChar::Uint | TypeChar::Bool, 1) => self.numbers(u8::from_le_bytes),
            (TypeChar::Uint, 2) => self.numbers(u16::from_le_bytes),
            (TypeChar::Uint, 4) => self.numbers(u32::from_le_bytes),
            (TypeChar::Int, 8) => self.spelled(|bytes| long_integer(i64::from_le_bytes, bytes)),
            (TypeChar::Uint, 8) => self.spelled(|bytes| long_integer(u64::from_le_bytes, bytes)),
            (TypeChar::UnicodeStr, _) => self.spelled(string),
            _ => return None,
        })
    }

    fn numbers<T: Number, const N: usize>(
        &mut self,
        convert: impl Fn([u8; N]) -> T,
    ) -> Result<Values, Fault>
    where
        Values: From<Vec<T>>,
    {
        let mut list = with_room(self.grid.shape.0 * self.grid.shape.1)?;
        self.each_chunk(&mut |bytes, _| {
            list.extend(bytes.as_chunks().0.iter().map(|&bytes| convert(bytes)));
            Ok(())
        })?;
        Ok(list.into())
    }

    /// Doubles, with the text that `convert` gives where a double does not say all.
    fn spelled(&mut self, convert: impl Fn(&[u8]) -> (f64, String)) -> Result<Values, Fault> {
        let ((rows, columns), size, is_by_columns) =
            (self.grid.shape, self.size, self.is_by_columns);
        let mut list = with_room(rows * columns)?;
        self.each_chunk(&mut |bytes, grid| {
            for (value, text) in bytes.chunks_exact(size).map(&convert) {
                let index = list.len();
                list.push(value);
                match is_by_columns {
                    _ if text.is_empty() => {}
                    true => grid.spell(index % rows, index / rows, &text)?,
                    false => grid.spell(index / columns, index % columns, &text)?,
                }
            }
            Ok(())
        })?;
        Ok(Values::F64(list))
    }

    /// Hands out the elements in little-endian order, some at a time.
    fn each_chunk(&mut self, take: &mut TakeChunk<'_>) -> Result<(), Fault> {
        let count = self.grid.shape.0 * self.grid.shape.1;
        let chunk = (CHUNK_BYTES / self.size).clamp(1, count);
        let mut buffer = vec![0; self.size * chunk];
        for start in (0..count).step_by(chunk) {
            let bytes = &mut buffer[..self.size * chunk.min(count - start)];
            self.stream.read_exact(bytes)?;
            if self.element.endianness() == Endianness::Big {
                let is_text = self.element.type_char() == TypeChar::UnicodeStr;
                bytes
                    .chunks_exact_mut(if is_text { 4 } else { self.size })
                    .for_each(<[u8]>::reverse);
            }
            take(bytes, self.grid)?;
        }
        Ok(())
    }
}

type TakeChunk<'a> = dyn FnMut(&[u8], &mut Grid) -> Result<(), Fault> + 'a;

/// An integer of eight bytes, with its digits if a double cannot hold them all.
fn long_integer<T: Into<i128>>(convert: fn([u8; 8]) -> T, bytes: &[u8]) -> (f64, String) {
    let whole: i128 = convert(bytes.as_chunks().0[0]).into();
    match whole.abs() < INEXACT as i128 {
        true => (whole as i64 as f64, String::new()),
        false => (whole as f64, whole.to_string()),
    }
}

fn string(bytes: &[u8]) -> (f64, String) {
    let points = bytes.as_chunks().0.iter().map(|&point| u32::from_le_bytes(point));
    let text: String = points.filter_map(char::from_u32).collect();
    let text = text.trim_end_matches('\0').trim();
    (number(text, None).unwrap_or(f64::NAN), text.into())
}

/// The header, and the number of bytes before the data.
pub(crate) fn read_header(stream: &mut impl Read) -> Result<(NpyHeader, u64), Fault> {
    let damaged =
        |why: &dyn std::fmt::Display| Fault::Array(format!("the .npy header is damaged: {why}"));
    let mut bytes = vec![0; 12];
    stream.read_exact(&mut bytes).map_err(|_| damaged(&"it is cut short"))?;
    let end = match bytes[6] {
        1 => 10 + usize::from(u16::from_le_bytes([bytes[8], bytes[9]])),
        _ => 12 + u32::from_le_bytes([bytes[8], bytes[9], bytes[10], bytes[11]]) as usize,
    };
    if !(12..=MAX_HEADER_BYTES).contains(&end) {
        return Err(damaged(&format!("it claims to be {end} bytes long")));
    }
    bytes.resize(end, 0);
    stream.read_exact(&mut bytes[12..]).map_err(|_| damaged(&"it is cut short"))?;
    // A plain array has one dictionary and one tuple. npyz's parser is exponential in nesting.
    if bytes[10..].iter().filter(|byte| b"([{".contains(byte)).count() > 3 {
        return Err(Fault::Array("the array holds records; save a plain array of numbers".into()));
    }
    // npyz multiplies the sides unchecked. With at most 19 digits in all, they cannot overflow.
    if bytes[10..].iter().filter(|byte| byte.is_ascii_digit()).count() > 20 {
        return Err(damaged(&"it claims more than 1e17 values"));
    }
    // Python 2 wrote shapes such as (12L, 3L).
    for place in 11..end {
        if bytes[place] == b'L' && bytes[place - 1].is_ascii_digit() {
            bytes[place] = b' ';
        }
    }
    Ok((NpyHeader::from_reader(bytes.as_slice()).map_err(|error| damaged(&error))?, end as u64))
}

/// C's long double, which NumPy reads in the layout of the machine: x87 on x86, else IEEE binary128.
fn long_double(bits: u128) -> f64 {
    let (head, significand) = match cfg!(target_arch = "x86_64") {
        true => ((bits >> 64) as u16, bits as u64),
        false => ((bits >> 112) as u16, (bits >> 49) as u64 | 1 << 63),
    };
    let size = significand as f64 / 2f64.powi(63) * (f64::from(head & 0x7fff) - 16383.0).exp2();
    if head >> 15 == 1 { -size } else { size }
}

/// Writes numbers as little-endian doubles.
fn write_doubles<'a>(
    out: &mut impl Write,
    values: impl IntoIterator<Item = &'a f64>,
) -> io::Result<()> {
    let bytes: Vec<[u8; 8]> = values.into_iter().map(|value| value.to_le_bytes()).collect();
    out.write_all(bytes.as_flattened())
}
