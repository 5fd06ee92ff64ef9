//! Where the table lies among the first rows: below which titles and remarks, under which header.

use super::contrast::{is_header, is_numeric, is_odd, is_one_short, is_worded};
use super::row::{Row, body, most, typical};
use crate::cell::{DecimalMark, UNSAVED_FORMULA, is_number, is_word};
use crate::error::Fault;
use crate::missing::MissingCodes;
use crate::options::ReadOptions;
use crate::roles::Purpose;

#[derive(Debug)]
pub(super) struct Layout {
    pub(super) titles: Vec<Row>,
    /// A name for every column, the labels' included.
    pub(super) header: Option<Row>,
    /// Without the empty ones at either side.
    pub(super) columns: std::ops::Range<usize>,
    /// Whether labels such as `#12` are those of samples. Unset, there is no telling.
    pub(super) tags_are_labels: Option<bool>,
}

impl Layout {
    pub(super) fn detect(
        sample: &[Row],
        mark: Option<DecimalMark>,
        options: &ReadOptions,
        purpose: Purpose<'_>,
    ) -> Result<Self, Fault> {
        let mut rows: Vec<Row> = sample.iter().filter(|row| row.is_content()).cloned().collect();
        let are_tagged = most(&rows, Row::is_tagged) && rows.last().is_some_and(Row::is_tagged);
        let tagged = options.labels.unwrap_or(are_tagged);
        rows.retain(|row| tagged || !row.is_tagged());
        let indent = |row: &Row| row.cells().position(|cell| !cell.is_empty()).unwrap_or(0);
        // Beside a model with just so many columns, an empty one at either side holds gaps.
        let has_models_width =
            purpose.model.is_some_and(|model| typical(&rows, Row::len) == Some(model.count));
        let margin = rows.iter().map(indent).min().filter(|_| rows.len() > 1 && !has_models_width);
        let margin = margin.unwrap_or(0);
        rows.iter_mut().for_each(|row| *row = Row::new(row.line, row.cells().skip(margin)));
        let cells = typical(&rows, Row::len).ok_or(Fault::Empty)?;
        let used = body(&rows).iter().filter(|row| row.len() == cells).map(Row::used).max();
        let width = used.filter(|_| !has_models_width).unwrap_or(cells);

        let mut data = rows.split_off(count_titles(&rows, width));
        // The first row may be a header, in which a code is a name.
        MissingCodes::new(&options.missing).clear_rows(&mut data[1..], mark);
        let (first, rest) = (&data[0], &data[1..]);
        let judge = |row: &Row, rest: &[Row]| {
            let is_unsaved =
                row.cells().any(|cell| cell == UNSAVED_FORMULA) && !row.cells().any(is_number);
            match is_unsaved || purpose.is_named_by(row.cells()) {
                true => Some(true),
                false => is_header(row, rest, mark),
            }
        };
        // A sample that is commented out is no header.
        let may_name = |row: &Row| {
            let is_sample = row.used() == width && judge(row, &data) == Some(false);
            row.cells().any(|cell| cell.contains(char::is_alphanumeric))
                && (options.header == Some(true) || !is_sample)
        };
        let remarks = sample.iter().filter(|row| row.line < first.line && row.is_hashed());
        let remark =
            remarks.map(|row| row.without_hash(width, purpose.needs_names())).rfind(may_name);
        let mut header = match (options.header, judge(first, rest)) {
            // A row of words is never data, so the option is left to speak of the other files.
            (Some(false), _) if !is_worded(first, rest) => None,
            (_, Some(true)) => Some(data.remove(0)),
            _ if remark.as_ref().is_some_and(|names| names.used() == width) => remark,
            (given, _) if given == Some(true) || purpose.needs_names() => Some(data.remove(0)),
            (_, Some(false)) => None,
            (_, None) => return Err(Fault::AmbiguousHeader { line: first.line }),
        };
        header.iter().try_for_each(|names| check_saved(names, margin, options.transpose))?;
        if let Some(names) = header.as_mut().filter(|names| is_one_short(names, &data)) {
            *names = names.with_corner();
        }
        if let (Some(names), [first, rest @ ..], 2..) = (&header, &data[..], data.len()) {
            if is_worded(first, rest) {
                return Err(Fault::TwoHeaders(names.line, first.line));
            } else if options.header != Some(true) && is_odd(names, first, rest, mark) {
                return Err(Fault::OddRow { line: first.line });
            }
        }
        let width = header.as_ref().map_or(width, |names| names.used().max(width.min(names.len())));
        let is_known = tagged || options.labels.is_some() || is_numeric(&data, 0);
        let (columns, tags_are_labels) = (margin..margin + width, is_known.then_some(tagged));
        Ok(Self { titles: rows, header, columns, tags_are_labels })
    }
}

/// Refuses a name that is a formula without a value. So many empty columns precede the header.
fn check_saved(header: &Row, margin: usize, is_turned: bool) -> Result<(), Fault> {
    let Some(column) = header.cells().position(|name| name == UNSAVED_FORMULA) else {
        return Ok(());
    };
    let place = match is_turned {
        true => "the header of the turned table".into(),
        false => format!("line {}", header.line),
    };
    let column = (margin + column + 1).to_string();
    Err(Fault::Cell { place, column, text: UNSAVED_FORMULA.into(), hint: "" })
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
    let names_columns = |row: &Row| {
        (is_wide(row) && is_worded(row, data)) || (width == 2 && is_one_short(row, data))
    };
    let Some(last) = prose.iter().rposition(names_columns) else {
        return prose.iter().take_while(|row| !is_wide(row)).count().min(rows.len() - 1);
    };
    // A title as wide as a narrow table stands apart from it, or has several words.
    let is_doubled = |above: &Row| {
        (names_columns(above) && above.len() == prose[last].len())
            && (width > 2 || above.line + 1 == prose[last].line)
            && (width > 1 || !above.cell(0).contains(' '))
    };
    last - usize::from(prose[..last].last().is_some_and(is_doubled))
}
