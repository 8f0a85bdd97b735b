//! Finds the step at which a run leaves its reference.

use std::collections::VecDeque;
use std::ops::ControlFlow;

use itertools::Itertools;
use rug::Integer;

use super::replay::{Element, Replay, Step, elements_of};
use super::stride::Strides;
use crate::exec::{Arithmetic, Job, Machine, Number, Program};
use crate::number::{Format, Value};
use crate::search::walk::{self, Comparison, Rule, difference};
use crate::search::{Cause, Criterion};

/// The most steps that are kept to be blamed, and the most operations in them.
const WINDOW: u64 = 256;
const WINDOW_OPERATIONS: u64 = 2_000_000;
/// A network that reads a signal is large, and its errors gather slowly. In doubles it can afford more.
const SIGNAL_OPERATIONS: u64 = 100_000_000;

/// What shows that the run has left the reference.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sign {
    /// The whole state stands still, and the reference's does not.
    Stalls,
    /// A state is further from the reference than half a step of that.
    Strays,
    /// `drift` or `exact` fails.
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
pub fn find(replay: &Replay, strides: &Strides, cause: Cause) -> Option<(Departure, Vec<Step>)> {
    let signs: &[Sign] = match (replay.search.criterion, cause) {
        (Criterion::Drift | Criterion::Exact, _) => &[Sign::Fails],
        // A counter may have strayed long before, and harmlessly, if it strays back on its way down.
        (_, Cause::Collapse) => &[Sign::Stalls, Sign::Strays, Sign::Ends],
        _ => &[Sign::Strays, Sign::Ends],
    };
    let rule = Rule::new(&replay.search, &replay.tape);
    let comparison = if let Rule::Close(comparison) = &rule { Some(comparison) } else { None };
    signs.iter().find_map(|&sign| replay.run(&replay.tape, Watch { replay, strides, comparison, sign }))
}

struct Watch<'a> {
    replay: &'a Replay,
    strides: &'a Strides,
    comparison: Option<&'a Comparison>,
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
    /// The element that shows the sign, now that `machine` has taken `step`.
    fn shows<A: Arithmetic>(&self, step: &Step, machine: &Machine<'_, A>, peaks: &mut [A::Number]) -> Option<Element> {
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
                let walk::Departure::At { pair, element: index, .. } = self.comparison?.judge(machine, 0, peaks)?
                else {
                    return None;
                };
                return Some(Element { variable: pair.variable.clone(), index });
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
        peaks: &[A::Number],
        mut good: Integer,
        mut bad: (Step, Element),
    ) -> (Step, Element) {
        while let Some(steps) = self.replay.reading(&((good.clone() + &bad.0.number) / 2), machine) {
            let between = steps.into_iter().filter(|step| good < step.number && step.number < bad.0.number);
            let (between, mut peaks) = (between.collect_vec(), peaks.to_vec());
            if between.is_empty() {
                break;
            }
            for step in between {
                step.take(machine);
                if let Some(element) = self.shows(&step, machine, &mut peaks) {
                    bad = (step, element);
                    break;
                }
                good = step.number;
            }
        }
        bad
    }
}

impl Job for Watch<'_> {
    type Output = Option<(Departure, Vec<Step>)>;

    fn run<A: Arithmetic + Sync>(self, program: &Program<'_, A>) -> Self::Output {
        let (replay, mut machine) = (self.replay, Machine::new(program, 1));
        let mut peaks = vec![A::Number::from_value(&Value::ZERO); self.comparison.map_or(0, Comparison::peaks)];
        machine.readout();
        if self.comparison.is_some_and(|comparison| comparison.judge(&machine, 0, &mut peaks).is_some()) {
            return None;
        }
        let is_quick =
            replay.input.word().is_none() && replay.search.precision.default_reference().format == Format::FP64;
        let operations = if is_quick { SIGNAL_OPERATIONS } else { WINDOW_OPERATIONS };
        let window = (operations / replay.tape.cost()).clamp(1, WINDOW) as usize;
        let (mut steps, mut found, mut earlier_peaks) = (VecDeque::new(), None, peaks.clone());
        _ = replay.visit(&mut machine, |step, _, machine| {
            earlier_peaks.clone_from(&peaks);
            found = self.shows(step, machine, &mut peaks);
            if steps.len() > window {
                steps.pop_front();
            }
            steps.push_back(step.clone());
            if found.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        });
        let mut last = steps.pop_back()?;
        let mut element = match found {
            Some(mut element) => {
                let good = steps.back().map_or(Integer::ZERO, |step| step.number.clone());
                (last, element) = self.bisect(&mut machine, &earlier_peaks, good, (last, element));
                element
            }
            None if self.sign == Sign::Ends => self.furthest(&machine)?,
            None => return None,
        };
        if self.sign == Sign::Stalls {
            // A stall is the work of one step, whatever came before.
            last = replay.rejoined(last);
            last.take(&mut machine);
            element = self.shows(&last, &machine, &mut [])?;
        }
        last.take(&mut machine);
        let values = replay.read(&machine, &element);
        let departure = Departure { sign: self.sign, step: last.number.clone(), element, values };

        if self.sign == Sign::Stalls || !replay.follows_reference() {
            steps.clear();
        } else if replay.leaps() {
            let numbers = (1..=window).rev().map(|back| last.number.clone() - back);
            let step = |number| replay.reading(&number, &mut machine)?.into_iter().find(|step| step.number == number);
            steps = numbers.filter_map(step).collect();
        }
        Some((departure, steps.into_iter().chain([last]).collect()))
    }
}
