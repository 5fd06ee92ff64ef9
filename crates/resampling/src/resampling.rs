//! What the user says of how to hold rows out, and the folds that come of it.

use std::collections::HashSet;
use std::hash::Hash;

use crate::constants::{DOMINANT_GROUP, TUNING_FOLDS};
use crate::error::Result;
use crate::labels::numbered;
use crate::{Folds, ResamplingError, Split, Structure, Table, screening};

const MAX_REPEATS: usize = 1000;

/// The structure of the rows, which every fold respects. By default it is worked out from the
/// data: repeats of one sample stay together, and a series is cut into blocks.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Resampling {
    split: Option<Split>,
    /// Each row's group, numbered in order of first appearance.
    groups: Option<Vec<usize>>,
    given: Option<Folds>,
    n_folds: Option<usize>,
}

impl Resampling {
    /// Folds of single rows, dealt in this way. Only exact copies are kept together, in a random split.
    pub fn new(split: Split) -> Self {
        Self { split: Some(split), ..Self::default() }
    }

    /// Just these folds.
    pub fn given(folds: Folds) -> Self {
        Self { given: Some(folds), ..Self::default() }
    }

    /// Keeps rows with equal labels in one fold. Groups are ordered by their first rows.
    pub fn with_groups<T: Eq + Hash>(self, labels: impl IntoIterator<Item = T>) -> Self {
        Self { groups: Some(numbered(labels)), ..self }
    }

    /// Tunes on so many folds, or on a number that suits the rows.
    pub fn with_folds(self, count: impl Into<Option<usize>>) -> Self {
        Self { n_folds: count.into(), ..self }
    }

    /// The group of each row, numbered in order of first appearance.
    pub fn groups(&self) -> Option<&[usize]> {
        self.groups.as_deref()
    }

    /// The same structure for the training rows of an outer fold, to which given folds do not apply.
    pub fn nested(&self) -> Self {
        Self { given: None, ..self.clone() }
    }

    /// Whether each fold is predicted only from the rows before it.
    pub fn is_forward(&self) -> bool {
        self.split == Some(Split::Forward)
    }

    /// Whether the user has asked for folds as such, so that leave-one-out will not do.
    pub fn wants_folds(&self) -> bool {
        self.given.is_some() || self.n_folds.is_some()
    }

    /// Checks that this suits so many rows. With lags, groups are runs, which given folds may cut.
    ///
    /// # Errors
    /// If the groups or the folds are those of other rows, or do not agree with each other.
    pub fn check(&self, n_rows: usize, has_lags: bool) -> Result<()> {
        self.n_folds.into_iter().try_for_each(check_fold_count)?;
        self.given.iter().try_for_each(|folds| folds.check_rows(n_rows))?;
        let Some(groups) = &self.groups else { return Ok(()) };
        if groups.len() != n_rows {
            return Err(ResamplingError::GroupCount { groups: groups.len(), rows: n_rows });
        }
        if let Some(folds) = self.given.as_ref().filter(|_| !has_lags) {
            (0..folds.count()).try_for_each(|fold| check_whole_groups(folds, fold, groups))?;
        }
        let returning = groups.windows(2).position(|pair| pair[1] < pair[0]);
        match returning.filter(|_| self.is_forward()) {
            Some(row) => Err(ResamplingError::GroupsOverlap { row: row + 2 }),
            None => Ok(()),
        }
    }

    fn as_said(&self) -> Structure {
        let split = self.split.unwrap_or_default();
        Structure { split, groups: self.groups.clone(), ..Structure::default() }
    }

    /// What the user said, completed from the data.
    pub fn structure(&self, table: &Table<'_>) -> Structure {
        match (self.split, &self.groups) {
            (None, None) => screening::structure(table),
            (Some(Split::Random), None) => screening::structure_of_copies(table),
            _ => self.as_said(),
        }
    }

    /// The folds on which settings are chosen.
    ///
    /// # Errors
    /// If there are too few rows or groups.
    pub fn tuning_folds(&self, table: &Table<'_>, seed: u64) -> Result<Folds> {
        self.deal_for_tuning(self.structure(table), &table.rows, &table.active, seed)
    }

    /// The tuning folds of so many rows that are not at hand, as the user said to make them.
    ///
    /// # Errors
    /// If there are too few rows or groups.
    pub fn folds(&self, n_rows: usize, seed: u64) -> Result<Folds> {
        self.check(n_rows, false)?;
        let rows = Vec::from_iter(0..n_rows);
        self.deal_for_tuning(self.as_said(), &rows, &rows, seed)
    }

    /// So many outer folds for nested cross-validation, dealt so many times; or the given ones.
    ///
    /// # Errors
    /// If there are too few rows or groups, or repeats of folds that do not vary.
    pub fn outer_folds(
        &self,
        table: &Table<'_>,
        count: usize,
        repeats: usize,
        seed: u64,
    ) -> Result<Folds> {
        check_fold_count(count)?;
        let structure = self.structure(table);
        let do_vary = structure.split == Split::Random && self.given.is_none();
        let range = match repeats {
            2.. if !do_vary && structure.reason.is_some() && self.given.is_none() => {
                "1, since the rows are a series and so are held out in blocks; \
                 ask for a random split to overrule that"
            }
            2.. if !do_vary => "1, since these folds do not vary",
            1..=MAX_REPEATS => {
                return match &self.given {
                    Some(given) => Ok(given.clone().with_structure(structure)),
                    None => {
                        Folds::deal(structure, &table.rows, &table.active, count, repeats, seed)
                    }
                };
            }
            _ => "from 1 to 1000",
        };
        Err(ResamplingError::Count { name: "the number of repeats", value: repeats, range })
    }

    fn deal_for_tuning(
        &self,
        mut structure: Structure,
        rows: &[usize],
        active: &[usize],
        seed: u64,
    ) -> Result<Folds> {
        if let Some(given) = &self.given {
            return Ok(given.clone().with_structure(structure));
        }
        let usual = TUNING_FOLDS.into_iter().find(|&(below, ..)| active.len() < below);
        let (_, count, repeats) = usual.unwrap_or(TUNING_FOLDS[0]);
        cut_dominant_group(&mut structure, active, self.n_folds.unwrap_or(count));
        let available =
            structure.firsts(active).len().saturating_sub(usize::from(self.is_forward()));
        let (count, repeats) = match self.n_folds {
            Some(count) => (count, 1),
            None if available > count && structure.split == Split::Random => (count, repeats),
            None => (count.min(available).max(2), 1),
        };
        Folds::deal(structure, rows, active, count, repeats, seed)
    }
}

fn check_fold_count(value: usize) -> Result<()> {
    match value {
        2.. => Ok(()),
        _ => Err(ResamplingError::Count { name: "the number of folds", value, range: "2 or more" }),
    }
}

fn check_whole_groups(folds: &Folds, fold: usize, groups: &[usize]) -> Result<()> {
    let tested: HashSet<usize> = folds.test_rows(fold).iter().map(|&row| groups[row]).collect();
    if folds.training_rows(fold).iter().any(|&row| tested.contains(&groups[row])) {
        let problem = "tests a group that it also trains on; the folds must keep the groups whole";
        return Err(ResamplingError::Fold { fold: fold + 1, problem });
    }
    Ok(())
}

/// With a group of nearly all rows, one fold would train on almost nothing and the others test
/// almost nothing. So its consecutive parts are dealt evenly among the other groups.
fn cut_dominant_group(structure: &mut Structure, rows: &[usize], count: usize) {
    let sets = if structure.groups.is_some() { structure.grouped(rows) } else { return };
    let dominant = sets.iter().find(|set| set.len() as f64 > DOMINANT_GROUP * rows.len() as f64);
    let (Some(dominant), Some(groups), 2..) = (dominant, &mut structure.groups, sets.len()) else {
        return;
    };
    let first = groups.len();
    let parts = (sets.len().max(count).next_multiple_of(count) * 2).min(dominant.len());
    for (k, &row) in dominant.iter().enumerate() {
        groups[row] = first + k * parts / dominant.len();
    }
    *groups = numbered(groups.iter());
    structure.reason = Some(format!(
        "one group holds {} of the {} rows, so it was cut into consecutive parts, and the error is \
         mostly that within it",
        dominant.len(),
        rows.len()
    ));
}
