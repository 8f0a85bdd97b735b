//! What a digest takes of a number.

use rug::integer::Order;

use super::Value;
use crate::base::digest::{Content, Hasher};

/// A value has one representation, so its digest does not depend on the type or the spelling that it was read from.
impl Content for Value {
    fn feed(&self, hasher: &mut Hasher) {
        match self {
            Self::Double(double) => hasher.add(&false).add(&double.to_bits()),
            Self::Long(real) => {
                let numerator: Vec<u8> = real.ratio().numer().to_digits(Order::Lsf);
                let denominator: Vec<u8> = real.ratio().denom().to_digits(Order::Lsf);
                hasher.add(&true).add(&real.is_negative()).add(&numerator).add(&denominator).add(&real.exp())
            }
        };
    }
}
