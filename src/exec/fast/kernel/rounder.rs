//! Branch-free ways to round a carrier to a format, from the cheapest to the most general.

use std::cmp::Ordering;

use super::Carrier;
use super::carrier::{add, mul};
use crate::number::double::{DoubleRounding, power_of_two};
use crate::number::{Envelope, Family, Format, Overflow, Rounding, Specials};

pub trait Round<T: Carrier>: Copy + Send + Sync + 'static {
    fn round(self, x: T) -> T;

    /// The same, where a result below `least_normal` becomes a zero.
    #[inline(always)]
    fn round_flushed(self, x: T, least_normal: T) -> T {
        let rounded = self.round(x);
        if rounded.abs() < least_normal { T::ZERO.copysign(x) } else { rounded }
    }

    /// The rounded product. With `ODD`, the carrier's own product could round wrongly.
    #[inline(always)]
    fn product<const ODD: bool>(self, a: T, b: T) -> T {
        self.round(mul::<T, ODD>(a, b))
    }

    /// The same as far as [`Self::sum`] can tell.
    #[inline(always)]
    fn term<const ODD: bool>(self, a: T, b: T) -> T {
        self.product::<ODD>(a, b)
    }

    /// The rounded sum of a number of the format and a [`Self::term`].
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
    Exact(Exact),
    OwnFlushed(Flushed<Keep, T>),
    EncodingFlushed(Flushed<Encoding, T>),
    FloatFlushed(Flushed<NearestFloat<T>, T>),
    Saturating(AnyFixed<T, false>),
    Mirrored(Mirrored<T>),
    Wrapping(AnyFixed<T, true>),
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
            Rounder::Exact($round) => $body,
            Rounder::OwnFlushed($round) => $body,
            Rounder::EncodingFlushed($round) => $body,
            Rounder::FloatFlushed($round) => $body,
            Rounder::Saturating($round) => $body,
            Rounder::Mirrored($round) => $body,
            Rounder::Wrapping($round) => $body,
            Rounder::Truncate($round) => $body,
            Rounder::General($round) => $body,
        }
    };
}
pub(super) use with_rounder;

/// For the carrier's own format, and for a format that rounds nothing.
#[derive(Clone, Copy)]
pub struct Keep;

impl<T: Carrier> Round<T> for Keep {
    #[inline(always)]
    fn round(self, x: T) -> T {
        x
    }
}

/// For results that need no rounding, in a format without -0.
#[derive(Clone, Copy)]
pub struct Exact;

impl<T: Carrier> Round<T> for Exact {
    #[inline(always)]
    fn round(self, x: T) -> T {
        x + T::ZERO
    }

    /// Added to a total that is not -0, the sign of a zero makes no difference.
    #[inline(always)]
    fn term<const ODD: bool>(self, a: T, b: T) -> T {
        a * b
    }

    #[inline(always)]
    fn sum<const ODD: bool>(self, a: T, b: T) -> T {
        a + b
    }
}

/// Rounds among the subnormals, and then makes them zeros.
#[derive(Clone, Copy)]
pub struct Flushed<R, T> {
    rounder: R,
    least_normal: T,
}

impl<T: Carrier, R: Round<T>> Round<T> for Flushed<R, T> {
    #[inline(always)]
    fn round(self, x: T) -> T {
        self.rounder.round_flushed(x, self.least_normal)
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
    pub least_normal: T,
    /// From a binade to that number. Its factor of 1.5 keeps sums of either sign in one binade.
    pub scale: T,
    /// The largest magnitude that does not round past the range.
    pub limit: T,
    beyond: T,
}

impl<T: Carrier> Round<T> for NearestFloat<T> {
    #[inline(always)]
    fn round(self, x: T) -> T {
        let magic = x.binade_from(self.least_normal) * self.scale;
        let rounded = (x + magic) - magic;
        (if x.abs() > self.limit { self.beyond } else { rounded }).copysign(x)
    }

    /// One rounding, of the exact product. If the carrier's product is in the binade above, both round to its start.
    #[inline(always)]
    fn product<const ODD: bool>(self, a: T, b: T) -> T {
        if !ODD {
            return self.round(a * b);
        }
        let magic = (a * b).binade_from(self.least_normal) * self.scale;
        let rounded = a.mul_add(b, magic) - magic;
        let overflows = (rounded.abs() > self.limit) | ((a * b).abs() > self.limit + self.limit);
        (if overflows { self.beyond } else { rounded }).copysign(a * b)
    }

    /// On the magnitude, so that the sign is taken off and put back only once.
    #[inline(always)]
    fn round_flushed(self, x: T, least_normal: T) -> T {
        let magic = x.binade_from(least_normal) * self.scale;
        let rounded = (x.abs() + magic) - magic;
        let kept = if rounded < least_normal { T::ZERO } else { rounded };
        (if x.abs() > self.limit { self.beyond } else { kept }).copysign(x)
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

/// For a mode other than `sr`, and a sign: the least and the most units that rounding a magnitude to nearest even may
/// leave, if that is the neighbour which the mode chooses.
fn residues<T: Carrier>(rounding: Rounding, minus: bool) -> [f64; 2] {
    let below_half = 0.5 * (1.0 - power_of_two(-T::ENVELOPE.bits as i32));
    match [Ordering::Less, Ordering::Equal, Ordering::Greater].map(|side| rounding.goes_outward(minus, false, side)) {
        _ if rounding == Rounding::NearestEven => [-1.0, 1.0],
        [true, ..] => [-1.0, 0.0],
        [_, true, _] => [-1.0, below_half],
        [_, _, true] => [-below_half, 1.0],
        _ => [0.0, 1.0],
    }
}

/// Fixed point in a mode that does not look at the sign: to nearest even, and then a unit down or up.
#[derive(Clone, Copy)]
pub struct AnyFixed<T, const WRAPS: bool> {
    range: [T; 2],
    magic: T,
    unit: T,
    /// What is left of a number must lie between these, or the nearest is the wrong neighbour.
    residues: [T; 2],
    /// Whether only the sign of what is left matters.
    is_directed: bool,
    /// The width of the range, and its reciprocal.
    width: [T; 2],
}

impl<T: Carrier, const WRAPS: bool> AnyFixed<T, WRAPS> {
    /// `None` for a mode that looks at the sign.
    fn new(format: &Format, range: [T; 2], magic: T) -> Option<Self> {
        let Family::Fixed(fixed) = format.family else { return None };
        let unit = power_of_two(fixed.unit as i32);
        let [plus, minus] = [false, true].map(|minus| residues::<T>(format.rounding, minus));
        let residues = (plus == [-minus[1], -minus[0]]).then(|| plus.map(|residue| residue * unit))?;
        let is_directed = matches!(format.rounding, Rounding::Down | Rounding::Up);
        let width = unit * power_of_two(fixed.width as i32);
        let (residues, width) = (residues.map(T::narrow), [width, 1.0 / width].map(T::narrow));
        Some(Self { range, magic, unit: T::narrow(unit), residues, is_directed, width })
    }

    #[inline(always)]
    fn snap(self, x: T) -> T {
        let nearest = (x + self.magic) - self.magic;
        self.corrected(nearest, x - nearest)
    }

    #[inline(always)]
    fn corrected(self, nearest: T, residue: T) -> T {
        let rounded = if residue < self.residues[0] { nearest - self.unit } else { nearest };
        if residue > self.residues[1] { nearest + self.unit } else { rounded }
    }

    #[inline(always)]
    fn fit(self, x: T) -> T {
        match WRAPS {
            true => x - ((x - self.range[0]) * self.width[1]).floor() * self.width[0],
            false => x.limit(self.range[0], self.range[1]),
        }
    }
}

impl<T: Carrier, const WRAPS: bool> Round<T> for AnyFixed<T, WRAPS> {
    #[inline(always)]
    fn round(self, x: T) -> T {
        // Both ends are on the grid, so saturating before the rounding is the same as after it.
        if WRAPS { self.fit(self.snap(x)) } else { self.snap(self.fit(x)) }
    }

    /// The sum wraps, so the term need not. The carrier has room for both.
    #[inline(always)]
    fn term<const ODD: bool>(self, a: T, b: T) -> T {
        if !WRAPS {
            return self.product::<ODD>(a, b);
        }
        if !ODD || !self.is_directed {
            return self.snap(mul::<T, ODD>(a, b));
        }
        let nearest = a.mul_add(b, self.magic) - self.magic;
        self.corrected(nearest, a.mul_add(b, -nearest))
    }

    #[inline(always)]
    fn sum<const ODD: bool>(self, a: T, b: T) -> T {
        self.fit(a + b)
    }
}

/// Saturating fixed point in a mode that treats both signs alike, as toward zero does: a magnitude is rounded.
#[derive(Clone, Copy)]
pub struct Mirrored<T>(AnyFixed<T, false>);

impl<T: Carrier> Round<T> for Mirrored<T> {
    #[inline(always)]
    fn round(self, x: T) -> T {
        self.0.snap(self.0.fit(x).abs()).copysign(x) + T::ZERO
    }

    #[inline(always)]
    fn sum<const ODD: bool>(self, a: T, b: T) -> T {
        self.0.fit(a + b)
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
    /// In units: what the nearest leaves of a magnitude must lie between these, or it is the wrong neighbour.
    least_residue: [T; 2],
    most_residue: [T; 2],
    flush_below: T,
    ends: [T; 2],
    beyond: [T; 2],
    infinity: [T; 2],
    /// Added to every result: 0 turns -0 into 0, and -0 changes nothing.
    zero: T,
    /// The bottom of the range, its width and the reciprocal of that; or zeros, unless overflow wraps.
    wrap: [T; 3],
    cancel_sign: T,
}

impl<T: Carrier> Round<T> for General<T> {
    #[inline(always)]
    fn round(self, x: T) -> T {
        let side = |pair: [T; 2]| x.by_sign(pair);
        let size = if x.abs() > self.cap { self.cap } else { x.abs() };
        let unit = size.binade() * self.to_unit;
        let unit = if unit > self.least_unit { unit } else { self.least_unit };
        let magic = unit * T::narrow(power_of_two(T::ENVELOPE.bits as i32 - 1));
        let nearest = (size + magic) - magic;
        let residue = size - nearest;
        let size = if residue < side(self.least_residue) * unit { nearest - unit } else { nearest };
        let size = if residue > side(self.most_residue) * unit { nearest + unit } else { size };
        let rounded = (if size < self.flush_below { T::ZERO } else { size }).copysign(x);
        let [bottom, width, per_width] = self.wrap;
        let wrapped =
            if width > T::ZERO { rounded - ((rounded - bottom) * per_width).floor() * width } else { rounded };
        let fitted = if size > side(self.ends) { side(self.beyond) } else { wrapped };
        (if x.abs() == T::narrow(f64::INFINITY) { side(self.infinity) } else { fitted }) + self.zero
    }

    #[inline(always)]
    fn cancel_sign(self) -> Option<T> {
        Some(self.cancel_sign)
    }
}

/// The mode that does to a magnitude what `rounding` does to a number of either sign.
fn on_magnitudes(rounding: Rounding) -> Option<Rounding> {
    match rounding {
        Rounding::Zero => Some(Rounding::Down),
        Rounding::NearestAway => Some(Rounding::NearestUp),
        Rounding::NearestZero => Some(Rounding::NearestDown),
        _ => None,
    }
}

impl<T: Carrier> Rounder<T> {
    /// The cheapest rounder for true results within `results`, if the carrier has room for one.
    ///
    /// `results` decides only whether there is one, never which. So the instructions of a chain can share it.
    pub fn new(grid: &DoubleRounding, results: &Envelope) -> Option<Self> {
        let (format, carrier) = (&grid.format, T::ENVELOPE);
        let target = Envelope::of(format);
        let power = |exp: i64| T::narrow(power_of_two(exp as i32));
        let (spare, ends) = (carrier.bits - target.bits, grid.ends.map(T::narrow));
        let is_plain = *format == Format::of(format.family);
        match format.family {
            _ if !format.has_zero() => return None,
            _ if is_plain && format.family == T::FAMILY => return Some(Self::Keep(Keep)),
            _ if *format == (Format { flush: true, ..Format::of(T::FAMILY) }) => {
                return Some(Self::OwnFlushed(Flushed { rounder: Keep, least_normal: T::narrow(grid.flush_below) }));
            }
            _ if *format == Format::FP32 => return Some(Self::Single(Single)),
            Family::Unrounded { minus_zero: true } => return is_plain.then_some(Self::Keep(Keep)),
            Family::Unrounded { .. } | Family::Exact => return Some(Self::Exact(Exact)),
            Family::Float(float)
                if (Format { flush: false, ..*format }) == Format::of(format.family)
                    && float.specials == Specials::Ieee
                    && spare > 0
                    && (target.top, target.unit - spare) == (carrier.top, carrier.unit) =>
            {
                let (rounder, least_normal) = (Encoding { dropped: spare as u32 }, T::narrow(grid.flush_below));
                return Some(if is_plain {
                    Self::Encoding(rounder)
                } else {
                    Self::EncodingFlushed(Flushed { rounder, least_normal })
                });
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
        let (range, magic) = ([T::ZERO - ends[1], ends[0]], T::narrow(1.5) * power(target.unit + carrier.bits - 1));
        let saturates = matches!(format.overflow, Overflow::Saturate | Overflow::Symmetric);
        Some(match format.family {
            Family::Float(float) if is_nearest && format.has_minus_zero() => {
                let (least_normal, scale) = (power(float.min_exp), T::narrow(1.5) * power(spare));
                // A tie at the end goes outward, unless the largest number is even.
                let tie = ends[0] + power(top - target.bits - 1);
                let limit = if float.specials == Specials::NanAtTop { tie } else { tie - power(top - carrier.bits) };
                let rounder = NearestFloat { least_normal, scale, limit, beyond: beyond[0] };
                match format.flush {
                    true => Self::FloatFlushed(Flushed { rounder, least_normal }),
                    false => Self::Float(rounder),
                }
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
            Family::Fixed(_) if is_nearest && saturates => Self::Fixed(NearestFixed { range, magic }),
            _ if saturates && let Some(rounder) = AnyFixed::new(format, range, magic) => Self::Saturating(rounder),
            _ if saturates
                && let Some(rounding) = on_magnitudes(format.rounding)
                && let Some(rounder) = AnyFixed::new(&Format { rounding, ..*format }, range, magic) =>
            {
                Self::Mirrored(Mirrored(rounder))
            }
            _ if format.overflow == Overflow::Wrap
                && let Some(rounder) = AnyFixed::new(format, range, magic) =>
            {
                Self::Wrapping(rounder)
            }
            family => {
                let [plus, minus] = [false, true].map(|minus| residues::<T>(format.rounding, minus).map(T::narrow));
                let width = power(target.unit + i64::from(format.width()?).min(carrier.bits));
                let wraps = format.overflow == Overflow::Wrap;
                Self::General(General {
                    cap: power(if wraps { target.unit + carrier.bits - 1 } else { top + 1 }),
                    to_unit: if matches!(family, Family::Float(_)) { power(1 - target.bits) } else { T::ZERO },
                    least_unit: power(target.unit),
                    least_residue: [plus[0], minus[0]],
                    most_residue: [plus[1], minus[1]],
                    flush_below: T::narrow(grid.flush_below),
                    ends: if wraps { [T::narrow(f64::INFINITY); 2] } else { ends },
                    beyond,
                    infinity: [T::narrow(grid.specials[0]?.0), T::narrow(grid.specials[1]?.0)],
                    zero: T::narrow(grid.minus_zero),
                    wrap: if wraps { [range[0], width, T::narrow(1.0) / width] } else { [T::ZERO; 3] },
                    cancel_sign: T::narrow(if format.rounding == Rounding::Down { -1.0 } else { 1.0 }),
                })
            }
        })
    }
}
