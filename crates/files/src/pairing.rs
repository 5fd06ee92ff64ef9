//! Matching the rows of two files.

use std::collections::{HashMap, HashSet};

use crate::{Fault, Table};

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

/// The other file's row for each row of `x`, or nothing if they are already in order.
pub(crate) fn match_rows(
    x: &Table,
    labels: Option<&[String]>,
    index: Option<&[String]>,
    rows: usize,
    pairing: Pairing,
) -> Result<Option<Vec<usize>>, Fault> {
    let (expected, other) = (x.shape.0, x.path.clone());
    if rows != expected {
        let hint = match rows.abs_diff(expected) {
            _ if x.shape.1 == rows => "samples must be rows, so one file may need transposing",
            1 => {
                "both need one row per sample. If a header was taken for data, or data for one, use --header"
            }
            _ => "both need one row per sample",
        };
        return Err(Fault::RowCount { found: rows, expected, other, hint });
    }
    let both = x.labels().map(|labels| labels.values.as_slice()).zip(labels);
    let among = |some: &[String], all: &[String]| {
        let all: HashSet<_> = all.iter().collect();
        some.iter().all(|label| all.contains(label))
    };
    // Where only one file has labels beside its index, the other's are either of the two.
    let keys = both.map(|(own, theirs)| match (x.index.as_deref(), index) {
        (Some(index), None) if !among(theirs, own) && among(theirs, index) => (index, theirs),
        (None, Some(index)) if !among(own, theirs) && among(own, index) => (own, index),
        // Labels that repeat do not show a change of order among themselves.
        (Some(a), Some(b)) if own == theirs && own.iter().collect::<HashSet<_>>().len() < rows => {
            (a, b)
        }
        _ => (own, theirs),
    });
    match (pairing, keys) {
        (Pairing::Label | Pairing::Inner, None) => {
            Err(Fault::Unpairable("both files need a leading column of labels".into()))
        }
        (Pairing::Label | Pairing::Inner, Some((wanted, labels))) => {
            let mut unused = HashMap::new();
            if let Some((_, label)) =
                labels.iter().enumerate().find(|&(row, label)| unused.insert(label, row).is_some())
            {
                return Err(Fault::Unpairable(format!("{label:?} labels several rows")));
            }
            let row = |label| {
                unused
                    .remove(label)
                    .ok_or_else(|| Fault::Unpairable(format!("no row is left for {label:?}")))
            };
            wanted.iter().map(row).collect::<Result<_, _>>().map(Some)
        }
        (Pairing::Checked, Some((wanted, labels))) => {
            match (0..rows).find(|&row| wanted[row] != labels[row]) {
                Some(row) => Err(Fault::LabelMismatch {
                    row: row + 1,
                    found: labels[row].clone(),
                    expected: wanted[row].clone(),
                    other,
                }),
                None => Ok(None),
            }
        }
        _ => Ok(None),
    }
}
