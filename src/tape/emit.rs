//! Adds instructions to a tape, and works out what their results can hold.

use std::sync::Arc;

use super::instruction::{Action, Instruction, Operand, Run, Span, Tape};
use crate::base::error::Place;
use crate::graph::Shape;
use crate::number::{Envelope, Format, Matrix, Op, Storage};

/// A node's registers, and what an instruction of this step has just rounded them to.
#[derive(Clone, Copy)]
pub struct Lowered {
    pub operand: Operand,
    pub rounded_to: Option<Storage>,
}

impl From<Operand> for Lowered {
    fn from(operand: Operand) -> Self {
        Self { operand, rounded_to: None }
    }
}

/// What an instruction belongs to.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub run: usize,
    pub variable: &'a str,
    pub feeds_state: bool,
    pub is_guarded: bool,
    pub place: &'a Place,
    pub shape: Shape,
    pub stream: u64,
}

impl Site<'_> {
    /// For the second instruction of an operation.
    pub fn next(self) -> Self {
        Self { stream: self.stream + 1, ..self }
    }
}

impl Tape {
    /// One with no registers yet, for a part of this.
    pub fn blank(&self) -> Self {
        Self { matrices: self.matrices.clone(), runs: vec![Run::default()], ..Self::empty(self.envelope) }
    }

    pub(super) fn empty(envelope: Envelope) -> Self {
        let (none, (constants, matrices, instructions, stores, runs)) = (Span { start: 0, len: 0 }, Default::default());
        let (state, input) = (none, none);
        Self { registers: 0, constants, state, input, matrices, instructions, readout_from: 0, stores, envelope, runs }
    }

    pub fn allocate(&mut self, len: usize, envelope: Envelope) -> Operand {
        let start = self.registers;
        self.registers += len;
        self.envelope = self.envelope.union(envelope);
        Operand::new(Span { start, len }, envelope)
    }

    pub fn constant(&mut self, values: Arc<Matrix>) -> Operand {
        let operand = self.allocate(values.len(), values.envelope);
        self.constants.push((operand.span, values));
        operand
    }

    /// Rounds `value` to `storage`. What has just been rounded to it needs no instruction.
    pub(super) fn round(&mut self, site: Site<'_>, value: Lowered, storage: Storage) -> Lowered {
        if value.rounded_to == Some(storage) && value.operand.span.len == site.shape.len() {
            return value;
        }
        match storage {
            Storage::Plain(format) => self.emit(site, Action::Map(Op::Copy, [value.operand; 2]), format),
            Storage::Scaled(scaled) => {
                let operand = self.round(site, value, Format::FP32.into()).operand;
                let action = Action::Scale { operand, scaled, columns: site.shape.columns() };
                Lowered { rounded_to: Some(storage), ..self.emit(site.next(), action, storage.format()) }
            }
        }
    }

    /// Adds a copy of some `registers` of `parts`.
    pub(super) fn gather(
        &mut self,
        site: Site<'_>,
        parts: Vec<Operand>,
        registers: impl Iterator<Item = usize>,
    ) -> Lowered {
        self.emit_move(site, Action::Move { parts, registers: registers.map(|register| register as u32).collect() })
    }

    /// Adds an action that only moves numbers.
    pub(super) fn emit_move(&mut self, site: Site<'_>, action: Action) -> Lowered {
        self.emit(site, action, Format::UNROUNDED).operand.into()
    }

    pub(super) fn emit(&mut self, site: Site<'_>, action: Action, format: Format) -> Lowered {
        let (mut envelope, can_be_invalid) = self.outcome(&action, &format);
        // In a branch that is not taken, the NaN of a fault goes on into what follows.
        envelope.not_finite |= site.is_guarded && can_be_invalid;
        let result = self.allocate(site.shape.len(), envelope);
        self.instructions.push(Instruction {
            action,
            format,
            result,
            shape: site.shape,
            stream: site.stream,
            can_be_invalid,
            is_guarded: site.is_guarded,
            run: site.run,
            variable: site.variable.to_owned(),
            feeds_state: site.feeds_state,
            place: site.place.clone(),
        });
        Lowered { operand: result, rounded_to: Some(format.into()) }
    }

    /// What the results of an action can be, and whether one can have no value.
    fn outcome(&self, action: &Action, format: &Format) -> (Envelope, bool) {
        let union = |operands: &[Operand]| {
            operands.iter().map(|operand| operand.envelope).fold(Envelope::ZERO, Envelope::union)
        };
        let rounded = |op: Op, operands: Envelope, results: Envelope| {
            (results.rounded(format), operands.can_be_invalid(op, format))
        };
        let dot = |a: Envelope, b: Envelope, terms: usize| {
            let product = Envelope::of_result(Op::Mul, a, b);
            rounded(Op::Fma, product, product.of_sum(terms))
        };
        match action {
            Action::Map(op, operands @ [a, b]) => {
                rounded(*op, union(operands), Envelope::of_result(*op, a.envelope, b.envelope))
            }
            Action::Fma(operands @ [a, b, c]) => {
                let product = Envelope::of_result(Op::Mul, a.envelope, b.envelope);
                rounded(Op::Fma, union(operands), Envelope::of_result(Op::Add, product, c.envelope))
            }
            Action::Fold(op, operand, lines) => {
                rounded(*op, operand.envelope, operand.envelope.of_sum(if *op == Op::Add { lines.terms } else { 1 }))
            }
            Action::MatVec { matrix, vector, .. } => {
                dot(self.matrices[*matrix].envelope, vector.envelope, vector.span.len)
            }
            Action::Product { operands: [a, b], terms, .. } => dot(a.envelope, b.envelope, *terms),
            Action::Move { parts, .. } => (union(parts), false),
            Action::Select([_, branches @ ..]) => (union(branches), false),
            Action::Lookup([table, _]) => (table.envelope, true),
            Action::Scale { .. } => (Envelope::F32, false),
        }
    }
}
