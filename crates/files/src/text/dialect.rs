//! The delimiter and the decimal mark of a text.

use regex::regex;

use super::rows::Rows;
use crate::cell::DecimalMark::{self, Comma, Point};
use crate::cell::{is_missing, is_number, is_word, number};
use crate::error::Fault;
use crate::options::ReadOptions;
use crate::sheet::{Row, body, most, sample};

/// In order of precedence: a comma can also be a decimal mark, and a space part of a name.
const DELIMITERS: [u8; 5] = *b"\t;|, ";
/// So many cells that only one mark can explain decide between the two.
const DECISIVE_CELLS: i32 = 100;

/// The first delimiter that splits off a number in most rows or, but for spaces, anything. In a
/// file of `words` a space is part of a name.
pub(super) fn delimiter(text: &str, options: &ReadOptions, words: bool) -> Result<u8, Fault> {
    if let Some(given) = options.delimiter.or_else(|| Rows::declared_delimiter(text, options)) {
        return Ok(given);
    }
    let rows = |by: u8| sample(&mut Rows::new(text, by, options).filter(Row::is_content));
    let first = |among: &[u8], wanted: fn(&str) -> bool| {
        let splits = |row: &Row| row.len() > 1 && row.cells().any(wanted);
        let mut present = among.iter().copied().filter(|by| text.as_bytes().contains(by));
        present.find(|&by| most(body(&rows(by)), splits))
    };
    let is_all_it_holds = |by: &u8| text.as_bytes().contains(by) && rows(*by).is_empty();
    let of_empty_cells = || DELIMITERS[..4].iter().copied().find(is_all_it_holds);
    match first(&DELIMITERS, |cell| !cell.is_empty() && !is_word(cell)).filter(|_| !words) {
        Some(b',') if !text.contains("\",") && is_one_column(b";,".map(rows), options)? => Ok(b';'),
        found => Ok(found
            .or_else(|| first(&DELIMITERS[..4], |_| true))
            .or_else(of_empty_cells)
            .unwrap_or(b'\t')),
    }
}

/// Whether lines such as `3,25` are one number rather than two.
fn is_one_column([whole, split]: [Vec<Row>; 2], options: &ReadOptions) -> Result<bool, Fault> {
    let lines = Vec::from_iter(whole.iter().map(|row| row.cell(0)));
    let above = lines.iter().take_while(|line| !line.split(',').any(is_number)).count();
    let (words, numbers) = lines.split_at(above);
    let could_be = |line: &&str| number(line, Some(Comma)).is_some() || is_missing(line);
    let only_one = |line: &&str| !line.contains(',') || regex!(",0.").is_match(line);
    // A heading such as "Weight, kg" says nothing either way.
    match (options.decimal, words.last().filter(|heading| !heading.contains(", "))) {
        _ if numbers.is_empty() || !numbers.iter().all(could_be) => Ok(false),
        (Some(decimal), _) => Ok(decimal == Comma),
        (None, Some(_)) => Ok(split.get(above - 1).is_some_and(|heading| heading.len() == 1)),
        _ if numbers.iter().any(|line| line.contains('.')) => Ok(false),
        _ if numbers.iter().any(only_one) => Ok(true),
        _ => Err(Fault::AmbiguousDelimiter { example: numbers[0].into() }),
    }
}

/// The mark that explains more cells. Otherwise semicolons go with commas, and the rest with points.
pub(super) fn decimal_mark(text: &str, by: u8, given: &ReadOptions) -> Result<DecimalMark, Fault> {
    if let Some(mark) = given.decimal.or((by == b',' && !text.contains('"')).then_some(Point)) {
        return Ok(mark);
    }
    let (usual, unusual) = if by == b';' { (Comma, '.') } else { (Point, ',') };
    let (mut lead, mut doubt, mut rows) = (0_i32, None, Rows::new(text, by, given));
    while let Some(row) = rows.find(Row::is_content).filter(|_| lead.abs() < DECISIVE_CELLS) {
        for cell in row.cells().filter(|cell| cell.contains(['.', ','])) {
            let [point, comma] = [Point, Comma].map(|mark| number(cell, Some(mark)).is_some());
            lead += i32::from(point) - i32::from(comma);
            if point && comma && doubt.is_none() && cell.contains(unusual) {
                doubt = Some(Fault::AmbiguousDecimal { line: row.line, example: cell.into() });
            }
        }
    }
    match lead {
        1.. => Ok(Point),
        ..0 => Ok(Comma),
        0 => doubt.map_or(Ok(usual), Err),
    }
}
