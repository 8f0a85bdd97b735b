//! Compiles a loop once for each instruction set, and picks one at run time. All `unsafe` is here and in `x86`.
#![allow(unsafe_code)]

use std::sync::LazyLock;

use super::call::Decay;
#[cfg(target_arch = "x86_64")]
use super::x86;
#[cfg(target_arch = "x86_64")]
pub use super::x86::Tiled;
use crate::number::Op;

#[cfg(not(target_arch = "x86_64"))]
pub trait Tiled: Copy {}
#[cfg(not(target_arch = "x86_64"))]
impl<T: Copy> Tiled for T {}

/// How many words run side by side, or for one word, how many rows of a matrix.
pub const LANES: usize = 64;

/// The most rows of a matrix that [`Isa::weigh`] takes.
pub const ROWS_AT_ONCE: usize = 4;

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

    /// The best, or the one that `TARPIT_ISA` names if the processor has it.
    pub fn best() -> Self {
        static BEST: LazyLock<Isa> = LazyLock::new(|| {
            let wanted = std::env::var("TARPIT_ISA").unwrap_or_default();
            let named = Isa::available().find(|isa| format!("{:?}", isa.0).eq_ignore_ascii_case(&wanted));
            named.or_else(|| Isa::available().last()).unwrap_or(Isa(Level::Portable))
        });
        *BEST
    }

    /// Whether a fused multiply-add is one instruction. Otherwise it is a slow call.
    pub fn has_fma(self) -> bool {
        self.0 != Level::Portable || cfg!(target_arch = "aarch64")
    }

    /// Adds, subtracts or multiplies, and rounds to fp16, if the processor can and the lengths suit. Tells whether it did.
    #[inline]
    pub fn in_half(self, op: Op, [a, b]: [&[f32]; 2], result: &mut [f32]) -> bool {
        match (self.0, result.len() % 16) {
            // SAFETY: this level has AVX-512F.
            #[cfg(target_arch = "x86_64")]
            (Level::Avx512, 0) => unsafe { x86::in_half_by_16(op, a, b, result) },
            // SAFETY: both these levels have AVX2 and F16C.
            #[cfg(target_arch = "x86_64")]
            (Level::Avx2 | Level::Avx512, 0 | 8) => unsafe { x86::in_half_by_8(op, a, b, result) },
            _ => {
                _ = (op, a, b);
                false
            }
        }
    }

    /// Writes `rows`, each of `columns` numbers, to the start of `transposed`, column by column.
    pub fn transpose<T: Tiled>(self, rows: &[T], columns: usize, transposed: &mut [T]) {
        let done = match self.0 {
            Level::Portable => 0,
            // SAFETY: both other levels have AVX2.
            #[cfg(target_arch = "x86_64")]
            _ => unsafe { T::transpose(rows, columns, transposed) },
        };
        let height = rows.len() / columns;
        for (position, row) in rows.chunks_exact(columns).enumerate().skip(done) {
            for (slot, number) in transposed[position..].iter_mut().step_by(height).zip(row) {
                *slot = *number;
            }
        }
    }

    /// A bit for each NaN among at most 64 numbers.
    #[inline]
    pub fn nans<T: Tiled + PartialOrd>(self, numbers: &[T]) -> u64 {
        let (bits, done) = match self.0 {
            Level::Portable => (0, 0),
            // SAFETY: both other levels have AVX2.
            #[cfg(target_arch = "x86_64")]
            _ => unsafe { T::nans(numbers) },
        };
        let is_nan = |lane: &usize| numbers[*lane].partial_cmp(&numbers[*lane]).is_none();
        (done..numbers.len()).filter(is_nan).fold(bits, |bits, lane| bits | 1 << lane)
    }

    /// `rows @ vector` in the carrier's own arithmetic, for as many rows as make whole tiles. Tells how many those are.
    ///
    /// With a `decay`, the rows are first multiplied by it.
    pub fn product<T: Tiled>(self, rows: &[T], decay: Decay<'_, T>, vector: &[T], result: &mut [T]) -> usize {
        match self.0 {
            // SAFETY: this level has AVX-512F.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { T::product_in_avx512(rows, decay, vector, result) },
            // SAFETY: this level has AVX2.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { T::product_in_avx2(rows, decay, vector, result) },
            Level::Portable => {
                _ = (rows, decay, vector, result);
                0
            }
        }
    }

    pub fn weighs(self) -> bool {
        self.0 != Level::Portable
    }

    /// As [`Tiled::weigh_in_avx2`], if it [`Self::weighs`].
    #[inline(always)]
    pub fn weigh<T: Tiled, W: Copy + Into<f64>>(
        self,
        weights: (&[W], usize),
        terms: (&[u32], &[T]),
        zero: T,
        results: &mut [[T; LANES]],
    ) {
        match self.0 {
            // SAFETY: this level has AVX-512F.
            #[cfg(target_arch = "x86_64")]
            Level::Avx512 => unsafe { T::weigh_in_avx512(weights, terms, zero, results) },
            // SAFETY: this level has AVX2.
            #[cfg(target_arch = "x86_64")]
            Level::Avx2 => unsafe { T::weigh_in_avx2(weights, terms, zero, results) },
            Level::Portable => {
                _ = (weights, terms, zero, results);
                unreachable!("it does not weigh")
            }
        }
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

/// Marks a loop whose turns are whole vectors already. The compiler would else make vectors of its turns, by gathering.
#[inline(always)]
pub fn one_turn_at_a_time() {
    std::hint::black_box(());
}

#[inline(never)]
fn portable(work: impl FnOnce()) {
    work();
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c")]
fn avx2(work: impl FnOnce()) {
    align_stack();
    work();
}

#[cfg(target_arch = "x86_64")]
#[target_feature(enable = "avx2,fma,f16c,avx512f,avx512vl,avx512dq,avx512bw")]
fn avx512(work: impl FnOnce()) {
    align_stack();
    work();
}

/// The compiler aligns a frame only for a variable. Else the vectors that it spills straddle cache lines, or even pages.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn align_stack() {
    std::hint::black_box(&std::mem::MaybeUninit::<crate::base::aligned::Buffer<u8, 1>>::uninit());
}
