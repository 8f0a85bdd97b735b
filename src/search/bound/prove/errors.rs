//! Adds to a circuit the error of each node of a rounded run: its value less that of its twin in the true run.
//!
//! Each is written in terms of the errors of the operands, by an identity or by the mean value theorem. So an error is
//! a state like any other, and is bounded in the same way.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::circuit::{Circuit, Id, Node, State};
use super::flatten::Flat;
use crate::number::{Function, Interval, Op, Value, reference};

pub struct Errors<'a> {
    circuit: &'a mut Circuit,
    rounded: &'a Flat,
    truth: &'a Flat,
    /// For each node of the rounded run so far: its error, and its true value as far as that tells it too.
    found: Vec<[Id; 2]>,
    zero: Id,
    one: Id,
}

impl<'a> Errors<'a> {
    /// Both parts are of one tape. Tells the node of the error of each node of `rounded`.
    pub fn add(circuit: &'a mut Circuit, rounded: &'a Flat, truth: &'a Flat) -> Vec<Id> {
        let (zero, one) = (circuit.number(0.0), circuit.number(1.0));
        let mut errors = Self { circuit, rounded, truth, found: Vec::new(), zero, one };
        let difference = |own: &Value, truth: &Value| {
            reference::unrounded(Op::Sub, own, truth).map_or(Interval::BROKEN, |error| Interval::of(&error))
        };
        let constants =
            rounded.constants.iter().zip(&truth.constants).map(|(own, truth)| (own.0, difference(&own.1, &truth.1)));
        let constants: FxHashMap<Id, Interval> = constants.collect();
        let mut states = Vec::new();
        for node in rounded.nodes.clone() {
            let twin = errors.twin(node);
            let found = match errors.circuit.nodes[node] {
                Node::Constant(_) if constants[&node] == Interval::ZERO => [zero, twin],
                Node::Constant(_) => [errors.circuit.add(Node::Constant(constants[&node])), twin],
                Node::State => {
                    states.push(errors.circuit.add(Node::State));
                    errors.checked(node, states[states.len() - 1])
                }
                _ => match errors.of_node(node) {
                    error if error == zero => [zero, twin],
                    error => errors.checked(node, error),
                },
            };
            errors.found.push(found);
        }
        // The constants of a tape start with the start values of its states.
        let starts = rounded.constants.iter().map(|constant| constants[&constant.0]);
        for ((own, node), start) in rounded.states.clone().zip(states).zip(starts) {
            let next = errors.of(errors.circuit.states[own].next)[0];
            errors.circuit.states.push(State { node, start, next });
        }
        errors.found.iter().map(|found| found[0]).collect_vec()
    }

    fn twin(&self, node: Id) -> Id {
        node - self.rounded.nodes.start + self.truth.nodes.start
    }

    /// The error and the true value of a node. A sample has no error before it is rounded.
    fn of(&self, node: Id) -> [Id; 2] {
        node.checked_sub(self.rounded.nodes.start).map_or([self.zero, node], |own| self.found[own])
    }

    /// An error is the plain difference too, and a true value is the rounded one less its error.
    fn checked(&mut self, node: Id, error: Id) -> [Id; 2] {
        let difference = self.difference(node);
        let (error, twin) = (self.circuit.add(Node::Both([error, difference])), self.twin(node));
        let implied = self.circuit.apply(Op::Sub, node, error);
        [error, self.circuit.add(Node::Both([twin, implied]))]
    }

    fn difference(&mut self, node: Id) -> Id {
        self.circuit.apply(Op::Sub, node, self.twin(node))
    }

    fn plus(&mut self, a: Id, b: Id) -> Id {
        if a == self.zero || b == self.zero { a + b - self.zero } else { self.circuit.apply(Op::Add, a, b) }
    }

    fn minus(&mut self, a: Id, b: Id) -> Id {
        if b == self.zero { a } else { self.circuit.apply(Op::Sub, a, b) }
    }

    fn times(&mut self, factor: Id, error: Id) -> Id {
        if error == self.zero { error } else { self.circuit.apply(Op::Mul, factor, error) }
    }

    fn of_node(&mut self, node: Id) -> Id {
        let own = self.circuit.nodes[node].clone();
        if let Node::Round(operand, rounding) = own {
            let added = self.circuit.add(Node::Error(operand, rounding));
            return self.plus(self.of(operand)[0], added);
        }
        // It can tell 0 from -0, between which there is no error.
        if matches!(own, Node::Apply(Op::Atan2, _)) {
            return self.difference(node);
        }
        if own.operands().iter().all(|operand| self.of(*operand)[0] == self.zero) {
            return self.zero;
        }
        match own {
            Node::Apply(op, operands) => self.of_operation(node, op, operands),
            Node::Select([condition, a, b]) => {
                let truths =
                    [condition, self.of(condition)[1]].map(|of| self.circuit.apply(Op::NotEqual, of, self.zero));
                let agree = self.circuit.apply(Op::Equal, truths[0], truths[1]);
                let taken = self.circuit.add(Node::Select([condition, self.of(a)[0], self.of(b)[0]]));
                let (difference, condition_error) = (self.difference(node), self.of(condition)[0]);
                let if_inexact = self.circuit.add(Node::Select([agree, taken, difference]));
                self.circuit.add(Node::Select([condition_error, if_inexact, taken]))
            }
            _ => self.difference(node),
        }
    }

    fn of_operation(&mut self, node: Id, op: Op, [a, b]: [Id; 2]) -> Id {
        let ([error_a, true_a], [error_b, true_b]) = (self.of(a), self.of(b));
        match op {
            Op::Copy => error_a,
            Op::Neg => self.minus(self.zero, error_a),
            Op::Add => self.plus(error_a, error_b),
            Op::Sub => self.minus(error_a, error_b),
            Op::Mul => {
                let terms = [self.times(a, error_b), self.times(true_b, error_a)];
                self.plus(terms[0], terms[1])
            }
            Op::Div => {
                let by_divisor = self.times(self.twin(node), error_b);
                let excess = self.minus(error_a, by_divisor);
                self.circuit.apply(Op::Div, excess, b)
            }
            // The larger is `b + relu(a - b)`.
            Op::Max | Op::Min => {
                let gaps = [[a, b], [true_a, true_b]].map(|[a, b]| self.circuit.apply(Op::Sub, a, b));
                let gap = self.circuit.add(Node::Between(gaps));
                let share = self.circuit.apply(if op == Op::Max { Op::Greater } else { Op::Less }, gap, self.zero);
                let rest = self.circuit.apply(Op::Sub, self.one, share);
                let terms = [self.times(share, error_a), self.times(rest, error_b)];
                self.plus(terms[0], terms[1])
            }
            Op::Abs | Op::Relu | Op::Satlin | Op::Function(_) | Op::Pow if op != Op::Pow || error_b == self.zero => {
                let between = self.circuit.add(Node::Between([a, true_a]));
                let slope = self.slope(op, between, b);
                self.times(slope, error_a)
            }
            // What leaps has no error as long as its operands have none.
            _ => {
                let sizes = [error_a, error_b].map(|error| self.circuit.apply(Op::Abs, error, error));
                let operands = [self.plus(sizes[0], sizes[1]), self.difference(node), self.zero];
                self.circuit.add(Node::Select(operands))
            }
        }
    }

    /// The derivative at `at`. Each is written so that `at` comes in once, or intervals would make it too wide.
    fn slope(&mut self, op: Op, at: Id, exponent: Id) -> Id {
        use Function::*;
        let (zero, one, circuit) = (self.zero, self.one, &mut *self.circuit);
        let call = |circuit: &mut Circuit, function, of: Id| circuit.apply(Op::Function(function), of, of);
        let with_square = |circuit: &mut Circuit, op, number: Id, of: Id| {
            let square = circuit.apply(Op::Mul, of, of);
            circuit.apply(op, number, square)
        };
        let scaled = |circuit: &mut Circuit, factor: f64, of: Id| {
            let factor = circuit.add(Node::Constant(Interval::new(factor.next_down(), factor.next_up())));
            circuit.apply(Op::Mul, factor, of)
        };
        let function = match op {
            Op::Function(function) => function,
            Op::Abs => return circuit.apply(Op::Sign, at, at),
            Op::Relu => return circuit.apply(Op::Greater, at, zero),
            Op::Satlin => {
                let within = [circuit.apply(Op::Greater, at, zero), circuit.apply(Op::Less, at, one)];
                return circuit.apply(Op::Mul, within[0], within[1]);
            }
            _ => {
                let less = circuit.apply(Op::Sub, exponent, one);
                let power = circuit.apply(Op::Pow, at, less);
                return circuit.apply(Op::Mul, exponent, power);
            }
        };
        let (inner, factor) = match function {
            Exp | Expm1 => return call(circuit, Exp, at),
            Softplus => return call(circuit, Sigmoid, at),
            Sin => return call(circuit, Cos, at),
            Log => return circuit.apply(Op::Div, one, at),
            // The slope of `silu` stays between these.
            Silu => return circuit.add(Node::Input(Interval::new(-0.1, 1.1))),
            Tanh | Tan => {
                let value = call(circuit, function, at);
                return with_square(circuit, if function == Tanh { Op::Sub } else { Op::Add }, one, value);
            }
            Sigmoid => {
                let (value, [half, quarter]) = (call(circuit, Sigmoid, at), [0.5, 0.25].map(|of| circuit.number(of)));
                let centred = circuit.apply(Op::Sub, value, half);
                return with_square(circuit, Op::Sub, quarter, centred);
            }
            Log1p | Atan => {
                let divisor = if function == Atan {
                    with_square(circuit, Op::Add, one, at)
                } else {
                    circuit.apply(Op::Add, one, at)
                };
                return circuit.apply(Op::Div, one, divisor);
            }
            Cos => (call(circuit, Sin, at), -1.0),
            Sqrt => (call(circuit, Rsqrt, at), 0.5),
            Exp2 => (call(circuit, Exp2, at), std::f64::consts::LN_2),
            Log2 => (circuit.apply(Op::Div, one, at), std::f64::consts::LOG2_E),
            Rsqrt => {
                let exponent = circuit.number(-1.5);
                (circuit.apply(Op::Pow, at, exponent), -0.5)
            }
            Erf => {
                let exponent = with_square(circuit, Op::Sub, zero, at);
                (call(circuit, Exp, exponent), std::f64::consts::FRAC_2_SQRT_PI)
            }
            Asin | Acos => {
                let rest = with_square(circuit, Op::Sub, one, at);
                (call(circuit, Rsqrt, rest), if function == Asin { 1.0 } else { -1.0 })
            }
        };
        scaled(circuit, factor, inner)
    }
}
