//! A bound on the long numbers of one input. `1e999999` is 8 bytes to write, but 290 kB to hold.

use super::{MAX_EXACT_BITS, Value};
use crate::base::error::{Result, bail};

/// A number of up to this many bits is not counted. That covers the range of `fp128`.
const SHORT_BITS: i64 = 1 << 15;

#[derive(Default)]
pub struct Allowance {
    spent: i64,
}

impl Allowance {
    pub fn spend(&mut self, value: &Value) -> Result<()> {
        let Value::Long(real) = value else { return Ok(()) };
        // A power of two costs nothing to hold.
        let bits = real.size() - real.exp().abs();
        if bits > SHORT_BITS {
            self.spent += bits;
        }
        if self.spent > 2 * MAX_EXACT_BITS {
            bail!(
                "the very long numbers up to here need more than the limit of 2^25 bits in all; use smaller exponents"
            );
        }
        Ok(())
    }
}
