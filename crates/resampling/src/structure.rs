//! How the rows hang together.

use serde::{Deserialize, Serialize};
use twolayer_model::Apart;

use crate::labels::gathered;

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

/// A pattern in the rows that is harmless if new rows come from among them, and flatters the score
/// if they come from new batches or a later time. The data cannot tell which.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum Doubt {
    /// Neighbouring rows resemble each other. This is the stretch of every row of the data.
    Runs(Vec<usize>),
    /// The rows form a few tight clusters. This is the cluster of every row of the data.
    Clusters(Vec<usize>),
    /// The rows are a series. A block within it lies between known rows, and a later one does not.
    Trend,
}

impl Doubt {
    /// What a second score holds out, as [`Apart::by`] has it.
    pub fn held_out(&self) -> &'static str {
        match self {
            Self::Runs(_) => Apart::STRETCHES,
            Self::Clusters(_) => Apart::CLUSTERS,
            Self::Trend => Apart::LATER_ROWS,
        }
    }
}

/// How the rows hang together, as the user said or as the data show.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Structure {
    /// How to deal them.
    pub split: Split,
    /// The group of every row of the data.
    pub groups: Option<Vec<usize>>,
    /// What was found out, and not said by the user.
    pub reason: Option<String>,
    /// What could not be found out.
    pub doubt: Option<Doubt>,
}

impl Structure {
    /// Whether rows can be held out one at a time.
    pub fn is_independent(&self) -> bool {
        self.split == Split::Random && self.groups.is_none()
    }

    /// The rows of each group, or each row alone.
    pub(crate) fn grouped(&self, rows: &[usize]) -> Vec<Vec<usize>> {
        match &self.groups {
            Some(groups) => gathered(rows, |row| groups[row]),
            None => rows.iter().map(|&row| vec![row]).collect(),
        }
    }

    /// The first row of each group, or every row.
    pub(crate) fn firsts(&self, rows: &[usize]) -> Vec<usize> {
        match self.groups {
            Some(_) => self.grouped(rows).iter().map(|group| group[0]).collect(),
            None => rows.to_vec(),
        }
    }

    /// What messages call the things that are dealt.
    pub(crate) fn noun(&self) -> &'static str {
        match (&self.groups, &self.reason) {
            (Some(_), Some(_)) => "distinct samples",
            (Some(_), None) => "groups",
            (None, _) => "rows",
        }
    }
}
