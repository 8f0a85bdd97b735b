//! Follows one input with the model and its reference side by side.

use std::ops::ControlFlow;
use std::sync::Mutex;

use itertools::Itertools;
use rug::{Integer, Rational};

use crate::cell::{Tape, Variable};
use crate::error::{Error, Result};
use crate::exec::{self, Arithmetic, Engine, Job, Machine, Number, Program};
use crate::number::{Op, Precision, Value, reference};
use crate::search::effort::{Effort, GLANCE};
use crate::search::walk::difference;
use crate::search::{Budget, Criterion, Landmark, Limits, Search};
use crate::task::{Samples, Word};

/// A longer word is leapt along, if a proof can do that.
const SHORT: u64 = 100_000;
/// What looking at a step costs, in operations.
const LOOK: u64 = 100;

pub struct Replay {
    pub(super) search: Search,
    pub reference: Precision,
    /// The model's run, then the reference's.
    pub(super) tape: Tape,
    pub input: Input,
    /// Those of both runs, or of the model's alone. `None` if every step is taken.
    landmarks: Option<Vec<Landmark>>,
    /// Why a pass over a signal ended early: its file has changed since it was opened.
    misread: Mutex<Option<Error>>,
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
    pub fn take<A: Arithmetic>(&self, machine: &mut Machine<'_, A>) {
        let state = self.before.iter().take(machine.state().len()).map(A::Number::from_value).collect_vec();
        // Only `sr` looks at the count, and it is never leapt along.
        machine.load(0, &state, self.number.to_u64().map_or(0, |number| number - 1));
        self.read(machine);
    }

    fn read<A: Arithmetic>(&self, machine: &mut Machine<'_, A>) {
        if self.samples.is_empty() {
            machine.step(self.symbol);
        } else {
            machine.feed(&self.samples);
        }
        machine.readout();
    }
}

impl Replay {
    /// `None` if the word is too long to step through, and has no proof.
    pub fn new(search: &Search, word: Word, limits: Limits) -> Result<Option<Self>> {
        let (model, reference) = (&search.model.0, search.reference());
        let tape = model.tape(&search.params, &[&search.precision, &reference])?;
        let is_affordable = word.len() * (tape.cost() + LOOK) <= Effort::REPLAY.on(&tape, reference.formats());

        let budget = || Budget::start(limits.timeout, limits.memory, None);
        let prove = |tape: &Tape| search.landmarks(tape, &word, &budget());
        // For a proof that there is a way to do without.
        let try_to_prove = |tape: &Tape| search.landmarks(tape, &word, &budget().with_work(GLANCE));
        let landmarks = if is_affordable {
            if word.len() > SHORT { try_to_prove(&tape) } else { None }
        } else if matches!(search.criterion, Criterion::Drift | Criterion::Exact) {
            prove(&tape)
        } else {
            // A gate that saturates in the model's format need not in the reference's, which then has no proof.
            let own = prove(&model.tape(&search.params, &[&search.precision])?);
            own.map(|own| try_to_prove(&tape).unwrap_or(own))
        };
        let input = Input::Word(word);
        let replay = Self { search: search.clone(), reference, tape, input, landmarks, misread: Mutex::default() };
        Ok((is_affordable || replay.leaps()).then_some(replay))
    }

    /// The first `steps` steps of the search's signal. `tape` is the search's own.
    pub fn of_signal(search: &Search, tape: Tape, steps: u64) -> Self {
        let (reference, input) = (search.reference(), Input::Signal(steps));
        Self { search: search.clone(), reference, tape, input, landmarks: None, misread: Mutex::default() }
    }

    /// Fails if a pass since the last call could not read the signal.
    pub fn check(&self) -> Result<()> {
        self.misread.lock().ok().and_then(|mut misread| misread.take()).map_or(Ok(()), Err)
    }

    fn samples(&self) -> Option<Samples<'_>> {
        let Input::Signal(steps) = self.input else { return None };
        Some(self.search.samples(self.search.the_task().signal()?, steps))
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
        exec::run(tape, Engine::Auto, self.search.seed, job)
    }

    /// Takes every step, or those at the two ends of each leap. `see` is told how many steps each stands for.
    pub(super) fn visit<'p, A: Arithmetic>(
        &self,
        machine: &mut Machine<'p, A>,
        mut see: impl FnMut(&Step, f64, &Machine<'p, A>) -> ControlFlow<()>,
    ) -> ControlFlow<()> {
        if let Some(landmarks) = &self.landmarks {
            for (from, to) in landmarks.iter().tuple_windows().filter(|(from, to)| from.step < to.step) {
                let len = self.unit(&to.step).map_or(1, |unit| unit.0.len());
                let others = ((to.step.clone() - &from.step) / len - 1u8).to_f64();
                for (number, weight) in [(from.step.clone() + 1, 1.0), (to.step.clone(), others)] {
                    for step in self.reading(&number, machine).filter(|_| weight > 0.0).unwrap_or_default() {
                        step.take(machine);
                        see(&step, weight, machine)?;
                    }
                }
            }
            return ControlFlow::Continue(());
        }
        let halt = self.tape.runs[0].halt;
        let extra = halt.iter().flat_map(|halt| (0..halt.max_extra_steps).map(|_| halt.symbol));
        let mut symbols = self.input.word().into_iter().flat_map(Word::symbols).chain(extra);
        let mut signal = self.samples();
        let mut step = Step { number: Integer::new(), symbol: 0, samples: Vec::new(), before: Vec::new() };
        machine.readout();
        loop {
            match signal.as_mut().map(Samples::step) {
                Some(Ok(Some(samples))) => samples.clone_into(&mut step.samples),
                Some(end) => {
                    _ = self.misread.lock().map(|mut misread| *misread = end.err().or(misread.take()));
                    break;
                }
                None => {
                    let Some(symbol) = symbols.next() else { break };
                    if halt.is_some_and(|halt| symbol == halt.symbol && machine.is_positive(halt.span, 0)) {
                        break;
                    }
                    step.symbol = symbol;
                }
            }
            step.number += 1;
            step.before.clear();
            step.before.extend(machine.state().iter().map(Number::to_value));
            step.read(machine);
            see(&step, 1.0, machine)?;
        }
        ControlFlow::Continue(())
    }

    /// In a word that is leapt along, the reading of a block's symbols that step `number` belongs to.
    pub(super) fn reading<A: Arithmetic>(&self, number: &Integer, machine: &mut Machine<'_, A>) -> Option<Vec<Step>> {
        let (symbols, position) = self.unit(number)?;
        let start = number.clone() - 1u8 - position;
        let mut before = self.state_after(&start)?;
        let step = |(offset, &symbol): (usize, &usize)| {
            let number = start.clone() + offset + 1;
            let step = Step { number, symbol, samples: Vec::new(), before: std::mem::take(&mut before) };
            let step = if self.follows_reference() { step } else { self.rejoined(step) };
            step.take(machine);
            before.extend(machine.state().iter().map(Number::to_value));
            step
        };
        Some(symbols.iter().enumerate().map(step).collect())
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
    pub fn follow(&self, element: &Element, see: &mut dyn FnMut(&Integer, [f64; 3])) {
        self.run(&self.tape, Follow { replay: self, element, see });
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
    type Output = ();

    fn run<A: Arithmetic + Sync>(self, program: &Program<'_, A>) {
        let Self { replay, element, see } = self;
        let mut show = |number: &Integer, machine: &Machine<'_, A>| {
            let [own, reference] = replay.read(machine, element);
            see(number, [own.approximate(), reference.approximate(), difference(&own, &reference)]);
            ControlFlow::Continue(())
        };
        let mut machine = Machine::new(program, 1);
        if element.variable.span.start < replay.width() {
            _ = show(&Integer::ZERO, &machine);
        }
        _ = replay.visit(&mut machine, |step, _, machine| show(&step.number, machine));
    }
}
