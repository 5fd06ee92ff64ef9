//! Finding columns by name.

use std::collections::{HashMap, HashSet};

use crate::error::shortened;
use crate::{Fault, FileError, Table};

/// A table's columns of numbers, by their names in lower case.
pub(crate) struct Columns<'a> {
    table: &'a Table,
    names: &'a [String],
    similar: HashMap<String, Vec<usize>>,
}

impl<'a> Columns<'a> {
    pub(crate) fn of(table: &'a Table) -> Self {
        let names = table.names().unwrap_or_default();
        let mut similar: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, name) in names.iter().enumerate() {
            similar.entry(name.to_lowercase()).or_default().push(index);
        }
        Self { table, names, similar }
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.similar.contains_key(&name.to_lowercase())
    }

    /// The column spelled the same if there is one, and otherwise in any letter case.
    pub(crate) fn position(&self, name: &str) -> Result<usize, FileError> {
        let mut found = self.similar.get(&name.to_lowercase()).cloned().unwrap_or_default();
        if found.iter().any(|&index| self.names[index] == name) {
            found.retain(|&index| self.names[index] == name);
        }
        match found[..] {
            [index] => Ok(index),
            [] => Err(self.table.no_column(name).at(&self.table.path)),
            _ => Err(Fault::DuplicateColumn(name.into()).at(&self.table.path)),
        }
    }

    /// A different column for each name.
    pub(crate) fn find(&self, wanted: &[String]) -> Result<Vec<usize>, FileError> {
        let mut taken = HashSet::new();
        let column = |name: &String| match self.position(name)? {
            index if taken.insert(index) => Ok(index),
            _ => Err(Fault::RepeatedName(name.clone()).at(&self.table.path)),
        };
        wanted.iter().map(column).collect()
    }

    /// Puts together names such as "2,4-D", which splitting a list at its commas has taken apart.
    pub(crate) fn rejoined(&self, mut pieces: &[String]) -> Vec<String> {
        let mut by_first_part: HashMap<String, Vec<(&String, Vec<&str>)>> = HashMap::new();
        for name in self.names {
            let parts: Vec<&str> = name.split(',').map(str::trim).collect();
            if parts.len() > 1 && !parts.iter().all(|part| self.has(part)) {
                by_first_part.entry(parts[0].to_lowercase()).or_default().push((name, parts));
            }
        }
        let mut names = Vec::new();
        while let Some(first) = pieces.first() {
            let candidates = by_first_part.get(&first.to_lowercase()).into_iter().flatten();
            let whole = candidates.filter(|(_, parts)| {
                parts.len() <= pieces.len()
                    && parts.iter().zip(pieces).all(|(part, piece)| same_name(part, piece))
            });
            let (name, used) = (whole.map(|(name, parts)| (*name, parts.len())))
                .max_by_key(|&(_, used)| used)
                .unwrap_or((first, 1));
            names.push(name.clone());
            pieces = &pieces[used..];
        }
        names
    }
}

impl Table {
    pub(crate) fn no_column(&self, name: &str) -> Fault {
        let known = self.names().map_or("it has no header".into(), |names| {
            let shown: Vec<String> =
                names.iter().take(8).map(|name| format!("{:?}", shortened(name))).collect();
            format!(
                "it has {}{}",
                shown.join(", "),
                if names.len() > shown.len() { ", …" } else { "" }
            )
        });
        Fault::NoColumn { name: name.into(), known }
    }

    pub(crate) fn is_labelled_by(&self, name: &str) -> bool {
        self.labels().is_some_and(|labels| same_name(&labels.heading, name))
    }

    /// The table without these columns.
    pub(crate) fn without(self, columns: &[usize], if_empty: Fault) -> Result<Self, FileError> {
        let mut is_kept = vec![true; self.shape.1];
        columns.iter().for_each(|&column| is_kept[column] = false);
        let kept: Vec<usize> = (0..is_kept.len()).filter(|&column| is_kept[column]).collect();
        match kept.len() {
            0 => Err(if_empty.at(&self.path)),
            all if all == is_kept.len() => Ok(self),
            _ => Ok(self.select_columns(&kept)),
        }
    }
}

fn same_name(a: &str, b: &str) -> bool {
    a.chars().flat_map(char::to_lowercase).eq(b.chars().flat_map(char::to_lowercase))
}

/// The columns that a list names, in its order.
///
/// # Errors
/// With an entry that matches no column.
pub fn select_columns(names: &[String], wanted: &[String]) -> Result<Vec<usize>, Fault> {
    let table = Table { names: Some(names.to_vec()), ..Table::default() };
    let columns = Columns::of(&table);
    columns.find(&columns.rejoined(wanted)).map_err(|error| error.fault)
}
