//! Finding columns by name.

use std::collections::{HashMap, HashSet};

use wildmatch::WildMatch;

use crate::error::Fault;
use crate::spelling::{composed, joined_tuple, key};
use crate::wording::quoted;

/// The columns that a list names, in its order and each once.
///
/// An entry is a name, a range such as `900:1700` of the columns from one name to another, or a
/// pattern such as `gene_*` or `t?`. A name is tried first. It matches in any letter case and as a
/// number, unless a column is spelled exactly so. Entries may be joined by commas or already split
/// at them; names that hold commas are found either way.
///
/// ```
/// let names = ["id", "900.0", "902.0", "904.0", "gene_a", "2,4-D"].map(String::from);
/// let wanted = ["2,4-d,900:902", "gene_*"].map(String::from);
/// assert_eq!(twolayer_files::select_columns(&names, &wanted)?, [5, 1, 2, 4]);
/// # Ok::<(), twolayer_files::Fault>(())
/// ```
///
/// # Errors
/// With an entry that matches no column, or is given twice.
pub fn select_columns(names: &[String], wanted: &[String]) -> Result<Vec<usize>, Fault> {
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let columns = Columns::of(names);
    let (mut entries, mut selected, mut is_taken) =
        (HashSet::new(), Vec::new(), vec![false; names.len()]);
    for entry in columns.entries(wanted) {
        let found = columns.matching(&entry);
        if found.is_empty() {
            return Err(columns.missing(&entry));
        }
        if let Some(entry) = entries.replace(entry) {
            return Err(Fault::RepeatedName(entry));
        }
        selected.extend(found.into_iter().filter(|&j| !std::mem::replace(&mut is_taken[j], true)));
    }
    Ok(selected)
}

/// What two names share if they differ only in letter case or in how accents are encoded, or are
/// the same number, moment or tuple.
pub(crate) fn folded(name: &str) -> String {
    let tuple = joined_tuple(name.trim());
    let name = tuple.as_deref().unwrap_or(name.trim());
    match name.starts_with(char::is_alphabetic) {
        true => composed(name).to_lowercase(),
        false => key(name).to_lowercase(),
    }
}

/// Whether a list speaks only of columns without names, as `x1,x4:x6` does.
pub(crate) fn is_by_number(wanted: &[String]) -> bool {
    let is_numbered = |name: &str| {
        name.trim().strip_prefix('x').is_some_and(|number| number.parse::<usize>().is_ok())
    };
    wanted.iter().flat_map(|entry| entry.split([',', ':'])).all(is_numbered)
}

/// An index of the names of columns.
pub(crate) struct Columns<'a> {
    names: &'a [String],
    exact: HashMap<&'a str, Vec<usize>>,
    similar: HashMap<String, Vec<usize>>,
}

impl<'a> Columns<'a> {
    pub(crate) fn of(names: &'a [String]) -> Self {
        let mut columns = Self { names, exact: HashMap::new(), similar: HashMap::new() };
        for (index, name) in names.iter().enumerate() {
            columns.exact.entry(name).or_default().push(index);
            columns.similar.entry(folded(name)).or_default().push(index);
        }
        columns
    }

    /// The columns spelled the same if there are any, and otherwise those like it.
    pub(crate) fn named(&self, name: &str) -> &[usize] {
        let found = self.exact.get(name).or_else(|| self.similar.get(&folded(name)));
        found.map_or(&[], Vec::as_slice)
    }

    /// The columns of one entry of a list.
    pub(crate) fn matching(&self, entry: &str) -> Vec<usize> {
        let range = |(colon, _)| {
            let [from, to] =
                [&entry[..colon], &entry[colon + 1..]].map(|end| self.named(end.trim()));
            let (first, last) = (from.first()?.min(to.first()?), from.last()?.max(to.last()?));
            Some((*first..=*last).collect())
        };
        let fitting = |pattern: WildMatch| {
            let found = (0..self.names.len()).filter(|&j| pattern.matches(&self.names[j]));
            Some(found.collect::<Vec<_>>()).filter(|found| !found.is_empty())
        };
        let pattern = || {
            entry.contains(['*', '?']).then_some(())?;
            fitting(WildMatch::new(entry))
                .or_else(|| fitting(WildMatch::new_case_insensitive(entry)))
        };
        match self.named(entry) {
            [] => entry.match_indices(':').find_map(range).or_else(pattern).unwrap_or_default(),
            found => found.to_vec(),
        }
    }

    /// The columns of those entries of a list that match any.
    pub(crate) fn any_of(&self, wanted: &[String]) -> Vec<usize> {
        self.entries(wanted).iter().flat_map(|entry| self.matching(entry)).collect()
    }

    /// A different column for each of a model's names. A name that repeats is matched in order.
    pub(crate) fn find(&self, wanted: &[String]) -> Result<Vec<usize>, Fault> {
        let (own, mut found, mut taken) =
            (Columns::of(wanted), vec![0; wanted.len()], HashSet::new());
        for (first, name) in wanted.iter().enumerate() {
            let (places, columns) = (own.named(name), self.named(name));
            if places[0] != first {
                continue;
            }
            match columns.len() {
                0 => return Err(self.missing(name)),
                count if count > places.len() => return Err(Fault::DuplicateColumn(name.clone())),
                count if count < places.len() || !columns.iter().all(|&j| taken.insert(j)) => {
                    return Err(Fault::RepeatedName(name.clone()));
                }
                _ => places.iter().zip(columns).for_each(|(&place, &column)| found[place] = column),
            }
        }
        Ok(found)
    }

    pub(crate) fn missing(&self, name: &str) -> Fault {
        Fault::NoColumn { name: name.into(), known: format!("it has {}", quoted(self.names)) }
    }

    /// Splits a list at its commas, but for those within names such as "2,4-D".
    pub(crate) fn entries(&self, wanted: &[String]) -> Vec<String> {
        let parts = |text: &str| text.split(',').map(|part| part.trim().to_lowercase()).collect();
        let mut with_commas: HashMap<Vec<String>, &str> = HashMap::new();
        for name in self.names.iter().filter(|name| name.contains(',')) {
            if name.split(',').any(|part| self.named(part.trim()).is_empty()) {
                with_commas.insert(parts(name), name);
            }
        }
        let longest = with_commas.keys().map(Vec::len).max().unwrap_or(0);
        let split = |entry: &String| match self.named(entry) {
            [] => entry.split(',').map(|piece| piece.trim().to_string()).collect(),
            _ => vec![entry.clone()],
        };
        let pieces: Vec<String> = wanted.iter().flat_map(split).collect();
        let lower: Vec<String> = pieces.iter().map(|piece| piece.to_lowercase()).collect();
        let (mut entries, mut next) = (Vec::new(), 0);
        while next < pieces.len() {
            let whole = |count| Some((*with_commas.get(lower.get(next..next + count)?)?, count));
            let (entry, count) = (2..=longest).rev().find_map(whole).unwrap_or((&pieces[next], 1));
            entries.push(entry.to_string());
            next += count;
        }
        entries
    }
}
