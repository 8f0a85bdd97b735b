//! Decides exactly whether a softmax probability is above a threshold.

use rug::float::Round;
use rug::ops::{AddAssignRound, MulAssignRound};
use rug::{Float, Rational};

use super::{Family, Format, MAX_EXACT_BITS, Op, Rounding, Value, format, reference};

/// A threshold in [0, 1) on the softmax of a fixed number of logits.
///
/// Probability `i` is above it when the sum of `exp(y[j] - y[i])` over the other `j` is below `room`.
#[derive(Clone, Debug)]
pub struct Softmax {
    /// `1 / threshold - 1`; `None` for a threshold of 0, which every probability is above.
    room: Option<Rational>,
    /// The sum is surely below `room` when no other logit leads by this much.
    safe_lead: f64,
    log_room: f64,
}

/// Far more than the error of the `f64` estimates, for logits up to [`ESTIMATED`].
const MARGIN: f64 = 1e-6;
const ESTIMATED: f64 = 1e8;

impl Softmax {
    pub fn new(threshold: &Rational, logits: usize) -> Self {
        let room = (!threshold.is_zero()).then(|| threshold.clone().recip() - 1u32);
        let log_room = room.as_ref().map_or(f64::INFINITY, |room| Float::with_val(64, room).ln().to_f64());
        Self { room, safe_lead: log_room - (logits as f64 - 1.0).ln() - MARGIN, log_room }
    }

    /// Two leads over the chosen logit: it passes if no other has more than the first, and fails if one has the second.
    pub fn sure_leads(&self) -> [f64; 2] {
        [self.safe_lead, self.log_room + MARGIN]
    }

    /// The verdict from approximate logits, where it is clear.
    #[inline]
    pub fn estimate(&self, logits: impl Iterator<Item = f64> + Clone, index: usize, chosen: f64) -> Option<bool> {
        let is_modest = |logit: f64| logit.abs() < ESTIMATED;
        if !is_modest(chosen) || !logits.clone().all(|logit| is_modest(logit) || logit == f64::NEG_INFINITY) {
            return None;
        }
        let leads = logits.enumerate().filter(|other| other.0 != index).map(|other| other.1 - chosen);
        if leads.clone().all(|lead| lead < self.safe_lead) {
            return Some(true);
        }
        let share: f64 = leads.map(|lead| (lead - self.log_room).exp()).sum();
        ((share - 1.0).abs() > MARGIN).then_some(share < 1.0)
    }

    /// The exact verdict, or `None` if it takes more bits than an exact value may have.
    pub fn decide(&self, logits: &[Value], index: usize) -> Option<bool> {
        // As in PyTorch, -inf has probability 0, and +inf or NaN makes every probability NaN.
        let is_masked = |logit: &Value| logit.kind() == f64::NEG_INFINITY;
        if is_masked(&logits[index]) || !logits.iter().all(|logit| logit.is_finite() || is_masked(logit)) {
            return Some(false);
        }
        let Some(room) = &self.room else {
            return Some(true);
        };
        let others: Vec<&Value> = logits.iter().filter(|&logit| *logit != logits[index] && !is_masked(logit)).collect();
        let ties = logits.iter().filter(|&logit| *logit == logits[index]).count() - 1;
        let room = Rational::from(room - ties);
        if others.is_empty() || room <= 0 {
            return Some(room > 0);
        }
        // A sum of exponentials of nonzero rationals is irrational, so it never equals `room`.
        let mut precision = 64;
        while i64::from(precision) <= MAX_EXACT_BITS / 4 {
            if excess(&others, &logits[index], &room, precision, Round::Up) <= 0 {
                return Some(true);
            }
            if excess(&others, &logits[index], &room, precision, Round::Down) >= 0 {
                return Some(false);
            }
            precision *= 2;
        }
        None
    }
}

/// A bound of the sum of `exp(other - chosen)`, less `room`.
fn excess(others: &[&Value], chosen: &Value, room: &Rational, precision: u32, round: Round) -> Float {
    let rounding = if round == Round::Up { Rounding::Up } else { Rounding::Down };
    let format = Format { rounding, ..Format::of(Family::Float(format::Float::mpfr(precision))) };
    let (mut total, mut room) = (Float::new(precision), room.clone());
    for other in others {
        let lead = reference::apply(Op::Sub, [other, chosen, chosen], &format, 0).0;
        let mut term = lead.real().map_or(Float::with_val(2, lead.kind()), |lead| lead.to_float(precision, round));
        // Taking the 1 out of a term near 1 settles nearly equal logits without a long loop.
        if *term.as_abs() < 1 {
            term.exp_m1_round(round);
            room -= 1;
        } else {
            term.exp_round(round);
        }
        total.add_assign_round(term, round);
    }
    let (above, below) = room.into_numer_denom();
    total.mul_assign_round(below, round);
    total.add_assign_round(-above, round);
    total
}
