//! Excel's `.xlsx`.

mod merged;

use std::io::{Read, Seek};

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx, XlsxError};
use zip::ZipArchive;

use self::merged::fill_merged;
use crate::cell::{DecimalMark, UNSAVED_FORMULA, is_number, number};
use crate::check_memory;
use crate::error::Fault;
use crate::options::ReadOptions;
use crate::sheet::Row;
use crate::wording::quoted;

/// Excel's own limits.
const MAX_ROWS: u32 = 1 << 20;
const MAX_COLUMNS: u32 = 1 << 14;

/// The rows of the chosen sheet, or of the only visible one that holds numbers.
pub(crate) fn read_workbook(
    mut stream: impl Read + Seek,
    options: &ReadOptions,
) -> Result<Vec<Row>, Fault> {
    let is_uncalculated = is_uncalculated(&mut stream).unwrap_or(false);
    stream.rewind()?;
    let mut book = Xlsx::new(stream).map_err(damaged)?;
    let sheets: Vec<_> = book
        .sheets_metadata()
        .iter()
        .filter(|sheet| sheet.typ == SheetType::WorkSheet)
        .cloned()
        .collect();
    let names: Vec<String> = sheets.iter().map(|sheet| sheet.name.clone()).collect();
    if let Some(name) = &options.sheet {
        // Excel allows no two names that differ only in letter case.
        let found = names.iter().find(|own| own.to_lowercase() == name.to_lowercase());
        let missing = || Fault::NoSheet { name: name.clone(), known: quoted(&names) };
        return read_rows(&mut book, found.ok_or_else(missing)?, is_uncalculated, options);
    }
    let visible = sheets.into_iter().filter(|sheet| sheet.visible == SheetVisible::Visible);
    let (mut tables, mut others) = (Vec::new(), Vec::new());
    for sheet in visible {
        let is_table = has_numbers(&mut book, &sheet.name).map_err(damaged)?;
        if is_table { &mut tables } else { &mut others }.push(sheet.name);
    }
    match &(if tables.is_empty() { others } else { tables })[..] {
        [] => Err(Fault::Empty),
        [only] => read_rows(&mut book, only, is_uncalculated, options),
        several => Err(Fault::SeveralSheets(quoted(several))),
    }
}

fn damaged(why: XlsxError) -> Fault {
    Fault::damaged(".xlsx", why)
}

/// Whether the workbook asks to be calculated when it is opened, as those from scripts do.
fn is_uncalculated(stream: impl Read + Seek) -> Option<bool> {
    let mut archive = ZipArchive::new(stream).ok()?;
    let settings = archive.by_name("xl/workbook.xml").ok()?;
    Some(std::io::read_to_string(settings.take(1 << 24)).ok()?.contains(r#"fullCalcOnLoad="1""#))
}

fn has_numbers(book: &mut Xlsx<impl Read + Seek>, sheet: &str) -> Result<bool, XlsxError> {
    let mut cells = book.worksheet_cells_reader(sheet)?;
    while let Some(cell) = cells.next_cell()? {
        if is_number(text(cell.get_value(), None).trim()) {
            return Ok(true);
        }
    }
    Ok(false)
}

/// Cell by cell, since calamine's ranges are dense however far apart two cells lie.
fn read_rows(
    book: &mut Xlsx<impl Read + Seek>,
    sheet: &str,
    is_uncalculated: bool,
    options: &ReadOptions,
) -> Result<Vec<Row>, Fault> {
    let merged = book.merge_cells_by_sheet_name(sheet).map_err(damaged)?;
    let mut cells = book.worksheet_cells_reader(sheet).map_err(damaged)?;
    let (mut rows, mut held, mut granted) = (Vec::<Row>::new(), 0, 0);
    while let Some(cell) = cells.next_cell_with_formula_metadata().map_err(damaged)? {
        let (i, j) = cell.pos;
        // For a formula, openpyxl saves no value and XlsxWriter saves zero.
        let has_no_value =
            cell.value == DataRef::Empty || (is_uncalculated && cell.value == DataRef::Float(0.0));
        let text = match cell.formula {
            Some(_) if has_no_value => UNSAVED_FORMULA.into(),
            _ => text(&cell.value, options.decimal),
        };
        if text.is_empty() {
            continue;
        }
        let is_behind =
            rows.last().is_some_and(|last| (i as usize + 1, j as usize) < (rows.len(), last.len()));
        if i >= MAX_ROWS || j >= MAX_COLUMNS || is_behind {
            return Err(Fault::damaged(".xlsx", "a cell is out of place"));
        }
        rows.extend((rows.len() as u64..=i.into()).map(|above| Row::with_room(above + 1, 0, 0)));
        let row = &mut rows[i as usize];
        // Shared strings and skipped cells can make a sheet far larger than its file.
        held += 2 * (text.len() + 8 * (j as usize + 1 - row.len()));
        if held > granted {
            check_memory(held as f64)?;
            granted = 2 * held + (1 << 20);
        }
        (row.len()..j as usize).for_each(|_| row.push(""));
        row.push(&text);
    }
    fill_merged(&mut rows, &merged)?;
    rows.retain(|row| !options.skips(row.line));
    let width = rows.iter().map(Row::len).max().unwrap_or(0);
    check_memory(16.0 * rows.len() as f64 * width as f64)?;
    for row in &mut rows {
        // A single empty cell would be a missing value, and not an empty row.
        let cells = if row.is_blank() { 2 } else { width };
        (row.len()..cells).for_each(|_| row.push(""));
    }
    Ok(rows)
}

/// `decimal` is the mark of any numbers that are stored as text.
fn text(cell: &DataRef<'_>, decimal: Option<DecimalMark>) -> String {
    let typed = |text: &str| match number(text.trim(), decimal) {
        Some(value) if text.contains([',', '.']) && decimal.is_some() => value.to_string(),
        _ => text.into(),
    };
    match cell {
        DataRef::Empty => String::new(),
        DataRef::Int(value) => value.to_string(),
        DataRef::Float(value) => value.to_string(),
        DataRef::Bool(value) => value.to_string(),
        DataRef::SharedString(text) => typed(text),
        DataRef::String(text) => typed(text),
        DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.clone(),
        DataRef::Error(error) => error.to_string(),
        DataRef::DateTime(span) if span.is_duration() || span.as_f64() < 1.0 => {
            let millis = (span.as_f64() * 86_400_000.0).round() as i64;
            let seconds = millis / 1000;
            let time =
                format!("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
            if millis % 1000 == 0 { time } else { format!("{time}.{:03}", millis % 1000) }
        }
        DataRef::DateTime(instant) => {
            let (year, month, day, hour, minute, second, milli) = instant.to_ymd_hms_milli();
            let date = format!("{year:04}-{month:02}-{day:02}");
            match (hour, minute, second, milli) {
                (0, 0, 0, 0) => date,
                (.., 0) => format!("{date} {hour:02}:{minute:02}:{second:02}"),
                _ => format!("{date} {hour:02}:{minute:02}:{second:02}.{milli:03}"),
            }
        }
    }
}
