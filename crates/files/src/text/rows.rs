//! Splitting text into rows.

use csv_core::{ReadRecordResult, Reader, ReaderBuilder};

use crate::options::ReadOptions;
use crate::sheet::Row;

/// The rows of a text, but for the lines that the options pass over and Excel's `sep=;`.
///
/// A line with quotes goes to the CSV parser. That is fed a line at a time, so that lines keep their
/// numbers, and a stray quote in a remark or a skipped line does not swallow the rest.
pub(super) struct Rows<'a> {
    rest: &'a str,
    /// The number of lines taken.
    line: u64,
    delimiter: u8,
    options: &'a ReadOptions,
    /// The number of cells in the last row.
    width: usize,
    parser: Reader,
    cells: Vec<u8>,
    ends: Vec<usize>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(text: &'a str, delimiter: u8, options: &'a ReadOptions) -> Self {
        let parser = ReaderBuilder::new().delimiter(delimiter).build();
        Self {
            rest: text,
            line: 0,
            delimiter,
            options,
            width: 0,
            parser,
            cells: Vec::new(),
            ends: Vec::new(),
        }
    }

    /// The delimiter that Excel's first line names.
    pub(super) fn declared_delimiter(text: &'a str, options: &'a ReadOptions) -> Option<u8> {
        declared(Self::new(text, b',', options).next_wanted_line()?)
    }

    /// The next line with its ending, which is LF, CRLF or a lone CR.
    fn next_line(&mut self) -> Option<&'a str> {
        let bytes = Some(self.rest.as_bytes()).filter(|bytes| !bytes.is_empty())?;
        let past = |end: usize| end + 1 + usize::from(bytes[end..].starts_with(b"\r\n"));
        let line;
        (line, self.rest) =
            self.rest.split_at(memchr::memchr2(b'\n', b'\r', bytes).map_or(bytes.len(), past));
        self.line += 1;
        Some(line)
    }

    fn next_wanted_line(&mut self) -> Option<&'a str> {
        loop {
            let line = self.next_line()?;
            if !self.options.skips(self.line) {
                return Some(line);
            }
        }
    }

    /// Parses the record that starts on this line, and returns its number of cells.
    fn parse(&mut self, first_line: &'a str) -> usize {
        let (mut input, mut bytes, mut cells) = (first_line.as_bytes(), 0, 0);
        self.parser.reset();
        loop {
            let (result, read, written, ended) =
                self.parser.read_record(input, &mut self.cells[bytes..], &mut self.ends[cells..]);
            (input, bytes, cells) = (&input[read..], bytes + written, cells + ended);
            match result {
                ReadRecordResult::Record | ReadRecordResult::End => return cells,
                ReadRecordResult::OutputFull => self.cells.resize(2 * bytes + 64, 0),
                ReadRecordResult::OutputEndsFull => self.ends.resize(2 * cells + 8, 0),
                // Empty input ends the record.
                ReadRecordResult::InputEmpty if first_line.starts_with('#') => {}
                ReadRecordResult::InputEmpty => input = self.next_line().unwrap_or("").as_bytes(),
            }
        }
    }
}

fn declared(line: &str) -> Option<u8> {
    match *line.trim_end_matches(['\r', '\n']).as_bytes() {
        [b's', b'e', b'p', b'=', delimiter] => Some(delimiter),
        _ => None,
    }
}

impl Iterator for Rows<'_> {
    type Item = Row;

    fn next(&mut self) -> Option<Row> {
        let mut line = self.next_wanted_line()?;
        if declared(line).is_some() {
            line = self.next_wanted_line()?;
        }
        let (number, is_spaced) = (self.line, self.delimiter == b' ');
        let is_space =
            |c: char| c.is_whitespace() && (is_spaced || c != char::from(self.delimiter));
        let mut row = Row::with_room(number, self.width, line.len());
        row.is_spaced = is_spaced;
        let mut push = |cell: &str| {
            if !(is_spaced && cell.trim().is_empty()) {
                row.push(cell);
            }
        };
        let mut start = 0;
        if line.contains('"') {
            let count = self.parse(line);
            for &end in &self.ends[..count] {
                // An ASCII delimiter leaves whole characters.
                push(str::from_utf8(&self.cells[start..end]).unwrap_or_default());
                start = end;
            }
        } else if !line.chars().all(is_space) {
            for end in memchr::memchr_iter(self.delimiter, line.as_bytes()).chain([line.len()]) {
                push(line.get(start..end).unwrap_or_default());
                start = end + 1;
            }
        }
        self.width = row.len();
        Some(row)
    }
}
