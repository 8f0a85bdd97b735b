//! A tight loop for a small recurrence that reads one symbol over and over.
//!
//! It only ever takes steps in which nothing happens: every result is finite, none raises a flag, and
//! the caller sees nothing of note. Any other step is left to the tape walker.

use crate::number::double::DoubleRounding;
use crate::number::{Envelope, Family, Float, Format, Op};
use crate::tape::{Action, Tape};

/// The registers of a tape, in doubles. A `u8` indexes them without a check.
pub type Frame = [f64; 256];

const MOST_OPERATIONS: usize = 48;

#[derive(Clone, Copy)]
enum Opcode {
    Add,
    Sub,
    Mul,
    Div,
    AddSingle,
    SubSingle,
    MulSingle,
    DivSingle,
    Other(Op),
}

#[derive(Clone, Copy)]
struct Operation {
    opcode: Opcode,
    operands: [u8; 2],
    result: u8,
    site: usize,
}

/// The operations that depend on the state, one element at a time.
pub struct Cruise {
    step: Vec<Operation>,
    /// The copies that end a step: from where, and to where.
    stores: Vec<[u8; 2]>,
    readout: Vec<Operation>,
    grids: Vec<DoubleRounding>,
}

impl Cruise {
    /// For a tape whose values are all doubles.
    pub fn new(tape: &Tape, grids: &[DoubleRounding]) -> Option<Self> {
        if tape.registers > size_of::<Frame>() / 8 || tape.is_stochastic() {
            return None;
        }
        let mut varies: Vec<bool> = (0..tape.registers).map(|register| register < tape.state.len).collect();
        let (mut step, mut readout) = (Vec::new(), Vec::new());
        for (site, instruction) in tape.instructions.iter().enumerate() {
            if !instruction.operands().iter().any(|operand| varies[operand.span.start]) {
                continue;
            }
            let Action::Map(op, [a, b]) = instruction.action else { return None };
            // The walker skips a function whose argument has not changed, which gains more.
            if op.is_irrational() || op == Op::Pow {
                return None;
            }
            let is_single = instruction.format == Format::of(Family::Float(Float::ieee(8, 23)))
                && a.envelope.union(b.envelope).within(&Envelope::F32);
            let opcode = match (op, instruction.format == Format::FP64, is_single) {
                (Op::Add, true, _) => Opcode::Add,
                (Op::Sub, true, _) => Opcode::Sub,
                (Op::Mul, true, _) => Opcode::Mul,
                (Op::Div, true, _) => Opcode::Div,
                (Op::Add, _, true) => Opcode::AddSingle,
                (Op::Sub, _, true) => Opcode::SubSingle,
                (Op::Mul, _, true) => Opcode::MulSingle,
                (Op::Div, _, true) => Opcode::DivSingle,
                _ => Opcode::Other(op),
            };
            for (element, register) in instruction.result.span.range().enumerate() {
                varies[register] = true;
                let operands = [a, b].map(|operand| operand.at(element) as u8);
                let operations = if site < tape.readout_from { &mut step } else { &mut readout };
                operations.push(Operation { opcode, operands, result: register as u8, site });
            }
        }
        let stores = tape.stores.iter().flat_map(|(new, old)| new.range().zip(old.range()));
        let mut stores: Vec<_> = stores.map(|(new, old)| [new as u8, old as u8]).collect();
        // A new state goes straight to its place, if nothing later reads the old one or the copy.
        stores.retain(|&[new, old]| {
            let is_shared = tape.stores.iter().filter(|store| store.0.range().contains(&usize::from(new))).count() > 1;
            let Some(last) = step.iter().position(|operation| operation.result == new) else { return true };
            let is_read =
                step[last + 1..].iter().any(|later| later.operands.contains(&new) || later.operands.contains(&old));
            if !is_shared && !is_read {
                step[last].result = old;
            }
            is_shared || is_read
        });
        (step.len() <= MOST_OPERATIONS).then(|| Self { step, stores, readout, grids: grids.to_vec() })
    }

    /// Tells whether nothing happened.
    #[inline(always)]
    fn perform(&self, operations: &[Operation], frame: &mut Frame) -> bool {
        for operation in operations {
            let [a, b] = operation.operands.map(|operand| frame[usize::from(operand)]);
            // A double has more than twice the bits of a single, so rounding these twice is harmless.
            let single = |double: f64| f64::from(double as f32);
            let result = match operation.opcode {
                Opcode::Add => a + b,
                Opcode::Sub => a - b,
                Opcode::Mul => a * b,
                Opcode::Div => a / b,
                Opcode::AddSingle => single(a + b),
                Opcode::SubSingle => single(a - b),
                Opcode::MulSingle => single(a * b),
                Opcode::DivSingle => single(a / b),
                Opcode::Other(op) => match self.grids[operation.site].apply(op, [a, b, b], 0) {
                    Some((result, flags)) if flags.is_empty() => result,
                    _ => return false,
                },
            };
            if !result.is_finite() {
                return false;
            }
            frame[usize::from(operation.result)] = result;
        }
        true
    }

    /// Takes up to `most` steps while `can_skip` says so of each, and tells how many. If they are fewer, `frame` is spoilt.
    #[inline]
    pub fn run(&self, frame: &mut Frame, most: u64, reads_out: bool, mut can_skip: impl FnMut(&Frame) -> bool) -> u64 {
        let readout = if reads_out { self.readout.as_slice() } else { &[] };
        for done in 0..most {
            if !self.perform(&self.step, frame) {
                return done;
            }
            self.stores.iter().for_each(|&[new, old]| frame[usize::from(old)] = frame[usize::from(new)]);
            if !self.perform(readout, frame) || !can_skip(frame) {
                return done;
            }
        }
        most
    }
}
