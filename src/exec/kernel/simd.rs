//! Compiles a loop once for each instruction set, and picks one at run time. All `unsafe` is here.
#![allow(unsafe_code)]

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use crate::number::Op;

/// How many words run side by side, or for one word, how many rows of a matrix.
pub const LANES: usize = 64;

/// An instruction set that this processor has. Each gives the same bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Isa(Level);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Level {
    Portable,
    #[cfg(target_arch = "x86_64")]
    Avx2,
    #[cfg(target_arch = "x86_64")]
    Avx512,
}

impl Isa {
    /// From the plainest to the best.
    pub fn available() -> impl Iterator<Item = Self> {
        #[cfg(target_arch = "x86_64")]
        let vector = {
            use std::is_x86_feature_detected as has;
            let avx2 = has!("avx2") && has!("fma") && has!("f16c");
            let avx512 = avx2 && has!("avx512f") && has!("avx512vl") && has!("avx512dq") && has!("avx512bw");
            [avx2.then_some(Level::Avx2), avx512.then_some(Level::Avx512)]
        };
        #[cfg(not(target_arch = "x86_64"))]
        let vector: [Option<Level>; 0] = [];
        [Level::Portable].into_iter().chain(vector.into_iter().flatten()).map(Self)
    }

    pub fn best() -> Self {
        Self::available().last().unwrap_or(Self(Level::Portable))
    }

    /// The entry at each of `places`. A place past the end gives the last entry.
    #[inline(always)]
    pub fn gather(self, entries: &[AtomicU32], places: &[u32; LANES], len: usize, found: &mut [u32; LANES]) {
        let last =
            i32::try_from(entries.len()).ok().filter(|len| *len > 0).expect("a table is small, and not empty") - 1;
        #[cfg(target_arch = "x86_64")]
        if self.0 != Level::Portable {
            // SAFETY: both other levels have AVX2, and `last` is an index of `entries`.
            return unsafe { x86::gather(entries, last, &places[..len.next_multiple_of(8)], found) };
        }
        for (found, place) in found.iter_mut().zip(&places[..len]) {
            *found = entries[(*place as usize).min(last as usize)].load(Relaxed);
        }
    }

    /// Adds, subtracts or multiplies, and rounds to fp16, if the processor can and the lengths suit. Tells whether it did.
    pub fn in_half(self, op: Op, [a, b]: [&[f32]; 2], result: &mut [f32]) -> bool {
        let suits = a.len() == result.len() && b.len() == result.len() && result.len().is_multiple_of(8);
        #[cfg(target_arch = "x86_64")]
        if suits && self.0 != Level::Portable {
            // SAFETY: both other levels have AVX2 and F16C.
            return unsafe { x86::in_half(op, a, b, result) };
        }
        _ = (op, suits);
        false
    }

    /// Writes `rows`, each of `columns` numbers, to the start of `transposed`, column by column.
    pub fn transpose_doubles(self, rows: &[f64], columns: usize, transposed: &mut [f64]) {
        let mut done = 0;
        #[cfg(target_arch = "x86_64")]
        if self.0 != Level::Portable {
            // SAFETY: both other levels have AVX2.
            done = unsafe { x86::transpose(rows, columns, transposed) };
        }
        transpose_from(done, rows, columns, transposed);
    }

    pub fn transpose_singles(self, rows: &[f32], columns: usize, transposed: &mut [f32]) {
        transpose_from(0, rows, columns, transposed);
    }

    /// Runs `work`, which must be inlined down to its loops to gain anything.
    #[inline(always)]
    pub fn run(self, work: impl FnOnce()) {
        match self.0 {
            Level::Portable => portable(work),
            // SAFETY: only `available` makes this level, after detecting every feature that `avx2` enables.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { avx2(work) },
            // SAFETY: only `available` makes this level, after detecting every feature that `avx512` enables.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { avx512(work) },
        }
    }
}

/// Transposes the rows from `first` on.
fn transpose_from<T: Copy>(first: usize, rows: &[T], columns: usize, transposed: &mut [T]) {
    let height = rows.len() / columns;
    for (position, row) in rows.chunks_exact(columns).enumerate().skip(first) {
        for (slot, number) in transposed[position..].iter_mut().step_by(height).zip(row) {
            *slot = *number;
        }
    }
}

#[inline(never)]
fn portable(work: impl FnOnce()) {
    work();
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c")]
fn avx2(work: impl FnOnce()) {
    work();
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,avx512f,avx512vl,avx512dq,avx512bw")]
fn avx512(work: impl FnOnce()) {
    work();
}

/// What the compiler does not find by itself.
#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;
    use std::mem::transmute;

    use super::{AtomicU32, Op};

    /// # Safety
    /// `last` must be an index of `entries`.
    #[inline]
    #[target_feature(enable = "avx2")]
    pub unsafe fn gather(entries: &[AtomicU32], last: i32, places: &[u32], found: &mut [u32]) {
        for (found, places) in found.as_chunks_mut().0.iter_mut().zip(places.as_chunks().0) {
            // SAFETY: a vector is 8 plain numbers. No place is above `last`, and the instruction reads each
            // entry at once, as a relaxed atomic load does. The intrinsic would count as a racing read.
            unsafe {
                let places = _mm256_min_epu32(transmute::<[u32; 8], __m256i>(*places), _mm256_set1_epi32(last));
                let mut result = _mm256_setzero_si256();
                std::arch::asm!(
                    "vpgatherdd {result}, [{entries} + {places} * 4], {mask}",
                    result = inout(ymm_reg) result,
                    entries = in(reg) entries.as_ptr(),
                    places = in(ymm_reg) places,
                    mask = inout(ymm_reg) _mm256_set1_epi32(-1) => _,
                    options(readonly, nostack, preserves_flags),
                );
                *found = transmute::<__m256i, [u32; 8]>(result);
            }
        }
    }

    /// Transposes as many rows as make whole tiles of 8 by 2, and tells how many those are. A tile fills two cache lines.
    #[target_feature(enable = "avx2")]
    pub fn transpose(rows: &[f64], columns: usize, transposed: &mut [f64]) -> usize {
        let height = rows.len() / columns;
        let whole = if columns.is_multiple_of(2) { height - height % 8 } else { 0 };
        assert!(transposed.len() >= height * columns);
        for row in (0..whole).step_by(8) {
            for column in (0..columns).step_by(2) {
                for first in [row, row + 4] {
                    // SAFETY: the tile lies within the `height` by `columns` numbers that both slices hold.
                    unsafe {
                        let from = rows.as_ptr().add(first * columns + column);
                        let to = transposed.as_mut_ptr().add(column * height + first);
                        let even = _mm256_loadu2_m128d(from.add(2 * columns), from);
                        let odd = _mm256_loadu2_m128d(from.add(3 * columns), from.add(columns));
                        _mm256_storeu_pd(to, _mm256_unpacklo_pd(even, odd));
                        _mm256_storeu_pd(to.add(height), _mm256_unpackhi_pd(even, odd));
                    }
                }
            }
        }
        whole
    }

    #[target_feature(enable = "avx2,f16c")]
    pub fn in_half(op: Op, a: &[f32], b: &[f32], result: &mut [f32]) -> bool {
        macro_rules! each {
            ($op:ident) => {
                for ((result, a), b) in result.as_chunks_mut().0.iter_mut().zip(a.as_chunks().0).zip(b.as_chunks().0) {
                    // SAFETY: a vector is 8 plain numbers.
                    let [a, b] = unsafe { transmute::<[[f32; 8]; 2], [__m256; 2]>([*a, *b]) };
                    let rounded = _mm256_cvtph_ps(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>($op(a, b)));
                    // SAFETY: likewise.
                    *result = unsafe { transmute::<__m256, [f32; 8]>(rounded) };
                }
            };
        }
        if op == Op::Add {
            each!(_mm256_add_ps)
        } else if op == Op::Sub {
            each!(_mm256_sub_ps)
        } else if op == Op::Mul {
            each!(_mm256_mul_ps)
        } else {
            return false;
        }
        true
    }
}
