//! Measures how far a whole run is from the reference.

use std::ops::ControlFlow::{Break, Continue};

use crate::base::error::Result;
use crate::exec::{self, Arithmetic, Driver, Flow, Frame, Input, Job, Machine, Observer, Program, Reading, Skips};
use crate::judge::{Comparison, Errors, Lane};
use crate::search::effort::MOST_OPERATIONS;
use crate::search::ladder::Measured;
use crate::search::{Budget, Search, Stop};
use crate::task::Word;

/// How many steps lie between two looks at whether the reference has gone astray.
const LOOK_EVERY: u64 = 64;

impl Search {
    /// The errors over every step of the members of the last size.
    pub(crate) fn errors(&self, budget: &Budget<'_>) -> Result<std::result::Result<Errors, Stop>> {
        let members = self.last_members();
        let steps = members.iter().map(Word::len).sum::<rug::Integer>();
        self.true_errors(steps.to_f64(), None, |search| {
            let tape = search.word_tape()?;
            if steps.clone() * tape.cost() > MOST_OPERATIONS {
                return Ok(Err(Stop::OutOfReach));
            }
            let comparison = &search.rule(&tape).steps.expect("only `drift` has errors");
            Ok(exec::run(
                &tape,
                self.settings(budget),
                Measure { members: &members, comparison, errors: Errors::default() },
            ))
        })
    }
}

struct Measure<'a> {
    members: &'a [Word],
    comparison: &'a Comparison,
    errors: Errors,
}

impl<A: Arithmetic> Observer<A> for Measure<'_> {
    fn see(&mut self, machine: &mut Machine<'_, A>, reading: Reading<'_>) -> Flow {
        if matches!(reading, Reading::Nothing) {
            return Ok(Continue(()));
        }
        self.comparison.measure([&Lane(machine, 0); 3], &mut self.errors);
        let is_astray = machine.steps(0).is_multiple_of(LOOK_EVERY) && self.errors.is_astray();
        Ok(if is_astray { Break(()) } else { Continue(()) })
    }

    fn skips(&self) -> Skips {
        if self.comparison.needs_locals { Skips::None } else { Skips::Dull }
    }

    #[inline]
    fn can_skip(&mut self, frame: &Frame) -> bool {
        self.comparison.measure([frame; 3], &mut self.errors);
        true
    }
}

impl Job for Measure<'_> {
    type Output = Measured;

    fn run<A: Arithmetic + Send + Sync>(mut self, program: &Program<'_, A>) -> Measured {
        for member in self.members {
            let mut driver = Driver::new(program).reading_out(self.comparison.needs_readout);
            if driver.read(Input::Word(member), &mut self).map_err(Stop::of_word)?.is_break() {
                return Err(Stop::Reference);
            }
        }
        Ok(vec![self.errors])
    }
}
