//! Measures how far a whole run is from the reference.

use std::ops::ControlFlow::Continue;

use super::plan::Words;
use crate::cell::Tape;
use crate::exec::{self, Arithmetic, Driver, Flow, Frame, Input, Job, Machine, Observer, Program, Reading, Skips};
use crate::search::effort::MOST_OPERATIONS;
use crate::search::walk::{Comparison, Errors, Rule};
use crate::search::{Budget, Search, Stop};
use crate::task::Word;

impl Search {
    /// The errors over every step of the members of the last size.
    pub(crate) fn errors(&self, tape: &Tape, words: Words<'_>, budget: &Budget<'_>) -> Result<Errors, Stop> {
        let members = words.patterns.iter().filter(|member| member.least_size() <= self.last_size());
        let members: Vec<Word> = members.map(|member| member.at(&self.last_size().into())).collect();
        if members.iter().map(Word::len).sum::<rug::Integer>() * tape.cost() > MOST_OPERATIONS {
            return Err(Stop::OutOfReach);
        }
        let Rule::Close(comparison) = &Rule::new(self, tape) else { unreachable!("only `drift` has errors") };
        exec::run(tape, self.settings(budget), Measure { members: &members, comparison, errors: Errors::default() })
    }
}

struct Measure<'a> {
    members: &'a [Word],
    comparison: &'a Comparison,
    errors: Errors,
}

impl<A: Arithmetic> Observer<A> for Measure<'_> {
    fn see(&mut self, machine: &mut Machine<'_, A>, reading: Reading<'_>) -> Flow {
        if !matches!(reading, Reading::Nothing) {
            self.comparison.measure(machine, &mut self.errors);
        }
        Ok(Continue(()))
    }

    fn skips(&self) -> Skips {
        if self.comparison.needs_locals { Skips::None } else { Skips::Dull }
    }

    #[inline]
    fn is_dull(&mut self, frame: &Frame) -> bool {
        self.comparison.measure_frame(frame, &mut self.errors);
        true
    }
}

impl Job for Measure<'_> {
    type Output = Result<Errors, Stop>;

    fn run<A: Arithmetic + Sync>(mut self, program: &Program<'_, A>) -> Self::Output {
        for member in self.members {
            let mut driver = Driver::new(program).reading_out(self.comparison.needs_readout);
            _ = driver.read(Input::Word(member), &mut self).map_err(Stop::of_word)?;
        }
        Ok(self.errors)
    }
}
