//! When a run must end, though it has no result.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A run has met its deadline, or was cancelled. This is no fault of the arithmetic.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Interrupted;

/// The default never comes.
#[derive(Clone, Debug, Default)]
pub struct Deadline {
    time: Option<Instant>,
    cancel: Option<Arc<AtomicBool>>,
}

impl Deadline {
    /// It comes after `timeout`, or as soon as `cancel` is set.
    pub fn new(timeout: Option<Duration>, cancel: Option<Arc<AtomicBool>>) -> Self {
        Self { time: timeout.and_then(|timeout| Instant::now().checked_add(timeout)), cancel }
    }

    pub fn extended(&self, by: Duration) -> Self {
        Self { time: self.time.and_then(|time| time.checked_add(by)), cancel: self.cancel.clone() }
    }

    pub fn check(&self) -> Result<(), Interrupted> {
        let is_cancelled = self.cancel.as_ref().is_some_and(|cancel| cancel.load(Relaxed));
        let is_late = self.time.is_some_and(|time| Instant::now() >= time);
        if is_cancelled || is_late { Err(Interrupted) } else { Ok(()) }
    }
}
