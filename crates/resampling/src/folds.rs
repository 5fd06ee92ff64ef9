//! Training rows and test rows.

use std::hash::Hash;

use rand::seq::SliceRandom;
use serde::{Deserialize, Serialize};
use twolayer_linalg::stream;
use twolayer_model::Validation;

use crate::constants::{APART_FOLDS, MIN_ROWS};
use crate::error::Result;
use crate::labels::{self, gathered, numbered};
use crate::{Doubt, ResamplingError, Split, Structure};

/// Pairs of training rows and test rows. Rows count from zero.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Folds {
    /// The rows that take part, in order.
    rows: Vec<usize>,
    cuts: Vec<Cut>,
    per_repeat: usize,
    /// Whether the user made them. The structure then only says which rows are independent.
    are_given: bool,
    structure: Structure,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct Cut {
    test: Vec<usize>,
    /// None if they are all the other rows.
    training: Option<Vec<usize>>,
}

impl Folds {
    /// A fold for each distinct label, which tests the rows that have it and trains on the others.
    ///
    /// # Errors
    /// If all labels are the same.
    pub fn from_ids<T: Eq + Hash>(labels: impl IntoIterator<Item = T>) -> Result<Self> {
        let numbers = numbered(labels);
        let tests = gathered(&Vec::from_iter(0..numbers.len()), |row| numbers[row]);
        if tests.len() < 2 {
            return Err(ResamplingError::TooFew { units: "folds", found: tests.len(), needed: 2 });
        }
        let cuts = tests.into_iter().map(|test| Cut { test, training: None });
        Ok(Self::given(numbers.len(), cuts.collect()))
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
                    cuts.push(Cut { test, training: (both.len() < n_rows).then_some(training) });
                    continue;
                }
            };
            return Err(ResamplingError::Fold { fold: cuts.len() + 1, problem });
        }
        if cuts.is_empty() {
            return Err(ResamplingError::TooFew { units: "folds", found: 0, needed: 1 });
        }
        Ok(Self::given(n_rows, cuts))
    }

    fn given(n_rows: usize, cuts: Vec<Cut>) -> Self {
        Self {
            rows: Vec::from_iter(0..n_rows),
            per_repeat: cuts.len(),
            cuts,
            are_given: true,
            structure: Structure::default(),
        }
    }

    pub(crate) fn with_structure(self, structure: Structure) -> Self {
        Self { structure, ..self }
    }

    /// Deals the `active` ones of the rows into so many folds, so many times. The others are only
    /// predicted: with their group, or else with the row before them.
    pub(crate) fn deal(
        structure: Structure,
        rows: &[usize],
        active: &[usize],
        count: usize,
        repeats: usize,
        seed: u64,
    ) -> Result<Self> {
        if active.len() < MIN_ROWS {
            let found = active.len();
            return Err(ResamplingError::TooFew { units: "rows", found, needed: MIN_ROWS });
        }
        let mut firsts = structure.firsts(active);
        let is_forward = structure.split == Split::Forward;
        let needed = count.saturating_add(usize::from(is_forward));
        if firsts.len() < needed {
            let found = firsts.len();
            return Err(ResamplingError::TooFew { units: structure.noun(), found, needed });
        }
        let label = |row| structure.groups.as_ref().map_or(row, |groups| groups[row]);
        let n_labels = labels::count(structure.groups.as_deref().unwrap_or(rows));
        let mut cuts = Vec::new();
        for repeat in 0..repeats {
            if structure.split == Split::Random {
                firsts.shuffle(&mut stream(seed, repeat as u64));
            }
            let mut places = vec![None; n_labels];
            for (k, &first) in firsts.iter().enumerate() {
                places[label(first)] = Some(k * needed / firsts.len());
            }
            let mut blocks = vec![Vec::new(); needed];
            let mut block = 0;
            for &row in rows {
                block = places[label(row)].unwrap_or(block);
                blocks[block].push(row);
            }
            for k in needed - count..needed {
                let mut training = is_forward.then(|| blocks[..k].concat());
                training.iter_mut().for_each(|rows| rows.sort_unstable());
                cuts.push(Cut { test: blocks[k].clone(), training });
            }
        }
        Ok(Self { rows: rows.to_vec(), cuts, per_repeat: count, are_given: false, structure })
    }

    /// The folds of a second score, which hold out whole the runs or clusters that these may cut,
    /// or predict the later half of a series from the rows before. There are none unless the rows left a [`Doubt`].
    pub fn apart(&self) -> Option<Self> {
        let (split, groups) = match self.structure.doubt.as_ref().filter(|_| !self.are_given)? {
            Doubt::Runs(sets) | Doubt::Clusters(sets) => (Split::Blocks, Some(sets.clone())),
            Doubt::Trend => (Split::Forward, self.structure.groups.clone()),
        };
        let structure = Structure { split, groups, ..Structure::default() };
        let count = APART_FOLDS.min(structure.firsts(&self.rows).len());
        let mut folds = Self::deal(structure, &self.rows, &self.rows, count, 1, 0).ok()?;
        if split == Split::Forward {
            // The earlier folds would score low just for their few training rows.
            folds.cuts.drain(..count / 2);
            folds.per_repeat = folds.cuts.len();
        }
        Some(folds)
    }

    /// The sets of rows that are independent of each other: single rows, groups, or consecutive
    /// blocks of a series. Standard errors are taken over these.
    pub fn units(&self) -> Vec<Vec<usize>> {
        match (self.structure.split, self.are_given) {
            (Split::Random, _) => self.structure.grouped(&self.rows),
            (_, false) => self.cuts.iter().map(|cut| cut.test.clone()).collect(),
            (_, true) => {
                let mut tested = Vec::from_iter(self.cuts.iter().flat_map(|cut| cut.test.clone()));
                tested.sort_unstable();
                tested.dedup();
                tested.chunks(tested.len().div_ceil(APART_FOLDS)).map(<[_]>::to_vec).collect()
            }
        }
    }

    /// The number of folds, in all repeats.
    pub fn count(&self) -> usize {
        self.cuts.len()
    }

    /// The number in one repeat.
    pub fn per_repeat(&self) -> usize {
        self.per_repeat
    }

    /// How often these folds test a row, on average over the rows that they test.
    pub fn times_tested(&self, folds: &[usize]) -> f64 {
        if !self.are_given {
            return folds.len().div_ceil(self.per_repeat).max(1) as f64;
        }
        let mut times = vec![0_u32; self.rows.len()];
        folds.iter().flat_map(|&fold| self.test_rows(fold)).for_each(|&row| times[row] += 1);
        let tested = times.iter().filter(|&&count| count > 0).count().max(1);
        (times.into_iter().map(f64::from).sum::<f64>() / tested as f64).max(1.0)
    }

    /// `random`, `blocks`, `forward` or `given`.
    pub fn split_name(&self) -> &'static str {
        match self.structure.split {
            _ if self.are_given => "given",
            Split::Random => "random",
            Split::Blocks => "blocks",
            Split::Forward => "forward",
        }
    }

    /// The folds in words, such as "5 random folds of whole groups, dealt 2 times".
    pub fn how(&self) -> String {
        let grouped = self.groups().is_some();
        let once = Validation::describe_folds(Some(self.per_repeat), self.split_name(), grouped);
        match self.count() / self.per_repeat {
            1 => once,
            repeats => format!("{once}, dealt {repeats} times"),
        }
    }

    /// How the rows hang together.
    pub fn structure(&self) -> &Structure {
        &self.structure
    }

    /// Whether the user made these folds.
    pub fn are_given(&self) -> bool {
        self.are_given
    }

    /// The group of each row, if they were held out in groups.
    pub fn groups(&self) -> Option<&[usize]> {
        let were_only_found = self.are_given && self.structure.reason.is_some();
        self.structure.groups.as_deref().filter(|_| !were_only_found)
    }

    /// Why rows are held out in this way, if the user did not say.
    pub fn reason(&self) -> Option<&str> {
        self.structure.reason.as_deref().filter(|_| !self.are_given)
    }

    /// The rows that take part, in order.
    pub fn rows(&self) -> &[usize] {
        &self.rows
    }

    /// Checks that these are the folds of so many rows.
    ///
    /// # Errors
    /// If they are not.
    pub fn check_rows(&self, rows: usize) -> Result<()> {
        let found = self.rows.len();
        if found == rows { Ok(()) } else { Err(ResamplingError::RowCount { found, rows }) }
    }

    /// The rows that a fold predicts, in order.
    pub fn test_rows(&self, fold: usize) -> &[usize] {
        &self.cuts[fold].test
    }

    /// The rows that a fold learns from, in order.
    pub fn training_rows(&self, fold: usize) -> Vec<usize> {
        let Cut { test, training } = &self.cuts[fold];
        let mut tested = test.iter().peekable();
        let others = self.rows.iter().filter(move |row| tested.next_if_eq(row).is_none());
        training.clone().unwrap_or_else(|| others.copied().collect())
    }

    /// The folds that test only on this one's training rows, so that their errors may choose its
    /// settings. They are the others of its repeat, or in a forward split the earlier ones.
    pub fn within_training_rows(&self, fold: usize) -> Vec<usize> {
        let first = fold - fold % self.per_repeat;
        let repeat = first..first + self.per_repeat;
        if !self.are_given {
            let is_forward = self.structure.split == Split::Forward;
            return repeat.filter(|&other| other < fold || (other > fold && !is_forward)).collect();
        }
        let mut trains = vec![false; self.rows.len()];
        self.training_rows(fold).into_iter().for_each(|row| trains[row] = true);
        repeat.filter(|&other| self.test_rows(other).iter().all(|&row| trains[row])).collect()
    }

    /// Whether some fold's training rows leave out more than its test rows, as forward ones do.
    pub fn is_partial(&self) -> bool {
        self.cuts.iter().any(|cut| cut.training.is_some())
    }
}
