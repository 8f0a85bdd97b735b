//! Finds the step at which a run leaves its reference.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use itertools::Itertools;
use rug::Integer;

use super::replay::{Element, Replay, Step, elements_of};
use super::stride::Strides;
use crate::exec::{Abort, Arithmetic, Driver, Interrupted, Job, Machine, Number, Program};
use crate::judge::{Criterion, difference};
use crate::number::{Format, Value};
use crate::search::Cause;

/// The most steps that are kept to be blamed, and the most operations in them.
const WINDOW: u64 = 256;
const WINDOW_OPERATIONS: u64 = 2_000_000;
/// The most numbers in the states of those steps.
const WINDOW_NUMBERS: u64 = 1 << 20;
/// A network that reads a signal is large, and its errors gather slowly. In doubles it can afford more.
const SIGNAL_OPERATIONS: u64 = 100_000_000;

/// What shows that the run has left the reference.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    /// The whole state stands still, and the reference's does not.
    Stalls,
    /// A state is further from the reference than half a step of that.
    Strays,
    /// A criterion that judges each step fails.
    Fails,
    /// None of those: the word ends with its readout a little off.
    Ends,
}

pub struct Departure {
    pub sign: Sign,
    pub step: Integer,
    pub element: Element,
    /// In the model's run and in the reference's, which for a stall starts the step from the model's state.
    pub values: [Value; 2],
}

/// The departure, and the steps that lead up to it.
pub fn find(replay: &Replay, strides: &Strides, cause: Cause) -> Result<Option<(Departure, Vec<Step>)>, Abort> {
    let signs: &[Sign] = match cause {
        _ if replay.leaving.is_some() || replay.search.criterion.judges_steps() => &[Sign::Fails],
        // A counter may have strayed long before, and harmlessly, if it strays back on its way down.
        Cause::Collapse => &[Sign::Stalls, Sign::Strays, Sign::Ends],
        _ => &[Sign::Strays, Sign::Ends],
    };
    signs.iter().find_map(|&sign| replay.run(&replay.tape, Watch { replay, strides, sign }).transpose()).transpose()
}

struct Watch<'a> {
    replay: &'a Replay,
    strides: &'a Strides,
    sign: Sign,
}

/// The position of the largest size above `floor`, where NaN is the largest of all.
fn largest(sizes: impl Iterator<Item = f64>, floor: f64) -> Option<usize> {
    let sizes = sizes.map(|size| if size.is_nan() { f64::INFINITY } else { size.abs() }).enumerate();
    sizes
        .filter(|size| size.1 > floor)
        .reduce(|best, next| if next.1 > best.1 { next } else { best })
        .map(|best| best.0)
}

impl Watch<'_> {
    /// How many steps before the departure are kept.
    fn window(&self) -> usize {
        let Replay { input, search, tape, .. } = self.replay;
        let is_quick = input.word().is_none() && search.pinned().default_reference().format == Format::FP64;
        let operations = if is_quick { SIGNAL_OPERATIONS } else { WINDOW_OPERATIONS };
        (operations / tape.cost()).min(WINDOW_NUMBERS / tape.state.len as u64).clamp(1, WINDOW) as usize
    }

    /// The element that shows the sign, now that `machine` has taken `step`.
    fn shows<A: Arithmetic>(&self, step: &Step, machine: &Machine<'_, A>) -> Option<Element> {
        let (width, after) = (self.replay.width(), |register| machine.get(register, 0).to_value());
        let index = match self.sign {
            Sign::Stalls if (0..width).all(|index| after(index) == step.before[index]) => {
                largest((width..2 * width).map(|index| difference(&after(index), &step.before[index])), 0.0)
            }
            Sign::Strays => {
                let error = |index| difference(&after(index), &after(width + index));
                largest((0..width).map(|index| error(index) / self.strides.scales[index].max(f64::MIN_POSITIVE)), 0.5)
            }
            Sign::Fails => {
                // The start state is no step.
                let leaving =
                    self.replay.leaving.as_ref().filter(|leaving| leaving.step > 0 && step.number >= leaving.step)?;
                let Some((name, index)) = &leaving.element else { return self.furthest(machine) };
                return Some(Element { variable: self.replay.tape.runs[0].variable(name)?.clone(), index: *index });
            }
            Sign::Stalls | Sign::Ends => None,
        };
        self.replay.elements().nth(index?)
    }

    /// The element of the readout, or else of the states, that is furthest from the reference.
    fn furthest<A: Arithmetic>(&self, machine: &Machine<'_, A>) -> Option<Element> {
        let readout =
            self.replay.tape.runs[0].readout.iter().filter(|_| self.replay.search.criterion != Criterion::Collapse);
        let candidates: [Vec<Element>; 2] = [readout.flat_map(elements_of).collect(), self.replay.elements().collect()];
        candidates.into_iter().find_map(|elements| {
            let errors = elements.iter().map(|element| self.replay.read(machine, element));
            largest(errors.map(|[own, reference]| difference(&own, &reference)), 0.0).map(|at| elements[at].clone())
        })
    }

    /// Along a leap, the first step after `good` that shows the sign, as `bad` does.
    fn bisect<A: Arithmetic>(
        &self,
        machine: &mut Machine<'_, A>,
        mut good: Integer,
        mut bad: (Step, Element),
    ) -> Result<(Step, Element), Interrupted> {
        loop {
            let steps = self.replay.reading(&((good.clone() + &bad.0.number) / 2), machine)?;
            let between = steps.into_iter().filter(|step| good < step.number && step.number < bad.0.number);
            let between = between.collect_vec();
            if between.is_empty() {
                return Ok(bad);
            }
            for step in between {
                step.take(machine)?;
                if let Some(element) = self.shows(&step, machine) {
                    bad = (step, element);
                    break;
                }
                good = step.number;
            }
        }
    }
}

impl Job for Watch<'_> {
    type Output = Result<Option<(Departure, Vec<Step>)>, Abort>;

    fn run<A: Arithmetic + Send + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let replay = self.replay;
        let mut driver = Driver::new(program).reading_out(true);
        let window = self.window();
        let mut steps = VecDeque::new();
        let mut found = None;
        _ = replay.visit(&mut driver, |step, _, machine| {
            found = self.shows(step, machine);
            if steps.len() > window {
                steps.pop_front();
            }
            steps.push_back(step.clone());
            Ok(if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;

        let machine = &mut driver.machine;
        let Some(mut last) = steps.pop_back() else { return Ok(None) };
        if let Some(element) = found {
            let good = steps.back().map_or(Integer::ZERO, |step| step.number.clone());
            let (step, element) = self.bisect(machine, good, (last, element))?;
            last = step;
            found = Some(element);
        } else if self.sign == Sign::Ends {
            found = self.furthest(machine);
        }
        if self.sign == Sign::Stalls && found.is_some() {
            // A stall is the work of one step, whatever came before.
            last = replay.rejoined(last);
            last.take(machine)?;
            found = self.shows(&last, machine);
        }
        let Some(element) = found else { return Ok(None) };
        last.take(machine)?;
        let values = replay.read(machine, &element);
        let departure = Departure { sign: self.sign, step: last.number.clone(), element, values };

        if self.sign == Sign::Stalls || !replay.follows_reference() {
            steps.clear();
        } else if replay.leaps() {
            steps.clear();
            for number in (1..=window).rev().map(|back| last.number.clone() - back) {
                steps.extend(replay.reading(&number, machine)?.into_iter().find(|step| step.number == number));
            }
        }
        Ok(Some((departure, steps.into_iter().chain([last]).collect())))
    }
}
