//! Looks for NaN and overflow while an input runs.

use std::ops::ControlFlow::{Break, Continue};

use itertools::Itertools;
use rug::Integer;

use crate::base::error::Result;
use crate::base::text::{quote, shorten};
use crate::exec::{
    self, Abort, Arithmetic, Driver, Event, Flow, Frame, Input, Job, Machine, Observer, Overflowed, Program, Reading,
    Skips,
};
use crate::graph::Shape;
use crate::judge::{Comparison, Criterion, Goal, Rule};
use crate::search::proof::{self, Log};
use crate::search::walk::Unit;
use crate::search::{Budget, Search};
use crate::tape::{Action, Run, Tape};
use crate::task::{Samples, Word};

/// The first of each kind, in words.
pub struct Mishaps {
    pub nan: Option<String>,
    /// In a state's equation or store.
    pub state_overflow: Option<String>,
    pub any_overflow: Option<String>,
    /// Of anything but a sample.
    pub result_overflow: Option<String>,
    pub is_complete: bool,
}

/// When the criterion looks at the readout.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Readouts {
    Never,
    AtTheEnd,
    AtEveryStep,
}

impl Run {
    /// The weights and params that overflowed their format, if any did.
    pub fn overflowed_weight_names(&self) -> Option<String> {
        (!self.overflowed_weights.is_empty()).then(|| shorten(&self.overflowed_weights.join(", "), 60))
    }

    /// Likewise the literals and start values.
    pub fn overflowed_literal_names(&self) -> Option<String> {
        let names = self.overflowed_literals.iter().map(|literal| format!("`{}`", quote(literal.text(), 40)));
        (!self.overflowed_literals.is_empty()).then(|| shorten(&names.unique().join(", "), 60))
    }
}

impl Mishaps {
    fn new(tape: &Tape, log: Log, is_complete: bool) -> Self {
        let describe = |step: Integer, site: usize, element: usize, what: &str| {
            let instruction = &tape.instructions[site];
            let element = match instruction.shape {
                Shape::Scalar | Shape::Vector(1) => String::new(),
                Shape::Vector(_) => format!(" at element {element}"),
                shape => format!(" at element {}", shape.subscript(element)),
            };
            format!("step {step}: `{}` {what} {}{element}", quote(instruction.place.text(), 40), instruction.variable)
        };
        let overflow = |(step, Overflowed { site, element })| match site {
            Some(site) => describe(step, site, element, "overflows the format of"),
            None => {
                let name = tape.runs[0]
                    .sample(element)
                    .map(|(input, element)| input.element_name(element))
                    .unwrap_or_default();
                format!("step {step}: the sample {name} overflows its format")
            }
        };
        let no_value = |(step, Event { site, element, .. })| match tape.instructions[site].action {
            Action::Lookup(_) => {
                describe(step, site, element, "has an index that is not whole or not in the table, in")
            }
            _ => describe(step, site, element, "has no value in the format of"),
        };
        let invalid = log.invalid.filter(|invalid| log.nan.as_ref().is_none_or(|nan| invalid.0 <= nan.0));
        let nan = log.nan.map(|(step, register)| format!("step {step}: {} is NaN", tape.runs[0].state_name(register)));
        Self {
            nan: invalid.map(no_value).or(nan),
            state_overflow: log.state_overflow.map(overflow),
            any_overflow: log.any_overflow.map(overflow),
            result_overflow: log.result_overflow.map(overflow),
            is_complete,
        }
    }
}

impl Search {
    fn readouts(&self) -> Readouts {
        match self.criterion {
            _ if !self.model.0.graph.assertions.is_empty() => Readouts::AtEveryStep,
            Criterion::Collapse | Criterion::Exact | Criterion::Assert => Readouts::Never,
            Criterion::Drift | Criterion::Agree if !self.watches_readout() => Readouts::Never,
            Criterion::Decide | Criterion::Accept if self.model.0.predictor.is_none() => Readouts::AtTheEnd,
            Criterion::Drift | Criterion::Agree | Criterion::Decide | Criterion::Accept | Criterion::Predict => {
                Readouts::AtEveryStep
            }
        }
    }

    /// Runs `word` by a proof, or failing that, for at most `steps` steps. `tape` has the model's run alone.
    pub(crate) fn mishaps(&self, tape: &Tape, word: &Word, steps: u64, budget: &Budget<'_>) -> Mishaps {
        if word.len() <= proof::SHORT || !self.may_leap(tape) {
            return self.mishaps_by_steps(tape, word, steps, budget);
        }
        let prove = |readouts: Readouts| {
            let mut rule = Rule::default();
            match (readouts, &tape.runs[0].readout) {
                (Readouts::AtTheEnd, Some(readout)) => rule.goal = Goal::Sign(readout.span, None),
                (Readouts::AtEveryStep, Some(_)) => rule.steps = Some(Comparison::reading_out()),
                _ => {}
            }
            let blocks = word.0.iter().map(|(symbols, count)| (Unit { symbols, determines: false }, count));
            let (status, log) = proof::run_word(tape, &rule, blocks, budget);
            status.ok().map(|_| log)
        };
        if let Some(log) = prove(self.readouts()) {
            return Mishaps::new(tape, log, true);
        }
        // A readout need not move in a straight line where the state does. Then a proof tells only of the rest.
        if word.len() > steps
            && self.readouts() == Readouts::AtEveryStep
            && let Some(log) = prove(Readouts::AtTheEnd)
        {
            return Mishaps::new(tape, log, false);
        }
        self.mishaps_by_steps(tape, word, steps, budget)
    }

    pub(crate) fn mishaps_by_steps(&self, tape: &Tape, word: &Word, steps: u64, budget: &Budget<'_>) -> Mishaps {
        let job = Inspect { input: Input::Word(word), steps, readouts: self.readouts() };
        exec::run(tape, self.settings(budget), job).expect("only a signal can be unreadable")
    }

    /// The first that `find` gives of the mishaps of each recording. With it, the name of that if there are several, and a comma.
    pub(crate) fn find_in_recordings<T>(
        &self,
        budget: &Budget<'_>,
        find: impl Fn(Mishaps) -> Option<T>,
    ) -> Result<Option<(String, T)>> {
        for search in self.by_params() {
            let own = search.own_tape()?;
            for (recording, samples) in search.recordings().zip(search.all_samples(self.last_size())) {
                if let Some(found) = find(search.signal_mishaps(&own, samples, budget)?) {
                    let name = self.the_signal().label(recording).map(|name| format!("{name}, "));
                    return Ok(Some((name.unwrap_or_default(), found)));
                }
            }
        }
        Ok(None)
    }

    pub(super) fn signal_mishaps(&self, tape: &Tape, samples: Samples<'_>, budget: &Budget<'_>) -> Result<Mishaps> {
        let job = Inspect { input: Input::Signal(samples), steps: u64::MAX, readouts: self.readouts() };
        exec::run(tape, self.settings(budget), job)
    }
}

/// Takes note of each step, until a state has no value or the steps run out.
struct Inspector {
    log: Log,
    steps_left: u64,
}

impl Inspector {
    fn has_ended(&self) -> bool {
        self.log.nan.is_some() || self.log.invalid.is_some()
    }
}

impl<A: Arithmetic> Observer<A> for Inspector {
    fn see(&mut self, machine: &mut Machine<'_, A>, _: Reading<'_>) -> Flow {
        let step = machine.steps(0);
        self.log.note(machine, || step.into());
        self.steps_left = self.steps_left.saturating_sub(1);
        Ok(if self.has_ended() || self.steps_left == 0 { Break(()) } else { Continue(()) })
    }

    fn skips(&self) -> Skips {
        Skips::DullAndRepeated
    }

    #[inline]
    fn can_skip(&mut self, _: &Frame) -> bool {
        self.steps_left = self.steps_left.saturating_sub(1);
        self.steps_left > 0
    }
}

struct Inspect<'a> {
    input: Input<'a>,
    steps: u64,
    readouts: Readouts,
}

impl Job for Inspect<'_> {
    type Output = Result<Mishaps>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Result<Mishaps> {
        let mut driver = Driver::watching_overflow(program).reading_out(self.readouts == Readouts::AtEveryStep);
        let mut inspector = Inspector { log: Log::default(), steps_left: self.steps };
        let end = driver.read(self.input, &mut inspector).and_then(|flow| {
            if flow.is_break() || self.readouts != Readouts::AtTheEnd {
                return Ok(flow);
            }
            driver.machine.readout()?;
            inspector.see(&mut driver.machine, Reading::Nothing)
        });
        Ok(match end {
            Ok(_) => {
                let is_complete = inspector.has_ended() || inspector.steps_left > 0;
                Mishaps::new(program.tape, inspector.log, is_complete)
            }
            Err(Abort::Interrupted | Abort::TooLarge) => Mishaps::new(program.tape, Log::default(), false),
            Err(Abort::Failed(error)) => return Err(error),
        })
    }
}
