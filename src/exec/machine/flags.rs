//! What a machine does with the flags that its operations raise.

use std::ops::Range;

use rustc_hash::FxHashSet;

use super::walker::{Deferred, Event, Machine, Overflowed};
use crate::exec::domain::Number;
use crate::exec::fast::{Arithmetic, PartialSums, Screen};
use crate::number::Flags;
use crate::tape::{Action, Instruction, Operand};

impl<A: Arithmetic> Machine<'_, A> {
    #[cold]
    pub(super) fn raise(&mut self, site: usize, element: usize, lane: usize, flags: Flags) {
        let instruction = &self.program.tape.instructions[site];
        let is_watched = self.watch.is_some() && instruction.run == 0;
        let flags = if is_watched { flags } else { flags - Flags::OVERFLOW };
        if flags.is_empty() {
            return;
        }
        // The next step or word with these operands raises them too, and must be heard of.
        self.stale[site] = true;
        if instruction.is_guarded {
            self.deferred.push(Deferred { site, element, lane, flags });
        } else {
            self.record(site, element, lane, flags);
        }
    }

    fn record(&mut self, site: usize, element: usize, lane: usize, flags: Flags) {
        if let Some(watch) = self.watch.as_mut().filter(|_| flags.contains(Flags::OVERFLOW)) {
            watch.found.push(Overflowed { site: Some(site), element });
        }
        if flags.contains(Flags::INVALID) && self.first_invalid.is_none() {
            self.first_invalid = Some(Event { step: self.steps(lane), site, element });
        }
        if flags.intersects(Flags::INVALID | Flags::TOO_LARGE) {
            self.faults[lane] |= flags - Flags::OVERFLOW;
            self.has_faults = true;
        }
    }

    /// Once `sites` have run, records the flags of those elements in a branch of `where` that went into what it took.
    #[inline(always)]
    pub(super) fn raise_deferred(&mut self, sites: Range<usize>) {
        if !self.deferred.is_empty() {
            self.raise_taken(sites);
        }
    }

    #[cold]
    fn raise_taken(&mut self, sites: Range<usize>) {
        let mut deferred = std::mem::take(&mut self.deferred);
        deferred.sort_by_key(|flags| flags.lane);
        for of_lane in deferred.chunk_by(|a, b| a.lane == b.lane) {
            let taken = self.taken(of_lane[0].site..sites.end, of_lane[0].lane);
            for &Deferred { site, element, lane, flags } in of_lane {
                if taken.contains(&(self.program.tape.instructions[site].result.span.start + element)) {
                    self.record(site, element, lane, flags);
                }
            }
        }
    }

    /// The registers that go into what some `where` among `sites` takes.
    fn taken(&self, sites: Range<usize>, lane: usize) -> FxHashSet<usize> {
        let mut taken = FxHashSet::default();
        for instruction in self.program.tape.instructions[sites].iter().rev() {
            let is_outermost = !instruction.is_guarded && matches!(instruction.action, Action::Select(_));
            if !is_outermost && !instruction.is_guarded {
                continue;
            }
            for (element, register) in instruction.result.span.range().enumerate() {
                if is_outermost || taken.contains(&register) {
                    taken.extend(self.reads(&instruction.action, element, lane));
                }
            }
        }
        taken
    }

    /// The registers that one element of a result depends on.
    fn reads(&self, action: &Action, element: usize, lane: usize) -> Vec<usize> {
        let each = |operands: &[Operand]| operands.iter().map(|operand| operand.at(element)).collect();
        match action {
            Action::Map(_, operands) => each(operands),
            Action::Fma(operands) => each(operands),
            Action::MatVec { vector: operand, .. } | Action::Scale { operand, .. } => operand.span.range().collect(),
            Action::Product { operands, terms, columns, .. } => {
                Action::factors(operands, *terms, *columns, element).flatten().collect()
            }
            Action::Fold(_, operand, lines) => lines.registers(operand, element).collect(),
            Action::Move { registers, .. } => vec![registers[element] as usize],
            Action::Select(operands) => vec![operands[0].at(element), self.selected(operands, element, lane)],
            Action::Lookup(operands) => {
                self.looked_up(operands, element, lane).into_iter().chain([operands[1].at(element)]).collect()
            }
        }
    }

    /// Raises an overflow for each element that a scaled format has clamped, if its scale is fixed.
    pub(super) fn find_clamps(&mut self, site: usize, instruction: &Instruction, lane: usize) {
        let Action::Scale { operand, scaled, .. } = &instruction.action else { return };
        if self.watch.is_none() || scaled.ends().is_none() {
            return;
        }
        let stream = self.stream(instruction, lane);
        for (element, register) in operand.span.range().enumerate() {
            let random = stream.map_or(0, |stream| stream.draw(element, 0));
            if scaled.overflows(self.settled(register, lane).approximate() as f32, random) {
                self.raise(site, element, lane, Flags::OVERFLOW);
            }
        }
    }

    /// After a kernel, computes again each element that may have overflowed.
    pub(super) fn find_overflows(&mut self, site: usize, instruction: &Instruction) {
        if matches!(instruction.action, Action::Scale { .. }) {
            return self.find_clamps(site, instruction, 0);
        }
        let Some(watch) = &self.watch else { return };
        let screen = &watch.screens[site];
        let largest_of =
            |operand: &Operand| self.read(operand.span, 0).map(|term| term.approximate().abs()).fold(0.0, f64::max);
        let largest = if screen.needs_terms() { instruction.operands().iter().map(largest_of).product() } else { 0.0 };
        let results = self.read(instruction.result.span, 0).map(Number::approximate).enumerate();
        let meets = |element| [0, 1].map(|at| self.get(instruction.operands()[at].at(element), 0).approximate());
        let suspects = results.filter(|&(element, result)| !screen.clears(element, result, largest, || meets(element)));
        let mut suspects: Vec<usize> = suspects.map(|suspect| suspect.0).collect();
        let verdicts = match (screen, &instruction.action) {
            (Screen::Terms(_, drift), Action::MatVec { matrix, vector, .. }) if !suspects.is_empty() => {
                let vector: Vec<f64> = self.read(vector.span, 0).map(Number::approximate).collect();
                PartialSums::of(&self.program.tape.matrices[*matrix], &vector).map(|row| drift.verdict(row)).collect()
            }
            _ => Vec::new(),
        };
        let flags = |element| self.element(site, &instruction.action, element, 0, self.stream(instruction, 0)).1;
        suspects.retain(|&element| {
            verdicts.get(element).copied().flatten().unwrap_or_else(|| flags(element).contains(Flags::OVERFLOW))
        });
        for element in suspects {
            self.raise(site, element, 0, Flags::OVERFLOW);
        }
    }
}
