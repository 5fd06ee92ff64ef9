//! Running without the GIL, and coming back for signals and progress.

use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError, mpsc};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;
use twolayer::model::Spelling;
use twolayer::tuning::TuningError;
use twolayer::{Monitor, Progress};

use crate::pools::Pool;

/// Every error of the library is one of input, and becomes a `ValueError`.
pub type Outcome<T> = Result<T, Failure>;
type Failure = Box<dyn std::error::Error + Send + Sync>;

pub fn refusal(error: impl ToString) -> PyErr {
    PyValueError::new_err(error.to_string())
}

/// A refusal whose advice names Python's parameters.
fn spelled_refusal(error: Failure) -> PyErr {
    match error.downcast_ref::<TuningError>() {
        Some(error) => refusal(error.spelled(Spelling::Python)),
        None => refusal(error),
    }
}

/// Refuses a job that would not fit in memory.
pub fn check_room(bytes: f64) -> Outcome<()> {
    // Asking the system takes longer than a small job.
    if bytes > 1e8 {
        twolayer::files::check_memory(bytes)?;
    }
    Ok(())
}

/// How to run, as `twolayer._convert.Runner` holds it.
#[derive(FromPyObject)]
pub struct Runner {
    pub threads: usize,
    progress: Option<Py<PyAny>>,
}

impl Runner {
    pub const SERIAL: Self = Self { threads: 1, progress: None };

    /// Runs on a pool that no other call is using, while this thread attends to signals.
    pub fn run<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Monitor<'_>) -> Outcome<T> + Send,
    ) -> PyResult<T> {
        let pool = Pool::take(py, self.threads)
            .map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
        let (stop, latest) = (AtomicBool::new(false), Mutex::new(Progress::default()));
        let monitor = |progress| {
            *latest.lock().unwrap_or_else(PoisonError::into_inner) = progress;
            if stop.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        };
        let mut shown = Progress::default();
        let mut attend = |py: Python<'_>| {
            py.check_signals()?;
            let now = *latest.lock().unwrap_or_else(PoisonError::into_inner);
            match self.progress.as_ref().filter(|_| std::mem::replace(&mut shown, now) != now) {
                Some(show) => show.call1(py, (now.to_string(),)).map(drop),
                None => Ok(()),
            }
        };
        let result = py.detach(|| {
            pool.threads.in_place_scope(|scope| {
                let ((sender, receiver), monitor) = (mpsc::channel(), &monitor);
                scope.spawn(move |_| {
                    drop(sender.send(catch_unwind(AssertUnwindSafe(|| work(monitor)))))
                });
                loop {
                    if let Ok(result) = receiver.recv_timeout(Duration::from_millis(50)) {
                        return Ok(result);
                    }
                    Python::attach(&mut attend).inspect_err(|_| stop.store(true, Relaxed))?;
                }
            })
        });
        pool.put_back(py);
        let bug = |_| {
            PyRuntimeError::new_err("twolayer met a bug of its own; please report what it printed")
        };
        let result = result.and_then(|result| result.map_err(bug)?.map_err(spelled_refusal))?;
        attend(py).map(|()| result)
    }
}
