//! `sigmoid` and `tanh` for formats too wide for a table.
//!
//! An approximation with a bound on its error settles nearly every result. The rest go the slow way.

use super::rounder::{Round, Rounder, with_rounder};
use super::{Carrier, Isa, LANES};
use crate::base::aligned::Buffer;
use crate::number::double::{DoubleRounding, nearest_squash, power_of_two};
use crate::number::{Envelope, Family, Format, Function};

/// A bound on the relative error of [`estimate`]: the series leaves 2^-50, and the roundings a few 2^-53.
const ERROR: f64 = power_of_two(-46);

/// Beyond this a result is within 2^-900 of its limit, on the same side as at this argument.
const FLAT: f64 = 700.0;

#[derive(Clone, Copy)]
pub enum Squash {
    /// In doubles, for a format of up to 40 bits.
    Narrow(Rounder<f64>),
    /// In pairs of doubles, for fp64.
    Double,
}

/// Without branches or tables.
#[inline(always)]
fn estimate<const TANH: bool>(x: f64) -> f64 {
    /// Its last place is 1, and its low bits are those of the exponent's bias.
    const MAGIC: f64 = 1.5 * power_of_two(52) + 1023.0;
    /// What the double nearest log 2 lacks.
    const LN_2_LOW: f64 = 2.319_046_813_846_299_6e-17;
    let t = if TANH { 2.0 * x.abs() } else { -x }.limit(-FLAT, FLAT);
    let shifted = t.mul_add(std::f64::consts::LOG2_E, MAGIC);
    let (halvings, power) = (MAGIC - shifted, f64::from_bits(shifted.to_bits() << 52));
    let r = halvings.mul_add(LN_2_LOW, halvings.mul_add(std::f64::consts::LN_2, t));
    let series = SERIES.iter().rev().fold(0.0, |sum: f64, term| sum.mul_add(r, *term));
    // exp(t) - 1 and exp(t) + 1, neither with cancellation.
    let (less, more) = (power.mul_add(r * series, power - 1.0), power.mul_add(r * series, power + 1.0));
    if TANH { (less / more).copysign(x) } else { 1.0 / more }
}

/// The Taylor series of (exp(r) - 1) / r.
const SERIES: [f64; 12] = {
    let (mut terms, mut at) = ([1.0; 12], 1);
    while at < terms.len() {
        terms[at] = terms[at - 1] / (at + 1) as f64;
        at += 1;
    }
    terms
};

impl Squash {
    pub fn new(function: Function, grid: &DoubleRounding) -> Option<Self> {
        let envelope = Envelope::of(&grid.format);
        let bits = if matches!(grid.format.family, Family::Fixed(_)) { -envelope.unit } else { envelope.bits };
        match function {
            Function::Sigmoid | Function::Tanh if grid.format == Format::FP64 => Some(Self::Double),
            Function::Sigmoid | Function::Tanh if bits <= 40 && envelope.unit > -900 => {
                Rounder::new(grid, &Envelope::grid(-1074, 1)).map(Self::Narrow)
            }
            Function::Sigmoid
            | Function::Tanh
            | Function::Sqrt
            | Function::Exp
            | Function::Log
            | Function::Softplus => None,
            Function::Sin | Function::Cos | Function::Silu | Function::Rsqrt | Function::Expm1 | Function::Log1p => {
                None
            }
        }
    }

    /// `result[i] = function(operands[i])`. `slowly` gives any one result.
    pub fn run<T: Carrier>(
        self,
        isa: Isa,
        function: Function,
        operands: &[T],
        result: &mut [T],
        slowly: impl Fn(T) -> T,
    ) {
        for (operands, result) in operands.chunks(LANES).zip(result.chunks_mut(LANES)) {
            // Whole vectors leave no scalar tail.
            let (Buffer(buffer), len) = (&mut Buffer([1.0; LANES]), operands.len().next_multiple_of(8));
            buffer.iter_mut().zip(operands).for_each(|(wide, x)| *wide = x.widen());
            self.settle(isa, function == Function::Tanh, &mut buffer[..len]);
            result.iter_mut().zip(buffer).for_each(|(result, wide)| *result = T::narrow(*wide));
            if result.iter().fold(false, |any, result| any | result.is_nan()) {
                result
                    .iter_mut()
                    .zip(operands)
                    .filter(|pair| pair.0.is_nan())
                    .for_each(|(result, x)| *result = slowly(*x));
            }
        }
    }

    /// Replaces each number by its result, or by NaN where that is in doubt.
    fn settle(self, isa: Isa, is_tanh: bool, numbers: &mut [f64]) {
        macro_rules! each {
            (|$x:ident| $value:expr) => {{
                let numbers = &mut *numbers;
                isa.run(
                    #[inline(always)]
                    move || {
                        for slot in numbers {
                            let $x = *slot;
                            *slot = $value;
                        }
                    },
                )
            }};
        }
        match (self, is_tanh) {
            (Self::Double, true) => {
                let tanh = nearest_squash::<true>();
                each!(|x| tanh(x));
            }
            (Self::Double, false) => {
                let sigmoid = nearest_squash::<false>();
                each!(|x| sigmoid(x));
            }
            // The result at an infinity is exact, and so rounds otherwise than those near it. It becomes NaN.
            (_, true) => each!(|x| estimate::<true>(x) * (1.0 + 0.0 * x)),
            (_, false) => each!(|x| estimate::<false>(x) * (1.0 + 0.0 * x)),
        }
        if let Self::Narrow(rounder) = self {
            with_rounder!(rounder, round => each!(|y| {
                let (inner, outer) = (round.round(y * (1.0 - ERROR)), round.round(y * (1.0 + ERROR)));
                if (inner == outer) & !y.is_nan() { inner } else { f64::NAN }
            }));
        }
    }
}

#[test]
fn the_estimate_is_well_within_its_bound() {
    use rand::prelude::*;
    let mut rng = crate::number::samples::rng(0);
    for _ in 0..100_000 {
        let x = rng.random_range(-1.0..1.0) * *[1e-30, 0.01, 0.4, 1.0, 5.0, 40.0, FLAT].choose(&mut rng).unwrap();
        let exact = rug::Float::with_val(100, x);
        for (got, want) in
            [(estimate::<true>(x), exact.clone().tanh()), (estimate::<false>(x), ((-exact).exp() + 1u32).recip())]
        {
            assert!((got / want - 1u32).abs() < ERROR / 4.0, "{x}");
        }
    }
}
