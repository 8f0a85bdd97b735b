//! Finds for each node of a circuit an interval that it never leaves.
//!
//! A *guess* is a box for the states and a range for each source of the linear part. If a step that starts within the
//! guess keeps to it, then by induction every step does. A guess is widened until that is so, and then narrowed again.

use itertools::Itertools;

use super::circuit::{Circuit, Id, Node, State};
use super::linear::Linear;
use super::split::{End, Splitter};
use crate::exec::{Deadline, Interrupted};
use crate::number::Interval;

/// How many nodes may be worked out in each of the passes over a part of the circuit, and in its proofs by cases.
const WORK: u64 = 12_000_000;
const WORK_BY_CASES: u64 = 15_000_000;
const MOST_ROUNDS: usize = 48;
/// A range is not narrowed by less than this share.
const FINEST: f64 = 1.0 / 256.0;

/// How an end that does not hold is moved out.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Ladder {
    /// A little further than it must be.
    Gentle,
    /// To a power of two, which is where a float stalls and a gate ends.
    Doubling,
}

impl Ladder {
    /// For an end that must reach `needed`, and has been moved so many `times`.
    fn next(self, needed: f64, times: u32) -> f64 {
        let size = needed.abs();
        match self {
            Self::Gentle if times < 3 => needed,
            Self::Gentle if times < 120 => needed + size / 64.0 * f64::from(1 + times / 8),
            Self::Doubling if needed <= 0.0 => 0.0,
            Self::Doubling if times < 48 && needed < f64::MAX / 1e9 => {
                let power =
                    f64::from_bits(needed.max(f64::MIN_POSITIVE).next_down().to_bits() & f64::INFINITY.to_bits());
                (2.0 * power).max(f64::MIN_POSITIVE) * if times < 24 { 1.0 } else { 256.0 }
            }
            _ => f64::INFINITY,
        }
    }
}

/// The range of one state or source in a guess, and how often each end has been moved.
#[derive(Clone, Copy)]
struct Guessed(Interval, [u32; 2]);

impl Guessed {
    /// Widens it to cover `range`, but for the ends that `holds` can vouch for. Tells whether it has moved.
    fn cover(&mut self, range: Interval, ladder: Ladder, mut holds: impl FnMut(usize, f64) -> Result<(), f64>) -> bool {
        let old = self.0;
        if range.is_broken {
            self.0 = Interval::BROKEN;
        }
        for (side, end) in End::both(0).into_iter().enumerate() {
            if end.of(range) > end.of(self.0)
                && let Err(needed) = holds(side, end.of(old))
            {
                self.0 = end.moved(self.0, ladder.next(needed, self.1[side]));
                self.1[side] += 1;
            }
        }
        self.0 != old
    }
}

#[derive(Clone)]
pub struct Ranges {
    /// What has been proved of each node.
    pub known: Vec<Interval>,
    is_forked: Vec<bool>,
    /// The most steps of a signal.
    steps: Option<u64>,
}

/// The work on the newest nodes of a circuit.
struct Part<'a> {
    circuit: &'a Circuit,
    ranges: &'a mut Ranges,
    first: Id,
    states: Vec<State>,
    linear: Linear,
    deadline: &'a Deadline,
}

impl Ranges {
    pub fn new(steps: Option<u64>) -> Self {
        Self { known: Vec::new(), is_forked: Vec::new(), steps }
    }

    /// Bounds the nodes that have been added to `circuit` since the last call. Unless they `may_fork`, only their
    /// states are split.
    pub fn extend(&mut self, circuit: &Circuit, may_fork: bool, deadline: &Deadline) -> Result<(), Interrupted> {
        let first = self.known.len();
        self.known.resize(circuit.nodes.len(), Interval::BROKEN);
        let uses = circuit.nodes[first..].iter().flat_map(|node| node.operands().iter().dedup()).counts();
        self.is_forked.extend(circuit.nodes.iter().enumerate().skip(first).map(|(id, node)| match node {
            Node::Input(_) => true,
            node => (may_fork || matches!(node, Node::State)) && uses.get(&id).is_some_and(|uses| *uses > 1),
        }));
        let states = circuit.states.iter().filter(|state| state.node >= first).copied().collect();
        let linear = Linear::new(circuit, first, self.steps);
        let mut part = Part { circuit, ranges: self, first, states, linear, deadline };
        part.unroll()?;
        part.widen(Ladder::Gentle)?;
        part.widen(Ladder::Doubling)?;
        part.narrow()
    }

    /// Whether `end` stays within `limit`.
    pub fn prove(&self, circuit: &Circuit, ends: &[(End, f64)]) -> bool {
        let mut splitter = Splitter::new(circuit, &self.is_forked, self.known.clone());
        ends.iter()
            .all(|&(end, limit)| splitter.prove(end, limit, None, WORK_BY_CASES.saturating_sub(splitter.work)).is_ok())
    }

    /// The largest magnitude of any of `nodes`.
    pub fn magnitude(&self, circuit: &Circuit, nodes: &[Id]) -> f64 {
        let ends = nodes.iter().flat_map(|node| End::both(*node)).collect_vec();
        let mut most = ends.iter().map(|end| end.of(self.known[end.node])).fold(0.0, f64::max);
        let mut splitter = Splitter::new(circuit, &self.is_forked, self.known.clone());
        let mut share = 0.25;
        for _ in 0..MOST_ROUNDS {
            if share < FINEST || !most.is_finite() || splitter.work > WORK_BY_CASES / 2 {
                break;
            }
            let (limit, work) = (most * (1.0 - share), WORK_BY_CASES / 16 / ends.len().max(1) as u64);
            match ends.iter().all(|end| splitter.prove(*end, limit, None, work).is_ok()) {
                true => most = limit,
                false => share /= 2.0,
            }
        }
        most
    }
}

impl Part<'_> {
    fn cost(&self) -> u64 {
        (self.circuit.nodes.len() - self.first + self.linear.cost() + 1) as u64
    }

    /// The nodes in a step that starts in `boxes`, after steps whose sources have kept to any `sources`.
    fn step(
        &self,
        boxes: impl Iterator<Item = Interval>,
        sources: Option<&[Interval]>,
    ) -> Result<Vec<Interval>, Interrupted> {
        self.deadline.check()?;
        let (mut limits, mut values) = (self.ranges.known.clone(), self.ranges.known.clone());
        sources.inspect(|sources| self.linear.narrow(sources, &mut limits));
        self.states.iter().zip(boxes).for_each(|(state, range)| values[state.node] = range);
        for node in self.first..values.len() {
            values[node] = self.circuit.evaluate(node, &values).unwrap_or(Interval::ALL).narrowed(limits[node]);
        }
        Ok(values)
    }

    fn learn(&mut self, values: &[Interval]) {
        self.ranges.known.iter_mut().zip(values).for_each(|(known, value)| *known = known.narrowed(*value));
    }

    /// For a signal that is short enough, takes one step after another.
    fn unroll(&mut self) -> Result<(), Interrupted> {
        let Some(steps) = self.ranges.steps.filter(|steps| *steps <= WORK / self.circuit.nodes.len() as u64) else {
            return Ok(());
        };
        let mut boxes = self.states.iter().map(|state| state.start).collect_vec();
        let mut seen: Option<Vec<Interval>> = None;
        for _ in 0..steps.max(1) {
            let values = self.step(boxes.into_iter(), None)?;
            boxes = self.states.iter().map(|state| values[state.next]).collect();
            seen =
                Some(seen.map_or(values.clone(), |seen| seen.iter().zip(&values).map(|(a, b)| a.hull(*b)).collect()));
        }
        self.learn(&seen.unwrap_or_default());
        Ok(())
    }

    /// Widens a guess from the start state on, and learns from it if it comes to hold.
    fn widen(&mut self, ladder: Ladder) -> Result<(), Interrupted> {
        let guess = |range: Interval| Guessed(range, [0; 2]);
        let mut boxes = self.states.iter().map(|state| guess(state.start)).collect_vec();
        let first = self.step(boxes.iter().map(|guess| guess.0), None)?;
        let mut sources = self.linear.sources(self.circuit, &first).into_iter().map(guess).collect_vec();
        let mut left = if ladder == Ladder::Doubling { WORK_BY_CASES } else { 0 };
        for _ in 0..(WORK / self.cost()).max(64) {
            let ranges = sources.iter().map(|guess| guess.0).collect_vec();
            let values = self.step(boxes.iter().map(|guess| guess.0), Some(&ranges))?;
            let mut has_moved = false;
            for (guess, range) in sources.iter_mut().zip(self.linear.sources(self.circuit, &values)) {
                has_moved |= guess.cover(range, Ladder::Gentle, |side, _| Err(End::both(0)[side].of(range)));
            }
            let mut splitter = Splitter::new(self.circuit, &self.ranges.is_forked, values);
            let work = left / (4 * self.states.len().max(1) as u64);
            for (guess, state) in boxes.iter_mut().zip(&self.states) {
                let (next, ends) = (splitter.values[state.next], End::both(state.next));
                has_moved |= guess.cover(next, ladder, |side, limit| match work {
                    0 => Err(ends[side].of(next)),
                    _ => splitter.prove(ends[side], limit, None, work),
                });
            }
            left = left.saturating_sub(splitter.work);
            if !has_moved {
                let mut values = splitter.values;
                self.states
                    .iter()
                    .zip(&boxes)
                    .for_each(|(state, guess)| values[state.next] = values[state.next].narrowed(guess.0));
                self.learn(&values);
                break;
            }
        }
        Ok(())
    }

    /// Takes a step from what is known, which gives what is known after it. Tells whether that was news.
    fn descend(&mut self) -> Result<bool, Interrupted> {
        let known = &self.ranges.known;
        let boxes = self.states.iter().map(|state| known[state.node].narrowed(known[state.next].hull(state.start)));
        let values = self.step(boxes, Some(&self.linear.sources(self.circuit, known)))?;
        let is_news =
            |(old, new): (&Interval, &Interval)| new.high - new.low < (old.high - old.low) * (1.0 - FINEST / 8.0);
        let is_news = known.iter().zip(&values).any(is_news);
        self.learn(&values);
        Ok(is_news)
    }

    /// Moves in each end of the box that can go by itself. The others still hold, since they held for more.
    fn narrow(&mut self) -> Result<(), Interrupted> {
        let mut shares = vec![[0.25; 2]; self.states.len()];
        let (mut left, mut descents) = (WORK_BY_CASES, (WORK / self.cost()).max(2));
        for _ in 0..MOST_ROUNDS {
            while descents > 0 && self.descend()? {
                descents -= 1;
            }
            let mut splitter = Splitter::new(self.circuit, &self.ranges.is_forked, self.ranges.known.clone());
            let work = left / (6 * self.states.len().max(1) as u64);
            let mut is_over = true;
            for (state, shares) in self.states.iter().zip(&mut shares) {
                for (end, share) in End::both(state.next).into_iter().zip(shares) {
                    let range = splitter.values[state.node];
                    let room = end.of(range) - end.of(state.start);
                    if *share < FINEST || !(room > 0.0 && room.is_finite()) || splitter.work >= left {
                        continue;
                    }
                    let limit = (end.of(range) - *share * room).max(end.of(state.start));
                    let narrower = end.moved(range, limit);
                    is_over = false;
                    if splitter.prove(end, limit, Some((state.node, narrower)), work).is_ok() {
                        let next = splitter.values[state.next];
                        splitter.values[state.node] = narrower;
                        splitter.values[state.next] = next.narrowed(end.moved(next, limit));
                        *share = (*share * 2.0).min(0.5);
                    } else {
                        *share /= 4.0;
                    }
                }
            }
            left = left.saturating_sub(splitter.work);
            self.ranges.known = splitter.values;
            if is_over {
                break;
            }
        }
        self.descend().map(drop)
    }
}
