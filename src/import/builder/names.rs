//! The names of variables and weights.

use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::graph::{HALT, INPUT, READOUT};
use crate::number::Precision;

/// Of any name from a file, so many bytes are kept.
const LONGEST: usize = 60;

/// A name from a file as one that equations can have: `encoder.0/Conv` is `encoder_0_Conv`.
pub fn plain(name: &str) -> String {
    let joined = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).join("_");
    let kept = joined[joined.len().saturating_sub(LONGEST)..].trim_start_matches('_');
    if kept.starts_with(|c: char| c.is_ascii_alphabetic()) { kept.to_owned() } else { format!("v{kept}") }
}

pub struct Names {
    taken: FxHashSet<String>,
    /// The last number that each name has been given.
    numbers: FxHashMap<String, usize>,
}

impl Default for Names {
    fn default() -> Self {
        let words = [INPUT, READOUT, HALT, "state", "for", "end", "None"].into_iter().chain(Precision::KEYWORDS);
        Self { taken: words.map(str::to_owned).collect(), numbers: FxHashMap::default() }
    }
}

impl Names {
    /// Takes `name`, or if that is taken, the same with a number.
    pub fn fresh(&mut self, name: &str) -> String {
        self.fresh_with(name, &[""])
    }

    /// Likewise for a name that must be free with each of `endings`.
    pub fn fresh_with(&mut self, name: &str, endings: &[&str]) -> String {
        let mut free = name.to_owned();
        while endings.iter().any(|ending| self.taken.contains(&format!("{free}{ending}"))) {
            let number = self.numbers.entry(name.to_owned()).or_insert(1);
            *number += 1;
            free = format!("{name}_{number}");
        }
        self.taken.extend(endings.iter().map(|ending| format!("{free}{ending}")));
        free
    }
}
