//! Proves a limit on one node by cases. Intervals forget that two uses of a value are one value, as in
//! `z * h + (1 - z) * g`, but they lose little within a narrow piece of its range, and nothing at a single number.

use itertools::Itertools;

use super::circuit::{Circuit, Id, Node};
use crate::number::{Interval, Op};

/// How many values are weighed for splitting, and how many of those are then split.
const MOST_WEIGHED: usize = 32;
const MOST_SPLIT: usize = 3;
const DEEPEST: usize = 48;
/// A value is split so often without a gain before the next has its turn.
const PATIENCE: u32 = 4;

/// One end of the range of a node.
#[derive(Clone, Copy)]
pub struct End {
    pub node: Id,
    /// 1 for the high end, and -1 for the low one.
    pub side: f64,
}

impl End {
    pub fn both(node: Id) -> [Self; 2] {
        [1.0, -1.0].map(|side| Self { node, side })
    }

    /// How far a range goes to this side.
    pub fn of(self, range: Interval) -> f64 {
        if self.side > 0.0 { range.high } else { -range.low }
    }

    /// The range with this end at `limit`.
    pub fn moved(self, range: Interval, limit: f64) -> Interval {
        if self.side > 0.0 { Interval { high: limit, ..range } } else { Interval { low: -limit, ..range } }
    }
}

pub struct Splitter<'a> {
    circuit: &'a Circuit,
    /// Whether each node is worth splitting.
    is_forked: &'a [bool],
    /// The ranges within the present piece, and what they were before.
    pub values: Vec<Interval>,
    undo: Vec<(Id, Interval)>,
    /// The nodes that the one in question depends on, in order.
    cone: Vec<Id>,
    /// The latest pass that has met each node.
    marks: Vec<u64>,
    pass: u64,
    /// How many nodes have been looked at, and at which count the present question is given up.
    pub work: u64,
    most_work: u64,
}

impl<'a> Splitter<'a> {
    pub fn new(circuit: &'a Circuit, is_forked: &'a [bool], values: Vec<Interval>) -> Self {
        let (marks, undo, cone) = (vec![0; values.len()], Vec::new(), Vec::new());
        Self { circuit, is_forked, values, undo, cone, marks, pass: 0, work: 0, most_work: 0 }
    }

    fn find_cone(&mut self, node: Id) {
        self.pass += 1;
        self.cone.clear();
        let mut open = vec![node];
        while let Some(node) = open.pop() {
            if !self.values[node].is_point() && std::mem::replace(&mut self.marks[node], self.pass) != self.pass {
                self.cone.push(node);
                open.extend(self.circuit.nodes[node].operands());
            }
        }
        self.cone.sort_unstable();
        self.work += self.cone.len() as u64;
    }

    /// Keeps `node` to `range`, and all that follows from it. Tells whether that is possible.
    fn assume(&mut self, node: Id, range: Interval) -> bool {
        self.pass += 1;
        self.undo.push((node, std::mem::replace(&mut self.values[node], range)));
        self.marks[node] = self.pass;
        let later = &self.cone[self.cone.partition_point(|earlier| *earlier <= node)..];
        self.work += later.len() as u64 / 4;
        for &node in later {
            if !self.circuit.nodes[node].operands().iter().any(|operand| self.marks[*operand] == self.pass) {
                continue;
            }
            self.work += 1;
            let old = self.values[node];
            let Some(new) = self.circuit.evaluate(node, &self.values).and_then(|new| new.meet(old)) else {
                return false;
            };
            if new != old {
                self.undo.push((node, old));
                (self.values[node], self.marks[node]) = (new, self.pass);
            }
        }
        true
    }

    /// What `look` finds while `node` is kept to `range`, or `None` if it cannot be.
    fn within<T>(&mut self, node: Id, range: Interval, look: impl FnOnce(&mut Self) -> T) -> Option<T> {
        let height = self.undo.len();
        let found = self.assume(node, range).then(|| look(self));
        self.undo.drain(height..).rev().for_each(|(node, old)| self.values[node] = old);
        found
    }

    fn reach_within(&mut self, node: Id, range: Interval, end: End) -> f64 {
        self.within(node, range, |piece| end.of(piece.values[end.node])).unwrap_or(f64::NEG_INFINITY)
    }

    /// Whether `end` stays within `limit`, perhaps as long as some node keeps to a range. If that is not shown within
    /// `work`, the error is about how far it does go.
    pub fn prove(&mut self, end: End, limit: f64, given: Option<(Id, Interval)>, work: u64) -> Result<(), f64> {
        self.most_work = self.work + work;
        self.find_cone(end.node);
        let prove = |piece: &mut Self| {
            let reach = end.of(piece.values[end.node]);
            if reach <= limit {
                return Ok(());
            }
            let forks = piece.forks(end, reach);
            if forks.iter().any(|fork| piece.is_affine_within(*fork, end, limit)) {
                return Ok(());
            }
            piece.by_cases(end, limit, &forks, [0; MOST_SPLIT], 0)
        };
        match given {
            Some((node, range)) => self.within(node, range, prove).unwrap_or(Ok(())),
            None => prove(self),
        }
    }

    /// Those whose two ends, each by itself, leave the least of `reach`.
    fn forks(&mut self, end: End, reach: f64) -> Vec<Id> {
        let is_fork = |node: &&Id| self.is_forked[**node] && **node != end.node && self.values[**node].is_bounded();
        let mut weighed = Vec::new();
        for node in self.cone.iter().rev().filter(is_fork).take(MOST_WEIGHED).copied().collect_vec() {
            let Interval { low, high, .. } = self.values[node];
            if self.work < self.most_work {
                let [low, high] = [low, high].map(|at| self.reach_within(node, Interval::point(at), end));
                weighed.push((low.max(high), node));
            }
        }
        weighed.retain(|(left, _)| *left < reach);
        weighed.sort_by(|a, b| a.0.total_cmp(&b.0));
        weighed.into_iter().take(MOST_SPLIT).map(|fork| fork.1).collect()
    }

    /// Whether `end` is affine in `fork` and within `limit` at both its ends, and so all the way between them.
    /// No run need get to those ends, so nothing that is known of the nodes after `fork` may be used.
    fn is_affine_within(&mut self, fork: Id, end: End, limit: f64) -> bool {
        [self.values[fork].low, self.values[fork].high].into_iter().all(|at| {
            self.pass += 1;
            self.marks[fork] = self.pass;
            let mut old = vec![(fork, std::mem::replace(&mut self.values[fork], Interval::point(at)))];
            let is_affine = self.cone[self.cone.partition_point(|earlier| *earlier <= fork)..].iter().all(|&node| {
                let is_moved = |operand: &Id| self.marks[*operand] == self.pass;
                let is_affine = match &self.circuit.nodes[node] {
                    own if !own.operands().iter().any(is_moved) => return true,
                    Node::Apply(Op::Copy | Op::Neg | Op::Add | Op::Sub, _) => true,
                    Node::Apply(Op::Mul, operands) => !operands.iter().all(is_moved),
                    Node::Apply(Op::Div, [_, divisor]) => !is_moved(divisor),
                    _ => false,
                };
                let new = self.circuit.evaluate(node, &self.values).unwrap_or(Interval::BROKEN);
                old.push((node, std::mem::replace(&mut self.values[node], new)));
                self.marks[node] = self.pass;
                is_affine
            });
            let holds = is_affine && end.of(self.values[end.node]) <= limit;
            self.work += old.len() as u64;
            old.into_iter().for_each(|(node, old)| self.values[node] = old);
            holds
        })
    }

    fn halves(&self, node: Id) -> [Interval; 2] {
        let range = self.values[node];
        match self.circuit.nodes[node] {
            Node::Round(_, rounding) => self.circuit.grid(rounding).halves(range),
            _ => [Interval::new(range.low, range.middle()), Interval::new(range.middle(), range.high)],
        }
    }

    /// `idle` counts how often each fork has been split for nothing on the way here.
    fn by_cases(
        &mut self,
        end: End,
        limit: f64,
        forks: &[Id],
        mut idle: [u32; MOST_SPLIT],
        depth: usize,
    ) -> Result<(), f64> {
        let reach = end.of(self.values[end.node]);
        if depth == DEEPEST || self.work > self.most_work {
            return Err(reach);
        }
        let mut splits = Vec::new();
        for (position, &node) in forks.iter().enumerate() {
            if !self.values[node].is_point() {
                let mut halves = self.halves(node).map(|half| (self.reach_within(node, half, end).max(limit), half));
                // The worse half comes first, so that a limit which does not hold fails soon.
                halves.sort_by(|a, b| b.0.total_cmp(&a.0));
                splits.push((halves[0].0, idle[position] / PATIENCE, position, halves));
                if halves[0].0 <= limit {
                    return Ok(());
                }
            }
        }
        let best = splits.into_iter().min_by(|a, b| a.0.total_cmp(&b.0).then((a.1, a.2).cmp(&(b.1, b.2))));
        let Some((worst, _, position, halves)) = best else { return Err(reach) };
        idle[position] += u32::from(worst >= reach);
        for (_, half) in halves.into_iter().filter(|half| half.0 > limit) {
            self.within(forks[position], half, |piece| piece.by_cases(end, limit, forks, idle, depth + 1))
                .unwrap_or(Ok(()))?;
        }
        Ok(())
    }
}
