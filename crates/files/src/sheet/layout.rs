//! Where the table lies among the first rows: below which titles and remarks, under which header.

use std::collections::HashSet;

use super::contrast::{
    Verdict, above_numbers, is_counting, is_numeric, is_odd, is_rounder, is_worded, judge,
    names_rows,
};
use super::row::{Row, body, most, typical};
use crate::cell::{DecimalMark, is_number, is_word};
use crate::columns::Columns;
use crate::error::Fault;
use crate::identifiers::is_label_heading;
use crate::options::ReadOptions;

/// What the reader's caller knows of the header.
#[derive(Debug, Clone, Copy)]
pub(crate) enum Header<'a> {
    Unknown,
    /// Columns are asked for by name.
    Needed,
    /// A row that holds all of these is one.
    Holding(&'a [String]),
}

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) titles: Vec<Row>,
    /// A name for every column, the labels' included.
    pub(super) header: Option<Row>,
    /// The number of empty columns at the left.
    pub(super) margin: usize,
    /// The number of columns after those, without empty ones at the right.
    pub(super) width: usize,
    /// Whether labels such as `#12` are those of samples. Unset, there is no telling.
    pub(super) tags_are_labels: Option<bool>,
    /// The first rows of data.
    pub(super) data: Vec<Row>,
}

impl Layout {
    pub(super) fn detect(
        sample: &[Row],
        decimal: Option<DecimalMark>,
        options: &ReadOptions,
        known: Header<'_>,
    ) -> Result<Self, Fault> {
        let mut rows: Vec<Row> = sample.iter().filter(|row| row.is_content()).cloned().collect();
        let tagged = options.labels.unwrap_or_else(|| {
            most(&rows, Row::is_tagged) && rows.last().is_some_and(Row::is_tagged)
        });
        rows.retain(|row| tagged || !row.is_tagged());
        let margin = remove_margin(&mut rows);
        let cells = typical(&rows, Row::len).ok_or(Fault::Empty)?;
        let used = body(&rows).iter().filter(|row| row.len() == cells).map(Row::used).max();
        let width = used.unwrap_or(cells);

        let mut data = rows.split_off(count_titles(&rows, width));
        let (first, rest) = (&data[0], &data[1..]);
        let is_sample = |row: &Row| judge_names(row, &data, decimal, known) == Verdict::Sample;
        let remark = names_in_remark(sample, first.line, width, known, |row| {
            options.header != Some(true) && is_sample(row)
        });
        let mut header = match (options.header, judge_names(first, rest, decimal, known)) {
            // A row of words is never data, so the option is left to speak of the other files.
            (Some(false), _) if !is_worded(first, rest) => None,
            (_, Verdict::Sample | Verdict::Doubtful) if remark.is_some() => remark,
            (Some(true), _) | (_, Verdict::Names) => Some(data.remove(0)),
            _ if matches!(known, Header::Needed) => Some(data.remove(0)),
            (_, Verdict::Sample) => None,
            (_, Verdict::Doubtful) => return Err(Fault::AmbiguousHeader { line: first.line }),
        };
        if let Some(names) = header.as_mut().filter(|names| is_one_short(names, &data)) {
            *names = Row::new(names.line, [""].into_iter().chain(names.cells()));
        }
        if let (Some(names), [first, rest @ ..], 2..) = (&header, &data[..], data.len()) {
            if is_worded(first, rest) {
                return Err(Fault::TwoHeaders(names.line, first.line));
            } else if options.header != Some(true) && is_odd(names, first, settled(rest), decimal) {
                return Err(Fault::OddRow { line: first.line });
            }
        }
        let width = header.as_ref().map_or(width, |names| names.used().max(width.min(names.len())));
        let is_known = tagged || options.labels.is_some() || is_numeric(&data, 0);
        let tags_are_labels = is_known.then_some(tagged);
        Ok(Self { titles: rows, header, margin, width, tags_are_labels, data })
    }
}

/// Without the first few rows, since further lines of header must not hide the one above them.
fn settled(rows: &[Row]) -> &[Row] {
    &rows[(rows.len() / 8).min(3)..]
}

/// Removes the columns at the left that are empty in every row.
fn remove_margin(rows: &mut [Row]) -> usize {
    let indent = |row: &Row| row.cells().position(|cell| !cell.is_empty()).unwrap_or(0);
    let margin = if rows.len() > 1 { rows.iter().map(indent).min().unwrap_or(0) } else { 0 };
    if margin > 0 {
        rows.iter_mut().for_each(|row| *row = Row::new(row.line, row.cells().skip(margin)));
    }
    margin
}

/// The rows above the last of words that spans the table or, failing that, those too narrow for it.
fn count_titles(rows: &[Row], width: usize) -> usize {
    let is_short =
        |row: &Row| row.len() + 1 < width || (2 * row.filled() < width && row.used() <= 2);
    // Words alone, or a short note such as "Run, 7".
    let is_prose =
        |row: &&Row| !row.cells().any(is_number) || (is_word(row.cell(0)) && is_short(row));
    let (prose, data) = rows.split_at(rows.iter().take_while(is_prose).count());
    let data = if data.is_empty() { body(rows) } else { data };
    let is_wide = |row: &Row| 2 * (row.filled() + usize::from(row.cell(0).is_empty())) > width;
    let is_header = |row: &Row| {
        (is_wide(row) && is_worded(row, data)) || (width == 2 && is_one_short(row, data))
    };
    let Some(last) = prose.iter().rposition(is_header) else {
        return prose.iter().take_while(|row| !is_wide(row)).count().min(rows.len() - 1);
    };
    // A title as wide as a narrow table stands apart from it, or has several words.
    let is_doubled = |above: &Row| {
        (is_header(above) && above.len() == prose[last].len())
            && (width > 2 || above.line + 1 == prose[last].line)
            && (width > 1 || !above.cell(0).contains(' '))
    };
    last - usize::from(prose[..last].last().is_some_and(is_doubled))
}

/// R writes no name above its row names.
fn is_one_short(header: &Row, data: &[Row]) -> bool {
    data.first().is_some_and(|row| header.len() + 1 == row.len() && row.used() == row.len())
        && names_rows(data)
}

/// Judges a row that has no header above it.
fn judge_names(row: &Row, rest: &[Row], mark: Option<DecimalMark>, known: Header<'_>) -> Verdict {
    if is_worded(row, rest) {
        return Verdict::Names;
    }
    let cells: Vec<String> = row.cells().map(String::from).collect();
    let has_corner = row.len() > 1 && is_label_heading(row.cell(0)) && names_rows(rest);
    let has_word = !above_numbers(row, rest, is_word).is_empty();
    // pandas' header. In one column of whole numbers, a zero is no evidence.
    let is_numbered = cells.iter().zip(0..).all(|(cell, j)| cell.parse() == Ok(j))
        && (row.len() > 1 || !most(rest, |row| row.cell(0).parse::<i64>().is_ok()));
    let are_distinct = HashSet::<&str>::from_iter(row.cells()).len() >= row.used();
    let is_unusual =
        is_numbered || is_counting(row, rest) || (are_distinct && is_rounder(row, settled(rest)));
    match (known, judge(row, settled(rest), mark)) {
        (Header::Holding(names), _) if Columns::of(&cells).find(names).is_ok() => Verdict::Names,
        _ if rest.is_empty() => Verdict::Sample,
        _ if has_corner || is_one_short(row, rest) => Verdict::Names,
        _ if !(0..row.len()).any(|column| is_numeric(rest, column)) => Verdict::Names,
        (_, verdict) if has_word && (is_unusual || verdict != Verdict::Sample) => Verdict::Names,
        (_, Verdict::Sample) if has_word || is_unusual => Verdict::Doubtful,
        (_, verdict) => verdict,
    }
}

/// The names in the last remark above a line, if it has one for each column.
fn names_in_remark(
    sample: &[Row],
    line: u64,
    width: usize,
    known: Header<'_>,
    is_sample: impl Fn(&Row) -> bool,
) -> Option<Row> {
    let remarks = sample.iter().filter(|row| row.line < line && row.is_hashed());
    let is_telling = |row: &Row| row.cells().any(|cell| cell.contains(char::is_alphanumeric));
    let last = (remarks.map(|row| row.without_hash(width)))
        .rfind(|row| is_telling(row) && !(row.used() == width && is_sample(row)))?;
    // NumPy writes the header as it is given, with spaces whatever the delimiter.
    let is_split = last.len() == 1 && (width == 1 || matches!(known, Header::Needed));
    let names = if is_split { Row::new(last.line, last.cell(0).split_whitespace()) } else { last };
    (names.used() == width).then_some(names)
}
