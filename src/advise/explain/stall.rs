//! Finds where a state stands still while its reference moves on.

use super::replay::Element;

/// A shorter stretch is the usual wait for the next code.
const LEAST_STEPS: u64 = 16;
/// The reference must move by so many of the run's own steps.
const LEAST_MOVE: f64 = 2.0;

pub struct Stall {
    pub element: Element,
    pub stretch: Stretch,
}

/// Steps over which an element keeps one value.
#[derive(Clone, Copy, Default)]
pub struct Stretch {
    pub steps: [u64; 2],
    pub value: f64,
    /// At the first and the last of them.
    pub reference: [f64; 2],
}

impl Stretch {
    fn at(step: u64, [value, reference]: [f64; 2]) -> Self {
        Self { steps: [step; 2], value, reference: [reference; 2] }
    }

    /// How far the reference has drawn away.
    pub fn lag(&self) -> f64 {
        (self.reference[1] - self.value).abs() - (self.reference[0] - self.value).abs()
    }
}

/// Follows one element of a state.
pub struct Stillness {
    present: Stretch,
    worst: Stretch,
    least_change: f64,
}

impl Stillness {
    pub fn new(start: [f64; 2]) -> Self {
        Self { present: Stretch::at(0, start), worst: Stretch::default(), least_change: f64::INFINITY }
    }

    /// Takes its value in the run and in the reference.
    pub fn add(&mut self, step: u64, values @ [own, reference]: [f64; 2]) {
        if own != self.present.value {
            self.least_change = self.least_change.min((own - self.present.value).abs());
            self.present = Stretch::at(step, values);
            return;
        }
        (self.present.steps[1], self.present.reference[1]) = (step, reference);
        if step - self.present.steps[0] >= LEAST_STEPS && self.present.lag() > self.worst.lag() {
            self.worst = self.present;
        }
    }

    pub fn stall(&self, element: Element) -> Option<Stall> {
        let step = if self.least_change.is_finite() { self.least_change } else { 0.0 };
        (self.worst.lag() > LEAST_MOVE * step).then_some(Stall { element, stretch: self.worst })
    }
}
