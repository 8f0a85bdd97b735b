//! Shares out the error of a departure among the roundings before it.
//!
//! A rounding's share is its own error times its influence on the element that departs, which is found by running
//! the last steps backward, as a gradient is, and through each [flip](super::flip) too.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;

use itertools::Itertools;
use rug::Integer;
use rustc_hash::FxHashSet;

use super::departure::Departure;
use super::flip::{Flip, Leap};
use super::replay::{Replay, Step};
use super::source::{Home, Rounded, Sources};
use crate::advise::part::Part;
use crate::base::memory;
use crate::exec::{Abort, Arithmetic, Interrupted, Job, Machine, Number, Program};
use crate::judge::difference;
use crate::number::{Family, Op, Value};
use crate::search::Cause;
use crate::tape::{Action, Instruction, slope};

/// How many roundings are named at most, and the least share of any but the first.
const MOST_BLAMES: usize = 3;
const LEAST_SHARE: f64 = 0.1;
/// A flip is named if it brings about this share of the departure.
const FLIP_SHARE: f64 = 0.3;
/// A sum cancels if an operand is so many times its result.
const CANCELS: f64 = 100.0;

#[derive(Default)]
pub struct Blames {
    /// The roundings that did most to bring the departure about, the worst first.
    pub roundings: Vec<Blame>,
    /// The first that they have tipped.
    pub flip: Option<Flip>,
    /// The sum or difference in floats whose operands' last places matter the most, if it cancels.
    pub cancellation: Option<Cancellation>,
}

#[derive(Clone)]
pub struct Cancellation {
    pub expression: String,
    /// The larger operand, and the result.
    pub values: [f64; 2],
    /// What a last place of that operand does to the departure.
    harm: f64,
}

pub struct Blame {
    /// The instance that did the most harm, and its step, unless it is a constant's.
    pub rounded: Rounded,
    pub step: Option<Integer>,
    /// Of the harm done by all, that of every instance of this operation, or of every entry of this matrix.
    pub share: f64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Suspect {
    Site(usize),
    Constant(Home),
    Samples,
}

/// A suspect's harm in all, and its worst instance.
struct Account {
    harm: f64,
    worst: (f64, Rounded, Option<Integer>),
}

/// The registers of one step or one readout.
struct Frame {
    values: Vec<Value>,
    /// The same as doubles, and as they are from the reference's state and constants, with no rounding to speak of.
    own: Vec<f64>,
    shadow: Vec<f64>,
}

impl Frame {
    /// The slopes of the chord from the shadow to the run. A tangent would be flat where a gate has been shut.
    fn slopes(&self, op: Op, [a, b, result]: [usize; 3]) -> [f64; 2] {
        let (x, y) = (self.own[a], self.shadow[a]);
        if op.entry().operands == 1 && !op.jumps() && (x - y).abs() > 1e-7 * x.abs().max(y.abs()) {
            return [(slope::value(op, x, x) - slope::value(op, y, y)) / (x - y), 0.0];
        }
        let [p, q] = [&self.own, &self.shadow].map(|at| slope::slopes(op, at[a], at[b], at[result]));
        [0, 1].map(|operand| (p[operand] + q[operand]) / 2.0).map(|slope| if slope.is_finite() { slope } else { 0.0 })
    }
}

fn doubles(values: &[Value]) -> Vec<f64> {
    values.iter().map(Value::approximate).collect()
}

/// Blames the roundings in `steps`, the last of which is that of `departure`.
pub fn assign(replay: &Replay, departure: &Departure, steps: &[Step], cause: Cause) -> Result<Blames, Abort> {
    let precision = replay.search.pinned();
    let sources = Sources::new(&replay.search, &precision, &replay.reference)?;
    let weights: usize = sources.matrices.iter().map(|matrix| matrix.len()).sum();
    memory::require(2 * weights * size_of::<f64>(), || format!("sharing out the blame among {weights} weights"))?;
    let matrices = sources.matrices.iter().map(|matrix| matrix.values().map(|w| w.approximate()).collect()).collect();
    Ok(replay.run(
        &sources.tape,
        Attribution {
            sources: &sources,
            kernels: replay.search.parts().into_iter().filter(Part::is_in_kernel).map(|part| part.name).collect(),
            matrices,
            departure,
            steps,
            cause,
            accounts: BTreeMap::new(),
            flip: None,
            cancellation: None,
        },
    )?)
}

struct Attribution<'a> {
    sources: &'a Sources<'a>,
    /// The variables within integer kernels, whose jumps only piece a smooth function together.
    kernels: FxHashSet<String>,
    matrices: Vec<Vec<f64>>,
    departure: &'a Departure,
    steps: &'a [Step],
    cause: Cause,
    accounts: BTreeMap<Suspect, Account>,
    flip: Option<Flip>,
    cancellation: Option<Cancellation>,
}

impl Attribution<'_> {
    /// The frame of `step`, and that of the readout after it.
    fn frames<A: Arithmetic>(&self, machine: &mut Machine<'_, A>, step: &Step) -> Result<[Frame; 2], Interrupted> {
        let tape = &self.sources.tape;
        let (own_state, reference_state) = step.before.split_at(tape.state.len);
        let (equations, readout) = tape.instructions.split_at(tape.readout_from);
        step.take(machine)?;
        let after = (0..tape.registers).map(|register| machine.get(register, 0).to_value()).collect_vec();
        let mut during = after.clone();
        during[tape.state.range()].clone_from_slice(own_state);

        let mut shadow = doubles(&self.sources.registers);
        shadow[tape.state.range()].copy_from_slice(&doubles(reference_state));
        let input = if step.samples.is_empty() { &after[tape.input.range()] } else { &step.samples };
        shadow[tape.input.range()].copy_from_slice(&doubles(input));
        slope::run(equations, &self.matrices, &mut shadow);
        let mut shadow_after = shadow.clone();
        slope::store(&tape.stores, &mut shadow_after);
        slope::run(readout, &self.matrices, &mut shadow_after);
        Ok([(during, shadow), (after, shadow_after)].map(|(values, shadow)| Frame {
            own: doubles(&values),
            values,
            shadow,
        }))
    }

    /// Where an infinity or NaN first arose. No slope leads back through one.
    fn first_not_finite(&self, step: &Step, [during, after]: &[Frame; 2]) -> Option<Blame> {
        let tape = &self.sources.tape;
        if let Some((home, _)) = self.sources.constants().find(|constant| !constant.1.is_finite()) {
            return Some(Blame { rounded: self.sources.constant(home), step: None, share: 1.0 });
        }
        let mut samples =
            (0..step.samples.len()).filter_map(|at| self.sources.sample(at, &step.samples, &during.values));
        if let Some(rounded) = samples.find(|sample| !sample.result.is_finite()) {
            return Some(Blame { rounded, step: Some(step.number.clone()), share: 1.0 });
        }
        tape.instructions.iter().enumerate().find_map(|(site, instruction)| {
            let frame = if site < tape.readout_from { &during.values } else { &after.values };
            let element = frame[instruction.result.span.range()].iter().position(|value| !value.is_finite())?;
            let rounded = self.sources.operation(instruction, element, frame);
            Some(Blame { rounded, step: Some(step.number.clone()), share: 1.0 })
        })
    }

    fn charge(&mut self, suspect: Suspect, harm: f64, instance: impl FnOnce() -> (Rounded, Option<Integer>)) {
        if harm == 0.0 || !harm.is_finite() {
            return;
        }
        let worst = || {
            let (rounded, step) = instance();
            (harm, rounded, step)
        };
        match self.accounts.entry(suspect) {
            Entry::Vacant(place) => _ = place.insert(Account { harm, worst: worst() }),
            Entry::Occupied(account) => {
                let account = account.into_mut();
                account.harm += harm;
                if harm > account.worst.0 {
                    account.worst = worst();
                }
            }
        }
    }

    /// Passes `influence` back through some instructions, and charges each for its errors.
    fn go_back(&mut self, sites: std::ops::Range<usize>, frame: &Frame, step: &Step, influence: &mut Influence) {
        let sources = self.sources;
        let instructions: &[Instruction] = &sources.tape.instructions[sites.clone()];
        let frames = [&frame.own[..], &frame.shadow];
        for (site, instruction) in sites.zip(instructions).rev() {
            for (element, register) in instruction.result.span.range().enumerate() {
                let on_result = influence.registers[register];
                let Some(leap) = (on_result != 0.0).then(|| Leap::find(instruction, element, frames)).flatten() else {
                    continue;
                };
                leap.pass_on(on_result, frames, &mut influence.registers);
                if on_result * leap.size >= FLIP_SHARE * self.error() && !self.kernels.contains(&instruction.variable) {
                    self.flip = Some(leap.describe(instruction, element, frames, &step.number));
                }
            }
            let (alone, matrices) =
                (std::slice::from_ref(instruction), [&mut self.matrices[..], &mut influence.matrices]);
            slope::run_back(alone, matrices, &frame.own, &mut influence.registers, |op, at| frame.slopes(op, at));
            let error = sources.errors(instruction, &frame.values);
            for (element, register) in instruction.result.span.range().enumerate() {
                let influence = std::mem::take(&mut influence.registers[register]);
                if influence != 0.0 {
                    self.note_cancellation(instruction, element, frame, influence);
                    let instance =
                        || (sources.operation(instruction, element, &frame.values), Some(step.number.clone()));
                    self.charge(Suspect::Site(site), error(element) * influence, instance);
                }
            }
        }
    }

    fn note_cancellation(&mut self, instruction: &Instruction, element: usize, frame: &Frame, influence: f64) {
        // In fixed point a difference is as good as its operands, however large they are.
        let (Action::Map(Op::Add | Op::Sub, operands), Family::Float(float)) =
            (&instruction.action, instruction.format.family)
        else {
            return;
        };
        let larger = operands.iter().map(|operand| frame.shadow[operand.at(element)].abs()).fold(0.0, f64::max);
        let result = frame.shadow[instruction.result.span.start + element];
        let harm = influence.abs() * larger * 0.5f64.powi(float.precision as i32 - 1);
        let least = self.cancellation.as_ref().map_or(LEAST_SHARE * self.error(), |known| known.harm);
        if larger > CANCELS * result.abs() && harm > least {
            let expression = instruction.place.text().split_whitespace().join(" ");
            self.cancellation = Some(Cancellation { expression, values: [larger, result], harm });
        }
    }

    /// Charges the samples of a step for their rounding, once `influence` has been passed back to them.
    fn charge_samples(&mut self, frame: &Frame, step: &Step, influence: &mut Influence) {
        for (index, register) in self.sources.tape.input.range().enumerate().take(step.samples.len()) {
            let Some(rounded) = self.sources.sample(index, &step.samples, &frame.values) else { return };
            let harm = difference(&rounded.result, &rounded.truth) * std::mem::take(&mut influence.registers[register]);
            self.charge(Suspect::Samples, harm, || (rounded, Some(step.number.clone())));
        }
    }

    fn error(&self) -> f64 {
        difference(&self.departure.values[0], &self.departure.values[1]).abs()
    }

    fn verdict(self) -> Blames {
        let error = self.error();
        let harmful = self.accounts.into_values().filter(|account| account.harm > 0.0);
        let mut accounts = harmful.sorted_by(|a, b| b.harm.total_cmp(&a.harm)).collect_vec();
        let total: f64 = accounts.iter().map(|account| account.harm).sum();
        // The model's own equations may be wrong by far more than all its roundings.
        if self.cause == Cause::Model && total < LEAST_SHARE * error {
            accounts.clear();
        }
        if self.cause == Cause::Overflow && accounts.iter().any(|account| account.worst.1.overflows()) {
            accounts.retain(|account| account.worst.1.overflows());
        }
        let blame = |Account { harm, worst: (_, rounded, step) }| Blame { rounded, step, share: harm / total };
        let blames = accounts.into_iter().map(blame).take(MOST_BLAMES).enumerate();
        let roundings = blames.filter(|(rank, blame)| *rank == 0 || blame.share >= LEAST_SHARE).map(|blame| blame.1);
        Blames { roundings: roundings.collect(), flip: self.flip, cancellation: self.cancellation }
    }
}

/// How much the departure grows with each number of the tape. That of a constant adds up over the steps.
struct Influence {
    registers: Vec<f64>,
    matrices: Vec<Vec<f64>>,
}

impl Job for Attribution<'_> {
    type Output = Result<Blames, Interrupted>;

    fn run<A: Arithmetic + Send + Sync>(mut self, program: &Program<'_, A>) -> Self::Output {
        let (sources, Departure { element, values: [own, reference], .. }) = (self.sources, self.departure);
        let (tape, mut machine) = (&sources.tape, Machine::new(program, 1));
        let Some(last) = self.steps.last() else { return Ok(Blames::default()) };
        let frames = self.frames(&mut machine, last)?;
        // A quotient or a gate can make a number of an infinity.
        if !own.is_finite() || matches!(self.cause, Cause::Overflow | Cause::Nan | Cause::Weights) {
            let starts_finite = |step: &&Step| step.before[tape.state.range()].iter().all(Value::is_finite);
            let origin = self.steps.iter().rfind(starts_finite).unwrap_or(last);
            let blame = self.first_not_finite(origin, &self.frames(&mut machine, origin)?);
            if blame.is_some() || !own.is_finite() {
                return Ok(Blames { roundings: Vec::from_iter(blame), ..Blames::default() });
            }
        }
        // The states of the model's run have the same registers on both tapes.
        let is_state = element.variable.span.start < tape.state.len;
        let variable = if is_state { Some(&element.variable) } else { tape.runs[0].variable(&element.variable.name) };
        let Some(target) = variable.map(|variable| variable.span.start + element.index) else {
            return Ok(Blames::default());
        };

        let matrices = self.matrices.iter().map(|matrix| vec![0.0; matrix.len()]).collect();
        let mut influence = Influence { registers: vec![0.0; tape.registers], matrices };
        influence.registers[target] = difference(own, reference).signum();
        self.go_back(tape.readout_from..tape.instructions.len(), &frames[1], last, &mut influence);
        for step in self.steps.iter().rev() {
            for (new, old) in &tape.stores {
                for (new, old) in new.range().zip(old.range()) {
                    influence.registers[new] += std::mem::take(&mut influence.registers[old]);
                }
            }
            let [frame, _] = self.frames(&mut machine, step)?;
            self.go_back(0..tape.readout_from, &frame, step, &mut influence);
            self.charge_samples(&frame, step, &mut influence);
        }

        let from_start = self.steps[0].number == 1;
        for (home, error) in sources.constants() {
            let (suspect, influence) = match home {
                Home::Register(at) if at < tape.state.len && !from_start => continue,
                Home::Register(at) => (home, influence.registers[at]),
                Home::Matrix(matrix, at) => (Home::Matrix(matrix, 0), influence.matrices[matrix][at]),
            };
            self.charge(Suspect::Constant(suspect), error * influence, || (sources.constant(home), None));
        }
        Ok(self.verdict())
    }
}
