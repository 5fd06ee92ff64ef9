//! Giving each column of a grid its role: label, side column, category or number.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;

use crate::categories::Categories;
use crate::cell::is_missing;
use crate::columns::{Columns, is_by_number, select_columns};
use crate::error::{Fault, FileError, within};
use crate::grid::{Grid, Samples, pick};
use crate::identifiers::{label_columns, numbering_columns};
use crate::labels::Labels;
use crate::levels::note_on_twins;
use crate::missing::MissingCodes;
use crate::options::ReadOptions;
use crate::side::keys;
use crate::summary::check_summaries;
use crate::table::{Doubt, Table};

/// The inputs or the outputs of a fitted model.
#[derive(Debug, Clone, Copy)]
pub struct Expected<'a> {
    /// Their names, if the model's data had any.
    pub names: Option<&'a [String]>,
    /// Their number.
    pub count: usize,
}

/// What a reader's caller wants of a file, beside the user's options.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct Purpose<'a> {
    pub(crate) is_outputs: bool,
    /// A list of the columns that are outputs.
    pub(crate) targets: &'a [String],
    /// The columns of a model, which will be matched to the file's.
    pub(crate) model: Option<Expected<'a>>,
}

impl Purpose<'_> {
    /// Whether columns are asked for by name, so that there must be a header.
    pub(crate) fn needs_names(self) -> bool {
        !is_by_number(self.targets)
    }

    /// Whether these cells hold all of the model's names.
    pub(crate) fn is_named_by<'a>(self, cells: impl Iterator<Item = &'a str>) -> bool {
        let wanted = self.model.and_then(|model| model.names);
        wanted.is_some_and(|names| {
            Columns::of(&Vec::from_iter(cells.map(String::from))).find(names).is_ok()
        })
    }
}

impl Table {
    pub(crate) fn new(
        path: &Path,
        grid: Grid,
        options: &ReadOptions,
        purpose: Purpose<'_>,
    ) -> Result<Self, FileError> {
        let (options, is_outputs) = (options.clone(), purpose.is_outputs);
        let mut table = Self { path: path.into(), options, is_outputs, grid, ..Self::default() };
        within(path, || table.give_roles(purpose)).map(|()| table)
    }

    fn give_roles(&mut self, purpose: Purpose<'_>) -> Result<(), Fault> {
        let aside: Vec<String> =
            self.options.aside.iter().chain(&self.options.group_column).cloned().collect();
        let inputs = [&self.options.keep[..], &self.options.inputs].concat();
        let mut set_aside = None;
        self.cut_short = self.last_cell_if_cut();
        if self.is_outputs {
            self.grid.make_dense()?;
        }
        if self.grid.samples != Samples::OfArray {
            if self.grid.names.is_some() {
                self.kept = self.named_places(purpose, &inputs)?;
                self.kept.extend(self.declared_inputs(purpose));
                // A column that labels the rows may hold their groups too.
                set_aside = Some(self.copy_aside(&aside)?);
            } else {
                // Of what x1 can be asked to be, only a category may be the first column's words.
                self.kept = self.named_places(Purpose { targets: &[], ..purpose }, &[])?;
            }
            let is_kept: Vec<bool> =
                self.grid.places.iter().map(|place| self.kept.contains(place)).collect();
            self.label_by(&label_columns(&self.grid, self.options.labels, &is_kept))?;
            self.drop_empty_columns()?;
            self.grid.notes.extend(self.note_on_gaps());
        }
        // Columns without names are numbered from the first that is no label.
        if self.grid.names.is_none() {
            self.kept = self.named_places(purpose, &inputs)?;
        }
        let set_aside = set_aside.map_or_else(|| self.copy_aside(&aside), Ok)?;
        MissingCodes::new(&self.options.missing).clear(&mut self.grid)?;
        if self.grid.samples != Samples::OfArray {
            check_summaries(&self.grid, &self.identifiers)?;
        }
        let used = match set_aside.is_empty() {
            true => HashSet::new(),
            false => self.named_places(purpose, &[])?,
        };
        let is_gone = |place: &usize| set_aside.contains(place) && !used.contains(place);
        let gone: Vec<usize> =
            (0..self.grid.shape.1).filter(|&j| is_gone(&self.grid.places[j])).collect();
        if purpose.model.is_none() {
            let columns = self.categorical_columns(purpose, &gone)?;
            self.categories = Categories::encode(&mut self.grid, &columns, &[])?;
        }
        self.take_as_numbers();
        self.remove(
            &gone,
            if self.is_outputs { Fault::EveryOutputIgnored } else { Fault::NoInputs },
        )?;
        self.doubt_identifiers();
        Ok(())
    }

    /// The place of the last column, if the text ends abruptly at its only gap.
    fn last_cell_if_cut(&self) -> Option<usize> {
        let grid = Some(&self.grid).filter(|grid| grid.ends_abruptly)?;
        let (last_row, column) = (grid.shape.0 - 1, grid.shape.1 - 1);
        let first_gap = (0..=last_row).find(|&row| is_missing(&grid.text(row, column)));
        (first_gap == Some(last_row)).then(|| grid.places[column])
    }

    /// The places of the columns that the user or the model names as inputs or outputs.
    fn named_places(&self, purpose: Purpose<'_>, keep: &[String]) -> Result<HashSet<usize>, Fault> {
        let (options, model) = (&self.options, purpose.model);
        let lists =
            [keep, purpose.targets, if model.is_none() { &options.categorical } else { &[] }];
        if model.is_none() && lists.iter().all(|list| list.is_empty()) {
            return Ok(HashSet::new());
        }
        let names = self.column_names();
        let columns = Columns::of(&names);
        let mut named: Vec<usize> = lists.iter().flat_map(|list| columns.any_of(list)).collect();
        match (model, self.names()) {
            (Some(Expected { names: Some(wanted), .. }), Some(_)) => {
                named.extend(wanted.iter().flat_map(|name| columns.named(name).last()));
            }
            (Some(model), _) if model.count == names.len() => {
                named.extend(self.categorical_of(model)?)
            }
            _ => {}
        }
        Ok(named.into_iter().map(|column| self.grid.places[column]).collect())
    }

    fn categorical_of(&self, model: Expected<'_>) -> Result<Vec<usize>, Fault> {
        let wanted = &self.options.categorical;
        let numbered = || select_columns(&Grid::new(0..model.count).names_or_numbered('x'), wanted);
        match model.names {
            _ if wanted.is_empty() => Ok(Vec::new()),
            Some(names) => select_columns(names, wanted).or_else(|fault| numbered().or(Err(fault))),
            None => numbered(),
        }
    }

    /// Copies the columns that a list names, and returns their places.
    fn copy_aside(&mut self, wanted: &[String]) -> Result<HashSet<usize>, Fault> {
        if wanted.is_empty() {
            return Ok(HashSet::new());
        }
        let names = self.column_names().into_owned();
        let found: BTreeSet<usize> = Columns::of(&names).any_of(wanted).into_iter().collect();
        let found: Vec<usize> = found.into_iter().collect();
        self.aside = self.grid.columns(&found)?;
        self.aside.names = Some(pick(&names, &found));
        for column in (0..found.len()).filter(|&j| !self.aside.spellings(j).is_empty()) {
            let groups = keys(&self.aside, column).unwrap_or_default();
            self.grid.notes.extend(note_on_twins(&self.aside.heading(column), &groups));
        }
        Ok(self.aside.places.iter().copied().collect())
    }

    /// Moves columns from the values to the identifiers.
    pub(crate) fn label_by(&mut self, columns: &[usize]) -> Result<(), Fault> {
        for &column in columns {
            let heading = self.grid.name(column).unwrap_or_default().into();
            let labels = Labels { heading, values: self.grid.take_texts(column) };
            self.grid.notes.extend(self.note_on_labels(column, &labels));
            self.identifiers.push(labels);
            self.label_places.push(self.grid.places[column]);
        }
        self.retain_all_but(columns).map(drop)
    }

    /// Says so if the user may have meant the column as data.
    fn note_on_labels(&self, column: usize, labels: &Labels) -> Option<String> {
        let is_asked_for = self.aside.places.contains(&self.grid.places[column])
            || (column == 0 && self.options.labels == Some(true));
        let first = &labels.values[..labels.values.len().min(1000)];
        let repeats = 2 * first.iter().collect::<HashSet<_>>().len() <= first.len();
        let is_numeric = || self.grid.column(column).all(|value| value.is_finite());
        let is_plain_index = column == 0 && labels.heading.is_empty() && labels.is_index();
        let role = match self.is_outputs {
            _ if is_asked_for => return None,
            false if repeats => "input, though its entries repeat; --categorical makes it one",
            _ if is_plain_index || !is_numeric() => return None,
            false => "input",
            true => "output",
        };
        Some(format!("column {} labels the rows and is no {role}", self.grid.heading(column)))
    }

    /// Drops columns that have neither a name nor a value, as between two blocks of a sheet.
    fn drop_empty_columns(&mut self) -> Result<(), Fault> {
        let grid = &self.grid;
        let is_empty = |&j: &usize| {
            grid.name(j) == Some("")
                && grid.spellings(j).is_empty()
                && grid.column(j).all(|value| value.is_nan())
        };
        self.retain_all_but(&(0..grid.shape.1).filter(is_empty).collect::<Vec<_>>())?;
        if self.grid.shape.1 == 0 { Err(Fault::Empty) } else { Ok(()) }
    }

    fn doubt_identifiers(&mut self) {
        if self.options.labels != Some(false) && self.grid.samples != Samples::OfArray {
            // Within groups that the user has named, what counts up is likelier time than an index.
            let labels = self.labels().filter(|labels| !self.has_aside(&labels.heading));
            let places = pick(&self.grid.places, &numbering_columns(&self.grid, labels));
            let doubted = places.into_iter().filter(|place| !self.kept.contains(place));
            self.doubts = doubted.map(|place| (place, Doubt::Identifier)).collect();
        }
    }

    /// The table with a model's columns, in its order.
    pub(crate) fn matched(mut self, model: Expected<'_>) -> Result<Self, FileError> {
        within(&self.path.clone(), || {
            match model.names.zip(self.names()) {
                Some((wanted, found)) if wanted != found => {
                    let columns = Columns::of(found).find(wanted)?;
                    let used: HashSet<usize> = columns.iter().copied().collect();
                    self.remember_dates((0..self.grid.shape.1).filter(|j| !used.contains(j)));
                    let notes = std::mem::take(&mut self.grid.notes);
                    self.grid = self.grid.columns(&columns)?;
                    self.grid.notes = notes;
                }
                _ if self.grid.shape.1 == model.count => {}
                _ => {
                    // An identifier is the likeliest cause of one column too many.
                    if let Err(doubt @ Fault::Identifier(_)) = self.check(|_, _| true) {
                        return Err(doubt.instead_of("--keep", "leave it out with --ignore"));
                    }
                    let (found, expected) = (self.grid.shape.1, model.count);
                    let hint = match found > expected {
                        true => {
                            "; give --ignore the columns that the fit left out, or took as groups, folds or weights"
                        }
                        false => "",
                    };
                    return Err(Fault::ColumnCount { found, expected, hint });
                }
            }
            self.doubts.clear();
            self.kept = self.grid.places.iter().copied().collect();
            let columns = self.categorical_of(model)?;
            self.categories =
                Categories::encode(&mut self.grid, &columns, &self.options.known_levels)?;
            if !self.is_outputs {
                // The model says that the other inputs are numbers.
                self.grid.declared.clear();
            }
            Ok(self)
        })
    }
}
