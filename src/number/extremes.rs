//! The least and the greatest of some doubles.

/// NaN is left out. Of two zeros, the first is kept.
#[derive(Clone, Copy)]
pub struct Extremes {
    pub low: f64,
    pub high: f64,
}

impl Extremes {
    pub const NONE: Self = Self { low: f64::INFINITY, high: f64::NEG_INFINITY };

    pub fn of(values: impl IntoIterator<Item = f64>) -> Self {
        values.into_iter().fold(Self::NONE, Self::with)
    }

    pub fn is_empty(self) -> bool {
        self.low > self.high
    }

    #[inline(always)]
    pub fn with(self, value: f64) -> Self {
        self.union(Self { low: value, high: value })
    }

    /// Unlike `min` and `max`, each of these choices is one vector instruction.
    #[inline(always)]
    pub fn union(self, other: Self) -> Self {
        Self {
            low: if other.low < self.low { other.low } else { self.low },
            high: if other.high > self.high { other.high } else { self.high },
        }
    }
}
