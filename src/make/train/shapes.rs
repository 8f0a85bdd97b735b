//! Finds the weights of bare equations: every name that they read and never assign.

use rustc_hash::FxHashMap;

use crate::base::error::{Place, Result, bail};
use crate::graph::{Callee, Cell, INPUT, Shape, Term, next_shape};
use crate::number::{Notation, Op};

/// The name and dimensions of each weight.
pub type Shapes = Vec<(String, Vec<usize>)>;

/// The state that the logits are computed from: `h`, or else the first.
pub fn output(cell: &Cell) -> &str {
    let mut names = cell.states.iter().map(|state| state.name.text());
    names.clone().find(|name| *name == "h").or(names.next()).unwrap_or_default()
}

/// Refuses a term through which no gradient flows. A comparison may still choose between the branches of `where`.
fn refuse_steps(terms: &[(Term, Place)]) -> Result<()> {
    let is_condition = |id: usize| {
        terms.iter().any(
            |term| matches!(&term.0, Term::Call(call) if call.callee() == Ok(Callee::Where) && call.arguments[0] == id),
        )
    };
    for (id, (term, place)) in terms.iter().enumerate() {
        let op = match term {
            Term::Lookup(..) => {
                bail!(at place, "a table has no gradient by its index, so `T[k]` cannot be trained through")
            }
            Term::Binary(op, ..) if op.is_comparison() && !is_condition(id) => *op,
            Term::Call(call) => match call.callee() {
                Ok(Callee::Map(op @ (Op::Round | Op::Trunc | Op::Ceil | Op::Sign))) => op,
                _ => continue,
            },
            _ => continue,
        };
        if let Notation::Call(name) | Notation::Infix(name) = op.entry().notation {
            bail!(at place, "`{name}` has no gradient, so it cannot be trained through; use a smooth function such as `tanh`");
        }
    }
    Ok(())
}

/// Unless it is declared otherwise, every state and vector has `hidden` elements, and every matrix as many rows.
pub fn infer(cell: &Cell, inputs: usize, hidden: usize) -> Result<Shapes> {
    let mut terms = cell.equations.iter().flat_map(|equation| &equation.value.0);
    if !terms.any(|term| matches!(&term.0, Term::Name(name) if name == INPUT)) {
        bail!("this cell never reads `{INPUT}`, the symbol, so it cannot learn a language; train one that does");
    }
    let is_state = |name: &str| cell.states.iter().any(|state| state.name.text() == name);
    let mut variables: FxHashMap<&str, Shape> = cell
        .states
        .iter()
        .map(|state| {
            (
                state.name.text(),
                Shape::of(&state.dims).filter(|_| !state.dims.is_empty()).unwrap_or(Shape::Vector(hidden)),
            )
        })
        .collect();
    variables.insert(INPUT, Shape::Vector(inputs));
    let mut shapes = Shapes::new();
    for equation in &cell.equations {
        let terms = &equation.value.0;
        refuse_steps(terms)?;
        let multiplied_by = |id: usize| {
            terms.iter().find_map(|term| if let Term::Product(a, b) = term.0 { (a == id).then_some(b) } else { None })
        };
        let mut values = Vec::new();
        for (id, (term, place)) in terms.iter().enumerate() {
            // The columns of a matrix follow from its vector, which comes later.
            let weight = if multiplied_by(id).is_some() { Shape::Matrix(hidden, 0) } else { Shape::Vector(hidden) };
            match next_shape(terms, &values, |name| variables.get(name).copied().unwrap_or(weight)) {
                Ok(shape) => values.push(shape),
                Err(_) if matches!(term, Term::Index(..)) => {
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
            let columns = multiplied_by(id)
                .map(|vector| if let Shape::Matrix(rows, _) = values[vector] { rows } else { values[vector].len() });
            shapes.push((name.clone(), [hidden].into_iter().chain(columns).collect()));
        }
        if !is_state(&equation.variable) {
            variables.insert(&equation.variable, values[values.len() - 1]);
        }
    }
    Ok(shapes)
}
