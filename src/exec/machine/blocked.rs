//! Takes the steps of a machine of one lane a block at a time, by a [`Plan`].

use itertools::Itertools;

use super::deadline::Interrupted;
use super::program::{Program, Settings};
use super::walker::Machine;
use crate::exec::domain::{Domain, Number};
use crate::exec::fast::{Arithmetic, Isa, LANES, Loops, Plan, Schedule, Task};
use crate::number::Numbers;
use crate::tape::Span;

/// So many steps are transposed at a time, which fills a cache line.
const TILE: usize = 16;

/// The tapes of a plan, made ready.
pub struct BlockProgram<'p, A: Arithmetic> {
    plan: &'p Plan<A::Number>,
    wide: Program<'p, A>,
    loops: Vec<Scheduled<'p, A>>,
}

type Scheduled<'p, A> = (Program<'p, A>, Option<Schedule<<A as Domain>::Number>>);

pub struct Blocked<'p, A: Arithmetic> {
    program: &'p BlockProgram<'p, A>,
    wide: Machine<'p, A>,
    loops: Vec<Machine<'p, A>>,
    /// What some loops read, and what they put out, step by step.
    by_step: [Vec<A::Number>; 2],
    steps: u64,
}

impl<A: Arithmetic> Machine<'_, A> {
    /// It has one lane and has taken a step, with the readout if that is wanted.
    pub(in crate::exec) fn plan_blocks(&self, watched: &[Span], reads_out: bool) -> Option<Plan<A::Number>> {
        let Program { tape, arithmetic, .. } = self.program;
        let constant = |register: usize| self.get(register, 0).to_value();
        let weighers = |site: usize, matrix: &_, values| arithmetic.weigher(&tape.instructions[site], matrix, values);
        Plan::new(tape, (watched, reads_out), &constant, &weighers)
    }
}

impl<'p, A: Arithmetic> BlockProgram<'p, A> {
    pub(in crate::exec) fn new(whole: &Program<'_, A>, plan: &'p Plan<A::Number>) -> Self {
        let settings = Settings { engine: whole.engine, seed: whole.seed, deadline: whole.deadline.clone() };
        let program = |tape| Program::new(tape, whole.arithmetic.for_part(tape), settings.clone());
        let of_loops = |loops: &'p Loops| {
            let program = program(&loops.tape);
            let schedule = program.arithmetic.schedule(&loops.tape, &loops.results);
            (program, schedule)
        };
        Self { plan, wide: program(&plan.wide), loops: plan.loops.iter().map(of_loops).collect() }
    }
}

impl<'p, A: Arithmetic> Blocked<'p, A> {
    pub(in crate::exec) fn new(program: &'p BlockProgram<'p, A>) -> Self {
        let loops = program.loops.iter().map(|loops| Machine::new(&loops.0, 1)).collect();
        Self { program, wide: Machine::new(&program.wide, LANES), loops, by_step: Default::default(), steps: 0 }
    }

    /// Carries `machine` on by up to so many `steps`, and adds what is watched to `rows`. `sample` gives the rounded samples
    /// of each column. Tells how many steps that was. It stops before a block with a fault, which the walker must place.
    pub(in crate::exec) fn read<'s>(
        &mut self,
        machine: &mut Machine<'_, A>,
        (steps, samples): (usize, impl Fn(usize) -> &'s [f64]),
        rows: &mut Numbers,
    ) -> Result<usize, Interrupted> {
        let (plan, width) = (self.program.plan, self.program.plan.wide.input.len);
        let states = || plan.states.iter().map(|place| *place as usize).zip(machine.state());
        states().for_each(|(place, state)| self.wide.registers[place] = state.clone());
        // Two states that hold one value can still differ in how they start.
        if !states().all(|(place, state)| self.wide.registers[place].identical(state)) {
            return Ok(0);
        }
        self.steps = machine.steps(0);
        let mut done = 0;
        while done < steps {
            let count = LANES.min(steps - done);
            for (column, row) in self.wide.registers.chunks_mut(LANES).take(width).enumerate() {
                // An idle lane repeats the last step, so that it has nothing to be slow over.
                let samples = &samples(column)[done * width..];
                for (lane, slot) in row.iter_mut().enumerate() {
                    *slot = A::Number::from_double(samples[lane.min(count - 1) * width]);
                }
            }
            // It looks at the clock as often as the walker would.
            (0..count).try_for_each(|_| machine.count_step())?;
            if !self.run(count)? {
                break;
            }
            let registers = &mut *self.wide.registers;
            let (first, len) = (rows.grow(count * plan.watched.len()), plan.watched.len());
            transpose(registers, &plan.watched, (first, len), count, Number::approximate);
            for [start, kept] in plan.lines.iter().map(|line| line.map(|number| number as usize)) {
                (start..start + kept).for_each(|at| registers[at] = registers[at + count].clone());
            }
            (done, self.steps) = (done + count, self.steps + count as u64);
        }
        let state = plan.states.iter().map(|place| self.wide.registers[*place as usize].clone()).collect_vec();
        machine.load(0, &state, self.steps);
        Ok(done)
    }

    /// Tells whether its first `count` steps had no fault.
    fn run(&mut self, count: usize) -> Result<bool, Interrupted> {
        let (plan, mut has_faults) = (self.program.plan, false);
        (0..LANES).for_each(|lane| self.wide.load(lane, &[], self.steps + 1 + lane as u64));
        for task in &plan.tasks {
            match task {
                Task::Site(site) => _ = self.wide.execute(*site, &plan.wide.instructions[*site])?,
                Task::Copy(places) => copy(&mut self.wide.registers, places),
                Task::Weigh(weigher, columns) => weigher(columns, &mut self.wide.registers),
                Task::Loops(position) => has_faults |= self.run_loops(*position, count)?,
            }
        }
        self.wide.take_faults(|lane, _| has_faults |= lane < count);
        Ok(!has_faults)
    }

    /// Tells whether they had a fault.
    fn run_loops(&mut self, position: usize, count: usize) -> Result<bool, Interrupted> {
        let (Loops { tape, states, inputs, results, outputs }, registers) =
            (&self.program.plan.loops[position], &mut *self.wide.registers);
        let (machine, schedule) = (&mut self.loops[position], &self.program.loops[position].1);
        let zero = A::Number::from_double(0.0);
        let state = states.iter().map(|place| place.map_or(&zero, |place| &registers[place as usize]).clone());
        machine.load(0, &state.collect_vec(), self.steps);

        // With an odd number of cache lines between steps, those do not evict each other.
        let strides = [inputs, outputs].map(|places| (places.len().div_ceil(TILE) | 1) * TILE);
        for (numbers, stride) in self.by_step.iter_mut().zip(strides) {
            numbers.resize(numbers.len().max(LANES * stride), zero.clone());
        }
        let [given, made] = &mut self.by_step;
        transpose(registers, inputs, (given, strides[0]), count, Clone::clone);
        for (given, made) in given.chunks(strides[0]).zip(made.chunks_mut(strides[1])).take(count) {
            machine.registers[tape.input.range()].clone_from_slice(&given[..tape.input.len]);
            machine.step_by(schedule.as_ref(), false)?;
            results.iter().fold(made, |made, span| {
                let (own, rest) = made.split_at_mut(span.len);
                own.clone_from_slice(&machine.registers[span.range()]);
                rest
            });
        }
        for first in (0..LANES).step_by(TILE) {
            let steps: [_; TILE] =
                std::array::from_fn(|lane| &made[(first + lane).min(count - 1) * strides[1]..][..outputs.len()]);
            for (element, place) in outputs.iter().enumerate() {
                let slots = registers[*place as usize + first..][..TILE].iter_mut();
                slots.zip(steps).for_each(|(slot, step)| *slot = step[element].clone());
            }
        }
        let mut has_faults = false;
        machine.take_faults(|_, _| has_faults = true);
        Ok(has_faults)
    }
}

fn copy<N: Number>(registers: &mut [N], places: &[[u32; 2]]) {
    Isa::best().run(
        #[inline(always)]
        || {
            for [from, to] in places.iter().map(|places| places.map(|place| place as usize)) {
                let [from, to] =
                    registers.get_disjoint_mut([from..from + LANES, to..to + LANES]).expect("they are apart");
                to[..LANES].clone_from_slice(&from[..LANES]);
            }
        },
    );
}

/// Writes the first `count` lanes at each of `places` step by step, each step `stride` after the one before.
#[inline(always)]
fn transpose<N, M>(
    registers: &[N],
    places: &[u32],
    (by_step, stride): (&mut [M], usize),
    count: usize,
    convert: impl Fn(&N) -> M,
) {
    for first in (0..count).step_by(TILE) {
        let lanes = TILE.min(count - first);
        for (element, place) in places.iter().enumerate() {
            for (lane, number) in registers[*place as usize + first..][..lanes].iter().enumerate() {
                by_step[(first + lane) * stride + element] = convert(number);
            }
        }
    }
}
