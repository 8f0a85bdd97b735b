//! Adds one term to a block of sums, with both its roundings in one loop that does no more than the numbers need.

use super::pair_math::{product, sum};
use super::pair_rounder::{Block, Encoding, Mode, PairRounder, Sizes, with_mode};
use super::simd::{Isa, LANES};
use crate::number::double::Pair;
use crate::number::random::Stream;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Needs {
    /// Whether some product or sum is no double.
    lows: bool,
    /// Whether some is out of range, or infinite.
    fitting: bool,
    /// Whether the format has no [`Encoding`], or some number does not suit it.
    scaling: bool,
}

impl Needs {
    pub fn least(rounder: &PairRounder) -> Self {
        Self { lows: false, fitting: false, scaling: rounder.encoding.is_none() }
    }
}

/// The streams of the lanes, and the turn of the product.
type Draws<'a> = (&'a [Stream; LANES], usize);

/// `total + a * b`. Tells what the numbers need, or `None` if no such loop will do.
///
/// The result is right only if that equals `needs`. Otherwise call it again with what it has told.
/// That ends, since a need is only ever turned on.
pub fn add_product(
    isa: Isa,
    rounder: &PairRounder,
    needs: Needs,
    operands: [&Block; 3],
    draws: Draws<'_>,
    len: usize,
    result: &mut Block,
) -> Option<Needs> {
    let mut found = None;
    macro_rules! with {
        ($lows:literal, $fits:literal) => {
            with_mode!(rounder, MODE => isa.run(#[inline(always)] || {
                found = each::<$lows, $fits>(*rounder, MODE, operands, draws, len, result);
            }))
        };
    }
    match (rounder.encoding.filter(|_| !needs.scaling), needs.lows, needs.fitting) {
        (Some(encoding), false, _) => isa.run(
            #[inline(always)]
            || found = Some(by_encoding::<false>(rounder, encoding, operands, draws, len, result)),
        ),
        (Some(encoding), true, _) => isa.run(
            #[inline(always)]
            || found = Some(by_encoding::<true>(rounder, encoding, operands, draws, len, result)),
        ),
        (None, false, false) => with!(false, false),
        (None, false, true) => with!(false, true),
        (None, true, false) => with!(true, false),
        (None, true, true) => with!(true, true),
    }
    found
}

#[inline(always)]
fn by_encoding<const LOWS: bool>(
    rounder: &PairRounder,
    encoding: Encoding,
    [total, a, b]: [&Block; 3],
    (streams, turn): Draws<'_>,
    len: usize,
    result: &mut Block,
) -> Needs {
    let (mut sizes, mut lows) = (Sizes::NONE, 0);
    #[expect(clippy::needless_range_loop, reason = "five blocks share the index")]
    for lane in 0..len.min(LANES) {
        let product = product(a.0[lane], b.0[lane]);
        let term = encoding.round::<LOWS>(product, streams[lane].draw(0, turn), &mut sizes);
        let sum = Pair::sum(total.0[lane], term);
        result.0[lane] = encoding.round::<LOWS>(sum, streams[lane].draw(0, turn + 1), &mut sizes);
        lows |= product.low.to_bits() | sum.low.to_bits();
    }
    Needs { lows: LOWS || has_any(lows), fitting: false, scaling: !(rounder.is_within(sizes) && encoding.suits(sizes)) }
}

/// Whether the union of some doubles' bits shows one that is not 0. The sign of a zero is shifted out.
fn has_any(bits: u64) -> bool {
    bits << 1 != 0
}

#[inline(always)]
fn each<const LOWS: bool, const FITS: bool>(
    rounder: PairRounder,
    mode: Mode,
    [total, a, b]: [&Block; 3],
    (streams, turn): Draws<'_>,
    len: usize,
    result: &mut Block,
) -> Option<Needs> {
    if LOWS && mode == Mode::Unrounded {
        return None;
    }
    let (mut sizes, mut lows, mut doubts) = (Sizes::NONE, 0, 0);
    #[expect(clippy::needless_range_loop, reason = "five blocks share the index")]
    for lane in 0..len.min(LANES) {
        let product = product(a.0[lane], b.0[lane]);
        let term = rounder.round_usual::<LOWS>(mode, product, streams[lane].pivot(0, turn), &mut sizes);
        let term = if FITS { rounder.fitted(term, &mut doubts) } else { term };
        // Both are of the format, so if one is an infinity, their plain sum is too, or is NaN.
        let (plain, is_infinite) = (total.0[lane] + term, FITS & (total.0[lane].is_infinite() | term.is_infinite()));
        let finite = |x: f64| if is_infinite { 0.0 } else { x };
        let sum = sum(finite(total.0[lane]), finite(term), rounder.cancel_sign);
        let total = rounder.round_usual::<LOWS>(mode, sum, streams[lane].pivot(0, turn + 1), &mut sizes);
        let total = if FITS { rounder.fitted(total, &mut doubts) } else { total };
        result.0[lane] = if is_infinite { plain } else { total };
        lows |= product.low.to_bits() | sum.low.to_bits();
    }
    if !LOWS && has_any(lows) {
        return Some(Needs { lows: true, fitting: FITS, scaling: true });
    }
    match FITS {
        false => Some(Needs { lows: LOWS, fitting: !rounder.is_within(sizes), scaling: true }),
        true => (sizes.are_usual() && doubts == 0).then_some(Needs { lows: LOWS, fitting: true, scaling: true }),
    }
}
