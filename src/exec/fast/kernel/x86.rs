//! What the compiler does not find by itself on x86-64: conversions to fp16, masks of bits, and tiles that stay in registers.
#![allow(unsafe_code)]

use std::arch::x86_64::*;
use std::array::from_fn;
use std::mem::transmute;

use super::call::Decay;
use crate::number::Op;

macro_rules! in_half {
    ($name:ident, $features:literal, $width:literal, $vector:ty, $narrow:ident, $widen:ident, $add:ident, $sub:ident, $mul:ident) => {
        /// Adds, subtracts or multiplies whole vectors, and rounds to fp16. Tells whether `op` is one of those.
        #[target_feature(enable = $features)]
        pub fn $name(op: Op, a: &[f32], b: &[f32], result: &mut [f32]) -> bool {
            macro_rules! each {
                ($op:ident) => {
                    for ((result, a), b) in
                        result.as_chunks_mut().0.iter_mut().zip(a.as_chunks().0).zip(b.as_chunks().0)
                    {
                        // SAFETY: a vector is so many plain numbers.
                        let [a, b] = unsafe { transmute::<[[f32; $width]; 2], [$vector; 2]>([*a, *b]) };
                        let rounded = $widen($narrow::<_MM_FROUND_TO_NEAREST_INT>($op(a, b)));
                        // SAFETY: likewise.
                        *result = unsafe { transmute::<$vector, [f32; $width]>(rounded) };
                    }
                };
            }
            match op {
                Op::Add => each!($add),
                Op::Sub => each!($sub),
                Op::Mul => each!($mul),
                _ => return false,
            }
            true
        }
    };
}

in_half!(
    in_half_by_8,
    "avx2,f16c",
    8,
    __m256,
    _mm256_cvtps_ph,
    _mm256_cvtph_ps,
    _mm256_add_ps,
    _mm256_sub_ps,
    _mm256_mul_ps
);
in_half!(
    in_half_by_16,
    "avx512f",
    16,
    __m512,
    _mm512_cvtps_ph,
    _mm512_cvtph_ps,
    _mm512_add_ps,
    _mm512_sub_ps,
    _mm512_mul_ps
);

/// A carrier whose matrices can be taken in square tiles, one vector wide.
///
/// A function of a matrix handles as many rows as make whole tiles, and tells how many those are.
pub trait Tiled: Copy {
    /// Writes `rows`, each of `columns` numbers, to the start of `transposed`, column by column.
    ///
    /// # Safety
    /// The processor must have AVX2.
    unsafe fn transpose(rows: &[Self], columns: usize, transposed: &mut [Self]) -> usize;

    /// A bit for each NaN among as many of at most 64 numbers as make whole vectors, and how many those are.
    ///
    /// # Safety
    /// The processor must have AVX2.
    unsafe fn nans(numbers: &[Self]) -> (u64, usize);

    /// `rows @ vector`, with each sum in the order of its terms. With a `decay`, the rows are first multiplied by it.
    ///
    /// # Safety
    /// The processor must have AVX2.
    unsafe fn product_in_avx2(rows: &[Self], decay: Decay<'_, Self>, vector: &[Self], result: &mut [Self]) -> usize;

    /// # Safety
    /// The processor must have AVX-512F.
    unsafe fn product_in_avx512(rows: &[Self], decay: Decay<'_, Self>, vector: &[Self], result: &mut [Self]) -> usize;

    /// For each of up to four rows of weights, `zero` plus their products with the 64 numbers at each of some places, in
    /// order. The weights of one term lie together, a stride after those of the last.
    ///
    /// # Safety
    /// The processor must have AVX2.
    unsafe fn weigh_in_avx2<W: Copy + Into<f64>>(
        weights: (&[W], usize),
        terms: (&[u32], &[Self]),
        zero: Self,
        results: &mut [[Self; 64]],
    );

    /// # Safety
    /// The processor must have AVX-512F.
    unsafe fn weigh_in_avx512<W: Copy + Into<f64>>(
        weights: (&[W], usize),
        terms: (&[u32], &[Self]),
        zero: Self,
        results: &mut [[Self; 64]],
    );
}

macro_rules! transpose {
    ($float:ty, $width:literal, $load:ident, $store:ident, $tile:ident) => {
        #[target_feature(enable = "avx2")]
        unsafe fn transpose(rows: &[$float], columns: usize, transposed: &mut [$float]) -> usize {
            let height = rows.len() / columns;
            let whole = if columns.is_multiple_of($width) { height - height % $width } else { 0 };
            assert!(transposed.len() >= height * columns);
            for row in (0..whole).step_by($width) {
                for column in (0..columns).step_by($width) {
                    // SAFETY: the tile lies within the `height` by `columns` numbers that both slices hold.
                    unsafe {
                        let tile = $tile(from_fn(|at| $load(rows.as_ptr().add((row + at) * columns + column))));
                        for (at, vector) in tile.into_iter().enumerate() {
                            $store(transposed.as_mut_ptr().add((column + at) * height + row), vector);
                        }
                    }
                }
            }
            whole
        }
    };
}

macro_rules! nans {
    ($float:ty, $width:literal, $load:ident, $compare:ident, $mask:ident) => {
        #[target_feature(enable = "avx2")]
        unsafe fn nans(numbers: &[$float]) -> (u64, usize) {
            let (vectors, mut bits) = (numbers.as_chunks::<$width>().0, 0);
            for vector in vectors.iter().rev() {
                // SAFETY: it is one vector long.
                let vector = unsafe { $load(vector.as_ptr()) };
                bits = bits << $width | $mask($compare::<_CMP_UNORD_Q>(vector, vector)) as u64;
            }
            (bits, vectors.len() * $width)
        }
    };
}

macro_rules! products {
    ($name:ident, $weigh:ident, $vectors:literal, $features:literal, $float:ty, $width:literal, $all:ident, $load:ident, $store:ident, $add:ident, $mul:ident, $tile:ident) => {
        #[target_feature(enable = $features)]
        unsafe fn $name(rows: &[$float], decay: Decay<'_, $float>, vector: &[$float], result: &mut [$float]) -> usize {
            /// Takes `TILES` tiles down at a time, and tells how many rows that made.
            #[inline]
            #[target_feature(enable = $features)]
            fn by<const TILES: usize, const DECAYS: bool>(
                rows: &[$float],
                (decay, decayed): ($float, &mut [$float]),
                vector: &[$float],
                result: &mut [$float],
            ) -> usize {
                let (height, terms) = (result.len(), vector.len());
                let whole = if terms.is_multiple_of($width) { height - height % (TILES * $width) } else { 0 };
                assert!(rows.len() >= height * terms && (!DECAYS || decayed.len() >= height * terms));
                for first in (0..whole).step_by(TILES * $width) {
                    // Adding to -0 changes no number.
                    let mut totals = [$all(-0.0); TILES];
                    for term in (0..terms).step_by($width) {
                        // SAFETY: these terms are within `vector`.
                        let factors = unsafe { $load(vector.as_ptr().add(term)) };
                        for (tile, total) in totals.iter_mut().enumerate() {
                            let mut products = [factors; $width];
                            for (at, product) in products.iter_mut().enumerate() {
                                let start = (first + tile * $width + at) * terms + term;
                                // SAFETY: the tile lies within the `height` by `terms` numbers of `rows`.
                                let mut numbers = unsafe { $load(rows.as_ptr().add(start)) };
                                if DECAYS {
                                    numbers = $mul(numbers, $all(decay));
                                    // SAFETY: `decayed` has room for as many numbers as `rows`.
                                    unsafe { $store(decayed.as_mut_ptr().add(start), numbers) };
                                }
                                *product = $mul(numbers, factors);
                            }
                            for column in $tile(products) {
                                *total = $add(*total, column);
                            }
                        }
                    }
                    for (tile, total) in totals.into_iter().enumerate() {
                        // SAFETY: these rows are among the first `whole`.
                        unsafe { $store(result.as_mut_ptr().add(first + tile * $width), total) };
                    }
                }
                whole
            }
            // Each sum of a tile waits for the one before, which leaves time for a second tile.
            if let Some((decay, decayed)) = decay {
                let done = by::<2, true>(rows, (decay, decayed), vector, result);
                let rest = done * vector.len();
                return done + by::<1, true>(&rows[rest..], (decay, &mut decayed[rest..]), vector, &mut result[done..]);
            }
            let done = by::<2, false>(rows, (1.0, &mut []), vector, result);
            done + by::<1, false>(&rows[done * vector.len()..], (1.0, &mut []), vector, &mut result[done..])
        }

        #[inline]
        #[target_feature(enable = $features)]
        unsafe fn $weigh<W: Copy + Into<f64>>(
            (weights, stride): (&[W], usize),
            terms: (&[u32], &[$float]),
            zero: $float,
            results: &mut [[$float; 64]],
        ) {
            #[inline]
            #[target_feature(enable = $features)]
            fn by<W: Copy + Into<f64>, const ROWS: usize>(
                (weights, stride): (&[W], usize),
                (places, numbers): (&[u32], &[$float]),
                zero: $float,
                results: &mut [[$float; 64]; ROWS],
            ) {
                for first in (0..64).step_by($vectors * $width) {
                    let mut totals = [[$all(zero); $vectors]; ROWS];
                    for (term, place) in places.iter().enumerate() {
                        let (numbers, weights) = (
                            &numbers[*place as usize + first..][..$vectors * $width],
                            &weights[term * stride..][..ROWS],
                        );
                        // SAFETY: there are so many vectors of numbers.
                        let vectors: [_; $vectors] = from_fn(|at| unsafe { $load(numbers.as_ptr().add(at * $width)) });
                        for row in 0..ROWS {
                            let weight = $all(weights[row].into() as $float);
                            for at in 0..$vectors {
                                totals[row][at] = $add(totals[row][at], $mul(weight, vectors[at]));
                            }
                        }
                    }
                    for row in 0..ROWS {
                        for at in 0..$vectors {
                            // SAFETY: the vectors of all turns make 64 numbers.
                            unsafe { $store(results[row].as_mut_ptr().add(first + at * $width), totals[row][at]) };
                        }
                    }
                }
            }
            if let Ok(results) = results.try_into() {
                return by::<W, 4>((weights, stride), terms, zero, results);
            }
            for (row, result) in results.iter_mut().enumerate() {
                by::<W, 1>((&weights[row..], stride), terms, zero, std::array::from_mut(result));
            }
        }
    };
}

impl Tiled for f32 {
    nans!(f32, 8, _mm256_loadu_ps, _mm256_cmp_ps, _mm256_movemask_ps);
    transpose!(f32, 8, _mm256_loadu_ps, _mm256_storeu_ps, singles_by_8);
    products!(
        product_in_avx2,
        weigh_in_avx2,
        2,
        "avx2",
        f32,
        8,
        _mm256_set1_ps,
        _mm256_loadu_ps,
        _mm256_storeu_ps,
        _mm256_add_ps,
        _mm256_mul_ps,
        singles_by_8
    );
    products!(
        product_in_avx512,
        weigh_in_avx512,
        4,
        "avx512f",
        f32,
        16,
        _mm512_set1_ps,
        _mm512_loadu_ps,
        _mm512_storeu_ps,
        _mm512_add_ps,
        _mm512_mul_ps,
        singles_by_16
    );
}

impl Tiled for f64 {
    nans!(f64, 4, _mm256_loadu_pd, _mm256_cmp_pd, _mm256_movemask_pd);
    transpose!(f64, 4, _mm256_loadu_pd, _mm256_storeu_pd, doubles_by_4);
    products!(
        product_in_avx2,
        weigh_in_avx2,
        2,
        "avx2",
        f64,
        4,
        _mm256_set1_pd,
        _mm256_loadu_pd,
        _mm256_storeu_pd,
        _mm256_add_pd,
        _mm256_mul_pd,
        doubles_by_4
    );
    products!(
        product_in_avx512,
        weigh_in_avx512,
        4,
        "avx512f",
        f64,
        8,
        _mm512_set1_pd,
        _mm512_loadu_pd,
        _mm512_storeu_pd,
        _mm512_add_pd,
        _mm512_mul_pd,
        doubles_by_8
    );
}

/// One stage of a transposition: each two vectors that are `$apart` places apart exchange half of their numbers.
macro_rules! exchange {
    ($vectors:ident, $apart:literal, $first:expr, $second:expr) => {
        for at in 0..$vectors.len() {
            if at & $apart == 0 {
                let (a, b) = ($vectors[at], $vectors[at + $apart]);
                ($vectors[at], $vectors[at + $apart]) = ($first(a, b), $second(a, b));
            }
        }
    };
}

#[inline]
#[target_feature(enable = "avx2")]
fn doubles_by_4(mut tile: [__m256d; 4]) -> [__m256d; 4] {
    exchange!(tile, 1, _mm256_unpacklo_pd, _mm256_unpackhi_pd);
    exchange!(tile, 2, _mm256_permute2f128_pd::<0x20>, _mm256_permute2f128_pd::<0x31>);
    tile
}

#[inline]
#[target_feature(enable = "avx512f")]
fn doubles_by_8(mut tile: [__m512d; 8]) -> [__m512d; 8] {
    exchange!(tile, 1, _mm512_unpacklo_pd, _mm512_unpackhi_pd);
    exchange!(tile, 2, _mm512_shuffle_f64x2::<0x88>, _mm512_shuffle_f64x2::<0xdd>);
    exchange!(tile, 4, _mm512_shuffle_f64x2::<0x88>, _mm512_shuffle_f64x2::<0xdd>);
    tile
}

#[inline]
#[target_feature(enable = "avx2")]
fn singles_by_8(mut tile: [__m256; 8]) -> [__m256; 8] {
    exchange!(tile, 1, _mm256_shuffle_ps::<0x88>, _mm256_shuffle_ps::<0xdd>);
    exchange!(tile, 2, _mm256_shuffle_ps::<0x88>, _mm256_shuffle_ps::<0xdd>);
    exchange!(tile, 4, _mm256_permute2f128_ps::<0x20>, _mm256_permute2f128_ps::<0x31>);
    tile
}

#[inline]
#[target_feature(enable = "avx512f")]
fn singles_by_16(mut tile: [__m512; 16]) -> [__m512; 16] {
    exchange!(tile, 1, _mm512_shuffle_ps::<0x88>, _mm512_shuffle_ps::<0xdd>);
    exchange!(tile, 2, _mm512_shuffle_ps::<0x88>, _mm512_shuffle_ps::<0xdd>);
    exchange!(tile, 4, _mm512_shuffle_f32x4::<0x88>, _mm512_shuffle_f32x4::<0xdd>);
    exchange!(tile, 8, _mm512_shuffle_f32x4::<0x88>, _mm512_shuffle_f32x4::<0xdd>);
    tile
}
