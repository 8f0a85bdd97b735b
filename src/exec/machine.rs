//! The tape walker.

use std::ops::Range;

use super::screen::Screen;
use super::{Arithmetic, Engine, Frame, Interrupted, Number, Program};
use crate::base::aligned::Aligned;
use crate::cell::{Action, Instruction, Span, Tape};
use crate::number::random::Stream;
use crate::number::{Flags, Op, Value};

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
    /// The instruction, or `None` for a sample of the signal.
    pub site: Option<usize>,
    pub element: usize,
}

/// What a machine keeps in order to tell of every overflow in the first run of its tape.
struct OverflowWatch {
    screens: Vec<Screen>,
    found: Vec<Overflowed>,
}

/// Registers for some words that run side by side, one in each lane, all reading the same symbol.
/// Once it has been [`Interrupted`], they mean nothing.
///
/// An instruction whose operands have not changed since it last ran would give the same result, so it
/// is skipped. That covers constants, `W @ x` within a block, and gates that have saturated.
pub struct Machine<'p, A: Arithmetic> {
    program: &'p Program<'p, A>,
    lanes: usize,
    /// Register by register, the lanes of each together.
    registers: Aligned<A::Number>,
    /// Which instructions must run when next reached.
    stale: Vec<bool>,
    symbol: Option<usize>,
    /// How many steps the machine has made, and for each lane, how far its word is ahead of that.
    clock: u64,
    lead: Vec<u64>,
    /// For each lane, the faults since they were last taken: a subset of `INVALID | TOO_LARGE`.
    faults: Vec<Flags>,
    has_faults: bool,
    /// The step before which a cruise is not tried, since the last one got nowhere.
    cruise_from: u64,
    watch: Option<OverflowWatch>,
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
            registers: Aligned::new(
                program.registers.iter().flat_map(|number| std::iter::repeat_n(number.clone(), lanes)).collect(),
            ),
            stale: vec![true; program.tape.instructions.len()],
            symbol: None,
            clock: 0,
            lead: vec![0; lanes],
            faults: vec![Flags::empty(); lanes],
            has_faults: false,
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
    fn check_within_step(&self) -> Result<(), Interrupted> {
        if A::SLOW { self.program.deadline.check() } else { Ok(()) }
    }

    pub fn tape(&self) -> &'p Tape {
        self.program.tape
    }

    /// Counts steps that would change nothing, without taking them.
    pub fn skip(&mut self, steps: u64) {
        self.lead[0] = self.steps(0).saturating_add(steps).wrapping_sub(self.clock);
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

    /// Reads the exact samples of one step of a signal, in a machine of one lane.
    pub fn feed(&mut self, samples: &[Value]) -> Result<(), Interrupted> {
        let mut changed = false;
        for (run, (span, grid)) in self.program.samples.iter().enumerate() {
            for (element, (register, sample)) in self.registers[span.range()].iter_mut().zip(samples).enumerate() {
                let (rounded, flags) = match self.program.engine {
                    Engine::Reference => grid.format.round(sample, 0),
                    _ => grid.round_constant(sample),
                };
                if let Some(watch) = self.watch.as_mut().filter(|_| run == 0 && flags.contains(Flags::OVERFLOW)) {
                    watch.found.push(Overflowed { site: None, element });
                }
                changed |= replace(register, A::Number::from_value(&rounded));
            }
        }
        if changed {
            mark(&mut self.stale, &self.program.input_readers);
        }
        self.advance().map(drop)
    }

    #[inline(always)]
    fn advance(&mut self) -> Result<bool, Interrupted> {
        self.look_in -= 1;
        if self.look_in == 0 {
            self.look_in = self.look_every;
            self.program.deadline.check()?;
        }
        self.clock += 1;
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

    /// Reads the last symbol again, up to `most` times, for as long as nothing happens and `is_dull` says so of the
    /// registers after each step. Tells how many steps that was. Only the state is up to date afterwards.
    ///
    /// It may take no step for any reason, so the caller must go on with [`Self::step`].
    #[inline]
    pub fn cruise(
        &mut self,
        most: u64,
        reads_out: bool,
        is_dull: impl FnMut(&Frame) -> bool,
    ) -> Result<u64, Interrupted> {
        let may_cruise = self.lanes == 1 && most >= *CRUISE.start() && self.clock >= self.cruise_from;
        let Some(cruise) = self.program.arithmetic.cruise().filter(|_| may_cruise) else { return Ok(0) };
        // An instruction that depends on the symbol alone is not run again, so it must not be one that faults.
        if self.first_invalid.is_some() {
            return Ok(0);
        }
        self.program.deadline.check()?;
        let (mut start, most) = ([0.0; 256], most.min(*CRUISE.end()));
        start.iter_mut().zip(&*self.registers).for_each(|(double, number)| *double = number.approximate());
        let mut frame = start;
        let done = cruise.run(&mut frame, most, reads_out, is_dull);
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

    /// After a kernel, computes again each element that may have overflowed.
    fn find_overflows(&mut self, site: usize, instruction: &Instruction) {
        let Some(watch) = &self.watch else { return };
        let terms = self.read(instruction.operands()[0].span, 0);
        let largest = terms.map(|term| term.approximate().abs()).fold(0.0, f64::max);
        let results = self.read(instruction.result.span, 0).map(Number::approximate).enumerate();
        let suspects = results.filter(|&(element, result)| !watch.screens[site].clears(element, result, largest));
        let overflows = |&element: &usize| {
            // No kernel draws random bits.
            let (_, flags) = self.element(site, &instruction.action, element, 0, None);
            flags.contains(Flags::OVERFLOW)
        };
        let found: Vec<usize> = suspects.map(|suspect| suspect.0).filter(overflows).collect();
        for element in found {
            self.raise(site, element, 0, Flags::OVERFLOW);
        }
    }

    fn set_symbol(&mut self, symbol: usize) {
        for (position, value) in
            self.symbol.replace(symbol).map(|old| (old, Value::ZERO)).into_iter().chain([(symbol, Value::ONE)])
        {
            let register = self.program.tape.input.start + position;
            self.registers[register * self.lanes..][..self.lanes].fill(A::Number::from_value(&value));
        }
        mark(&mut self.stale, &self.program.input_readers);
    }

    #[inline]
    fn run(&mut self, sites: Range<usize>) -> Result<(), Interrupted> {
        let program = self.program;
        for site in sites {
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
        Ok(())
    }

    /// Runs one instruction. Tells whether its result may have changed.
    #[inline(always)]
    fn execute(&mut self, site: usize, instruction: &Instruction) -> Result<bool, Interrupted> {
        let result = instruction.result.span;
        match instruction.action {
            Action::Map(op, [a, b])
                if A::KERNEL_FROM > 1 && result.len * self.lanes == 1 && !instruction.format.is_stochastic() =>
            {
                let [a, b] = [a, b].map(|operand| &self.registers[operand.span.start]);
                let (value, flags) = self.program.arithmetic.apply(site, op, [a, b, b], 0);
                if !flags.is_empty() {
                    self.raise(site, 0, 0, flags);
                }
                Ok(replace(&mut self.registers[result.start], value))
            }
            _ => self.execute_all(site, instruction),
        }
    }

    #[inline(never)]
    fn execute_all(&mut self, site: usize, instruction: &Instruction) -> Result<bool, Interrupted> {
        let (result, lanes) = (instruction.result.span, self.lanes);
        if result.len > 1 {
            self.check_within_step()?;
        }
        if !instruction.can_be_invalid && lanes * result.len.max(instruction.operands()[0].span.len) >= A::KERNEL_FROM {
            let (operands, rest) = self.registers.split_at_mut(result.start * lanes);
            if let Some(changed) =
                self.program.arithmetic.kernel(site, operands, &mut rest[..result.len * lanes], lanes)
            {
                if self.watch.is_some() && instruction.run == 0 {
                    self.find_overflows(site, instruction);
                }
                return Ok(changed);
            }
        }
        let mut changed = false;
        for lane in 0..lanes {
            let stream = instruction
                .format
                .is_stochastic()
                .then(|| Stream::new(self.program.seed, self.steps(lane), instruction.stream));
            for element in 0..result.len {
                if element % 8 == 7 {
                    self.check_within_step()?;
                }
                let (value, flags) = self.element(site, &instruction.action, element, lane, stream);
                if !flags.is_empty() {
                    self.raise(site, element, lane, flags);
                }
                changed |= replace(&mut self.registers[(result.start + element) * lanes + lane], value);
            }
        }
        Ok(changed)
    }

    /// One element of an instruction's result, operation by operation.
    #[inline(always)]
    fn element(
        &self,
        site: usize,
        action: &Action,
        element: usize,
        lane: usize,
        stream: Option<Stream>,
    ) -> (A::Number, Flags) {
        let mut raised = Flags::empty();
        let mut apply = |op: Op, operands: [&A::Number; 3], turn: usize| {
            let random = stream.map_or(0, |stream| stream.draw(element, turn));
            let (value, flags) = self.program.arithmetic.apply(site, op, operands, random);
            raised |= flags;
            value
        };
        let value = match *action {
            Action::Map(op, operands) => {
                let [a, b] = operands.map(|operand| self.get(operand.span.broadcast(element), lane));
                apply(op, [a, b, b], 0)
            }
            Action::Fold(op, vector) => {
                let first = self.get(vector.span.start, lane).clone();
                self.read(vector.span, lane)
                    .enumerate()
                    .skip(1)
                    .fold(first, |total, (k, v)| apply(op, [&total, v, v], k))
            }
            Action::MatVec { matrix, vector, fma } => {
                let row = self.program.rows.get(matrix, element);
                let first = self.get(vector.span.start, lane);
                let mut total = apply(Op::Mul, [&row[0], first, first], 0);
                for (k, (w, v)) in row.iter().zip(self.read(vector.span, lane)).enumerate().skip(1) {
                    total = if fma {
                        apply(Op::Fma, [w, v, &total], 2 * k + 1)
                    } else {
                        let product = apply(Op::Mul, [w, v, v], 2 * k);
                        apply(Op::Add, [&total, &product, &product], 2 * k + 1)
                    };
                }
                total
            }
        };
        (value, raised)
    }

    #[cold]
    fn raise(&mut self, site: usize, element: usize, lane: usize, flags: Flags) {
        let event = Event { step: self.steps(lane), site, element };
        if let Some(watch) = &mut self.watch
            && flags.contains(Flags::OVERFLOW)
            && self.program.tape.instructions[site].run == 0
        {
            watch.found.push(Overflowed { site: Some(site), element });
            // The next step overflows too, even if its operands are the same.
            self.stale[site] = true;
        }
        if flags.contains(Flags::INVALID) {
            self.first_invalid.get_or_insert(event);
        }
        if flags.intersects(Flags::INVALID | Flags::TOO_LARGE) {
            self.faults[lane] |= flags - Flags::OVERFLOW;
            self.has_faults = true;
            // The next word with these operands has the same fault, and must hear of it.
            self.stale[site] = true;
        }
    }
}

#[inline(always)]
fn mark(stale: &mut [bool], readers: &[usize]) {
    readers.iter().for_each(|&reader| stale[reader] = true);
}

/// Stores `new`, and tells whether it differs from what was there.
#[inline(always)]
fn replace<N: Number>(slot: &mut N, new: N) -> bool {
    let changed = !slot.identical(&new);
    *slot = new;
    changed
}
