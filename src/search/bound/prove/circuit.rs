//! One step of a model as operations on single numbers, each of which has an interval.

use rustc_hash::FxHashMap;

use crate::number::{Format, Interval, IntervalRounding, Op};

/// The position of a node. It comes after those of its operands.
pub type Id = usize;

#[derive(Clone, Copy, Debug)]
pub struct Rounding {
    /// Among [`Circuit::roundings`].
    pub position: u32,
    /// Whether its operand is sure to need no rounding, but for an overflow.
    pub is_on_grid: bool,
}

#[derive(Clone, Debug)]
pub enum Node {
    /// The same number at every step.
    Constant(Interval),
    /// Any number of the interval, at each step.
    Input(Interval),
    /// As the step begins.
    State,
    /// The true result. A function of one operand has it twice.
    Apply(Op, [Id; 2]),
    Round(Id, Rounding),
    /// What that rounding adds to its operand.
    Error(Id, Rounding),
    /// The second where the first is not 0, and else the third.
    Select([Id; 3]),
    /// An index, and then the table.
    Lookup(Box<[Id]>),
    /// Some number between two.
    Between([Id; 2]),
    /// Two ways to work out one number.
    Both([Id; 2]),
}

#[derive(Clone, Copy)]
pub struct State {
    pub node: Id,
    pub start: Interval,
    /// What it is once the step is over.
    pub next: Id,
}

#[derive(Clone, Default)]
pub struct Circuit {
    pub nodes: Vec<Node>,
    pub states: Vec<State>,
    pub roundings: Vec<IntervalRounding>,
    positions: FxHashMap<Format, u32>,
}

impl Node {
    pub fn operands(&self) -> &[Id] {
        match self {
            Self::Constant(_) | Self::Input(_) | Self::State => &[],
            Self::Round(operand, _) | Self::Error(operand, _) => std::slice::from_ref(operand),
            Self::Apply(_, operands) | Self::Between(operands) | Self::Both(operands) => operands,
            Self::Select(operands) => operands,
            Self::Lookup(operands) => operands,
        }
    }
}

/// The entries that an index in `range` can name. One that is not whole, or lies outside, is a fault.
fn looked_up(range: Interval, is_whole: bool, table: &[Id], values: &[Interval]) -> Interval {
    if range.is_broken || range.low < 0.0 || range.high > table.len() as f64 - 1.0 || !is_whole {
        return Interval::BROKEN;
    }
    let entries = table[range.low as usize..=range.high as usize].iter().map(|entry| values[*entry]);
    entries.reduce(Interval::hull).unwrap_or(Interval::BROKEN)
}

impl Circuit {
    pub fn add(&mut self, node: Node) -> Id {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    pub fn apply(&mut self, op: Op, a: Id, b: Id) -> Id {
        self.add(Node::Apply(op, [a, b]))
    }

    pub fn number(&mut self, number: f64) -> Id {
        self.add(Node::Constant(Interval::point(number)))
    }

    pub fn rounding_to(&mut self, format: &Format, is_on_grid: bool) -> Rounding {
        let position = *self.positions.entry(*format).or_insert_with(|| {
            self.roundings.push(IntervalRounding::new(format));
            self.roundings.len() as u32 - 1
        });
        Rounding { position, is_on_grid }
    }

    /// Makes a prover that is wrong, which the tests must notice.
    #[cfg(test)]
    pub fn forget_rounding(&mut self, nth: usize) {
        if let Some(node) = self.nodes.iter_mut().filter(|node| matches!(node, Node::Round(..))).nth(nth) {
            *node = Node::Apply(Op::Copy, [node.operands()[0]; 2]);
        }
    }

    #[inline]
    pub fn grid(&self, rounding: Rounding) -> &IntervalRounding {
        &self.roundings[rounding.position as usize]
    }

    /// Whether a node is a whole number by the way in which it is made.
    fn is_whole(&self, node: Id, values: &[Interval]) -> bool {
        match self.nodes[node] {
            Node::Apply(Op::Floor | Op::Ceil | Op::Trunc | Op::Round | Op::Sign, _) => true,
            Node::Apply(op, _) if op.is_comparison() => true,
            // Any format that is too coarse for a whole number has only whole ones there.
            Node::Round(operand, rounding) if !self.grid(rounding).round(values[operand]).1 => {
                self.grid(rounding).format.unit(-1 << 20) >= Some(0) || self.is_whole(operand, values)
            }
            Node::Apply(Op::Copy | Op::Neg | Op::Abs | Op::Relu | Op::Add | Op::Sub | Op::Min | Op::Max, [a, b]) => {
                self.is_whole(a, values) && (a == b || values[b].is_point() && values[b].low.fract() == 0.0)
            }
            _ => values[node].is_point() && values[node].low.fract() == 0.0,
        }
    }

    /// What a node can be, given the `values` of those before it. `None` if these contradict each other.
    #[inline]
    pub fn evaluate(&self, node: Id, values: &[Interval]) -> Option<Interval> {
        Some(match self.nodes[node] {
            Node::Constant(range) | Node::Input(range) => range,
            Node::State => values[node],
            Node::Apply(Op::Mul, [a, b]) if a == b => values[a].square(),
            Node::Apply(op, [a, b]) => Interval::apply(op, values[a], values[b]),
            Node::Round(operand, rounding) => self.grid(rounding).round(values[operand]).0,
            Node::Error(operand, rounding) => self.grid(rounding).error(values[operand], rounding.is_on_grid),
            Node::Select([condition, a, b]) => match values[condition] {
                Interval::ZERO => values[b],
                condition if condition.is_broken => Interval::BROKEN,
                condition if condition.contains(0.0) => values[a].hull(values[b]),
                _ => values[a],
            },
            Node::Lookup(ref operands) => {
                looked_up(values[operands[0]], self.is_whole(operands[0], values), &operands[1..], values)
            }
            Node::Between([a, b]) => values[a].hull(values[b]),
            Node::Both([a, b]) => return values[a].meet(values[b]),
        })
    }
}
