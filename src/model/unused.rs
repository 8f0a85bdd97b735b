//! Weights and params that no equation uses, and that may be slips.

use super::equations::Equations;
use super::params::Params;
use super::weights::Weights;
use crate::base::error::{Result, bail};
use crate::base::text::{nearest, shorten};
use crate::graph::{Graph, Term};

/// What people put beside the name of a state for its start value.
const START_MARKS: [&str; 7] = ["0", "o", "00", "init", "initial", "start", "zero"];

/// Refuses an unused weight or param whose name looks like a start value, while a state has none.
///
/// A file of weights may have those of a whole network, so there only a name that has the state's own counts.
pub fn refuse_misspelt_starts(graph: &Graph, equations: &Equations, weights: &Weights, params: &Params) -> Result<()> {
    let starts = equations.cell.states.iter().filter_map(|state| state.start.as_ref());
    let in_weights = weights.iter().flat_map(|weight| &weight.formulas).map(|formula| &formula.1);
    let in_formulas = starts.chain(in_weights).flat_map(|formula| &formula.0).filter_map(|(term, _)| match term {
        Term::Name(name) => Some(name.as_str()),
        _ => None,
    });
    let used: rustc_hash::FxHashSet<&str> = graph.constants().chain(in_formulas).collect();
    let of_weights = weights.dims().map(|(name, _)| (name, weights.file.is_none()));
    let names = of_weights.chain(params.names().map(|name| (name, false)));
    for (name, is_typed) in names.filter(|(name, _)| !used.contains(name)) {
        for state in equations.cell.states.iter().filter(|state| state.start.is_none()) {
            let (state, start) = (state.name.text(), format!("{}0", state.name.text()));
            let is_near = is_typed && nearest(name, [start.as_str()]).is_some();
            if !used.contains(start.as_str()) && (is_near || is_marked(name, state)) {
                bail!(
                    "no equation uses `{}`, and the state `{state}` has no start value; \
                     name it `{start}` if that is what it is, or remove it",
                    shorten(name, 40)
                );
            }
        }
    }
    Ok(())
}

/// Whether `name` is such as `h_0`, `H0` or `initial_h` is for `h`.
fn is_marked(name: &str, state: &str) -> bool {
    let folded = |name: &str| name.to_lowercase().replace(['_', '-', ' '], "");
    let (name, state) = (folded(name), folded(state));
    let is_marked = |stem: &str| {
        let rests = [name.strip_prefix(stem), name.strip_suffix(stem)];
        rests.iter().flatten().any(|rest| START_MARKS.contains(rest))
    };
    [state.as_str(), "state", ""].into_iter().any(is_marked)
}
