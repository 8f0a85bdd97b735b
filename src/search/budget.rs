//! The time and memory that a search may use, and how far it has got.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use crate::base::error::Result;
use crate::exec::{Abort, Deadline, Interrupted};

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
    /// No random word goes on to the next size.
    Ended,
    /// No reference that could be afforded settles the next verdict.
    Reference,
}

impl From<Interrupted> for Stop {
    fn from(_: Interrupted) -> Self {
        Self::Timeout
    }
}

impl Stop {
    /// Why a run of the driver stopped short, or else the error that it met.
    pub fn of(abort: Abort) -> Result<Self> {
        match abort {
            Abort::Interrupted => Ok(Self::Timeout),
            Abort::TooLarge => Ok(Self::TooLarge),
            Abort::Failed(error) => Err(error),
        }
    }

    /// The same for a word, which cannot fail to be read.
    pub fn of_word(abort: Abort) -> Self {
        Self::of(abort).expect("only a signal can be unreadable")
    }

    /// The reason, and a way out for a search that must reach its size.
    pub fn reason(self) -> &'static str {
        match self {
            Self::Timeout => "out of time; raise `--timeout`",
            Self::Memory => "out of memory; raise `--memory`",
            Self::TooLarge | Self::OutOfReach | Self::Spent | Self::Ended | Self::Reference => self.advice(),
        }
    }

    /// The reason, and every way out.
    pub fn advice(self) -> &'static str {
        match self {
            Self::Timeout => "out of time; raise `--timeout`, or set `--max`",
            Self::Memory => "out of memory; raise `--memory`, or set `--max`",
            Self::TooLarge => "an exact value needs more than the limit of 2^24 bits, or an angle is past 2^65536",
            Self::OutOfReach => "no proof covers the next size, which is too long to run",
            Self::Spent => "a short search ends here",
            Self::Ended => "every random word has ended; for longer ones, use `all:` or patterns",
            Self::Reference => {
                "the true value is in doubt from here, as in chaos or at an irrational tie; `--reference` names one to trust"
            }
        }
    }
}

/// What each search of a command may use.
#[derive(Clone)]
pub struct Limits {
    pub timeout: Option<Duration>,
    pub memory: u64,
    /// Once this is set, the time is up.
    pub cancel: Option<Arc<AtomicBool>>,
    /// Whether `timeout` is for each [stage](Self::for_stage) of many searches, and not for each search.
    pub times_stages: bool,
    /// Of the stage that has begun.
    pub stage_deadline: Option<Deadline>,
}

impl Default for Limits {
    fn default() -> Self {
        Self { timeout: None, memory: DEFAULT_MEMORY, cancel: None, times_stages: false, stage_deadline: None }
    }
}

impl Limits {
    pub fn deadline(&self) -> Deadline {
        self.stage_deadline.clone().unwrap_or_else(|| Deadline::new(self.timeout, self.cancel.clone()))
    }

    /// Starts the clock of a stage, if stages are timed.
    pub fn for_stage(&self) -> Self {
        let stage_deadline = self.times_stages.then(|| Deadline::new(self.timeout, self.cancel.clone()));
        Self { stage_deadline, ..self.clone() }
    }

    /// Starts the clock of one search. `reached` is kept at about the size being searched.
    pub fn start<'a>(&self, reached: &'a AtomicU64) -> Budget<'a> {
        Budget { reached: Some(reached), ..self.start_quietly() }
    }

    pub fn start_quietly(&self) -> Budget<'static> {
        Budget {
            deadline: self.deadline(),
            memory: self.memory,
            reached: None,
            most_work: None,
            work: AtomicU64::new(0),
        }
    }
}

pub struct Budget<'a> {
    pub deadline: Deadline,
    /// Bytes for tables.
    pub memory: u64,
    reached: Option<&'a AtomicU64>,

    /// The most [work](super::effort::step_work) that it may do, and how much it has done.
    most_work: Option<u64>,
    work: AtomicU64,
}

#[cfg(test)]
impl Budget<'static> {
    pub fn endless() -> &'static Self {
        Box::leak(Box::new(Limits::default().start_quietly()))
    }
}

impl Budget<'_> {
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
        Self { deadline: self.deadline.extended(GRACE), ..self.fork() }
    }

    /// For another search within the same time, which counts its own work and tells nobody of its progress.
    pub fn fork(&self) -> Self {
        Self { deadline: self.deadline.clone(), reached: None, work: AtomicU64::new(0), ..*self }
    }

    pub fn report(&self, size: u64) {
        self.reached.inspect(|reached| reached.store(size, Relaxed));
    }

    pub fn check(&self) -> Result<(), Stop> {
        Ok(self.deadline.check()?)
    }
}
