//! Where the table lies among the first rows: below which titles and remarks, under which header.

use super::contrast::{Verdict, has_odd_label, is_numeric, is_worded, judge, names_rows};
use super::row::{Row, body, most, typical};
use crate::cell::{DecimalMark, is_missing, is_number, is_word};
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

        let (start, is_worded) = first_of_table(&rows, width, options);
        let mut data = rows.split_off(start);
        let verdict = if is_worded {
            Verdict::Names
        } else {
            judge_names(&data[0], &data[1..], decimal, known)
        };
        let remark = (verdict != Verdict::Names && options.header != Some(false))
            .then(|| names_in_remark(sample, &data, width, decimal, options, known))
            .flatten();
        let is_header = match (options.header, verdict) {
            // A row of words is never data, so the option is left to speak of the other files.
            _ if is_worded => true,
            _ if remark.is_some() => false,
            (Some(header), _) => header,
            (None, Verdict::Names) => true,
            _ if matches!(known, Header::Needed) => true,
            (None, Verdict::Sample) => false,
            (None, _) => return Err(Fault::AmbiguousHeader { line: data[0].line }),
        };
        let mut header = if is_header { Some(data.remove(0)) } else { remark };
        if let Some(names) = &mut header {
            if is_one_short(names, &data) {
                *names = Row::new(names.line, [""].into_iter().chain(names.cells()));
            }
            check_first_sample(names, &data, decimal, options)?;
        }
        let width = header.as_ref().map_or(width, |names| names.used().max(width.min(names.len())));
        let is_known = tagged || options.labels.is_some() || is_numeric(&data, 0);
        Ok(Self {
            titles: rows,
            header,
            margin,
            width,
            tags_are_labels: is_known.then_some(tagged),
            data,
        })
    }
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

/// The first row below any titles, and whether it is a header of words.
fn first_of_table(rows: &[Row], width: usize, options: &ReadOptions) -> (usize, bool) {
    // Words alone, or a short note such as "Run, 7".
    let is_prose = |row: &Row| {
        let is_short = row.len() + 1 < width || (2 * row.filled() < width && row.used() <= 2);
        let is_words = row.filled() == 0 || row.cells().any(is_word);
        (is_word(row.cell(0)) && is_short) || (is_words && !row.cells().any(is_number))
    };
    let is_wide =
        |row: &Row| 2 * (row.filled() + usize::from(row.cell(0).is_empty() && width > 1)) > width;
    let has_numbers = (0..width).any(|column| is_numeric(body(rows), column));
    let Some(end) = rows.iter().position(|row| has_numbers && !is_prose(row)) else {
        return (rows.iter().position(is_wide).unwrap_or(0), options.header != Some(false));
    };
    let data = &rows[end..];
    let is_header = |row: &Row| {
        (is_wide(row) && is_worded(row, data)) || (width == 2 && is_one_short(row, data))
    };
    let Some(last) = rows[..end].iter().rposition(is_header) else {
        // What has a label and missing values is a sample, and so is a lone missing value.
        let is_title = |row: &Row| {
            row.filled() > 0
                && !row.cells().skip(1).any(|cell| !cell.is_empty() && is_missing(cell))
        };
        return (rows[..end].iter().rposition(is_title).map_or(0, |last| last + 1), false);
    };
    // A title as wide as a narrow table stands apart from it, or has several words.
    let is_doubled = last.checked_sub(1).is_some_and(|above| {
        let (above, last) = (&rows[above], &rows[last]);
        is_header(above)
            && above.len() == last.len()
            && (width > 2 || above.line + 1 == last.line)
            && (width > 1 || !above.cell(0).contains(' '))
    });
    (last - usize::from(is_doubled), true)
}

/// R writes no name above its row names.
fn is_one_short(header: &Row, data: &[Row]) -> bool {
    data.first().is_some_and(|row| header.len() + 1 == row.len() && row.used() == row.len())
        && names_rows(data)
}

/// Judges a first row that holds numbers.
fn judge_names(
    row: &Row,
    rest: &[Row],
    decimal: Option<DecimalMark>,
    known: Header<'_>,
) -> Verdict {
    let is_the_models = |names: &[String]| {
        let cells: Vec<String> = row.cells().map(String::from).collect();
        names.iter().any(|name| is_number(name)) && Columns::of(&cells).find(names).is_ok()
    };
    if matches!(known, Header::Holding(names) if is_the_models(names)) {
        return Verdict::Names;
    }
    if rest.is_empty() {
        return Verdict::Sample;
    }
    let has_corner = is_label_heading(row.cell(0)) && !is_number(row.cell(0)) && row.len() > 1;
    let has_word = (0..row.len()).any(|j| is_word(row.cell(j)) && is_numeric(rest, j));
    match judge(row, rest, decimal) {
        _ if (has_corner && names_rows(rest))
            || is_one_short(row, rest)
            || is_worded(row, rest) =>
        {
            Verdict::Names
        }
        Verdict::Sample if has_word => Verdict::Unusual,
        _ if has_word => Verdict::Names,
        verdict => verdict,
    }
}

/// The names in the last remark above the data, if it has one for each column.
fn names_in_remark(
    sample: &[Row],
    data: &[Row],
    width: usize,
    decimal: Option<DecimalMark>,
    options: &ReadOptions,
    known: Header<'_>,
) -> Option<Row> {
    let above = sample.iter().take_while(|row| row.line < data[0].line);
    let remarks: Vec<Row> =
        above.filter(|row| row.is_hashed()).map(|row| row.without_hash(width)).collect();
    let is_sample = |row: &Row| {
        let is_asked_for = options.header == Some(true) || matches!(known, Header::Needed);
        row.used() == width
            && row.cells().any(is_number)
            && judge_names(row, data, decimal, known) == Verdict::Sample
            && !(is_asked_for && remarks.len() == 1)
    };
    let last = remarks.iter().rfind(|row| {
        row.cells().any(|cell| cell.contains(char::is_alphanumeric)) && !is_sample(row)
    })?;
    // NumPy writes the header as it is given, with spaces whatever the delimiter.
    let is_split = last.len() == 1 && (width == 1 || matches!(known, Header::Needed));
    let names =
        if is_split { Row::new(last.line, last.cell(0).split_whitespace()) } else { last.clone() };
    (names.used() == width).then_some(names)
}

/// Refuses a second line of header.
fn check_first_sample(
    header: &Row,
    data: &[Row],
    decimal: Option<DecimalMark>,
    options: &ReadOptions,
) -> Result<(), Fault> {
    match data {
        [] | [_] => Ok(()),
        [first, rest @ ..] if is_worded(first, rest) => {
            Err(Fault::TwoHeaders(header.line, first.line))
        }
        _ if options.header == Some(true) => Ok(()),
        [first, rest @ ..] => match has_odd_label(header.cell(0), first, rest)
            || judge(first, rest, decimal) >= Verdict::Unlike
        {
            true => Err(Fault::OddRow { line: first.line }),
            false => Ok(()),
        },
    }
}
