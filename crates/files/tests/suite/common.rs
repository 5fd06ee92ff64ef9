//! Files and tables for the tests.

use std::io::{Cursor, Write};
use std::path::PathBuf;

use twolayer_files::*;

/// A scratch folder.
pub struct Files(tempfile::TempDir);

impl Files {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn save(&self, name: &str, bytes: impl AsRef<[u8]>) -> PathBuf {
        let path = self.0.path().join(name);
        std::fs::write(&path, bytes).unwrap();
        path
    }
}

pub fn npy(dtype: &str, fortran: &str, shape: &str, data: &[u8]) -> Vec<u8> {
    let header = format!(
        "{:<117}\n",
        format!("{{'descr': '{dtype}', 'fortran_order': {fortran}, 'shape': {shape}, }}")
    );
    [b"\x93NUMPY\x01\x00\x76\x00", header.as_bytes(), data].concat()
}

pub fn npz(members: &[(&str, Vec<u8>)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, bytes) in members {
        archive.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(bytes).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

pub fn list(text: &str) -> Vec<String> {
    text.split(',').filter(|name| !name.is_empty()).map(String::from).collect()
}

pub fn read_with(bytes: impl AsRef<[u8]>, options: &ReadOptions) -> Result<Table, FileError> {
    Table::read(&Files::new().save("table", bytes), options)
}

pub fn read(bytes: impl AsRef<[u8]>) -> Result<Table, FileError> {
    read_with(bytes, &ReadOptions::default())
}

pub fn pair_with(
    x: &str,
    y: &str,
    options: &ReadOptions,
    pairing: Pairing,
) -> Result<Dataset, FileError> {
    let files = Files::new();
    Dataset::from_files((&files.save("x", x), options), (&files.save("y", y), options), pairing)
}

pub fn pair(x: &str, y: &str) -> Result<Dataset, FileError> {
    pair_with(x, y, &ReadOptions::default(), Pairing::Checked)
}

/// Asserts that a table cannot be read, or has no values, for a reason that holds these words.
#[track_caller]
pub fn refused(table: Result<Table, FileError>, words: &str) {
    let message = table.and_then(|table| table.values().map(drop)).expect_err(words).to_string();
    assert!(message.contains(words), "{message}");
}

/// The values row by row, with None for a missing one.
pub fn cells(table: &Table) -> Vec<Option<f64>> {
    let values = table.values_with_gaps().unwrap();
    values.row_iter().flat_map(|row| row.iter()).map(|&v| (!v.is_nan()).then_some(v)).collect()
}

pub fn levels(table: &Table) -> Vec<(usize, Vec<String>)> {
    table.categories().iter().map(|category| (category.column, category.levels.clone())).collect()
}

pub const ROWS: usize = 24;

/// Measurements between 1 and 9, none of them whole.
pub fn value(row: usize, column: usize) -> f64 {
    let hundredths = 100 + (row * row * 37 + row * 211 + column * (389 + 97 * row)) % 800;
    (hundredths | 1) as f64 / 100.0
}

/// A header, and rows of what `lead` gives and three measurements.
pub fn text(header: &str, lead: impl Fn(usize) -> String) -> String {
    let row = |i| format!("{}{},{},{}\n", lead(i), value(i, 0), value(i, 1), value(i, 2));
    header.to_string() + &(0..ROWS).map(row).collect::<String>()
}

pub fn plain(header: &str) -> String {
    text(header, |_| String::new())
}

/// The text with a new line that has this number.
pub fn with_line(text: &str, number: usize, line: &str) -> String {
    let mut lines: Vec<&str> = text.lines().collect();
    lines.insert(number - 1, line);
    lines.join("\n") + "\n"
}

/// Asserts that a table holds just the measurements of [`text`], under these names.
#[track_caller]
pub fn is_measurements(table: Result<Table, FileError>, names: &str) -> Table {
    let table = table.unwrap();
    assert_eq!(table.names().unwrap_or_default(), list(names));
    assert_eq!(table.values().unwrap(), faer::Mat::from_fn(ROWS, 3, value));
    table
}
