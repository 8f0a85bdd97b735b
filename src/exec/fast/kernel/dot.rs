//! Matrix products, with a rounding after each product and each sum.

use super::attempt::Attempt;
use super::carrier::{add, all_finite};
use super::method::Method;
use super::rounder::{Round, Rounder, with_rounder};
use super::shortcut::{Accumulate, Shortcut, Way};
use super::{Carrier, Isa, LANES};
use crate::base::aligned::Buffer;

/// One word through a matrix of this many rows would leave most lanes idle.
pub const FEW_ROWS: usize = 16;

/// Right for any operands.
#[derive(Clone, Copy)]
pub struct Careful<R, const ODD: bool, const FMA: bool>(pub R);

impl<T: Carrier, R: Round<T>, const ODD: bool, const FMA: bool> Accumulate<T> for Careful<R, ODD, FMA> {
    #[inline(always)]
    fn first(self, a: T, b: T) -> T {
        self.0.product::<ODD>(a, b)
    }

    #[inline(always)]
    fn next(self, total: T, a: T, b: T) -> T {
        match (FMA, ODD) {
            (true, false) => self.0.round(a.mul_add(b, total)),
            // The product is exact.
            (true, true) => self.0.round(add::<T, true>(total, a * b, self.0.cancel_sign())),
            (false, _) => self.0.sum::<ODD>(total, self.0.term::<ODD>(a, b)),
        }
    }
}

/// For each block of [`LANES`] results, a sum over `terms` of a scalar times a vector of lanes.
///
/// `scalars` and `vectors` each come with the distance by which they advance from block to block. The vectors may be
/// of a narrower type, which halves what is read from memory.
#[derive(Clone, Copy)]
pub struct Dots<'a, T, W = T> {
    pub terms: usize,
    pub scalars: (&'a [T], usize),
    pub vectors: (&'a [W], usize),
    /// The distance from the vector of one term to that of the next. Lanes past it are computed, and dropped.
    pub stride: usize,
}

impl<T: Carrier> Dots<'_, T> {
    /// `varying` is whichever of the scalars and the vectors is not weights.
    pub fn run(self, isa: Isa, method: &Method<T>, shortcut: Option<&Shortcut<T>>, varying: &[T], result: &mut [T]) {
        let done = match (shortcut.and_then(|shortcut| shortcut.way(isa, varying)), method.rounder, method.odd) {
            (Some(Way::Normal(way)), ..) => self.by::<true>(isa, way, result),
            (Some(Way::Subnormal(way)), ..) => self.by::<true>(isa, way, result),
            (Some(Way::Truncate(way)), ..) => self.by::<false>(isa, way, result),
            _ if method.fma || !isa.has_fma() => 0,
            (_, Rounder::Float(round), false) => self.by::<true>(isa, Attempt::<T, false>::new(round), result),
            (_, Rounder::Float(round), true) => self.by::<true>(isa, Attempt::<T, true>::new(round), result),
            _ => 0,
        };
        if done * LANES < result.len() {
            self.after(done).with_care(isa, method, &mut result[done * LANES..]);
        }
    }

    /// Without its first `blocks`.
    fn after(self, blocks: usize) -> Self {
        let [scalars, vectors] = [self.scalars, self.vectors].map(|(all, advance)| (&all[blocks * advance..], advance));
        Self { scalars, vectors, ..self }
    }

    fn with_care(self, isa: Isa, method: &Method<T>, result: &mut [T]) {
        match (method.rounder, method.odd, method.fma) {
            (Rounder::Keep(round), _, true) => self.by::<false>(isa, Careful::<_, false, true>(round), result),
            (Rounder::OwnFlushed(round), _, true) => self.by::<false>(isa, Careful::<_, false, true>(round), result),
            (rounder, _, true) => {
                with_rounder!(rounder, round => self.by::<false>(isa, Careful::<_, true, true>(round), result))
            }
            (rounder, true, _) => {
                with_rounder!(rounder, round => self.by::<false>(isa, Careful::<_, true, false>(round), result))
            }
            (rounder, ..) => {
                with_rounder!(rounder, round => self.by::<false>(isa, Careful::<_, false, false>(round), result))
            }
        };
    }
}

impl<T: Carrier, W: Carrier> Dots<'_, T, W> {
    /// Tells how many blocks are done: all of them, unless `way` can fail.
    ///
    /// With `SIGNS`, `way` may give +0 for every zero, and the signs are put right afterwards.
    pub fn by<const SIGNS: bool>(self, isa: Isa, way: impl Accumulate<T>, result: &mut [T]) -> usize {
        if result.len() <= FEW_ROWS {
            self.each::<FEW_ROWS, SIGNS, _>(isa, way, result)
        } else {
            self.each::<LANES, SIGNS, _>(isa, way, result)
        }
    }

    /// Computes the first `WIDTH` lanes of each block.
    fn each<const WIDTH: usize, const SIGNS: bool, A: Accumulate<T>>(
        self,
        isa: Isa,
        way: A,
        result: &mut [T],
    ) -> usize {
        let mut blocks = result.len().div_ceil(LANES);
        let done = &mut blocks;
        isa.run(
            #[inline(always)]
            move || {
                for (block, result) in result.chunks_mut(LANES).enumerate() {
                    let scalars = &self.scalars.0[block * self.scalars.1..][..self.terms];
                    let vectors = &self.vectors.0[block * self.vectors.1..];
                    // Vectors that lie end to end need no check of bounds for each.
                    if WIDTH == LANES && self.stride == LANES {
                        let vectors = &vectors.as_chunks::<WIDTH>().0[..self.terms];
                        sum::<T, W, WIDTH, SIGNS, A>(way, scalars.iter().zip(vectors), result);
                    } else {
                        let vector = |term: usize| {
                            vectors[term * self.stride..].first_chunk::<WIDTH>().expect("the weights are padded")
                        };
                        let terms = scalars.iter().enumerate().map(|(term, scalar)| (scalar, vector(term)));
                        sum::<T, W, WIDTH, SIGNS, A>(way, terms, result);
                    }
                    if A::CAN_FAIL && !all_finite(result) {
                        *done = block;
                        break;
                    }
                }
            },
        );
        blocks
    }
}

#[inline(always)]
fn widened<T: Carrier, W: Carrier>(number: W) -> T {
    T::narrow(number.widen())
}

/// The sum, in each lane, of the products of `terms`.
#[inline(always)]
fn sum<'a, T: Carrier + 'a, W: Carrier + 'a, const WIDTH: usize, const SIGNS: bool, A: Accumulate<T>>(
    way: A,
    mut terms: impl ExactSizeIterator<Item = (&'a T, &'a [W; WIDTH])> + Clone,
    result: &mut [T],
) {
    let (all, Buffer(totals)) = (terms.clone(), &mut Buffer([T::ZERO; WIDTH]));
    if let Some((&scalar, vector)) = terms.next() {
        for (total, &element) in totals.iter_mut().zip(vector) {
            *total = way.first(scalar, widened(element));
        }
    }
    // The totals stay in memory between terms, and a shortcut is quick enough to wait for them. An attempt is not.
    while SIGNS && !A::CAN_FAIL && terms.len() >= 3 {
        let (Some((&a, x)), Some((&b, y)), Some((&c, z))) = (terms.next(), terms.next(), terms.next()) else {
            break;
        };
        for lane in 0..WIDTH {
            let (x, y, z) = (widened(x[lane]), widened(y[lane]), widened(z[lane]));
            totals[lane] = way.next(way.next(way.next(totals[lane], a, x), b, y), c, z);
        }
    }
    for (&scalar, vector) in terms {
        for (total, &element) in totals.iter_mut().zip(vector) {
            *total = way.next(*total, scalar, widened(element));
        }
    }
    totals.iter_mut().for_each(|total| *total = way.last(*total));
    let has_zero = SIGNS && totals.iter().fold(false, |any, total| any | (*total == T::ZERO));
    // A copy of a length that is known needs no call.
    if result.len() == WIDTH {
        result.copy_from_slice(totals);
    } else if result.len() == 8 {
        result.copy_from_slice(&totals[..8]);
    } else {
        result.copy_from_slice(&{ *totals }[..result.len()]);
    }
    if has_zero {
        sign_zeros(all, result);
    }
}

/// To nearest, a sum that is zero is -0 just when every term has a minus sign.
#[inline(always)]
pub fn sign_zeros<'a, T: Carrier + 'a, W: Carrier + 'a, const WIDTH: usize>(
    terms: impl Iterator<Item = (&'a T, &'a [W; WIDTH])>,
    totals: &mut [T],
) {
    let mut zeros = [-T::ZERO; WIDTH];
    for (&scalar, vector) in terms {
        for (zero, &element) in zeros.iter_mut().zip(vector) {
            *zero = *zero + T::ZERO.copysign(scalar * widened(element));
        }
    }
    for (total, zero) in totals.iter_mut().zip(zeros) {
        *total = if *total == T::ZERO { zero } else { *total };
    }
}
