//! What is known of a variable, and the signals that show it.

/// A signal, row by row, and what it reaches.
#[derive(Clone, Default)]
pub struct Witness {
    pub signal: Vec<f64>,
    pub value: f64,
    pub element: usize,
}

#[derive(Clone, Default)]
pub struct Found {
    /// For the magnitude, and for the error. Each reaches its value at its last step.
    pub reached: [Witness; 2],
    pub overflow: Option<Overflow>,
    /// The elements of the variable itself that some signal has made overflow.
    pub overflowing: Vec<usize>,
    /// The signal ends in silence, once round the cycle of this period.
    pub cycle: Option<(Witness, u64)>,
    pub is_cut_short: bool,
}

#[derive(Clone)]
pub struct Overflow {
    /// It overflows at its last step. It is empty if a constant does.
    pub signal: Vec<f64>,
    /// What overflows, in words.
    pub what: String,
}

/// What is known of one variable. Each pair is of its magnitude, and of its error.
#[derive(Clone)]
pub struct Bounds {
    pub variable: String,
    pub proved: [f64; 2],
    pub never_overflows: bool,
    /// Why nothing was proved, if that is so.
    pub obstacle: Option<String>,
    pub found: Found,
}

impl Bounds {
    pub(super) fn unproved(variable: &str, obstacle: Option<String>) -> Self {
        let (variable, proved) = (variable.to_owned(), [f64::INFINITY; 2]);
        Self { variable, proved, never_overflows: false, obstacle, found: Found::default() }
    }

    /// Those that reach the magnitude, the error, the overflow and the cycle. Each is empty if there is none.
    pub fn signals(&self) -> [&[f64]; 4] {
        let Found { reached: [size, error], overflow, cycle, .. } = &self.found;
        let overflow = overflow.as_ref().map_or(&[][..], |overflow| &overflow.signal);
        [&size.signal, &error.signal, overflow, cycle.as_ref().map_or(&[], |cycle| &cycle.0.signal)]
    }
}
