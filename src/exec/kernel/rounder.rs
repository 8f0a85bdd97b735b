//! Branch-free ways to round a carrier to a format, from the cheapest to the most general.

use std::cmp::Ordering;

use super::Carrier;
use super::carrier::{add, mul};
use crate::number::double::{DoubleRounding, power_of_two};
use crate::number::{Envelope, Family, Format, Overflow, Rounding, Specials};

pub trait Round<T: Carrier>: Copy {
    fn round(self, x: T) -> T;

    /// The rounded product. With `ODD`, the carrier's own product could round wrongly.
    #[inline(always)]
    fn product<const ODD: bool>(self, a: T, b: T) -> T {
        self.round(mul::<T, ODD>(a, b))
    }

    /// The rounded sum of two numbers of the format.
    #[inline(always)]
    fn sum<const ODD: bool>(self, a: T, b: T) -> T {
        self.round(add::<T, ODD>(a, b, self.cancel_sign()))
    }

    /// -1 where `x - x` is -0; 1 or nothing where it is 0.
    fn cancel_sign(self) -> Option<T> {
        None
    }
}

#[derive(Clone, Copy)]
pub enum Rounder<T> {
    Keep(Keep),
    Single(Single),
    Encoding(Encoding),
    Float(NearestFloat<T>),
    Fixed(NearestFixed<T>),
    Truncate(Truncate<T>),
    General(General<T>),
}

/// Evaluates `$body` with `$round` bound to the rounder's own type, so that each gets its own loop.
macro_rules! with_rounder {
    ($rounder:expr, $round:ident => $body:expr) => {
        match $rounder {
            Rounder::Keep($round) => $body,
            Rounder::Single($round) => $body,
            Rounder::Encoding($round) => $body,
            Rounder::Float($round) => $body,
            Rounder::Fixed($round) => $body,
            Rounder::Truncate($round) => $body,
            Rounder::General($round) => $body,
        }
    };
}
pub(super) use with_rounder;

/// For the carrier's own format, and for results that need no rounding.
#[derive(Clone, Copy)]
pub struct Keep;

impl<T: Carrier> Round<T> for Keep {
    #[inline(always)]
    fn round(self, x: T) -> T {
        x
    }
}

/// To fp32, by the processor's own conversion.
#[derive(Clone, Copy)]
pub struct Single;

impl<T: Carrier> Round<T> for Single {
    #[inline(always)]
    fn round(self, x: T) -> T {
        T::narrow(f64::from(x.widen() as f32))
    }
}

/// To nearest even, for a float with the carrier's exponent range. Subnormals and overflow need no care.
#[derive(Clone, Copy)]
pub struct Encoding {
    dropped: u32,
}

impl<T: Carrier> Round<T> for Encoding {
    #[inline(always)]
    fn round(self, x: T) -> T {
        x.round_encoding(self.dropped)
    }
}

/// To nearest even, by adding and subtracting a number whose last place is the format's.
#[derive(Clone, Copy)]
pub struct NearestFloat<T> {
    binades: [T; 2],
    /// From a binade to that number. Its factor of 1.5 keeps sums of either sign in one binade.
    scale: T,
    largest: T,
    beyond: T,
}

impl<T: Carrier> Round<T> for NearestFloat<T> {
    #[inline(always)]
    fn round(self, x: T) -> T {
        let magic = x.binade().limit(self.binades[0], self.binades[1]) * self.scale;
        let rounded = (x + magic) - magic;
        (if rounded.abs() > self.largest { self.beyond } else { rounded }).copysign(x)
    }
}

/// To nearest even in saturating fixed point, where that number is a constant.
#[derive(Clone, Copy)]
pub struct NearestFixed<T> {
    range: [T; 2],
    magic: T,
}

impl<T: Carrier> Round<T> for NearestFixed<T> {
    #[inline(always)]
    fn round(self, x: T) -> T {
        (x.limit(self.range[0], self.range[1]) + self.magic) - self.magic
    }

    #[inline(always)]
    fn product<const ODD: bool>(self, a: T, b: T) -> T {
        // One rounding, of the exact product. A product too large for that saturates anyway.
        (a.mul_add(b, self.magic) - self.magic).limit(self.range[0], self.range[1])
    }

    #[inline(always)]
    fn sum<const ODD: bool>(self, a: T, b: T) -> T {
        (a + b).limit(self.range[0], self.range[1])
    }
}

/// Toward zero in a float: first to the grid of the subnormals, and then by clearing the low bits.
#[derive(Clone, Copy)]
pub struct Truncate<T> {
    /// The least subnormal, and its reciprocal.
    unit: [T; 2],
    dropped: u32,
    largest: T,
    infinity: T,
}

impl<T: Carrier> Truncate<T> {
    #[inline(always)]
    pub fn in_range(self, x: T) -> T {
        self.on_grid((x * self.unit[1]).trunc() * self.unit[0])
    }

    /// For a number in range that is a multiple of the least subnormal.
    #[inline(always)]
    pub fn on_grid(self, x: T) -> T {
        x.truncate_encoding(self.dropped)
    }
}

impl<T: Carrier> Round<T> for Truncate<T> {
    #[inline(always)]
    fn round(self, x: T) -> T {
        let finite = self.in_range(x.limit(-self.largest, self.largest));
        if x.abs() == T::narrow(f64::INFINITY) { self.infinity.copysign(x) } else { finite }
    }
}

/// Any mode but `sr`, and any kind of overflow. Arrays have an entry for each sign, plus first.
#[derive(Clone, Copy)]
pub struct General<T> {
    /// A magnitude that overflows, but is small enough to round.
    cap: T,
    /// From a binade to its unit; 0 in fixed point.
    to_unit: T,
    least_unit: T,
    ties_to_even: bool,
    /// The fraction of a unit above which a magnitude goes outward, and whether it does at that fraction.
    pivot: [T; 2],
    at_pivot: [bool; 2],
    flush_below: T,
    ends: [T; 2],
    beyond: [T; 2],
    infinity: [T; 2],
    /// Added to every result: 0 turns -0 into 0, and -0 changes nothing.
    zero: T,
    /// The width of the range and its reciprocal, if overflow wraps.
    wrap: Option<[T; 2]>,
    cancel_sign: T,
}

impl<T: Carrier> Round<T> for General<T> {
    #[inline(always)]
    fn round(self, x: T) -> T {
        let minus = x.is_minus();
        let side = |pair: [T; 2]| if minus { pair[1] } else { pair[0] };
        let size = if x.abs() > self.cap { self.cap } else { x.abs() };
        let unit = size.binade() * self.to_unit;
        let unit = if unit > self.least_unit { unit } else { self.least_unit };
        let magic = unit * T::narrow(power_of_two(T::ENVELOPE.bits as i32 - 1));
        let nearest = (size + magic) - magic;
        let below = if nearest > size { nearest - unit } else { nearest };
        let (fraction, pivot) = (size - below, side(self.pivot) * unit);
        let outward =
            (fraction > pivot) | ((fraction == pivot) & ((minus & self.at_pivot[1]) | (!minus & self.at_pivot[0])));
        let directed = if outward { below + unit } else { below };
        let size = if self.ties_to_even { nearest } else { directed };
        let rounded = (if size < self.flush_below { T::ZERO } else { size }).copysign(x);
        let fitted = match self.wrap {
            Some([width, per_width]) => rounded - ((rounded + self.ends[1]) * per_width).floor() * width,
            None if size > side(self.ends) => side(self.beyond),
            None => rounded,
        };
        (if x.abs() == T::narrow(f64::INFINITY) { side(self.infinity) } else { fitted }) + self.zero
    }

    #[inline(always)]
    fn cancel_sign(self) -> Option<T> {
        Some(self.cancel_sign)
    }
}

impl<T: Carrier> Rounder<T> {
    /// The cheapest rounder for true results within `results`, if the carrier has room for one.
    pub fn new(grid: &DoubleRounding, results: &Envelope) -> Option<Self> {
        let (format, carrier) = (&grid.format, T::ENVELOPE);
        let target = Envelope::of(format);
        let power = |exp: i64| T::narrow(power_of_two(exp as i32));
        let (spare, ends) = (carrier.bits - target.bits, grid.ends.map(T::narrow));
        let is_plain = *format == Format::of(format.family);
        match format.family {
            _ if !format.has_zero() => return None,
            _ if is_plain && format.family == T::FAMILY => return Some(Self::Keep(Keep)),
            _ if *format == Format::FP32 => return Some(Self::Single(Single)),
            Family::Unrounded { minus_zero: true } => return is_plain.then_some(Self::Keep(Keep)),
            Family::Unrounded { .. } | Family::Exact => {
                let range = [f64::NEG_INFINITY, f64::INFINITY].map(T::narrow);
                return Some(Self::Fixed(NearestFixed { range, magic: T::ZERO }));
            }
            Family::Float(float)
                if is_plain
                    && float.specials == Specials::Ieee
                    && spare > 0
                    && (target.top, target.unit - spare) == (carrier.top, carrier.unit) =>
            {
                return Some(Self::Encoding(Encoding { dropped: spare as u32 }));
            }
            _ => {}
        }

        // The other rounders add a number `carrier.bits` binades above the unit, which must be normal.
        let top = if format.overflow == Overflow::Wrap { target.top.max(results.top) + 1 } else { target.top };
        let has_room = match format.family {
            Family::Fixed(_) => top - target.unit + 2 <= carrier.bits,
            _ => spare >= 2,
        };
        if !has_room || top + carrier.bits + 2 > carrier.top || target.unit < carrier.unit + carrier.bits + 1 {
            return None;
        }
        let beyond = grid.beyond.unwrap_or_default().map(T::narrow);
        let is_nearest = format.rounding == Rounding::NearestEven;
        Some(match format.family {
            Family::Float(float) if is_nearest && !format.flush && format.has_minus_zero() => {
                let (binades, scale) = ([power(float.min_exp), power(top)], T::narrow(1.5) * power(spare));
                Self::Float(NearestFloat { binades, scale, largest: ends[0], beyond: beyond[0] })
            }
            Family::Float(_)
                if format.rounding == Rounding::Zero
                    && !format.flush
                    && format.has_minus_zero()
                    && top - target.unit < carrier.top =>
            {
                let (unit, infinity) = ([power(target.unit), power(-target.unit)], T::narrow(grid.specials[0]?.0));
                Self::Truncate(Truncate { unit, dropped: spare as u32, largest: ends[0], infinity })
            }
            Family::Fixed(_) if is_nearest && matches!(format.overflow, Overflow::Saturate | Overflow::Symmetric) => {
                let magic = T::narrow(1.5) * power(target.unit + carrier.bits - 1);
                Self::Fixed(NearestFixed { range: [T::ZERO - ends[1], ends[0]], magic })
            }
            family => {
                let goes = |minus: bool, fraction: Ordering| format.rounding.goes_outward(minus, false, fraction);
                let pivot = |minus: bool| match (goes(minus, Ordering::Less), goes(minus, Ordering::Greater)) {
                    (true, _) => 0.0,
                    (_, true) => 0.5,
                    _ => 1.0,
                };
                let width = power(target.unit + i64::from(format.width()?).min(carrier.bits));
                Self::General(General {
                    cap: power(top + 1),
                    to_unit: if matches!(family, Family::Float(_)) { power(1 - target.bits) } else { T::ZERO },
                    least_unit: power(target.unit),
                    ties_to_even: is_nearest,
                    pivot: [false, true].map(pivot).map(T::narrow),
                    at_pivot: [false, true].map(|minus| pivot(minus) == 0.5 && goes(minus, Ordering::Equal)),
                    flush_below: T::narrow(grid.flush_below),
                    ends,
                    beyond,
                    infinity: [T::narrow(grid.specials[0]?.0), T::narrow(grid.specials[1]?.0)],
                    zero: T::narrow(grid.minus_zero),
                    wrap: (format.overflow == Overflow::Wrap).then(|| [width, T::narrow(1.0) / width]),
                    cancel_sign: T::narrow(if format.rounding == Rounding::Down { -1.0 } else { 1.0 }),
                })
            }
        })
    }
}
