//! Pairing the rows of inputs, outputs and groups.

use std::collections::HashMap;
use std::path::Path;

use crate::source::Source;
use crate::text::read_words;
use crate::{Fault, FileError, ReadOptions, Table};

/// How the rows of two files are paired.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pairing {
    /// In order, after checking that any labels and empty rows agree.
    #[default]
    Checked,
    /// In order, whatever their labels.
    Position,
    /// By their labels.
    Label,
}

/// Inputs and outputs with the same rows.
#[derive(Debug, Clone)]
pub struct Dataset {
    /// The inputs.
    pub x: Table,
    /// The outputs.
    pub y: Table,
}

impl Dataset {
    /// Reads two files. Where one is ambiguous, the other's row count or dialect may settle it.
    ///
    /// # Errors
    /// As [`Table::read`], or if the rows do not pair up.
    pub fn from_files(
        x: (&Path, &ReadOptions),
        y: (&Path, &ReadOptions),
        pairing: Pairing,
    ) -> Result<Self, FileError> {
        let data = Self::of_equal_length(x, y)?;
        let undecided = x.1.labels.or(y.1.labels).is_none();
        // Distinct whole numbers under one heading in both files are the samples' numbers.
        if let Some(heading) = data
            .x
            .numbered_by()
            .filter(|&heading| undecided && data.y.numbered_by() == Some(heading))
        {
            let [x_options, y_options] =
                [x.1, y.1].map(|options| ReadOptions { labels: Some(true), ..options.clone() });
            let mut data = Self::of_equal_length((x.0, &x_options), (y.0, &y_options))?;
            data.x.notes.push(format!(
                "the column {heading:?} is in both files, and taken to label the rows"
            ));
            return data.paired(pairing);
        }
        data.paired(pairing)
    }

    /// If either file may be read in two ways, the one pair of readings whose rows agree in number.
    fn of_equal_length(
        x: (&Path, &ReadOptions),
        y: (&Path, &ReadOptions),
    ) -> Result<Self, FileError> {
        let (mut inputs, x_doubt) = Source::readings_of(x.0, "X", x.1)?;
        let (mut outputs, y_doubt) =
            match (Source::readings_of(y.0, "Y", y.1), inputs.first().and_then(|x| x.dialect)) {
                (
                    Err(FileError {
                        fault: Fault::AmbiguousDelimiter { .. } | Fault::AmbiguousDecimal { .. },
                        ..
                    }),
                    Some(dialect),
                ) => Source::readings_of(
                    y.0,
                    "Y",
                    &ReadOptions { decimal: Some(dialect.decimal), ..y.1.clone() },
                )?,
                (readings, _) => readings?,
            };
        let Some(doubt) = x_doubt.or(y_doubt) else {
            return Ok(Self { x: inputs.swap_remove(0), y: outputs.swap_remove(0) });
        };
        // pandas' header 0, 1, … passes for data above counts, but not when the other file has it too.
        for (tables, (path, options)) in [(&mut inputs, x), (&mut outputs, y)] {
            if options.header.is_none()
                && matches!(&tables[..], [only] if only.starts_with_any(&["0".into()]))
            {
                let headed =
                    Table::read(path, &ReadOptions { header: Some(true), ..options.clone() });
                tables.extend(headed.ok().filter(|headed| {
                    headed.names.iter().flatten().zip(0..).all(|(name, i)| *name == i.to_string())
                }));
            }
        }
        let mut pairs = Vec::new();
        for x in inputs {
            if let Some(index) = outputs.iter().position(|y| y.shape.0 == x.shape.0) {
                pairs.push(Self { x, y: outputs.swap_remove(index) });
            }
        }
        pairs.pop().filter(|_| pairs.is_empty()).ok_or(doubt)
    }

    /// Reads one file: an `.npz` that holds `X` and `Y` if there are no targets, and otherwise a
    /// table in which the targets are the outputs and all other columns the inputs.
    ///
    /// # Errors
    /// As [`Table::read`], or if a target is not found or no input is left.
    pub fn from_file(
        path: &Path,
        targets: &[String],
        options: &ReadOptions,
    ) -> Result<Self, FileError> {
        if targets.is_empty() {
            let mut source = Source::open(path)?;
            return Self { x: source.member("X")?, y: source.member("Y")? }
                .paired(Pairing::Checked);
        }
        let table = Table::read(
            path,
            &ReadOptions { header: options.header.or(Some(true)), ..options.clone() },
        )?;
        let y = Table { notes: Vec::new(), ..table.select_columns(&table.find(targets)?) };
        Self { x: table, y }.without_inputs(targets)
    }

    /// Leaves out the inputs with these names.
    ///
    /// # Errors
    /// If one is not found, or no input is left.
    pub fn without_inputs(self, names: &[String]) -> Result<Self, FileError> {
        let mut is_kept = vec![true; self.x.shape.1];
        self.x.find(names)?.into_iter().for_each(|column| is_kept[column] = false);
        let kept: Vec<usize> = (0..is_kept.len()).filter(|&column| is_kept[column]).collect();
        match kept.len() {
            0 => Err(Fault::NoInputs.at(&self.x.path)),
            all if all == is_kept.len() => Ok(self),
            _ => Ok(Self { x: self.x.select_columns(&kept), ..self }),
        }
    }

    /// Each row's entry in [`ReadOptions::group_column`], given that name.
    ///
    /// # Errors
    /// If neither table has the column.
    pub fn groups(&self, column: &str) -> Result<&[String], FileError> {
        let groups = self.x.groups.as_deref().or(self.y.groups.as_deref());
        groups.ok_or_else(|| self.x.no_column(column).at(&self.x.path))
    }

    fn paired(self, pairing: Pairing) -> Result<Self, FileError> {
        let Self { x, y } = self;
        let labels = y.labels().map(|labels| labels.values.as_slice());
        let order =
            match_rows(&x, labels, y.shape.0, pairing).map_err(|fault| fault.at(&y.path))?;
        let unlabelled = pairing == Pairing::Checked && (x.labels.is_none() || y.labels.is_none());
        if unlabelled && !x.gaps.is_empty() && !y.gaps.is_empty() && x.gaps != y.gaps {
            return Err(Fault::GapMismatch(x.path).at(&y.path));
        }
        Ok(Self { x, y: order.map(|rows| y.select_rows(&rows)).unwrap_or(y) })
    }
}

/// Reads the group of each row of `x` from a file of its own: an array, or one column of text with
/// or without a header and row labels.
///
/// # Errors
/// If the file is unreadable, a group is missing, or the rows do not pair up.
pub fn read_groups(path: &Path, x: &Table, pairing: Pairing) -> Result<Vec<String>, FileError> {
    let mut source = Source::open(path)?;
    let (labels, groups) = match source.text() {
        Some(text) => read_words(text, x.shape.0).map_err(|fault| fault.at(path))?,
        None => {
            let table = source.read("groups", &ReadOptions::default())?;
            if table.shape.1 != 1 {
                return Err(Fault::ColumnCount { found: table.shape.1, expected: 1 }.at(path));
            }
            (None, table.values()?.col(0).iter().map(f64::to_string).collect())
        }
    };
    let order = match_rows(
        x,
        labels.as_deref(),
        groups.len(),
        if labels.is_some() { pairing } else { Pairing::Position },
    );
    match order.map_err(|fault| fault.at(path))? {
        Some(rows) => Ok(rows.into_iter().map(|row| groups[row].clone()).collect()),
        None => Ok(groups),
    }
}

/// The other file's row for each row of `x`, or nothing if they are already in order.
fn match_rows(
    x: &Table,
    labels: Option<&[String]>,
    rows: usize,
    pairing: Pairing,
) -> Result<Option<Vec<usize>>, Fault> {
    let (expected, other) = (x.shape.0, x.path.clone());
    if rows != expected {
        let hint = match rows.abs_diff(expected) {
            _ if x.shape.1 == rows => "samples must be rows, so one file may need transposing",
            1 => {
                "both need one row per sample. If a header was taken for data, or data for one, use --header"
            }
            _ => "both need one row per sample",
        };
        return Err(Fault::RowCount { found: rows, expected, other, hint });
    }
    match (pairing, x.labels().map(|labels| &labels.values).zip(labels)) {
        (Pairing::Label, None) => {
            Err(Fault::Unpairable("both files need a leading column of labels".into()))
        }
        (Pairing::Label, Some((wanted, labels))) => {
            let mut unused = HashMap::new();
            if let Some((_, label)) =
                labels.iter().enumerate().find(|&(row, label)| unused.insert(label, row).is_some())
            {
                return Err(Fault::Unpairable(format!("{label:?} labels several rows")));
            }
            let row = |label| {
                unused
                    .remove(label)
                    .ok_or_else(|| Fault::Unpairable(format!("no row is left for {label:?}")))
            };
            wanted.iter().map(row).collect::<Result<_, _>>().map(Some)
        }
        (Pairing::Checked, Some((wanted, labels))) => {
            match (0..rows).find(|&row| wanted[row] != labels[row]) {
                Some(row) => Err(Fault::LabelMismatch {
                    row: row + 1,
                    found: labels[row].clone(),
                    expected: wanted[row].clone(),
                    other,
                }),
                None => Ok(None),
            }
        }
        _ => Ok(None),
    }
}
