//! Phrases that several sections share.

use itertools::Itertools;

use crate::base::text::shorten;
use crate::search::{Search, Size};

/// The model, its params and its precision.
pub fn subject(search: &Search) -> String {
    let name = shorten(&search.model.0.name.split_whitespace().join(" "), 60);
    let name = if name.contains('=') { format!("`{name}`") } else { name };
    let params = if search.params.is_empty() { String::new() } else { format!(" ({})", search.params) };
    let seed = if search.precision.is_stochastic() { format!(" with seed {}", search.seed) } else { String::new() };
    format!("{name}{params} in {}{seed}", shorten(&search.precision.to_string(), 60))
}

/// What to say after `size`, if the input ends there.
pub fn ending(search: &Search, size: &Size) -> &'static str {
    let task = search.the_task();
    match search.largest_size().filter(|&largest| !search.options.repeat && Size::from(largest) == *size) {
        Some(_) if task.signal().is_some() => ", the end of the signal",
        Some(_) => ", the end of the list",
        None => "",
    }
}

/// `a`, `a and b`, or `a, b and c`.
pub fn list(items: &[String]) -> String {
    match items {
        [most @ .., last] if !most.is_empty() => format!("{} and {last}", most.join(", ")),
        _ => items.concat(),
    }
}
