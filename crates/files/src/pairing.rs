//! Matching the rows of two files.

use std::collections::{HashMap, HashSet};

use crate::cell::is_number;
use crate::columns::folded;
use crate::comparison::Comparison;
use crate::error::Fault;
use crate::grid::{Gap, Grid};
use crate::labels::{Labels, is_index_heading};

/// How the rows of two files are paired.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Pairing {
    /// In order, after checking that any labels and empty rows agree.
    #[default]
    Checked,
    /// In order, whatever their labels.
    Position,
    /// By their labels.
    Label,
    /// By their labels, keeping only the samples that both files have.
    Inner,
}

impl Pairing {
    pub(crate) fn is_by_label(self) -> bool {
        matches!(self, Self::Label | Self::Inner)
    }
}

/// The columns on which the rows of two files are compared.
pub(crate) struct Keys<'a>(Vec<[&'a Labels; 2]>);

impl<'a> Keys<'a> {
    /// Those that both files name alike, or else the chief one of each.
    pub(crate) fn of(x: &'a [Labels], y: &'a [Labels]) -> Option<Self> {
        let chiefs = [Labels::chief(x)?, Labels::chief(y)?];
        let pairs = || x.iter().flat_map(|own| y.iter().map(move |other| [own, other]));
        let are_alike = |[a, b]: &[&Labels; 2]| {
            !is_index_heading(&a.heading) && folded(&a.heading) == folded(&b.heading)
        };
        let mut keys = Self(pairs().filter(are_alike).collect());
        if keys.0.is_empty() {
            // Where only one file has labels beside its index, the other's are either of the two.
            let others = pairs().filter(|_| (x.len() == 1) != (y.len() == 1));
            let shared = |pair| Self(vec![pair]).shared();
            keys.0.push(others.fold(chiefs, |a, b| if shared(b) > shared(a) { b } else { a }));
        }
        // Labels that repeat do not show a change of order among themselves.
        let is_in_order = || chiefs[0].is_index() || keys.are_in_order();
        if x.len().min(y.len()) > 1 && is_in_order() && !keys.are_distinct(0) {
            let indexes = |all: &'a [Labels]| all.iter().rev().filter(|labels| labels.is_index());
            keys.0.extend(indexes(x).zip(indexes(y)).map(<[_; 2]>::from));
        }
        Some(keys)
    }

    pub(crate) fn from_pairs(pairs: Vec<[&'a Labels; 2]>) -> Self {
        Self(pairs)
    }

    fn compared(&self) -> Comparison {
        let levels = self.0.iter().map(|pair| pair.map(|labels| &labels.values[..]));
        Comparison::of_levels(&Vec::from_iter(levels))
    }

    fn are_in_order(&self) -> bool {
        self.0.iter().all(|[x, y]| x.values == y.values)
    }

    pub(crate) fn are_distinct(&self, file: usize) -> bool {
        self.compared().is_distinct(file)
    }

    /// The number of different labels that both files have.
    pub(crate) fn shared(&self) -> usize {
        let [x, y] = self.compared().texts.map(HashSet::<String>::from_iter);
        x.intersection(&y).count()
    }

    /// Whether some rows can be paired by these labels.
    pub(crate) fn can_join(&self) -> bool {
        self.matches(true).is_ok()
    }

    /// The first row whose labels differ, and the two labels.
    pub(crate) fn first_mismatch(&self) -> Option<(usize, [String; 2])> {
        let comparison = (!self.are_in_order()).then(|| self.compared())?;
        let row = comparison.first_difference()?;
        Some((row, comparison.texts.map(|mut texts| texts.swap_remove(row))))
    }

    /// Each row of the first file with its row in the second. Rows without one are left out if
    /// `may_lack`.
    pub(crate) fn matches(&self, may_lack: bool) -> Result<Vec<(usize, usize)>, Fault> {
        let [x, y] = self.compared().texts;
        let mut rows_of_y = HashMap::new();
        for labels in [&x, &y] {
            rows_of_y.clear();
            for (row, label) in labels.iter().enumerate() {
                if label.is_empty() {
                    return Err(Fault::Unpairable(format!("sample {} has no label", row + 1)));
                } else if rows_of_y.insert(label, row).is_some() {
                    return Err(Fault::Unpairable(format!("{label:?} labels several rows")));
                }
            }
        }
        let pairs: Vec<_> =
            (0..x.len()).filter_map(|row| Some((row, *rows_of_y.get(&x[row])?))).collect();
        match x.iter().find(|label| !rows_of_y.contains_key(label)) {
            Some(label) if !may_lack || pairs.is_empty() => {
                let hint = if pairs.is_empty() {
                    ", or any other"
                } else {
                    "; --join inner keeps the samples that X and Y share"
                };
                Err(Fault::Unpairable(format!("it has no row {label:?}{hint}")))
            }
            _ => Ok(pairs),
        }
    }
}

/// pandas' index 0, 1, 2, … as the labels of a file that has no others, where that says something
/// about the `other` file's rows: they pair by label, or have the same labels in another order.
/// An index that was reset says nothing about other labels.
pub(crate) fn default_index(
    grid: &Grid,
    identifiers: &[Labels],
    other: &[Labels],
    pairing: Pairing,
) -> Option<Labels> {
    let values = || Vec::from_iter((0..grid.shape.0).map(|row| (grid.line(row) - 1).to_string()));
    let is_shuffled = |labels: &Labels| {
        labels.values.iter().all(|label| is_number(label))
            && Comparison::of(&labels.values, &values()).first_misplaced().is_some()
    };
    let matters = || pairing.is_by_label() || other.iter().any(is_shuffled);
    (grid.has_default_index && identifiers.is_empty() && matters())
        .then(|| Labels { heading: String::new(), values: values() })
}

/// The row of Y for each row of X, if Y is short by its empty rows and X has none among its own.
/// An empty row gives `Err` with its line.
pub(crate) fn rows_with_gaps(x: &Grid, y: &Grid) -> Option<Vec<Result<usize, u64>>> {
    let (missing, spare) = y.gaps.split_at_checked(x.shape.0.checked_sub(y.shape.0)?)?;
    let are_last = |gaps: &[Gap], grid: &Grid| gaps.iter().all(|gap| gap.row == grid.shape.0);
    // A blank line is a missing value only in one column, and at its end only if it has others.
    let are_values =
        (y.shape.1 == 1 && !are_last(missing, y)) || !missing.iter().any(|gap| gap.is_blank);
    let mut rows =
        Vec::from_iter((0..y.shape.0).map(Ok).chain(missing.iter().map(|gap| Err(gap.line))));
    rows.sort_by_key(|row| row.map_or_else(|line| line, |row| y.line(row)));
    (are_values && are_last(spare, y) && are_last(&x.gaps, x)).then_some(rows)
}
