//! Large files of plain numbers, read in parallel and never held whole.
//!
//! The general reader takes the first rows, and so decides the layout. Anything in the rest but an
//! optional label and plain numbers hands the whole file back to it.

use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::ops::Range;
use std::path::Path;

use twolayer_linalg::{threads, try_spread};

use super::summary::{ends_in_sums, may_be_summary};
use super::write::unguarded;
use super::{DecimalMark, decode, read_text};
use crate::{ReadOptions, Table, check_memory};

const MIN_FILE_BYTES: u64 = 1 << 22;
/// The general reader gets this many lines, or fewer if they are very long.
const HEAD_LINES: Range<usize> = 16..256;
const HEAD_BYTES: usize = 1 << 21;

#[derive(Default)]
struct Part {
    cells: Vec<f64>,
    labels: Vec<String>,
}

pub(crate) fn read_bulk(path: &Path, options: &ReadOptions) -> Option<Table> {
    let length =
        path.metadata().ok().filter(|file| file.is_file() && file.len() >= MIN_FILE_BYTES)?.len();
    let (mut file, mut head) = (BufReader::new(File::open(path).ok()?), Vec::new());
    if file.fill_buf().ok()?.contains(&0) {
        return None;
    }
    let mut last_line = 0;
    for line in 0..HEAD_LINES.end {
        if line < HEAD_LINES.start || head.len() < HEAD_BYTES {
            last_line = head.len();
            file.read_until(b'\n', &mut head).ok()?;
        }
    }
    let (start, ends_in_row) =
        (head.len() as u64, head[last_line..].iter().any(u8::is_ascii_digit));
    let mut table = read_text(&decode(head).ok()?, options)
        .ok()
        .filter(|table| ends_in_row && table.is_plain)?;
    let delimiter =
        table.dialect.filter(|dialect| dialect.decimal == DecimalMark::Point)?.delimiter;
    let cells_per_byte = 1.1 * table.cells.len() as f64 / start as f64;
    check_memory(12.0 * cells_per_byte * length as f64).ok()?;

    let format = Format { delimiter, columns: table.shape.1, labelled: table.labels.is_some() };
    let (count, rest) = (threads() as u64, length.checked_sub(start)?);
    let parts = try_spread(count as usize, |index| {
        let [from, to] = [0, 1].map(|end| start + rest * (index as u64 + end) / count);
        // The first part starts with the head and has room for all, so only the others are copied.
        let mut part = Part::default();
        part.cells.reserve(
            (cells_per_byte * if index == 0 { length } else { to - from } as f64) as usize,
        );
        part.cells.extend_from_slice(if index == 0 { &table.cells } else { &[] });
        format.read_lines(path, from..to, length, part).ok_or(())
    });
    for (index, part) in parts.ok()?.into_iter().enumerate() {
        if index == 0 {
            table.cells = part.cells
        } else {
            table.cells.extend(part.cells)
        }
        table
            .labels
            .iter_mut()
            .zip([part.labels])
            .for_each(|(labels, more)| labels.values.extend(more));
    }
    table.shape.0 = table.cells.len() / table.shape.1;
    let summed_up = ends_in_sums(&table)
        || table
            .labels()
            .is_some_and(|labels| labels.values.iter().any(|label| may_be_summary(label)));
    (!summed_up).then_some(table)
}

struct Format {
    delimiter: u8,
    columns: usize,
    labelled: bool,
}

impl Format {
    /// Adds the lines that start within the range.
    fn read_lines(
        &self,
        path: &Path,
        range: Range<u64>,
        length: u64,
        mut part: Part,
    ) -> Option<Part> {
        let (mut file, mut line) =
            (BufReader::with_capacity(1 << 17, File::open(path).ok()?), Vec::new());
        let mut position = file.seek(SeekFrom::Start(range.start - 1)).ok()?;
        position += file.skip_until(b'\n').ok()? as u64;
        while position < range.end {
            line.clear();
            position += file.read_until(b'\n', &mut line).ok().filter(|&count| count > 0)? as u64;
            match line.strip_suffix(b"\r\n").or(line.strip_suffix(b"\n")).unwrap_or(&line) {
                [] if position == length => {}
                row => self.read_row(row, &mut part)?,
            }
        }
        Some(part)
    }

    fn read_row(&self, mut row: &[u8], part: &mut Part) -> Option<()> {
        if self.labelled {
            let (cell, rest) = row.split_at(row.iter().position(|&byte| byte == self.delimiter)?);
            let label =
                cell.strip_prefix(b"\"").and_then(|cell| cell.strip_suffix(b"\"")).unwrap_or(cell);
            let is_plain = |&byte: &u8| (b' '..=b'~').contains(&byte) && byte != b'"';
            let label = str::from_utf8(label)
                .ok()
                .filter(|_| !label.is_empty() && label.iter().all(is_plain))?;
            part.labels.push(unguarded(label.trim()).into());
            row = &rest[1..];
        }
        for remaining in (0..self.columns).rev() {
            // The sign is taken without a branch, which would be mispredicted half the time.
            let negative = *row.first()? == b'-';
            row = Some(&row[usize::from(negative)..])
                .filter(|size| size.first().is_some_and(|&byte| byte >= b'.'))?;
            let (size, used) = fast_float2::parse_partial::<f64, _>(row)
                .ok()
                .filter(|(size, _)| size.is_finite())?;
            part.cells.push(f64::from_bits(size.to_bits() | u64::from(negative) << 63));
            row = if remaining > 0 {
                row[used..].strip_prefix(&[self.delimiter])?
            } else {
                &row[used..]
            };
        }
        row.is_empty().then_some(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn text(labelled: bool, odd_row: &str) -> String {
        let row = |i: u32| {
            let label = if labelled { format!("\"s{i}\",") } else { String::new() };
            format!("{label}{},{:e},-{i}\r\n", f64::from(i).sin(), f64::from(i).sqrt())
        };
        let rows = |range: Range<u32>| range.map(row).collect::<String>();
        format!(
            "Title\r\n{}a,b,c\r\n{}{odd_row}{}",
            if labelled { "id," } else { "" },
            rows(0..70_000),
            rows(70_000..100_000)
        )
    }

    #[test]
    fn it_agrees_with_the_general_reader_or_stands_back() {
        let (file, options) = (tempfile::NamedTempFile::new().unwrap(), ReadOptions::default());
        let bulk = |text: &str| {
            std::fs::write(file.path(), text).map(|()| read_bulk(file.path(), &options)).unwrap()
        };
        for text in [text(false, ""), text(true, "")] {
            let (found, expected) = (bulk(&text).unwrap(), read_text(&text, &options).unwrap());
            assert!(found.cells == expected.cells && found.labels == expected.labels);
            assert_eq!(
                (found.shape, found.names, found.notes),
                (expected.shape, expected.names, expected.notes)
            );
        }
        for odd_row in
            ["\r\n", "1,2\r\n", "1,2,3,4\r\n", "1,nan,3\r\n", "1,2,3x\r\n", "1,\"2\",3\r\n"]
        {
            assert!(bulk(&text(false, odd_row)).is_none(), "{odd_row:?}");
        }
        assert!(bulk(&text(true, "Subtotal,1,2,3\r\n")).is_none());
    }
}
