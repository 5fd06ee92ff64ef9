//! Dividing the work of a fit among the threads, within bounds on memory.

use std::ops::Range;
use std::sync::{Mutex, OnceLock, PoisonError};

use faer::MatMut;
use twolayer_linalg::{batches, try_spread};

use crate::error::Result;
use crate::monitor::Watch;

/// Outputs are handled this many at a time, which bounds both the temporaries and the time
/// between two calls of the monitor.
pub(crate) const BATCH: usize = 256;
/// Tasks run side by side while they hold no more cells than this in all. The products of a larger
/// one keep the other cores busy.
const CELLS_AT_A_TIME: usize = 1 << 26;

/// How many tasks of so many cells each may run at once.
pub(crate) fn at_a_time(cells: usize) -> usize {
    (CELLS_AT_A_TIME / cells.max(1)).max(1)
}

/// Runs tasks that each hold about so many cells, and hands on their results in order.
pub(crate) fn side_by_side<T: Send>(
    count: usize,
    cells: usize,
    task: impl Fn(usize) -> Result<T> + Sync,
    mut take: impl FnMut(usize, T),
) -> Result<()> {
    for some in batches(count, at_a_time(cells)) {
        let results = try_spread(some.len(), |k| task(some.start + k))?;
        some.zip(results).for_each(|(k, result)| take(k, result));
    }
    Ok(())
}

/// The same for a task on each item, which it uses up.
pub(crate) fn consuming<I: Send, T: Send>(
    items: Vec<I>,
    cells: usize,
    task: impl Fn(usize, I) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (items, mut results) =
        (Vec::from_iter(items.into_iter().map(|item| Mutex::new(Some(item)))), Vec::new());
    let taken = |k: usize| items[k].lock().unwrap_or_else(PoisonError::into_inner).take();
    let run = |k: usize| task(k, taken(k).expect("each item has one task"));
    side_by_side(items.len(), cells, run, |_, result| results.push(result))?;
    Ok(results)
}

/// Runs a task on each batch of so many outputs, with its columns of each matrix to write to.
pub(crate) fn in_batches<T: Send, const N: usize>(
    watch: &Watch<'_>,
    n_outputs: usize,
    matrices: [MatMut<'_, f64>; N],
    task: impl Fn(Range<usize>, [MatMut<'_, f64>; N]) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (mut rest, mut parts) = (matrices.map(Some), Vec::new());
    for outputs in batches(n_outputs, BATCH) {
        let columns = rest.each_mut().map(|rest| {
            let (columns, others) =
                rest.take().expect("it is put back").split_at_col_mut(outputs.len());
            *rest = Some(others);
            columns
        });
        parts.push((outputs, columns));
    }
    consuming(parts, 0, |_, (outputs, columns)| watch.check().and_then(|()| task(outputs, columns)))
}

/// The value of a cell, which is made when it is first needed. No thread waits for another, which
/// might be waiting for it inside a product: at worst, both make the same value.
pub(crate) fn once<T>(cell: &OnceLock<T>, make: impl FnOnce() -> Result<T>) -> Result<&T> {
    if cell.get().is_none() {
        cell.set(make()?).ok();
    }
    Ok(cell.wait())
}
