//! Carries out one instruction on a machine's registers.

use super::deadline::Interrupted;
use super::program::Engine;
use super::walker::{Machine, replace};
use crate::exec::domain::Number;
use crate::exec::fast::{Arithmetic, Call, Isa, Outcome};
use crate::number::random::Stream;
use crate::number::{Flags, Op, Scaled, Value};
use crate::tape::{Action, Instruction, Operand, table_position};

/// How many operations of a slow arithmetic may pass without a look at the deadline.
const OPERATIONS_UNWATCHED: usize = 256;

/// Which elements of a result are to be computed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Elements {
    All,
    /// Those that a kernel has left as NaN.
    InDoubt,
}

impl<A: Arithmetic> Machine<'_, A> {
    /// Tells whether its result may have changed.
    #[inline(always)]
    pub(super) fn execute(&mut self, site: usize, instruction: &Instruction) -> Result<bool, Interrupted> {
        let result = instruction.result.span;
        match instruction.action {
            Action::Map(op, [a, b])
                if A::KERNEL_FROM > 1 && result.len * self.lanes == 1 && !instruction.format.is_stochastic() =>
            {
                let [a, b] = [a, b].map(|operand| &self.registers[operand.span.start]);
                let (value, flags) = self.program.arithmetic.apply(site, op, [a, b, b], 0);
                if !flags.is_empty() {
                    self.raise(site, 0, 0, flags);
                }
                Ok(replace(&mut self.registers[result.start], value))
            }
            _ => self.execute_all(site, instruction),
        }
    }

    #[inline(never)]
    fn execute_all(&mut self, site: usize, instruction: &Instruction) -> Result<bool, Interrupted> {
        let (result, lanes) = (instruction.result.span, self.lanes);
        if result.len > 1 {
            self.check_within_step()?;
        }
        if lanes * result.len.max(instruction.operands()[0].span.len) < A::KERNEL_FROM {
            return self.execute_each(site, instruction, Elements::All);
        }
        self.streams.clear();
        if instruction.format.is_stochastic() {
            self.draw_streams(instruction.stream);
        }
        let (registers, rest) = self.registers.split_at_mut(result.start * lanes);
        let (result, later) = rest.split_at_mut(result.len * lanes);
        let call = Call { registers, result, later, lanes, streams: &self.streams };
        let is_watched = self.watch.is_some() && instruction.run == 0;
        match self.program.arithmetic.kernel(site, call) {
            None => self.execute_each(site, instruction, Elements::All),
            Some(Outcome::InDoubt) => {
                let elements = if is_watched { Elements::All } else { Elements::InDoubt };
                self.execute_each(site, instruction, elements).map(|_| true)
            }
            Some(outcome) => {
                if is_watched {
                    self.find_overflows(site, instruction);
                }
                Ok(outcome == Outcome::Changed)
            }
        }
    }

    /// The random bits of an instruction at this step of one lane, if it draws any.
    #[inline]
    pub(super) fn stream(&self, instruction: &Instruction, lane: usize) -> Option<Stream> {
        instruction.format.is_stochastic().then(|| Stream::new(self.program.seed, self.steps(lane), instruction.stream))
    }

    /// Element by element. It stands apart so that an instruction with a kernel does not pay for its set-up.
    #[inline(never)]
    fn execute_each(
        &mut self,
        site: usize,
        instruction: &Instruction,
        elements: Elements,
    ) -> Result<bool, Interrupted> {
        let (result, lanes) = (instruction.result.span, self.lanes);
        if let Action::Move { registers, .. } = &instruction.action {
            return Ok(self.gather(registers, result.start));
        }
        let look_every = 1 + OPERATIONS_UNWATCHED * result.len / instruction.cost();
        let mut changed = false;
        for lane in 0..lanes {
            if lane > 0 && elements == Elements::All {
                self.check_within_step()?;
            }
            let stream = self.stream(instruction, lane);
            if let Action::Scale { operand, scaled, columns } = &instruction.action {
                let singles = self.scale(site, operand, (scaled, *columns), lane, stream);
                for (register, single) in result.range().zip(singles) {
                    changed |=
                        replace(&mut self.registers[register * lanes + lane], A::Number::from_double(single.into()));
                }
                self.find_clamps(site, instruction, lane);
                continue;
            }
            for element in 0..result.len {
                if elements == Elements::InDoubt && !self.get(result.start + element, lane).approximate().is_nan() {
                    continue;
                }
                if A::SLOW && (element + 1) % look_every == 0 {
                    self.check_within_step()?;
                }
                let (value, flags) = self.element(site, &instruction.action, element, lane, stream);
                if !flags.is_empty() {
                    self.raise(site, element, lane, flags);
                }
                changed |= replace(&mut self.registers[(result.start + element) * lanes + lane], value);
            }
        }
        Ok(changed)
    }

    /// Copies `sources` to the registers from `first` on, and tells whether that changed any.
    fn gather(&mut self, sources: &[u32], first: usize) -> bool {
        let lanes = self.lanes;
        let (earlier, results) = self.registers.split_at_mut(first * lanes);
        let mut changed = false;
        if lanes == 1 {
            results
                .iter_mut()
                .zip(sources)
                .for_each(|(slot, source)| changed |= replace(slot, earlier[*source as usize].clone()));
        } else {
            for (slots, source) in results.chunks_mut(lanes).zip(sources) {
                changed |= self.program.arithmetic.store(slots, &earlier[*source as usize * lanes..][..lanes]);
            }
        }
        changed
    }

    /// The value of a register that decides what is done next.
    #[inline]
    pub(super) fn settled(&self, register: usize, lane: usize) -> Value {
        self.program.arithmetic.settle(self.get(register, lane))
    }

    /// The register that an element of `where` takes.
    pub(super) fn selected(&self, [condition, a, b]: &[Operand; 3], element: usize, lane: usize) -> usize {
        if self.settled(condition.at(element), lane).is_zero() { b.at(element) } else { a.at(element) }
    }

    /// The register that an element of `T[k]` takes, if the index names one.
    pub(super) fn looked_up(&self, [table, index]: &[Operand; 2], element: usize, lane: usize) -> Option<usize> {
        let index = self.settled(index.at(element), lane).as_double()?;
        Some(table.span.start + table_position(index, table.span.len)?)
    }

    fn scale(
        &self,
        site: usize,
        operand: &Operand,
        (scaled, columns): (&Scaled, usize),
        lane: usize,
        stream: Option<Stream>,
    ) -> Vec<f32> {
        let single = |register| self.settled(register, lane).approximate() as f32;
        let mut singles: Vec<f32> = operand.span.range().map(single).collect();
        if self.program.engine == Engine::Reference {
            scaled.reference(&mut singles, columns, stream);
        } else {
            let quantizer = &self.program.quantizers[&site];
            Isa::best().run(
                #[inline(always)]
                || quantizer.apply(&mut singles, columns, stream),
            );
        }
        singles
    }

    /// One element of an instruction's result, operation by operation.
    #[inline(always)]
    pub(super) fn element(
        &self,
        site: usize,
        action: &Action,
        element: usize,
        lane: usize,
        stream: Option<Stream>,
    ) -> (A::Number, Flags) {
        let mut raised = Flags::empty();
        let mut apply = |op: Op, operands: [&A::Number; 3], turn: usize| {
            let random = stream.map_or(0, |stream| stream.draw(element, turn));
            let (value, flags) = self.program.arithmetic.apply(site, op, operands, random);
            raised |= flags;
            value
        };
        let get = |register: usize| self.get(register, lane);
        let value = match action {
            Action::Map(op, [a, b]) => {
                let (a, b) = (get(a.at(element)), get(b.at(element)));
                apply(*op, [a, b, b], 0)
            }
            Action::Fma(operands) => apply(Op::Fma, operands.map(|operand| get(operand.at(element))), 0),
            Action::Fold(op, operand, lines) => {
                let mut terms = lines.registers(operand, element).map(get);
                let first = terms.next().expect("a line has two terms or more").clone();
                terms.zip(1..).fold(first, |total, (term, turn)| apply(*op, [&total, term, term], turn))
            }
            Action::MatVec { matrix, vector, fma } => {
                let row = self.program.rows.get(*matrix, element);
                dot(row.iter().zip(self.read(vector.span, lane)).map(Into::into), *fma, apply)
            }
            Action::Product { operands, terms, columns, fma } => {
                dot(Action::factors(operands, *terms, *columns, element).map(|factors| factors.map(get)), *fma, apply)
            }
            Action::Move { registers, .. } => get(registers[element] as usize).clone(),
            Action::Select(operands) => get(self.selected(operands, element, lane)).clone(),
            Action::Lookup(operands) => match self.looked_up(operands, element, lane) {
                Some(register) => get(register).clone(),
                None => return (A::Number::from_value(&Value::NAN), Flags::INVALID),
            },
            Action::Scale { .. } => unreachable!("a scaled format takes whole groups"),
        };
        (value, raised)
    }
}

/// The sum of the products of pairs, from the first on. `apply` is told the turn of each rounding.
#[inline(always)]
fn dot<'n, N: 'n>(
    mut terms: impl Iterator<Item = [&'n N; 2]>,
    fma: bool,
    mut apply: impl FnMut(Op, [&N; 3], usize) -> N,
) -> N {
    let [a, b] = terms.next().expect("a product has a term");
    let mut total = apply(Op::Mul, [a, b, b], 0);
    for ([a, b], term) in terms.zip(1..) {
        total = if fma {
            apply(Op::Fma, [a, b, &total], 2 * term + 1)
        } else {
            let product = apply(Op::Mul, [a, b, b], 2 * term);
            apply(Op::Add, [&total, &product, &product], 2 * term + 1)
        };
    }
    total
}
