//! Finding columns by name.

use std::collections::HashMap;

use crate::error::{shortened, within};
use crate::{Fault, FileError, Table};

impl Table {
    /// The column of each name: spelled the same if there is one, and otherwise in any letter case.
    pub(crate) fn find(&self, wanted: &[String]) -> Result<Vec<usize>, FileError> {
        let names = self.names().unwrap_or_default();
        let mut similar: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, name) in names.iter().enumerate() {
            similar.entry(name.to_lowercase()).or_default().push(index);
        }
        let mut taken = vec![false; names.len()];
        let column = |name: &String| {
            let mut found = similar.get(&name.to_lowercase()).cloned().unwrap_or_default();
            if found.iter().any(|&index| names[index] == *name) {
                found.retain(|&index| names[index] == *name);
            }
            match found[..] {
                [index] if !std::mem::replace(&mut taken[index], true) => Ok(index),
                [_] => Err(Fault::RepeatedName(name.clone())),
                [] => Err(self.no_column(name)),
                _ => Err(Fault::DuplicateColumn(name.clone())),
            }
        };
        within(&self.path, || wanted.iter().map(column).collect())
    }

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

    /// Whether a column of numbers has this name, in any letter case.
    pub(crate) fn has_column(&self, name: &str) -> bool {
        self.names().unwrap_or_default().iter().any(|own| same_name(own, name))
    }

    pub(crate) fn is_labelled_by(&self, name: &str) -> bool {
        self.labels().is_some_and(|labels| same_name(&labels.heading, name))
    }

    /// Puts together names such as "2,4-D", which splitting a list at its commas has taken apart.
    pub(crate) fn rejoined(&self, mut pieces: &[String]) -> Vec<String> {
        let with_commas: Vec<(&String, Vec<&str>)> = (self.names().unwrap_or_default().iter())
            .filter(|name| name.contains(','))
            .map(|name| (name, name.split(',').map(str::trim).collect()))
            .collect();
        let mut names = Vec::new();
        while let Some(first) = pieces.first() {
            let whole = with_commas.iter().filter(|(_, parts)| {
                parts.len() <= pieces.len()
                    && parts.iter().zip(pieces).all(|(part, piece)| same_name(part, piece))
                    && !parts.iter().all(|part| self.has_column(part))
            });
            let (name, used) = (whole.map(|(name, parts)| (*name, parts.len())))
                .max_by_key(|&(_, used)| used)
                .unwrap_or((first, 1));
            names.push(name.clone());
            pieces = &pieces[used..];
        }
        names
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
