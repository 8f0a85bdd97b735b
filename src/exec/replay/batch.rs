//! Runs several recordings through a tape of one run, a block of steps at a time, and copies out what is watched.
//!
//! Its users see no arithmetic, so a run and its reference can each have the one that suits it.

use std::ops::Range;
use std::sync::OnceLock;

use itertools::Itertools;

use super::engine::{Job, run_on};
use crate::exec::domain::Number;
use crate::exec::fast::{Arithmetic, Isa, LANES, Plan, Schedule, SliceRounder};
use crate::exec::machine::{BlockProgram, Blocked, Engine, Interrupted, Machine, Program, SIDE_BY_SIDE_FROM, Settings};
use crate::number::{Flags, Numbers};
use crate::tape::{Span, Tape};

/// Fewer steps than this are not worth a block, which takes as long however few it has.
const BLOCKS_FROM: usize = 12;

/// What one recording has put out.
#[derive(Clone, Default)]
pub struct Output {
    /// The watched elements after each step of the latest block.
    pub rows: Numbers,
    /// The first step with a result that its format could neither hold nor saturate.
    pub invalid_at: Option<u64>,
    /// The first step at which an exact value outgrew its limit. Rows mean nothing from there on.
    pub too_large_at: Option<u64>,
}

/// Some recordings on their way through a tape.
pub trait Batch: Send {
    /// Gives each output the one row of the start state.
    fn start(&mut self, outputs: &mut [Output]) -> Result<(), Interrupted>;

    /// Has each recording read its samples, and adds to its rows. One that has fewer than another has ended.
    fn read(&mut self, samples: &[Numbers], outputs: &mut [Output]) -> Result<(), Interrupted>;

    /// Makes `states` the state of each recording in turn.
    fn save(&self, states: &mut Numbers);

    /// Puts every recording at `step`, in the states that another batch of this tape has saved there.
    fn restore(&mut self, step: u64, states: &Numbers);
}

/// A tape that is ready for any number of batches, on any thread.
pub trait Batches: Sync {
    fn batch(&self, recordings: usize) -> Box<dyn Batch + '_>;
}

/// Lends `work` the batches of `tape`, whose rows hold the registers of `watched`. With `reads_out`, the readout is run too.
pub fn with_batches<T>(
    tape: &Tape,
    settings: Settings,
    watched: &[Span],
    reads_out: bool,
    work: impl FnOnce(&dyn Batches) -> T,
) -> T {
    with_batches_on(Isa::best(), tape, settings, watched, reads_out, work)
}

pub fn with_batches_on<T>(
    isa: Isa,
    tape: &Tape,
    settings: Settings,
    watched: &[Span],
    reads_out: bool,
    work: impl FnOnce(&dyn Batches) -> T,
) -> T {
    let (mut work, mut result) = (Some(work), None);
    // One type of job for all callers, so that each arithmetic is compiled once.
    run_on(
        isa,
        tape,
        settings,
        Lend { watched, reads_out, work: &mut |batches| result = work.take().map(|work| work(batches)) },
    );
    result.expect("a job is run once")
}

struct Lend<'a> {
    watched: &'a [Span],
    reads_out: bool,
    work: &'a mut dyn FnMut(&dyn Batches),
}

impl Job for Lend<'_> {
    type Output = ();

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) {
        let (watched, formats) = (self.watched, program.samples.iter().map(|samples| &samples.rounding));
        let distinct = formats.clone().unique_by(|grid| grid.format).collect_vec();
        let plan = OnceLock::new();
        (self.work)(&Ready {
            program,
            plan: &plan,
            blocks: OnceLock::new(),
            watched,
            reads_out: self.reads_out,
            schedule: program.arithmetic.schedule(program.tape, watched),
            rounder_of_input: formats
                .filter_map(|grid| distinct.iter().position(|other| other.format == grid.format))
                .collect(),
            rounders: distinct.into_iter().map(SliceRounder::new).collect(),
        });
    }
}

struct Ready<'a, A: Arithmetic> {
    program: &'a Program<'a, A>,
    watched: &'a [Span],
    reads_out: bool,
    schedule: Option<Schedule<A::Number>>,
    /// These are made once a recording is long enough for a block.
    plan: &'a OnceLock<Option<Plan<A::Number>>>,
    blocks: OnceLock<Option<BlockProgram<'a, A>>>,
    /// One for each format that some input has, and which of them that is.
    rounders: Vec<SliceRounder>,
    rounder_of_input: Vec<usize>,
}

impl<A: Arithmetic + Send + Sync> Batches for Ready<'_, A> {
    fn batch(&self, recordings: usize) -> Box<dyn Batch + '_> {
        let lanes = if recordings >= SIDE_BY_SIDE_FROM { self.program.lanes() } else { 1 };
        let machine = |first: usize| (Machine::new(self.program, lanes), first..recordings.min(first + lanes));
        let machines = (0..recordings).step_by(lanes).map(machine).collect();
        let rounded = vec![Rounded { is_known: false, by_format: vec![Vec::new(); self.rounders.len()] }; recordings];
        Box::new(Machines { ready: self, machines, blocked: None, rounded })
    }
}

struct Machines<'a, 'r, A: Arithmetic> {
    ready: &'a Ready<'r, A>,
    blocked: Option<Blocked<'a, A>>,
    /// Each with the recordings in its lanes.
    machines: Vec<(Machine<'a, A>, Range<usize>)>,
    /// The samples of each recording in this block.
    rounded: Vec<Rounded>,
}

/// A whole block of samples, in each format of the inputs.
#[derive(Clone)]
struct Rounded {
    is_known: bool,
    by_format: Vec<Vec<f64>>,
}

impl<A: Arithmetic> Ready<'_, A> {
    fn round(&self, samples: &Numbers, rounded: &mut Rounded) {
        let round = |(rounder, doubles): (&SliceRounder, &mut Vec<f64>)| {
            doubles.resize(samples.len(), 0.0);
            rounder.round(samples.doubles(), doubles).is_some()
        };
        let may_round = samples.are_doubles() && self.program.engine != Engine::Reference;
        rounded.is_known = may_round && self.rounders.iter().zip(&mut rounded.by_format).all(round);
    }

    /// `machine` has one lane, and has taken a step.
    fn blocks(&self, machine: &Machine<'_, A>) -> Option<&BlockProgram<'_, A>> {
        let plan = self.plan.get_or_init(|| machine.plan_blocks(self.watched, self.reads_out));
        self.blocks.get_or_init(|| Some(BlockProgram::new(self.program, plan.as_ref()?))).as_ref()
    }

    /// The rounded samples of a block, from one column of a step on.
    fn column<'s>(&self, rounded: &'s Rounded, step: usize, column: usize) -> &'s [f64] {
        let input = self.program.samples.partition_point(|input| input.first_column <= column) - 1;
        &rounded.by_format[self.rounder_of_input[input]][step * self.program.tape.input.len + column..]
    }

    /// Adds a row to the output of each lane that `is_running`.
    #[inline]
    fn put_out(&self, machine: &mut Machine<'_, A>, outputs: &mut [Output], is_running: impl Fn(usize) -> bool) {
        let step = machine.steps(0);
        machine.take_faults(|lane, faults| {
            if let Some(output) = outputs.get_mut(lane).filter(|_| is_running(lane)) {
                let is_too_large = faults.contains(Flags::TOO_LARGE);
                if is_too_large { &mut output.too_large_at } else { &mut output.invalid_at }.get_or_insert(step);
            }
        });
        for (lane, output) in outputs.iter_mut().enumerate().filter(|lane| is_running(lane.0)) {
            for span in self.watched {
                append(machine, *span, lane, &mut output.rows);
            }
        }
    }
}

#[inline(always)]
fn append<A: Arithmetic>(machine: &Machine<'_, A>, span: Span, lane: usize, numbers: &mut Numbers) {
    if !A::Number::IS_DOUBLE {
        machine.read(span, lane).for_each(|number| numbers.push(number.to_value()));
    } else if machine.lanes() == 1 {
        numbers.extend(machine.registers[span.range()].iter().map(Number::approximate));
    } else {
        numbers.extend(machine.read(span, lane).map(Number::approximate));
    }
}

impl<A: Arithmetic + Send + Sync> Batch for Machines<'_, '_, A> {
    fn start(&mut self, outputs: &mut [Output]) -> Result<(), Interrupted> {
        for (machine, recordings) in &mut self.machines {
            if self.ready.reads_out {
                machine.readout()?;
            }
            self.ready.put_out(machine, &mut outputs[recordings.clone()], |_| true);
        }
        Ok(())
    }

    fn read(&mut self, samples: &[Numbers], outputs: &mut [Output]) -> Result<(), Interrupted> {
        let (ready, width) = (self.ready, self.ready.program.tape.input.len);
        samples.iter().zip(&mut self.rounded).for_each(|(samples, rounded)| ready.round(samples, rounded));
        for (machine, recordings) in &mut self.machines {
            let (samples, outputs) = (&samples[recordings.clone()], &mut outputs[recordings.clone()]);
            let (steps, mut step) = (samples.iter().map(Numbers::len).max().unwrap_or(0) / width, 0);
            let rounded = &self.rounded[recordings.start];
            let mut may_block = A::TAKES_BLOCKS && machine.lanes() == 1 && rounded.is_known;
            while step < steps {
                if may_block && machine.has_stepped() && steps - step >= BLOCKS_FROM && outputs[0].rows.are_doubles() {
                    may_block = false;
                    if let Some(blocks) = ready.blocks(machine) {
                        let left = steps - step;
                        let whole = if left % LANES < BLOCKS_FROM { left - left % LANES } else { left };
                        let samples = (whole, |column| ready.column(rounded, step, column));
                        let blocked = self.blocked.get_or_insert_with(|| Blocked::new(blocks));
                        step += blocked.read(machine, samples, &mut outputs[0].rows)?;
                        continue;
                    }
                }
                let first = step * width;
                step += 1;
                let is_running = |lane: usize| first < samples[lane].len();
                for lane in (0..samples.len()).filter(|lane| is_running(*lane)) {
                    match &self.rounded[recordings.start + lane] {
                        Rounded { is_known: true, by_format } => machine
                            .set_rounded_samples(lane, |input| &by_format[ready.rounder_of_input[input]][first..]),
                        _ => machine.set_samples(lane, |column| samples[lane].get(first + column)),
                    }
                }
                machine.step_by(ready.schedule.as_ref(), ready.reads_out)?;
                ready.put_out(machine, outputs, is_running);
            }
        }
        Ok(())
    }

    fn save(&self, states: &mut Numbers) {
        states.clear();
        for (machine, recordings) in &self.machines {
            (0..recordings.len()).for_each(|lane| append(machine, machine.tape().state, lane, states));
        }
    }

    fn restore(&mut self, step: u64, states: &Numbers) {
        let len = self.ready.program.tape.state.len;
        for (machine, recordings) in &mut self.machines {
            for (lane, recording) in recordings.clone().enumerate() {
                let state = (0..len).map(|at| A::Number::from_value(&states.get(recording * len + at))).collect_vec();
                machine.load(lane, &state, step);
            }
        }
    }
}
