//! Steps one machine through one input, and tells an observer.

use std::ops::ControlFlow::{self, Break, Continue};

use crate::base::error::Error;
use crate::exec::fast::{Arithmetic, Frame};
use crate::exec::machine::{Interrupted, Machine, Program};
use crate::number::{Flags, Value};
use crate::task::{Samples, Word};

pub enum Input<'a> {
    Word(&'a Word),
    Signal(Samples<'a>),
}

/// What a machine has just read.
#[derive(Clone, Copy)]
pub enum Reading<'a> {
    /// It is in its start state.
    Nothing,
    Symbol(usize),
    Samples(&'a [Value]),
}

/// Why a run ended with no result.
#[derive(Debug)]
pub enum Abort {
    Interrupted,
    /// An exact value outgrew its limit.
    TooLarge,
    /// The signal could not be read, or the observer failed.
    Failed(Error),
}

impl Abort {
    /// For a caller that has no use for part of a result.
    pub fn into_error(self) -> Error {
        match self {
            Self::Interrupted => Error::interrupted(),
            Self::TooLarge => Error::new(
                "a value is too large to compute: an exact one past the limit of 2^24 bits, an angle of 2^65536 or more, \
                 or a huge power that wraps; use a format that rounds, has less range, or saturates",
            ),
            Self::Failed(error) => error,
        }
    }
}

impl From<Interrupted> for Abort {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}

impl From<Error> for Abort {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

/// Whether a run goes on.
pub type Flow = Result<ControlFlow<()>, Abort>;

/// The steps that an observer need not see.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Skips {
    None,
    /// Those of a [cruise](Machine::cruise), which it is shown by [`Observer::can_skip`].
    Dull,
    /// Those too that follow a fixed point, to the end of their block.
    DullAndRepeated,
}

pub trait Observer<A: Arithmetic> {
    fn see(&mut self, machine: &mut Machine<'_, A>, reading: Reading<'_>) -> Flow;

    fn skips(&self) -> Skips {
        Skips::None
    }

    /// Is shown the states and the readout after a step of a cruise. If it says no, the step is taken again and seen.
    fn can_skip(&mut self, _frame: &Frame) -> bool {
        false
    }
}

impl<A: Arithmetic, F: FnMut(&mut Machine<'_, A>, Reading<'_>) -> Flow> Observer<A> for F {
    #[inline]
    fn see(&mut self, machine: &mut Machine<'_, A>, reading: Reading<'_>) -> Flow {
        self(machine, reading)
    }
}

/// For a caller that looks only at where the machine ends up.
pub struct Unobserved;

impl<A: Arithmetic> Observer<A> for Unobserved {
    #[inline]
    fn see(&mut self, _: &mut Machine<'_, A>, _: Reading<'_>) -> Flow {
        Ok(Continue(()))
    }
}

pub struct Driver<'p, A: Arithmetic> {
    pub machine: Machine<'p, A>,
    /// Whether the readout is brought up to date after every step.
    reads_out: bool,
}

/// Returns from a function of the driver if the observer has seen enough.
macro_rules! go_on {
    ($flow:expr) => {
        if $flow?.is_break() {
            return Ok(Break(()));
        }
    };
}

impl<'p, A: Arithmetic> Driver<'p, A> {
    pub fn new(program: &'p Program<'p, A>) -> Self {
        Self { machine: Machine::new(program, 1), reads_out: false }
    }

    pub fn watching_overflow(program: &'p Program<'p, A>) -> Self {
        Self { machine: Machine::watching_overflow(program), reads_out: false }
    }

    pub fn reading_out(self, reads_out: bool) -> Self {
        Self { reads_out, ..self }
    }

    /// Shows the start state, and each step of `input`.
    pub fn read(&mut self, input: Input<'_>, observer: &mut impl Observer<A>) -> Flow {
        go_on!(self.show(Reading::Nothing, observer));
        match input {
            Input::Word(word) => {
                for (symbols, count) in word.blocks() {
                    go_on!(self.repeat(symbols, count, observer));
                }
            }
            Input::Signal(mut samples) => {
                while let Some(row) = samples.step()? {
                    self.machine.feed(row)?;
                    go_on!(self.show(Reading::Samples(row), observer));
                }
            }
        }
        Ok(Continue(()))
    }

    /// As [`Self::read`], and then on until the model halts, if it is one that does.
    pub fn read_and_halt(&mut self, input: Input<'_>, observer: &mut impl Observer<A>) -> Flow {
        let Some(halt) = self.machine.tape().runs[0].halt else { return self.read(input, observer) };
        self.reads_out = true;
        go_on!(self.read(input, observer));
        for _ in 0..halt.max_extra_steps {
            if self.machine.is_positive(halt.span, 0) {
                break;
            }
            go_on!(self.repeat(&[halt.symbol], 1, observer));
        }
        Ok(Continue(()))
    }

    /// Reads `symbols`, `count` times over.
    #[inline]
    pub fn repeat(&mut self, symbols: &[usize], count: u64, observer: &mut impl Observer<A>) -> Flow {
        let skips = observer.skips();
        let skips_repeats = skips == Skips::DullAndRepeated && !self.machine.tape().is_stochastic();
        let mut left = count;
        while left > 0 {
            let mut moved = false;
            for &symbol in symbols {
                moved |= self.machine.step(symbol)?;
                go_on!(self.show(Reading::Symbol(symbol), observer));
            }
            left -= 1;
            if skips_repeats && !moved {
                self.machine.skip(left.saturating_mul(symbols.len() as u64));
                break;
            }
            // The last step is a plain one, which brings every register up to date.
            if skips != Skips::None && symbols.len() == 1 && left > 1 {
                left -= self.machine.cruise(left - 1, self.reads_out, |frame| observer.can_skip(frame))?;
            }
        }
        Ok(Continue(()))
    }

    #[inline]
    fn show(&mut self, reading: Reading<'_>, observer: &mut impl Observer<A>) -> Flow {
        if self.reads_out {
            self.machine.readout()?;
        }
        let mut faults = Flags::empty();
        self.machine.take_faults(|_, raised| faults = raised);
        if faults.contains(Flags::TOO_LARGE) {
            return Err(Abort::TooLarge);
        }
        observer.see(&mut self.machine, reading)
    }
}
