//! Finds the first size at which a member's state is one that it had at a smaller size.

use std::hash::Hasher;

use hashbrown::HashTable;
use rustc_hash::FxHasher;

use super::cycle::Cycle;
use super::plan::Words;
use super::scan::Visit;
use crate::exec::{Abort, Arithmetic, Driver, Number, Program, Unobserved};
use crate::number::Value;
use crate::search::budget::{Budget, Stop};
use crate::search::effort::{ALONE, step_work};
use crate::search::walk::{Status, Verdict, WalkContext};
use crate::task::{Block, Pattern};

/// The states of one member after its first growing block, for one size after another.
struct Orbit<'a, A: Arithmetic> {
    driver: Driver<'a, A>,
    block: &'a Block,
    budget: &'a Budget<'a>,

    step_work: u64,
    size: u64,
    /// Whether a result so far was one that its format can neither hold nor saturate.
    is_invalid: bool,
}

/// What the orbits of one search share.
pub struct Orbits<'a, A: Arithmetic> {
    pub program: &'a Program<'a, A>,
    pub members: &'a [Pattern],
    pub budget: &'a Budget<'a>,
}

impl<A: Arithmetic> Orbit<'_, A> {
    #[inline]
    fn read(&mut self, symbols: &[usize], count: u64) -> Result<(), Stop> {
        self.budget.spend(count.saturating_mul(self.step_work * symbols.len() as u64))?;
        match self.driver.repeat(symbols, count, &mut Unobserved) {
            // The size has failed already.
            Err(Abort::TooLarge) if self.is_invalid => {}
            Err(abort) => return Err(Stop::of_word(abort)),
            Ok(_) => self.is_invalid = self.driver.machine.first_invalid.is_some(),
        }
        self.budget.report(self.size);
        Ok(())
    }

    #[inline]
    fn state(&self) -> &[A::Number] {
        self.driver.machine.state()
    }

    #[inline]
    fn next(&mut self) -> Result<(), Stop> {
        self.size += 1;
        self.read(&self.block.symbols, self.block.slope)
    }

    /// Right after [`Self::next`], passes sizes up to `until` for as long as `can_skip` says so of their states.
    #[inline]
    fn cruise(&mut self, until: u64, mut can_skip: impl FnMut(&[f64]) -> bool) -> Result<(), Stop> {
        if self.block.slope == 1 && self.block.symbols.len() == 1 {
            let len = self.state().len();
            let most = until.saturating_sub(self.size);
            let done = self.driver.machine.cruise(most, false, |frame| can_skip(&frame[..len]))?;
            self.size += done;
            self.budget.spend(done * self.step_work)?;
        }
        Ok(())
    }

    fn skip(mut self, sizes: u64) -> Result<Self, Stop> {
        let until = self.size + sizes;
        while self.size < until {
            self.next()?;
            self.cruise(until, |_| true)?;
        }
        Ok(self)
    }

    #[inline]
    fn is_at(&self, state: &[A::Number]) -> bool {
        self.state().iter().zip(state).all(|(a, b)| a.equivalent(b))
    }
}

/// A size that fails, and the first member that fails there.
pub struct Repeat {
    pub size: u64,
    pub member: usize,
    pub is_invalid: bool,
}

/// Brent's cycle finder for one member: the state is compared with one saved at doubling intervals.
struct CycleFinder<'a, A: Arithmetic> {
    member: usize,
    orbit: Orbit<'a, A>,
    previous: Vec<A::Number>,
    saved: Vec<A::Number>,
    /// The first size of the orbit, and that of `saved`.
    origin: u64,
    saved_at: u64,
}

impl<A: Arithmetic> CycleFinder<'_, A> {
    /// Passes sizes at which nothing repeats, short of the next saving. Gives the size that it reaches.
    fn cruise(&mut self, last: u64, minds_sign: bool) -> Result<u64, Stop> {
        let next_saving = self.origin.saturating_add((self.saved_at - self.origin).saturating_mul(2));
        let (mut previous, saved) = (doubles(&self.previous), doubles(&self.saved));
        self.orbit.cruise(last.min(next_saving.saturating_sub(1)), |state| {
            let is_new = first_move(&mut previous, state).is_some() && *state != *saved;
            is_new && state.iter().all(|x| !(x.is_nan() || minds_sign && *x == 0.0))
        })?;
        self.previous.clone_from_slice(self.orbit.state());
        Ok(self.orbit.size)
    }
}

fn doubles<N: Number>(state: &[N]) -> smallvec::SmallVec<[f64; 4]> {
    state.iter().map(N::approximate).collect()
}

/// Brings `previous` up to `state`, and gives the first element that differed.
#[inline]
fn first_move(previous: &mut [f64], state: &[f64]) -> Option<usize> {
    let moves = previous.iter_mut().zip(state).map(|(old, new)| std::mem::replace(old, *new) != *new && !new.is_nan());
    moves.enumerate().fold(None, |first, (element, moved)| first.or(moved.then_some(element)))
}

pub enum CycleSearch {
    Repeats(Repeat),
    Clear,
    /// A state holds -0 where its sign matters, so equal states may have different futures.
    NeedsTable,
}

impl<'a, A: Arithmetic> Orbits<'a, A> {
    pub fn new(context: &WalkContext<'a, A>, words: Words<'a>) -> Self {
        Self { program: context.program, members: words.patterns, budget: context.budget }
    }

    fn orbit(&self, member: usize) -> Result<Orbit<'a, A>, Stop> {
        let pattern = &self.members[member];
        let (growing, size) = (pattern.first_growing().unwrap_or_default(), pattern.least_size());
        let mut orbit = Orbit {
            driver: Driver::new(self.program),
            block: &pattern.blocks[growing],
            budget: self.budget,
            step_work: step_work(self.program.tape) * ALONE,
            size,
            is_invalid: false,
        };
        pattern.blocks[..=growing].iter().try_for_each(|block| orbit.read(&block.symbols, block.count(size)))?;
        Ok(orbit)
    }

    fn growing(&self) -> impl Iterator<Item = usize> {
        (0..self.members.len()).filter(|&member| self.members[member].first_growing().is_some())
    }

    /// The first failure from size `first` to `last`, in constant memory. `cleared` is kept at a size
    /// up to which none fails.
    pub fn first_failure(&self, (first, last): (u64, u64), cleared: &mut u64) -> Result<CycleSearch, Stop> {
        let mut finders = Vec::new();
        for member in self.growing() {
            let orbit = self.orbit(member)?;
            let (state, origin) = (orbit.state().to_vec(), orbit.size);
            finders.push(CycleFinder {
                member,
                orbit,
                previous: state.clone(),
                saved: state,
                origin,
                saved_at: origin,
            });
        }
        let is_minus_zero = |number: &A::Number| number.to_value().identical(&Value::zero(true));
        let minds_sign = self.program.tape.sees_sign_of_zero();
        if minds_sign && finders.iter().any(|finder| finder.saved.iter().any(is_minus_zero)) {
            return Ok(CycleSearch::NeedsTable);
        }

        // All members advance together until one is caught. Once a state repeats, every later one does.
        let mut caught = None;
        let mut size = 0;
        while size < last && caught.is_none() {
            size += 1;
            let mut clear = size;
            for finder in finders.iter_mut().filter(|finder| finder.origin <= size) {
                let failing = self.step(finder, size)?;
                if minds_sign && finder.orbit.state().iter().any(is_minus_zero) {
                    return Ok(CycleSearch::NeedsTable);
                }
                if let Some(failing) = failing {
                    caught = Some((finder.member, failing));
                    break;
                }
                // No return to `saved` yet: the cycle starts after it, or is longer than the run since.
                clear = clear.min(finder.origin + (finder.saved_at - finder.origin).min(size - finder.saved_at));
            }
            if caught.is_none() {
                *cleared = clear.max(*cleared);
                if let [finder] = finders.as_mut_slice()
                    && size > finder.origin
                    && self.program.can_cruise()
                {
                    size = finder.cruise(last, minds_sign)?;
                }
            }
        }

        // The others may have repeated by then, unnoticed.
        let mut found = caught.map(|(member, size)| (size.max(first), member));
        for finder in finders.iter().filter(|finder| caught.is_none_or(|caught| caught.0 != finder.member)) {
            let bound = found.map_or(last, |found| found.0);
            if let Some(size) = self.failure_by(finder, bound, *cleared)? {
                found = found.into_iter().chain([(size.max(first), finder.member)]).min();
            }
        }
        let is_invalid = |member| finders.iter().any(|finder| finder.member == member && finder.orbit.is_invalid);
        Ok(match found {
            Some((size, member)) => CycleSearch::Repeats(Repeat { size, member, is_invalid: is_invalid(member) }),
            None => CycleSearch::Clear,
        })
    }

    /// Moves a finder on to `size`. Gives its first failing size once that is known.
    #[inline]
    fn step(&self, finder: &mut CycleFinder<'a, A>, size: u64) -> Result<Option<u64>, Stop> {
        if size == finder.origin {
            return Ok(finder.orbit.is_invalid.then_some(size));
        }
        finder.orbit.next()?;
        // An earlier repeat would have shown the fault, or the fixed point, earlier.
        if finder.orbit.is_invalid || finder.orbit.is_at(&finder.previous) {
            return Ok(Some(size));
        }
        if finder.orbit.is_at(&finder.saved) {
            return self.first_repeat(finder.member, size - finder.saved_at).map(Some);
        }
        finder.previous.iter_mut().zip(finder.orbit.state()).for_each(|(kept, number)| kept.clone_from(number));
        if (size - finder.origin).is_power_of_two() {
            finder.saved.clone_from(&finder.previous);
            finder.saved_at = size;
        }
        Ok(None)
    }

    /// The first failing size of a member, if it is at most `bound`.
    fn failure_by(&self, finder: &CycleFinder<'a, A>, bound: u64, cleared: u64) -> Result<Option<u64>, Stop> {
        if bound <= cleared || bound < finder.origin {
            return Ok(None);
        }
        let again;
        let end = if finder.orbit.size == bound {
            &finder.orbit
        } else {
            again = self.orbit(finder.member)?.skip(bound - finder.origin)?;
            &again
        };
        // A state has repeated by `bound` exactly if the one at `bound` is a repeat.
        let (mut orbit, goal) = (self.orbit(finder.member)?, doubles(end.state()));
        while orbit.size < bound && !orbit.is_invalid && (end.is_invalid || !orbit.is_at(end.state())) {
            orbit.next()?;
            if !orbit.is_at(end.state()) {
                orbit.cruise(bound, |state| *state != *goal && !state.iter().any(|x| x.is_nan()))?;
            }
        }
        if orbit.is_invalid {
            return Ok(Some(orbit.size.max(1)));
        }
        if orbit.size == bound {
            return Ok(None);
        }
        let met = orbit.size;
        while orbit.size == met || !orbit.is_at(end.state()) {
            orbit.next()?;
        }
        self.first_repeat(finder.member, orbit.size - met).map(Some)
    }

    /// The first size whose state is that of `period` sizes before, given that there is one.
    fn first_repeat(&self, member: usize, period: u64) -> Result<u64, Stop> {
        let (mut behind, mut ahead) = (self.orbit(member)?, self.orbit(member)?.skip(period)?);
        while !ahead.is_at(behind.state()) {
            behind.next()?;
            ahead.next()?;
        }
        Ok(ahead.size)
    }

    /// Visits the sizes from `first` to `last` by the definition, remembering every state.
    pub fn scan(&self, (first, last): (u64, u64), visit: Visit<'_>) -> Result<(), Stop> {
        let hash = |state: &[A::Number]| {
            let mut hasher = FxHasher::default();
            state.iter().for_each(|number| hasher.write_u64(number.fingerprint()));
            hasher.finish()
        };
        let start = |member| Ok((member, self.orbit(member)?, HashTable::<Box<[A::Number]>>::new()));
        let mut orbits = self.growing().map(start).collect::<Result<Vec<_>, Stop>>()?;
        let mut used = 0;
        for size in 0..=last {
            let mut row = vec![None; self.members.len()];
            for (member, orbit, seen) in orbits.iter_mut().filter(|orbit| orbit.1.size <= size) {
                if orbit.size < size {
                    orbit.next()?;
                }
                let state = orbit.state();
                let is_new = seen.find(hash(state), |earlier| orbit.is_at(earlier)).is_none();
                if is_new {
                    used += 96 + state.iter().map(Number::bytes).sum::<u64>();
                    seen.insert_unique(hash(state), state.into(), |state| hash(state));
                }
                let status = if orbit.is_invalid {
                    Status::Invalid
                } else if is_new {
                    Status::Open
                } else {
                    Status::Wrong
                };
                row[*member] = Some(Verdict { status, error: None, class: None });
            }
            if size >= first && visit(size, &row).is_break() {
                break;
            }
            if used > self.budget.memory {
                return Err(Stop::Memory);
            }
        }
        Ok(())
    }

    /// The cycle that a member is on at `size`, unless its state repeats only but for the sign of a zero.
    pub fn cycle(&self, member: usize, size: u64) -> Result<Option<Cycle>, Stop> {
        let mut orbit = self.orbit(member)?;
        // The element that moved last is the one that stalled.
        let (mut state, mut last_moved) = (orbit.state().to_vec(), 0);
        let mut is_fixed = false;
        while orbit.size < size && !is_fixed {
            orbit.next()?;
            let moved = state.iter().zip(orbit.state()).position(|(old, new)| !old.equivalent(new));
            (last_moved, is_fixed) = (moved.unwrap_or(last_moved), moved.is_none());
            if !is_fixed && self.program.can_cruise() {
                let mut previous = doubles(orbit.state());
                orbit.cruise(size - 1, |state| {
                    first_move(&mut previous, state).map(|moved| last_moved = moved).is_some()
                })?;
            }
            state.clone_from_slice(orbit.state());
        }
        if is_fixed {
            return Ok(Some(Cycle::Stall {
                register: last_moved,
                state: state.iter().map(Number::to_value).collect(),
            }));
        }
        let mut ranges = Cycle::ranges(state.iter().map(Number::to_value));
        for period in 1..=size {
            orbit.next()?;
            Cycle::widen(&mut ranges, orbit.state().iter().map(Number::to_value));
            if orbit.is_at(&state) {
                return Ok(Some(Cycle::Round { period: period.into(), ranges }));
            }
        }
        Ok(None)
    }
}
