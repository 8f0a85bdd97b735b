//! Looks for a straight stretch in machine numbers, before a proof spends its far slower steps on finding none.

use super::GaveUp;
use crate::exec::{self, Abort, Arithmetic, Driver, Job, Number, Program, Settings, Unobserved};
use crate::search::{Budget, Stop};
use crate::tape::Tape;
use crate::task::Word;

/// Gives up unless two strides in a row are about equal, within the first `patience` readings of the word's blocks.
pub fn scout(tape: &Tape, word: &Word, patience: u64, budget: &Budget<'_>) -> Result<(), GaveUp> {
    exec::run(tape, Settings { deadline: budget.deadline.clone(), ..Settings::default() }, Scout { word, patience })
}

struct Scout<'a> {
    word: &'a Word,
    patience: u64,
}

impl Job for Scout<'_> {
    type Output = Result<(), GaveUp>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let mut driver = Driver::new(program);
        // The shadow of a reference is left out: a proof has one of its own.
        let states = program.tape.runs.iter().take(2).flat_map(|run| &run.states);
        let mut history = vec![[1e300, -1e300]; states.map(|state| state.span.len).sum()];
        let units = self.word.blocks().flat_map(|(symbols, count)| (0..count).map(move |_| symbols));
        for (_, symbols) in (0..self.patience).zip(units) {
            _ = driver.repeat(symbols, 1, &mut Unobserved).map_err(|abort| match abort {
                Abort::Interrupted => GaveUp::Stopped(Stop::Timeout),
                Abort::TooLarge | Abort::Failed(_) => GaveUp::Stuck,
            })?;
            let mut bends = false;
            for (pair, new) in history.iter_mut().zip(driver.machine.state().iter().map(Number::approximate)) {
                let [older, old] = std::mem::replace(pair, [pair[1], new]);
                // Whatever is not finite compares as straight.
                bends |= ((new - old) - (old - older)).abs() > 1e-14 * (new.abs() + older.abs());
            }
            if !bends {
                return Ok(());
            }
        }
        Err(GaveUp::Stuck)
    }
}
