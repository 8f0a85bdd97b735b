//! The table of scalar operations.
//!
//! A new operation is a variant and an entry here. No `match` on operations has a wildcard arm, so the compiler then
//! finds every other place that must know it.

use std::cmp::Ordering;
use std::f64::consts::{FRAC_2_SQRT_PI, LN_2, LOG2_E};

use pxfm::{
    f_acos, f_asin, f_atan, f_atan2, f_cos, f_erf, f_exp, f_exp2, f_expm1, f_log, f_log1p, f_log2, f_pow, f_rsqrt,
    f_sin, f_tan, f_tanh,
};

/// An operation on one, two or three numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    Copy,
    Neg,
    Abs,
    Floor,
    Ceil,
    Trunc,
    /// To the nearest whole number, ties to even.
    Round,
    Sign,
    Relu,
    Satlin,
    Add,
    Sub,
    Mul,
    Div,
    /// The remainder with the sign of the divisor.
    Mod,
    Pow,
    Min,
    Max,
    Less,
    LessEqual,
    Greater,
    GreaterEqual,
    Equal,
    NotEqual,
    /// `a * b + c`, rounded once.
    Fma,
    Function(Function),
    /// The angle of the point `(b, a)`, from -pi to pi.
    Atan2,
}

/// A function of one number whose values are irrational, but for a few.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Function {
    Sqrt,
    Exp,
    Log,
    Sigmoid,
    Tanh,
    Softplus,
    Sin,
    Cos,
    Silu,
    Rsqrt,
    Expm1,
    Log1p,
    Erf,
    Tan,
    Atan,
    Asin,
    Acos,
    Exp2,
    Log2,
}

impl Function {
    /// Whether its result can have too many bits to compute in a format that wraps.
    pub fn is_exponential(self) -> bool {
        matches!(self, Self::Exp | Self::Expm1 | Self::Exp2)
    }
}

/// How equations write an operation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Notation {
    Call(&'static str),
    Infix(&'static str),
    Prefix(&'static str),
    /// It arises only within something else, such as an assignment.
    Unwritten,
}

pub struct Entry {
    pub notation: Notation,
    pub operands: usize,
    /// Whether finite operands can give an infinity or NaN before any rounding.
    pub has_poles: bool,
    /// The result in plain doubles, within a few last places, for training and for estimates. It never decides a bit of a run.
    pub value: fn([f64; 3]) -> f64,
    /// The derivative by each operand, given the operands and that result.
    pub slopes: fn([f64; 3], f64) -> [f64; 3],
}

impl Entry {
    const fn new(
        notation: Notation,
        operands: usize,
        value: fn([f64; 3]) -> f64,
        slopes: fn([f64; 3], f64) -> [f64; 3],
    ) -> Self {
        Self { notation, operands, has_poles: false, value, slopes }
    }

    const fn with_poles(self) -> Self {
        Self { has_poles: true, ..self }
    }
}

/// The slopes of an operation on one number.
fn only(slope: f64) -> [f64; 3] {
    [slope, 0.0, 0.0]
}

/// The slopes of a result that is one of two operands.
fn choice([a, ..]: [f64; 3], result: f64) -> [f64; 3] {
    [f64::from(result == a), f64::from(result != a), 0.0]
}

fn sigmoid(a: f64) -> f64 {
    1.0 / (1.0 + f_exp(-a))
}

fn silu_slope(a: f64) -> f64 {
    let gate = sigmoid(a);
    gate * (1.0 + a * (1.0 - gate))
}

/// Both zeros give +0, as in NumPy.
#[inline(always)]
pub(super) fn sign(a: f64) -> f64 {
    if a == 0.0 { 0.0 } else { a.signum() }
}

/// Two numbers whose sum is `a % b`. Each is exact.
pub(super) fn remainder_terms(a: f64, b: f64) -> [f64; 2] {
    let toward_zero = a % b;
    let zero = 0f64.copysign(b);
    if toward_zero == 0.0 {
        [zero, zero]
    } else if (toward_zero < 0.0) == (b < 0.0) {
        [toward_zero, zero]
    } else {
        [toward_zero, b]
    }
}

/// Only a positive base has a slope by the exponent.
fn power_slopes([a, b, _]: [f64; 3], result: f64) -> [f64; 3] {
    let by_base = if b == 0.0 { 0.0 } else { b * f_pow(a, b - 1.0) };
    let by_exponent = if a > 0.0 { result * f_log(a) } else { 0.0 };
    [by_base, by_exponent, 0.0]
}

fn arcsine_slope(a: f64) -> f64 {
    f_rsqrt((1.0 - a) * (1.0 + a))
}

/// The origin has none.
fn angle_slopes([a, b, _]: [f64; 3], _: f64) -> [f64; 3] {
    let radius = pxfm::f_hypot(a, b);
    if radius == 0.0 { [0.0; 3] } else { [b / radius / radius, -a / radius / radius, 0.0] }
}

/// The slopes of a step.
fn flat(_: [f64; 3], _: f64) -> [f64; 3] {
    [0.0; 3]
}

/// Makes both the list of all operations and an exhaustive `match`, so that neither can miss one.
macro_rules! table {
    ($($op:ident $(($function:ident))? => $entry:expr,)*) => {
        impl Op {
            pub const ALL: &[Self] = &[$(Self::$op $((Function::$function))?),*];

            #[inline(always)]
            pub fn entry(self) -> Entry {
                use Notation::{Call, Infix, Prefix, Unwritten};
                match self {
                    $(Self::$op $((Function::$function))? => $entry,)*
                }
            }
        }
    };
}

table! {
    Function(Sigmoid) => Entry::new(Call("sigmoid"), 1, |[a, ..]| sigmoid(a), |_, y| only(y * (1.0 - y))),
    Function(Tanh) => Entry::new(Call("tanh"), 1, |[a, ..]| f_tanh(a), |_, y| only(1.0 - y * y)),
    Relu => Entry::new(Call("relu"), 1, |[a, ..]| a.max(0.0), |[a, ..], _| only(f64::from(a > 0.0))),
    Satlin =>
        Entry::new(Call("satlin"), 1, |[a, ..]| a.clamp(0.0, 1.0), |[a, ..], _| only(f64::from(a > 0.0 && a < 1.0))),
    Function(Exp) => Entry::new(Call("exp"), 1, |[a, ..]| f_exp(a), |_, y| only(y)),
    Function(Log) => Entry::new(Call("log"), 1, |[a, ..]| f_log(a), |[a, ..], _| only(1.0 / a)).with_poles(),
    Function(Sqrt) => Entry::new(Call("sqrt"), 1, |[a, ..]| a.sqrt(), |_, y| only(0.5 / y)).with_poles(),
    Function(Softplus) =>
        Entry::new(Call("softplus"), 1, |[a, ..]| a.max(0.0) + f_log1p(f_exp(-a.abs())), |[a, ..], _| only(sigmoid(a))),
    Function(Sin) => Entry::new(Call("sin"), 1, |[a, ..]| f_sin(a), |[a, ..], _| only(f_cos(a))),
    Function(Cos) => Entry::new(Call("cos"), 1, |[a, ..]| f_cos(a), |[a, ..], _| only(-f_sin(a))),
    Function(Silu) => Entry::new(Call("silu"), 1, |[a, ..]| a * sigmoid(a), |[a, ..], _| only(silu_slope(a))),
    Function(Rsqrt) => Entry::new(Call("rsqrt"), 1, |[a, ..]| f_rsqrt(a), |[a, ..], y| only(-0.5 * y / a)).with_poles(),
    Function(Expm1) => Entry::new(Call("expm1"), 1, |[a, ..]| f_expm1(a), |[a, ..], _| only(f_exp(a))),
    Function(Log1p) =>
        Entry::new(Call("log1p"), 1, |[a, ..]| f_log1p(a), |[a, ..], _| only(1.0 / (1.0 + a))).with_poles(),
    Function(Erf) => Entry::new(Call("erf"), 1, |[a, ..]| f_erf(a), |[a, ..], _| only(FRAC_2_SQRT_PI * f_exp(-a * a))),
    Function(Tan) => Entry::new(Call("tan"), 1, |[a, ..]| f_tan(a), |_, y| only(1.0 + y * y)),
    Function(Atan) => Entry::new(Call("atan"), 1, |[a, ..]| f_atan(a), |[a, ..], _| only(1.0 / (1.0 + a * a))),
    Function(Asin) =>
        Entry::new(Call("asin"), 1, |[a, ..]| f_asin(a), |[a, ..], _| only(arcsine_slope(a))).with_poles(),
    Function(Acos) =>
        Entry::new(Call("acos"), 1, |[a, ..]| f_acos(a), |[a, ..], _| only(-arcsine_slope(a))).with_poles(),
    Function(Exp2) => Entry::new(Call("exp2"), 1, |[a, ..]| f_exp2(a), |_, y| only(LN_2 * y)),
    Function(Log2) => Entry::new(Call("log2"), 1, |[a, ..]| f_log2(a), |[a, ..], _| only(LOG2_E / a)).with_poles(),
    Atan2 => Entry::new(Call("atan2"), 2, |[a, b, _]| f_atan2(a, b), angle_slopes),
    Abs => Entry::new(Call("abs"), 1, |[a, ..]| a.abs(), |[a, ..], _| only(a.signum())),
    Floor => Entry::new(Call("floor"), 1, |[a, ..]| a.floor(), flat),
    Ceil => Entry::new(Call("ceil"), 1, |[a, ..]| a.ceil(), flat),
    Trunc => Entry::new(Call("trunc"), 1, |[a, ..]| a.trunc(), flat),
    Round => Entry::new(Call("round"), 1, |[a, ..]| a.round_ties_even(), flat),
    Sign => Entry::new(Call("sign"), 1, |[a, ..]| sign(a), flat),
    Min => Entry::new(Call("min"), 2, |[a, b, _]| a.min(b), choice),
    Max => Entry::new(Call("max"), 2, |[a, b, _]| a.max(b), choice),
    Add => Entry::new(Infix("+"), 2, |[a, b, _]| a + b, |_, _| [1.0, 1.0, 0.0]),
    Sub => Entry::new(Infix("-"), 2, |[a, b, _]| a - b, |_, _| [1.0, -1.0, 0.0]),
    Mul => Entry::new(Infix("*"), 2, |[a, b, _]| a * b, |[a, b, _], _| [b, a, 0.0]),
    Div => Entry::new(Infix("/"), 2, |[a, b, _]| a / b, |[_, b, _], y| [1.0 / b, -y / b, 0.0]).with_poles(),
    Mod => Entry::new(
        Infix("%"),
        2,
        |[a, b, _]| remainder_terms(a, b).iter().sum(),
        |[a, b, _], y| [1.0, ((y - a) / b).round_ties_even(), 0.0],
    ).with_poles(),
    Pow => Entry::new(Infix("**"), 2, |[a, b, _]| f_pow(a, b), power_slopes).with_poles(),
    Less => Entry::new(Infix("<"), 2, |[a, b, _]| f64::from(a < b), flat),
    LessEqual => Entry::new(Infix("<="), 2, |[a, b, _]| f64::from(a <= b), flat),
    Greater => Entry::new(Infix(">"), 2, |[a, b, _]| f64::from(a > b), flat),
    GreaterEqual => Entry::new(Infix(">="), 2, |[a, b, _]| f64::from(a >= b), flat),
    Equal => Entry::new(Infix("=="), 2, |[a, b, _]| f64::from(a == b), flat),
    NotEqual => Entry::new(Infix("!="), 2, |[a, b, _]| f64::from(a != b), flat),
    Neg => Entry::new(Prefix("-"), 1, |[a, ..]| -a, |_, _| only(-1.0)),
    Copy => Entry::new(Unwritten, 1, |[a, ..]| a, |_, _| only(1.0)),
    Fma => Entry::new(Call("fma"), 3, |[a, b, c]| a * b + c, |[a, b, _], _| [b, a, 1.0]),
}

impl Op {
    /// The operations that equations call, by name.
    pub fn calls() -> impl Iterator<Item = (&'static str, Self)> {
        Self::ALL.iter().filter_map(|&op| Some((op.name()?, op)))
    }

    /// The operation that equations write with this sign between its operands.
    pub fn infix(sign: &str) -> Option<Self> {
        Self::ALL.iter().copied().find(|op| matches!(op.entry().notation, Notation::Infix(known) if known == sign))
    }

    /// The name by which equations call it.
    pub fn name(self) -> Option<&'static str> {
        match self.entry().notation {
            Notation::Call(name) => Some(name),
            Notation::Infix(_) | Notation::Prefix(_) | Notation::Unwritten => None,
        }
    }

    /// Whether it gives 1 or 0, by the order of its operands.
    pub fn is_comparison(self) -> bool {
        matches!(self, Self::Less | Self::LessEqual | Self::Greater | Self::GreaterEqual | Self::Equal | Self::NotEqual)
    }

    /// Whether its result leaps at some values of its operands.
    pub fn jumps(self) -> bool {
        self.is_comparison()
            || matches!(
                self,
                Self::Floor | Self::Ceil | Self::Trunc | Self::Round | Self::Sign | Self::Mod | Self::Atan2
            )
    }

    /// Whether its result can need more bits than its operands have.
    pub fn makes_bits(self) -> bool {
        self.always_rounds() || matches!(self, Self::Add | Self::Sub | Self::Mul | Self::Fma | Self::Mod)
    }

    /// Whether a comparison gives 1 for operands in this order. A NaN is in no order.
    #[inline(always)]
    pub fn holds_for(self, order: Option<Ordering>) -> bool {
        match order {
            Some(Ordering::Less) => matches!(self, Self::Less | Self::LessEqual | Self::NotEqual),
            Some(Ordering::Equal) => matches!(self, Self::Equal | Self::LessEqual | Self::GreaterEqual),
            Some(Ordering::Greater) => matches!(self, Self::Greater | Self::GreaterEqual | Self::NotEqual),
            None => self == Self::NotEqual,
        }
    }

    /// Whether nearly all its results are irrational, so that `exact` refuses it. A power is judged by each result.
    pub fn is_irrational(self) -> bool {
        matches!(self, Self::Function(_) | Self::Atan2)
    }

    /// Whether it rounds even under `+fused`, since its exact result need not be a binary fraction.
    pub fn always_rounds(self) -> bool {
        matches!(self, Self::Div | Self::Pow) || self.is_irrational()
    }
}

bitflags::bitflags! {
    /// What happened in an operation, besides its result.
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
    pub struct Flags: u8 {
        /// The rounded result lay beyond the format's finite range.
        const OVERFLOW = 1;
        /// The format can neither hold nor saturate the result. NaN stands in for it.
        const INVALID = 2;
        /// The result needs more than [`super::MAX_EXACT_BITS`] bits. NaN stands in for it.
        const TOO_LARGE = 4;
    }
}
