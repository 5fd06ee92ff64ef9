use std::cell::RefCell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use faer::reborrow::ReborrowMut;
use faer::{MatMut, Par};
use rayon::prelude::*;

/// Below this size, a decomposition gains nothing from more threads.
const PARALLEL_SIZE: usize = 512;

/// The threads that the workers of one [`spread`] divide among themselves.
struct Team {
    threads: usize,
    busy_workers: AtomicUsize,
}

thread_local! {
    static TEAM: RefCell<Option<Arc<Team>>> = const { RefCell::new(None) };
}

/// Restores the thread's previous team, on a panic too.
struct Membership(Option<Arc<Team>>);

impl Drop for Membership {
    fn drop(&mut self) {
        if let Some(team) = TEAM.replace(self.0.take()) {
            team.busy_workers.fetch_sub(1, Relaxed);
        }
    }
}

/// The number of threads that the caller may use: the whole rayon pool, or its share of it inside
/// [`spread`]. The share grows as other workers finish.
pub fn threads() -> usize {
    TEAM.with_borrow(|team| match team {
        Some(team) => (team.threads / team.busy_workers.load(Relaxed).max(1)).max(1),
        None => rayon::current_num_threads(),
    })
}

/// Threads for a decomposition of this size. It rounds differently on each number of them, so
/// inside [`spread`], where the share depends on timing, it has one.
pub(crate) fn for_decomposition(size: usize) -> Par {
    let is_alone = size >= PARALLEL_SIZE && TEAM.with_borrow(Option::is_none);
    match is_alone.then(rayon::current_num_threads) {
        Some(count @ 2..) => Par::rayon(count),
        _ => Par::Seq,
    }
}

/// Runs a task on each part of a matrix, which has so many of its columns, over the cores.
pub fn for_each_part(
    mut matrix: MatMut<'_, f64>,
    width: usize,
    task: impl Fn(Range<usize>, MatMut<'_, f64>) + Sync,
) {
    let mut parts = Vec::new();
    for columns in crate::batches(matrix.ncols(), width) {
        let (part, rest) = matrix.split_at_col_mut(columns.len());
        parts.push((columns, Mutex::new(part)));
        matrix = rest;
    }
    spread(parts.len(), |k| {
        let (columns, part) = &parts[k];
        task(columns.clone(), part.lock().unwrap_or_else(PoisonError::into_inner).rb_mut());
    });
}

/// Runs `task(0)`, …, `task(count − 1)` over the cores and returns the results in that order.
///
/// Unlike a nested parallel iterator, it has at most one task per thread in flight, which bounds
/// the memory in use.
pub fn spread<T: Send>(count: usize, task: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let results = Vec::from_iter((0..count).map(|_| Mutex::new(None)));
    run_each(count, &|index| {
        let result = task(index);
        *results[index].lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
    });
    let take =
        |slot: Mutex<Option<T>>| slot.into_inner().ok().flatten().expect("each task has run");
    results.into_iter().map(take).collect()
}

/// It is not generic, so that rayon's machinery is compiled once, and not for each caller.
fn run_each(count: usize, task: &(dyn Fn(usize) + Sync)) {
    let threads = if count > 1 { threads() } else { 1 };
    let workers = threads.min(count);
    if workers <= 1 {
        return (0..count).for_each(task);
    }
    let team = Arc::new(Team { threads, busy_workers: AtomicUsize::new(workers) });
    let next = AtomicUsize::new(0);
    (0..workers).into_par_iter().for_each(|_| {
        let _membership = Membership(TEAM.replace(Some(team.clone())));
        std::iter::repeat_with(|| next.fetch_add(1, Relaxed))
            .take_while(|&index| index < count)
            .for_each(task);
    });
}

/// [`spread`] for tasks that can fail. No task starts after a failure.
///
/// # Errors
/// The error of the earliest task that failed.
pub fn try_spread<T: Send, E: Send>(
    count: usize,
    task: impl Fn(usize) -> Result<T, E> + Sync,
) -> Result<Vec<T>, E> {
    let failed = AtomicBool::new(false);
    let attempt = |index| {
        (!failed.load(Relaxed)).then(|| task(index).inspect_err(|_| failed.store(true, Relaxed)))
    };
    spread(count, attempt).into_iter().flatten().collect()
}
