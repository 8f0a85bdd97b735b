//! Finds the shape of each state. Conflicts are left for the checker to report.

use rustc_hash::FxHashMap;

use super::nodes::Input;
use super::rule::presumed_shape;
use super::shape::Shape;
use super::syntax::{Cell, Equation, State, Term};

/// What the equations can refer to besides their own variables.
#[derive(Default)]
pub struct Scope<'a> {
    pub inputs: Vec<Input>,
    /// The dimensions of each weight and param.
    pub constants: FxHashMap<&'a str, &'a [usize]>,
    /// The sizes of the inputs, which are exact in any format. Any other use of a name comes first.
    pub sizes: FxHashMap<&'a str, usize>,
}

impl Scope<'_> {
    fn constant(&self, name: &str) -> Option<Shape> {
        match self.constants.get(name) {
            Some(dims) => Shape::of(dims),
            None => self.sizes.contains_key(name).then_some(Shape::Scalar),
        }
    }

    /// What the declaration of a state says of its shape.
    fn declared(&self, state: &State) -> Option<Shape> {
        let of_formula = state.start.as_ref().and_then(|start| presumed_shape(&start.0, |_| Some(Shape::Scalar)));
        let of_weight = self.constant(&format!("{}0", state.name.text()));
        [Shape::of(&state.dims), of_formula, of_weight].into_iter().flatten().find(|shape| *shape != Shape::Scalar)
    }
}

/// What is taken into account, each only once those before it tell no more. So a mismatch blames the one odd matrix.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Clue {
    /// What is assigned to a state.
    Assignments,
    /// The columns of a matrix of weights that multiplies it.
    Columns,
    /// What is assigned to it if the other unknown states are scalars, as in `v = [s, t]`.
    RestAreScalars,
}

/// The shape of each state. One that nothing constrains is a scalar.
pub fn state_shapes<'a>(cell: &'a Cell, readout: Option<&'a Equation>, scope: &Scope<'_>) -> FxHashMap<&'a str, Shape> {
    let mut states = cell.states.iter().map(|state| (state.name.text(), scope.declared(state))).collect();
    for clue in [Clue::Assignments, Clue::Columns, Clue::RestAreScalars] {
        while learn(cell, readout, scope, &mut states, clue) {}
    }
    states.into_iter().map(|(name, shape)| (name, shape.unwrap_or(Shape::Scalar))).collect()
}

/// One pass over the equations. Tells whether it found a shape.
fn learn<'a>(
    cell: &'a Cell,
    readout: Option<&'a Equation>,
    scope: &Scope<'_>,
    states: &mut FxHashMap<&'a str, Option<Shape>>,
    clue: Clue,
) -> bool {
    let mut learnt = false;
    let mut constrain = |states: &mut FxHashMap<&str, Option<Shape>>, name: &str, shape: Shape| {
        if let Some(unknown @ None) =
            states.get_mut(name).filter(|_| shape != Shape::Scalar && (shape.len() > 1 || clue != Clue::RestAreScalars))
        {
            *unknown = Some(shape);
            learnt = true;
        }
    };
    let mut variables: FxHashMap<&str, _> =
        scope.inputs.iter().map(|input| (&*input.name, Some(input.shape))).collect();
    for (index, equation) in cell.equations.iter().chain(readout).enumerate() {
        let terms = &equation.value.0;
        for (term, _) in terms.iter().filter(|_| clue != Clue::Assignments) {
            if let Term::Product(matrix, vector) = term
                && let (Term::Name(matrix), Term::Name(vector)) = (&terms[*matrix].0, &terms[*vector].0)
                && let Some(Shape::Matrix(_, columns)) = scope.constant(matrix)
            {
                constrain(states, vector, Shape::Vector(columns));
            }
        }
        let of_name =
            |name: &str| states.get(name).or(variables.get(name)).copied().unwrap_or_else(|| scope.constant(name));
        let otherwise = (clue == Clue::RestAreScalars).then_some(Shape::Scalar);
        let shape = presumed_shape(terms, |name| of_name(name).or(otherwise));
        variables.insert(&equation.variable, shape);
        if let Some(shape) = shape.filter(|_| index < cell.equations.len()) {
            constrain(states, &equation.variable, shape);
        }
    }
    learnt
}
