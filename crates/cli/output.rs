//! What goes to the terminal, and to files.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use twolayer::faer::MatRef;
use twolayer::files::{Labels, OutputFile, is_standard_stream, write_csv, write_npy};
use twolayer::{Progress, Table};

use super::usage::misuse;

pub const MATRIX_FORMATS: [&str; 2] = ["csv", "npy"];
pub const REPORT_FORMATS: [&str; 2] = ["html", "htm"];

/// Writes a result to standard output.
pub fn print(text: &str) -> Result<()> {
    Ok(writeln!(io::stdout().lock(), "{}", text.trim_end())?)
}

/// The same, unless one of these files has gone there: then to standard error.
pub fn print_beside(files: &[Option<&PathBuf>], text: &str) -> Result<()> {
    let is_stdout = |path: &&PathBuf| {
        is_standard_stream(path)
            || ["/dev/stdout", "/dev/fd/1"].iter().any(|name| *path == Path::new(name))
    };
    if files.iter().flatten().any(is_stdout) {
        say(text.trim_end());
        return Ok(());
    }
    print(text)
}

/// Writes a message to standard error, if anyone is listening.
pub fn say(message: &str) {
    writeln!(io::stderr(), "{message}").ok();
}

pub fn say_notes(table: &Table) {
    table.notes().iter().for_each(|note| say(&format!("note: {}: {note}", table.path().display())));
}

/// Lines under headings of ten columns.
pub fn headed(sections: impl IntoIterator<Item = (&'static str, Vec<String>)>) -> String {
    let lines = sections.into_iter().flat_map(|(heading, lines)| {
        lines
            .into_iter()
            .enumerate()
            .map(move |(k, line)| format!("{:<10}{line}\n", if k == 0 { heading } else { "" }))
    });
    lines.collect()
}

/// The command as it was typed, near enough to run again.
pub fn command_line(words: &[std::ffi::OsString]) -> String {
    let is_plain = |c: char| c.is_alphanumeric() || "-_./,:=+".contains(c);
    let quoted = |word: String| match !word.is_empty() && word.chars().all(is_plain) {
        true => word,
        false => format!("'{}'", word.replace('\'', r"'\''")),
    };
    let words = words.iter().skip(1).map(|word| quoted(word.to_string_lossy().into()));
    ["twolayer".into()].into_iter().chain(words).collect::<Vec<_>>().join(" ")
}

/// Progress on standard error, hidden unless that is a terminal.
pub struct Spinner(ProgressBar);

impl Spinner {
    pub fn new() -> Self {
        let style = ProgressStyle::with_template("{spinner} {msg}, {elapsed}")
            .expect("the template is valid");
        let bar = ProgressBar::no_length().with_style(style).with_finish(ProgressFinish::AndClear);
        if !bar.is_hidden() {
            bar.enable_steady_tick(Duration::from_millis(120));
        }
        Self(bar)
    }

    pub fn show(&self, message: impl FnOnce() -> String) {
        if !self.0.is_hidden() {
            self.0.set_message(message());
        }
    }

    pub fn monitor(&self) -> impl Fn(Progress) -> ControlFlow<()> + Sync {
        |progress| {
            self.show(|| progress.to_string());
            ControlFlow::Continue(())
        }
    }
}

/// The names from a file, or x1, x2, … if it had none.
pub fn names_or_numbered(names: Option<&[String]>, prefix: char, count: usize) -> Vec<String> {
    names.map_or_else(
        || (1..=count).map(|number| format!("{prefix}{number}")).collect(),
        <[String]>::to_vec,
    )
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension().is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

/// A file that may be asked for, and the extensions that it may have.
pub type Wanted<'a> = (Option<&'a Path>, &'a [&'a str]);

/// Checks, before any work, that each output has one of its extensions or none, and can be written
/// without loss.
pub fn check_outputs(outputs: &[Wanted<'_>], inputs: &[&Path]) -> Result<()> {
    let mut earlier = Vec::new();
    for (path, formats) in outputs.iter().filter_map(|(path, formats)| Some(((*path)?, formats))) {
        if path.extension().is_some()
            && !formats.is_empty()
            && !formats.iter().any(|format| has_extension(path, format))
        {
            return misuse(format!("{} must end in .{}", path.display(), formats.join(" or .")));
        }
        OutputFile::check(path, inputs)?;
        let folder =
            path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let place = path.canonicalize().or_else(|_| {
            folder.canonicalize().map(|folder| folder.join(path.file_name().unwrap_or_default()))
        });
        let place = place.unwrap_or_else(|_| path.into());
        if earlier.contains(&place) && place != Path::new("/dev/null") {
            return misuse(format!(
                "{} is named for two outputs, and one would be lost",
                path.display()
            ));
        }
        earlier.push(place);
    }
    Ok(())
}

/// Starts a CSV or `.npy` file, by its extension, and fills it.
pub fn matrix_file(
    path: &Path,
    names: &[String],
    labels: Option<&Labels>,
    matrix: MatRef<'_, f64>,
) -> Result<OutputFile> {
    Ok(OutputFile::filled(path, |file| match has_extension(path, "npy") {
        true => write_npy(file, matrix),
        false => write_csv(file, names, labels, matrix),
    })?)
}

pub fn text_file(path: &Path, text: &str) -> Result<OutputFile> {
    Ok(OutputFile::filled(path, |file| file.write_all(text.as_bytes()))?)
}

/// The labels by which messages name a table's rows.
pub fn row_labels(table: &twolayer::Table) -> Option<&[String]> {
    table.labels().map(|labels| labels.values.as_slice())
}

/// Prints each note on standard error.
pub fn say_each_note(notes: &[String]) {
    notes.iter().for_each(|note| say(&format!("note: {note}")));
}
