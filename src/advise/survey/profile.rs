//! How large the values of one part are, and how much the output moves with each: enough to foretell what a format costs.

use std::collections::BTreeMap;

use crate::number::double::power_of_two;
use crate::number::{Envelope, Format, Overflow, Rounding, Storage, Value};

/// Values beyond 2 to plus or minus this power count as if they were there.
const LAST_BINADE: i64 = 200;
/// What an overflow that neither saturates nor is seen to be harmless is taken to cost: far more than the output has.
const RUIN: f64 = 1e6;
/// The share of other signals on which a value is taken to need one more integer bit, two more, and so on.
/// In fixed point each costs a bit, so only the first few count. A float gains them all by one bit of exponent.
const LOUDER: [f64; 8] = [2e-2, 1e-4, 3e-5, 1e-5, 1e-5, 3e-6, 1e-6, 1e-6];
const LOUDER_IN_FIXED_POINT: usize = 2;

/// How far the values that were seen can be trusted to be all.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Range {
    Words,
    /// The next may be louder. Range is cheap where a float may be had, and then fixed point must offer as much.
    Signal {
        is_cheap: bool,
    },
    /// The few largest matter far more on some inputs than on others, so none may be cut off.
    Weights,
}

/// The roundings of the values in one binade.
#[derive(Clone, Copy, Default)]
struct Binade {
    count: f64,
    /// The sum of the squares of the output's slopes by them.
    weight: f64,
    /// The same, with each counted as often as it rounds on its way.
    roundings: f64,
}

#[derive(Clone)]
pub struct Profile {
    /// From the binade `first` up.
    binades: Vec<Binade>,
    first: i64,
    /// The largest magnitude of the whole input. Slopes may have been taken on less.
    pub peak: f64,
    /// A format that holds this rounds nothing.
    envelope: Envelope,
    /// Literals and lone weights, by their bits, each with its weight. Their errors are known, not foretold.
    constants: BTreeMap<u64, f64>,
}

impl Default for Profile {
    fn default() -> Self {
        Self { binades: Vec::new(), first: 0, peak: 0.0, envelope: Envelope::ZERO, constants: BTreeMap::new() }
    }
}

fn binade(value: f64) -> i64 {
    ((value.to_bits() >> 52 & 0x7ff) as i64 - 1023).clamp(-LAST_BINADE, LAST_BINADE)
}

fn power(exponent: i64) -> f64 {
    power_of_two(exponent.clamp(-500, 500) as _)
}

impl Profile {
    /// Takes a value that rounds so many `times`, and the output's slope by it.
    #[inline]
    pub fn add(&mut self, value: f64, slope: f64, times: f64) {
        let weight = slope * slope;
        if value == 0.0 || !value.is_finite() || !weight.is_finite() {
            return;
        }
        if self.envelope.bits <= 24 {
            self.envelope = self.envelope.union(Envelope::of_double(value));
        }
        self.peak = self.peak.max(value.abs());
        let binade = self.binade_mut(binade(value));
        binade.count += 1.0;
        binade.weight += weight;
        binade.roundings += weight * times;
    }

    pub fn add_constant(&mut self, value: f64, slope: f64) {
        if value.is_finite() && slope.is_finite() {
            *self.constants.entry(value.to_bits()).or_default() += slope * slope;
        }
    }

    #[inline]
    fn binade_mut(&mut self, binade: i64) -> &mut Binade {
        if self.binades.is_empty() {
            self.first = binade;
        }
        if binade < self.first {
            self.binades.splice(..0, std::iter::repeat_n(Binade::default(), (self.first - binade) as usize));
            self.first = binade;
        }
        let position = (binade - self.first) as usize;
        if position >= self.binades.len() {
            self.binades.resize(position + 1, Binade::default());
        }
        &mut self.binades[position]
    }

    /// About how much `storage` adds to the output's squared error.
    pub fn noise(&self, storage: Storage, range: Range) -> f64 {
        let format = storage.element();
        let Some(top) = format.top() else { return 0.0 };
        if let Storage::Scaled(scaled) = storage {
            if let (Some(step), Some([low, high])) = (scaled.step(), scaled.ends()) {
                let (shift, end) = (-binade(step.into()), f64::from(high.max(-low)));
                let overflow = if self.peak > end { self.overflow(&format, binade(end)) } else { 0.0 };
                return (self.rounding(&format, shift) * (f64::from(step) * power(shift)).powi(2) + overflow).min(RUIN);
            }
            return self.rounding(&format, top - binade(self.peak) - 1);
        }
        let error = |constant: f64| match format.for_constants().round(&Value::Double(constant), 0).0.approximate() {
            rounded if rounded.is_finite() => rounded - constant,
            _ => constant.abs() * RUIN,
        };
        let constants = self.constants.iter().map(|(bits, weight)| weight * error(f64::from_bits(*bits)).powi(2));
        let is_exact = self.envelope.bits <= 24 && self.envelope.within(&Envelope::of(&format));
        let rounding = if is_exact { 0.0 } else { self.rounding(&format, 0) };
        let overflow = match range {
            Range::Words => self.overflow(&format, top),
            Range::Signal { is_cheap } => {
                let louder =
                    LOUDER.iter().zip(1..).map(|(share, bits)| share * self.overflow(&format, top - bits).min(1.0));
                self.overflow(&format, top)
                    + louder.take(if is_cheap { LOUDER.len() } else { LOUDER_IN_FIXED_POINT }).sum::<f64>()
            }
            Range::Weights if self.peak > format.ends()[1] => RUIN,
            Range::Weights => 0.0,
        };
        (constants.sum::<f64>() + rounding + overflow).min(RUIN)
    }

    /// For values that are scaled by 2^`shift` first.
    fn rounding(&self, format: &Format, shift: i64) -> f64 {
        // An error is spread evenly over a last place, or over half of one to each side.
        let spread = match format.rounding {
            Rounding::Zero | Rounding::Up | Rounding::Down => 1.0 / 3.0,
            Rounding::Stochastic => 1.0 / 6.0,
            _ => 1.0 / 12.0,
        };
        let noise = |(of, binade): (&Binade, i64)| {
            let unit = format.unit(binade + shift).map_or(0.0, |unit| power(unit - shift));
            // A value far below the last place is lost, which is a smaller error.
            (of.roundings * unit * unit * spread).min(of.roundings * power(2 * binade + 1))
        };
        self.binades.iter().zip(self.first..).map(noise).sum()
    }

    /// For a range that ends at 2^`top`.
    fn overflow(&self, format: &Format, top: i64) -> f64 {
        let end = power(top);
        if self.peak < end || top > LAST_BINADE {
            return 0.0;
        }
        if !matches!(format.overflow, Overflow::Saturate | Overflow::Symmetric) {
            return RUIN;
        }
        let (within, beyond) = self.binades.split_at((top - self.first).clamp(0, self.binades.len() as i64) as usize);
        // The slope at a value can be far less than on its way to the end of the range, as that of a gate is.
        let at_end = within.iter().rfind(|of| of.count > 0.0).map_or(0.0, |of| of.weight / of.count);
        let noise = |(of, binade): (&Binade, i64)| {
            let excess = (1.5 * power(binade)).min(self.peak) - end;
            of.weight * excess * excess + of.count * at_end * excess.min(end / 4.0).powi(2)
        };
        let unseen = if beyond.is_empty() { at_end * (self.peak - end).powi(2) } else { 0.0 };
        beyond.iter().zip(self.first.max(top)..).map(noise).sum::<f64>() + unseen
    }
}

/// What rounds in the format of one part.
#[derive(Clone, Default)]
pub struct Roundings {
    /// Even under `+fused`.
    pub always: Profile,
    pub operations: Profile,
    /// The products and partial sums, which an accumulator takes over.
    pub sums: Profile,
}
