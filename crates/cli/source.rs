//! The files that a command reads, and the options that say how.

use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::builder::{BoolishValueParser, PossibleValuesParser, TypedValueParser};
use clap::{Args, ValueEnum};
use twolayer::Model;
use twolayer::files::{
    Dataset, DecimalMark, Encoding, Expected, Fault, FileError, Outputs, Pairing, ReadOptions,
    Table, is_standard_stream, side_file,
};

use super::output::say_notes;
use super::saved;
use super::usage::misuse;

/// Inputs and outputs, in two files or in one.
#[derive(Args)]
pub struct Source {
    /// The inputs, one row per sample: CSV, TSV, .gz, .xlsx, Parquet, .npy, sparse .npz, .mtx, or - for standard input. Or one .npz that holds X and Y, or a table with --targets
    x: PathBuf,
    /// The outputs
    #[arg(conflicts_with = "targets")]
    y: Option<PathBuf>,
    /// The columns of the table to predict, as names, ranges (a:f) and patterns (gene_*); the others are the inputs
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    targets: Vec<String>,
    /// Columns to use, though they seem to identify the rows or to copy an output, or are stored as text
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    keep: Vec<String>,
    /// Pair the rows by label, and keep the samples that both files have
    #[arg(long, value_name = "HOW", requires = "y", ignore_case = true)]
    join: Option<Join>,
    #[command(flatten)]
    reading: Reading,
}

#[derive(Clone, Copy, ValueEnum)]
enum PairBy {
    Label,
    Position,
}

#[derive(Clone, Copy, ValueEnum)]
enum Join {
    Inner,
}

impl Source {
    /// The files of X and Y.
    pub fn paths(&self) -> Vec<&Path> {
        [Some(self.x.as_path()), self.y.as_deref()].into_iter().flatten().collect()
    }

    /// Reads the data and prints its notes. `side` holds the FILE|COLUMN arguments that will be
    /// asked of it.
    pub fn read(
        &self,
        side: &[&str],
        categorical: &[String],
        covariates: &[String],
    ) -> Result<Dataset> {
        let [mut x_options, y_options] = self.options(side, categorical)?;
        x_options.inputs = covariates.to_vec();
        let data = match &self.y {
            Some(y) => Dataset::from_files((&self.x, &x_options), (y, &y_options), self.pairing()?),
            None => Dataset::from_file(&self.x, &self.targets, &x_options),
        };
        self.finish(
            data.map_err(|error| explained(error, &self.x, self.y.is_some()))?
                .without_columns(&self.reading.ignore)?,
        )
    }

    /// As [`Source::read`], with the columns of a fitted model in its order.
    pub fn read_for_model(&self, model: &Model, side: &[&str]) -> Result<Dataset> {
        let [mut x_options, y_options] = self.options(side, &saved::categorical(model))?;
        x_options.known_levels = model.features.categories().to_vec();
        let y = match &self.y {
            Some(y) => Outputs::File(y, &y_options, self.pairing()?),
            None => Outputs::Columns(&self.targets),
        };
        let [inputs, outputs] = saved::expected(model);
        let ignored = &self.reading.ignore;
        let data = Dataset::for_model((&self.x, &x_options), y, ignored, inputs, outputs);
        self.finish(data.map_err(|error| explained(error, &self.x, self.y.is_some()))?)
    }

    /// Reads further rows of the data from two more files, with the same options.
    pub fn read_more(&self, [x, y]: [&Path; 2], data: &Dataset) -> Result<Dataset> {
        let [x_options, y_options] = (self.options(&[], &[])?)
            .map(|options| ReadOptions { aside: self.reading.ignore.clone(), ..options });
        let inputs = Expected { names: data.x.names(), count: data.x.values()?.ncols() };
        let outputs = Expected { names: data.y.names(), count: data.y.values()?.ncols() };
        let y = Outputs::File(y, &y_options, self.pairing()?);
        let more = Dataset::for_model((x, &x_options), y, &[], inputs, outputs);
        // An option that was added to read these files would change how the data are read too.
        self.finish(more.map_err(|error| match error.fault {
            Fault::LabelMismatch { .. } => error,
            _ => error.without_options(),
        })?)
    }

    /// Prints the notes. Even beside one table, a file of groups or weights is paired as asked.
    fn finish(&self, Dataset { x, y }: Dataset) -> Result<Dataset> {
        [&x, &y].into_iter().for_each(say_notes);
        Ok(Dataset { x: x.with_pairing(self.pairing()?), y })
    }

    fn options(&self, side: &[&str], categorical: &[String]) -> Result<[ReadOptions; 2]> {
        check_standard_input(&self.paths(), side)?;
        if self.y.is_none() && self.reading.transpose == Some(Transposed::Y) {
            return misuse("--transpose y needs a second file; for one table, use --transpose x");
        }
        let x = self.reading.options(Part::X, side, categorical);
        let y = self.reading.options(Part::Y, side, &[]);
        Ok([x, y].map(|options| ReadOptions { keep: self.keep.clone(), ..options }))
    }

    fn pairing(&self) -> Result<Pairing> {
        match (self.join, self.reading.pairing()) {
            (Some(_), Pairing::Position) => {
                misuse("--join pairs rows by label, so it does not go with --pair-by position")
            }
            (Some(Join::Inner), _) => Ok(Pairing::Inner),
            (None, pairing) => Ok(pairing),
        }
    }
}

/// Beside a second file, the advice to skip a line would cost that file a sample.
fn explained(error: FileError, x: &Path, has_second_file: bool) -> anyhow::Error {
    match error.fault {
        Fault::TwoHeaders(_, line)
        | Fault::OddRow { line }
        | Fault::AmbiguousRemark { line, .. }
            if has_second_file =>
        {
            let file = if error.path == x { 'x' } else { 'y' };
            anyhow!("{error}. For this file alone, write --skip-rows {file}:{line}")
        }
        _ => error.into(),
    }
}

fn check_standard_input(paths: &[&Path], side: &[&str]) -> Result<()> {
    let all = paths.iter().copied().chain(side.iter().map(Path::new));
    match all.filter(|path| is_standard_stream(path)).count() {
        0 | 1 => Ok(()),
        _ => misuse("only one file can be -, since standard input can be read only once"),
    }
}

#[derive(Args)]
#[command(next_help_heading = "Reading tables (worked out from each file unless given)")]
pub struct Reading {
    /// Columns to leave out
    #[arg(long, value_name = "COLS", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Cells with this value are missing, such as -9 or n.d.; several are joined by commas
    #[arg(long, value_name = "CODE", value_delimiter = ',', allow_hyphen_values = true)]
    missing: Vec<String>,
    /// How to pair the rows of two files [default: in order, if any labels agree]
    #[arg(long, value_name = "HOW", ignore_case = true)]
    pair_by: Option<PairBy>,
    /// The character between cells, or "tab" or "space"
    #[arg(long, value_name = "CHAR", value_parser = delimiter)]
    delimiter: Option<u8>,
    /// The decimal mark
    #[arg(long, value_name = "MARK", value_parser = PossibleValuesParser::new([".", ","]).map(|mark| mark == ","))]
    decimal: Option<bool>,
    /// The encoding of text, such as windows-1250 or macintosh; "macintosh,utf-8" speaks of X and Y in turn
    #[arg(long, value_name = "LABEL", value_parser = encoding, value_delimiter = ',')]
    encoding: Vec<&'static Encoding>,
    /// Whether the table has one line of header, or none; likewise
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), value_delimiter = ',', hide_possible_values = true)]
    header: Vec<bool>,
    /// Whether the first column labels the rows; likewise
    #[arg(long, value_name = "yes|no", value_parser = BoolishValueParser::new(), value_delimiter = ',', hide_possible_values = true)]
    labels: Vec<bool>,
    /// Pass over so many lines at the top; likewise
    #[arg(long, value_name = "LINES", value_delimiter = ',')]
    skip: Vec<usize>,
    /// Pass over these lines, counted from 1, such as 1,3-4; x:2 or y:2 speaks of one file
    #[arg(long, value_name = "LINES", value_parser = lines, value_delimiter = ',')]
    skip_rows: Vec<Lines>,
    /// The files whose samples are columns
    #[arg(long, value_name = "FILES", ignore_case = true)]
    transpose: Option<Transposed>,
    /// The sheet of a workbook; given twice, of X and Y in turn
    #[arg(long, value_name = "NAME")]
    sheet: Vec<String>,
}

#[derive(Clone, Copy, PartialEq)]
enum Part {
    X,
    Y,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Transposed {
    X,
    Y,
    Both,
}

#[derive(Clone)]
struct Lines {
    only_of: Option<Part>,
    numbers: RangeInclusive<u64>,
}

impl Reading {
    /// Reads the inputs of a fitted model, and any file of the outputs that are known of their
    /// rows, and prints their notes. `side` is as in [`Source::read`].
    pub fn read_new_rows(
        &self,
        path: &Path,
        known: Option<&Path>,
        model: &Model,
        side: &[&str],
    ) -> Result<(Table, Option<Table>)> {
        let other = known.filter(|&known| known != path);
        check_standard_input(&Vec::from_iter([path].into_iter().chain(other)), side)?;
        let mut options = self.options(Part::X, side, &saved::categorical(model));
        options.known_levels = model.features.categories().to_vec();
        options.aside.extend(self.ignore.iter().cloned());
        let [inputs, outputs] = saved::expected(model);
        let (table, known) = match known {
            Some(known) => {
                let for_known =
                    ReadOptions { aside: self.ignore.clone(), ..self.options(Part::Y, &[], &[]) };
                let Dataset { x, y } = Dataset::with_known(
                    (path, &options),
                    (known, &for_known),
                    self.pairing(),
                    inputs,
                    outputs,
                )
                .map_err(|error| explained(error, path, other.is_some()))?;
                (x, Some(y))
            }
            None => (Table::read_inputs(path, inputs.names, inputs.count, &options)?, None),
        };
        [&table].into_iter().chain(&known).for_each(say_notes);
        Ok((table.with_pairing(self.pairing()), known))
    }

    fn pairing(&self) -> Pairing {
        match self.pair_by {
            Some(PairBy::Label) => Pairing::Label,
            Some(PairBy::Position) => Pairing::Position,
            None => Pairing::Checked,
        }
    }

    fn options(&self, part: Part, side: &[&str], categorical: &[String]) -> ReadOptions {
        fn of_part<T: Clone>(values: &[T], part: Part) -> Option<T> {
            values.get(part as usize).or(values.first()).cloned()
        }
        let skipped = self.skip_rows.iter().filter(|lines| lines.only_of.unwrap_or(part) == part);
        let columns = side.iter().filter(|argument| side_file(argument).is_none());
        ReadOptions {
            delimiter: self.delimiter,
            decimal: self
                .decimal
                .map(|comma| if comma { DecimalMark::Comma } else { DecimalMark::Point }),
            encoding: of_part(&self.encoding, part),
            header: of_part(&self.header, part),
            labels: of_part(&self.labels, part),
            skip: of_part(&self.skip, part).unwrap_or(0),
            skip_rows: skipped.map(|lines| lines.numbers.clone()).collect(),
            transpose: matches!(
                (self.transpose, part),
                (Some(Transposed::Both), _)
                    | (Some(Transposed::X), Part::X)
                    | (Some(Transposed::Y), Part::Y)
            ),
            sheet: of_part(&self.sheet, part),
            aside: columns.map(|column| column.to_string()).collect(),
            categorical: categorical.to_vec(),
            annotations: self.ignore.clone(),
            missing: self.missing.clone(),
            ..ReadOptions::default()
        }
    }
}

fn delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | b"\\t" => Ok(b'\t'),
        b"space" => Ok(b' '),
        &[byte] if !matches!(byte, b'"' | b'\n' | b'\r') => Ok(byte),
        _ => Err("give one ASCII character other than a quote, or \"tab\" or \"space\""),
    }
}

fn encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("give a label such as utf-8, utf-16le, windows-1250, macintosh or shift_jis")
}

fn lines(text: &str) -> Result<Lines, &'static str> {
    let (only_of, numbers) = match text.trim().split_at_checked(2) {
        Some(("x:" | "X:", numbers)) => (Some(Part::X), numbers),
        Some(("y:" | "Y:", numbers)) => (Some(Part::Y), numbers),
        _ => (None, text),
    };
    let (first, last) = numbers.split_once(['-', ':']).unwrap_or((numbers, numbers));
    match (first.trim().parse(), last.trim().parse()) {
        (Ok(first @ 1..), Ok(last)) if first <= last => {
            Ok(Lines { only_of, numbers: first..=last })
        }
        _ => Err("give lines counted from 1, such as 2 or 1,3-4"),
    }
}
