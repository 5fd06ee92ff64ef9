//! NumPy's `.npy` and `.npz`.

use std::io::{self, Read, Seek, Write};

use faer::MatRef;
use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};
use zip::ZipArchive;

use crate::cell::number;
use crate::error::Fault;
use crate::grid::Grid;
use crate::memory::check_memory;
use crate::output::write_doubles;
use crate::spelling::INEXACT;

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
        (Some(name), _) => format!("{name}.npy"),
        (None, [only]) if !required => format!("{only}.npy"),
        (None, _) => return Err(Fault::Array(format!("it has no array {wanted}, only {names:?}"))),
    };
    let mut member = archive.by_name(&name).map_err(|why| Fault::damaged("zip", why))?;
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
    let (kind, size) = (element.type_char(), element.num_bytes().unwrap_or(0));
    let convert = converter(kind, size).filter(|_| size > 0).ok_or_else(unsupported)?;
    let (count, held) = (shape.0 as f64 * shape.1 as f64, length.saturating_sub(header_bytes));
    if count * size as f64 > held as f64 {
        return Err(Fault::Truncated { claimed: count * size as f64, held });
    }
    if count == 0.0 {
        return Err(Fault::Empty);
    }
    check_memory(8.0 * count + size as f64)?;

    let (mut shape, count) = ((shape.0 as usize, shape.1 as usize), count as usize);
    let mut column_major = header.order() == Order::Fortran;
    if transpose && header.shape().len() == 2 {
        (shape, column_major) = ((shape.1, shape.0), !column_major);
    }
    let mut grid = Grid::new(0..shape.1);
    (grid.shape, grid.column_major) = (shape, column_major);
    grid.cells.reserve_exact(count);
    let chunk = (CHUNK_BYTES / size).clamp(1, count);
    let mut buffer = vec![0; size * chunk];
    while grid.cells.len() < count {
        let start = grid.cells.len();
        let bytes = &mut buffer[..size * chunk.min(count - start)];
        stream.read_exact(bytes)?;
        if element.endianness() == Endianness::Big {
            let unit = if kind == TypeChar::UnicodeStr { 4 } else { size };
            bytes.chunks_exact_mut(unit).for_each(<[u8]>::reverse);
        }
        convert(bytes, &mut grid.cells);
        if kind != TypeChar::Float {
            for (index, bytes) in (start..).zip(bytes.chunks_exact(size)) {
                keep_text(&mut grid, index, kind, bytes)?;
            }
        }
    }
    // `numpy.save` can append to an open file, and the later arrays must not be lost unsaid.
    let mut next = Vec::new();
    stream.take(MAGIC.len() as u64).read_to_end(&mut next)?;
    if next == MAGIC {
        return Err(Fault::Array("it holds several arrays; join them, and save that one".into()));
    }
    Ok(grid)
}

/// Keeps what a double cannot hold: a string, or every digit of a large integer.
fn keep_text(grid: &mut Grid, index: usize, kind: TypeChar, bytes: &[u8]) -> Result<(), Fault> {
    let text: String = match (kind, bytes.try_into()) {
        (TypeChar::UnicodeStr, _) => {
            let points = bytes.as_chunks().0.iter().map(|&point| u32::from_le_bytes(point));
            let text: String = points.filter_map(char::from_u32).collect();
            let text = text.trim_end_matches('\0').trim();
            grid.cells[index] = number(text, None).unwrap_or(f64::NAN);
            text.into()
        }
        _ if grid.cells[index].abs() < INEXACT => return Ok(()),
        (TypeChar::Int, Ok(bytes)) => i64::from_le_bytes(bytes).to_string(),
        (_, Ok(bytes)) => u64::from_le_bytes(bytes).to_string(),
        _ => return Ok(()),
    };
    let (rows, columns) = grid.shape;
    match grid.column_major {
        true => grid.spell(index % rows, index / rows, &text),
        false => grid.spell(index / columns, index % columns, &text),
    }
}

/// The header, and the number of bytes before the data.
fn read_header(stream: &mut impl Read) -> Result<(NpyHeader, u64), Fault> {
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

/// Appends little-endian values to a list of doubles.
type Converter = Box<dyn Fn(&[u8], &mut Vec<f64>)>;

fn converter(kind: TypeChar, size: usize) -> Option<Converter> {
    macro_rules! each {
        ($size:literal, $convert:expr) => {
            Box::new(|bytes, out| {
                out.extend(bytes.as_chunks::<$size>().0.iter().copied().map($convert))
            })
        };
    }
    Some(match (kind, size) {
        (TypeChar::Float, 2) => each!(2, |b| half::f16::from_le_bytes(b).to_f64()),
        (TypeChar::Float, 4) => each!(4, |b| f64::from(f32::from_le_bytes(b))),
        (TypeChar::Float, 8) => each!(8, f64::from_le_bytes),
        (TypeChar::Float, 16) => each!(16, |b| long_double(u128::from_le_bytes(b))),
        (TypeChar::Int, 1) => each!(1, |b| f64::from(i8::from_le_bytes(b))),
        (TypeChar::Int, 2) => each!(2, |b| f64::from(i16::from_le_bytes(b))),
        (TypeChar::Int, 4) => each!(4, |b| f64::from(i32::from_le_bytes(b))),
        (TypeChar::Int, 8) => each!(8, |b| i64::from_le_bytes(b) as f64),
        (TypeChar::Uint | TypeChar::Bool, 1) => each!(1, |[b]| f64::from(b)),
        (TypeChar::Uint, 2) => each!(2, |b| f64::from(u16::from_le_bytes(b))),
        (TypeChar::Uint, 4) => each!(4, |b| f64::from(u32::from_le_bytes(b))),
        (TypeChar::Uint, 8) => each!(8, |b| u64::from_le_bytes(b) as f64),
        (TypeChar::UnicodeStr, _) => {
            Box::new(move |bytes, out| out.extend(bytes.chunks(size).map(|_| f64::NAN)))
        }
        _ => return None,
    })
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
