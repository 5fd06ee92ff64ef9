//! Training rows and test rows.

use std::hash::Hash;

use rand::seq::SliceRandom;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use twolayer_linalg::stream;
use twolayer_model::Validation;

use crate::TuningError;
use crate::constants::MIN_ROWS;
use crate::error::Result;

/// How rows, or whole groups, are dealt into folds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Split {
    /// At random.
    #[default]
    Random,
    /// In consecutive blocks.
    Blocks,
    /// In consecutive blocks, each predicted only from those before it.
    Forward,
}

/// How the rows hang together, as the user said or as the data show.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(crate) struct Structure {
    /// None if the folds are given.
    pub(crate) split: Option<Split>,
    /// The group of every row of the data.
    pub(crate) groups: Option<Vec<usize>>,
    /// What was found out, and not said by the user.
    pub(crate) reason: Option<String>,
}

/// Pairs of training rows and test rows. Rows count from zero.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Folds {
    /// The rows that take part, in order.
    rows: Vec<usize>,
    /// The test rows of each fold, and its training rows unless they are all the others.
    cuts: Vec<(Vec<usize>, Option<Vec<usize>>)>,
    per_repeat: usize,
    pub(crate) structure: Structure,
}

/// A number for each label, in order of first appearance.
pub fn numbered<T: Eq + Hash>(labels: impl IntoIterator<Item = T>) -> Vec<usize> {
    let mut numbers = FxHashMap::default();
    let number = |label| {
        let next = numbers.len();
        *numbers.entry(label).or_insert(next)
    };
    labels.into_iter().map(number).collect()
}

/// The rows, gathered by their labels in order of first appearance.
pub(crate) fn gathered<T: Eq + Hash>(
    rows: &[usize],
    label: impl Fn(usize) -> T,
) -> Vec<Vec<usize>> {
    let numbers = numbered(rows.iter().map(|&row| label(row)));
    let mut units = vec![Vec::new(); numbers.iter().max().map_or(0, |last| last + 1)];
    rows.iter().zip(numbers).for_each(|(&row, number)| units[number].push(row));
    units
}

impl Structure {
    /// The rows of each group, or each row alone.
    pub(crate) fn units(&self, rows: &[usize]) -> Vec<Vec<usize>> {
        match &self.groups {
            Some(groups) => gathered(rows, |row| groups[row]),
            None => rows.iter().map(|&row| vec![row]).collect(),
        }
    }

    /// The first row of each of those.
    pub(crate) fn firsts(&self, rows: &[usize]) -> Vec<usize> {
        match self.groups {
            Some(_) => self.units(rows).iter().map(|unit| unit[0]).collect(),
            None => rows.to_vec(),
        }
    }

    /// Deals the `active` ones of the rows into folds. The others are only predicted: with their
    /// group, or else with the row before them.
    pub(crate) fn deal(
        self,
        (rows, active): (&[usize], &[usize]),
        (count, repeats): (usize, usize),
        seed: u64,
    ) -> Result<Folds> {
        if active.len() < MIN_ROWS {
            return Err(TuningError::TooFew {
                units: "rows",
                found: active.len(),
                needed: MIN_ROWS,
            });
        }
        let (mut units, forward) = (self.firsts(active), self.split == Some(Split::Forward));
        let needed = count.saturating_add(usize::from(forward));
        if units.len() < needed {
            let name = match (&self.groups, &self.reason) {
                (Some(_), Some(_)) => "distinct samples",
                (Some(_), None) => "groups",
                (None, _) => "rows",
            };
            return Err(TuningError::TooFew { units: name, found: units.len(), needed });
        }
        let (label, mut cuts) =
            (|row| self.groups.as_ref().map_or(row, |groups| groups[row]), Vec::new());
        for repeat in 0..repeats {
            if self.split == Some(Split::Random) {
                units.shuffle(&mut stream(seed, repeat as u64));
            }
            let mut places = vec![
                None;
                self.groups
                    .as_ref()
                    .map_or(rows, Vec::as_slice)
                    .iter()
                    .max()
                    .map_or(0, |last| last + 1)
            ];
            units
                .iter()
                .enumerate()
                .for_each(|(k, &first)| places[label(first)] = Some(k * needed / units.len()));
            let (mut blocks, mut block) = (vec![Vec::new(); needed], 0);
            for &row in rows {
                block = places[label(row)].unwrap_or(block);
                blocks[block].push(row);
            }
            let before = |test: usize| {
                let mut rows = blocks[..test].concat();
                rows.sort_unstable();
                rows
            };
            cuts.extend(
                (needed - count..needed).map(|k| (blocks[k].clone(), forward.then(|| before(k)))),
            );
        }
        Ok(Folds { rows: rows.to_vec(), cuts, per_repeat: count, structure: self })
    }
}

impl Folds {
    /// A fold for each distinct label, which tests the rows that have it and trains on the others.
    ///
    /// # Errors
    /// If all labels are the same.
    pub fn from_ids<T: Eq + Hash>(labels: impl IntoIterator<Item = T>) -> Result<Self> {
        let numbers = numbered(labels);
        let rows = Vec::from_iter(0..numbers.len());
        let cuts: Vec<_> =
            gathered(&rows, |row| numbers[row]).into_iter().map(|test| (test, None)).collect();
        if cuts.len() < 2 {
            return Err(TuningError::TooFew { units: "folds", found: cuts.len(), needed: 2 });
        }
        Ok(Self { rows, per_repeat: cuts.len(), cuts, structure: Structure::default() })
    }

    /// Folds of these training rows and test rows, among so many.
    ///
    /// # Errors
    /// If there is none, or one is empty, repeats a row, or has one that does not exist.
    pub fn from_pairs(
        n_rows: usize,
        pairs: impl IntoIterator<Item = (Vec<usize>, Vec<usize>)>,
    ) -> Result<Self> {
        let mut cuts = Vec::new();
        for (mut training, mut test) in pairs {
            let mut both = [training.as_slice(), &test].concat();
            [&mut training, &mut test, &mut both].into_iter().for_each(|rows| rows.sort_unstable());
            let problem = match both.last() {
                _ if training.is_empty() || test.is_empty() => {
                    "has no training rows or no test rows"
                }
                Some(&last) if last >= n_rows => "has a row that does not exist",
                _ if !both.is_sorted_by(|a, b| a < b) => "uses a row twice",
                _ => {
                    cuts.push((test, (both.len() < n_rows).then_some(training)));
                    continue;
                }
            };
            return Err(TuningError::Fold { fold: cuts.len() + 1, problem });
        }
        if cuts.is_empty() {
            return Err(TuningError::TooFew { units: "folds", found: 0, needed: 1 });
        }
        let (rows, per_repeat) = (Vec::from_iter(0..n_rows), cuts.len());
        Ok(Self { rows, cuts, per_repeat, structure: Structure::default() })
    }

    /// The number of folds, in all repeats.
    pub fn count(&self) -> usize {
        self.cuts.len()
    }

    /// The number in one repeat.
    pub fn per_repeat(&self) -> usize {
        self.per_repeat
    }

    /// `random`, `blocks`, `forward` or `given`.
    pub fn split_name(&self) -> &'static str {
        match self.structure.split {
            Some(Split::Random) => "random",
            Some(Split::Blocks) => "blocks",
            Some(Split::Forward) => "forward",
            None => "given",
        }
    }

    /// The folds in words, such as "5 random folds of whole groups, dealt 2 times".
    pub fn how(&self) -> String {
        let once = Validation::describe_folds(
            Some(self.per_repeat),
            self.split_name(),
            self.groups().is_some(),
        );
        match self.count() / self.per_repeat {
            1 => once,
            repeats => format!("{once}, dealt {repeats} times"),
        }
    }

    /// The group of each row, if they were held out in groups.
    pub fn groups(&self) -> Option<&[usize]> {
        self.structure.groups.as_deref()
    }

    /// Why rows are held out in this way, if the user did not say.
    pub fn reason(&self) -> Option<&str> {
        self.structure.reason.as_deref()
    }

    /// The rows that a fold predicts, in order.
    pub fn test_rows(&self, fold: usize) -> &[usize] {
        &self.cuts[fold].0
    }

    /// The rows that it learns from, in order.
    pub fn training_rows(&self, fold: usize) -> Vec<usize> {
        let (test, training) = &self.cuts[fold];
        let mut tested = test.iter().peekable();
        let others = self.rows.iter().filter(move |row| tested.next_if_eq(row).is_none());
        training.clone().unwrap_or_else(|| others.copied().collect())
    }

    pub(crate) fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// The folds whose errors may choose this one's settings: those that test only on its training
    /// rows. They are the others of its repeat, or in a forward split the earlier ones.
    pub(crate) fn advisers(&self, fold: usize) -> Vec<usize> {
        let mut trains = vec![false; self.rows.last().map_or(0, |last| last + 1)];
        self.training_rows(fold).into_iter().for_each(|row| trains[row] = true);
        let advises = |&other: &usize| self.test_rows(other).iter().all(|&row| trains[row]);
        let first = fold - fold % self.per_repeat;
        (first..first + self.per_repeat).filter(advises).collect()
    }

    /// Whether some fold's training rows leave out more than its test rows.
    pub(crate) fn is_partial(&self) -> bool {
        self.cuts.iter().any(|(_, training)| training.is_some())
    }
}
