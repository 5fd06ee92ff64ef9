//! New rows, with those of their outputs that were measured.

use std::collections::HashSet;
use std::path::Path;

use crate::columns::Columns;
use crate::dataset::Dataset;
use crate::document::Document;
use crate::error::{Fault, FileError, within};
use crate::grid::{Grid, Samples, pick};
use crate::join::pair_known_rows;
use crate::options::ReadOptions;
use crate::pairing::Pairing;
use crate::roles::{Expected, Purpose};
use crate::storage::{Storage, with_room};
use crate::table::Table;
use crate::wording::{counted, quoted};

impl Dataset {
    /// Reads a model's inputs as [`Table::read_inputs`] does, and the outputs that are known of
    /// their rows. `y` then has every output of the model, with NaN where it is not known.
    ///
    /// The second file may be the first. If it has names, it may hold any of the outputs in any
    /// order; those of a model without names are y1, y2, …. With [`Pairing::Label`] it may hold only
    /// some of the rows.
    ///
    /// # Errors
    /// As [`Dataset::for_model`], or if no column is an output of the model.
    pub fn with_known(
        x: (&Path, &ReadOptions),
        known: (&Path, &ReadOptions),
        pairing: Pairing,
        inputs: Expected<'_>,
        outputs: Expected<'_>,
    ) -> Result<Self, FileError> {
        let document = Document::open(x.0)?;
        let of_inputs = Purpose { model: Some(inputs), ..Purpose::default() };
        let mut table = Table::of(&document, "X", x.1, of_inputs)?;
        table.pairing = pairing;
        let of_outputs = Purpose { is_outputs: true, targets: &[], model: Some(outputs) };
        let is_one_file = are_one_file(x.0, known.0);
        let is_one_table = is_one_file && !document.is_archive();
        let options = if is_one_table { x.1 } else { known.1 }.for_outputs();
        let document = if is_one_file { document } else { Document::open(known.0)? };
        let mut y = match table.companion(&document, "Y", &options, of_outputs) {
            Err(FileError { fault: Fault::Empty, .. }) if !document.is_empty() => {
                let mut y = Table { path: known.0.into(), is_outputs: true, ..Table::default() };
                y.grid.notes.push("it has no values, so no output is known".into());
                y.grid.shape.0 = table.grid.shape.0;
                within(known.0, || y.spread(&[], &[], outputs))?;
                return Ok(Self { x: table.matched(inputs)?, y });
            }
            read => read?,
        };
        within(known.0, || {
            if is_one_table {
                y.grid.notes.clear();
            }
            let pairing = if is_one_table { Pairing::Position } else { pairing };
            pair_known_rows(&mut table, &mut y, pairing)?;
            let (columns, places) = y.known_columns(inputs, outputs, is_one_table)?;
            y.spread(&columns, &places, outputs)
        })?;
        table.pairing = pairing;
        Ok(Self { x: table.matched(inputs)?, y })
    }
}

/// Neither is opened, since a pipe can be opened only once.
fn are_one_file(first: &Path, second: &Path) -> bool {
    first == second || first.canonicalize().is_ok_and(|own| second.canonicalize().ok() == Some(own))
}

impl Table {
    /// The columns that hold outputs of a model, and the place of each among those.
    fn known_columns(
        &mut self,
        inputs: Expected<'_>,
        outputs: Expected<'_>,
        holds_inputs: bool,
    ) -> Result<(Vec<usize>, Vec<usize>), Fault> {
        let numbered = Grid::new(0..outputs.count);
        let wanted = outputs.names.map_or_else(|| numbered.names_or_numbered('y'), Into::into);
        let names = self.names().unwrap_or_default();
        let [own, of_model] = [names, &wanted].map(Columns::of);
        let is_numbered = names.iter().all(|name| !of_model.named(name).is_empty());
        let is_by_name = !names.is_empty() && (outputs.names.is_some() || is_numbered);
        if !is_by_name && !holds_inputs {
            let (found, expected) = (self.grid.shape.1, outputs.count);
            return match found == expected {
                true => Ok(((0..found).collect(), (0..found).collect())),
                false => Err(Fault::KnownColumnCount { found, expected }),
            };
        }
        let input_columns = inputs.names.into_iter().flatten().flat_map(|name| own.named(name));
        let input_columns: HashSet<usize> = input_columns.copied().collect();
        let ignored: HashSet<usize> = own.any_of(&self.options.aside).into_iter().collect();
        // An output may be named as an input is, and the column is then that input's.
        let is_free =
            |j: &usize| !(ignored.contains(j) || holds_inputs && input_columns.contains(j));
        let is_held = |&k: &usize| own.named(&wanted[k]).iter().any(is_free);
        let places = Vec::from_iter((0..wanted.len()).filter(is_held));
        if places.is_empty() {
            return Err(Fault::NoKnownColumn(quoted(&wanted)));
        }
        let columns = own.find(&pick(&wanted, &places))?;
        let used: HashSet<usize> = columns.iter().chain(&input_columns).copied().collect();
        let unused = (0..names.len()).filter(|j| !used.contains(j) && !ignored.contains(j));
        let unused = pick(names, &Vec::from_iter(unused));
        if !unused.is_empty() && !holds_inputs {
            let count = counted(unused.len(), "column");
            let note =
                format!("{count} that the model does not predict left out: {}", quoted(&unused));
            self.grid.notes.push(note);
        }
        Ok((columns, places))
    }

    /// Checks some columns, and puts them in these places among a model's outputs.
    fn spread(
        &mut self,
        columns: &[usize],
        places: &[usize],
        outputs: Expected<'_>,
    ) -> Result<(), Fault> {
        let notes = std::mem::take(&mut self.grid.notes);
        self.grid = self.grid.columns(columns)?;
        self.doubts.clear();
        self.kept = self.grid.places.iter().copied().collect();
        self.check_allowing_gaps()
            .map_err(|fault| fault.instead_of("--keep", "store it as numbers"))?;
        let shape = (self.grid.shape.0, outputs.count);
        let mut cells = with_room(shape.0 * shape.1)?;
        cells.resize(shape.0 * shape.1, f64::NAN);
        for (row, cells) in cells.chunks_exact_mut(shape.1).enumerate() {
            places.iter().enumerate().for_each(|(j, &place)| cells[place] = self.grid.at(row, j));
        }
        let ticks = std::mem::take(&mut self.grid.ticks);
        self.grid = Grid::of_array(shape, Storage::ByRows(cells.into()));
        self.grid.ticks = ticks;
        self.grid.names = outputs.names.map(<[String]>::to_vec);
        self.grid.samples = Samples::Rows;
        self.grid.notes = notes;
        Ok(())
    }
}
