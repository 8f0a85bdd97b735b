//! A value of a graph, and what it has to do with time.

use crate::base::error::{Error, Result, bail};
use crate::import::builder::Value;

/// The axis of a value along which the steps lie. The builder has the present step alone, so there its length is 1.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Along {
    pub axis: usize,
    /// How many steps of zeros have been put before the first. A convolution may look ahead by as many.
    pub lead: usize,
    /// How much longer than the signal the axis is.
    pub extra: i64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Time {
    /// A constant, or a value within one step.
    None,
    Along(Along),
    /// What the last step gives, which a model gives at every step.
    Last,
    /// The number of the step, plus the constant that the value is.
    Counter,
}

#[derive(Clone)]
pub struct Flow {
    pub value: Value,
    pub time: Time,
}

pub fn looks_ahead(how: &str) -> Error {
    Error::new(format!("it {how}, so it looks ahead in time"))
}

impl From<Value> for Flow {
    fn from(value: Value) -> Self {
        Self { value, time: Time::None }
    }
}

impl Time {
    pub fn along(axis: usize) -> Self {
        Self::Along(Along { axis, lead: 0, extra: 0 })
    }

    pub fn axis(self) -> Option<usize> {
        if let Self::Along(along) = self { Some(along.axis) } else { None }
    }

    /// With the steps along another axis, if it has any.
    pub fn moved(self, to: impl FnOnce(usize) -> usize) -> Self {
        if let Self::Along(along) = self { Self::Along(Along { axis: to(along.axis), ..along }) } else { self }
    }

    /// That of a result which is made of both.
    pub fn with(self, other: Self) -> Result<Self> {
        match (self, other) {
            (Self::Counter, _) | (_, Self::Counter) => bail!("it computes with the number of the step"),
            (Self::None, time) | (time, Self::None) => Ok(time),
            _ if self == other => Ok(self),
            _ => Err(looks_ahead("mixes steps with other steps")),
        }
    }
}

impl Flow {
    /// As the graph has them, in a signal of so many `steps`.
    pub fn dims(&self, steps: usize) -> Vec<usize> {
        let mut dims = self.value.dims().to_vec();
        if let Time::Along(along) = self.time {
            dims[along.axis] = steps.saturating_add_signed(along.extra as isize);
        }
        dims
    }

    pub fn rank(&self) -> usize {
        self.value.dims().len()
    }

    /// Another value at the same time.
    pub fn with(&self, value: Value) -> Self {
        Self { value, time: self.time }
    }

    /// Refuses an operation along `axes`, if the steps lie along one.
    pub fn require_within_step(&self, axes: &[usize]) -> Result<()> {
        if self.time.axis().is_some_and(|axis| axes.contains(&axis)) {
            Err(looks_ahead("works along the steps"))
        } else {
            Ok(())
        }
    }
}
