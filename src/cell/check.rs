//! Resolves names and checks shapes.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::graph::{Assignment, Graph, INPUT, Node, NodeId, Source, Start, State};
use super::infer::{Scope, state_shapes};
use super::shape::{FOLDS, Shape, fold, index_bounds, next_shape, slice_range};
use super::syntax::{Cell, Equation, Term};
use crate::base::error::{Error, Place, Result, bail};
use crate::base::text::{count, nearest, suggest};
use crate::number::Op;

/// The most numbers that all the values of one step may hold together.
pub const MAX_ELEMENTS: usize = 1 << 24;
/// The most weights of a model. A tape keeps a matrix for each use.
pub const MAX_WEIGHTS: usize = 100_000_000;

pub fn check(cell: &Cell, readout: Option<&Equation>, scope: &Scope<'_>) -> Result<Graph> {
    let graph = Graph {
        inputs: scope.inputs,
        reads_samples: false,
        states: Vec::new(),
        nodes: Vec::new(),
        equations: Vec::new(),
        readout: None,
        halt: None,
    };
    let mut checker = Checker {
        cell,
        scope,
        graph,
        states: FxHashMap::default(),
        assigned: FxHashMap::default(),
        elements: 0,
        in_readout: false,
    };
    let shapes = state_shapes(cell, readout, scope);
    for state in &cell.states {
        checker.declare(state, shapes[state.name.text()])?;
    }
    for equation in &cell.equations {
        let assignment = checker.equation(equation)?;
        checker.assigned.insert(&equation.variable, assignment.nodes.end - 1);
        checker.graph.equations.push(assignment);
    }
    checker.assigned.clear();
    checker.in_readout = true;
    checker.graph.readout = readout.map(|readout| checker.equation(readout)).transpose()?;
    checker.graph.halt = cell.halt.as_ref().map(|(halt, most)| Ok((checker.equation(halt)?, *most))).transpose()?;
    limit_weights(&checker.graph).map(|()| checker.graph)
}

fn limit_weights(graph: &Graph) -> Result<()> {
    let mut weights = 0;
    for node in &graph.nodes {
        if let Source::MatVec(_, vector) = node.source {
            weights += node.shape.len() * graph.nodes[vector].shape.len();
        }
        if weights > MAX_WEIGHTS {
            bail!(at node.place, "the products of one step use more than the limit of 10^8 weights");
        }
    }
    Ok(())
}

struct Checker<'a> {
    cell: &'a Cell,
    scope: &'a Scope<'a>,
    graph: Graph,
    states: FxHashMap<&'a str, usize>,
    /// The latest value of each variable assigned so far.
    assigned: FxHashMap<&'a str, NodeId>,
    elements: usize,
    in_readout: bool,
}

/// What a term stands for.
enum Meaning<'a> {
    Value(NodeId),
    Matrix(&'a str),
}

impl<'a> Checker<'a> {
    fn declare(&mut self, state: &'a super::syntax::State, shape: Shape) -> Result<()> {
        let (place, name) = (&state.name, state.name.text());
        if name == INPUT || self.scope.constants.contains_key(name) {
            bail!(at place, "`{name}` is already the input, a weight or a param; give the state another name");
        }
        if self.states.insert(name, self.graph.states.len()).is_some() {
            bail!(at place, "state `{name}` is declared twice");
        }
        let weight = format!("{name}0");
        let start = match (&state.start, self.scope.constants.get(&*weight)) {
            (Some(_), Some(_)) => {
                bail!(at place, "`{name}` has both a start value and the weight `{weight}`; remove one")
            }
            (None, Some([_, _, ..])) => {
                bail!(at place, "`{weight}`, where `{name}` starts, is a matrix; make it a vector")
            }
            (None, Some(_)) => Start::Weight(weight),
            (Some(formula), None) => Start::Formula(formula.clone()),
            (None, None) => Start::Zero,
        };
        self.reserve(shape, place)?;
        self.graph.states.push(State { name: name.to_owned(), shape, start, place: place.clone() });
        Ok(())
    }

    fn reserve(&mut self, shape: Shape, place: &Place) -> Result<()> {
        self.elements += shape.len();
        if self.elements > MAX_ELEMENTS {
            bail!(at place, "the values of one step hold more than the limit of 2^24 numbers");
        }
        Ok(())
    }

    fn push(&mut self, source: Source, shape: Shape, place: &Place) -> Result<NodeId> {
        self.reserve(shape, place)?;
        self.graph.nodes.push(Node { source, shape, place: place.clone() });
        Ok(self.graph.nodes.len() - 1)
    }

    fn equation(&mut self, equation: &'a Equation) -> Result<Assignment> {
        let (first, name, terms) = (self.graph.nodes.len(), equation.variable.as_str(), &equation.value.0);
        if self.scope.constants.contains_key(name) && !self.in_readout {
            bail!(at equation.place, "`{name}` is a weight or param and cannot be assigned; use another name");
        }
        let mut meanings = Vec::with_capacity(terms.len());
        let mut shapes = Vec::with_capacity(terms.len());
        for (term, place) in terms {
            let (meaning, shape) = match term {
                Term::Name(name) => self.name(name, place)?,
                _ => {
                    let shape = next_shape(terms, &shapes, |_| Shape::Scalar)
                        .map_err(|mismatch| Error::new(mismatch.message).at(&terms[mismatch.term].1))?;
                    let source = source(term, place, &meanings, &shapes)?;
                    (Meaning::Value(self.push(source, shape, place)?), shape)
                }
            };
            meanings.push(meaning);
            shapes.push(shape);
        }
        let value = match meanings[terms.len() - 1] {
            Meaning::Value(node) => node,
            Meaning::Matrix(name) => {
                bail!(at equation.value.place(), "`{name}` is a matrix, which can only stand on the left of `@`")
            }
        };
        let mut shape = self.graph.nodes[value].shape;
        if let Some(&state) = self.states.get(name).filter(|_| !self.in_readout) {
            let held = self.graph.states[state].shape;
            if shape != Shape::Scalar && shape.len() != held.len() {
                let (held, given) = (count(held.len(), "element"), shape.len());
                bail!(at equation.place, "state `{name}` has {held} but is assigned {given}; check the sizes of the weights");
            }
            shape = held;
        }
        let last = self.push(Source::Assign(value), shape, equation.value.place())?;
        Ok(Assignment { variable: name.to_owned(), nodes: first..last + 1 })
    }

    fn name(&mut self, name: &'a str, place: &Place) -> Result<(Meaning<'a>, Shape)> {
        let (source, shape) = if let Some(&node) = self.assigned.get(name) {
            return Ok((Meaning::Value(node), self.graph.nodes[node].shape));
        } else if let Some(&state) = self.states.get(name) {
            (Source::State(state), self.graph.states[state].shape)
        } else if let Some(&dims) = self.scope.constants.get(name) {
            match Shape::of(dims) {
                None => bail!(at place, "`{name}` has {} dimensions; a weight has at most 2", dims.len()),
                Some(shape @ Shape::Matrix(..)) => return Ok((Meaning::Matrix(name), shape)),
                Some(shape) => (Source::Constant(name.to_owned()), shape),
            }
        } else if name == INPUT && self.scope.inputs > 0 && !self.in_readout {
            (Source::Input, self.scope.input())
        } else {
            return Err(self.unknown(name).at(place));
        };
        Ok((Meaning::Value(self.push(source, shape, place)?), shape))
    }

    fn unknown(&self, name: &str) -> Error {
        let is_variable = self.cell.equations.iter().any(|equation| equation.variable == name);
        let known = self.states.keys().chain(self.assigned.keys()).chain(self.scope.constants.keys()).copied().sorted();
        Error::new(if self.scope.inputs == 0 {
            format!("unknown name `{name}`; only numbers, operators and functions can be used here")
        } else if self.in_readout && (is_variable || name == INPUT) {
            format!("the readout sees only states, weights and params; make a state that holds `{name}`")
        } else if is_variable {
            format!("`{name}` is read before it is assigned; move its equation up, or declare `state {name}`")
        } else {
            let near = nearest(name, known.clone());
            let hint =
                near.map_or_else(|| suggest(name, known.chain([INPUT])), |near| format!("did you mean `{near}`?"));
            format!("unknown name `{name}`: it is no state, variable, weight or param; {hint}")
        })
    }
}

/// What computes a term whose operands fit it.
fn source(term: &Term, place: &Place, meanings: &[Meaning<'_>], shapes: &[Shape]) -> Result<Source> {
    let node = |id: &usize| match meanings[*id] {
        Meaning::Value(node) => node,
        Meaning::Matrix(_) => unreachable!("the rule for shapes refuses a matrix here"),
    };
    let slice = |a: &usize, (start, end)| {
        let range = slice_range(start, end, shapes[*a].len()).expect("the rule for shapes has checked the bounds");
        Source::Slice(node(a), range.start)
    };
    Ok(match term {
        Term::Name(_) => unreachable!("names are resolved by `name`"),
        Term::Number { value, exact } => Source::Literal { value: value.clone(), exact: *exact },
        Term::Power(..) => bail!(at place, "`**` is for weights and start values; in an equation, write `v * v`"),
        Term::Neg(a) => Source::Map(Op::Neg, [node(a); 2]),
        Term::Binary(op, a, b) => Source::Map(*op, [node(a), node(b)]),
        Term::Slice(a, start, end) => slice(a, (*start, *end)),
        Term::Index(a, index) => slice(a, index_bounds(*index)),
        Term::MatVec(a, b) => match meanings[*a] {
            Meaning::Matrix(name) => Source::MatVec(name.to_owned(), node(b)),
            Meaning::Value(_) => unreachable!("only a weight is a matrix"),
        },
        Term::Call(name, arguments) => {
            if let Some(op) = fold(name.text(), arguments.len()) {
                return Ok(Source::Fold(op, node(&arguments[0])));
            }
            let op = called(name, arguments.len(), place)?;
            Source::Map(op, [node(&arguments[0]), node(&arguments[arguments.len() - 1])])
        }
    })
}

/// The operation of a call that is no fold.
fn called(name: &Place, arguments: usize, call: &Place) -> Result<Op> {
    let text = name.text();
    let can_fold = fold(text, 1).is_some();
    match Op::calls().find(|known| known.0 == text) {
        Some((_, op)) if op.entry().operands == arguments => Ok(op),
        Some(_) if can_fold => bail!(at call, "`{text}` takes two arguments, or one vector"),
        None if !can_fold => {
            let known = Op::calls().chain(FOLDS).map(|known| known.0);
            bail!(at name, "unknown function `{text}`; {}", suggest(text, known))
        }
        _ => bail!(at call, "`{text}` takes one argument"),
    }
}
