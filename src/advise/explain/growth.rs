//! The state elements that grow without bound on a signal, and where their formats stop them.

use super::replay::Element;
use crate::advise::trend::{Pace, Trend};
use crate::number::{Format, Precision, Rounding};

pub struct Growth {
    pub element: Element,
    /// The recording in which it meets its limit soonest, if there are several.
    pub recording: Option<String>,
    /// In the reference: how it grows, and the furthest that it gets.
    pub pace: Pace,
    pub reaches: f64,
    /// Where that pace would end in the element's format, unless its rounding leaves that open.
    pub estimate: Option<Estimate>,
    /// Where the model's run did end.
    pub met: Option<Limit>,
}

#[derive(Clone, Copy)]
pub struct Estimate {
    pub format: Format,
    /// Where the mean stride is rounded away, and where even the longest is. Noise can carry a sum between the two.
    pub soonest: Limit,
    pub latest: Limit,
}

#[derive(Clone, Copy)]
pub struct Limit {
    pub step: f64,
    /// The value at which it stalls. `None` if it overflows.
    pub stall: Option<f64>,
}

/// How far an element got in one direction, with the sign of that direction taken off.
struct Record {
    own: f64,
    /// The step at which the model's run set its record, and the reference's record then.
    set: (u64, f64),
    reference: f64,
    /// The reference's longest step.
    stride: f64,
}

/// What is kept of one element's run.
pub struct History {
    trend: Trend,
    start: f64,
    previous: f64,
    /// Downward, then upward.
    records: [Record; 2],
    pub first_overflow: Option<u64>,
}

const SIGNS: [f64; 2] = [-1.0, 1.0];

impl History {
    pub fn new([own, start]: [f64; 2]) -> Self {
        let record =
            |sign: f64| Record { own: sign * own, set: (0, sign * start), reference: sign * start, stride: 0.0 };
        Self { trend: Trend::new(start), start, previous: start, records: SIGNS.map(record), first_overflow: None }
    }

    #[inline]
    pub fn add(&mut self, step: u64, [own, reference]: [f64; 2]) {
        self.trend.add(step, reference);
        for (record, sign) in self.records.iter_mut().zip(SIGNS) {
            record.reference = record.reference.max(sign * reference);
            record.stride = record.stride.max(sign * (reference - self.previous));
            if sign * own > record.own {
                (record.own, record.set) = (sign * own, (step, record.reference));
            }
        }
        self.previous = reference;
    }

    pub fn growth(&self, element: Element, precision: &Precision) -> Option<Growth> {
        let (pace, (step, value)) = (self.trend.pace()?, self.trend.last());
        let side = usize::from(if let Pace::Steady(rate) = pace { rate > 0.0 } else { value > 0.0 });
        let (record, sign) = (&self.records[side], SIGNS[side]);
        let limit = |format: &Format, stride: f64| {
            let end = format.ends()[side];
            let (step, stall) = match pace {
                Pace::Geometric(factor) => (step + ((end / value).ln() / factor.ln()), None),
                Pace::Steady(rate) => {
                    let stall = stall(format, sign, stride, sign * self.start)?;
                    let stall = Some(sign * stall).filter(|_| stall < end.abs());
                    ((stall.unwrap_or(end) - self.start) / rate, stall)
                }
            };
            step.is_finite().then(|| Limit { step: step.floor().max(0.0) + 1.0, stall })
        };
        let mean = if let Pace::Steady(rate) = pace { rate.abs() } else { record.stride };
        let estimate =
            |format| Some(Estimate { format, soonest: limit(&format, mean)?, latest: limit(&format, record.stride)? });
        // A state passes through the format of its equation, and then that of the store.
        let formats = [element.variable.format, precision.format_of(&element.variable.name)];
        let estimate = match formats.map(estimate) {
            [Some(stored), Some(computed)] if computed.latest.step < stored.latest.step => Some(computed),
            [stored, _] => stored,
        };
        // The spacing of a scaled format depends on the other elements of the group.
        let estimate = estimate.filter(|_| !element.variable.is_scaled);

        // Between two strides of a coarse format, and in a lull of the signal, a run stands still without stalling.
        let spacing = formats.iter().map(|format| spacing(format, record.own)).fold(0.0, f64::max);
        let is_left = record.reference - record.set.1 > (2.0 * spacing).max((record.own - sign * self.start) / 10.0);
        let stalled = is_left.then_some(Limit { step: record.set.0 as f64 + 1.0, stall: Some(sign * record.own) });
        let met = self.first_overflow.map(|step| Limit { step: step as f64, stall: None }).or(stalled);
        Some(Growth { element, recording: None, pace, reaches: sign * record.reference, estimate, met })
    }
}

/// The distance from `value` to the next number of `format` outward.
fn spacing(format: &Format, value: f64) -> f64 {
    format.unit(value.abs().log2().floor().clamp(-1100.0, 1100.0) as i64).map_or(0.0, |unit| (unit as f64).exp2())
}

/// The least value from `start` on to which adding `stride` does nothing, all with `sign` taken off. It is infinite
/// if there is none, and `None` if the rounding pushes the sum on faster than the reference goes.
fn stall(format: &Format, sign: f64, stride: f64, start: f64) -> Option<f64> {
    let lost = match (format.rounding, sign > 0.0) {
        (Rounding::Stochastic, _) => return Some(f64::INFINITY),
        (Rounding::Up, true) | (Rounding::Down, false) => return None,
        (Rounding::Zero | Rounding::Up | Rounding::Down, _) => 1.0 - 1e-6,
        // The reference's own error must not break a tie.
        _ => 0.5 + 1e-6,
    };
    let powers = (-1074..1024).map(|exp| f64::from(exp).exp2()).filter(|power| *power > start);
    Some([start].into_iter().chain(powers).find(|&at| stride < lost * spacing(format, at)).unwrap_or(f64::INFINITY))
}
