//! The part of the default tolerance that forgets: it fails an error that lasts, once the signal is far below its peak.
//!
//! It works in doubles, since "lasting" and "present level" are rough ideas.

use super::limit::{Closeness, Limit};
use crate::number::{Family, Format};

/// An error has lasted once it has shown in three stretches of this many steps in a row.
const STRETCH: u32 = 72;
pub const LASTING: u32 = 3 * STRETCH;
/// So many last places are always forgiven a response that dies away.
const STUCK: f64 = 64.0;
/// A level dies away if each stretch is below this share of the one before.
const DYING: f64 = 0.999;
/// The steps of a fall are counted up to this, so that a run which repeats is seen to.
const LONGEST_FALL: u32 = 1 << 24;
/// A shadow in doubles sees nothing below this.
const UNSEEN: f64 = 1e-250;

/// The largest error that is put down to underflow, or to last bits that stick.
pub fn last_bits(format: &Format) -> f64 {
    let power = |exp: i64| 2f64.powi(exp.clamp(-1000, 1000) as i32);
    let bits = match format.family {
        Family::Float(float) if format.flush => STUCK * power(float.min_exp),
        Family::Float(float) => power(float.min_exp).max(STUCK * power(float.least_unit())),
        Family::Fixed(fixed) => STUCK * power(fixed.unit),
        Family::Exact | Family::Unrounded { .. } => 0.0,
    };
    bits.max(UNSEEN)
}

/// The reference's largest element, while it moves one way.
#[derive(Clone, Copy, Default, PartialEq)]
struct Swing {
    latest: f64,
    /// -1, 0 or 1, and for how many steps that has been so.
    direction: f64,
    steps: f64,
    /// The magnitude from which it set out.
    from: f64,
}

/// The largest of each in one stretch.
#[derive(Clone, Copy, Default, PartialEq)]
struct Stretch {
    level: f64,
    error: f64,
    doubt: f64,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Recent {
    swing: Swing,
    /// For how many steps the level has moved since it was last near the peak.
    fall: u32,
    /// The error that a response was allowed while it died away.
    forgiven: f64,
    /// Since an error was first too large for the level. The last is under way, and has had `age` steps.
    stretches: [Stretch; 3],
    age: u32,
}

impl Swing {
    /// The level of a signal that is now at `value`. On its way through zero, however slowly, that is still the magnitude
    /// from which it set out, since it keeps the pace that has brought it from there. A decay slackens, and a spike is over.
    #[inline(always)]
    fn level(&mut self, value: f64) -> f64 {
        let pace = value - self.latest;
        let direction = f64::from(i8::from(pace > 0.0) - i8::from(pace < 0.0));
        let goes_on = direction == self.direction && direction != 0.0;
        let (steps, from) = if goes_on { (self.steps + 1.0, self.from) } else { (1.0, self.latest.abs()) };
        *self = Self { latest: value, direction, steps, from };
        value.abs().max(from.min(value.abs() + pace.abs() * steps))
    }
}

impl Recent {
    /// Takes a step whose error is within the share of the `peak`. `top` is the reference's largest element.
    #[inline(always)]
    pub fn judge(&mut self, [top, error, doubt]: [f64; 3], peak: f64, limit: &Limit, last_bits: f64) -> Closeness {
        let level = self.swing.level(if top.is_finite() { top } else { 0.0 });
        let moves = u32::from(self.swing.direction != 0.0);
        self.fall = if 2.0 * level >= peak { 0 } else { (self.fall + moves).min(LONGEST_FALL) };
        let is_under_way = self.age > 0 || self.stretches[1].error + self.stretches[1].doubt > 0.0;
        if 2.0 * level >= peak || (!is_under_way && error + doubt <= limit.roughly(level)) {
            if is_under_way {
                self.acquit();
            }
            return Closeness::Within;
        }
        let now = &mut self.stretches[2];
        *now = Stretch { level: now.level.max(level), error: now.error.max(error), doubt: now.doubt.max(doubt) };
        self.age += 1;
        if self.age < STRETCH { Closeness::Within } else { self.end_stretch(peak, limit, last_bits) }
    }

    fn acquit(&mut self) {
        *self = Self { swing: self.swing, fall: self.fall, ..Self::default() };
    }

    /// The level from which a response has died away, if it has done so at its present rate. So its last bits, wherever
    /// in the model they stick, are judged by the response as a whole, and not by a spike that came before it.
    fn origin(&self, peak: f64) -> f64 {
        let [_, second, third] = self.stretches;
        let stretches = f64::from(self.fall) / f64::from(STRETCH) - 1.0;
        if third.level == 0.0 && second.level > UNSEEN.sqrt() {
            // It has been cut off, and has not died away.
            return 0.0;
        }
        peak.min(2.0 * third.level.max(UNSEEN) * (second.level / third.level).powf(stretches))
    }

    fn end_stretch(&mut self, peak: f64, limit: &Limit, last_bits: f64) -> Closeness {
        let stretches @ [first, second, third] = self.stretches;
        let is_seen = third.level > third.doubt.max(UNSEEN);
        if third.level < DYING * second.level && second.level < DYING * first.level {
            // Once the level is lost in its doubt, so is its rate.
            let earlier = if is_seen { 0.0 } else { self.forgiven };
            self.forgiven = limit.roughly(self.origin(peak)).max(earlier).max(last_bits);
        } else if is_seen || third.doubt > 1e-3 * third.error {
            self.forgiven = 0.0;
        }
        let has_died = third.level * STUCK <= last_bits;
        let level = first.level.max(second.level).max(third.level);
        let allowed = limit.roughly(level).max(self.forgiven).max(if has_died { last_bits } else { 0.0 });
        if stretches.iter().all(|stretch| stretch.error - stretch.doubt > allowed) {
            // A level that is lost in its doubt may be dying still.
            return if is_seen || third.doubt <= UNSEEN { Closeness::Beyond } else { Closeness::Unsure };
        }
        if stretches.iter().all(|stretch| stretch.error + stretch.doubt > allowed) {
            return Closeness::Unsure;
        }
        if third.error + third.doubt <= limit.roughly(third.level) {
            self.acquit();
        } else {
            (self.stretches, self.age) = ([second, third, Stretch::default()], 0);
        }
        Closeness::Within
    }
}
