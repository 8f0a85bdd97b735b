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
    /// Why a bound is missing, if one is.
    pub obstacle: Option<String>,
    pub found: Found,
}

impl Bounds {
    pub(super) fn unproved(variable: &str, obstacle: Option<String>) -> Self {
        let (variable, proved) = (variable.to_owned(), [f64::INFINITY; 2]);
        Self { variable, proved, never_overflows: false, obstacle, found: Found::default() }
    }

    /// A signal outweighs a proof.
    pub(super) fn with(self, mut found: Found) -> Self {
        // The reference that measures an error has roundings of its own.
        let ([size, error], [most, most_error]) = (found.reached.each_ref().map(|witness| witness.value), self.proved);
        if size > most || error > most_error + size * 1e-12 {
            let obstacle = "a signal gets past what was proved, which is a fault in tarpit".to_owned();
            return Self { found, ..Self::unproved(&self.variable, Some(obstacle)) };
        }
        found.reached[1].value = error.min(most_error);
        Self { found, ..self }
    }

    /// Those that reach the magnitude, the error, the overflow and the cycle. Each is empty if there is none.
    pub fn signals(&self) -> [&[f64]; 4] {
        let Found { reached: [size, error], overflow, cycle, .. } = &self.found;
        let overflow = overflow.as_ref().map_or(&[][..], |overflow| &overflow.signal);
        [&size.signal, &error.signal, overflow, cycle.as_ref().map_or(&[], |cycle| &cycle.0.signal)]
    }
}
