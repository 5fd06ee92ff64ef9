//! Columns that the file's own types say are no quantities.

use std::collections::BTreeSet;

use crate::columns::{Columns, select_columns};
use crate::error::Fault;
use crate::identifiers::{are_distinct, is_label_heading};
use crate::roles::Purpose;
use crate::table::Table;

/// What a file with types says of a column that holds no quantities.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[cfg_attr(not(feature = "parquet"), allow(dead_code, reason = "only Parquet says this"))]
pub(crate) enum Declared {
    Text,
    Levels,
    /// pandas' periods of time, which it stores as counts since 1970.
    Periods,
}

impl Table {
    /// The places of the inputs that the file types as categories, but for any that name the rows.
    pub(crate) fn declared_inputs(&self, purpose: Purpose<'_>) -> Vec<usize> {
        if purpose.is_outputs || purpose.model.is_some() {
            return Vec::new();
        }
        let grid = &self.grid;
        let names_rows = |j: usize| {
            (j == 0 && (self.options.labels == Some(true) || are_distinct(grid, &[0])))
                || grid.name(j).is_some_and(is_label_heading)
        };
        let is_input = |&j: &usize| grid.declared(j) == Some(Declared::Levels) && !names_rows(j);
        (grid.index_columns..grid.shape.1).filter(is_input).map(|j| grid.places[j]).collect()
    }

    /// The inputs that the user or the file's types call categorical, but for those that are `gone`.
    pub(crate) fn categorical_columns(
        &self,
        purpose: Purpose<'_>,
        gone: &[usize],
    ) -> Result<Vec<usize>, Fault> {
        if self.options.categorical.is_empty() && self.grid.declared.is_empty() {
            return Ok(Vec::new());
        }
        let names = self.column_names();
        let targets = Columns::of(&names).any_of(purpose.targets);
        let is_input = |j: &usize| !(self.is_outputs || targets.contains(j) || gone.contains(j));
        let declared =
            (0..names.len()).filter(|&j| self.grid.declared(j) == Some(Declared::Levels));
        let mut columns = BTreeSet::from_iter(declared.filter(is_input));
        columns.extend(select_columns(&names, &self.options.categorical)?);
        Ok(columns.into_iter().collect())
    }

    /// Sets aside the file's types for the columns that the user asks to keep.
    pub(crate) fn take_as_numbers(&mut self) {
        if !self.grid.declared.is_empty() {
            for column in Columns::of(&self.column_names()).any_of(&self.options.keep) {
                self.grid.declared.remove(&self.grid.places[column]);
            }
        }
    }

    /// The refusal of such a column where numbers are needed.
    pub(crate) fn no_quantity(&self, name: String, declared: Declared) -> Fault {
        let stored_as = match declared {
            Declared::Text => "text",
            Declared::Levels => "categories",
            Declared::Periods => "periods of time",
        };
        let hint = match self.is_outputs {
            true => "--keep takes its entries as numbers",
            false => {
                "--categorical makes it levels, --keep takes its entries as numbers, and --ignore leaves it out"
            }
        };
        Fault::NoQuantity { name, stored_as, hint }
    }
}
