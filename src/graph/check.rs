//! Resolves names and checks shapes.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::call::Callee;
use super::infer::{Scope, state_shapes};
use super::moves;
use super::nodes::{Assignment, Graph, INPUT, NodeId, READOUT, Source, Start, State};
use super::rule::{Selection, next_shape, order_of_axes};
use super::shape::Shape;
use super::syntax::{self, Call, Cell, Equation, Term, TermId};
use super::tensors::Growing;
use super::window::Window;
use crate::base::error::{Error, Place, Result, bail};
use crate::base::text::{nearest, suggest};
use crate::number::Op;
use crate::number::Value;

const CHECKED: &str = "the rule for shapes has checked it";

/// The most weights of a model, and the most terms in the products of one step.
pub const MAX_WEIGHTS: usize = 100_000_000;

pub fn check(cell: &Cell, readout: Option<&Equation>, scope: &Scope<'_>) -> Result<Graph> {
    let graph = Graph {
        inputs: scope.inputs.iter().map(|input| input.shape.len()).sum(),
        named_inputs: scope.inputs.clone(),
        reads_samples: false,
        states: Vec::new(),
        nodes: Vec::new(),
        equations: Vec::new(),
        readout: None,
        halt: None,
        assertions: Vec::new(),
        carried: Vec::new(),
        biased_convolutions: Vec::new(),
        reference: None,
    };
    let mut checker = Checker {
        cell,
        scope,
        out: Growing { graph, elements: 0, is_guarded: false },
        states: FxHashMap::default(),
        assigned: FxHashMap::default(),
        in_readout: false,
        in_assertion: false,
    };
    let shapes = state_shapes(cell, readout, scope);
    for state in &cell.states {
        checker.declare(state, shapes[state.name.text()])?;
    }
    for equation in &cell.equations {
        let assignment = checker.equation(equation)?;
        checker.assigned.insert(&equation.variable, assignment.nodes.end - 1);
        checker.out.graph.equations.push(assignment);
    }
    checker.in_readout = true;
    checker.out.graph.readout = readout.map(|readout| checker.equation(readout)).transpose()?;
    checker.out.graph.halt = cell.halt.as_ref().map(|(halt, most)| Ok((checker.equation(halt)?, *most))).transpose()?;
    checker.in_assertion = true;
    checker.out.graph.assertions = cell.assertions.iter().map(|assertion| checker.equation(assertion)).try_collect()?;
    limit_products(&checker.out.graph).map(|()| checker.out.graph)
}

fn limit_products(graph: &Graph) -> Result<()> {
    let mut terms = 0;
    for node in &graph.nodes {
        terms += node.shape.len() * graph.terms(node);
        if terms > MAX_WEIGHTS {
            bail!(at node.place, "the products of one step use more than the limit of 10^8 weights or terms");
        }
    }
    Ok(())
}

struct Checker<'a> {
    cell: &'a Cell,
    scope: &'a Scope<'a>,
    out: Growing,
    states: FxHashMap<&'a str, usize>,
    /// The latest value of each variable assigned so far.
    assigned: FxHashMap<&'a str, NodeId>,
    in_readout: bool,
    /// An assertion is judged right after a step, so nothing need be kept for it.
    in_assertion: bool,
}

/// What a term stands for.
#[derive(Clone, Copy)]
enum Meaning<'a> {
    Value(NodeId),
    /// A matrix of weights. It needs no registers as long as it only multiplies a vector.
    Matrix(&'a str),
}

/// An expression, as far as it has been checked.
struct Checked<'a> {
    terms: &'a [(Term, Place)],
    meanings: Vec<Meaning<'a>>,
    shapes: Vec<Shape>,
}

impl Checked<'_> {
    /// Of the term in hand.
    fn place(&self) -> &Place {
        &self.terms[self.shapes.len()].1
    }
}

/// For each term, whether it lies in a branch of `where`. The terms of the branches follow those of the condition.
fn guarded(terms: &[(Term, Place)]) -> Vec<bool> {
    let mut is_guarded = vec![false; terms.len()];
    for (term, _) in terms {
        if let Term::Call(call) = term
            && call.callee() == Ok(Callee::Where)
        {
            is_guarded[call.arguments[0] + 1..=call.arguments[2]].fill(true);
        }
    }
    is_guarded
}

impl<'a> Checker<'a> {
    fn input(&self, name: &str) -> Option<usize> {
        self.scope.inputs.iter().position(|input| input.name == name)
    }

    fn declare(&mut self, state: &'a syntax::State, shape: Shape) -> Result<()> {
        let (place, name) = (&state.name, state.name.text());
        if name == INPUT || self.input(name).is_some() || self.scope.constants.contains_key(name) {
            bail!(at place, "`{name}` is already the input, a weight or a param; give the state another name");
        }
        if self.states.insert(name, self.out.graph.states.len()).is_some() {
            bail!(at place, "state `{name}` is declared twice");
        }
        self.out.reserve(shape.len(), place)?;
        let weight = format!("{name}0");
        let (start, given) = match (&state.start, self.scope.constants.get(&*weight)) {
            (Some(_), Some(_)) => {
                bail!(at place, "`{name}` has both a start value and the weight `{weight}`; remove one")
            }
            (None, Some(dims)) => (Start::Weight(weight.clone()), shape_of_weight(&weight, dims, place)?),
            (Some(formula), None) => (Start::Formula(formula.clone()), shape_of_formula(&formula.0)?),
            (None, None) => (Start::Zero, Shape::Scalar),
        };
        if given != Shape::Scalar && given != shape {
            bail!(at place, "state `{name}` has {shape} but its start value has {given}; make them equal");
        }
        self.out.graph.states.push(State { name: name.to_owned(), shape, start, place: place.clone() });
        Ok(())
    }

    fn equation(&mut self, equation: &'a Equation) -> Result<Assignment> {
        let (first, name, terms) = (self.out.graph.nodes.len(), equation.variable.as_str(), &equation.value.0);
        if self.scope.constants.contains_key(name) && !self.in_readout {
            bail!(at equation.place, "`{name}` is a weight or param and cannot be assigned; use another name");
        }
        let mut checked = Checked { terms, meanings: Vec::new(), shapes: Vec::new() };
        for ((term, place), is_guarded) in terms.iter().zip(guarded(terms)) {
            self.out.is_guarded = is_guarded;
            let (meaning, shape) = match term {
                Term::Name(name) => self.name(name, place)?,
                Term::Earlier(name, ago) => {
                    let mut assignments =
                        self.out.graph.equations.iter().rev().filter(|earlier| earlier.variable == *name);
                    let node = assignments.nth(*ago).expect("the parser has counted them").nodes.end - 1;
                    (Meaning::Value(node), self.out.graph.nodes[node].shape)
                }
                _ => {
                    let shape = next_shape(terms, &checked.shapes, |_| Shape::Scalar)
                        .map_err(|mismatch| Error::new(mismatch.message).at(place))?;
                    // Before the source, which may list every element.
                    self.out.reserve(shape.len(), place)?;
                    let source = self.source(term, shape, &checked)?;
                    (Meaning::Value(self.out.add(source, shape, place)), shape)
                }
            };
            checked.meanings.push(meaning);
            checked.shapes.push(shape);
        }
        let value = self.value(terms.len() - 1, &checked)?;
        let mut shape = self.out.graph.nodes[value].shape;
        if let Some(&state) = self.states.get(name).filter(|_| !self.in_readout) {
            let held = self.out.graph.states[state].shape;
            if shape != Shape::Scalar && shape != held && shape.len().max(held.len()) > 1 {
                let given = if let (Shape::Vector(len), Shape::Vector(_)) = (shape, held) {
                    len.to_string()
                } else {
                    shape.to_string()
                };
                bail!(at equation.place, "state `{name}` has {held} but is assigned {given}; check the sizes of the weights");
            }
            shape = held;
        }
        let last = self.out.push(Source::Assign(value), shape, equation.value.place())?;
        Ok(Assignment { variable: name.to_owned(), nodes: first..last + 1 })
    }

    fn name(&mut self, name: &'a str, place: &Place) -> Result<(Meaning<'a>, Shape)> {
        let assigned = self.assigned.get(name).copied();
        let in_place = match &self.out.graph.readout {
            Some(readout) if self.in_assertion && name == READOUT => Some(readout.nodes.end - 1),
            _ if self.in_assertion => assigned.filter(|_| !self.states.contains_key(name)),
            _ => assigned.filter(|_| !self.in_readout),
        };
        let (source, shape) = if let Some(node) = in_place {
            return Ok((Meaning::Value(node), self.out.graph.nodes[node].shape));
        } else if let Some(&state) = self.states.get(name) {
            (Source::State(state), self.out.graph.states[state].shape)
        } else if let Some(&dims) = self.scope.constants.get(name) {
            match shape_of_weight(name, dims, place)? {
                shape @ Shape::Matrix(..) => return Ok((Meaning::Matrix(name), shape)),
                shape => (Source::Constant(name.to_owned()), shape),
            }
        } else if let Some(node) = assigned {
            (self.carry(name, node), self.out.graph.nodes[node].shape)
        } else if let Some(input) = self.input(name) {
            let shape = self.scope.inputs[input].shape;
            if !self.in_readout || self.in_assertion {
                (Source::Input(input), shape)
            } else {
                let node = self.out.push(Source::Input(input), shape, place)?;
                (self.carry(name, node), shape)
            }
        } else if let Some(&size) = self.scope.sizes.get(name).filter(|_| !self.is_variable(name)) {
            (Source::Literal { value: Value::Double(size as f64), exact: true }, Shape::Scalar)
        } else {
            return Err(self.unknown(name).at(place));
        };
        Ok((Meaning::Value(self.out.push(source, shape, place)?), shape))
    }

    /// Keeps a variable for the readout.
    fn carry(&mut self, name: &str, node: NodeId) -> Source {
        let carried = &mut self.out.graph.carried;
        Source::Carried(carried.iter().position(|known| known.0 == name).unwrap_or_else(|| {
            carried.push((name.to_owned(), node));
            carried.len() - 1
        }))
    }

    fn is_variable(&self, name: &str) -> bool {
        self.cell.equations.iter().any(|equation| equation.variable == name)
    }

    fn unknown(&self, name: &str) -> Error {
        let known = self.states.keys().chain(self.assigned.keys()).chain(self.scope.constants.keys()).copied().sorted();
        let inputs = self.scope.inputs.iter().map(|input| input.name.as_str());
        Error::new(if self.scope.inputs.is_empty() {
            format!("unknown name `{name}`; only numbers, operators and functions can be used here")
        } else if self.is_variable(name) {
            format!("`{name}` is read before it is assigned; move its equation up, or declare `state {name}`")
        } else {
            let near = nearest(name, known.clone());
            let hint =
                near.map_or_else(|| suggest(name, known.chain(inputs)), |near| format!("did you mean `{near}`?"));
            format!("unknown name `{name}`: it is no state, variable, weight or param; {hint}")
        })
    }

    /// The node of a term that has been checked.
    fn value(&mut self, term: TermId, checked: &Checked<'a>) -> Result<NodeId> {
        match checked.meanings[term] {
            Meaning::Value(node) => Ok(node),
            Meaning::Matrix(name) => {
                self.out.push(Source::Constant(name.to_owned()), checked.shapes[term], &checked.terms[term].1)
            }
        }
    }

    fn values(&mut self, terms: &[TermId], checked: &Checked<'a>) -> Result<Vec<NodeId>> {
        terms.iter().map(|&term| self.value(term, checked)).collect()
    }

    /// What computes a term whose operands fit it.
    fn source(&mut self, term: &Term, shape: Shape, checked: &Checked<'a>) -> Result<Source> {
        let shapes = &checked.shapes;
        Ok(match term {
            Term::Name(_) | Term::Earlier(..) => unreachable!("names are resolved by `name`"),
            Term::Number { value, exact } => Source::Literal { value: value.clone(), exact: *exact },
            Term::Scale(name, otherwise) => {
                if !self.is_variable(name) && !self.states.contains_key(name.as_str()) {
                    bail!(at checked.place(), "`{name}` is no variable or state, so it has no format to give a scale");
                }
                if shape != Shape::Scalar {
                    bail!(at checked.place(), "a scale is one number, and this has {shape}");
                }
                Source::Scale(name.clone(), self.value(*otherwise, checked)?)
            }
            Term::Neg(a) => Source::Map(Op::Neg, [self.value(*a, checked)?; 2]),
            Term::Binary(op, a, b) => Source::Map(*op, self.meeting([*a, *b], shape, checked)?),
            Term::Power(a, b) => Source::Map(Op::Pow, self.meeting([*a, *b], shape, checked)?),
            Term::Product(a, b) => match (checked.meanings[*a], shapes[*b]) {
                (Meaning::Matrix(name), Shape::Scalar | Shape::Vector(_)) => {
                    Source::MatVec(name.to_owned(), self.value(*b, checked)?)
                }
                _ => {
                    let factors = [self.value(*a, checked)?, self.value(*b, checked)?];
                    self.out.product(factors, checked.place())?
                }
            },
            Term::Index(a, subscripts) => {
                let selection = Selection::new(shapes[*a], subscripts).expect(CHECKED);
                moves::select(self.value(*a, checked)?, &selection.dims, &selection.stretches)
            }
            Term::Lookup(table, index) => Source::Lookup([self.value(*table, checked)?, self.value(*index, checked)?]),
            Term::Transpose(a) => {
                let order = (0..shapes[*a].rank()).rev().collect_vec();
                moves::transpose(self.value(*a, checked)?, &shapes[*a].dims(), &order)
            }
            Term::List(items) => self.join(items, 1, checked)?,
            Term::Call(call) => self.call(call, shape, checked)?,
        })
    }

    /// The nodes of operands whose elements meet in a result of `shape`.
    fn meeting<const N: usize>(
        &mut self,
        terms: [TermId; N],
        shape: Shape,
        checked: &Checked<'a>,
    ) -> Result<[NodeId; N]> {
        let nodes = self.values(&terms, checked)?.try_into().expect("there is a node for each term");
        self.out.spread(nodes, shape, checked.place())
    }

    fn join(&mut self, parts: &[TermId], runs: usize, checked: &Checked<'a>) -> Result<Source> {
        let shapes = parts.iter().map(|&part| checked.shapes[part]).collect_vec();
        Ok(moves::join(self.values(parts, checked)?, &shapes, runs))
    }

    fn call(&mut self, call: &Call, shape: Shape, checked: &Checked<'a>) -> Result<Source> {
        let (dims, place) = (checked.shapes[call.arguments[0]].dims(), checked.place());
        let (callee, axes) = (call.callee().expect(CHECKED), call.axes_of(dims.len()).expect(CHECKED));
        if callee == Callee::Concat {
            return self.join(&call.arguments, dims[..axes.first().copied().unwrap_or(0)].iter().product(), checked);
        }
        let nodes = self.values(&call.arguments, checked)?;
        let out = &mut self.out;
        Ok(match callee {
            Callee::Map(Op::Fma) => Source::Fma(out.spread([nodes[0], nodes[1], nodes[2]], shape, place)?),
            Callee::Map(op) => Source::Map(op, out.spread([nodes[0], nodes[nodes.len() - 1]], shape, place)?),
            Callee::Fold(op) => out.fold(op, nodes[0], &axes, shape, place)?,
            Callee::Where => Source::Select(out.spread([nodes[0], nodes[1], nodes[2]], shape, place)?),
            Callee::Outer => {
                let column = out.push(Source::View(nodes[0], 0), Shape::Matrix(shape.rows(), 1), &call.name)?;
                Source::Map(Op::Mul, [column, nodes[1]])
            }
            Callee::Reshape | Callee::Concat => Source::View(nodes[0], 0),
            Callee::Broadcast => moves::broadcast(nodes[0], &dims, &shape.dims()),
            Callee::Transpose => {
                moves::transpose(nodes[0], &dims, &order_of_axes(call, checked.terms, dims.len()).expect(CHECKED))
            }
            Callee::Pad => {
                let before = call.for_each_axis("before", 0, dims.len()).expect(CHECKED);
                moves::pad([nodes[0], out.zero(place)], &dims, &before, &shape.dims())
            }
            Callee::Conv { is_transposed } => {
                let window = Window::of_call(call, shape.rank() - 1, is_transposed).expect(CHECKED);
                out.convolve(&nodes, &window, shape, place)?
            }
        })
    }
}

fn shape_of_weight(name: &str, dims: &[usize], place: &Place) -> Result<Shape> {
    let Some(shape) = Shape::of(dims) else {
        bail!(at place, "`{name}` has {} dimensions; a weight has at most 6", dims.len());
    };
    Ok(shape)
}

/// Every name in a start value is a param.
fn shape_of_formula(terms: &[(Term, Place)]) -> Result<Shape> {
    let mut shapes = Vec::new();
    for (_, place) in terms {
        let shape = next_shape(terms, &shapes, |_| Shape::Scalar);
        shapes.push(shape.map_err(|mismatch| Error::new(mismatch.message).at(place))?);
    }
    Ok(shapes[shapes.len() - 1])
}
