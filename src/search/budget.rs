//! The time and memory that a search may use, and how far it has got.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::exec::{Arithmetic, Program};

pub const DEFAULT_MEMORY: u64 = 1 << 30;

const GRACE: Duration = Duration::from_millis(700);

/// Why a search ended without an answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stop {
    Timeout,
    /// A table outgrew the memory budget.
    Memory,
    /// An exact value outgrew its limit.
    TooLarge,
    /// The next size has no proof, and is too long to run in any time.
    OutOfReach,
    /// A search that was given a count of operations has used them.
    Spent,
}

impl Stop {
    /// The reason, and a way out for a search that must reach its size.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Timeout => "out of time; raise `--timeout`",
            Self::Memory => "out of memory; raise `--memory`",
            Self::TooLarge | Self::OutOfReach | Self::Spent => self.advice(),
        }
    }

    /// The reason, and every way out.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Timeout => "out of time; raise `--timeout`, or set `--max`",
            Self::Memory => "out of memory; raise `--memory`, or set `--max`",
            Self::TooLarge => "an exact value needs more than the limit of 2^24 bits",
            Self::OutOfReach => "no proof covers the next size, which is too long to run",
            Self::Spent => "a short search ends here",
        }
    }
}

/// What each search of a command may use.
#[derive(Clone, Copy)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub memory: u64,
}

impl Limits {
    /// Starts the clock of one search.
    pub fn start(self, reached: &AtomicU64) -> Budget<'_> {
        Budget::start(self.timeout, self.memory, Some(reached))
    }
}

pub struct Budget<'a> {
    pub deadline: Option<Instant>,
    /// Bytes for tables.
    pub memory: u64,
    reached: Option<&'a AtomicU64>,
    /// Once this is set, the time is up.
    interrupt: Option<&'a AtomicBool>,
    /// The most [work](super::effort::step_work) that it may do, and how much it has done.
    most_work: Option<u64>,
    work: AtomicU64,
}

#[cfg(test)]
impl Budget<'static> {
    pub fn endless() -> &'static Self {
        Box::leak(Box::new(Self::start(None, DEFAULT_MEMORY, None)))
    }
}

impl<'a> Budget<'a> {
    /// Starts the clock. `reached` is kept at about the size being searched.
    pub fn start(timeout: Option<Duration>, memory: u64, reached: Option<&'a AtomicU64>) -> Self {
        Self {
            deadline: timeout.and_then(|timeout| Instant::now().checked_add(timeout)),
            memory,
            reached,
            interrupt: None,
            most_work: None,
            work: AtomicU64::new(0),
        }
    }

    pub fn until(self, interrupt: &'a AtomicBool) -> Self {
        Self { interrupt: Some(interrupt), ..self }
    }

    /// Ends the search once it has done so much work, which is at the same place on every machine.
    pub fn with_work(self, most: u64) -> Self {
        Self { most_work: Some(most), ..self }
    }

    pub fn counts_work(&self) -> bool {
        self.most_work.is_some()
    }

    /// Pays for work before it is done. The order of the calls must not depend on threads.
    #[inline]
    pub fn spend(&self, work: u64) -> Result<(), Stop> {
        let total = self.work().saturating_add(work);
        self.work.store(total, Relaxed);
        if self.most_work.is_some_and(|most| total > most) { Err(Stop::Spent) } else { Ok(()) }
    }

    #[inline]
    pub fn work(&self) -> u64 {
        self.work.load(Relaxed)
    }

    /// The same budget with a little more time, in which to seek a cause, and no news of its progress.
    pub fn with_grace(&self) -> Self {
        let deadline = self.deadline.and_then(|deadline| deadline.checked_add(GRACE));
        Self { deadline, ..self.fork() }
    }

    /// For another search within the same time, which counts its own work and tells nobody of its progress.
    pub fn fork(&self) -> Self {
        Self { reached: None, work: AtomicU64::new(0), ..*self }
    }

    pub fn report(&self, size: u64) {
        self.reached.inspect(|reached| reached.store(size, Relaxed));
    }

    /// A step that was cut short by the deadline looks like one with a value too large.
    pub fn blame(&self, stop: Stop) -> Stop {
        self.check().err().filter(|_| stop == Stop::TooLarge).unwrap_or(stop)
    }

    pub fn check(&self) -> Result<(), Stop> {
        let is_interrupted = self.interrupt.is_some_and(|interrupt| interrupt.load(Relaxed));
        if is_interrupted || self.deadline.is_some_and(|deadline| Instant::now() >= deadline) {
            Err(Stop::Timeout)
        } else {
            Ok(())
        }
    }
}

/// Says when enough steps have passed to be worth reading the clock.
pub struct Ticker {
    every: u64,
    left: u64,
}

impl Ticker {
    pub fn new<A: Arithmetic>(program: &Program<'_, A>, lanes: usize) -> Self {
        let every = if A::SLOW { 1 } else { 1 + 50_000 / (program.tape.cost() * lanes as u64) };
        Self { every, left: every }
    }

    #[inline]
    pub fn is_due(&mut self) -> bool {
        self.left -= 1;
        if self.left > 0 {
            return false;
        }
        self.left = self.every;
        true
    }
}
