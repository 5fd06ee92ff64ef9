//! Large texts, read in parallel and never held whole.
//!
//! The general reader takes the first rows, and so decides the layout. Anything in the rest but
//! one regular row to a line hands the whole text back to it.

use std::io::{BufRead, BufReader, Read};
use std::ops::Range;

use twolayer_linalg::{threads, try_spread};

use super::read::{Format, read_whole};
use crate::cell::{DecimalMark, is_number, is_word, number};
use crate::check_memory;
use crate::grid::Grid;
use crate::options::ReadOptions;
use crate::roles::Purpose;
use crate::source::Source;
use crate::spelling::{INEXACT, trimmed};

const MIN_FILE_BYTES: u64 = 1 << 22;
/// The general reader gets this many lines, or fewer if they are very long.
const HEAD_LINES: Range<u64> = 16..256;
const HEAD_BYTES: usize = 1 << 21;
/// Longer lines may be no lines at all, and are left to a reader that asks for memory first.
const MAX_LINE_BYTES: u64 = 1 << 24;

pub(super) fn read_bulk(
    source: &Source,
    options: &ReadOptions,
    purpose: Purpose<'_>,
) -> Option<Grid> {
    let length =
        Some(source.len()).filter(|&length| length >= MIN_FILE_BYTES && !options.transpose)?;
    let (mut reader, mut head, mut lines) = (BufReader::new(source.reader(0)), Vec::new(), 0);
    while lines < HEAD_LINES.start || (lines < HEAD_LINES.end && head.len() < HEAD_BYTES) {
        read_line(&mut reader, &mut head)?;
        lines += 1;
    }
    // In UTF-16, a line does not end with this byte.
    if head.contains(&0) || options.skip_rows.iter().any(|skipped| *skipped.end() > lines) {
        return None;
    }
    let (mut grid, format) = read_whole(&head, options, purpose).ok()?;
    if grid.line(grid.shape.0 - 1) != lines || grid.places[0] != 0 {
        return None;
    }
    let start = head.len() as u64;
    let rows_per_byte = 1.1 * grid.shape.0 as f64 / start as f64;
    let texts = format.keeps_text.iter().filter(|&&keeps| keeps).count();
    check_memory((16 * grid.shape.1 + 64 * texts) as f64 * rows_per_byte * length as f64).ok()?;

    let (count, rest) = (threads() as u64, length.checked_sub(start)?);
    let parts = try_spread(count as usize, |index| {
        let [from, to] = [0, 1].map(|end| start + rest * (index as u64 + end) / count);
        // The first part starts with the head and has room for all, so only the others are copied.
        let mut part = if index == 0 { grid.clone() } else { Grid::new(0..grid.shape.1) };
        part.decimal = grid.decimal;
        let bytes = if index == 0 { rest } else { to - from };
        part.reserve((rows_per_byte * bytes as f64) as usize, &format.keeps_text);
        format.read_lines(source, from..to, part).ok_or(())
    });
    let mut parts = parts.ok()?.into_iter();
    grid = parts.next()?;
    parts.for_each(|part| grid.append(part));
    Some(grid)
}

/// Appends a line, and returns its length.
fn read_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> Option<u64> {
    let count = reader.take(MAX_LINE_BYTES).read_until(b'\n', line).ok()? as u64;
    (1..MAX_LINE_BYTES).contains(&count).then_some(count)
}

impl Format {
    /// Adds the lines that start within the range.
    fn read_lines(&self, source: &Source, range: Range<u64>, mut part: Grid) -> Option<Grid> {
        let mut reader = BufReader::with_capacity(1 << 17, source.reader(range.start - 1));
        let mut position = range.start - 1 + reader.skip_until(b'\n').ok()? as u64;
        let (mut line, mut scratch) = (Vec::new(), Vec::new());
        while position < range.end {
            // Only a line that crosses the end of the buffer is copied.
            let end = memchr::memchr(b'\n', reader.buffer());
            let text = match end {
                Some(end) => &reader.buffer()[..=end],
                None => {
                    line.clear();
                    read_line(&mut reader, &mut line).map(|_| &line[..])?
                }
            };
            position += text.len() as u64;
            match text.strip_suffix(b"\r\n").or(text.strip_suffix(b"\n")).unwrap_or(text) {
                [] if position == source.len() => {}
                row => self.read_row(row, &mut scratch, &mut part)?,
            }
            reader.consume(end.map_or(0, |end| end + 1));
        }
        Some(part)
    }

    /// Makes a point of a decimal comma, and spoils a point, which sets off thousands.
    fn with_point(&self, byte: u8) -> u8 {
        match byte {
            b',' if self.delimiter != b',' => b'.',
            b'.' => b'\'',
            other => other,
        }
    }

    /// `scratch` is room for a copy of the row with decimal points.
    fn read_row(&self, mut row: &[u8], scratch: &mut Vec<u8>, part: &mut Grid) -> Option<()> {
        let (has_points, mut empty_cells) = (part.decimal == Some(DecimalMark::Point), 0);
        if !has_points {
            scratch.clear();
            scratch.extend(row.iter().map(|&byte| self.with_point(byte)));
        }
        let pointed = if has_points { row } else { scratch };
        let (delimiter, first) = (self.delimiter, part.cells.doubles().len());
        while let column = part.cells.doubles().len() - first
            && let Some(&keep_text) = self.keeps_text.get(column)
        {
            if column > 0 {
                row = row.strip_prefix(&[delimiter])?;
            }
            if delimiter == b' ' {
                row = Some(row.trim_ascii_start()).filter(|row| !row.is_empty())?;
            }
            // Past the last column of labels, numbers are taken in one run.
            let count = if column < self.label_columns { 1 } else { part.shape.1 - column };
            let numbers = &pointed[pointed.len() - row.len()..];
            let is_label = keep_text && starts_as_no_number(row, delimiter);
            if !is_label
                && let Some(rest) = push_numbers(numbers, delimiter, count, part.cells.doubles())
            {
                let text;
                (text, row) = row.split_at(row.len() - rest.len());
                if keep_text {
                    part.spell(part.shape.0, column, str::from_utf8(text).ok()?).ok()?;
                }
                continue;
            }
            let cell;
            (cell, row) = self.split_cell(row)?;
            let value = if is_label { None } else { number(cell, part.decimal) };
            // What the other mark reads too may change the file's, and a hash may start a remark.
            let other_mark = if has_points { b',' } else { b'.' };
            let is_remark = column == 0 && cell.starts_with('#') && is_word(cell);
            let has_other_mark = !is_label && cell.as_bytes().contains(&other_mark);
            if is_remark || (has_other_mark && is_number(cell)) {
                return None;
            }
            empty_cells += usize::from(cell.is_empty());
            part.push(column, cell, value, keep_text).ok()?;
        }
        part.shape.0 += 1;
        (empty_cells < part.shape.1 && row.iter().all(|&byte| byte == self.delimiter)).then_some(())
    }

    /// The text of the first cell, and what follows it.
    fn split_cell<'a>(&self, row: &'a [u8]) -> Option<(&'a str, &'a [u8])> {
        let (cell, rest) = match row {
            [b'"', quoted @ ..] => {
                memchr::memchr(b'"', quoted).map(|end| (&quoted[..end], &quoted[end + 1..]))?
            }
            _ => row.split_at(memchr::memchr(self.delimiter, row).unwrap_or(row.len())),
        };
        let is_plain =
            |&byte: &u8| (byte >= b' ') & (byte != b'"') & (self.is_utf8 | byte.is_ascii());
        // Without an early exit, the check is vectorised.
        let are_plain = cell.iter().fold(true, |so_far, byte| so_far & is_plain(byte));
        Some((trimmed(str::from_utf8(cell).ok().filter(|_| are_plain)?), rest))
    }
}

/// Whether the first cell of a row plainly is a name or a date, which spares the parsers a try.
fn starts_as_no_number(row: &[u8], delimiter: u8) -> bool {
    match row.iter().position(|byte| !byte.is_ascii_digit()).map(|place| (place, row[place])) {
        Some((_, next)) if next == delimiter => false,
        // These may start `true` and `false`.
        Some((0, first)) => first.is_ascii_alphabetic() && !b"tTfF".contains(&first),
        Some((_, next)) => b"-/:_".contains(&next),
        None => false,
    }
}

/// Adds the plain numbers that start a row, up to so many, and returns what follows the last.
// On its own, this loop has the parser inlined, which saves a fifth of the time.
#[inline(never)]
fn push_numbers<'a>(
    mut row: &'a [u8],
    delimiter: u8,
    count: usize,
    cells: &mut Vec<f64>,
) -> Option<&'a [u8]> {
    let mut after = None;
    for _ in 0..count {
        let Some((value, rest)) = plain_number(row, delimiter) else { break };
        cells.push(value);
        (after, row) = (Some(rest), rest.get(1..).unwrap_or_default());
    }
    after
}

/// The number that fills the first cell, and what follows it.
#[inline(always)]
fn plain_number(row: &[u8], delimiter: u8) -> Option<(f64, &[u8])> {
    // The sign is taken without a branch, which would be mispredicted half the time.
    let negative = *row.first()? == b'-';
    let digits = Some(&row[usize::from(negative)..]).filter(|size| size.first() >= Some(&b'.'))?;
    let (size, used) = fast_float2::parse_partial::<f64, _>(digits).ok()?;
    let rest = &digits[used..];
    (size < INEXACT && rest.first().is_none_or(|&byte| byte == delimiter))
        .then(|| (f64::from_bits(size.to_bits() | u64::from(negative) << 63), rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(label: &str, odd_row: &str) -> String {
        let row = |i: u32| {
            let label = label.replace("{}", &i.to_string());
            format!("{label}{},{:e},-{i}\r\n", f64::from(i).sin(), f64::from(i).sqrt())
        };
        let rows = |range: Range<u32>| range.map(row).collect::<String>();
        let corner = if label.is_empty() { "" } else { "id," };
        format!("Title\r\n{corner}a,b,c\r\n{}{odd_row}{}", rows(0..70_000), rows(70_000..100_000))
    }

    fn bulk(text: &str) -> Option<Grid> {
        read_bulk(&Source::Memory(text.into()), &ReadOptions::default(), Purpose::default())
    }

    #[test]
    fn it_agrees_with_the_general_reader() {
        let odd_rows = "1,NA,3x\r\n,\"2\", 3,\r\nTrue,9007199254740993,inf\r\n";
        let spaced = text("", "").replace(',', "  ");
        let european = text("é{},", "").replace(',', ";").replace('.', ",");
        let european_codes =
            text("0{},", "7,NA,1 234.5,-.5\r\n").replace(',', "\t").replace('.', ",");
        let texts = [text("", odd_rows), text("\"s,{}\",", ""), text("0{},", "")];
        let labels =
            ["true", "1e3", "-4", "7-1", "e5", "2 500"].map(|label| format!("{label},1,2,3\r\n"));
        let named = text("s{},", &labels.concat());
        for text in texts.into_iter().chain([spaced, european, european_codes, named]) {
            let options = ReadOptions::default();
            let (expected, _) = read_whole(text.as_bytes(), &options, Purpose::default()).unwrap();
            let describe = |grid: &Grid| {
                let (rows, columns) = grid.shape;
                let row = |i| {
                    (grid.line(i), (0..columns).map(|j| grid.text(i, j).into_owned()).collect())
                };
                (
                    (0..rows).map(row).collect::<Vec<(_, Vec<_>)>>(),
                    grid.names.clone(),
                    grid.notes.clone(),
                    Vec::from_iter(
                        grid.cells.widened(grid.shape).unwrap().iter().map(|value| value.to_bits()),
                    ),
                )
            };
            assert!(describe(&bulk(&text).unwrap()) == describe(&expected), "{}", &text[..99]);
        }
    }

    #[test]
    fn it_stands_back_from_what_is_no_regular_row() {
        let odd_rows = [
            "",
            ",,",
            "1,2",
            "1,2,3,4",
            "#1,2,3",
            "1,\"2\n\",3",
            "1,\"2,5\",3",
            "1,2\r3,4",
            "1,\"2\"\"\",3",
        ];
        for odd_row in odd_rows {
            assert!(bulk(&text("", &format!("{odd_row}\r\n"))).is_none(), "{odd_row:?}");
        }
        let european = text("", "1,2@345,3\r\n").replace(',', ";").replace('.', ",");
        assert!(bulk(&european.replace('@', ".")).is_none());
    }
}
