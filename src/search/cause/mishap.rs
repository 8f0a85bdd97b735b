//! Looks for NaN and overflow while an input runs.

use itertools::Itertools;
use rug::Integer;

use crate::cell::{INPUT, Run, Tape};
use crate::error::Result;
use crate::exec::{self, Arithmetic, Event, Job, Machine, Overflow, Program};
use crate::number::Flags;
use crate::search::budget::Ticker;
use crate::search::proof::{self, Log};
use crate::search::walk::{Rule, Unit};
use crate::search::{Budget, Criterion, Search};
use crate::task::{Samples, Word};
use crate::text::shorten;

/// The first of each kind, in words.
pub struct Mishaps {
    pub nan: Option<String>,
    /// In a state's equation or store.
    pub state_overflow: Option<String>,
    pub any_overflow: Option<String>,
    pub is_complete: bool,
}

/// When the criterion looks at the readout.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Readouts {
    Never,
    AtTheEnd,
    AtEveryStep,
}

fn quote(text: &str) -> String {
    shorten(&text.split_whitespace().join(" "), 40)
}

impl Run {
    /// The weights and params that overflowed their format, if any did.
    pub fn overflowed_weight_names(&self) -> Option<String> {
        (!self.overflowed_weights.is_empty()).then(|| shorten(&self.overflowed_weights.join(", "), 60))
    }

    /// Likewise the literals and start values.
    pub fn overflowed_literal_names(&self) -> Option<String> {
        let names = self.overflowed_literals.iter().map(|literal| format!("`{}`", quote(literal.text())));
        (!self.overflowed_literals.is_empty()).then(|| shorten(&names.unique().join(", "), 60))
    }
}

impl Mishaps {
    fn new(tape: &Tape, log: Log, is_complete: bool) -> Self {
        let describe = |step: Integer, site: usize, element: usize, what: &str| {
            let instruction = &tape.instructions[site];
            let element =
                if instruction.result.span.len > 1 { format!(" at element {element}") } else { String::new() };
            format!("step {step}: `{}` {what} {}{element}", quote(instruction.place.text()), instruction.variable)
        };
        let overflow = |(step, Overflow { site, element })| match (site, &tape.runs[0].samples) {
            (Some(site), _) => describe(step, site, element, "overflows the format of"),
            (None, samples) => {
                let name = samples.as_ref().map_or(INPUT.to_owned(), |samples| samples.element_name(element));
                format!("step {step}: the sample {name} overflows its format")
            }
        };
        let no_value =
            |(step, Event { site, element, .. })| describe(step, site, element, "has no value in the format of");
        let invalid = log.invalid.filter(|invalid| log.nan.as_ref().is_none_or(|nan| invalid.0 <= nan.0));
        let nan = log.nan.map(|(step, register)| format!("step {step}: {} is NaN", tape.runs[0].state_name(register)));
        Self {
            nan: invalid.map(no_value).or(nan),
            state_overflow: log.state_overflow.map(overflow),
            any_overflow: log.any_overflow.map(overflow),
            is_complete,
        }
    }
}

impl Search {
    fn readouts(&self) -> Readouts {
        match self.criterion {
            Criterion::Collapse | Criterion::Exact => Readouts::Never,
            Criterion::Drift if !self.watches_readout() => Readouts::Never,
            Criterion::Decide | Criterion::Accept if self.model.0.predictor.is_none() => Readouts::AtTheEnd,
            Criterion::Drift | Criterion::Decide | Criterion::Accept | Criterion::Predict => Readouts::AtEveryStep,
        }
    }

    /// Runs `word` by a proof, or failing that, for at most `steps` steps. `tape` has the model's run alone.
    pub(in crate::search) fn mishaps(&self, tape: &Tape, word: &Word, steps: u64, budget: &Budget<'_>) -> Mishaps {
        if word.len() > proof::SHORT && proof::is_possible(tape) {
            let blocks = word.0.iter().map(|(symbols, count)| (Unit { symbols, determines: false }, count));
            // A proof looks at the readout only at the end, since it need not move in a straight line on the way.
            let readout = tape.runs[0].readout.as_ref().filter(|_| self.readouts() != Readouts::Never);
            let rule = readout.map_or(Rule::Distinct, |readout| Rule::Sign(readout.span, None));
            if let (Ok(_), log) = proof::run_word(tape, &rule, blocks, budget) {
                return Mishaps::new(tape, log, true);
            }
        }
        self.mishaps_by_steps(tape, word, steps, budget)
    }

    pub(in crate::search) fn mishaps_by_steps(
        &self,
        tape: &Tape,
        word: &Word,
        steps: u64,
        budget: &Budget<'_>,
    ) -> Mishaps {
        exec::run(tape, self.engine, self.seed, Inspect { word, steps, readouts: self.readouts(), budget })
    }

    pub(in crate::search) fn signal_mishaps(
        &self,
        tape: &Tape,
        samples: Samples<'_>,
        budget: &Budget<'_>,
    ) -> Result<Mishaps> {
        exec::run(tape, self.engine, self.seed, InspectSignal { samples, readouts: self.readouts(), budget })
    }
}

/// A machine, and what it has met so far.
struct Inspector<'p, A: Arithmetic> {
    tape: &'p Tape,
    machine: Machine<'p, A>,
    readouts: Readouts,
    log: Log,
    faults: Flags,
}

impl<'p, A: Arithmetic> Inspector<'p, A> {
    fn new(program: &'p Program<'p, A>, readouts: Readouts) -> Self {
        let machine = Machine::watching_overflow(program);
        let mut inspector = Self { tape: program.tape, machine, readouts, log: Log::default(), faults: Flags::empty() };
        inspector.look(Readouts::AtEveryStep);
        inspector
    }

    /// Takes note of the last step, and of the readout if that is looked at `when`.
    fn look(&mut self, when: Readouts) {
        if self.readouts == when {
            self.machine.readout();
        }
        self.machine.take_faults(|_, raised| self.faults |= raised);
        let step = self.machine.steps(0);
        self.log.note(self.tape, &mut self.machine, || step.into());
    }

    fn has_ended(&self) -> bool {
        self.log.nan.is_some() || !self.faults.is_empty()
    }

    fn finish(mut self, is_complete: bool) -> Mishaps {
        if is_complete && !self.has_ended() {
            self.look(Readouts::AtTheEnd);
        }
        if self.faults.contains(Flags::TOO_LARGE) {
            return Mishaps::new(self.tape, Log::default(), false);
        }
        Mishaps::new(self.tape, self.log, is_complete)
    }
}

struct InspectSignal<'a> {
    samples: Samples<'a>,
    readouts: Readouts,
    budget: &'a Budget<'a>,
}

impl Job for InspectSignal<'_> {
    type Output = Result<Mishaps>;

    fn run<A: Arithmetic + Sync>(mut self, program: &Program<'_, A>) -> Result<Mishaps> {
        let (mut inspector, mut ticker) = (Inspector::new(program, self.readouts), Ticker::new(program, 1));
        let mut has_time = true;
        while has_time && !inspector.has_ended() {
            let Some(samples) = self.samples.step()? else { break };
            inspector.machine.feed(samples);
            inspector.look(Readouts::AtEveryStep);
            has_time = !ticker.is_due() || self.budget.check().is_ok();
        }
        Ok(inspector.finish(has_time))
    }
}

struct Inspect<'a> {
    word: &'a Word,
    steps: u64,
    readouts: Readouts,
    budget: &'a Budget<'a>,
}

impl Job for Inspect<'_> {
    type Output = Mishaps;

    fn run<A: Arithmetic + Sync>(self, program: &Program<'_, A>) -> Mishaps {
        let (mut inspector, mut ticker) = (Inspector::new(program, self.readouts), Ticker::new(program, 1));
        let (mut steps_left, is_stochastic) = (self.steps, program.tape.is_stochastic());
        let reads_out = self.readouts == Readouts::AtEveryStep;
        'word: for (symbols, count) in self.word.blocks() {
            let block_start = inspector.machine.steps(0);
            let mut left = count;
            while left > 0 {
                let mut moved = false;
                for &symbol in symbols {
                    if inspector.has_ended() || steps_left == 0 {
                        break 'word;
                    }
                    moved |= inspector.machine.step(symbol);
                    inspector.look(Readouts::AtEveryStep);
                    steps_left -= 1;
                }
                // At a fixed point the rest of the block brings nothing new.
                if !moved && !is_stochastic {
                    let state = inspector.machine.state().to_vec();
                    let steps = block_start.saturating_add(count.saturating_mul(symbols.len() as u64));
                    inspector.machine.load(0, &state, steps);
                    break;
                }
                left -= 1;
                let may_cruise = symbols.len() == 1 && !inspector.has_ended();
                let done =
                    if may_cruise { inspector.machine.cruise(left.min(steps_left), reads_out, |_| true) } else { 0 };
                left -= done;
                steps_left -= done;
                if (done > 0 || ticker.is_due()) && self.budget.check().is_err() {
                    steps_left = 0;
                }
            }
        }
        inspector.finish(steps_left > 0)
    }
}
