//! One row of text cells, and the first rows of a file.

use crate::cell::is_word;
use crate::spelling::trimmed;

/// Enough rows to see past any title and judge the columns.
const SAMPLE_ROWS: usize = 200;
/// Very wide files are judged on fewer rows.
const SAMPLE_CELLS: usize = 200_000;

/// The trimmed cells of a line. A blank line has none.
#[derive(Debug, Clone, Default)]
pub(crate) struct Row {
    pub(crate) line: u64,
    /// Whether spaces parted the cells.
    pub(crate) is_spaced: bool,
    text: String,
    ends: Vec<usize>,
}

impl Row {
    pub(crate) fn new<S: AsRef<str>>(line: u64, cells: impl IntoIterator<Item = S>) -> Self {
        let mut row = Self::with_room(line, 0, 0);
        cells.into_iter().for_each(|cell| row.push(cell.as_ref()));
        row
    }

    pub(crate) fn with_room(line: u64, cells: usize, bytes: usize) -> Self {
        Self {
            line,
            is_spaced: false,
            text: String::with_capacity(bytes),
            ends: Vec::with_capacity(cells),
        }
    }

    pub(crate) fn push(&mut self, cell: &str) {
        self.text.push_str(trimmed(cell));
        self.ends.push(self.text.len());
    }

    pub(crate) fn len(&self) -> usize {
        self.ends.len()
    }

    /// A cell, which is empty past the end of the row.
    pub(crate) fn cell(&self, column: usize) -> &str {
        let start = || column.checked_sub(1).map_or(0, |before| self.ends[before]);
        self.ends.get(column).map_or("", |&end| &self.text[start()..end])
    }

    pub(crate) fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.len()).map(|column| self.cell(column))
    }

    pub(crate) fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    /// The number of cells, without empty ones at the right.
    pub(crate) fn used(&self) -> usize {
        self.ends.partition_point(|&end| end < self.text.len()) + 1
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.ends.is_empty()
    }

    /// A lone `""` is not empty: it is how pandas writes a missing value in a single column.
    pub(crate) fn is_empty(&self) -> bool {
        self.text.is_empty() && self.len() != 1
    }

    /// Whether it starts with a hash, and not with an error such as `#N/A`.
    pub(crate) fn is_hashed(&self) -> bool {
        self.cell(0).starts_with('#') && is_word(self.cell(0))
    }

    /// Whether it starts with a hash, and yet could be a sample with a label such as `#12`.
    pub(crate) fn is_tagged(&self) -> bool {
        self.is_hashed()
            && self.cell(0)[1..].starts_with(char::is_alphanumeric)
            && !self.cells().skip(1).all(is_word)
    }

    /// The cells of a remark. A hash on its own is no cell, unless it heads one of `width` columns.
    /// NumPy writes names with spaces whatever the delimiter, so one cell is split if they are `needed`.
    pub(crate) fn without_hash(&self, width: usize, needed: bool) -> Self {
        let first = self.cell(0).trim_start_matches('#');
        if self.len() == 1 && (needed || width == 1) {
            return Self::new(self.line, first.split_whitespace());
        }
        let is_heading = !self.is_spaced && self.used() == width;
        let first = Some(first).filter(|rest| !rest.is_empty()).or(is_heading.then_some("#"));
        let cells = first.into_iter().chain(self.cells().skip(1));
        Self::new(self.line, cells.map(|cell| cell.trim_end_matches(',')))
    }

    /// With an empty cell in front.
    pub(crate) fn with_corner(&self) -> Self {
        Self::new(self.line, [""].into_iter().chain(self.cells()))
    }

    pub(crate) fn is_content(&self) -> bool {
        !self.is_empty() && (!self.is_hashed() || self.is_tagged())
    }
}

/// Takes the first rows.
pub(crate) fn sample(rows: &mut impl Iterator<Item = Row>) -> Vec<Row> {
    let (mut taken, mut count, mut cells) = (Vec::new(), 0, 0);
    while count < SAMPLE_ROWS
        && (cells < SAMPLE_CELLS || count < 12)
        && let Some(row) = rows.next()
    {
        if row.is_content() {
            (count, cells) = (count + 1, cells + row.len());
        }
        taken.push(row);
    }
    taken
}

/// The later half of a sample, which titles and headers do not reach.
pub(crate) fn body(sample: &[Row]) -> &[Row] {
    &sample[sample.len() / 2..]
}

/// Whether at least half of the rows pass a test.
pub(crate) fn most(rows: &[Row], test: impl Fn(&Row) -> bool) -> bool {
    !rows.is_empty() && 2 * rows.iter().filter(|row| test(row)).count() >= rows.len()
}

/// The commonest size in the body of a sample, and of several the largest.
pub(super) fn typical(sample: &[Row], size: fn(&Row) -> usize) -> Option<usize> {
    let mut sizes: Vec<usize> = body(sample).iter().map(size).collect();
    sizes.sort_unstable();
    sizes.chunk_by(usize::eq).max_by_key(|run| run.len()).map(|run| run[0])
}
