//! Thread pools that outlive a call. Starting one takes longer than a small fit, and rayon's
//! global one would not survive a fork.

use std::sync::{Mutex, PoisonError};

use pyo3::Python;
use rayon::{ThreadPool, ThreadPoolBuildError, ThreadPoolBuilder};

const MOST_IDLE: usize = 8;

/// It is locked only with the GIL held, so never while another thread forks.
static IDLE: Mutex<Vec<Pool>> = Mutex::new(Vec::new());

pub struct Pool {
    process: u32,
    pub threads: ThreadPool,
}

impl Pool {
    /// An idle pool of this size, or a new one.
    pub fn take(_: Python<'_>, size: usize) -> Result<Self, ThreadPoolBuildError> {
        let process = std::process::id();
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        // After a fork their threads are gone, and could not be told to stop.
        idle.extract_if(.., |pool| pool.process != process).for_each(std::mem::forget);
        if let Some(k) = idle.iter().rposition(|pool| pool.threads.current_num_threads() == size) {
            return Ok(idle.remove(k));
        }
        let threads = ThreadPoolBuilder::new().num_threads(size).stack_size(8 << 20).build()?;
        Ok(Self { process, threads })
    }

    pub fn put_back(self, _: Python<'_>) {
        let mut idle = IDLE.lock().unwrap_or_else(PoisonError::into_inner);
        idle.push(self);
        if idle.len() > MOST_IDLE {
            idle.remove(0);
        }
    }
}
