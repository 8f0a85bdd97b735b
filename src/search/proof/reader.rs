//! Moves one word of forms through a machine, judging it as [`Walker`](crate::search::walk::Walker) would.

use rug::Integer;

use super::GaveUp;
use crate::exec::{Arithmetic, Event, Form, Guards, Machine, Number, Overflowed, Program, Symbolic};
use crate::judge::{Comparison, Departed, Goal, Lane, Logits, Rule, Ruling, forms};
use crate::number::Flags;
use crate::search::walk::{Status, Unit};
use crate::tape::Span;

/// All that the rest of a word's run and its verdict depend on.
#[derive(Clone)]
pub struct Point {
    /// The state, then what the rule remembers.
    pub forms: Vec<Form>,
    pub status: Status,
    pub is_determined: bool,
    /// How many symbols it has read, at `i = k = 0`.
    pub steps: Integer,
}

/// The first mishaps at `i = k = 0`, each with its step.
#[derive(Default)]
pub struct Log {
    /// The register of a state that was NaN.
    pub nan: Option<(Integer, usize)>,
    pub invalid: Option<(Integer, Event)>,
    /// The first in a state's equation or store, and the first of all.
    pub state_overflow: Option<(Integer, Overflowed)>,
    pub any_overflow: Option<(Integer, Overflowed)>,
    /// The first that is not a sample's.
    pub result_overflow: Option<(Integer, Overflowed)>,
    pub departure: Option<Departed>,
}

impl Log {
    /// Takes note of what `machine` has met by `step`.
    pub fn note<A: Arithmetic>(&mut self, machine: &mut Machine<'_, A>, step: impl Fn() -> Integer) {
        let tape = machine.tape();
        for overflow in machine.take_overflows() {
            self.any_overflow.get_or_insert_with(|| (step(), overflow));
            if overflow.site.is_some() {
                self.result_overflow.get_or_insert_with(|| (step(), overflow));
            }
            if overflow.site.is_some_and(|site| tape.instructions[site].feeds_state) {
                self.state_overflow.get_or_insert_with(|| (step(), overflow));
            }
        }
        if self.invalid.is_none() {
            self.invalid = machine.first_invalid.map(|event| (step(), event));
        }
        if self.nan.is_none() {
            let nan = machine.state().iter().position(|number| number.approximate().is_nan());
            self.nan = nan.map(|register| (step(), register));
        }
    }
}

pub struct Reader<'a> {
    pub program: &'a Program<'a, Symbolic>,
    rule: &'a Rule,
    machine: Machine<'a, Symbolic>,
    pub log: Log,
}

impl<'a> Reader<'a> {
    pub fn new(program: &'a Program<'a, Symbolic>, rule: &'a Rule) -> Self {
        Self { program, rule, machine: Machine::watching_overflow(program), log: Log::default() }
    }

    pub fn guards(&self) -> &'a Guards {
        self.program.guards()
    }

    /// The word that has read nothing.
    pub fn start(&mut self) -> Result<Point, GaveUp> {
        let remembered = self.rule.steps.as_ref().map_or(0, Comparison::remembered_forms);
        let forms = self.program.start().iter().cloned().chain(std::iter::repeat_n(Form::ZERO, remembered)).collect();
        let mut point = Point { forms, status: Status::Open, is_determined: false, steps: Integer::new() };
        self.machine.load(0, &point.forms, 0);
        self.note_mishaps(&point.steps);
        self.compare(&mut point)?;
        Ok(point)
    }

    pub fn read(&mut self, mut point: Point, unit: Unit<'_>) -> Result<Point, GaveUp> {
        self.machine.load(0, &point.forms, 0);
        for &symbol in unit.symbols {
            self.foresee(&mut point, Some(symbol))?;
            self.machine.step(symbol)?;
            point.steps += 1;
            self.note_mishaps(&point.steps);
            self.collect_faults(&mut point)?;
            point.is_determined |= unit.determines;
            self.compare(&mut point)?;
        }
        point.forms.iter_mut().zip(self.machine.state()).for_each(|(kept, form)| kept.clone_from(form));
        Ok(point)
    }

    /// Judges a whole word.
    pub fn finish(&mut self, mut point: Point) -> Result<Status, GaveUp> {
        self.machine.load(0, &point.forms, 0);
        if let Goal::Sign(readout, _) = &self.rule.goal {
            self.readout(&mut point)?;
            if !forms::are_positive(self.guards(), &self.forms(*readout)) {
                point.status.worsen(Status::Rejected);
            }
        }
        self.foresee(&mut point, None)?;
        Ok(point.status)
    }

    fn forms(&self, span: Span) -> Vec<Form> {
        self.machine.read(span, 0).cloned().collect()
    }

    fn note_mishaps(&mut self, step: &Integer) {
        self.log.note(&mut self.machine, || step.clone());
    }

    fn collect_faults(&mut self, point: &mut Point) -> Result<(), GaveUp> {
        let mut faults = Flags::empty();
        self.machine.take_faults(|_, raised| faults = raised);
        if faults.contains(Flags::INVALID) {
            point.status.worsen(Status::Invalid);
        }
        // An index that is out of its table may be the shadow's alone, which a plain run can tell.
        let is_in_doubt =
            faults.contains(Flags::INVALID) && self.program.tape.runs.get(2).is_some_and(|run| !run.jumps.is_empty());
        if faults.contains(Flags::TOO_LARGE) || is_in_doubt { Err(GaveUp::Stuck) } else { Ok(()) }
    }

    fn readout(&mut self, point: &mut Point) -> Result<(), GaveUp> {
        self.machine.readout()?;
        self.note_mishaps(&point.steps);
        self.collect_faults(point)
    }

    /// Judges a predictor on the symbol that comes next, or on the end of the word.
    fn foresee(&mut self, point: &mut Point, next: Option<usize>) -> Result<(), GaveUp> {
        let (Goal::Likely(Logits { readout, elements }, _) | Goal::Largest(Logits { readout, elements })) =
            &self.rule.goal
        else {
            return Ok(());
        };
        self.readout(point)?;
        let (Some(chosen), Status::Open) = (elements[next.unwrap_or(elements.len() - 1)], point.status) else {
            return Ok(());
        };
        let (guards, logits) = (self.guards(), self.forms(*readout));
        if let Goal::Likely(_, softmax) = &self.rule.goal {
            if !forms::is_likely(guards, softmax, &logits, chosen).ok_or(GaveUp::Stuck)? {
                point.status = Status::Rejected;
            }
        } else if point.is_determined && !forms::is_largest(guards, &logits, chosen) {
            point.status = Status::Wrong;
        }
        Ok(())
    }

    /// Judges the step that has just been taken.
    fn compare(&mut self, point: &mut Point) -> Result<(), GaveUp> {
        let Some(comparison) = &self.rule.steps else { return Ok(()) };
        if comparison.needs_readout {
            self.readout(point)?;
        }
        if point.status >= Status::Wrong {
            return Ok(());
        }
        let memory = &mut point.forms[self.program.tape.state.len..];
        match comparison.judge_forms(self.guards(), &self.machine, point.steps == 0, memory) {
            Ruling::Passes => Ok(()),
            Ruling::Fails(excess) => {
                let departed = || comparison.departed(excess, [&Lane(&self.machine, 0); 3], point.steps.clone());
                self.log.departure.get_or_insert_with(departed);
                point.status = Status::Wrong;
                Ok(())
            }
            Ruling::Lapses(_) | Ruling::Unsure | Ruling::Lost | Ruling::TooLarge => Err(GaveUp::Stuck),
        }
    }
}
