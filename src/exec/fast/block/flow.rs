//! Where and when each number of a step has been made.
//!
//! A move makes nothing, and neither does a rounding that changes nothing. So the caches of a causal convolution, which
//! are shifted at every step, turn out to be only delays.

use itertools::Itertools;

use crate::number::{Envelope, Family, Format, Op, Specials, Value};
use crate::tape::{Action, Instruction, Operand, Span, Tape};

/// What a register held so many steps ago. It is a sample, a constant, or the result of arithmetic.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Origin {
    pub register: usize,
    pub delay: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Maker {
    /// It is the same at every step, even if it is worked out.
    Constant,
    /// A state, or a sample.
    Outside,
    Site(u32),
}

pub struct Flow<'t> {
    pub tape: &'t Tape,
    /// The instructions that make numbers which can change.
    pub sites: Vec<usize>,
    /// That of each element of the state, as a step begins.
    pub states: Vec<Origin>,
    pub constant: &'t dyn Fn(usize) -> Value,
    /// For each register: the one that it is a copy of, or else itself; and what writes it.
    sources: Vec<u32>,
    makers: Vec<Maker>,
    /// The source of the next value of each element of the state.
    next: Vec<u32>,
}

impl<'t> Flow<'t> {
    /// `constant` gives a register after some step. `None` if a state is made of nothing but states.
    pub fn new(tape: &'t Tape, reads_out: bool, constant: &'t dyn Fn(usize) -> Value) -> Option<Self> {
        let (sources, mut makers) = ((0..tape.registers as u32).collect(), vec![Maker::Constant; tape.registers]);
        makers[..tape.input.range().end].fill(Maker::Outside);
        let next = (0..tape.state.len as u32).collect();
        let mut flow = Self { tape, sites: Vec::new(), states: Vec::new(), constant, sources, makers, next };
        (0..tape.readout_from).for_each(|site| flow.follow(site));
        for (new, old) in &tape.stores {
            flow.next[old.range()].copy_from_slice(&flow.sources[new.range()]);
        }
        (tape.readout_from..tape.instructions.len()).filter(|_| reads_out).for_each(|site| flow.follow(site));
        flow.states = flow.origins_of_states()?;
        Some(flow)
    }

    /// Once the step is over, as in the readout, a state has its next value.
    fn source(&self, register: usize, is_over: bool) -> usize {
        self.next.get(register).filter(|_| is_over).map_or(self.sources[register], |next| *next) as usize
    }

    fn follow(&mut self, site: usize) {
        let instruction = &self.tape.instructions[site];
        let (result, is_over) = (instruction.result.span, site >= self.tape.readout_from);
        let sources = |operand: &Operand| operand.span.range().map(|register| self.source(register, is_over));
        let copied = match &instruction.action {
            Action::Move { registers, .. } => registers.iter().map(|at| self.source(*at as usize, is_over)).collect(),
            Action::Map(Op::Copy, [from, _]) if self.changes_nothing(instruction, sources(from)) => {
                (0..result.len).map(|element| self.source(from.at(element), is_over)).collect()
            }
            _ => Vec::new(),
        };
        // Whether what happens in a branch of `where` counts can change from step to step.
        let varies = || {
            instruction.is_guarded
                || instruction.format.is_stochastic()
                || instruction.operands().iter().flat_map(sources).any(|source| self.makers[source] != Maker::Constant)
        };
        if copied.is_empty() && varies() {
            self.makers[result.range()].fill(Maker::Site(site as u32));
            self.sites.push(site);
        }
        self.sources[result.range()].iter_mut().zip(copied).for_each(|(slot, source)| *slot = source as u32);
    }

    /// Whether a copy's rounding leaves all that these registers can hold as it is.
    fn changes_nothing(&self, copy: &Instruction, mut sources: impl Iterator<Item = usize>) -> bool {
        let (format, run) = (&copy.format, &self.tape.runs[0]);
        let is_ieee = matches!(format.family, Family::Float(float) if float.specials == Specials::Ieee);
        if is_ieee && *format == Format::of(format.family) && copy.operands()[0].envelope.within(&Envelope::of(format))
        {
            return true;
        }
        let has_format = |source: usize| match self.makers[source] {
            Maker::Constant => format.has_zero() && (self.constant)(source).identical(&Value::ZERO),
            Maker::Site(site) => self.tape.instructions[site as usize].format == *format,
            Maker::Outside => {
                let variables = if source < self.tape.state.len { &run.states } else { &run.samples };
                variables[variables.partition_point(|earlier| earlier.span.range().end <= source)].format == *format
            }
        };
        !copy.can_be_invalid && format.top().is_some() && sources.all(has_format)
    }

    fn origins_of_states(&self) -> Option<Vec<Origin>> {
        let mut origins: Vec<Option<Origin>> = vec![None; self.next.len()];
        for first in 0..origins.len() {
            let (mut chain, mut register) = (Vec::new(), first);
            while origins.get(register) == Some(&None) {
                chain.push(register);
                register = Some(self.next[register] as usize).filter(|_| chain.len() <= origins.len())?;
            }
            let end = origins.get(register).copied().flatten().unwrap_or(Origin { register, delay: 0 });
            for (state, delay) in chain.into_iter().rev().zip(end.delay + 1..) {
                origins[state] = Some(Origin { delay, ..end });
            }
        }
        origins.into_iter().collect()
    }

    fn origins(&self, span: Span, is_over: bool) -> Vec<Origin> {
        let origin = |register| self.states.get(register).copied().unwrap_or(Origin { register, delay: 0 });
        span.range().map(|register| origin(self.source(register, is_over))).collect()
    }

    /// Those of each operand of an instruction.
    pub fn read_by(&self, site: usize) -> impl Iterator<Item = Vec<Origin>> {
        let operands = self.tape.instructions[site].operands().iter();
        operands.map(move |operand| self.origins(operand.span, site >= self.tape.readout_from))
    }

    /// Those of what is watched after a step.
    pub fn watched(&self, spans: &[Span]) -> Vec<Origin> {
        spans.iter().flat_map(|span| self.origins(*span, true)).collect_vec()
    }

    pub fn site_of(&self, origin: Origin) -> Option<usize> {
        if let Maker::Site(site) = self.makers[origin.register] { Some(site as usize) } else { None }
    }

    pub fn is_constant(&self, origin: &Origin) -> bool {
        origin.delay == 0 && self.makers[origin.register] == Maker::Constant
    }
}
