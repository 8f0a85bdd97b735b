//! Takes a step of a machine by a [`Schedule`].

use super::deadline::Interrupted;
use super::walker::Machine;
use crate::exec::fast::{Arithmetic, Pass, Schedule, Turn, Window};
use crate::number::random::Stream;
use crate::tape::Span;

impl<A: Arithmetic> Machine<'_, A> {
    /// As [`Self::advance`] on new samples, and then the readout if it is wanted.
    #[inline]
    pub(in crate::exec) fn step_by(
        &mut self,
        schedule: Option<&Schedule<A::Number>>,
        reads_out: bool,
    ) -> Result<(), Interrupted> {
        if let Some(schedule) = schedule.filter(|_| self.lanes == 1 && self.has_stepped()) {
            return self.advance_by(schedule, reads_out);
        }
        self.mark_input();
        self.advance()?;
        if reads_out { self.readout() } else { Ok(()) }
    }

    /// Afterwards only the state and what the schedule watches are up to date.
    #[inline]
    fn advance_by(&mut self, schedule: &Schedule<A::Number>, reads_out: bool) -> Result<(), Interrupted> {
        self.count_step()?;
        self.execute_in_turn(&schedule.before)?;
        if !schedule.strips.is_empty() {
            self.run_strips(schedule);
            self.execute_in_turn(&schedule.after)?;
        }
        let tape = self.program.tape;
        self.raise_deferred(0..tape.readout_from);
        for (new, old) in &schedule.stores {
            let (states, rest) = self.registers.split_at_mut(new.start);
            states[old.range()].clone_from_slice(&rest[..new.len]);
        }
        if reads_out {
            self.execute_in_turn(&schedule.readout)?;
            self.raise_deferred(tape.readout_from..tape.instructions.len());
        }
        Ok(())
    }

    #[inline(always)]
    fn execute_in_turn(&mut self, turns: &[Turn<A::Number>]) -> Result<(), Interrupted> {
        for turn in turns {
            match turn {
                Turn::Site(site) => _ = self.execute(*site, &self.program.tape.instructions[*site])?,
                Turn::Chain(chain) => chain(&mut self.registers),
            }
        }
        Ok(())
    }

    fn run_strips(&mut self, schedule: &Schedule<A::Number>) {
        let (program, step) = (self.program, self.steps(0));
        for first in (0..schedule.rows).step_by(schedule.height) {
            let rows = schedule.height.min(schedule.rows - first);
            let mut passes = schedule.strips.iter().peekable();
            while let Some(Pass { site, operands, result, stream, outer, decay }) = passes.next() {
                if let (Some([decay, matrix]), Some(next)) = (decay, passes.peek())
                    && let ranges =
                        [decay, matrix, &next.operands[1], result, &next.result].map(|of| of.of(first, rows).range())
                    && let Ok([decay, matrix, vector, decayed, product]) = self.registers.get_disjoint_mut(ranges)
                    && program.arithmetic.decay_and_multiply(&decay[0], [matrix, vector], [decayed, product])
                {
                    passes.next();
                    continue;
                }
                let result = result.of(first, rows);
                let stream =
                    stream.map(|name| Stream::new(program.seed, step, name).starting_at(first * (result.len / rows)));
                let (below, rest) = self.registers.split_at_mut(result.start);
                let (numbers, above) = rest.split_at_mut(result.len);
                let operand = |window: &Window| {
                    let Span { start, len } = window.of(first, rows);
                    match start.checked_sub(result.range().end) {
                        Some(start) => &above[start..start + len],
                        None => &below[start..start + len],
                    }
                };
                match outer {
                    Some([addend, column, row]) => {
                        program.arithmetic.add_outer(operand(addend), [operand(column), operand(row)], numbers)
                    }
                    None => {
                        program.arithmetic.run_rows(*site, operands.each_ref().map(operand), stream.as_slice(), numbers)
                    }
                }
            }
        }
    }
}
