//! The `twolayer` command, end to end.

mod advice;
mod baselines;
mod cases;
mod commands;
mod docs;
mod egen;
mod factors;
mod files;
mod messages;
mod model_file;
mod partial;
mod runs;
mod screening;
mod sparse;
mod studies;
mod theory_commands;
mod train;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use serde_json::Value;

/// A scratch folder in which commands run.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// With `x.csv`, `y.csv` and `x_new.csv`: 40 rows, 6 inputs and 3 outputs.
    fn with_data() -> Self {
        let folder = Self::new();
        folder.ok("simulate --out . --samples 40 --features 6 --outputs 3");
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn copy_from(&self, source: &Path) {
        for entry in fs::read_dir(source).unwrap().map(Result::unwrap) {
            fs::write(self.0.path().join(entry.file_name()), fs::read(entry.path()).unwrap())
                .unwrap();
        }
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_twolayer"));
        command.current_dir(self.0.path()).args(arguments.split_whitespace());
        command
    }

    fn run(&self, arguments: &str) -> Output {
        self.command(arguments).output().unwrap()
    }

    /// The standard output of a command that must succeed.
    fn ok(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert!(
            output.status.success(),
            "{arguments}: {}",
            String::from_utf8_lossy(&output.stderr)
        );
        String::from_utf8(output.stdout).unwrap()
    }

    /// The message of a command that must fail on its input.
    fn refused(&self, arguments: &str) -> String {
        let output = self.run(arguments);
        assert_eq!(output.status.code(), Some(1), "{arguments}");
        String::from_utf8(output.stderr).unwrap()
    }

    fn json(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("{arguments} --json"))).unwrap()
    }
}

/// The cells of a CSV without labels, row by row under its header, with NaN for an empty one.
fn cells(csv: &str) -> Vec<Vec<f64>> {
    let row = |line: &str| line.split(',').map(|cell| cell.parse().unwrap_or(f64::NAN)).collect();
    csv.lines().skip(1).map(row).collect()
}

/// A CSV with each cell under its header rewritten, given its row, its column and its text.
fn edited(csv: &str, edit: impl Fn(usize, usize, &str) -> String) -> String {
    let (header, rows) = csv.split_once('\n').unwrap();
    let row = |(i, line): (usize, &str)| {
        Vec::from_iter(line.split(',').enumerate().map(|(j, cell)| edit(i, j, cell))).join(",")
            + "\n"
    };
    format!("{header}\n{}", String::from_iter(rows.lines().enumerate().map(row)))
}

/// A CSV with some cells emptied.
fn with_gaps(csv: &str, is_gap: impl Fn(usize, usize) -> bool) -> String {
    edited(csv, |i, j, cell| if is_gap(i, j) { String::new() } else { cell.into() })
}

fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures").join(name)
}

/// The numbers under a CSV header, row by row, without any labels.
fn numbers(csv: &str) -> Vec<f64> {
    csv.lines()
        .skip(1)
        .flat_map(|line| line.split(','))
        .filter_map(|cell| cell.parse().ok())
        .collect()
}

/// The largest difference, relative to the largest expected value.
fn distance(found: &[f64], expected: &[f64]) -> f64 {
    assert_eq!(found.len(), expected.len());
    let largest = |values: &mut dyn Iterator<Item = f64>| {
        values.map(f64::abs).fold(f64::MIN_POSITIVE, f64::max)
    };
    largest(&mut found.iter().zip(expected).map(|(a, b)| a - b))
        / largest(&mut expected.iter().copied())
}
