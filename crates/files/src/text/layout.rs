//! Where the table is in a file: its title, header and column of labels.

use super::DecimalMark;
use super::labels::{LabelColumns, is_label_heading, names_rows};
use super::number::{is_missing, is_number, is_word};
use super::rows::{Row, body, most};
use crate::{Fault, ReadOptions};

#[derive(Debug)]
pub(super) struct Layout {
    /// The rows above the table.
    pub(super) titles: usize,
    /// A name for every column, the labels' included.
    pub(super) header: Option<Vec<String>>,
    /// The number of columns, without empty ones at the right.
    pub(super) width: usize,
    /// The number of empty columns at the left.
    pub(super) margin: usize,
    /// Counted from the margin.
    pub(super) label_columns: LabelColumns,
}

impl Layout {
    pub(super) fn detect(
        mut sample: Vec<Row>,
        decimal: DecimalMark,
        options: &ReadOptions,
    ) -> Result<Self, Fault> {
        let margin = remove_margin(&mut sample);
        let used = |row: &Row| {
            row.cells.iter().rposition(|cell| !cell.is_empty()).map_or(1, |last| last + 1)
        };
        let widths: Vec<usize> = sample.iter().map(used).collect();
        let popularity =
            |&width: &usize| (widths.iter().filter(|&&other| other == width).count(), width);
        let typical = body(&sample).iter().map(used).max_by_key(popularity).ok_or(Fault::Empty)?;

        let preamble =
            sample.iter().take_while(|row| row.filled() == 0 || is_preamble(row, typical)).count();
        // An empty cell below the last words is a missing value, and above them an empty row.
        let preamble = sample[..preamble]
            .iter()
            .rposition(|row| row.filled() > 0)
            .map_or(0, |last| last + 1)
            .min(sample.len() - 1);
        let (titles, worded) =
            match header_among(&sample[..preamble], &sample[preamble..], typical)? {
                Some(index) => (index, true),
                None => (preamble, false),
            };
        let (first, rest) = (&sample[titles], &sample[titles + 1..]);
        let has_header = match options.header {
            // A row of words is never data, so the option is left to speak of the other files.
            _ if worded => true,
            Some(header) => header,
            None => is_header_of_numbers(first, rest, decimal)?,
        };
        let data = if has_header { rest } else { &sample[titles..] };
        let mut header = has_header
            .then(|| (0..used(first)).map(|j| first.cell(j).to_string()).collect::<Vec<_>>());
        if let Some(names) = &mut header {
            // NumPy starts its header with a hash.
            names[0] = names[0].strip_prefix("# ").unwrap_or(&names[0]).into();
            if names[0] == "#" && names.len() > typical {
                names.remove(0);
            }
            if first.cells.len() + 1 == typical && names_rows(data) {
                names.insert(0, String::new());
            }
        }
        let width = header
            .as_ref()
            .map_or(typical, |names| names.len().max(typical.min(first.cells.len())));
        header.iter_mut().for_each(|names| names.resize(width, String::new()));
        let label_columns = LabelColumns::detect(
            header.as_deref().unwrap_or_default(),
            data,
            if width > 1 { options.labels } else { Some(false) },
        );
        Ok(Self { titles, header, width, margin, label_columns })
    }
}

/// Removes the columns at the left that are empty in every row.
fn remove_margin(sample: &mut [Row]) -> usize {
    let indent = |row: &Row| row.cells.iter().position(|cell| !cell.is_empty()).unwrap_or(0);
    let margin = if sample.len() > 1 { sample.iter().map(indent).min().unwrap_or(0) } else { 0 };
    sample.iter_mut().for_each(|row| drop(row.cells.drain(..margin)));
    margin
}

/// Whether a row is plainly no data: words alone, a comment, or a short note such as "Run, 7".
fn is_preamble(row: &Row, width: usize) -> bool {
    let has_number = row.cells.iter().any(|cell| is_number(cell));
    let words = row.cells.iter().filter(|cell| is_word(cell)).count();
    let missing_values = row.cells.len() >= width
        && words == 1
        && width > 1
        && row.cells[1..].iter().any(|cell| !cell.is_empty() && is_missing(cell));
    let short = row.cells.len() + 1 < width
        || (2 * row.filled() < width && row.cells.iter().skip(2).all(String::is_empty));
    let comment = row.cell(0).starts_with("# ") || row.cell(0) == "#";
    (words > 0 && !has_number && !missing_values)
        || (is_word(row.cell(0)) && short)
        || (comment && row.cells.len() != width)
}

/// Which row of the preamble names the columns, if any does.
fn header_among(preamble: &[Row], data: &[Row], width: usize) -> Result<Option<usize>, Fault> {
    let names_columns = |row: &Row| match width {
        1 => true,
        2 => !row.cell(1).is_empty() || (row.cells.len() == 1 && names_rows(data)),
        _ => 2 * row.filled() > width,
    };
    match preamble {
        [.., above, last]
            if width > 2
                && [above, last]
                    .iter()
                    .all(|row| row.filled() == width && row.cells.len() == last.cells.len()) =>
        {
            Err(Fault::TwoHeaders(above.line, last.line))
        }
        [.., last] if names_columns(last) => Ok(Some(preamble.len() - 1)),
        // What lies between a header and the numbers is data with bad cells, and is reported as such.
        _ => Ok(preamble.iter().rposition(|row| {
            row.filled() >= (width - 1).max(2) && row.cells.len() == data[0].cells.len()
        })),
    }
}

/// Judges a first row that holds numbers, such as wavelengths or pandas' 0, 1, 2.
fn is_header_of_numbers(first: &Row, rest: &[Row], decimal: DecimalMark) -> Result<bool, Fault> {
    let numeric = |column: usize| most(rest, |row| is_number(row.cell(column)));
    let columns: Vec<usize> =
        (0..first.cells.len()).filter(|&j| is_number(first.cell(j)) && numeric(j)).collect();
    let values = |row: &Row| -> Vec<f64> {
        columns.iter().filter_map(|&j| decimal.parse(row.cell(j))).collect()
    };
    let (top, others): (_, Vec<_>) = (values(first), rest.iter().map(values).collect());
    if rest.is_empty() || top.is_empty() {
        return Ok(false);
    }
    let ordered = |row: &[f64]| row.is_sorted_by(|a, b| a < b) || row.is_sorted_by(|a, b| a > b);
    let whole = |row: &[f64]| row.iter().all(|value| value.fract() == 0.0);
    let share = |test: &dyn Fn(&[f64]) -> bool| {
        others.iter().filter(|row| test(row)).count() as f64 / others.len() as f64
    };
    let counts_from =
        |start: f64| top.iter().zip(0..).all(|(&value, i)| value == start + f64::from(i));
    let outlying = |k: usize| {
        let column = others.iter().filter_map(|row| row.get(k));
        let (low, high) =
            column.fold((f64::MAX, f64::MIN), |(low, high), &v| (low.min(v), high.max(v)));
        (top[k] - high).max(low - top[k]) > 3.0 * (high - low)
    };
    let far = others.len() >= 3 && (0..top.len()).all(outlying);
    let unusual_order = ordered(&top) && share(&ordered) < 0.1;
    let unusually_whole = whole(&top) && share(&whole) < 0.1;
    let corner = first.cell(0);
    let titled_corner =
        !is_number(corner) && is_label_heading(corner) && first.cells.len() > 1 && names_rows(rest);
    let has_names = (0..first.cells.len()).any(|j| is_word(first.cell(j)) && numeric(j));
    let short = first.cells.len() + 1 == rest[0].cells.len() && names_rows(rest);

    let unlike_data =
        far || unusually_whole || counts_from(0.0) || (unusual_order && top.len() >= 6);
    if titled_corner || short || (has_names && (ordered(&top) || unlike_data)) {
        return Ok(true);
    }
    // Ten values fall in order by chance twice in 10! rows.
    if (unusual_order && top.len() >= 10) || (top.len() >= 3 && ordered(&top) && far) {
        return Ok(true);
    }
    let numbered = (counts_from(0.0) && (unusually_whole || unusual_order))
        || (unusually_whole && top.len() >= 3 && (ordered(&top) || far));
    match numbered || (far && top.len() >= 2 && ordered(&top)) || (unusual_order && top.len() >= 7)
    {
        true => Err(Fault::AmbiguousHeader { line: first.line }),
        false => Ok(false),
    }
}
