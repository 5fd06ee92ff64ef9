//! Following a fit, and stopping it.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use faer::Mat;
use twolayer_linalg::zeros;

use crate::TuningError;
use crate::error::Result;

/// Outputs are handled this many at a time, which bounds both the temporaries and the time
/// between two calls of the monitor.
pub(crate) const BATCH: usize = 512;

/// `0..count`, cut into ranges of this size.
pub(crate) fn batches(count: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..count).step_by(size).map(move |start| start..count.min(start + size))
}

/// How far the work has come.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What is being done, in plain words.
    pub stage: &'static str,
    /// How many of the stage's steps are done.
    pub done: usize,
    /// How many it has.
    pub total: usize,
}

impl std::fmt::Display for Progress {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "{}: {} of {}", self.stage, self.done, self.total)
    }
}

/// Called often, from any thread. Breaking ends the work with [`TuningError::Cancelled`].
pub type Monitor<'a> = &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync);

/// The monitor that does nothing.
pub const UNWATCHED: Monitor<'static> = &|_| ControlFlow::Continue(());

pub(crate) struct Watch<'a> {
    monitor: Monitor<'a>,
    progress: Mutex<Progress>,
    cancelled: AtomicBool,
}

impl<'a> Watch<'a> {
    pub(crate) fn new(monitor: Monitor<'a>) -> Self {
        Self { monitor, progress: Mutex::default(), cancelled: AtomicBool::new(false) }
    }

    fn report(&self, change: impl FnOnce(&mut Progress)) -> Result<()> {
        let mut progress = self.progress.lock().unwrap_or_else(PoisonError::into_inner);
        change(&mut progress);
        if self.cancelled.load(Relaxed) || (self.monitor)(*progress).is_break() {
            self.cancelled.store(true, Relaxed);
            return Err(TuningError::Cancelled);
        }
        Ok(())
    }

    pub(crate) fn stage(&self, stage: &'static str, total: usize) -> Result<()> {
        self.report(|progress| *progress = Progress { stage, done: 0, total })
    }

    pub(crate) fn step(&self) -> Result<()> {
        self.report(|progress| progress.done += 1)
    }

    pub(crate) fn check(&self) -> Result<()> {
        self.report(|_| ())
    }

    /// [`Watch::check`] for an observer.
    pub(crate) fn flow(&self) -> ControlFlow<()> {
        self.check().map_or(ControlFlow::Break(()), ControlFlow::Continue)
    }

    /// A matrix with so many columns, made a batch at a time.
    pub(crate) fn by_columns(
        &self,
        count: usize,
        batch: impl Fn(Range<usize>) -> Result<Mat<f64>>,
    ) -> Result<Mat<f64>> {
        self.check()?;
        let first = batch(0..count.min(BATCH))?;
        if count <= BATCH {
            return Ok(first);
        }
        let mut all = zeros(first.nrows(), count);
        all.subcols_mut(0, BATCH).copy_from(first);
        for columns in batches(count, BATCH).skip(1) {
            self.check()?;
            all.get_mut(.., columns.clone()).copy_from(batch(columns)?);
        }
        Ok(all)
    }
}
