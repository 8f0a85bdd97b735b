//! What a state does once it has begun to repeat.

use rug::Integer;

use crate::number::Value;
use crate::tape::Run;

pub enum Cycle {
    /// A fixed point, and the element that moved last.
    Stall { register: usize, state: Vec<Value> },
    /// With the lowest and highest value of each element.
    Round { period: Integer, ranges: Vec<[Value; 2]> },
}

impl Cycle {
    pub fn ranges(state: impl IntoIterator<Item = Value>) -> Vec<[Value; 2]> {
        state.into_iter().map(|value| [value.clone(), value]).collect()
    }

    pub fn widen(ranges: &mut [[Value; 2]], state: impl IntoIterator<Item = Value>) {
        for ([low, high], value) in ranges.iter_mut().zip(state) {
            if value < *low {
                *low = value;
            } else if value > *high {
                *high = value;
            }
        }
    }

    /// `watched` is the register of the element to name. Without it, that is the last to move, or the one that moves most.
    pub fn describe(&self, run: &Run, watched: Option<usize>) -> String {
        let stall = |register: usize, value: &Value| format!("{} stalls at {value}", run.state_name(register));
        match self {
            Self::Stall { register, state } => {
                let register = watched.unwrap_or(*register);
                stall(register, &state[register])
            }
            Self::Round { period, ranges } => {
                let width = |at: &usize| (ranges[*at][1].approximate() - ranges[*at][0].approximate()).max(0.0);
                let widest = (0..ranges.len()).rev().max_by(|a, b| width(a).total_cmp(&width(b)));
                let widest = watched.or(widest).unwrap_or_default();
                let [low, high] = &ranges[widest];
                if low == high {
                    return stall(widest, low);
                }
                format!("cycle of period {period}, {} from {low} to {high}", run.state_name(widest))
            }
        }
    }
}
