//! Which rows are held out together.

use std::collections::HashMap;
use std::hash::Hash;

use faer::MatRef;
use rand::seq::SliceRandom;
use twolayer_linalg::stream;

use crate::TuningError;
use crate::error::Result;

/// The fewest rows that leave something to train on when one is held out.
const MIN_ROWS: usize = 3;

/// How rows, or whole groups, are dealt into folds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Split {
    /// At random.
    #[default]
    Random,
    /// In consecutive blocks.
    Blocks,
    /// In consecutive blocks, each predicted only from those before it.
    Forward,
}

/// The structure of the rows, which every fold respects.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Resampling {
    split: Split,
    /// Each row's group, numbered in order of first appearance.
    groups: Option<Vec<usize>>,
    /// Whether the groups are just copies of rows.
    of_copies: bool,
}

impl Resampling {
    /// Folds of single rows.
    pub fn new(split: Split) -> Self {
        Self { split, ..Self::default() }
    }

    /// Keeps rows with equal labels in one fold. Groups are ordered by their first rows.
    pub fn with_groups<T: Eq + Hash>(self, labels: impl IntoIterator<Item = T>) -> Self {
        let mut numbers = HashMap::new();
        let number = |label| {
            let next = numbers.len();
            *numbers.entry(label).or_insert(next)
        };
        Self { groups: Some(labels.into_iter().map(number).collect()), ..self }
    }

    pub(crate) fn split(&self) -> Split {
        self.split
    }

    pub(crate) fn is_plain(&self) -> bool {
        *self == Self::default()
    }

    pub(crate) fn is_random(&self) -> bool {
        self.split == Split::Random
    }

    /// The structure of some of the rows.
    pub(crate) fn of_rows(&self, rows: &[usize]) -> Self {
        match &self.groups {
            Some(groups) => Self::new(self.split).with_groups(rows.iter().map(|&row| groups[row])),
            None => self.clone(),
        }
    }

    /// Groups the rows that are copies of each other, since a copy left in training rewards a model
    /// for memorising. Few inputs cannot memorise many rows, and there copies arise by chance.
    pub(crate) fn with_copies_together(&self, x: MatRef<'_, f64>, y: MatRef<'_, f64>) -> Self {
        if !self.is_plain() {
            return self.clone();
        }
        let mix = |hash: u64, value: &f64| {
            (hash ^ value.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(29)
        };
        let hash = |i| x.row(i).iter().chain(y.row(i).iter().take(64)).fold(0, mix);
        let grouped =
            Self { of_copies: true, ..Self::default() }.with_groups((0..x.nrows()).map(hash));
        let distinct = grouped.groups.iter().flatten().max().map_or(0, |last| last + 1);
        if (5..x.nrows().min(10 * x.ncols())).contains(&distinct) { grouped } else { self.clone() }
    }

    /// The rows of each group, or each row alone.
    pub(crate) fn units(&self, n_rows: usize) -> Result<Vec<Vec<usize>>> {
        let Some(groups) = &self.groups else {
            return Ok((0..n_rows).map(|row| vec![row]).collect());
        };
        if groups.len() != n_rows {
            return Err(TuningError::GroupCount { groups: groups.len(), rows: n_rows });
        }
        let returning = groups.windows(2).position(|pair| pair[1] < pair[0]);
        if let Some(row) = returning.filter(|_| self.split == Split::Forward) {
            return Err(TuningError::GroupsOverlap { row: row + 2 });
        }
        let mut units = vec![Vec::new(); groups.iter().max().map_or(0, |last| last + 1)];
        groups.iter().enumerate().for_each(|(row, &group)| units[group].push(row));
        Ok(units)
    }

    /// Folds for choosing settings: more of them where rows are few and fits are cheap.
    pub(crate) fn tuning_folds(&self, n_rows: usize, seed: u64) -> Result<Folds> {
        let available =
            self.units(n_rows)?.len().saturating_sub(usize::from(self.split == Split::Forward));
        let count = if n_rows < 200 { 10 } else { 5 };
        let repeats = if n_rows < 100 && available > count && self.is_random() { 2 } else { 1 };
        self.folds(n_rows, count.min(available).max(2), repeats, seed)
    }

    pub(crate) fn folds(
        &self,
        n_rows: usize,
        count: usize,
        repeats: usize,
        seed: u64,
    ) -> Result<Folds> {
        if n_rows < MIN_ROWS {
            return Err(TuningError::TooFew { units: "rows", found: n_rows, needed: MIN_ROWS });
        }
        let (mut units, forward) = (self.units(n_rows)?, self.split == Split::Forward);
        let needed = count.saturating_add(usize::from(forward));
        if units.len() < needed {
            let name = match &self.groups {
                Some(_) if self.of_copies => "distinct rows",
                Some(_) => "groups",
                None => "rows",
            };
            return Err(TuningError::TooFew { units: name, found: units.len(), needed });
        }
        let mut folds = Folds { blocks: Vec::new(), folds: Vec::new(), per_repeat: count };
        for repeat in 0..repeats {
            let mut blocks = vec![Vec::new(); needed];
            if self.is_random() {
                units.shuffle(&mut stream(seed, repeat as u64));
            }
            for (index, unit) in units.iter().enumerate() {
                blocks[index * needed / units.len()].extend(unit);
            }
            blocks.iter_mut().for_each(|rows| rows.sort_unstable());
            let (first, end) = (folds.blocks.len(), folds.blocks.len() + needed);
            folds.blocks.extend(blocks);
            folds.folds.extend(
                (end - count..end)
                    .map(|test| Roles { pool: first..if forward { test } else { end }, test }),
            );
        }
        Ok(folds)
    }
}

/// Blocks of rows, and the folds that are made of them.
#[derive(Debug, Clone)]
pub(crate) struct Folds {
    pub(crate) blocks: Vec<Vec<usize>>,
    folds: Vec<Roles>,
    pub(crate) per_repeat: usize,
}

/// What the blocks do in one fold.
#[derive(Debug, Clone)]
struct Roles {
    /// The blocks to train on, apart from the test block.
    pool: std::ops::Range<usize>,
    test: usize,
}

impl Folds {
    pub(crate) fn len(&self) -> usize {
        self.folds.len()
    }

    pub(crate) fn training_blocks(&self, fold: usize) -> impl Iterator<Item = usize> {
        let Roles { pool, test } = self.folds[fold].clone();
        pool.filter(move |&block| block != test)
    }

    pub(crate) fn test_block(&self, fold: usize) -> usize {
        self.folds[fold].test
    }

    pub(crate) fn training_rows(&self, fold: usize) -> Vec<usize> {
        let mut rows: Vec<usize> =
            self.training_blocks(fold).flat_map(|block| &self.blocks[block]).copied().collect();
        rows.sort_unstable();
        rows
    }

    pub(crate) fn test_rows(&self, fold: usize) -> &[usize] {
        &self.blocks[self.test_block(fold)]
    }

    /// The number of held-out rows over all folds.
    pub(crate) fn tested_rows(&self) -> usize {
        (0..self.len()).map(|fold| self.test_rows(fold).len()).sum()
    }

    /// The other folds of the same repeat, none of which holds out any of this fold's rows.
    pub(crate) fn others(&self, fold: usize) -> impl Iterator<Item = usize> {
        let first = fold - fold % self.per_repeat;
        (first..first + self.per_repeat).filter(move |&other| other != fold)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn groups_stay_whole_and_every_row_is_tested_once_per_repeat() {
        let folds = Resampling::default()
            .with_groups((0..40).map(|row| row % 7))
            .folds(40, 3, 2, 5)
            .unwrap();
        assert_eq!((folds.len(), folds.tested_rows()), (6, 80));
        for fold in 0..6 {
            let (training, test) = (folds.training_rows(fold), folds.test_rows(fold));
            assert_eq!(training.len() + test.len(), 40);
            assert!(training.iter().all(|a| test.iter().all(|b| a % 7 != b % 7)));
        }
    }

    #[test]
    fn forward_folds_train_only_on_the_past() {
        let folds = Resampling::new(Split::Forward).folds(12, 3, 1, 0).unwrap();
        for fold in 0..3 {
            let start = 3 * (fold + 1);
            assert_eq!(folds.training_rows(fold), (0..start).collect::<Vec<_>>());
            assert_eq!(folds.test_rows(fold), [start, start + 1, start + 2]);
        }
    }
}
