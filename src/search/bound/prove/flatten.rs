//! Writes a tape into a circuit, with its roundings or without them.

use std::ops::Range;

use itertools::Itertools;

use super::circuit::{Circuit, Id, Node, State};
use crate::number::{Envelope, Family, Fixed, Format, Interval, Matrix, Op, Overflow, Scaled, Value};
use crate::tape::{Action, Instruction, Tape};

/// A tape's part of a circuit. Two of one tape have their nodes in the same order.
pub struct Flat {
    pub nodes: Range<Id>,
    pub states: Range<usize>,
    /// Each constant, exactly.
    pub constants: Vec<(Id, Value)>,
    /// The roundings of the samples.
    pub samples: Range<Id>,
    /// The node of each register after a step, and before the first.
    after: Vec<Id>,
    at_start: Vec<Id>,
}

/// The constants of a tape: its registers before the first step, and its matrices.
pub type Constants<'a> = (&'a [Value], &'a [std::sync::Arc<Matrix>]);

struct Flattening<'a> {
    circuit: &'a mut Circuit,
    constants: Vec<(Id, Value)>,
    rounds: bool,
    /// Of each node from `first` on.
    envelopes: Vec<Envelope>,
    first: Id,
}

impl Flat {
    /// `inputs` are the nodes of the true samples. Every scaled format of the tape must have a fixed scale.
    pub fn new(circuit: &mut Circuit, tape: &Tape, constants: Constants<'_>, inputs: &[Id], rounds: bool) -> Self {
        let ((start, matrices), first, first_state) = (constants, circuit.nodes.len(), circuit.states.len());
        let mut out = Flattening { circuit, constants: Vec::new(), rounds, envelopes: Vec::new(), first };
        let mut registers = vec![Id::MAX; tape.registers];
        for register in tape.state.range().chain(tape.constants.iter().flat_map(|constant| constant.0.range())).unique()
        {
            registers[register] = out.constant(&start[register]);
        }
        let matrices = matrices.iter().map(|matrix| matrix.values().map(|weight| out.constant(&weight)).collect_vec());
        let matrices = matrices.collect_vec();
        let mut at_start = registers.clone();

        let first_sample = out.circuit.nodes.len();
        for input in &tape.runs[0].samples {
            for register in input.span.range() {
                registers[register] = out.round(inputs[register - tape.input.start], &input.format);
            }
        }
        let samples = first_sample..out.circuit.nodes.len();
        let kept = tape.runs[0].states.iter().filter(|state| !state.is_carried);
        let kept = kept.flat_map(|state| state.span.range().map(|register| (register, state.format))).collect_vec();
        for (register, format) in &kept {
            registers[*register] = out.add(Node::State, Envelope::of(format));
        }

        let (step, readout) = tape.instructions.split_at(tape.readout_from);
        out.run(step, &matrices, &mut registers);
        let before = registers.clone();
        tape.stores.iter().for_each(|(new, old)| registers[old.range()].copy_from_slice(&before[new.range()]));
        out.run(readout, &matrices, &mut registers);
        out.run(readout, &matrices, &mut at_start);
        let state = |&(at, _): &(usize, Format)| State {
            node: before[at],
            start: Interval::of(&start[at]),
            next: registers[at],
        };
        out.circuit.states.extend(kept.iter().map(state));
        let (nodes, states) = (first..out.circuit.nodes.len(), first_state..out.circuit.states.len());
        Self { nodes, states, constants: out.constants, samples, after: registers, at_start }
    }

    /// All the values that a variable has: after each step, and at the start if it has one there.
    pub fn variable(&self, tape: &Tape, name: &str) -> Vec<Id> {
        let Some(variable) = tape.runs[0].variable(name) else { return Vec::new() };
        let at_start = self.at_start[variable.span.range()].iter().filter(|_| tape.runs[0].has_start_value(variable));
        self.after[variable.span.range()].iter().chain(at_start).copied().collect()
    }
}

impl Flattening<'_> {
    fn add(&mut self, node: Node, envelope: Envelope) -> Id {
        self.envelopes.push(envelope);
        self.circuit.add(node)
    }

    fn envelope(&self, node: Id) -> Envelope {
        node.checked_sub(self.first).map_or(Envelope::of(&Format::EXACT), |own| self.envelopes[own])
    }

    fn constant(&mut self, value: &Value) -> Id {
        let node = self.add(Node::Constant(Interval::of(value)), Envelope::of_value(value));
        self.constants.push((node, value.clone()));
        node
    }

    fn exactly(&mut self, op: Op, a: Id, b: Id) -> Id {
        self.add(Node::Apply(op, [a, b]), Envelope::of_result(op, self.envelope(a), self.envelope(b)))
    }

    fn round(&mut self, node: Id, format: &Format) -> Id {
        let (before, target) = (self.envelope(node), Envelope::of(format));
        if !self.rounds || format.top().is_none() {
            return self.exactly(Op::Copy, node, node);
        }
        let has_bits = matches!(format.family, Family::Fixed(_)) || before.bits <= target.bits;
        let is_subnormal =
            matches!(format.family, Family::Float(float) if !float.subnormals && before.unit < float.min_exp);
        let rounding = self.circuit.rounding_to(format, has_bits && before.unit >= target.unit && !is_subnormal);
        self.add(Node::Round(node, rounding), target)
    }

    fn apply(&mut self, op: Op, [a, b]: [Id; 2], format: &Format) -> Id {
        let result = self.exactly(op, a, b);
        self.round(result, format)
    }

    fn moved(&mut self, node: Node) -> Id {
        let envelope =
            node.operands()[1..].iter().map(|entry| self.envelope(*entry)).fold(Envelope::ZERO, Envelope::union);
        self.add(node, envelope)
    }

    fn dot(&mut self, terms: impl Iterator<Item = [Id; 2]>, fma: bool, format: &Format) -> Id {
        let mut total = None;
        for [a, b] in terms {
            let term =
                if fma && total.is_some() { self.exactly(Op::Mul, a, b) } else { self.apply(Op::Mul, [a, b], format) };
            total = Some(total.map_or(term, |total| self.apply(Op::Add, [total, term], format)));
        }
        total.expect("a product has a term")
    }

    /// To a fixed scale: the steps are rounded, and then their code is clamped.
    fn scale(&mut self, value: Id, scaled: &Scaled) -> Id {
        let (element, (step, zero)) = (scaled.element(), scaled.affine().expect("its scale is fixed"));
        let whole = Format { family: Family::Fixed(Fixed { width: 300, signed: true, unit: 0 }), ..element };
        let [step, zero] = [step.into(), zero.into()].map(|number| self.constant(&Value::Double(number)));
        let quotient = self.apply(Op::Div, [value, step], &Format::FP32);
        let steps = self.round(quotient, &whole);
        let overflow = if element.overflow == Overflow::Symmetric { element.overflow } else { Overflow::Saturate };
        let code = self.apply(Op::Add, [steps, zero], &Format { overflow, ..element });
        let steps = self.exactly(Op::Sub, code, zero);
        self.apply(Op::Mul, [steps, step], &Format::FP32)
    }

    fn run(&mut self, instructions: &[Instruction], matrices: &[Vec<Id>], registers: &mut [Id]) {
        for Instruction { action, format, result, .. } in instructions {
            let (read, written) = registers.split_at_mut(result.span.start);
            for (element, slot) in written[..result.span.len].iter_mut().enumerate() {
                *slot = match action {
                    Action::Map(op, operands) => self.apply(*op, operands.map(|of| read[of.at(element)]), format),
                    Action::Fma(operands) => {
                        let [a, b, c] = operands.map(|of| read[of.at(element)]);
                        let product = self.exactly(Op::Mul, a, b);
                        self.apply(Op::Add, [product, c], format)
                    }
                    Action::MatVec { matrix, vector, fma } => {
                        let row = matrices[*matrix][element * vector.span.len..].iter();
                        self.dot(row.zip(&read[vector.span.range()]).map(|(a, b)| [*a, *b]), *fma, format)
                    }
                    Action::Product { operands, terms, columns, fma } => {
                        let factors = Action::factors(operands, *terms, *columns, element);
                        self.dot(factors.map(|factors| factors.map(|at| read[at])), *fma, format)
                    }
                    Action::Fold(op, operand, lines) => {
                        let terms = lines.registers(operand, element).map(|at| read[at]);
                        terms.reduce(|total, term| self.apply(*op, [total, term], format)).expect("a line has terms")
                    }
                    Action::Move { registers, .. } => read[registers[element] as usize],
                    Action::Select(operands) => self.moved(Node::Select(operands.map(|of| read[of.at(element)]))),
                    Action::Lookup([table, index]) => {
                        let operands = [index.at(element)].into_iter().chain(table.span.range());
                        self.moved(Node::Lookup(operands.map(|at| read[at]).collect()))
                    }
                    Action::Scale { operand, scaled, .. } => self.scale(read[operand.at(element)], scaled),
                };
            }
        }
    }
}
