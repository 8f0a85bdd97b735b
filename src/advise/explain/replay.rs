//! Follows one input with the model and its reference side by side.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;

use itertools::Itertools;
use rug::{Integer, Rational};

use crate::base::error::Result;
use crate::exec::{
    self, Abort, Arithmetic, Driver, Flow, Interrupted, Job, Machine, Number, Program, Reading, Settings,
};
use crate::judge::{Criterion, difference};
use crate::number::{Op, Precision, Value, reference};
use crate::search::effort::{Effort, GLANCE};
use crate::search::{Landmark, Leaving, Limits, Search};
use crate::tape::{Tape, Variable};
use crate::task::Word;

/// A longer word is leapt along, if a proof can do that.
const SHORT: u64 = 100_000;
/// What looking at a step costs, in operations.
const LOOK: u64 = 100;

pub struct Replay {
    pub(super) search: Search,
    pub reference: Precision,
    /// The model's run, then the reference's.
    pub(super) tape: Arc<Tape>,
    pub input: Input,
    /// Those of both runs, or of the model's alone. `None` if every step is taken.
    landmarks: Option<Vec<Landmark>>,
    /// Where the search has found it to fail, under a criterion that judges each step.
    pub(super) leaving: Option<Leaving>,
    /// For each pass.
    limits: Limits,
}

pub enum Input {
    Word(Word),
    /// This many steps of the search's signal.
    Signal(u64),
}

impl Input {
    pub fn steps(&self) -> Integer {
        match self {
            Self::Word(word) => word.len(),
            Self::Signal(steps) => (*steps).into(),
        }
    }

    pub fn word(&self) -> Option<&Word> {
        if let Self::Word(word) = self { Some(word) } else { None }
    }
}

/// All that is needed to take a step again.
#[derive(Clone)]
pub struct Step {
    /// From 1.
    pub number: Integer,
    pub symbol: usize,
    /// The exact samples, which take the place of the symbol in a signal.
    pub samples: Vec<Value>,
    /// The state of each run.
    pub before: Vec<Value>,
}

/// One number of a variable.
#[derive(Clone)]
pub struct Element {
    pub variable: Variable,
    pub index: usize,
}

impl Element {
    pub fn name(&self) -> String {
        self.variable.element_name(self.index)
    }
}

impl Step {
    /// Takes it, on a tape of both runs or of the model's alone.
    pub fn take<A: Arithmetic>(&self, machine: &mut Machine<'_, A>) -> Result<(), Interrupted> {
        let state = self.before.iter().take(machine.state().len()).map(A::Number::from_value).collect_vec();
        // Only `sr` looks at the count, and it is never leapt along.
        machine.load(0, &state, self.number.to_u64().map_or(0, |number| number - 1));
        if self.samples.is_empty() {
            machine.step(self.symbol)?;
        } else {
            machine.feed(&self.samples)?;
        }
        machine.readout()
    }
}

impl Replay {
    /// `None` if the word is too long to step through, and has no proof.
    pub fn new(search: &Search, word: Word, leaving: Option<Leaving>, limits: &Limits) -> Result<Option<Self>> {
        let (model, reference) = (&search.model.0, search.reference());
        let tape = model.tape(&search.params, &[&search.precision, &reference])?;
        let is_affordable = word.len() * (tape.cost() + LOOK) <= Effort::REPLAY.on(&tape, reference.formats());

        let budget = || limits.start_quietly();
        let prove = |tape: &Tape| search.landmarks(tape, &word, &budget());
        // For a proof that there is a way to do without.
        let try_to_prove = |tape: &Tape| search.landmarks(tape, &word, &budget().with_work(GLANCE));
        let landmarks = if is_affordable {
            if word.len() > SHORT { try_to_prove(&tape) } else { None }
        } else if matches!(search.criterion, Criterion::Drift | Criterion::Exact) {
            prove(&tape)
        } else {
            // A gate that saturates in the model's format need not in the reference's, which then has no proof.
            let own = prove(&*search.own_tape()?);
            own.map(|own| try_to_prove(&tape).unwrap_or(own))
        };
        let input = Input::Word(word);
        let replay =
            Self { search: search.clone(), reference, tape, input, landmarks, leaving, limits: limits.clone() };
        Ok((is_affordable || replay.leaps()).then_some(replay))
    }

    /// The first `steps` steps of the one recording of `search`.
    pub fn of_signal(search: &Search, steps: u64, leaving: Option<Leaving>, limits: &Limits) -> Result<Self> {
        let (reference, input) = (search.reference(), Input::Signal(steps));
        let tape = search.model.0.tape(&search.params, &[&search.precision, &reference])?;
        Ok(Self { search: search.clone(), reference, tape, input, landmarks: None, leaving, limits: limits.clone() })
    }

    pub fn leaps(&self) -> bool {
        self.landmarks.is_some()
    }

    /// If not, the reference starts each step from the model's own state.
    pub fn follows_reference(&self) -> bool {
        self.landmarks.as_ref().is_none_or(|landmarks| landmarks[0].state.len() == self.tape.state.len)
    }

    /// How many elements the states of one run have.
    pub(super) fn width(&self) -> usize {
        self.tape.state.len / 2
    }

    /// The elements of the states, in the order of their registers.
    pub fn elements(&self) -> impl Iterator<Item = Element> {
        self.tape.runs[0].states.iter().flat_map(elements_of)
    }

    /// The value of `element` in the model's run and in the reference's.
    pub(super) fn read<A: Arithmetic>(&self, machine: &Machine<'_, A>, element: &Element) -> [Value; 2] {
        let Element { variable, index } = element;
        let [own, reference] = [0, 1].map(|run| &self.tape.runs[run]);
        // A state may share its name with the readout.
        let state = own.states.iter().position(|state| state.span == variable.span);
        let twin = state.map(|state| &reference.states[state]).or_else(|| reference.variable(&variable.name));
        [variable, twin.unwrap_or(variable)].map(|variable| machine.get(variable.span.start + index, 0).to_value())
    }

    pub(super) fn run<J: Job>(&self, tape: &Tape, job: J) -> J::Output {
        exec::run(
            tape,
            Settings { seed: self.search.seed, deadline: self.limits.deadline(), ..Settings::default() },
            job,
        )
    }

    /// Takes every step, or those at the two ends of each leap. `see` is told how many steps each stands for.
    pub(super) fn visit<A: Arithmetic>(
        &self,
        driver: &mut Driver<'_, A>,
        mut see: impl FnMut(&Step, f64, &Machine<'_, A>) -> Flow,
    ) -> Flow {
        if let Some(landmarks) = &self.landmarks {
            return self.visit_leaps(landmarks, &mut driver.machine, see);
        }
        let input = match &self.input {
            Input::Word(word) => exec::Input::Word(word),
            Input::Signal(steps) => exec::Input::Signal(self.search.samples(self.search.recordings().start, *steps)),
        };
        let mut step = Step { number: Integer::new(), symbol: 0, samples: Vec::new(), before: Vec::new() };
        driver.read_and_halt(input, &mut |machine: &mut Machine<'_, A>, reading: Reading<'_>| {
            match reading {
                Reading::Nothing => {}
                Reading::Symbol(symbol) => step.symbol = symbol,
                Reading::Samples(samples) => samples.clone_into(&mut step.samples),
            }
            let flow = if step.number == 0 { Continue(()) } else { see(&step, 1.0, machine)? };
            step.number += 1;
            step.before.clear();
            step.before.extend(machine.state().iter().map(Number::to_value));
            Ok(flow)
        })
    }

    fn visit_leaps<A: Arithmetic>(
        &self,
        landmarks: &[Landmark],
        machine: &mut Machine<'_, A>,
        mut see: impl FnMut(&Step, f64, &Machine<'_, A>) -> Flow,
    ) -> Flow {
        for (from, to) in landmarks.iter().tuple_windows().filter(|(from, to)| from.step < to.step) {
            let len = self.unit(&to.step).map_or(1, |unit| unit.0.len());
            let others = ((to.step.clone() - &from.step) / len - 1u8).to_f64();
            for (number, weight) in [(from.step.clone() + 1, 1.0), (to.step.clone(), others)] {
                let steps = if weight > 0.0 { self.reading(&number, machine)? } else { Vec::new() };
                for step in steps {
                    step.take(machine)?;
                    if see(&step, weight, machine)?.is_break() {
                        return Ok(Break(()));
                    }
                }
            }
        }
        Ok(Continue(()))
    }

    /// In a word that is leapt along, the reading of a block's symbols that step `number` belongs to. In any other, none.
    pub(super) fn reading<A: Arithmetic>(
        &self,
        number: &Integer,
        machine: &mut Machine<'_, A>,
    ) -> Result<Vec<Step>, Interrupted> {
        let Some((symbols, position)) = self.unit(number) else { return Ok(Vec::new()) };
        let start = number.clone() - 1u8 - position;
        let Some(mut before) = self.state_after(&start) else { return Ok(Vec::new()) };
        let mut steps = Vec::new();
        for (offset, &symbol) in symbols.iter().enumerate() {
            let step = Step { number: start.clone() + offset + 1, symbol, samples: Vec::new(), before };
            let step = if self.follows_reference() { step } else { self.rejoined(step) };
            step.take(machine)?;
            before = machine.state().iter().map(Number::to_value).collect();
            steps.push(step);
        }
        Ok(steps)
    }

    /// The symbols of the block of step `number`, and which of them it reads.
    fn unit(&self, number: &Integer) -> Option<(&[usize], usize)> {
        let mut position = number.clone() - 1u8;
        for (symbols, count) in &self.input.word()?.0 {
            let len = count.clone() * symbols.len();
            if position < len {
                return Some((symbols, (position % symbols.len()).to_usize()?));
            }
            position -= len;
        }
        None
    }

    /// The state on the straight line between two landmarks, which it is on after each whole reading of a block.
    fn state_after(&self, steps: &Integer) -> Option<Vec<Value>> {
        let landmarks = self.landmarks.as_ref()?;
        let next = landmarks.partition_point(|landmark| landmark.step <= *steps);
        let (from, to) = (landmarks.get(next.checked_sub(1)?)?, landmarks.get(next)?);
        let share = Value::from(Rational::from((steps.clone() - &from.step, to.step.clone() - &from.step)));
        let between = |(a, b): (&Value, &Value)| {
            if share.is_zero() || a.identical(b) {
                return Some(a.clone());
            }
            let moved = reference::unrounded(Op::Mul, &reference::unrounded(Op::Sub, b, a)?, &share)?;
            reference::unrounded(Op::Add, a, &moved)
        };
        from.state.iter().zip(&to.state).map(between).collect()
    }

    /// The step as it would be if the reference started from the model's state.
    pub(super) fn rejoined(&self, mut step: Step) -> Step {
        step.before.truncate(self.width());
        let formats = self.tape.runs[1].states.iter().flat_map(|state| state.span.range().map(|_| state.format));
        let copies = step.before.iter().zip(formats).map(|(value, format)| format.for_constants().round(value, 0).0);
        step.before.extend(copies.collect_vec());
        step
    }

    /// Shows the value of `element` in each run, and their difference, after each step that is taken.
    pub fn follow(&self, element: &Element, see: &mut dyn FnMut(&Integer, [f64; 3])) -> Result<(), Abort> {
        self.run(&self.tape, Follow { replay: self, element, see })
    }
}

pub fn elements_of(variable: &Variable) -> impl Iterator<Item = Element> {
    (0..variable.span.len).map(|index| Element { variable: variable.clone(), index })
}

struct Follow<'a> {
    replay: &'a Replay,
    element: &'a Element,
    see: &'a mut dyn FnMut(&Integer, [f64; 3]),
}

impl Job for Follow<'_> {
    type Output = Result<(), Abort>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let Self { replay, element, see } = self;
        let mut show = |number: &Integer, machine: &Machine<'_, A>| {
            let [own, reference] = replay.read(machine, element);
            see(number, [own.approximate(), reference.approximate(), difference(&own, &reference)]);
        };
        let mut driver = Driver::new(program).reading_out(true);
        if element.variable.span.start < replay.width() {
            show(&Integer::ZERO, &driver.machine);
        }
        let show_step = |step: &Step, _, machine: &Machine<'_, A>| {
            show(&step.number, machine);
            Ok(Continue(()))
        };
        replay.visit(&mut driver, show_step).map(drop)
    }
}
