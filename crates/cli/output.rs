//! What goes to the terminal, and matrices that go to files.

use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use twolayer::faer::MatRef;
pub use twolayer::files::counted;
use twolayer::files::{Labels, OutputFile, Table, write_csv, write_npy};

use crate::arguments::misuse;

/// Writes a result to standard output.
pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout().lock(), "{}", text.trim_end())?)
}

/// Writes a message to standard error, if anyone is listening.
pub fn say(message: &str) {
    writeln!(io::stderr(), "{message}").ok();
}

pub fn say_notes(table: &Table) {
    table.notes().iter().for_each(|note| say(&format!("note: {}: {note}", table.path().display())));
}

/// A spinner or a bar on standard error, hidden unless that is a terminal.
pub fn progress(template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the templates are valid");
    let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
    if !bar.is_hidden() {
        bar.enable_steady_tick(Duration::from_millis(120));
    }
    bar
}

/// A number to four significant digits.
pub fn digits(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-4..1e6).contains(&rounded.abs()) {
        rounded.to_string()
    } else {
        format!("{rounded:e}")
    }
}

/// A user's text, without characters that a terminal would act on.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

/// Rows of cells, with the first column set to the left and the others to the right.
pub fn aligned(rows: &[Vec<String>]) -> String {
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| cell.chars().count()).max()
    };
    let widths: Vec<usize> = (0..).map_while(width).map(|width| width.min(60)).collect();
    let cell = |(column, text): (usize, &String)| match (column, widths[column]) {
        (0, width) => format!("{:<width$}", printable(text)),
        (_, width) => format!("  {text:>width$}"),
    };
    rows.iter()
        .map(|row| {
            row.iter().enumerate().map(cell).collect::<String>().trim_end().to_string() + "\n"
        })
        .collect()
}

/// The names from a file, or x1, x2, … if it had none.
pub fn names_or_numbered(names: Option<&[String]>, prefix: char, count: usize) -> Vec<String> {
    names.map_or_else(
        || (1..=count).map(|number| format!("{prefix}{number}")).collect(),
        <[String]>::to_vec,
    )
}

/// Whether an output has the second of two extensions. Without one, it has the first.
pub fn is_second_format(path: &Path, [first, second]: [&str; 2]) -> Result<bool> {
    match path.extension() {
        Some(found) if found.eq_ignore_ascii_case(second) => Ok(true),
        Some(found) if !found.eq_ignore_ascii_case(first) => {
            misuse(format!("{} must end in .{first} or .{second}", path.display()))
        }
        _ => Ok(false),
    }
}

pub const MATRIX_FORMATS: [&str; 2] = ["csv", "npy"];

/// Starts a CSV or `.npy` file, by its extension, and fills it.
pub fn matrix_file(
    path: &Path,
    names: &[String],
    labels: Option<&Labels>,
    matrix: MatRef<'_, f64>,
) -> Result<OutputFile> {
    let is_npy = is_second_format(path, MATRIX_FORMATS)?;
    Ok(OutputFile::filled(path, |file| {
        if is_npy { write_npy(file, matrix) } else { write_csv(file, names, labels, matrix) }
    })?)
}
