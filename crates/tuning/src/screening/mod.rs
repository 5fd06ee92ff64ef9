//! What the rows show before any fit: wild values, repeated samples, and an order in time.

mod columns;
mod prints;
mod samples;
mod serial;
mod wild;

use faer::MatRef;
use twolayer_model::counted;

pub(crate) use self::wild::{Wild, wild};
use crate::Split;
use crate::folds::Structure;

/// How these rows must be held out for the error to be that of a fresh row.
pub(crate) fn structure(
    (x, found): (MatRef<'_, f64>, &Wild),
    y: MatRef<'_, f64>,
    rows: &[usize],
) -> Structure {
    let mut structure =
        of_groups(samples::same_sample(x, y, rows, Some(&found.standards)), x.nrows(), rows);
    let firsts = structure.firsts(rows);
    if let Some([inputs, outputs]) = serial::slow_columns(x, y, &firsts) {
        let slow = format!(
            "consecutive, since neighbouring rows resemble each other in {} and {}",
            counted(inputs, "input"),
            counted(outputs, "output")
        );
        structure.split = Some(Split::Blocks);
        structure.reason =
            Some(structure.reason.map_or(slow.clone(), |same| format!("{same}; {slow}")));
    }
    structure
}

/// A random split that keeps exact copies together.
pub(crate) fn copies(x: MatRef<'_, f64>, y: MatRef<'_, f64>, rows: &[usize]) -> Structure {
    of_groups(samples::same_sample(x, y, rows, None), x.nrows(), rows)
}

/// `samples` numbers the given rows, out of so many.
fn of_groups(samples: Option<Vec<usize>>, n_rows: usize, rows: &[usize]) -> Structure {
    let Some(samples) = samples else {
        return Structure { split: Some(Split::Random), ..Structure::default() };
    };
    let count = samples.iter().max().map_or(0, |last| last + 1);
    let mut groups = Vec::from_iter(count..count + n_rows);
    rows.iter().zip(samples).for_each(|(&row, sample)| groups[row] = sample);
    let reason = format!(
        "the {} rows are copies or scans of {count} samples, so each sample is held out whole",
        rows.len()
    );
    Structure { split: Some(Split::Random), groups: Some(groups), reason: Some(reason) }
}
