//! Inputs, outputs and groups, read together.

use std::path::Path;

use crate::columns::Columns;
use crate::pairing::{Pairing, match_rows};
use crate::source::Source;
use crate::text::read_words;
use crate::{Fault, FileError, ReadOptions, Table};

/// Inputs and outputs with the same rows.
#[derive(Debug, Clone)]
pub struct Dataset {
    /// The inputs.
    pub x: Table,
    /// The outputs.
    pub y: Table,
}

/// The inputs or the outputs of a fitted model.
#[derive(Debug, Clone, Copy)]
pub struct Expected<'a> {
    /// Their names, if the model's data had any.
    pub names: Option<&'a [String]>,
    /// Their number.
    pub count: usize,
}

/// Where the outputs are.
#[derive(Debug, Clone, Copy)]
pub enum Outputs<'a> {
    /// In a file of their own.
    File(&'a Path, &'a ReadOptions, Pairing),
    /// In the file of the inputs.
    Columns(&'a [String]),
}

/// The file that a FILE|COLUMN argument names, if there is one.
pub fn side_file(argument: &str) -> Option<&Path> {
    Some(Path::new(argument)).filter(|path| path.exists() && !path.is_dir())
}

impl Dataset {
    /// Reads data to score a model on, with the model's columns in its order.
    ///
    /// # Errors
    /// As [`Dataset::from_files`], or if the columns are not the model's.
    pub fn for_model(
        x: (&Path, &ReadOptions),
        y: Outputs<'_>,
        ignored: &[String],
        inputs: Expected<'_>,
        outputs: Expected<'_>,
    ) -> Result<Self, FileError> {
        let data = match y {
            Outputs::File(path, options, pairing) => Self::from_files(x, (path, options), pairing),
            Outputs::Columns([]) => Self::from_file(x.0, outputs.names.unwrap_or_default(), x.1),
            Outputs::Columns(targets) => Self::from_file(x.0, targets, x.1),
        }?
        .without_columns(ignored)?;
        let matched = |table: Table, Expected { names, count }| match names.zip(table.names()) {
            Some((wanted, _)) => Ok(table.select_columns(&Columns::of(&table).find(wanted)?)),
            None if table.shape.1 == count => Ok(table),
            None => Err(Fault::ColumnCount { found: table.shape.1, expected: count }.at(x.0)),
        };
        Ok(Self { x: matched(data.x, inputs)?, y: matched(data.y, outputs)? })
    }

    /// Each row's key in a FILE|COLUMN argument. From an `.npz` it takes `array`.
    ///
    /// # Errors
    /// As [`Table::keys`].
    pub fn keys(&self, argument: &str, array: &str) -> Result<Vec<String>, FileError> {
        if self.y.groups.is_some() { &self.y } else { &self.x }.keys(argument, array)
    }

    /// Each row's number in a FILE|COLUMN argument. From an `.npz` it takes `array`.
    ///
    /// # Errors
    /// As [`Table::keys`], or if an entry is no number.
    pub fn numbers(&self, argument: &str, array: &str) -> Result<Vec<f64>, FileError> {
        let number = |(row, text): (usize, String)| {
            let (place, column) = (format!("row {}", row + 1), argument.into());
            text.parse().map_err(|_| Fault::Cell { place, column, text }.at(&self.x.path))
        };
        self.keys(argument, array)?.into_iter().enumerate().map(number).collect()
    }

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
            let note =
                format!("the column {heading:?} is in both files, and taken to label the rows");
            let [mut x, y] = [data.x, data.y].map(Table::labelled_by_first_column);
            x.notes.push(note);
            return Self { x, y }.paired(pairing);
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
        let columns = Columns::of(&table);
        let outputs = columns.find(&columns.rejoined(targets))?;
        let y = Table { notes: Vec::new(), ..table.select_columns(&outputs) };
        Ok(Self { x: table.without(&outputs, Fault::NoInputs)?, y })
    }

    /// Leaves out the columns with these names. An output goes only if no input has its name, or
    /// if it is not all numbers.
    ///
    /// # Errors
    /// If one is not found, or no input or no output is left.
    pub fn without_columns(self, names: &[String]) -> Result<Self, FileError> {
        let Self { x, y } = self;
        let (in_x, in_y) = (Columns::of(&x), Columns::of(&y));
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for name in in_y.rejoined(&in_x.rejoined(names)) {
            let (is_input, is_output) = (in_x.has(&name), in_y.has(&name));
            if is_output {
                let column = in_y.position(&name)?;
                outputs.extend((!is_input || y.bad_cells.contains_key(&column)).then_some(column));
            }
            if is_input || !(is_output || x.is_labelled_by(&name) || y.is_labelled_by(&name)) {
                inputs.push(name);
            }
        }
        let inputs = in_x.find(&inputs)?;
        Ok(Self {
            x: x.without(&inputs, Fault::NoInputs)?,
            y: y.without(&outputs, Fault::EveryOutputIgnored)?,
        })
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
        let order = match_rows(&x, labels, y.index.as_deref(), y.shape.0, pairing)
            .map_err(|fault| fault.at(&y.path))?;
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
        None,
        groups.len(),
        if labels.is_some() { pairing } else { Pairing::Position },
    );
    match order.map_err(|fault| fault.at(path))? {
        Some(rows) => Ok(rows.into_iter().map(|row| groups[row].clone()).collect()),
        None => Ok(groups),
    }
}
