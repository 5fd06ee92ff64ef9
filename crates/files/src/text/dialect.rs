//! The delimiter and the decimal mark of a text.

use super::rows::Rows;
use crate::cell::DecimalMark::{self, Comma, Point};
use crate::cell::{is_missing, is_number, number};
use crate::error::Fault;
use crate::options::ReadOptions;
use crate::sheet::{Row, body, most, sample};

/// In order of precedence: a comma can also be a decimal mark, and a space part of a name.
const DELIMITERS: [u8; 5] = *b"\t;|, ";
/// So many cells that only one mark can explain decide between the two.
const DECISIVE_CELLS: i32 = 100;

fn first_rows(text: &str, delimiter: u8, options: &ReadOptions) -> Vec<Row> {
    sample(&mut Rows::new(text, delimiter, options).filter(Row::is_content))
}

/// The first delimiter that splits most rows into several cells, of which one is `wanted`.
pub(super) fn splitting_delimiter(
    text: &str,
    options: &ReadOptions,
    wanted: impl Fn(&str) -> bool,
) -> Option<u8> {
    let splits = |row: &Row| row.len() > 1 && row.cells().any(&wanted);
    let mut present =
        DELIMITERS.into_iter().filter(|delimiter| text.as_bytes().contains(delimiter));
    present.find(|&delimiter| most(body(&first_rows(text, delimiter, options)), splits))
}

pub(super) fn delimiter(text: &str, options: &ReadOptions) -> Result<u8, Fault> {
    if let Some(given) = options.delimiter.or_else(|| Rows::declared_delimiter(text, options)) {
        return Ok(given);
    }
    match splitting_delimiter(text, options, |cell| {
        is_number(cell) || (is_missing(cell) && !cell.is_empty())
    }) {
        Some(b',') if is_one_column_with_commas(text, options)? => Ok(b';'),
        Some(delimiter) => Ok(delimiter),
        // A table without numbers is still split, so that the error names a cell.
        None => Ok(splitting_delimiter(text, options, |_| true)
            .filter(|&found| found != b' ')
            .unwrap_or(b'\t')),
    }
}

/// Whether lines such as `3,25` are one number rather than two.
fn is_one_column_with_commas(text: &str, options: &ReadOptions) -> Result<bool, Fault> {
    let [lines, split] = [b';', b','].map(|delimiter| first_rows(text, delimiter, options));
    let first = split.iter().position(|row| row.cells().any(is_number)).unwrap_or(0);
    let numbers = lines.get(first..).unwrap_or_default();
    let could_be =
        |row: &Row| number(row.cell(0), Some(Comma)).is_some() || is_missing(row.cell(0));
    if numbers.is_empty() || !numbers.iter().all(could_be) || text.contains("\",") {
        return Ok(false);
    }
    // A heading such as "Weight, kg" says nothing either way.
    let header = first.checked_sub(1).filter(|&header| !lines[header].cell(0).contains(", "));
    let only_one =
        |row: &Row| row.len() == 1 || (row.cell(1).len() > 1 && row.cell(1).starts_with('0'));
    match (options.decimal, header) {
        (Some(decimal), _) => Ok(decimal == Comma),
        (None, Some(header)) => Ok(split[header].len() == 1),
        _ if split[first..].iter().any(|row| row.cell(0).contains('.')) => Ok(false),
        _ if split[first..].iter().any(only_one) => Ok(true),
        _ => Err(Fault::AmbiguousDelimiter { example: numbers[0].cell(0).into() }),
    }
}

pub(super) fn decimal_mark(
    text: &str,
    delimiter: u8,
    options: &ReadOptions,
) -> Result<DecimalMark, Fault> {
    if let Some(mark) =
        options.decimal.or((delimiter == b',' && !text.contains('"')).then_some(Point))
    {
        return Ok(mark);
    }
    // Semicolons go with decimal commas, and every other delimiter with points.
    let (usual, unusual_mark) = if delimiter == b';' { (Comma, '.') } else { (Point, ',') };
    let (mut lead_of_points, mut doubt) = (0_i32, None);
    let mut rows = Rows::new(text, delimiter, options).filter(Row::is_content);
    while lead_of_points.abs() < DECISIVE_CELLS
        && let Some(row) = rows.next()
    {
        for cell in row.cells().filter(|cell| cell.contains(['.', ','])) {
            match (number(cell, Some(Point)), number(cell, Some(Comma))) {
                (Some(_), None) => lead_of_points += 1,
                (None, Some(_)) => lead_of_points -= 1,
                (Some(_), Some(_)) if doubt.is_none() && cell.contains(unusual_mark) => {
                    doubt = Some(Fault::AmbiguousDecimal { line: row.line, example: cell.into() });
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
