mod functions;
mod native;
mod oracles;
mod parsing;
mod scaled;
mod semantics;

use super::{Flags, Value};

#[track_caller]
fn assert_same(got: &(Value, Flags), want: &(Value, Flags), context: impl FnOnce() -> String) {
    assert!(
        got.0.identical(&want.0) && got.1 == want.1,
        "{}: got {} {:?}, expected {} {:?}",
        context(),
        got.0.exact_text(false),
        got.1,
        want.0.exact_text(false),
        want.1
    );
}

fn describe(name: &str, op: super::Op, operands: &[Value; 3], random: u32) -> String {
    format!("{op:?} of {:?} in {name} with bits {random}", operands.each_ref().map(|value| value.exact_text(false)))
}
