//! Finds the shape of each state. Conflicts are left for the checker to report.

use rustc_hash::FxHashMap;

use super::graph::INPUT;
use super::shape::{Shape, presumed_shapes};
use super::syntax::{Cell, Equation, Term};

/// What the equations can refer to besides their own variables.
#[derive(Default)]
pub struct Scope<'a> {
    /// The width of `x`; 0 if there is no input.
    pub inputs: usize,
    /// The dimensions of each weight and param.
    pub constants: FxHashMap<&'a str, &'a [usize]>,
}

impl Scope<'_> {
    /// An input of width 1 is a scalar.
    pub(super) fn input(&self) -> Shape {
        if self.inputs > 1 { Shape::Vector(self.inputs) } else { Shape::Scalar }
    }

    fn constant(&self, name: &str) -> Option<Shape> {
        Shape::of(self.constants.get(name)?)
    }
}

/// The shape of each state. One that nothing constrains is a scalar.
pub fn state_shapes<'a>(cell: &'a Cell, readout: Option<&'a Equation>, scope: &Scope<'_>) -> FxHashMap<&'a str, Shape> {
    let of_start = |name: &str| scope.constant(&format!("{name}0")).unwrap_or(Shape::Scalar);
    let mut states = cell.states.iter().map(|state| state.name.text()).map(|name| (name, of_start(name))).collect();
    // What is assigned to a state outranks the columns of a matrix that multiplies it, so that a
    // mismatch blames the one odd matrix.
    for trust_columns in [false, true] {
        while learn(cell, readout, scope, &mut states, trust_columns) {}
    }
    states
}

/// One pass over the equations. Tells whether it found a shape.
fn learn<'a>(
    cell: &'a Cell,
    readout: Option<&'a Equation>,
    scope: &Scope<'_>,
    states: &mut FxHashMap<&'a str, Shape>,
    trust_columns: bool,
) -> bool {
    let mut learnt = false;
    let mut constrain = |states: &mut FxHashMap<&str, Shape>, name: &str, shape: Shape| {
        if let (Some(unknown @ Shape::Scalar), Shape::Vector(_)) = (states.get_mut(name), shape) {
            *unknown = shape;
            learnt = true;
        }
    };
    let mut variables = FxHashMap::from_iter([(INPUT, scope.input())]);
    for (index, equation) in cell.equations.iter().chain(readout).enumerate() {
        let terms = &equation.value.0;
        for (term, _) in terms.iter().filter(|_| trust_columns) {
            if let Term::MatVec(matrix, vector) = term
                && let (Term::Name(matrix), Term::Name(vector)) = (&terms[*matrix].0, &terms[*vector].0)
                && let Some(Shape::Matrix(_, columns)) = scope.constant(matrix)
            {
                constrain(states, vector, Shape::Vector(columns));
            }
        }
        let of_name = |name: &str| {
            let variable = states.get(name).or(variables.get(name)).copied();
            variable.or(scope.constant(name)).unwrap_or(Shape::Scalar)
        };
        let shape = presumed_shapes(terms, of_name)[terms.len() - 1];
        variables.insert(&equation.variable, shape);
        if index < cell.equations.len() {
            constrain(states, &equation.variable, shape);
        }
    }
    learnt
}
