//! Which column labels the rows.

use super::number::{is_number, is_word};
use super::rows::{Row, most};

/// Headings, in lower case and without punctuation, under which even numbers are labels.
const LABEL_HEADINGS: [&str; 17] = [
    "subject",
    "patient",
    "sampleno",
    "samplenumber",
    "",
    "id",
    "index",
    "name",
    "row",
    "rowid",
    "rowname",
    "rownames",
    "sample",
    "sampleid",
    "samplename",
    "subjectid",
    "patientid",
];

#[derive(Debug, Clone, Copy, Default)]
pub(super) struct LabelColumns {
    pub(super) labels: Option<usize>,
    /// Row numbers that pandas or R put before the labels. Any further left are older ones.
    pub(super) index: Option<usize>,
}

impl LabelColumns {
    /// `first_is_labels` is the user's word on the first column.
    pub(super) fn detect(header: &[String], data: &[Row], first_is_labels: Option<bool>) -> Self {
        let is_labels = |column: usize| {
            holds_words(data, column)
                || header.get(column).is_some_and(|heading| labels_rows(heading, data, column))
        };
        // Far from the left, numbers under a heading such as "row" may be a feature. Words cannot.
        let named = (1..header.len()).find(|&column| {
            !header[column].is_empty()
                && is_label_heading(&header[column])
                && holds_words(data, column)
        });
        match first_is_labels {
            Some(false) => return Self::default(),
            None if !is_labels(0) => return Self { labels: named, index: None },
            _ => {}
        }
        // When pandas reads a file and saves it again, it puts a new index before the old one.
        let first = header.iter().skip(1).take_while(|name| name.starts_with("Unnamed: 0")).count();
        let is_index = header.get(first).is_some_and(|heading| is_index_heading(heading))
            && data.iter().all(|row| row.cell(first).parse::<u64>().is_ok());
        let next = Some(first + 1)
            .filter(|&next| next + 1 < header.len() && !header[next].is_empty() && is_labels(next));
        match next.or(named).filter(|_| is_index) {
            Some(column) => Self { labels: Some(column), index: Some(first) },
            None => Self { labels: Some(first), index: None },
        }
    }
}

/// Whether a column is words, and not measurements of which some are like `<0.01` or `12%`.
fn holds_words(data: &[Row], column: usize) -> bool {
    let is_measurement = |row: &Row| {
        let bare = row.cell(column).trim_matches(|c| "<>≤≥~%$€£ ".contains(c));
        is_number(bare) && (bare != row.cell(column) || bare.contains(['.', ',']))
    };
    let numbers = data.iter().filter(|row| is_number(row.cell(column))).count();
    most(data, |row| is_word(row.cell(column)))
        && 10 * numbers <= data.len()
        && !data.iter().any(is_measurement)
}

/// Whether the first column holds words or rising whole numbers, as R's row names do.
pub(super) fn names_rows(data: &[Row]) -> bool {
    let numbers: Option<Vec<u64>> = data.iter().map(|row| row.cell(0).parse().ok()).collect();
    most(data, |row| is_word(row.cell(0)))
        || numbers.is_some_and(|numbers| numbers.is_sorted_by(|a, b| a < b))
}

/// Whether this is what pandas or readr calls a column without a name.
pub(crate) fn is_index_heading(heading: &str) -> bool {
    heading.is_empty() || heading == "...1" || heading.starts_with("Unnamed: 0")
}

pub(super) fn is_label_heading(heading: &str) -> bool {
    let plain: String =
        heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect();
    LABEL_HEADINGS.contains(&plain.as_str()) || is_index_heading(heading)
}

/// A column such as "index" is a measurement if it holds fractions.
fn labels_rows(heading: &str, data: &[Row], column: usize) -> bool {
    let is_fraction = |cell: &str| is_number(cell) && cell.contains(['.', ',']);
    heading.is_empty()
        || (is_label_heading(heading) && !data.iter().any(|row| is_fraction(row.cell(column))))
}
