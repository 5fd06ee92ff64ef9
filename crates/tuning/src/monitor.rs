//! Following a fit, and stopping it.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crate::TuningError;
use crate::error::Result;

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
}
