//! Inputs and outputs, read together.

use std::path::Path;

use crate::cell::{is_missing, is_number};
use crate::columns::{Columns, select_columns};
use crate::copies::copied_outputs;
use crate::document::Document;
use crate::error::{Fault, FileError, within};
use crate::identifiers::start_with_one_key;
use crate::join::pair_rows;
use crate::means::check_means;
use crate::options::ReadOptions;
use crate::pairing::Pairing;
use crate::roles::{Expected, Purpose};
use crate::table::{Doubt, Table};

/// Inputs and outputs with the same rows.
#[derive(Debug, Clone)]
pub struct Dataset {
    /// The inputs.
    pub x: Table,
    /// The outputs.
    pub y: Table,
}

/// Where the outputs are.
#[derive(Debug, Clone, Copy)]
pub enum Outputs<'a> {
    /// In a file of their own.
    File(&'a Path, &'a ReadOptions, Pairing),
    /// In the file of the inputs: in this list of columns or, if it is empty, under the model's
    /// names or in the array `Y`.
    Columns(&'a [String]),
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
        Ok(Self::of_two(x, y, pairing, [None; 2])?.checked_for_means()?.doubting_copies())
    }

    /// Reads one file: an `.npz` that holds `X` and `Y` if there are no targets, and otherwise a
    /// table in which the targets are the outputs and all other columns the inputs. The targets
    /// are a list, as in [`select_columns`].
    ///
    /// # Errors
    /// As [`Table::read`], or if a target is not found or no input is left.
    pub fn from_file(
        path: &Path,
        targets: &[String],
        options: &ReadOptions,
    ) -> Result<Self, FileError> {
        Ok(Self::of_one(&Document::open(path)?, targets, options, None)?
            .checked_for_means()?
            .doubting_copies())
    }

    /// Reads data to score a model on. Inputs and outputs are matched to the model's as in
    /// [`Table::read_inputs`], once the `ignored` columns are left out.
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
            Outputs::File(path, options, pairing) => {
                Self::of_two(x, (path, options), pairing, [Some(inputs), Some(outputs)])?
            }
            Outputs::Columns(targets) => {
                let document = Document::open(x.0)?;
                let named = outputs.names.filter(|_| targets.is_empty() && !document.is_archive());
                Self::of_one(&document, named.unwrap_or(targets), x.1, Some(inputs))?
            }
        };
        let Self { x, y } = data.checked_for_means()?.without_columns(ignored)?;
        Ok(Self { x: x.matched(inputs)?, y: y.matched(outputs)? })
    }

    /// Leaves out a list of columns, as in [`select_columns`]. An output goes only if no input has
    /// its name, or if it holds words or identifies the rows. Labels and columns that are set aside may be named too.
    ///
    /// # Errors
    /// If an entry matches nothing, or no input or no output is left.
    pub fn without_columns(mut self, names: &[String]) -> Result<Self, FileError> {
        if names.is_empty() {
            return Ok(self);
        }
        let Self { x, y } = &mut self;
        let (x_names, y_names) = (x.column_names(), y.column_names());
        let gone = |table: &Table| {
            let headings = table.identifiers.iter().map(|labels| &labels.heading);
            headings
                .chain(table.aside.names.iter().flatten())
                .chain(&table.grid.left_out)
                .cloned()
                .collect::<Vec<_>>()
        };
        let all = [&x_names[..], &y_names, &gone(x), &gone(y)].concat();
        let [in_x, in_y, in_any] = [&x_names[..], &y_names, &all].map(Columns::of);
        let holds_words =
            |k: usize| y.grid.spellings(k).iter().any(|text| !is_missing(text) && !is_number(text));
        let identifies = |k: usize| {
            let is_doubted = y.doubts.contains_key(&y.grid.places[k]);
            y.grid.shape.1 > 1 && (is_doubted || (k == 0 && start_with_one_key(&x.grid, &y.grid)))
        };
        let (mut inputs, mut outputs) = (Vec::new(), Vec::new());
        for entry in in_any.entries(names) {
            let (own, theirs) = (in_x.matching(&entry), in_y.matching(&entry));
            if own.is_empty() && theirs.is_empty() {
                // In one table, a range may start at its labels.
                match select_columns(
                    &[&gone(x), &x_names[..]].concat(),
                    std::slice::from_ref(&entry),
                ) {
                    Ok(found) => {
                        inputs.extend(found.iter().filter_map(|j| j.checked_sub(gone(x).len())))
                    }
                    Err(_) if !Columns::of(&gone(y)).matching(&entry).is_empty() => {}
                    Err(_) => return Err(in_x.missing(&entry).at(&x.path)),
                }
            }
            // A pattern for inputs is not meant for the outputs that it happens to fit.
            let is_meant = |&k: &usize| {
                own.is_empty() || holds_words(k) || y.grid.declared(k).is_some() || identifies(k)
            };
            outputs.extend(theirs.into_iter().filter(is_meant));
            inputs.extend(own);
        }
        x.remove(&inputs, Fault::NoInputs).map_err(|fault| fault.at(&x.path))?;
        y.remove(&outputs, Fault::EveryOutputIgnored).map_err(|fault| fault.at(&y.path))?;
        // An input may have been the copy of an output that is gone.
        x.doubts.retain(|_, doubt| matches!(doubt, Doubt::Identifier));
        Ok(self.doubting_copies())
    }

    /// [`Table::keys`] for the dataset's rows, with a column taken from either table. A file without
    /// labels has the rows of X's file, before any join.
    ///
    /// # Errors
    /// As [`Table::keys`].
    pub fn keys(&self, argument: &str, array: &str) -> Result<Vec<String>, FileError> {
        self.holder(argument).keys(argument, array)
    }

    /// Likewise [`Table::numbers`].
    ///
    /// # Errors
    /// As [`Table::numbers`].
    pub fn numbers(&self, argument: &str, array: &str) -> Result<Vec<f64>, FileError> {
        self.holder(argument).numbers(argument, array)
    }

    /// Each row's key in a column that is set aside, even if a file has that name too.
    ///
    /// # Errors
    /// If neither table has the column, or a key is missing.
    pub fn groups(&self, column: &str) -> Result<Vec<String>, FileError> {
        self.holder(column).column_keys(column)
    }

    fn holder(&self, column: &str) -> &Table {
        if self.y.has_aside(column) && !self.x.has_aside(column) { &self.y } else { &self.x }
    }

    fn of_one(
        document: &Document,
        targets: &[String],
        options: &ReadOptions,
        model: Option<Expected<'_>>,
    ) -> Result<Self, FileError> {
        let (path, purpose) = (&document.path, Purpose { is_outputs: false, targets, model });
        if targets.is_empty() {
            let for_y = options.for_outputs();
            let x = Table::new(path, document.member("X", options)?, options, purpose)?;
            let purpose = Purpose { is_outputs: true, ..Purpose::default() };
            let turned = document.member("Y", options)?;
            // An archive has one option for both arrays, so Y is turned only if that makes it fit.
            let fits = turned.shape.0 == x.grid.shape.0 || !options.transpose;
            let unturned = ReadOptions { transpose: false, ..options.clone() };
            let y = if fits { turned } else { document.member("Y", &unturned)? };
            return Self { x, y: Table::new(path, y, &for_y, purpose)? }.paired(Pairing::Checked);
        }
        let mut x = Table::of(document, "X", options, purpose)?;
        let y = within(path, || {
            let names = x.column_names();
            let outputs = select_columns(&names, targets)?;
            let columns = Columns::of(&names);
            let is_named = |name: &&String| targets.len() < outputs.len() && targets.contains(name);
            if let Some(name) = outputs
                .iter()
                .map(|&j| &names[j])
                .filter(|name| columns.named(name).len() > 1)
                .find(is_named)
            {
                return Err(Fault::DuplicateColumn(name.clone()));
            }
            x.split_off(&outputs)
        })?;
        Ok(Self { x, y })
    }

    fn of_two(
        x: (&Path, &ReadOptions),
        y: (&Path, &ReadOptions),
        pairing: Pairing,
        models: [Option<Expected<'_>>; 2],
    ) -> Result<Self, FileError> {
        let purpose =
            |file: usize| Purpose { is_outputs: file == 1, targets: &[], model: models[file] };
        let (x_document, y_document) = (Document::open(x.0)?, Document::open(y.0)?);
        let for_y = y.1.for_outputs();
        let x = match Table::of(&x_document, "X", x.1, purpose(0)) {
            Err(doubt @ FileError { fault: Fault::AmbiguousHeader { .. }, .. }) => {
                let y = Table::of(&y_document, "Y", &for_y, purpose(1)).or(Err(doubt))?;
                y.companion(&x_document, "X", x.1, purpose(0))?
            }
            x => x?,
        };
        let y = x.companion(&y_document, "Y", &for_y, purpose(1))?;
        Self { x, y }.paired(pairing)
    }

    fn paired(mut self, pairing: Pairing) -> Result<Self, FileError> {
        pair_rows(&mut self.x, &mut self.y, pairing).map_err(|fault| fault.at(&self.y.path))?;
        Ok(self)
    }

    fn checked_for_means(self) -> Result<Self, FileError> {
        within(&self.x.path, || check_means(&self.x.grid, &self.y.grid)).map(|()| self)
    }

    fn doubting_copies(mut self) -> Self {
        for (input, output) in copied_outputs(&self.x.grid, &self.y.grid) {
            let place = self.x.grid.places[input];
            if !self.x.kept.contains(&place) {
                let name =
                    self.y.grid.name(output).map_or(format!("y{}", output + 1), String::from);
                self.x.doubts.insert(place, Doubt::CopyOf(name));
            }
        }
        self
    }
}
