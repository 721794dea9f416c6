//! One run of a pipeline: what was asked of it, and what it found.

use std::collections::BTreeMap;
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use ferropt_ir::{Body, Env, Module};

use crate::{PassError, Progress, Remark, Snapshot, Times};

/// The printer and the verifier. They are handed in, so that passes need not be rebuilt when those change.
#[derive(Clone, Copy)]
pub struct Tools {
    pub print_function: fn(&Body, Env<'_>) -> String,
    pub print_module: fn(&Module) -> String,
    pub verify_function: fn(&Body, Env<'_>) -> Result<(), String>,
    pub verify_module: fn(&Module) -> Result<(), String>,
}

/// What to check, show and collect while passes run.
#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub verify_each: bool,
    /// Names of passes; `all` means every one.
    pub print_before: Vec<String>,
    pub print_after: Vec<String>,
    pub print_changed: bool,
    /// The functions to print and to keep the history of; when empty, all are printed and none is kept.
    pub functions: Vec<String>,
    /// Keep a [`Snapshot`] after each pass that changes one of `functions`.
    pub history: bool,
    pub times: bool,
    pub statistics: bool,
    pub remarks: bool,
    /// Run only so many optional passes, counted per function; a negative limit only lists them.
    pub bisect_limit: Option<i64>,
    pub progress: Option<Arc<Progress>>,
}

impl Settings {
    /// Whether passes write to the log as they go. Run on one thread then, so that the order is always the same.
    pub fn is_sequential(&self) -> bool {
        self.print_changed
            || self.bisect_limit.is_some()
            || !(self.print_before.is_empty() && self.print_after.is_empty())
    }
}

/// What [`Settings`] asked to collect.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub times: Times,
    /// By pass and description.
    pub statistics: BTreeMap<(&'static str, &'static str), u64>,
    pub remarks: Vec<Remark>,
    pub history: Vec<Snapshot>,
}

/// Shared by all threads of a run.
pub struct Run {
    pub(crate) settings: Settings,
    pub tools: Tools,
    /// Whether anything has to happen around each pass.
    pub(crate) is_watched: bool,
    pub(crate) bisect_count: AtomicU64,
    log: Mutex<Box<dyn Write + Send>>,
    findings: Mutex<Findings>,
    /// Whether the module was verified, and no pass that could edit it has run since.
    is_verified: AtomicBool,
    has_failed: AtomicBool,
    failure: Mutex<Option<PassError>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Run {
    /// Dumps and the output of `print<...>` passes go to `log`.
    pub fn new(settings: Settings, tools: Tools, log: Box<dyn Write + Send>) -> Self {
        Self {
            is_watched: settings.is_sequential() || settings.verify_each || settings.history || settings.times,
            settings,
            tools,
            bisect_count: AtomicU64::new(0),
            log: Mutex::new(log),
            findings: Mutex::default(),
            is_verified: AtomicBool::new(false),
            has_failed: AtomicBool::new(false),
            failure: Mutex::default(),
        }
    }

    /// The findings, in an order that does not depend on threads.
    pub fn finish(self) -> Findings {
        let mut findings = self.findings.into_inner().unwrap_or_else(PoisonError::into_inner);
        findings.remarks.sort();
        findings.history.sort_by(|left, right| left.function.cmp(&right.function));
        findings.times.passes.sort_by_key(|pass| std::cmp::Reverse(pass.time));
        findings
    }

    pub(crate) fn findings(&self) -> MutexGuard<'_, Findings> {
        lock(&self.findings)
    }

    /// Writes to the log in one piece. Nobody listening is no reason to stop.
    pub fn print(&self, text: &str) {
        _ = lock(&self.log).write_all(text.as_bytes());
    }

    /// Adds to a counter of `-stats`.
    #[inline]
    pub fn count(&self, pass: &'static str, what: &'static str, amount: usize) {
        if self.settings.statistics && amount != 0 {
            *self.findings().statistics.entry((pass, what)).or_default() += amount as u64;
        }
    }

    #[inline]
    pub fn wants_remarks(&self) -> bool {
        self.settings.remarks
    }

    /// `make` is called only if remarks are wanted.
    #[inline]
    pub fn remark(&self, make: impl FnOnce() -> Remark) {
        if self.wants_remarks() {
            let remark = make();
            self.findings().remarks.push(remark);
        }
    }

    /// Ends the run with an error once the current phase is over. Function passes do nothing from then on.
    pub fn fail(&self, error: PassError) {
        lock(&self.failure).get_or_insert(error);
        self.has_failed.store(true, Relaxed);
    }

    #[inline]
    pub fn has_failed(&self) -> bool {
        self.has_failed.load(Relaxed)
    }

    pub fn is_verified(&self) -> bool {
        self.is_verified.load(Relaxed)
    }

    pub fn set_verified(&self, is_verified: bool) {
        self.is_verified.store(is_verified, Relaxed);
    }

    pub(crate) fn check(&self) -> Result<(), PassError> {
        lock(&self.failure).clone().map_or(Ok(()), Err)
    }

    /// The time, if times are wanted.
    #[inline]
    pub fn clock(&self) -> Option<Instant> {
        self.settings.times.then(Instant::now)
    }

    /// Times work under a name of its own. Not for work inside a pass that the runner times already.
    #[inline]
    pub fn time<T>(&self, name: &'static str, work: impl FnOnce() -> T) -> T {
        let start = self.clock();
        let result = work();
        if let Some(elapsed) = start.map(|start| start.elapsed()) {
            self.findings().times.add(name, elapsed, false);
        }
        result
    }

    /// Reports a phase of tasks that ran side by side: their summed time, and that of their longest chain.
    pub fn parallel_phase(&self, work: Duration, span: Duration) {
        let times = &mut self.findings().times;
        times.parallel_work += work;
        times.parallel_span += span;
    }
}
