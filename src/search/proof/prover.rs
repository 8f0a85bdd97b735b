//! Runs a word in leaps, and learns for how many sizes the same leaps are right.

use rug::ops::DivRounding;
use rug::{Integer, Rational};

use super::GaveUp;
use super::reader::{Log, Point, Reader};
use super::scout::scout;
use crate::exec::{Form, Guard, Line, Number, Program, Symbolic, fraction};
use crate::judge::Rule;
use crate::search::Budget;
use crate::search::effort::PROVING;
use crate::search::walk::{Status, Unit};
use crate::tape::Tape;
use crate::task::Word;

/// How much a proof may spend. It counts steps and not time, so that every machine proves the same.
#[derive(Clone, Copy)]
pub struct ProofBudget {
    /// Steps in a row without a leap.
    pub patience: u64,
    /// Steps in all.
    pub credit: u64,
}

impl ProofBudget {
    /// For one run that could stand in for `steps` plain ones, each some hundred times faster than one on forms.
    pub fn for_run(tape: &Tape, steps: &Integer) -> Self {
        let worth = steps.to_u64().unwrap_or(u64::MAX) / 256;
        let patience = (2_000_000 / tape.cost()).clamp(16, 1024) + worth.min(1 << 15);
        Self { patience, credit: 4 * patience + worth.min(1 << 17) }
    }
}

/// The whole number `base + per_size * i`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Count {
    pub base: Integer,
    pub per_size: Integer,
}

impl From<Integer> for Count {
    fn from(base: Integer) -> Self {
        Self { base, per_size: Integer::new() }
    }
}

/// The change in each form over one step.
pub type Stride = Vec<Rational>;

pub enum Leap {
    Refused,
    Steps(Count),
    /// The state moves by the stride for ever.
    Endless,
}

pub struct Prover<'a> {
    pub reader: Reader<'a>,
    budget: &'a Budget<'a>,
    pub allowance: ProofBudget,
    /// The largest `i` for which the run so far is valid, unless it is for all. It only shrinks.
    pub room: Option<Integer>,
    last_stride: Option<Stride>,
    steps_since_leap: u64,
    /// Whether a word that has been rejected can still fail, by an assertion or by a result that has no value.
    can_fault: bool,
}

pub fn stride(from: &[Form], to: &[Form]) -> Option<Stride> {
    let change = |(from, to): (&Form, &Form)| match from.equivalent(to) {
        true => Some(Rational::new()),
        false => Some(fraction(&to.to_value())? - fraction(&from.to_value())?),
    };
    from.iter().zip(to).map(change).collect()
}

/// `forms + stride * times`. A form whose stride is not 0 is finite.
pub fn moved(forms: &[Form], stride: &Stride, times: &Line) -> Vec<Form> {
    let shift = |(form, stride): (&Form, &Rational)| match (!stride.is_zero()).then(|| form.line()).flatten() {
        Some(line) => line.plus(&times.times(stride)).into(),
        None => form.clone(),
    };
    forms.iter().zip(stride).map(shift).collect()
}

impl<'a> Prover<'a> {
    pub fn new(
        program: &'a Program<'a, Symbolic>,
        rule: &'a Rule,
        budget: &'a Budget<'a>,
        allowance: ProofBudget,
    ) -> Self {
        Self {
            reader: Reader::new(program, rule),
            budget,
            allowance,
            room: Some(Integer::new()),
            last_stride: None,
            steps_since_leap: 0,
            can_fault: rule.steps.is_some()
                || program.tape.instructions.iter().any(|instruction| instruction.can_be_invalid),
        }
    }

    pub fn has_room(&self) -> bool {
        self.room.as_ref().is_none_or(|room| *room > 0)
    }

    /// Keeps to the sizes at which `base + per_size * i` is not negative.
    pub fn cut(&mut self, base: &Integer, per_size: &Integer) {
        if *per_size < 0 {
            let last = base.clone().div_floor(-per_size.clone());
            self.room = self.room.take().into_iter().chain([last]).min();
        }
    }

    /// Cuts by the guards of a run with no `k` in it.
    fn obey_guards(&mut self) {
        self.reader.guards().take().iter().for_each(|guard| self.cut(&guard.base, &guard.per_size));
    }

    fn read(&mut self, point: Point, unit: Unit<'_>) -> Result<Point, GaveUp> {
        self.budget.spend(self.reader.program.tape.cost() * PROVING * unit.symbols.len() as u64)?;
        self.allowance.credit = self.allowance.credit.checked_sub(unit.symbols.len() as u64).ok_or(GaveUp::Stuck)?;
        self.reader.read(point, unit)
    }

    /// Reads `unit` once. Gives the stride if it is that of the step before, and so is worth a leap.
    pub fn step(&mut self, point: &mut Point, unit: Unit<'_>) -> Result<Option<Stride>, GaveUp> {
        self.steps_since_leap += 1;
        if self.steps_since_leap > self.allowance.patience {
            return Err(GaveUp::Stuck);
        }
        let next = self.read(point.clone(), unit)?;
        self.obey_guards();
        let stride = stride(&point.forms, &next.forms);
        *point = next;
        Ok(std::mem::replace(&mut self.last_stride, stride).filter(|last| Some(last) == self.last_stride.as_ref()))
    }

    /// Reads `unit` for as long as each step adds `stride`, but at most `left` times, which is at least once.
    pub fn leap(
        &mut self,
        point: &mut Point,
        stride: &Stride,
        unit: Unit<'_>,
        left: Option<&Count>,
    ) -> Result<Leap, GaveUp> {
        let k_plus = |steps: u8| moved(&point.forms, stride, &Line { per_step: 1.into(), ..Line::flat(steps.into()) });
        let next = self.read(Point { forms: k_plus(0), ..point.clone() }, unit)?;
        // The guards of a trial that is refused must not cut the room.
        let mut guards = self.reader.guards().take();
        let is_steady = (next.status, next.is_determined) == (point.status, point.is_determined)
            && next.forms.iter().zip(k_plus(1)).all(|(got, want)| got.equivalent(&want));
        if !is_steady {
            return Ok(Leap::Refused);
        }
        guards.extend(left.map(|left| Guard {
            base: left.base.clone() - 1,
            per_size: left.per_size.clone(),
            per_step: (-1).into(),
        }));
        let last_position = |guard: &Guard| {
            let [base, per_size] = [&guard.base, &guard.per_size].map(|c| c.clone().div_floor(-guard.per_step.clone()));
            Count { base, per_size }
        };
        let Some(last) = guards.iter().filter(|guard| guard.per_step < 0).map(last_position).min() else {
            return Ok(Leap::Endless);
        };
        if last.base == 0 {
            return Ok(Leap::Refused);
        }
        // Guards are linear, so those that hold at both ends of the leap hold all along it.
        self.cut(&last.base, &last.per_size);
        for Guard { base, per_size, per_step } in &guards {
            self.cut(base, per_size);
            self.cut(&(per_step.clone() * &last.base + base), &(per_step.clone() * &last.per_size + per_size));
        }
        let steps = Count { base: last.base + 1, ..last };
        let times = Line { per_size: (&steps.per_size).into(), ..Line::flat((&steps.base).into()) };
        point.forms = moved(&point.forms, stride, &times);
        point.steps += &steps.base * unit.symbols.len();
        self.steps_since_leap = 0;
        Ok(Leap::Steps(steps))
    }

    pub fn start(&mut self) -> Result<Point, GaveUp> {
        self.steps_since_leap = 0;
        self.reader.start()
    }

    /// Reads `unit` `left` times, or until nothing can change the word's verdict.
    pub fn block(&mut self, point: &mut Point, unit: Unit<'_>, left: Count) -> Result<(), GaveUp> {
        self.watch_block(point, unit, left, |_| {})
    }

    /// As [`Self::block`]. `see` is shown each point from which a step or a leap is made.
    pub fn watch_block(
        &mut self,
        point: &mut Point,
        unit: Unit<'_>,
        mut left: Count,
        mut see: impl FnMut(&Point),
    ) -> Result<(), GaveUp> {
        let settled_from = if self.can_fault { Status::Wrong } else { Status::Rejected };
        self.last_stride = None;
        while left.base > 0 {
            if point.status >= settled_from {
                return Ok(());
            }
            left.base -= 1;
            self.cut(&left.base, &left.per_size);
            // With no room there is one size, and a slope would only get in the way of a leap.
            if !self.has_room() {
                point.forms.iter_mut().for_each(|form| *form = Form::Constant(form.to_value()));
                left.per_size = Integer::new();
            }
            see(point);
            let Some(stride) = self.step(point, unit)?.filter(|_| left.base > 1) else { continue };
            let start = point.clone();
            if let Leap::Steps(steps) = self.leap(point, &stride, unit, Some(&left))? {
                see(&start);
                left = Count { base: left.base - steps.base, per_size: left.per_size - steps.per_size };
            }
        }
        // A larger size would have more of the block to read.
        self.cut(&Integer::new(), &-left.per_size.abs());
        Ok(())
    }

    pub fn finish(&mut self, point: Point) -> Result<Status, GaveUp> {
        let status = self.reader.finish(point)?;
        self.obey_guards();
        Ok(status)
    }
}

/// The verdict on one long word, and what happened on the way, even if that is not the whole way.
pub fn run_word<'w>(
    tape: &Tape,
    rule: &Rule,
    blocks: impl Iterator<Item = (Unit<'w>, &'w Integer)> + Clone,
    budget: &Budget<'_>,
) -> (Result<Status, GaveUp>, Log) {
    let program = Program::symbolic(tape, &budget.deadline);
    let allowance = ProofBudget::for_run(tape, &blocks.clone().map(|block| block.1).sum());
    let mut prover = Prover::new(&program, rule, budget, allowance);
    let word = Word(blocks.clone().map(|(unit, count)| (unit.symbols.to_vec(), count.clone())).collect());
    let status = scout(tape, &word, allowance.patience, budget).and_then(|()| prover.start()).and_then(|mut point| {
        for (unit, count) in blocks {
            prover.block(&mut point, unit, count.clone().into())?;
        }
        prover.finish(point)
    });
    (status, prover.reader.log)
}
