//! Whether two lists of labels or names agree. The command and Python both ask here.

use std::collections::{HashMap, HashSet};

use crate::spelling::{composed, key};

/// How two lists of labels or names differ. Places count from 0.
///
/// Entries are equal if they are the same number, the same moment, or the same text in Unicode's
/// NFC. They are compared as they are written if that keeps two entries of one list apart, such as
/// 1.1 and 1.10.
///
/// ```
/// use twolayer_files::Comparison;
///
/// let fitted = ["900", "910", "920"].map(String::from);
/// let turned = ["900.0", "920.0", "910.0"].map(String::from);
/// assert_eq!(Comparison::of(&fitted, &turned).first_misplaced(), Some(1));
///
/// let shifted = ["910", "920", "930"].map(String::from);
/// assert_eq!(Comparison::of(&fitted, &shifted).first_misplaced(), None);
/// assert_eq!(Comparison::of(&fitted, &shifted).unmatched(), [[0], [2]]);
/// ```
#[derive(Debug, Clone)]
pub struct Comparison {
    /// Both lists, as they are compared.
    pub(crate) texts: [Vec<String>; 2],
}

impl Comparison {
    /// Compares two lists.
    pub fn of(first: &[String], second: &[String]) -> Self {
        Self::of_levels(&[[first, second]])
    }

    /// Compares lists whose labels have one part or more, such as a site and a plot.
    pub(crate) fn of_levels(levels: &[[&[String]; 2]]) -> Self {
        let spelled = |as_numbers: bool| {
            [0, 1].map(|list| {
                let text = |place: usize| {
                    let parts = levels.iter().map(|level| &level[list][place]);
                    parts
                        .map(|part| if as_numbers { key(part) } else { composed(part) })
                        .collect::<Vec<_>>()
                        .join(" / ")
                };
                (0..levels[0][list].len()).map(text).collect::<Vec<_>>()
            })
        };
        let (plain, keys) = (spelled(false), spelled(true));
        let merges = |list: usize| distinct(&keys[list]) < distinct(&plain[list]);
        Self { texts: if keys != plain && (merges(0) || merges(1)) { plain } else { keys } }
    }

    /// The first place at which both lists have an entry, and not the same one.
    pub fn first_difference(&self) -> Option<usize> {
        self.texts[0].iter().zip(&self.texts[1]).position(|(first, second)| first != second)
    }

    /// The first place at which the lists differ, if they have the same entries in another order.
    pub fn first_misplaced(&self) -> Option<usize> {
        self.first_difference().filter(|_| self.unmatched().iter().all(Vec::is_empty))
    }

    /// For each list, the places of the entries that the other lacks, or has less often.
    pub fn unmatched(&self) -> [Vec<usize>; 2] {
        [0, 1].map(|list| {
            let mut counts = HashMap::<&str, isize>::new();
            self.texts[1 - list].iter().for_each(|text| *counts.entry(text).or_default() += 1);
            let is_unmatched = |&place: &usize| {
                let left = counts.entry(&self.texts[list][place]).or_default();
                *left -= 1;
                *left < 0
            };
            (0..self.texts[list].len()).filter(is_unmatched).collect()
        })
    }

    /// Whether no entry repeats in one of the lists.
    pub(crate) fn is_distinct(&self, list: usize) -> bool {
        distinct(&self.texts[list]) == self.texts[list].len()
    }
}

fn distinct(texts: &[String]) -> usize {
    texts.iter().collect::<HashSet<_>>().len()
}
