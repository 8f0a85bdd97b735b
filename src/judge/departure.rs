//! How a run has failed at a step, in words.

use rug::Integer;

use super::recent::LASTING;
use crate::number::Value;
use crate::tape::Variable;

/// A reference this many times smaller than the value is only its own rounding error.
const NEGLIGIBLE: f64 = 1e6;

/// The first element to leave the reference, or to break an assertion.
#[derive(Clone, Debug)]
pub struct Departed {
    pub step: Integer,
    /// The watched variable, its element, and the register of that. An assertion has none.
    pub element: Option<(String, usize, usize)>,
    /// Whether the tolerance is a share of a reference that has been 0 so far, and so allows no error.
    pub has_zero_reference: bool,
    /// Whether the reference has no finite value either.
    pub has_no_reference: bool,
    /// What the element should have been.
    pub expected: Option<Value>,
    /// For people.
    pub text: String,
}

impl Departed {
    /// `peak` is the reference's, if the tolerance is a share of that alone.
    pub(super) fn from_reference(
        step: Integer,
        (variable, element): (&Variable, usize),
        [value, reference]: [Value; 2],
        peak: Option<f64>,
    ) -> Self {
        let name = variable.element_name(element);
        let text = match reference.is_nan() && value.is_nan() {
            true => format!("step {step}: {name} is nan, and so is its reference"),
            false => format!("step {step}: {name} is {value}, not {reference}"),
        };
        Self {
            step,
            element: Some((variable.name.clone(), element, variable.span.start + element)),
            has_zero_reference: value.is_finite()
                && peak.is_some_and(|peak| peak * NEGLIGIBLE < value.approximate().abs()),
            has_no_reference: !reference.is_finite(),
            expected: Some(reference),
            text,
        }
    }

    pub(super) fn lasting(self) -> Self {
        Self { text: format!("{}, and it has been off for {LASTING} steps", self.text), ..self }
    }

    pub(super) fn from_assertion(step: Integer, assertion: &Variable, element: usize, value: &Value) -> Self {
        let what = if value.is_nan() { "nan" } else { "false" };
        let place =
            if assertion.span.len > 1 { format!(" at {}", assertion.shape.subscript(element)) } else { String::new() };
        let text = format!("step {step}: `{}` is {what}{place}", assertion.name);
        Self { step, element: None, has_zero_reference: false, has_no_reference: false, expected: None, text }
    }
}
