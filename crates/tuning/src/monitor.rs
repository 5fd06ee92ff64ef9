//! Following a fit, and stopping it.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use faer::Mat;
use twolayer_linalg::{batches, try_spread, zeros};

use crate::TuningError;
use crate::error::Result;

/// Outputs are handled this many at a time, which bounds both the temporaries and the time
/// between two calls of the monitor.
pub(crate) const BATCH: usize = 512;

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
        batch: impl Fn(Range<usize>) -> Result<Mat<f64>> + Sync,
    ) -> Result<Mat<f64>> {
        self.by_batches((count, BATCH), batch)
    }

    /// The same with batches of this size.
    pub(crate) fn by_batches(
        &self,
        (count, size): (usize, usize),
        batch: impl Fn(Range<usize>) -> Result<Mat<f64>> + Sync,
    ) -> Result<Mat<f64>> {
        if count <= size {
            return self.check().and_then(|()| batch(0..count));
        }
        let (ranges, all) = (Vec::from_iter(batches(count, size)), Mutex::new(None));
        try_spread(ranges.len(), |k| {
            let own = self.check().and_then(|()| batch(ranges[k].clone()))?;
            let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
            let all = all.get_or_insert_with(|| zeros(own.nrows(), count));
            all.get_mut(.., ranges[k].clone()).copy_from(own);
            Ok::<_, TuningError>(())
        })?;
        Ok(all.into_inner().unwrap_or_else(PoisonError::into_inner).unwrap_or_else(|| zeros(0, 0)))
    }
}
