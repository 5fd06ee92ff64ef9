//! The encoding, the delimiter and the decimal mark of a file.

use std::borrow::Cow;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::Encoding;

use super::DecimalMark::{self, Comma, Point};
use super::number::{is_number, is_word};
use super::rows::{Row, Rows, body, most};
use crate::{Fault, ReadOptions};

/// In order of precedence: a comma can also be a decimal mark, and a space part of a name.
const DELIMITERS: [u8; 5] = *b"\t;|, ";
/// So many cells that only one mark can explain decide between the two.
const DECISIVE_CELLS: i32 = 100;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Dialect {
    pub(crate) delimiter: u8,
    pub(crate) decimal: DecimalMark,
}

pub(crate) fn decode(bytes: Vec<u8>) -> Result<String, Fault> {
    // The detector is slow, and learns nothing from the digits that follow the names.
    let start = Encoding::ascii_valid_up_to(&bytes).saturating_sub(16);
    let end = bytes.len().min(start + (1 << 18));
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&bytes[start..end], end == bytes.len());
    // A Western domain makes it prefer Windows-1252 where a few accents leave a doubt.
    let text = match detector.guess(Some(b"fr"), Utf8Detection::Allow).decode(&bytes).0 {
        Cow::Borrowed(text) if text.len() == bytes.len() => {
            String::from_utf8(bytes).unwrap_or_default()
        }
        text => text.into_owned(),
    };
    match text.contains('\0') {
        true => Err(Fault::Format("it is binary, or UTF-16 without a byte-order mark")),
        false => Ok(text),
    }
}

impl Dialect {
    pub(super) fn detect(text: &str, skipped: u64, options: &ReadOptions) -> Result<Self, Fault> {
        let delimiter = match options.delimiter {
            Some(delimiter) => delimiter,
            None => delimiter(text, options.decimal)?,
        };
        let decimal = match options.decimal {
            Some(decimal) => decimal,
            None if delimiter == b',' && !text.contains('"') => Point,
            None => decimal_mark(Rows::new(text, delimiter, skipped), delimiter)?,
        };
        Ok(Self { delimiter, decimal })
    }
}

/// The first delimiter that splits most rows into several cells, of which one is `wanted`.
pub(super) fn splitting_delimiter(text: &str, wanted: impl Fn(&str) -> bool) -> Option<u8> {
    let splits = |row: &Row| row.cells.len() > 1 && row.cells.iter().any(|cell| wanted(cell));
    let present = |delimiter: &u8| text.as_bytes().contains(delimiter);
    DELIMITERS
        .into_iter()
        .filter(present)
        .find(|&delimiter| most(body(&Rows::new(text, delimiter, 0).sample()), splits))
}

fn delimiter(text: &str, decimal: Option<DecimalMark>) -> Result<u8, Fault> {
    match splitting_delimiter(text, is_number) {
        Some(b',') if is_one_column_with_commas(text, decimal)? => Ok(b';'),
        Some(delimiter) => Ok(delimiter),
        // A table without numbers is still split, so that the error names a cell.
        None => Ok(splitting_delimiter(text, |_| true)
            .filter(|&delimiter| delimiter != b' ')
            .unwrap_or(b'\t')),
    }
}

/// Whether lines such as `3,25` are one number rather than two.
fn is_one_column_with_commas(text: &str, decimal: Option<DecimalMark>) -> Result<bool, Fault> {
    let lines = Rows::new(text, b';', 0).sample();
    let split = Rows::new(text, b',', 0).sample();
    let first =
        split.iter().position(|row| row.cells.iter().any(|cell| is_number(cell))).unwrap_or(0);
    let numbers = lines.get(first..).unwrap_or_default();
    let could_be = |row: &Row| Comma.parse(row.cell(0)).is_some() || super::is_missing(row.cell(0));
    if numbers.is_empty() || !numbers.iter().all(could_be) || text.contains("\",") {
        return Ok(false);
    }
    // A heading such as "Weight, kg" says nothing either way.
    if let Some(header) =
        first.checked_sub(1).filter(|&header| !lines[header].cell(0).contains(", "))
    {
        return Ok(decimal.map_or(split[header].cells.len() == 1, |decimal| decimal == Comma));
    }
    let only_one =
        |row: &Row| row.cells.len() == 1 || (row.cell(1).len() > 1 && row.cell(1).starts_with('0'));
    match decimal {
        Some(decimal) => Ok(decimal == Comma),
        None if split[first..].iter().any(|row| row.cell(0).contains('.')) => Ok(false),
        None if split[first..].iter().any(only_one) => Ok(true),
        None => Err(Fault::AmbiguousDelimiter { example: numbers[0].cell(0).into() }),
    }
}

fn decimal_mark(mut rows: Rows<'_>, delimiter: u8) -> Result<DecimalMark, Fault> {
    // Semicolons go with decimal commas, and every other delimiter with points.
    let (usual, unusual_mark) = if delimiter == b';' { (Comma, '.') } else { (Point, ',') };
    let (mut lead_of_points, mut doubt) = (0_i32, None);
    while lead_of_points.abs() < DECISIVE_CELLS && rows.advance() {
        for cell in rows.cells().filter(|cell| cell.contains(['.', ',']) && !is_word(cell)) {
            match (Point.parse(cell), Comma.parse(cell)) {
                (Some(_), None) => lead_of_points += 1,
                (None, Some(_)) => lead_of_points -= 1,
                (Some(_), Some(_)) if doubt.is_none() && cell.contains(unusual_mark) => {
                    doubt = Some(Fault::AmbiguousDecimal { line: rows.line, example: cell.into() });
                }
                _ => {}
            }
        }
    }
    match lead_of_points {
        1.. => Ok(Point),
        ..0 => Ok(Comma),
        0 => doubt.map_or(Ok(usual), Err),
    }
}
