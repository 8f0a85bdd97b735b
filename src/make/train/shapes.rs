//! Finds the weights of bare equations: every name that they read and never assign.

use rustc_hash::FxHashMap;

use crate::base::error::{Result, bail};
use crate::cell::{Cell, INPUT, Shape, Term, next_shape};

/// The name and dimensions of each weight.
pub type Shapes = Vec<(String, Vec<usize>)>;

/// The state that the logits are computed from: `h`, or else the first.
pub fn output(cell: &Cell) -> &str {
    let mut names = cell.states.iter().map(|state| state.name.text());
    names.clone().find(|name| *name == "h").or(names.next()).unwrap_or_default()
}

/// Every state and vector has `hidden` elements, and every matrix as many rows.
pub fn infer(cell: &Cell, inputs: usize, hidden: usize) -> Result<Shapes> {
    let is_state = |name: &str| cell.states.iter().any(|state| state.name.text() == name);
    let mut variables: FxHashMap<&str, Shape> =
        cell.states.iter().map(|state| (state.name.text(), Shape::Vector(hidden))).collect();
    variables.insert(INPUT, Shape::Vector(inputs));
    let mut shapes = Shapes::new();
    for equation in &cell.equations {
        let terms = &equation.value.0;
        let multiplied_by = |id: usize| {
            terms.iter().find_map(|term| if let Term::MatVec(a, b) = term.0 { (a == id).then_some(b) } else { None })
        };
        let mut values = Vec::new();
        for (id, (term, place)) in terms.iter().enumerate() {
            // The columns of a matrix follow from its vector, which comes later.
            let weight = if multiplied_by(id).is_some() { Shape::Matrix(hidden, 0) } else { Shape::Vector(hidden) };
            match next_shape(terms, &values, |name| variables.get(name).copied().unwrap_or(weight)) {
                Ok(shape) => values.push(shape),
                Err(_) if matches!(term, Term::Slice(..)) => {
                    bail!(at place, "in training each product has `--hidden` elements; give each gate its own weights")
                }
                Err(mismatch) => values.push(mismatch.presumed),
            }
        }
        for (id, (term, place)) in terms.iter().enumerate() {
            let Term::Name(name) = term else { continue };
            if variables.contains_key(name.as_str()) || shapes.iter().any(|shape| shape.0 == *name) {
                continue;
            }
            if cell.equations.iter().any(|equation| equation.variable == *name) {
                bail!(at place, "`{name}` is read before it is assigned; move its equation up, or declare `state {name}`");
            }
            if name == "Wy" || name == "by" {
                bail!(at place, "training gives `{name}` to the readout; use another name");
            }
            let columns = multiplied_by(id).map(|vector| values[vector].len());
            shapes.push((name.clone(), [hidden].into_iter().chain(columns).collect()));
        }
        if !is_state(&equation.variable) {
            variables.insert(&equation.variable, values[values.len() - 1]);
        }
    }
    Ok(shapes)
}
