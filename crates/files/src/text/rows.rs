//! Splitting text into rows of trimmed cells.

use csv::{Reader, ReaderBuilder, StringRecord};

/// Enough rows to see past any title and judge the columns.
const SAMPLE_ROWS: usize = 200;
/// Very wide files are judged on fewer rows.
const SAMPLE_CELLS: usize = 200_000;

/// A row kept for working out the layout.
#[derive(Debug, Clone)]
pub(super) struct Row {
    pub(super) line: u64,
    pub(super) cells: Vec<String>,
}

impl Row {
    pub(super) fn cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", String::as_str)
    }

    pub(super) fn filled(&self) -> usize {
        self.cells.iter().filter(|cell| !cell.is_empty()).count()
    }
}

/// The rows of a text, without the empty ones.
pub(super) struct Rows<'a> {
    text: &'a [u8],
    reader: Reader<&'a [u8]>,
    record: StringRecord,
    spaced: bool,
    /// The line on which the current row starts.
    pub(super) line: u64,
    /// Whether empty rows came before the current one.
    pub(super) after_gap: bool,
    /// Whether any of those had delimiters, as a row whose every value is missing does.
    pub(super) after_empty_cells: bool,
    /// The line on which the current row ends, and the offset of its last byte.
    end: (u64, usize),
}

impl<'a> Rows<'a> {
    /// `skipped` lines of the file come before the text.
    pub(super) fn new(text: &'a str, delimiter: u8, skipped: u64) -> Self {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true).delimiter(delimiter).buffer_capacity(1 << 16);
        Self {
            text: text.as_bytes(),
            reader: builder.from_reader(text.as_bytes()),
            record: StringRecord::new(),
            spaced: delimiter == b' ',
            line: skipped,
            after_gap: false,
            after_empty_cells: false,
            end: (skipped + 1, 0),
        }
    }

    /// Moves to the next row, if there is one.
    pub(super) fn advance(&mut self) -> bool {
        let previous = self.end.0;
        self.after_empty_cells = false;
        // Reading valid text from memory, with any number of cells, cannot fail.
        while self.reader.read_record(&mut self.record).unwrap_or(false) {
            let raw = &self.text[self.end.1..self.reader.position().byte() as usize];
            let is_content = |byte: &u8| !matches!(byte, b'\r' | b'\n');
            let start = raw.iter().position(is_content).unwrap_or(0);
            let end = raw.iter().rposition(is_content).map_or(start, |last| last + 1);
            self.line = self.end.0 + line_breaks(&raw[..start]);
            self.end = (self.line + line_breaks(&raw[start..end]), self.end.1 + end);
            // A lone "" is how pandas writes a missing value in a single column.
            if self.cells().any(|cell| !cell.is_empty()) || &raw[start..end] == b"\"\"" {
                self.after_gap = self.line > previous + 1;
                return true;
            }
            self.after_empty_cells |= self.cells().count() > 1;
        }
        false
    }

    pub(super) fn cells(&self) -> impl Iterator<Item = &str> {
        self.record.iter().map(str::trim).filter(|cell| !(self.spaced && cell.is_empty()))
    }

    /// The first rows.
    pub(super) fn sample(mut self) -> Vec<Row> {
        let (mut rows, mut cells) = (Vec::new(), 0);
        while rows.len() < SAMPLE_ROWS
            && (cells < SAMPLE_CELLS || rows.len() < 12)
            && self.advance()
        {
            rows.push(Row { line: self.line, cells: self.cells().map(String::from).collect() });
            cells += self.record.len();
        }
        rows
    }
}

/// Counts LF, CRLF and a lone CR alike. The csv crate's own count misses empty lines and CR.
fn line_breaks(bytes: &[u8]) -> u64 {
    if !bytes.contains(&b'\n') && !bytes.contains(&b'\r') {
        return 0;
    }
    let ends_line =
        |&i: &usize| bytes[i] == b'\n' || (bytes[i] == b'\r' && bytes.get(i + 1) != Some(&b'\n'));
    (0..bytes.len()).filter(ends_line).count() as u64
}

/// The later half of a sample, which titles and headers do not reach.
pub(super) fn body(sample: &[Row]) -> &[Row] {
    &sample[sample.len() / 2..]
}

/// Whether at least half of the rows pass a test.
pub(super) fn most(rows: &[Row], test: impl Fn(&Row) -> bool) -> bool {
    !rows.is_empty() && 2 * rows.iter().filter(|row| test(row)).count() >= rows.len()
}
