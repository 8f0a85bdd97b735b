//! The tape walker.

use std::ops::Range;

use super::deadline::Interrupted;
use super::program::{Engine, Program, Samples};
use crate::base::aligned::Aligned;
use crate::exec::domain::Number;
use crate::exec::fast::{Arithmetic, Frame, Isa, Screen};
use crate::number::random::Stream;
use crate::number::{Flags, Value};
use crate::tape::{Span, Tape};

/// Where a flag was first raised.
#[derive(Clone, Copy, Debug)]
pub struct Event {
    pub step: u64,
    pub site: usize,
    pub element: usize,
}

/// One element that overflowed its format.
#[derive(Clone, Copy, Debug)]
pub struct Overflowed {
    /// The instruction, or `None` for a sample of the signal, whose element is its column.
    pub site: Option<usize>,
    pub element: usize,
}

/// Flags that were raised in a branch of `where`.
pub(super) struct Deferred {
    pub site: usize,
    pub element: usize,
    pub lane: usize,
    pub flags: Flags,
}

/// What a machine keeps in order to tell of every overflow in the first run of its tape.
pub(super) struct OverflowWatch {
    pub screens: Vec<Screen>,
    pub found: Vec<Overflowed>,
}

/// Registers for some words that run side by side, one in each lane.
/// Once it has been [`Interrupted`], they mean nothing.
///
/// An instruction whose operands have not changed since it last ran would give the same result, so it
/// is skipped. That covers constants, `W @ x` within a block, and gates that have saturated.
pub struct Machine<'p, A: Arithmetic> {
    pub(super) program: &'p Program<'p, A>,
    pub(super) lanes: usize,
    /// Register by register, the lanes of each together.
    pub(in crate::exec) registers: Aligned<A::Number>,
    /// Which instructions must run when next reached.
    pub(super) stale: Vec<bool>,
    /// The symbol that all lanes have read last, or else that of each of the first lanes.
    symbol: Option<usize>,
    lane_symbols: Vec<usize>,
    /// How many steps the machine has made, and for each lane, how far its word is ahead of that.
    clock: u64,
    lead: Vec<u64>,
    /// For each lane, the faults since they were last taken: a subset of `INVALID | TOO_LARGE`.
    pub(super) faults: Vec<Flags>,
    pub(super) has_faults: bool,
    pub(super) deferred: Vec<Deferred>,
    /// The random bits of the instruction that a kernel is running, for each lane.
    pub(super) streams: Vec<Stream>,
    /// The step before which a cruise is not tried, since the last one got nowhere.
    cruise_from: u64,
    pub(super) watch: Option<OverflowWatch>,
    /// How many steps lie between two looks at the deadline, and how many are left until the next.
    look_every: u64,
    look_in: u64,
    pub first_invalid: Option<Event>,
}

/// How many operations in machine numbers may pass without a look at the deadline.
const OPERATIONS_UNWATCHED: u64 = 50_000;
/// The most steps of one cruise, so that the clock is read between; and the fewest that repay its start.
const CRUISE: std::ops::RangeInclusive<u64> = 32..=1 << 16;

impl<'p, A: Arithmetic> Machine<'p, A> {
    /// A machine at the start state. `lanes` is 1 or [`Program::lanes`].
    pub fn new(program: &'p Program<'p, A>, lanes: usize) -> Self {
        let look_every = if A::SLOW { 1 } else { 1 + OPERATIONS_UNWATCHED / (program.tape.cost() * lanes as u64) };
        Self {
            program,
            lanes,
            registers: program.registers(lanes),
            stale: vec![true; program.tape.instructions.len()],
            symbol: None,
            lane_symbols: Vec::new(),
            clock: 0,
            lead: vec![0; lanes],
            faults: vec![Flags::empty(); lanes],
            has_faults: false,
            deferred: Vec::new(),
            streams: Vec::new(),
            cruise_from: 0,
            watch: None,
            look_every,
            look_in: look_every,
            first_invalid: None,
        }
    }

    /// A machine of one lane that keeps each overflow for [`Self::take_overflows`].
    pub fn watching_overflow(program: &'p Program<'p, A>) -> Self {
        let screens = program.tape.instructions.iter().map(|instruction| Screen::new(program.tape, instruction));
        let watch = OverflowWatch { screens: screens.collect(), found: Vec::new() };
        Self { watch: Some(watch), ..Self::new(program, 1) }
    }

    /// The overflows in the first run of the tape since the last call, in the order in which they happened.
    pub fn take_overflows(&mut self) -> impl Iterator<Item = Overflowed> {
        self.watch.iter_mut().flat_map(|watch| watch.found.drain(..))
    }

    /// In a slow arithmetic, even one step can outlast the deadline.
    #[inline(always)]
    pub(super) fn check_within_step(&self) -> Result<(), Interrupted> {
        if A::SLOW { self.program.deadline.check() } else { Ok(()) }
    }

    pub fn tape(&self) -> &'p Tape {
        self.program.tape
    }

    /// Counts steps that would change nothing, without taking them.
    pub fn skip(&mut self, steps: u64) {
        self.lead[0] = self.steps(0).saturating_add(steps).wrapping_sub(self.clock);
    }

    /// Makes `streams` those of one operation at this step of each lane.
    #[inline(never)]
    pub(super) fn draw_streams(&mut self, operation: u64) {
        self.streams.resize(self.lanes, Stream::default());
        let (streams, leads, seed, clock) = (&mut self.streams[..], &self.lead[..], self.program.seed, self.clock);
        Isa::best().run(
            #[inline(always)]
            move || {
                for (stream, lead) in streams.iter_mut().zip(leads) {
                    *stream = Stream::new(seed, clock.wrapping_add(*lead), operation);
                }
            },
        );
    }

    pub(in crate::exec) fn has_stepped(&self) -> bool {
        self.clock > 0
    }

    pub fn lanes(&self) -> usize {
        self.lanes
    }

    #[inline]
    pub fn get(&self, register: usize, lane: usize) -> &A::Number {
        &self.registers[register * self.lanes + lane]
    }

    /// The numbers of `span` in one lane.
    #[inline]
    pub fn read(&self, span: Span, lane: usize) -> impl Iterator<Item = &A::Number> + Clone {
        span.range().map(move |register| self.get(register, lane))
    }

    /// Whether every number of `span` is above 0 in one lane.
    #[inline]
    pub fn is_positive(&self, span: Span, lane: usize) -> bool {
        self.read(span, lane).all(|number| number.to_value() > Value::ZERO)
    }

    /// The state of a machine of one lane.
    #[inline]
    pub fn state(&self) -> &[A::Number] {
        debug_assert_eq!(self.lanes, 1);
        &self.registers[self.program.tape.state.range()]
    }

    /// How many symbols the word in `lane` has read.
    #[inline]
    pub fn steps(&self, lane: usize) -> u64 {
        self.clock.wrapping_add(self.lead[lane])
    }

    /// Puts a word that has read `steps` symbols into `lane`.
    #[inline]
    pub fn load(&mut self, lane: usize, state: &[A::Number], steps: u64) {
        self.lead[lane] = steps.wrapping_sub(self.clock);
        self.faults[lane] = Flags::empty();
        for variable in &self.program.states {
            let mut changed = false;
            for register in variable.span.range() {
                changed |= replace(&mut self.registers[register * self.lanes + lane], state[register].clone());
            }
            if changed {
                mark(&mut self.stale, &variable.readers);
            }
        }
    }

    /// Reads one symbol in every lane. Tells whether any state changed.
    #[inline]
    pub fn step(&mut self, symbol: usize) -> Result<bool, Interrupted> {
        if self.symbol != Some(symbol) {
            self.set_symbol(symbol);
        }
        self.advance()
    }

    /// Has each of the first lanes read a symbol of its own. The other lanes read none.
    #[inline]
    pub fn step_each(&mut self, symbols: &[usize]) -> Result<(), Interrupted> {
        self.clear_symbols();
        self.lane_symbols.extend_from_slice(symbols);
        self.set_lane_symbols(&Value::ONE);
        mark(&mut self.stale, &self.program.input_readers);
        self.advance().map(drop)
    }

    /// Reads the exact samples of one step of a signal, in a machine of one lane.
    pub fn feed(&mut self, samples: &[Value]) -> Result<(), Interrupted> {
        self.set_samples(0, |column| samples[column].clone());
        self.advance().map(drop)
    }

    /// Rounds the exact sample of each column into one lane, for the next [`Self::advance`].
    #[inline]
    pub(in crate::exec) fn set_samples(&mut self, lane: usize, sample: impl Fn(usize) -> Value) {
        let mut changed = false;
        for Samples { run, span, first_column, rounding: grid } in &self.program.samples {
            for (register, element) in span.range().zip(*first_column..) {
                let (rounded, flags) = match self.program.engine {
                    Engine::Reference => grid.format.round(&sample(element), 0),
                    _ => grid.round_constant(&sample(element)),
                };
                if let Some(watch) = self.watch.as_mut().filter(|_| *run == 0 && flags.contains(Flags::OVERFLOW)) {
                    watch.found.push(Overflowed { site: None, element });
                }
                changed |= replace(&mut self.registers[register * self.lanes + lane], A::Number::from_value(&rounded));
            }
        }
        if changed {
            mark(&mut self.stale, &self.program.input_readers);
        }
    }

    /// The same for samples that are already rounded: `rounded` gives those of a whole step for each input. A plain
    /// step after it needs [`Self::mark_input`].
    #[inline]
    pub(in crate::exec) fn set_rounded_samples<'r>(&mut self, lane: usize, rounded: impl Fn(usize) -> &'r [f64]) {
        for (input, Samples { span, first_column, .. }) in self.program.samples.iter().enumerate() {
            let samples = &rounded(input)[*first_column..][..span.len];
            if self.lanes == 1 {
                A::Number::from_doubles(samples, &mut self.registers[span.range()]);
            } else {
                for (register, sample) in span.range().zip(samples) {
                    self.registers[register * self.lanes + lane] = A::Number::from_double(*sample);
                }
            }
        }
    }

    /// Has what reads the samples run at the next step.
    pub(in crate::exec) fn mark_input(&mut self) {
        mark(&mut self.stale, &self.program.input_readers);
    }

    #[inline(always)]
    pub(super) fn count_step(&mut self) -> Result<(), Interrupted> {
        self.look_in -= 1;
        if self.look_in == 0 {
            self.look_in = self.look_every;
            self.program.deadline.check()?;
        }
        self.clock += 1;
        Ok(())
    }

    /// Takes a step on the input that has been set. Tells whether any state changed.
    #[inline(always)]
    pub(in crate::exec) fn advance(&mut self) -> Result<bool, Interrupted> {
        self.count_step()?;
        self.run(0..self.program.tape.readout_from)?;
        let mut moved = false;
        for variable in &self.program.states {
            let Some(next) = variable.next else { continue };
            let (old, new) = self.registers.split_at_mut(next.start * self.lanes);
            let len = next.len * self.lanes;
            if self.program.arithmetic.store(&mut old[variable.span.start * self.lanes..][..len], &new[..len]) {
                mark(&mut self.stale, &variable.readers);
                moved = true;
            }
        }
        Ok(moved)
    }

    /// Reads the last symbol again, up to `most` times, for as long as nothing happens and `can_skip` says so of the
    /// registers after each step. Tells how many steps that was. Only the state is up to date afterwards.
    ///
    /// It may take no step for any reason, so the caller must go on with [`Self::step`].
    #[inline]
    pub fn cruise(
        &mut self,
        most: u64,
        reads_out: bool,
        can_skip: impl FnMut(&Frame) -> bool,
    ) -> Result<u64, Interrupted> {
        if self.lanes != 1 || most < *CRUISE.start() || self.clock < self.cruise_from {
            return Ok(0);
        }
        let Some(cruise) = self.program.arithmetic.cruise() else { return Ok(0) };
        // An instruction that depends on the symbol alone is not run again, so it must not be one that faults.
        if self.first_invalid.is_some() {
            return Ok(0);
        }
        self.program.deadline.check()?;
        let (mut start, most) = ([0.0; 256], most.min(*CRUISE.end()));
        start.iter_mut().zip(&*self.registers).for_each(|(double, number)| *double = number.approximate());
        let mut frame = start;
        let done = cruise.run(&mut frame, most, reads_out, can_skip);
        if done < most {
            frame = start;
            cruise.run(&mut frame, done, false, |_| true);
        }
        if done < *CRUISE.start() {
            self.cruise_from = self.clock + 256;
        }
        let state: smallvec::SmallVec<[_; 8]> =
            frame[..self.program.tape.state.len].iter().map(|x| A::Number::from_double(*x)).collect();
        self.clock += done;
        self.load(0, &state, self.steps(0));
        Ok(done)
    }

    /// Computes the readout of the present state.
    #[inline]
    pub fn readout(&mut self) -> Result<(), Interrupted> {
        self.run(self.program.tape.readout_from..self.stale.len())
    }

    /// Hands each lane's faults to `take`, and forgets them.
    #[inline]
    pub fn take_faults(&mut self, mut take: impl FnMut(usize, Flags)) {
        if std::mem::take(&mut self.has_faults) {
            self.faults
                .iter_mut()
                .map(std::mem::take)
                .enumerate()
                .filter(|lane| !lane.1.is_empty())
                .for_each(|(lane, faults)| take(lane, faults));
        }
    }

    fn set_symbol(&mut self, symbol: usize) {
        self.clear_symbols();
        self.symbol = Some(symbol);
        self.fill_input(symbol, &Value::ONE);
        mark(&mut self.stale, &self.program.input_readers);
    }

    /// Makes the one-hot input all zeros.
    fn clear_symbols(&mut self) {
        if let Some(symbol) = self.symbol.take() {
            self.fill_input(symbol, &Value::ZERO);
        }
        self.set_lane_symbols(&Value::ZERO);
        self.lane_symbols.clear();
    }

    fn fill_input(&mut self, symbol: usize, value: &Value) {
        let register = self.program.tape.input.start + symbol;
        self.registers[register * self.lanes..][..self.lanes].fill(A::Number::from_value(value));
    }

    fn set_lane_symbols(&mut self, value: &Value) {
        for (lane, symbol) in self.lane_symbols.iter().enumerate() {
            let register = self.program.tape.input.start + symbol;
            self.registers[register * self.lanes + lane] = A::Number::from_value(value);
        }
    }

    #[inline]
    fn run(&mut self, sites: Range<usize>) -> Result<(), Interrupted> {
        let program = self.program;
        for site in sites.clone() {
            if self.stale[site] {
                let instruction = &program.tape.instructions[site];
                self.stale[site] = program.engine == Engine::Reference || instruction.format.is_stochastic();
                if self.execute(site, instruction)? {
                    mark(&mut self.stale, &program.readers[site]);
                }
                if program.arithmetic.was_conditional() {
                    self.stale[site] = true;
                }
            }
        }
        self.raise_deferred(sites);
        Ok(())
    }
}

#[inline(always)]
fn mark(stale: &mut [bool], readers: &[usize]) {
    readers.iter().for_each(|&reader| stale[reader] = true);
}

/// Stores `new`, and tells whether it differs from what was there.
#[inline(always)]
pub(in crate::exec) fn replace<N: Number>(slot: &mut N, new: N) -> bool {
    let changed = !slot.identical(&new);
    *slot = new;
    changed
}
