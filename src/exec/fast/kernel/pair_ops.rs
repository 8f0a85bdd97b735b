//! Operations on a block of numbers, each computed as a pair of doubles and rounded once.

use super::estimate::ERROR;
use super::pair_math::{Near, fused, product, product_of_pairs, quotient, root, squashed, sum, sum_of_pairs};
use super::pair_rounder::{Block, Mode, PairRounder, Sizes, with_mode};
use super::pair_terms::{Needs, add_product};
use super::simd::{Isa, LANES};
use crate::base::aligned::Buffer;
use crate::number::double::Pair;
use crate::number::random::Stream;

const ZEROS: Block = Buffer([0.0; LANES]);

/// A block of numbers. Each is the sum of its two parts, and its high part is the nearest double.
#[derive(Clone)]
pub struct Pairs {
    pub highs: Block,
    /// Unless `has_lows`, these mean nothing and every number is a double.
    pub lows: Block,
    pub has_lows: bool,
}

impl Pairs {
    pub const ONES: Self = Self { highs: Buffer([1.0; LANES]), lows: ZEROS, has_lows: false };

    #[inline(always)]
    fn lows(&self) -> &Block {
        if self.has_lows { &self.lows } else { &ZEROS }
    }

    /// Makes NaN of each that is no double.
    pub fn lose_lows(&mut self) {
        if std::mem::take(&mut self.has_lows) {
            for (high, low) in self.highs.0.iter_mut().zip(&self.lows.0) {
                *high = if *low == 0.0 { *high } else { f64::NAN };
            }
        }
    }
}

/// Computes the first lanes of blocks. A NaN among the results is the true result, unless there are doubts.
pub struct PairOps<'a> {
    isa: Isa,
    rounder: &'a PairRounder,
    /// A multiple of 8, which leaves no scalar tail.
    len: usize,
    /// Under `sr`, the bits of each lane's element, and its pivot for the next rounding.
    streams: Buffer<Stream, LANES>,
    pivots: Block,
    /// The true results are within `errors` of `highs + lows`.
    highs: Block,
    lows: Block,
    errors: Block,
    pub has_doubts: bool,
    /// What [`Self::add_product`] has needed so far, and whether it is still worth a try in this block.
    needs: Needs,
    joins_roundings: bool,
}

impl<'a> PairOps<'a> {
    pub fn new(isa: Isa, rounder: &'a PairRounder) -> Self {
        let [pivots, highs, lows, errors] = [ZEROS; 4];
        let (streams, needs) = (Buffer([Stream::default(); LANES]), Needs::least(rounder));
        Self {
            isa,
            rounder,
            len: LANES,
            streams,
            pivots,
            highs,
            lows,
            errors,
            has_doubts: false,
            needs,
            joins_roundings: true,
        }
    }

    /// `stream` gives the random bits of each lane's element, and is asked only under `sr`.
    #[inline(always)]
    pub fn start_block(&mut self, len: usize, stream: impl Fn(usize) -> Stream) {
        (self.len, self.joins_roundings) = (len.next_multiple_of(8), true);
        if self.rounder.mode == Mode::Stochastic {
            self.streams.0[..len].iter_mut().enumerate().for_each(|(lane, slot)| *slot = stream(lane));
        }
    }

    /// Prepares the rounding that has this turn within each element.
    pub fn draw(&mut self, turn: usize) {
        if self.rounder.mode == Mode::Stochastic {
            self.isa.run(
                #[inline(always)]
                move || {
                    for lane in 0..self.len.min(LANES) {
                        self.pivots.0[lane] = self.streams.0[lane].pivot(0, turn);
                    }
                },
            );
        }
    }

    pub fn copy(&mut self, a: &Pairs, result: &mut Pairs) {
        self.exactly(
            [a, a],
            result,
            #[inline(always)]
            |a, _| a,
        );
    }

    /// `a + sign * b`, where `sign` is 1 or -1.
    pub fn add(&mut self, a: &Pairs, sign: f64, b: &Pairs, result: &mut Pairs) {
        let cancel_sign = self.rounder.cancel_sign;
        match a.has_lows || b.has_lows {
            false => self.exactly(
                [a, b],
                result,
                #[inline(always)]
                move |a, b| sum(a.high, sign * b.high, cancel_sign),
            ),
            true => self.nearly(
                [a, b, b],
                result,
                #[inline(always)]
                move |a, b, _| sum_of_pairs(a, b.scale(sign), cancel_sign),
            ),
        }
    }

    pub fn mul(&mut self, a: &Pairs, b: &Pairs, result: &mut Pairs) {
        match a.has_lows || b.has_lows {
            false => self.exactly(
                [a, b],
                result,
                #[inline(always)]
                |a, b| product(a.high, b.high),
            ),
            true => self.nearly(
                [a, b, b],
                result,
                #[inline(always)]
                |a, b, _| product_of_pairs(a, b),
            ),
        }
    }

    pub fn fma(&mut self, operands @ [a, b, _]: [&Pairs; 3], result: &mut Pairs) {
        let cancel_sign = self.rounder.cancel_sign;
        match a.has_lows || b.has_lows {
            false => self.nearly(
                operands,
                result,
                #[inline(always)]
                move |a, b, c| fused((product(a.high, b.high), 0.0), c, cancel_sign),
            ),
            true => self.nearly(
                operands,
                result,
                #[inline(always)]
                move |a, b, c| fused(product_of_pairs(a, b), c, cancel_sign),
            ),
        }
    }

    pub fn div(&mut self, a: &Pairs, b: &Pairs, result: &mut Pairs) {
        self.nearly(
            [a, b, b],
            result,
            #[inline(always)]
            |a, b, _| quotient(a, b),
        );
    }

    /// Of doubles.
    pub fn sqrt(&mut self, a: &Pairs, result: &mut Pairs) {
        self.nearly(
            [a; 3],
            result,
            #[inline(always)]
            |a, _, _| root(a.high),
        );
    }

    /// `tanh`, or else `sigmoid`.
    pub fn squash<const TANH: bool>(&mut self, a: &Pairs, result: &mut Pairs) {
        let almost_one = self.rounder.almost_one;
        self.compute::<false>(
            [a; 3],
            #[inline(always)]
            move |x, _, _| (squashed::<TANH>(x, almost_one).into(), 0.0),
        );
        result.has_lows = false;
        if !self.round_estimates(&mut result.highs) {
            self.errors.0 = self.highs.0.map(|y| y.abs() * ERROR);
            self.round_both_ends(&mut result.highs);
        }
    }

    /// `total + a * b` with both its roundings, whose turns start at `turn`, in one loop. Tells whether that settled it.
    pub fn add_product(&mut self, operands: [&Pairs; 3], turn: usize, result: &mut Pairs) -> bool {
        while self.joins_roundings && operands.iter().all(|operand| !operand.has_lows) {
            let (highs, draws) = (operands.map(|operand| &operand.highs), (&self.streams.0, turn));
            match add_product(self.isa, self.rounder, self.needs, highs, draws, self.len, &mut result.highs) {
                Some(needs) if needs == self.needs => {
                    result.has_lows = false;
                    return true;
                }
                Some(needs) => self.needs = needs,
                None => self.joins_roundings = false,
            }
        }
        false
    }

    /// Rounds the true results of `op`.
    #[inline(always)]
    fn exactly(&mut self, [a, b]: [&Pairs; 2], result: &mut Pairs, op: impl Fn(Pair, Pair) -> Pair) {
        let has_lows = self.compute::<false>(
            [a, b, b],
            #[inline(always)]
            move |a, b, _| (op(a, b), 0.0),
        );
        self.round(has_lows, false, result);
    }

    /// The same where `op` gives a bound on its error too.
    #[inline(always)]
    fn nearly(&mut self, operands: [&Pairs; 3], result: &mut Pairs, op: impl Fn(Pair, Pair, Pair) -> Near) {
        let has_errors = self.compute::<true>(operands, op);
        self.round(true, has_errors, result);
    }

    /// Tells whether any low part is not 0, or with `ERRORS`, any error.
    #[inline(always)]
    fn compute<const ERRORS: bool>(&mut self, operands: [&Pairs; 3], op: impl Fn(Pair, Pair, Pair) -> Near) -> bool {
        let (highs, lows, errors, len) = (&mut self.highs, &mut self.lows, &mut self.errors, self.len);
        let mut any = false;
        self.isa.run(
            #[inline(always)]
            || any = each::<ERRORS>(operands, highs, lows, errors, len, op),
        );
        any
    }

    #[inline(never)]
    fn round(&mut self, has_lows: bool, has_errors: bool, result: &mut Pairs) {
        result.has_lows = false;
        if self.rounder.mode == Mode::Unrounded {
            return self.keep(has_errors, result);
        }
        if has_errors {
            return self.round_both_ends(&mut result.highs);
        }
        self.isa.run(
            #[inline(always)]
            move || {
                let (rounder, result, len) = (*self.rounder, &mut result.highs, self.len);
                let numbers = [&self.highs, &self.lows, &self.pivots];
                let sizes = with_mode!(rounder, MODE => match has_lows {
                    true => round_each::<true>(rounder, MODE, numbers, 1.0, len, result),
                    false => round_each::<false>(rounder, MODE, numbers, 1.0, len, result),
                });
                if !sizes.are_usual() {
                    self.has_doubts |= rounder.snap(&self.highs, &self.lows, &self.pivots, len, result);
                }
                if !rounder.is_within(sizes) {
                    self.has_doubts |= rounder.fit(result, len);
                }
            },
        );
    }

    /// For a format that rounds nothing: a result is settled if it has no error.
    fn keep(&mut self, has_errors: bool, result: &mut Pairs) {
        self.isa.run(
            #[inline(always)]
            move || {
                let errors = if has_errors { &self.errors } else { &ZEROS };
                let (has_doubts, has_lows) =
                    self.rounder.keep([&self.highs, &self.lows, errors], self.len, &mut result.highs, &mut result.lows);
                (self.has_doubts, result.has_lows) = (self.has_doubts | has_doubts, has_lows);
            },
        );
    }

    /// As [`Self::round_both_ends`] for doubles within [`ERROR`], if all are usual. Tells whether they are.
    #[inline(never)]
    fn round_estimates(&mut self, result: &mut Block) -> bool {
        let mut is_settled = true;
        self.isa.run(
            #[inline(always)]
            || {
                let (rounder, len, mut outer) = (*self.rounder, self.len, ZEROS);
                let numbers = [&self.highs, &self.lows, &self.pivots];
                for (factor, end) in [(1.0 - ERROR, &mut *result), (1.0 + ERROR, &mut outer)] {
                    // The estimate of a very small sigmoid is cut short, but that is not usual.
                    let sizes =
                        with_mode!(rounder, MODE => round_each::<false>(rounder, MODE, numbers, factor, len, end));
                    is_settled &= sizes.are_usual();
                }
                if is_settled {
                    self.has_doubts |= self.doubt_unless_alike(result, &outer) | rounder.fit(result, len);
                }
            },
        );
        is_settled
    }

    /// A result is settled if both ends of its error round alike.
    #[inline(never)]
    fn round_both_ends(&mut self, result: &mut Block) {
        self.isa.run(
            #[inline(always)]
            move || {
                let [mut highs, mut lows, mut other] = [ZEROS; 3];
                let len = self.len.min(LANES);
                for (side, result) in [(-1.0, &mut *result), (1.0, &mut other)] {
                    for lane in 0..len {
                        let (high, low, error) = (self.highs.0[lane], self.lows.0[lane], self.errors.0[lane]);
                        // The second term covers the rounding of `low + error`.
                        let end = Pair::sum(high, low + side * (error + low.abs() * f64::EPSILON));
                        // What is exact keeps the sign of its zero, and what is not finite stays what it is.
                        let stays = (error == 0.0) | !high.is_finite() | end.high.is_nan();
                        highs.0[lane] = if stays { high } else { end.high };
                        lows.0[lane] = if stays { low } else { end.low };
                    }
                    self.has_doubts |= self.rounder.snap(&highs, &lows, &self.pivots, len, result);
                }
                self.has_doubts |= self.doubt_unless_alike(result, &other) | self.rounder.fit(result, len);
            },
        );
    }

    /// Makes NaN of each result that differs from the other, and tells whether that is a doubt.
    #[inline(always)]
    fn doubt_unless_alike(&self, result: &mut Block, other: &Block) -> bool {
        let mut doubts = 0;
        for lane in 0..self.len.min(LANES) {
            let differ = result.0[lane].to_bits() != other.0[lane].to_bits();
            doubts |= u64::from(differ & !self.highs.0[lane].is_nan());
            result.0[lane] = if differ { f64::NAN } else { result.0[lane] };
        }
        doubts != 0
    }
}

/// Rounds each number times `factor`, which is 1 with `LOWS`.
#[inline(always)]
fn round_each<const LOWS: bool>(
    rounder: PairRounder,
    mode: Mode,
    [highs, lows, pivots]: [&Block; 3],
    factor: f64,
    len: usize,
    result: &mut Block,
) -> Sizes {
    let mut sizes = Sizes::NONE;
    for lane in 0..len.min(LANES) {
        let number = Pair { high: highs.0[lane] * factor, low: lows.0[lane] };
        result.0[lane] = rounder.round_usual::<LOWS>(mode, number, pivots.0[lane], &mut sizes);
    }
    sizes
}

/// The results are arguments of their own, so that they overlap nothing.
#[inline(always)]
fn each<const ERRORS: bool>(
    [a, b, c]: [&Pairs; 3],
    highs: &mut Block,
    lows: &mut Block,
    errors: &mut Block,
    len: usize,
    op: impl Fn(Pair, Pair, Pair) -> Near,
) -> bool {
    let (mut any, all_lows) = (0, [a.lows(), b.lows(), c.lows()]);
    for lane in 0..len.min(LANES) {
        let pair =
            |operand: &Pairs, position: usize| Pair { high: operand.highs.0[lane], low: all_lows[position].0[lane] };
        let (Pair { high, low }, error) = op(pair(a, 0), pair(b, 1), pair(c, 2));
        (highs.0[lane], lows.0[lane]) = (high, low);
        if ERRORS {
            errors.0[lane] = error;
        }
        // Beside a NaN, neither means anything.
        any |= u64::from((if ERRORS { error } else { low } != 0.0) & !(ERRORS & high.is_nan()));
    }
    any != 0
}
