//! What flows through a network as it is read: a tensor that is known, or an expression for one.

use std::rc::Rc;

use crate::import::tensor::Tensor;

/// How tightly an expression holds together, the loosest first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Binding {
    Comparison,
    Sum,
    Product,
    Unary,
    Power,
    Atom,
}

#[derive(Clone)]
pub struct Term {
    pub text: String,
    pub binding: Binding,
    /// As the network has them.
    pub dims: Vec<usize>,
    /// Those of `text`, which has the same elements in the same order, and mostly no axis of length 1.
    pub form: Vec<usize>,
    /// The module that computes it, unless it only moves the elements of variables.
    pub module: Option<String>,
    pub is_integer: bool,
    /// Whether it is weights times a vector, to which a bias may yet be added.
    pub awaits_bias: bool,
}

#[derive(Clone)]
pub enum Value {
    /// With its name in the file, if it has one that tells what it is.
    Known(Tensor, Option<Rc<str>>),
    Term(Term),
}

/// Without the axes of length 1.
pub fn squeezed(dims: &[usize]) -> Vec<usize> {
    dims.iter().copied().filter(|dim| *dim != 1).collect()
}

impl Term {
    /// A name, a call or a subscript, which computes nothing.
    pub fn atom(text: String, dims: Vec<usize>, form: Vec<usize>) -> Self {
        Self { text, binding: Binding::Atom, dims, form, module: None, is_integer: false, awaits_bias: false }
    }

    /// A call or a subscript that moves the elements of this term.
    pub fn moved(&self, text: String, dims: Vec<usize>, form: Vec<usize>) -> Self {
        Self { module: self.module.clone(), is_integer: self.is_integer, ..Self::atom(text, dims, form) }
    }

    /// The text, in parentheses unless it binds at least so tightly.
    pub fn bound(&self, least: Binding) -> String {
        if self.binding < least { format!("({})", self.text) } else { self.text.clone() }
    }
}

impl From<Tensor> for Value {
    fn from(tensor: Tensor) -> Self {
        Self::Known(tensor, None)
    }
}

impl Value {
    pub fn scalar(number: f64) -> Self {
        Tensor::new(Vec::new(), [number]).into()
    }

    pub fn dims(&self) -> &[usize] {
        match self {
            Self::Known(tensor, _) => &tensor.dims,
            Self::Term(term) => &term.dims,
        }
    }

    pub fn len(&self) -> usize {
        self.dims().iter().product()
    }

    pub fn known(&self) -> Option<&Tensor> {
        if let Self::Known(tensor, _) = self { Some(tensor) } else { None }
    }

    pub fn is_integer(&self) -> bool {
        match self {
            Self::Known(tensor, _) => tensor.is_integer,
            Self::Term(term) => term.is_integer,
        }
    }

    pub fn with_integer(mut self, is_integer: bool) -> Self {
        match &mut self {
            Self::Known(tensor, _) => tensor.is_integer = is_integer,
            Self::Term(term) => term.is_integer = is_integer,
        }
        self
    }

    /// The same elements under `dims`, which must have the same product.
    pub fn reshaped(&self, dims: Vec<usize>) -> Self {
        match self {
            Self::Known(tensor, name) => Self::Known(tensor.reshaped(dims), name.clone()),
            Self::Term(term) => Self::Term(Term { dims, ..term.clone() }),
        }
    }
}
