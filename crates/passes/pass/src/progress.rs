//! How far a run has come, for another thread to watch.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

#[derive(Debug, Default)]
pub struct Progress {
    /// The stage's description, and how many functions it started with.
    stage: Mutex<(String, usize)>,
    done: AtomicUsize,
}

impl Progress {
    /// The current stage, the functions that it has finished, and those that it started with.
    pub fn now(&self) -> (String, usize, usize) {
        let (stage, total) = self.stage.lock().unwrap_or_else(PoisonError::into_inner).clone();
        (stage, self.done.load(Relaxed), total)
    }

    pub(crate) fn start_stage(&self, description: String, functions: usize) {
        *self.stage.lock().unwrap_or_else(PoisonError::into_inner) = (description, functions);
        self.done.store(0, Relaxed);
    }

    pub(crate) fn finish_function(&self) {
        self.done.fetch_add(1, Relaxed);
    }
}
