//! Turning the rows of a text into a table.

use std::collections::HashSet;

use super::layout::Layout;
use super::rows::Rows;
use super::summary::{ends_in_sums, first_summary, may_be_summary};
use super::write::unguarded;
use super::{Dialect, is_index_heading, is_missing};
use crate::error::shortened;
use crate::table::BadCell;
use crate::{Fault, Labels, ReadOptions, Table, check_memory, counted};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Role {
    /// Empty cells at the left of the table.
    Margin,
    Ignored,
    Index,
    Labels,
    /// The column's place among the numeric ones.
    Number(usize),
}

pub(crate) fn read_text(text: &str, options: &ReadOptions) -> Result<Table, Fault> {
    let (text, skipped, declared) = skip_lines(text, options.skip);
    let options = &ReadOptions { delimiter: options.delimiter.or(declared), ..options.clone() };
    let dialect = Dialect::detect(text, skipped, options)?;
    let mut rows = Rows::new(text, dialect.delimiter, skipped);
    let layout = Layout::detect(
        Rows::new(text, dialect.delimiter, skipped).sample(),
        dialect.decimal,
        options,
    )?;
    let mut reader = TableReader::new(&layout, dialect, options);
    for title in 0..layout.titles {
        rows.advance();
        if title == 0 {
            let start = shortened(rows.cells().find(|cell| !cell.is_empty()).unwrap_or_default());
            reader.table.notes.push(format!(
                "{} above the table, from {start:?}, skipped",
                counted(layout.titles, "line")
            ));
        }
    }
    if layout.header.is_some() {
        rows.advance();
    }
    // Every cell but the last is followed by a delimiter or a line break.
    let separators = text.bytes().filter(|&byte| byte == dialect.delimiter || byte == b'\n');
    if text.len() > 1 << 26 && check_memory(4.0 * text.len() as f64).is_err() {
        check_memory(8.0 * separators.count() as f64)?;
    }
    while rows.advance() {
        reader.push(&rows)?;
    }
    if rows.after_empty_cells {
        reader.table.gaps.push(reader.table.shape.0);
    }
    reader.finish(rows.line)
}

/// The text after `count` lines and after Excel's `sep=;`, the lines passed, and that delimiter.
pub(super) fn skip_lines(text: &str, count: usize) -> (&str, u64, Option<u8>) {
    let text = text.splitn(count.saturating_add(1), '\n').nth(count).unwrap_or_default();
    match text.split_once('\n').map(|(first, rest)| (first.trim_end_matches('\r').as_bytes(), rest))
    {
        Some((&[b's', b'e', b'p', b'=', delimiter], rest)) => {
            (rest, count as u64 + 1, Some(delimiter))
        }
        _ => (text, count as u64, None),
    }
}

struct TableReader {
    table: Table,
    dialect: Dialect,
    roles: Vec<Role>,
    /// How each column is named in an error.
    headings: Vec<String>,
    group_column: Option<usize>,
    /// The lines and labels of the rows that may sum up the others.
    suspects: Vec<(u64, String)>,
}

impl TableReader {
    fn new(layout: &Layout, dialect: Dialect, options: &ReadOptions) -> Self {
        let name = |column: usize| {
            Some(unguarded(&layout.header.as_ref()?[column.checked_sub(layout.margin)?]))
        };
        let columns = 0..layout.margin + layout.width;
        let wanted = options.group_column.as_ref().or(options.aside.first()).map(String::as_str);
        let named = |same: fn(&str, &str) -> bool| {
            columns.clone().find(|&j| name(j).zip(wanted).is_some_and(|(a, b)| same(a, b)))
        };
        let group_column = named(|a, b| a == b).or_else(|| named(str::eq_ignore_ascii_case));
        let mut table = Table {
            dialect: Some(dialect),
            groups: group_column.map(|_| Vec::new()),
            ..Table::default()
        };
        table.names = layout.header.as_ref().map(|_| Vec::new());
        let [label_column, index_column] =
            [layout.label_columns.labels, layout.label_columns.index]
                .map(|column| Some(layout.margin + column?));
        let first_used = index_column
            .or(label_column.filter(|&column| name(column).is_some_and(is_index_heading)));
        let role = |column: usize| match name(column) {
            heading if Some(column) == label_column => {
                table.labels = Some(Labels {
                    heading: heading.unwrap_or_default().into(),
                    values: Vec::new(),
                });
                Role::Labels
            }
            _ if column < layout.margin => Role::Margin,
            _ if Some(column) == index_column => Role::Index,
            _ if Some(column) < first_used || Some(column) == group_column => Role::Ignored,
            heading => {
                table.names.iter_mut().for_each(|names| names.extend(heading.map(String::from)));
                table.shape.1 += 1;
                Role::Number(table.shape.1 - 1)
            }
        };
        let roles: Vec<Role> = columns.clone().map(role).collect();
        table.is_plain = group_column.is_none()
            && roles
                .iter()
                .skip(usize::from(label_column == Some(0)))
                .all(|role| matches!(role, Role::Number(_)));
        let heading = |j| {
            name(j)
                .filter(|name| !name.is_empty())
                .map_or((j + 1).to_string(), |name| format!("{:?}", shortened(name)))
        };
        Self {
            table,
            dialect,
            roles,
            headings: columns.map(heading).collect(),
            group_column,
            suspects: Vec::new(),
        }
    }

    fn push(&mut self, rows: &Rows<'_>) -> Result<(), Fault> {
        let Self { table, roles, headings, .. } = self;
        if rows.after_gap && (table.shape.0 > 0 || rows.after_empty_cells || table.names.is_some())
        {
            table.gaps.push(table.shape.0);
        }
        let ragged = || Fault::Ragged {
            line: rows.line,
            found: rows.cells().count(),
            expected: roles.len(),
        };
        let mut cells = rows.cells();
        for (column, role) in roles.iter().enumerate() {
            let cell = cells.next().ok_or_else(ragged)?;
            match *role {
                Role::Number(index) => {
                    table.cells.push(self.dialect.decimal.parse(cell).unwrap_or_else(|| {
                        let bad = || BadCell {
                            line: rows.line,
                            column: headings[column].clone(),
                            text: cell.into(),
                        };
                        table.bad_cells.entry(index).or_insert_with(bad);
                        f64::NAN
                    }))
                }
                Role::Labels => table
                    .labels
                    .iter_mut()
                    .for_each(|labels| labels.values.push(unguarded(cell).into())),
                Role::Index => table.index.get_or_insert_default().push(cell.into()),
                Role::Margin if !cell.is_empty() => return Err(ragged()),
                Role::Margin | Role::Ignored => {}
            }
            if matches!(role, Role::Labels | Role::Index) && may_be_summary(cell) {
                self.suspects.push((rows.line, cell.into()));
            }
            if self.group_column == Some(column) {
                table.groups.get_or_insert_default().push(group(
                    cell,
                    rows.line,
                    &headings[column],
                )?);
            }
        }
        table.shape.0 += 1;
        if cells.any(|cell| !cell.is_empty()) { Err(ragged()) } else { Ok(()) }
    }

    fn finish(self, last_line: u64) -> Result<Table, Fault> {
        let mut table = self.table;
        if table.cells.is_empty() {
            return Err(Fault::Empty);
        }
        if let Some((line, label)) = first_summary(&self.suspects).cloned() {
            return Err(Fault::Summary { line, label });
        }
        if ends_in_sums(&table) {
            return Err(Fault::Sums { line: last_line });
        }
        if !table.gaps.is_empty() {
            table
                .notes
                .push(format!("empty rows in {} skipped", counted(table.gaps.len(), "place")));
        }
        let labels = table.labels().filter(|_| self.group_column.is_none());
        if labels.is_some_and(|labels| {
            2 * labels.values.iter().collect::<HashSet<_>>().len() <= labels.values.len()
        }) {
            let column = self.roles.iter().position(|&role| role == Role::Labels).unwrap_or(0);
            table.notes.push(format!(
                "column {} labels the rows and is no input, though its entries repeat",
                self.headings[column]
            ));
        }
        table.cells.shrink_to_fit();
        Ok(table)
    }
}

pub(super) fn group(cell: &str, line: u64, column: &str) -> Result<String, Fault> {
    match is_missing(cell) {
        true => Err(Fault::Cell {
            place: format!("line {line}"),
            column: column.into(),
            text: cell.into(),
        }),
        false => Ok(cell.into()),
    }
}
