//! How PyTorch names the entries of a state dict.

use itertools::Itertools;

pub const RECURRENT_PARAMETERS: [&str; 5] = ["weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_hr"];

/// Whether `key` names a parameter of a recurrent module.
pub fn is_recurrent_parameter(key: &str) -> bool {
    let is_layer = |number: &str| number.trim_end_matches("_reverse").parse::<usize>().is_ok();
    let mut suffixes = RECURRENT_PARAMETERS.iter().filter_map(|parameter| key.strip_prefix(parameter));
    suffixes.any(|suffix| suffix.is_empty() || suffix.strip_prefix("_l").is_some_and(is_layer))
}

/// The name of what `key` leads to from `parent`.
pub fn join(parent: &str, key: &str) -> String {
    if parent.is_empty() { key.to_owned() } else { format!("{parent}.{key}") }
}

/// Whether the name is that of a parameter of a linear, embedding or recurrent module.
pub fn is_parameter(name: &str) -> bool {
    let key = name.rsplit('.').next().unwrap_or(name);
    matches!(key, "weight" | "bias") || is_recurrent_parameter(key)
}

/// Whether the name lies in an optimiser's `state_dict()`, which has `state.NUMBER` and `param_groups.NUMBER`.
pub fn is_of_optimizer(name: &str) -> bool {
    let holds_state =
        |(key, number, _): (&str, &str, &str)| matches!(key, "state" | "param_groups") && number.parse::<u64>().is_ok();
    !is_parameter(name) && name.split('.').tuple_windows().any(holds_state)
}
