//! A tape made ready for one arithmetic, to be shared by any number of machines.

use rustc_hash::FxHashMap;

use super::deadline::Deadline;
use crate::base::aligned::Aligned;
use crate::base::error::Result;
use crate::exec::domain::{Guards, Number, Symbolic, formats};
use crate::exec::fast::{Arithmetic, Rows};
use crate::number::double::DoubleRounding;
use crate::number::{Matrix, Precision, Quantizer, Value, softfloat};
use crate::tape::{Action, Instruction, Span, Tape};

/// With fewer words or recordings than this, lanes would be mostly idle.
pub const SIDE_BY_SIDE_FROM: usize = 12;

/// How a result is reached. Every engine gives the same one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Engine {
    /// The fastest way
    #[default]
    Auto,
    /// The slow, plain path, with no shortcuts
    Reference,
    /// Berkeley SoftFloat does + - * / sqrt and fma, for unmixed fp16, fp32, fp64 and fp128
    Softfloat,
    /// Fast kernels and shared prefixes, but no merging and no proofs
    Exhaustive,
}

impl Engine {
    /// Refuses a precision that this engine cannot run.
    pub(crate) fn admit(self, precision: &Precision) -> Result<()> {
        if self == Self::Softfloat { softfloat::require(precision) } else { Ok(()) }
    }
}

/// How a tape is to be run.
#[derive(Clone, Default)]
pub struct Settings {
    pub engine: Engine,
    /// For stochastic rounding.
    pub seed: u64,
    pub deadline: Deadline,
}

pub struct Program<'t, A: Arithmetic> {
    pub tape: &'t Tape,
    pub engine: Engine,
    pub(in crate::exec) arithmetic: A,
    pub(super) seed: u64,
    pub(super) deadline: Deadline,
    start: Vec<A::Number>,
    /// Those of the tape that come after the states, each with its first register.
    constants: Vec<(usize, Vec<A::Number>)>,
    pub(super) rows: Rows<A::Number>,
    /// The instructions that read the result of each instruction, and those that read the input.
    pub(super) readers: Vec<Vec<usize>>,
    pub(super) input_readers: Vec<usize>,
    pub(super) states: Vec<State>,
    pub(in crate::exec) samples: Vec<Samples>,
    /// For each instruction that scales.
    pub(super) quantizers: FxHashMap<usize, Quantizer>,
}

/// Where one run keeps the samples of one input, and how it rounds them.
pub(in crate::exec) struct Samples {
    pub run: usize,
    pub span: Span,
    pub first_column: usize,
    pub rounding: DoubleRounding,
}

fn samples(tape: &Tape) -> Vec<Samples> {
    let mut all = Vec::new();
    for (run, inputs) in tape.runs.iter().map(|run| &run.samples).enumerate() {
        for input in inputs {
            let first_column = input.span.start - inputs[0].span.start;
            all.push(Samples { run, span: input.span, first_column, rounding: DoubleRounding::new(&input.format) });
        }
    }
    all
}

fn quantizers(tape: &Tape) -> FxHashMap<usize, Quantizer> {
    let quantizer = |(site, instruction): (usize, &Instruction)| match &instruction.action {
        Action::Scale { scaled, .. } => Some((site, Quantizer::new(scaled))),
        _ => None,
    };
    tape.instructions.iter().enumerate().filter_map(quantizer).collect()
}

pub(super) struct State {
    pub span: Span,
    /// Where its next value is at the end of a step, unless no equation assigns it.
    pub next: Option<Span>,
    pub readers: Vec<usize>,
}

impl<'t, A: Arithmetic> Program<'t, A> {
    pub(in crate::exec) fn new(tape: &'t Tape, arithmetic: A, settings: Settings) -> Self {
        let Settings { engine, seed, deadline } = settings;
        let states = tape.runs.iter().flat_map(|run| &run.states).map(|state| state.span);
        let results = tape.instructions.iter().map(|instruction| instruction.result.span);
        // Every span that changes, in the order of their registers.
        let changing: Vec<Span> = states.clone().chain([tape.input]).chain(results).collect();
        let mut readers = vec![Vec::new(); changing.len()];
        for (site, instruction) in tape.instructions.iter().enumerate() {
            for operand in instruction.operands() {
                let owner = changing.partition_point(|span| span.range().end <= operand.span.start);
                if changing.get(owner).is_some_and(|span| span.start <= operand.span.start)
                    && readers[owner].last() != Some(&site)
                {
                    readers[owner].push(site);
                }
            }
        }
        let mut readers = readers.into_iter();
        let mut stores = tape.stores.iter().peekable();
        let state = |(span, readers)| State {
            span,
            next: stores.next_if(|store| store.1 == span).map(|store| store.0),
            readers,
        };
        let numbers = |span: &Span, values: &Matrix| {
            (0..span.len).map(|at| A::Number::from_value(&values.get(at % values.len()))).collect::<Vec<_>>()
        };
        let mut start = vec![A::Number::from_value(&Value::ZERO); tape.state.len];
        let mut constants = Vec::new();
        for (span, values) in &tape.constants {
            match start.get_mut(span.range()) {
                Some(state) => state.clone_from_slice(&numbers(span, values)),
                None => constants.push((span.start, numbers(span, values))),
            }
        }

        Self {
            states: states.zip(readers.by_ref()).map(state).collect(),
            input_readers: readers.next().unwrap_or_default(),
            readers: readers.collect(),
            samples: samples(tape),
            quantizers: quantizers(tape),
            start,
            constants,
            rows: Rows::new(tape),
            deadline,
            tape,
            engine,
            arithmetic,
            seed,
        }
    }

    /// The state before the first step.
    pub fn start(&self) -> &[A::Number] {
        &self.start
    }

    /// Whether [`Machine::cruise`](super::Machine::cruise) can ever take a step.
    pub fn can_cruise(&self) -> bool {
        self.arithmetic.cruise().is_some()
    }

    /// How many words are best run side by side.
    pub fn lanes(&self) -> usize {
        /// Beyond this, the registers of all lanes would not fit any cache.
        const MOST_REGISTERS: usize = 1 << 16;
        if self.tape.registers <= MOST_REGISTERS { self.arithmetic.lanes() } else { 1 }
    }

    /// What a machine of so many lanes starts with: register by register, the lanes of each together.
    pub fn registers(&self, lanes: usize) -> Aligned<A::Number> {
        let (len, zero) = (self.tape.registers * lanes, A::Number::from_value(&Value::ZERO));
        let mut registers = Aligned::collect(len, zero.clone(), std::iter::repeat_n(zero, len));
        let constants = self.constants.iter().map(|(first, numbers)| (*first, numbers));
        for (first, numbers) in [(0, &self.start)].into_iter().chain(constants) {
            for (slots, number) in registers[first * lanes..].chunks_mut(lanes).zip(numbers) {
                slots.fill(number.clone());
            }
        }
        registers
    }
}

impl<'t> Program<'t, Symbolic> {
    /// The tape must not be stochastic.
    pub fn symbolic(tape: &'t Tape, deadline: &Deadline) -> Self {
        let settings = Settings { deadline: deadline.clone(), ..Settings::default() };
        Self::new(tape, Symbolic::new(formats(tape).copied().collect()), settings)
    }

    pub fn guards(&self) -> &Guards {
        &self.arithmetic.guards
    }
}
