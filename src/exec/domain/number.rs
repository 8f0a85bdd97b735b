//! The types that registers are made of.

use std::hash::BuildHasher;

use fixed::types::I64F64;
use rustc_hash::FxBuildHasher;

use crate::number::{Value, fixed_point};

/// What some numbers were found to be, besides doubles.
#[derive(Clone, Copy, Default)]
pub struct Held {
    pub has_lows: bool,
    /// Whether any is no pair of doubles, or may be none.
    pub has_others: bool,
}

/// A type that holds every value of the tapes it is chosen for, exactly.
pub trait Number: Clone + Send + Sync {
    /// Whether every one is a double.
    const IS_DOUBLE: bool = false;

    fn from_value(value: &Value) -> Self;

    fn to_value(&self) -> Value;

    fn from_double(double: f64) -> Self {
        Self::from_value(&Value::Double(double))
    }

    /// The number as a double, if it is one.
    fn as_double(&self) -> Option<f64> {
        self.to_value().as_double()
    }

    /// Fills the start of `highs` with the nearest doubles, or NaN for the [others](Held::has_others). If it
    /// [has lows](Held::has_lows), the start of `lows` has what those lack.
    #[inline(always)]
    fn to_pairs(numbers: &[Self], highs: &mut [f64], _lows: &mut [f64]) -> Held {
        for (high, number) in highs.iter_mut().zip(numbers) {
            *high = number.as_double().unwrap_or(f64::NAN);
        }
        Held { has_lows: false, has_others: !Self::IS_DOUBLE }
    }

    /// Each is `high + low`. A machine float is chosen only for tapes in which the low part of every result is 0.
    #[inline(always)]
    fn from_pairs(highs: &[f64], _lows: &[f64], numbers: &mut [Self]) {
        Self::from_doubles(highs, numbers);
    }

    #[inline(always)]
    fn from_doubles(doubles: &[f64], numbers: &mut [Self]) {
        for (number, double) in numbers.iter_mut().zip(doubles) {
            *number = Self::from_double(*double);
        }
    }

    /// The nearest double, give or take a subnormal unit.
    fn approximate(&self) -> f64 {
        self.to_value().approximate()
    }

    /// Whether nothing could tell the two apart. -0 is not 0.
    fn identical(&self, other: &Self) -> bool;

    /// Whether the two are equal, taking -0 for 0 and NaN for NaN.
    fn equivalent(&self, other: &Self) -> bool {
        self.identical(other)
    }

    /// A hash on which equivalent numbers agree.
    fn fingerprint(&self) -> u64;

    /// About how much memory it takes.
    fn bytes(&self) -> u64 {
        size_of::<Self>() as u64
    }
}

macro_rules! machine_float {
    ($float:ty) => {
        impl Number for $float {
            const IS_DOUBLE: bool = true;

            #[inline(always)]
            fn from_double(double: f64) -> Self {
                double as Self
            }

            #[inline(always)]
            fn as_double(&self) -> Option<f64> {
                Some((*self).into())
            }

            #[inline(always)]
            fn approximate(&self) -> f64 {
                (*self).into()
            }

            fn from_value(value: &Value) -> Self {
                value.approximate() as Self
            }

            #[inline]
            fn to_value(&self) -> Value {
                Value::Double((*self).into())
            }

            #[inline]
            fn identical(&self, other: &Self) -> bool {
                (self.to_bits() == other.to_bits()) | (self.is_nan() & other.is_nan())
            }

            #[inline]
            fn equivalent(&self, other: &Self) -> bool {
                (self == other) | (self.is_nan() & other.is_nan())
            }

            #[inline]
            fn fingerprint(&self) -> u64 {
                if self.is_nan() { 1 } else { (self + 0.0).to_bits().into() }
            }
        }
    };
}

machine_float!(f32);
machine_float!(f64);

impl Number for I64F64 {
    fn from_value(value: &Value) -> Self {
        fixed_point::from_value(value)
    }

    fn to_value(&self) -> Value {
        fixed_point::to_value(*self)
    }

    #[inline(always)]
    fn to_pairs(numbers: &[Self], highs: &mut [f64], lows: &mut [f64]) -> Held {
        let (has_lows, has_others) = fixed_point::to_pairs(numbers, highs, lows);
        Held { has_lows, has_others }
    }

    #[inline(always)]
    fn from_pairs(highs: &[f64], lows: &[f64], numbers: &mut [Self]) {
        fixed_point::from_pairs(highs, lows, numbers);
    }

    #[inline(always)]
    fn from_doubles(doubles: &[f64], numbers: &mut [Self]) {
        fixed_point::from_doubles(doubles, numbers);
    }

    fn approximate(&self) -> f64 {
        if *self == fixed_point::NAN { f64::NAN } else { self.to_num() }
    }

    fn identical(&self, other: &Self) -> bool {
        self == other
    }

    fn fingerprint(&self) -> u64 {
        FxBuildHasher.hash_one(self.to_bits())
    }
}

impl Number for Value {
    fn from_value(value: &Value) -> Self {
        value.clone()
    }

    fn to_value(&self) -> Value {
        self.clone()
    }

    #[inline(always)]
    fn from_double(double: f64) -> Self {
        Value::Double(double)
    }

    #[inline(always)]
    fn as_double(&self) -> Option<f64> {
        Value::as_double(self)
    }

    #[inline]
    fn identical(&self, other: &Self) -> bool {
        Value::identical(self, other)
    }

    fn equivalent(&self, other: &Self) -> bool {
        self.identical(other) || (self.is_zero() && other.is_zero())
    }

    fn fingerprint(&self) -> u64 {
        match self {
            Value::Double(double) => double.fingerprint(),
            Value::Long(real) => FxBuildHasher.hash_one(real),
        }
    }

    fn bytes(&self) -> u64 {
        match self {
            Value::Double(_) => 16,
            Value::Long(real) => 160 + (real.size() - real.exp().abs()) as u64 / 8,
        }
    }
}
