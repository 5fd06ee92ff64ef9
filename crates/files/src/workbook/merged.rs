//! Merged cells, of which a workbook stores only the first.

use calamine::Dimensions;

use super::MAX_ROWS;
use crate::cell::is_number;
use crate::check_memory;
use crate::error::Fault;
use crate::sheet::Row;

/// Gives each cell the value that it shows. `rows` has every line from the first.
///
/// A number fills its whole range. A word only fills downwards, and not above the first row with a
/// number, so that a merged title or heading is still said once.
pub(super) fn fill_merged(rows: &mut Vec<Row>, ranges: &[Dimensions]) -> Result<(), Fault> {
    let width = rows.iter().map(Row::len).max().unwrap_or(0);
    let first_sample = rows.iter().position(|row| row.cells().any(is_number)).unwrap_or(0);
    let mut fills = Vec::new();
    let mut bytes = 0.0;
    for range in ranges {
        let (top, left) = (range.start.0 as usize, range.start.1 as usize);
        let value = rows.get(top).map_or("", |row| row.cell(left));
        if value.is_empty() || top < first_sample {
            continue;
        }
        let right = if is_number(value) { width.min(range.end.1 as usize + 1) } else { left + 1 };
        let lines = top..MAX_ROWS.min(range.end.0.saturating_add(1)) as usize;
        bytes += lines.len() as f64 * (left..right).len() as f64 * (64 + 2 * value.len()) as f64;
        fills.push((lines, left..right, value.to_string()));
    }
    check_memory(bytes)?;

    let height = fills.iter().map(|(lines, ..)| lines.end).max().unwrap_or(0);
    rows.extend((rows.len()..height).map(|above| Row::with_room(above as u64 + 1, 0, 0)));
    let mut shown = vec![Vec::new(); height];
    for (lines, columns, value) in &fills {
        for line in lines.clone() {
            shown[line].extend(columns.clone().map(|column| (column, value.as_str())));
        }
    }
    for (row, shown) in rows.iter_mut().zip(shown).filter(|(_, shown)| !shown.is_empty()) {
        let mut cells = Vec::from_iter((0..width).map(|column| row.cell(column)));
        shown.into_iter().for_each(|(column, value)| cells[column] = value);
        *row = Row::new(row.line, cells);
    }
    Ok(())
}
