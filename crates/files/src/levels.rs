//! Which cells of a column are the same level, or the same group.

use std::collections::{HashMap, HashSet};

use regex::regex;
use unicode_normalization::UnicodeNormalization;

use crate::cell::{DecimalMark, is_error};
use crate::grid::Grid;
use crate::spelling::{composed, key};
use crate::wording::quoted;

/// The level of each cell of a column, or none for a gap. Text that the file does not type is a gap
/// if it `is_missing`, unless it is one of the `known` levels.
///
/// Typed text is taken as it is. In other text a number has one spelling, such as 7 for 07, unless
/// that would merge two entries, such as 1.1 and 1.10. The `known` levels of a model come first.
pub(crate) fn column_levels(
    grid: &Grid,
    column: usize,
    known: &[String],
    is_missing: fn(&str) -> bool,
) -> Vec<Option<String>> {
    let is_typed = grid.declared(column).is_some();
    let is_marker = |text: &str| {
        (is_missing(text) || is_error(text)) && !known.iter().any(|level| level == text)
    };
    let is_gap = |text: &str| text.is_empty() || (!is_typed && is_marker(text));
    let entry = |row| Some(entry(grid, row, column)).filter(|text| !is_gap(text));
    let entries = Vec::from_iter((0..grid.shape.0).map(entry));
    let distinct = Vec::from_iter(HashSet::<&String>::from_iter(entries.iter().flatten()));
    let distinct = Vec::from_iter(distinct.into_iter().cloned());
    let levels = match known {
        [] if is_typed => return entries,
        [] => respelled(&distinct, Some),
        _ => match_levels(&distinct, known),
    };
    let level_of: HashMap<String, String> = distinct.into_iter().zip(levels).collect();
    entries.into_iter().map(|entry| Some(level_of[&entry?].clone())).collect()
}

/// A cell as it is written, but for what programs add to a number, as in `7.0` and `-0`.
fn entry(grid: &Grid, row: usize, column: usize) -> String {
    let Some(text) = grid.spelling(row, column) else { return grid.key(row, column).into() };
    if grid.declared(column).is_some() {
        return composed(text).into();
    }
    let canonical = grid.key(row, column);
    let is_comma = grid.decimal == Some(DecimalMark::Comma);
    let pointed = if is_comma { text.replace(',', ".") } else { text.into() };
    let is_plain = regex!(r"^([-+]?(0|[1-9][0-9]*)(\.0*)?|[[:alpha:]]+)$").is_match(&pointed);
    let is_number = grid.at(row, column).is_finite();
    if is_number && !is_plain && key(&pointed) == canonical { pointed } else { canonical.into() }
}

/// Each of some distinct entries as `spell` gives its key, unless another entry has that key too.
fn respelled(entries: &[String], spell: impl Fn(String) -> Option<String>) -> Vec<String> {
    let mut counts = HashMap::new();
    entries.iter().for_each(|entry| *counts.entry(key(entry)).or_insert(0) += 1);
    let respell = |entry: &String| {
        let key = Some(key(entry)).filter(|key| counts[key] == 1);
        key.and_then(|key| spell(key.into())).unwrap_or_else(|| entry.clone())
    };
    entries.iter().map(respell).collect()
}

/// The model's level for each of the distinct levels that were `found` in new rows.
///
/// That is the one that is spelled the same, or else the only one that is the same number or moment,
/// provided that no two levels become one. A level that the model lacks stays as it is.
///
/// ```
/// let known = ["07", "1.1", "1.10"].map(String::from);
/// let found = ["1.10", "7", "8"].map(String::from);
/// assert_eq!(twolayer_files::match_levels(&found, &known), ["1.10", "07", "8"]);
/// ```
pub fn match_levels(found: &[String], known: &[String]) -> Vec<String> {
    let mut only_level = HashMap::new();
    for level in known {
        only_level.entry(key(level)).and_modify(|only| *only = None).or_insert(Some(level));
    }
    respelled(found, |key| only_level.get(key.as_str())?.cloned())
}

/// Points out two levels that are the same number, or differ only in letter case, width or a final
/// stop.
pub(crate) fn note_on_twins<'a>(
    heading: &str,
    levels: impl IntoIterator<Item = &'a String>,
) -> Option<String> {
    let mut seen = HashMap::new();
    levels.into_iter().find_map(|level| {
        let plain = if level.is_ascii() { level.clone() } else { level.nfkc().collect() };
        let first = *seen.entry(key(plain.trim_end_matches('.')).to_lowercase()).or_insert(level);
        let both = || quoted(&[first.clone(), level.clone()]);
        (first != level).then(|| format!("in column {heading}, {} are kept apart", both()))
    })
}
