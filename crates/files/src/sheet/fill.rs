//! Filling a grid from rows of text.

use super::layout::Layout;
use super::row::{Row, sample};
use super::transpose::{Turned, transposed};
use crate::cell::{DecimalMark, is_word};
use crate::check_memory;
use crate::columns::Columns;
use crate::error::Fault;
use crate::grid::{Gap, Grid, Samples};
use crate::identifiers::{MAX_LEVELS, is_label_heading};
use crate::options::ReadOptions;
use crate::roles::Purpose;
use crate::spelling::unguarded;
use crate::wording::{counted, quoted, shortened};

/// What the rows of a sheet are like.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Sheet {
    pub(crate) samples: Samples,
    /// None if numbers have no thousands marks, as in a workbook.
    pub(crate) decimal: Option<DecimalMark>,
    /// No fewer than it has.
    pub(crate) cells: usize,
}

/// The grid, and for each column whether it keeps the text of its numbers too.
pub(crate) fn read_sheet(
    rows: impl Iterator<Item = Row>,
    sheet: Sheet,
    options: &ReadOptions,
    purpose: Purpose<'_>,
) -> Result<(Grid, Vec<bool>), Fault> {
    if !options.transpose {
        return fill(rows, sheet, options, purpose);
    }
    // The rows and the columns are both held as text.
    check_memory(64.0 * sheet.cells as f64)?;
    let sheet = Sheet { samples: Samples::Columns, ..sheet };
    let Turned { rows, left_out } = transposed(rows, &options.annotations)?;
    let (mut grid, keeps_text) =
        fill(rows.into_iter(), sheet, options, purpose).map_err(|fault| match fault {
            Fault::TwoHeaders(_, line) | Fault::OddRow { line } => Fault::OddColumn(line),
            other => other,
        })?;
    if !left_out.is_empty() {
        grid.notes.push(format!("{} left out of the samples", quoted(&left_out)));
    }
    grid.left_out = left_out;
    Ok((grid, keeps_text))
}

fn fill(
    mut rows: impl Iterator<Item = Row>,
    sheet: Sheet,
    options: &ReadOptions,
    purpose: Purpose<'_>,
) -> Result<(Grid, Vec<bool>), Fault> {
    let first_rows = sample(&mut rows);
    let layout = Layout::detect(&first_rows, sheet.decimal, options, purpose)?;
    let above = layout.titles.iter().chain(&layout.header).map(|row| row.line).max().unwrap_or(0);
    let below = &first_rows[first_rows.partition_point(|row| row.line <= above)..];
    let mut grid = empty_grid(&layout, sheet)?;
    let mut keeps_text = may_label_rows(&layout, below, options);
    let labels = keeps_text.iter().filter(|&&keeps| keeps).count();
    for column in may_hold_levels(&grid, labels, options, purpose) {
        keeps_text[column] = true;
    }
    let (margin, end) = (layout.columns.start, layout.columns.end);
    let mut remarks = Vec::new();
    for row in first_rows.into_iter().chain(rows).filter(|row| row.line > above) {
        if row.is_empty() {
            grid.gaps.push(Gap { row: grid.shape.0, line: row.line, is_blank: row.is_blank() });
        } else if is_remark(&row, &layout)? {
            remarks.push(row.line);
        } else if row.len() < end
            || row.used() > end
            || (0..margin).any(|j| !row.cell(j).is_empty())
        {
            return Err(Fault::Ragged { line: row.line, found: row.len(), expected: end });
        } else {
            grid.push_row(row.line, row.cells().skip(margin), &keeps_text)?;
        }
    }
    if let Some(first) = remarks.first() {
        grid.notes.push(format!("{} skipped, from line {first}", counted(remarks.len(), "remark")));
    }
    if grid.shape.0 * grid.shape.1 == 0 { Err(Fault::Empty) } else { Ok((grid, keeps_text)) }
}

fn empty_grid(layout: &Layout, sheet: Sheet) -> Result<Grid, Fault> {
    let mut grid = Grid::new(layout.columns.clone());
    let names = |header: &Row| {
        (0..layout.columns.len()).map(|j| unguarded(header.cell(j)).into()).collect()
    };
    grid.names = layout.header.as_ref().map(names);
    (grid.samples, grid.decimal) = (sheet.samples, sheet.decimal);
    check_memory(8.0 * sheet.cells as f64)?;
    grid.cells.doubles().reserve_exact(sheet.cells);
    if let Some(title) = layout.titles.first() {
        let start = shortened(title.cells().find(|cell| !cell.is_empty()).unwrap_or_default());
        let lines = counted(layout.titles.len(), "line");
        grid.notes.push(format!("{lines} above the table, from {start:?}, skipped"));
    }
    Ok(grid)
}

/// Labels are carried as they are written, even those such as 007 or 1E5.
fn may_label_rows(layout: &Layout, rows: &[Row], options: &ReadOptions) -> Vec<bool> {
    let data =
        || rows.iter().filter(|row| !row.is_hashed() || layout.tags_are_labels == Some(true));
    let may_label = |column: usize| {
        let has_heading =
            layout.header.as_ref().is_some_and(|names| is_label_heading(names.cell(column)));
        let has_words = column < MAX_LEVELS
            && data().any(|row| is_word(row.cell(layout.columns.start + column)));
        has_heading || has_words || (column == 0 && options.labels == Some(true))
    };
    (0..layout.columns.len()).map(may_label).collect()
}

/// The columns that may be categories or groups, in which 1.10 is not 1.1. At most so many columns
/// are `labels`.
fn may_hold_levels(
    grid: &Grid,
    labels: usize,
    options: &ReadOptions,
    purpose: Purpose<'_>,
) -> Vec<usize> {
    let aside = Vec::from_iter(options.aside.iter().chain(&options.group_column));
    if aside.is_empty() && options.categorical.is_empty() {
        return Vec::new();
    }
    let find = |names: &[String]| {
        let columns = Columns::of(names);
        let mut found = columns.any_of(&options.categorical);
        found.extend(aside.iter().flat_map(|name| columns.named(name)));
        found
    };
    let model_names = purpose.model.and_then(|model| model.names);
    let mut found = grid.names.as_deref().map_or(Vec::new(), find);
    if grid.names.is_none() || (purpose.model.is_some() && model_names.is_none()) {
        // Positions do not count the labels, nor for a model what is set aside.
        let numbered = Grid::new(0..grid.shape.1);
        let lists =
            [Some(&numbered.names_or_numbered('x')[..]), model_names].map(|it| it.map(find));
        let positions = lists.into_iter().flatten().flatten();
        found.extend(positions.flat_map(|first| first..=first + labels + aside.len()));
    }
    found.retain(|&column| column < grid.shape.1);
    found
}

fn is_remark(row: &Row, layout: &Layout) -> Result<bool, Fault> {
    match layout.tags_are_labels {
        _ if !row.is_tagged() || row.len() < layout.columns.len() => Ok(row.is_hashed()),
        Some(are_labels) => Ok(!are_labels),
        None => Err(Fault::AmbiguousRemark { line: row.line, label: shortened(row.cell(0)) }),
    }
}
