//! Finds where a state first repeats, from the straight segments of its path.

use rug::{Integer, Rational};

use super::GaveUp;
use super::prover::{Count, Leap, ProofBudget, Prover, Stride, moved, stride};
use super::scout::scout;
use crate::exec::{Form, Line, Number, Program};
use crate::judge::Rule;
use crate::number::Value;
use crate::search::Budget;
use crate::search::finding::Failure;
use crate::search::patterns::{Cycle, Words};
use crate::search::walk::{Status, Unit};
use crate::tape::Tape;
use crate::task::{Pattern, Word};

/// The most symbols that one more size may add.
const LONGEST_UNIT: u64 = 1 << 10;

/// The states of the sizes from `first` to `last`, each `stride` on from the one before.
struct Segment {
    first: Integer,
    last: Integer,
    state: Vec<Form>,
    stride: Stride,
}

impl Segment {
    fn of_one(size: &Integer, state: &[Form]) -> Self {
        Self {
            first: size.clone(),
            last: size.clone(),
            state: state.to_vec(),
            stride: vec![Rational::new(); state.len()],
        }
    }

    fn at(&self, size: &Integer) -> Vec<Form> {
        moved(&self.state, &self.stride, &Line::flat((size.clone() - &self.first).into()))
    }

    /// The first size here that has `state`.
    fn find(&self, state: &[Form]) -> Option<Integer> {
        let size = match self.stride.iter().position(|stride| !stride.is_zero()) {
            None => self.first.clone(),
            Some(at) => {
                let steps = stride(&self.state[at..=at], &state[at..=at])?.remove(0) / &self.stride[at];
                steps.floor().into_numer_denom().0 + &self.first
            }
        };
        let is_there = || self.at(&size).iter().zip(state).all(|(a, b)| a.equivalent(b));
        (self.first <= size && size <= self.last && is_there()).then_some(size)
    }
}

/// The states of one member after its first growing block, up to where one repeats.
pub struct Orbit {
    segments: Vec<Segment>,
    /// The first size that fails, and the earlier size with its state, unless it fails by a result with no value.
    end: Option<(Integer, Option<Integer>)>,
}

impl Orbit {
    /// Follows a member that has a growing block, up to the size `last`.
    pub fn follow(tape: &Tape, member: &Pattern, last: Option<&Integer>, budget: &Budget<'_>) -> Result<Self, GaveUp> {
        let (program, growing) =
            (Program::symbolic(tape, &budget.deadline), member.first_growing().unwrap_or_default());
        let allowance = ProofBudget::for_run(tape, &last.cloned().unwrap_or_default());
        let rule = Rule::default();
        let mut prover = Prover::new(&program, &rule, budget, allowance);
        let block = Some(&member.blocks[growing]).filter(|block| block.slope <= LONGEST_UNIT).ok_or(GaveUp::Stuck)?;
        let unit = Unit { symbols: &block.symbols.repeat(block.slope as usize), determines: false };
        let mut size = Integer::from(member.least_size());
        let prefix = &member.at(&size).0[..=growing];
        scout(tape, &Word([prefix, &[(unit.symbols.to_vec(), u64::MAX.into())]].concat()), allowance.patience, budget)?;
        let mut point = prover.start()?;
        for (symbols, count) in prefix {
            prover.block(&mut point, Unit { symbols, determines: false }, count.clone().into())?;
        }

        let mut orbit = Self { segments: vec![Segment::of_one(&size, &point.forms)], end: None };
        let mut next_test = 2;
        loop {
            let left = last.map(|last| Count::from(last.clone() - &size));
            let is_over = left.as_ref().is_some_and(|left| left.base <= 0);
            if point.status == Status::Invalid {
                // Had the state repeated before, it would never have come here.
                orbit.end = Some((size, None));
                return Ok(orbit);
            }
            if is_over || orbit.segments.len() >= next_test {
                next_test = 2 * orbit.segments.len();
                if orbit.settle(&size) || is_over {
                    return Ok(orbit);
                }
            }
            let steady = match prover.step(&mut point, unit) {
                Err(GaveUp::Stuck) if orbit.settle(&size) => return Ok(orbit),
                steady => steady?,
            };
            size += 1;
            let mut segment = Segment::of_one(&size, &point.forms);
            let left = left.map(|left| Count::from(left.base - 1));
            match steady.filter(|_| point.status == Status::Open && left.as_ref().is_none_or(|left| left.base > 0)) {
                Some(stride) if stride.iter().all(Rational::is_zero) => next_test = 0,
                Some(stride) => match prover.leap(&mut point, &stride, unit, left.as_ref())? {
                    Leap::Refused => {}
                    // A state that had been met before would lead round in a circle, and not along a line.
                    Leap::Endless => return Ok(orbit),
                    Leap::Steps(steps) => {
                        size += steps.base;
                        (segment.last, segment.stride) = (size.clone(), stride);
                    }
                },
                None => {}
            }
            orbit.segments.push(segment);
        }
    }

    fn at(&self, size: &Integer) -> Vec<Form> {
        self.segments[self.segments.partition_point(|segment| segment.last < *size)].at(size)
    }

    /// The smallest size with the state of `size`, if that is a smaller one.
    fn earlier(&self, size: &Integer) -> Option<Integer> {
        let state = self.at(size);
        self.segments.iter().find_map(|segment| segment.find(&state)).filter(|found| found < size)
    }

    /// Finds the first repeat, if there is one by `size`. Once a state repeats, every later one does.
    fn settle(&mut self, size: &Integer) -> bool {
        let Some(earlier) = self.earlier(size) else { return false };
        let (mut fresh, mut repeat) = (self.segments[0].first.clone(), (size.clone(), earlier));
        while repeat.0.clone() - &fresh > 1 {
            let middle = (fresh.clone() + &repeat.0) / 2;
            match self.earlier(&middle) {
                Some(earlier) => repeat = (middle, earlier),
                None => fresh = middle,
            }
        }
        self.end = Some((repeat.0, Some(repeat.1)));
        true
    }

    /// The cycle that the orbit ends in, if it does.
    pub fn cycle(&self) -> Option<Cycle> {
        let (repeat, Some(start)) = self.end.as_ref()? else { return None };
        let values = |size: &Integer| self.at(size).iter().map(Number::to_value).collect::<Vec<Value>>();
        let period = repeat.clone() - start;
        if period == 1 {
            let (state, before) = (values(start), values(&(start.clone() - 1u8).max(self.segments[0].first.clone())));
            let register = state.iter().zip(&before).position(|(a, b)| !a.equivalent(b)).unwrap_or_default();
            return Some(Cycle::Stall { register, state });
        }
        // Each element is at its lowest and its highest at the end of a segment.
        let ends = self.segments.iter().flat_map(|segment| [&segment.first, &segment.last]).chain([repeat]);
        let mut ranges = Cycle::ranges(values(start));
        ends.filter(|size| (start..=repeat).contains(size)).for_each(|size| Cycle::widen(&mut ranges, values(size)));
        Some(Cycle::Round { period, ranges })
    }
}

/// The first failure under `collapse`, from the size `first` to `last`.
pub fn first_repeat(
    tape: &Tape,
    words: Words<'_>,
    (first, last): (u64, Option<&Integer>),
    budget: &Budget<'_>,
) -> Result<Option<Failure>, GaveUp> {
    let mut found: Option<Failure> = None;
    for (index, member) in words.patterns.iter().enumerate().filter(|member| member.1.first_growing().is_some()) {
        let last = found.as_ref().map(|found| found.size.clone() - 1).or_else(|| last.cloned());
        if last.as_ref().is_some_and(|last| *last < first.max(member.least_size())) {
            continue;
        }
        if let Some((size, earlier)) = Orbit::follow(tape, member, last.as_ref(), budget)?.end {
            found = Some(words.failure(size.max(first.into()), index, earlier.is_none()));
        }
    }
    Ok(found)
}
