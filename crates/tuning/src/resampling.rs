//! What the user says of how to hold rows out.

use std::collections::HashSet;
use std::hash::Hash;

use crate::constants::{DOMINANT_GROUP, TUNING_FOLDS};
use crate::error::Result;
use crate::folds::{Structure, numbered};
use crate::study::Study;
use crate::{Folds, Split, TuningError, screening};

/// The structure of the rows, which every fold respects. By default it is worked out from the
/// data: scans of one sample stay together, and rows that follow each other are cut into blocks.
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
    pub(crate) fn nested(&self) -> Self {
        Self { given: None, ..self.clone() }
    }

    pub(crate) fn is_forward(&self) -> bool {
        self.split == Some(Split::Forward)
    }

    /// With lags, groups are runs, which given folds may cut.
    pub(crate) fn check(&self, n_rows: usize, has_lags: bool) -> Result<()> {
        if let Some(value) = self.n_folds.filter(|&count| count < 2) {
            return Err(TuningError::Count {
                name: "the number of folds",
                value,
                range: "2 or more",
            });
        }
        self.given.iter().try_for_each(|folds| check_rows(folds, n_rows))?;
        let Some(groups) = &self.groups else { return Ok(()) };
        if groups.len() != n_rows {
            return Err(TuningError::GroupCount { groups: groups.len(), rows: n_rows });
        }
        for (folds, k) in self
            .given
            .iter()
            .filter(|_| !has_lags)
            .flat_map(|folds| (0..folds.count()).map(move |k| (folds, k)))
        {
            let tested: HashSet<usize> =
                folds.test_rows(k).iter().map(|&row| groups[row]).collect();
            if folds.training_rows(k).iter().any(|&row| tested.contains(&groups[row])) {
                let problem =
                    "tests a group that it also trains on; the folds must keep the groups whole";
                return Err(TuningError::Fold { fold: k + 1, problem });
            }
        }
        let returning = groups.windows(2).position(|pair| pair[1] < pair[0]);
        match returning.filter(|_| self.is_forward()) {
            Some(row) => Err(TuningError::GroupsOverlap { row: row + 2 }),
            None => Ok(()),
        }
    }

    /// What the user said, completed from the data.
    pub(crate) fn structure(&self, study: &Study<'_>) -> Structure {
        let said = Structure {
            split: self.given.is_none().then(|| self.split.unwrap_or_default()),
            groups: self.groups.clone(),
            reason: None,
        };
        let (x, rows) = (study.features.before_lags(), &study.active);
        match (said.split, self.split) {
            _ if said.groups.is_some() => said,
            (Some(_), None) => screening::structure((x, &study.wild), study.y, rows),
            (_, Some(Split::Random)) => screening::copies(x, study.y, rows),
            _ => said,
        }
    }

    /// Whether the user has asked for folds as such.
    pub(crate) fn wants_folds(&self) -> bool {
        self.given.is_some() || self.n_folds.is_some()
    }

    /// The folds on which settings are chosen.
    pub(crate) fn tuning_folds(&self, study: &Study<'_>) -> Result<Folds> {
        let (structure, active) = (self.structure(study), &study.active);
        if let Some(given) = &self.given {
            let mut folds = given.clone();
            folds.structure = structure;
            return Ok(folds);
        }
        self.deal(structure, (&study.rows, active), study.seed)
    }

    /// The tuning folds of so many rows that are not at hand, as the user said to make them.
    ///
    /// # Errors
    /// If there are too few rows or groups.
    pub fn folds(&self, n_rows: usize, seed: u64) -> Result<Folds> {
        self.check(n_rows, false)?;
        let structure = Structure {
            split: Some(self.split.unwrap_or_default()),
            groups: self.groups.clone(),
            reason: None,
        };
        let rows = Vec::from_iter(0..n_rows);
        self.given.clone().map_or_else(|| self.deal(structure, (&rows, &rows), seed), Ok)
    }

    fn deal(
        &self,
        mut structure: Structure,
        (rows, active): (&[usize], &[usize]),
        seed: u64,
    ) -> Result<Folds> {
        let usual = TUNING_FOLDS.into_iter().find(|&(below, ..)| active.len() < below);
        let (_, count, repeats) = usual.unwrap_or(TUNING_FOLDS[0]);
        cut_dominant_group(&mut structure, active, self.n_folds.unwrap_or(count));
        let available =
            structure.firsts(active).len().saturating_sub(usize::from(self.is_forward()));
        let size = match self.n_folds {
            Some(count) => (count, 1),
            None if available > count && structure.split == Some(Split::Random) => (count, repeats),
            None => (count.min(available).max(2), 1),
        };
        structure.deal((rows, active), size, seed)
    }
}

pub(crate) fn check_rows(folds: &Folds, n_rows: usize) -> Result<()> {
    match folds.rows().len() {
        found if found == n_rows => Ok(()),
        found => Err(TuningError::Conflict(format!(
            "the folds are for {found} rows, but there are {n_rows}"
        ))),
    }
}

/// With a group of nearly all rows, one fold would train on almost nothing and the others test
/// almost nothing. So its consecutive parts are dealt evenly among the other groups.
fn cut_dominant_group(structure: &mut Structure, rows: &[usize], count: usize) {
    let units = if structure.groups.is_some() { structure.units(rows) } else { return };
    let dominant = units.iter().find(|unit| unit.len() as f64 > DOMINANT_GROUP * rows.len() as f64);
    let (Some(dominant), Some(groups), 2..) = (dominant, &mut structure.groups, units.len()) else {
        return;
    };
    let (first, parts) = (groups.len(), units.len().max(count).next_multiple_of(count) * 2);
    let parts = parts.min(dominant.len());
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
