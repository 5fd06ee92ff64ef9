//! What the rows show before any fit: wild values, repeated samples, and an order in time.

mod codes;
mod columns;
mod contradiction;
mod order;
mod repeats;
mod runs;
mod sketch;
mod spanning_tree;
mod survey;

pub use self::codes::Code;
pub(crate) use self::contradiction::contradicted_rows;
use self::order::Order;
use self::repeats::Repeats;
pub use self::survey::{FarRow, Survey};
use crate::labels::count;
use crate::{Doubt, Split, Structure, Table};

/// How these rows must be held out for the error to be that of a fresh row.
pub(crate) fn structure(table: &Table<'_>) -> Structure {
    let Repeats { samples, clusters } = repeats::find(table);
    let mut structure = of_samples(table, samples);
    structure.doubt = clusters.map(|clusters| Doubt::Clusters(for_every_row(table, clusters)));
    match order::find(table, &structure.firsts(&table.active)) {
        Order::Independent => {}
        Order::Runs(_) if structure.doubt.is_some() => {}
        Order::Runs(starts) => {
            // Every row of a sample goes where its first does.
            let stretch = |row: usize| starts[1..].partition_point(|&start| start <= row);
            let mut stretches = Vec::from_iter((0..table.y.nrows()).map(stretch));
            for sample in structure.grouped(&table.active) {
                sample.iter().for_each(|&row| stretches[row] = stretch(sample[0]));
            }
            structure.doubt = Some(Doubt::Runs(stretches));
        }
        Order::Series => {
            let series =
                "consecutive, since the inputs and the outputs change gradually from row to row";
            let reasons = Vec::from_iter(structure.reason.into_iter().chain([series.into()]));
            structure.reason = Some(reasons.join("; "));
            structure.split = Split::Blocks;
            structure.doubt = Some(Doubt::Trend);
        }
    }
    structure
}

/// A random split that keeps exact copies together.
pub(crate) fn structure_of_copies(table: &Table<'_>) -> Structure {
    of_samples(table, repeats::copies(table))
}

/// `samples` has a number for each active row.
fn of_samples(table: &Table<'_>, samples: Option<Vec<usize>>) -> Structure {
    let Some(samples) = samples else { return Structure::default() };
    let reason = format!(
        "the {} rows are repeats of {} samples, so each sample is held out whole",
        samples.len(),
        count(&samples)
    );
    let groups = Some(for_every_row(table, samples));
    Structure { groups, reason: Some(reason), ..Structure::default() }
}

/// Extends numbers for the active rows to all rows of the data. Each of the others is alone.
fn for_every_row(table: &Table<'_>, numbers: Vec<usize>) -> Vec<usize> {
    let first_free = count(&numbers);
    let mut all = Vec::from_iter(first_free..first_free + table.y.nrows());
    table.active.iter().zip(numbers).for_each(|(&row, number)| all[row] = number);
    all
}
