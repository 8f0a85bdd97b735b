//! What each variable does over a whole signal, past any failure.

use std::ops::ControlFlow::Continue;

use itertools::{Itertools, chain, izip};

use super::growth::{Growth, History};
use super::replay::elements_of;
use super::stall::{Stall, Stillness};
use crate::base::error::Result;
use crate::exec::{self, Arithmetic, Driver, Input, Job, Machine, Number, Overflowed, Program, Reading, Settings};
use crate::judge::{Spread, difference};
use crate::search::{Budget, Search, Stop};
use crate::tape::{Instruction, Span, Tape, Variable};

pub struct Census {
    /// How many recordings the signal has.
    pub recordings: usize,
    /// The step up to which each was to be followed.
    pub last: u64,
    /// How many steps were taken in them all, and why if that is not all.
    pub steps: u64,
    pub stop: Option<Stop>,
    pub variables: Vec<Summary>,
    /// Those that meet their limit soonest come first.
    pub growths: Vec<Growth>,
    /// Of an element that does not overflow, the one that falls furthest behind.
    pub stall: Option<Stall>,
}

/// All elements of one variable, at all steps.
pub struct Summary {
    pub variable: Variable,
    /// The least and the greatest value that is not NaN, in the model's run and in the reference's.
    pub ranges: [[f64; 2]; 2],
    pub errors: Spread,
    /// How many results of the operations in its equations, or of its store, overflowed, and the step of the first.
    pub overflows: u64,
    pub first_overflow: Option<u64>,
}

impl Summary {
    fn new(variable: &Variable) -> Self {
        let (variable, ranges) = (variable.clone(), [[f64::NAN; 2]; 2]);
        Self { variable, ranges, errors: Spread::default(), overflows: 0, first_overflow: None }
    }

    #[inline]
    fn add<N: Number>(&mut self, numbers: [&N; 2]) {
        for ([low, high], value) in self.ranges.iter_mut().zip(numbers.map(N::approximate)) {
            (*low, *high) = (low.min(value), high.max(value));
        }
        self.errors.add(difference(&numbers[0].to_value(), &numbers[1].to_value()).abs());
    }

    fn overflow(&mut self, step: u64) {
        self.overflows += 1;
        self.first_overflow.get_or_insert(step);
    }
}

/// Each variable that the reference has too, and that twin. The samples come first and the readout last.
fn twins(tape: &Tape) -> impl Iterator<Item = (&Variable, &Variable)> {
    let (own, reference) = (&tape.runs[0], &tape.runs[1]);
    let twin = move |local: &Variable| reference.variable(&local.name).filter(|twin| twin.shape == local.shape);
    // A scaled input is listed once it has been scaled.
    let is_scaled = move |sample: &Variable| {
        own.locals.iter().any(|local| local.is_scaled && local.name == sample.name && twin(local).is_some())
    };
    chain!(
        own.samples.iter().zip(&reference.samples).filter(move |pair| !is_scaled(pair.0)),
        own.states.iter().zip(&reference.states),
        own.locals.iter().filter_map(move |local| Some((local, twin(local)?))),
        own.readout.iter().zip(&reference.readout),
    )
}

impl Census {
    /// Over each recording of `search`, up to step `last`. They share their params.
    pub(super) fn take(search: &Search, last: u64, budget: &Budget<'_>) -> Result<Self> {
        let tape = search.model.0.tape(&search.params, &[&search.precision, &search.reference()])?;
        let settings = Settings { seed: search.seed, deadline: budget.deadline.clone(), ..Settings::default() };
        exec::run(&tape, settings, Count { search, last, budget })
    }
}

struct Count<'a> {
    search: &'a Search,
    last: u64,
    budget: &'a Budget<'a>,
}

impl Job for Count<'_> {
    type Output = Result<Census>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Result<Census> {
        let Self { search, last, budget } = self;
        let (tape, width) = (program.tape, program.tape.state.len / 2);

        let (mut summaries, twins): (Vec<Summary>, Vec<Span>) =
            twins(tape).map(|(own, twin)| (Summary::new(own), twin.span)).unzip();
        // A state may share its name with the readout.
        let named = summaries.iter().enumerate().map(|(at, row)| (row.variable.name.clone(), at)).into_group_map();
        let owner = |(site, instruction): (usize, &Instruction)| {
            let named = named.get(&instruction.variable)?;
            if site < tape.readout_from { named.first() } else { named.last() }.copied()
        };
        let owners = tape.instructions.iter().enumerate().map(owner).collect_vec();
        let state = |machine: &Machine<'_, A>, at| [at, width + at].map(|at| machine.get(at, 0).approximate());
        let precision = &search.pinned();
        let (mut all_steps, mut stop, mut growths, mut stalls) = (0, None, Vec::new(), Vec::new());
        for (recording, samples) in search.recordings().zip(search.all_samples(last)) {
            let mut driver = Driver::watching_overflow(program).reading_out(true);
            let mut histories = (0..width).map(|at| History::new(state(&driver.machine, at))).collect_vec();
            let mut stillness = (0..width).map(|at| Stillness::new(state(&driver.machine, at))).collect_vec();
            let mut steps = 0;
            let end = driver.read(Input::Signal(samples), &mut |machine: &mut Machine<'_, A>, reading: Reading<'_>| {
                if let Reading::Nothing = reading {
                    machine.take_overflows().for_each(drop);
                    return Ok(Continue(()));
                }
                steps += 1;
                budget.report(steps);
                for Overflowed { site, element } in machine.take_overflows() {
                    let Some(site) = site else {
                        let register = tape.input.start + element;
                        summaries
                            .iter_mut()
                            .filter(|input| input.variable.span.range().contains(&register))
                            .for_each(|input| input.overflow(steps));
                        continue;
                    };
                    let Some(summary) = owners[site].map(|owner| &mut summaries[owner]) else { continue };
                    summary.overflow(steps);
                    let span = summary.variable.span;
                    if span.start < width && span.len == tape.instructions[site].result.span.len {
                        histories[span.start + element].first_overflow.get_or_insert(steps);
                    }
                }
                for (summary, twin) in summaries.iter_mut().zip(&twins) {
                    let pairs = machine.read(summary.variable.span, 0).zip(machine.read(*twin, 0));
                    pairs.for_each(|pair| summary.add(pair.into()));
                }
                histories.iter_mut().enumerate().for_each(|(at, history)| history.add(steps, state(machine, at)));
                stillness.iter_mut().enumerate().for_each(|(at, still)| still.add(steps, state(machine, at)));
                Ok(Continue(()))
            });
            let label = search.the_signal().label(recording).map(str::to_owned);
            let found = histories
                .iter()
                .zip(tape.runs[0].states.iter().flat_map(elements_of))
                .filter_map(|(history, element)| history.growth(element, precision));
            growths.extend(found.map(|growth| Growth { recording: label.clone(), ..growth }));
            let elements = izip!(&stillness, &histories, tape.runs[0].states.iter().flat_map(elements_of));
            let within_range = elements.filter(|(_, history, _)| history.first_overflow.is_none());
            stalls.extend(within_range.filter_map(|(still, _, element)| still.stall(element)));
            all_steps += steps;
            stop = end.err().map(Stop::of).transpose()?;
            if stop.is_some() {
                break;
            }
        }
        let end = |growth: &Growth| {
            growth.met.or(growth.estimate.map(|estimate| estimate.latest)).map_or(f64::INFINITY, |limit| limit.step)
        };
        growths.sort_by(|a, b| end(a).total_cmp(&end(b)));
        let growths = growths.into_iter().unique_by(|growth| growth.element.name()).collect();
        Ok(Census {
            recordings: search.recordings().len(),
            last,
            steps: all_steps,
            stop,
            variables: summaries,
            growths,
            stall: stalls.into_iter().max_by(|a, b| a.stretch.lag().total_cmp(&b.stretch.lag())),
        })
    }
}
