//! The equations of a network so far, with their variables, weights and states.

use std::rc::Rc;

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::names::{Names, plain};
use super::value::{Binding, Term, Value, squeezed};
use crate::base::error::{Result, bail};
use crate::graph::{INPUT, MAX_AXES, MAX_ELEMENTS, MAX_WEIGHTS, READOUT, is_name};
use crate::import::activation::literal;
use crate::import::equations::Equations;
use crate::import::options::Options;
use crate::import::tensor::{ALLOWANCE, MAX_GROWTH, Tensor, size};

/// A longer expression is put in a variable before more is made of it: at all, and in a readout.
const LONG: usize = 64;
const LONG_READOUT: usize = 2000;
const MOVED: &str = "moved";
const MAX_TEXT: usize = 16 << 20;
/// Stands for an input whose numbers are symbols, until an embedding looks them up.
pub(super) const SYMBOL: &str = "$symbol";

/// What a constant is used for, by which it is named if its file gives it no name.
#[derive(Clone, Copy)]
pub enum Role {
    Matrix,
    Bias,
    Factor,
}

pub struct Builder<'o> {
    pub(super) options: &'o Options,
    pub(super) out: Equations,
    pub(super) names: Names,
    /// The part of the network that is being read, which gives its name to what it computes.
    pub module: String,
    /// If the network is a chain of layers and a head, how many layers it has. Its names are then short: `h1`, `Wy`.
    pub chain: Option<usize>,
    /// The layers so far, in words.
    pub(super) layers: Vec<String>,
    pub(super) inputs: Vec<(String, usize)>,
    /// What each state becomes once the step is over.
    pub(super) updates: Vec<(String, Term)>,
    pub has_state: bool,
    /// The inputs and the states, which any module may read.
    shared: Vec<String>,
    /// The weights so far, by the address of their elements, which the tensors keep from being used again.
    weights: FxHashMap<(*const f64, Vec<usize>), String>,
    /// How many elements the file has given, and how many have been made of them.
    loaded: usize,
    made: usize,
}

impl<'o> Builder<'o> {
    pub fn new(options: &'o Options) -> Self {
        let (out, names, module, layers, inputs, updates, shared, weights) = Default::default();
        let (chain, has_state, loaded, made) = (None, false, 0, 0);
        Self { options, out, names, module, chain, layers, inputs, updates, has_state, shared, weights, loaded, made }
    }

    /// Counts a tensor that the file holds.
    pub fn admit(&mut self, dims: &[usize]) -> Result<()> {
        self.loaded += size(dims)?;
        if self.loaded > MAX_WEIGHTS {
            bail!("it takes the network past the limit of 10^8 weights");
        }
        Ok(())
    }

    /// Asks for room for a constant that is made of others.
    pub fn reserve(&mut self, dims: &[usize]) -> Result<()> {
        // An empty tensor can still have a long axis to go through.
        self.made += size(dims)?.max(dims.iter().copied().max().unwrap_or(0));
        if self.made > (self.loaded * MAX_GROWTH + ALLOWANCE).min(4 * MAX_WEIGHTS) {
            bail!(
                "the constants grow past the limit of {MAX_GROWTH} times the weights; export the network with them folded"
            );
        }
        Ok(())
    }

    /// Refuses a value that equations could not have.
    pub(super) fn fitting(&self, term: Term) -> Result<Value> {
        if size(&term.dims)? > MAX_ELEMENTS || term.form.len() > MAX_AXES || term.dims.contains(&0) {
            bail!(
                "its result has the shape {:?}; the limits are six axes, none empty, and 2^24 numbers in one step",
                term.dims
            );
        }
        if term.text.len().max(self.out.text.len()) > MAX_TEXT {
            bail!("the equations grow past the limit of 16 MiB");
        }
        Ok(Value::Term(term))
    }

    /// Adds an input, whose elements follow those of the last in a signal's row. One without a name is `x`.
    pub fn input(&mut self, name: Option<&str>, dims: Vec<usize>) -> Result<Value> {
        let name = name.filter(|name| *name != INPUT).map_or(INPUT.to_owned(), |name| self.names.fresh(&plain(name)));
        let width = size(&dims)?;
        self.shared.push(name.clone());
        self.inputs.push((name.clone(), width));
        self.fitting(Term::atom(name, dims, squeezed(&[width])))
    }

    /// The only input, if it is one symbol for each step.
    pub fn symbol(&mut self, dims: Vec<usize>) -> Value {
        Value::Term(Term::atom(SYMBOL.to_owned(), dims, Vec::new()))
    }

    /// Declares a state. It starts at `start`, or at zero.
    pub fn state(&mut self, name: &str, dims: Vec<usize>, start: Option<&Tensor>) -> Result<Value> {
        let (name, form) = (self.names.fresh_with(&plain(name), &["", "0"]), squeezed(&dims));
        let lengths = if form.is_empty() { String::new() } else { format!("{form:?}") };
        self.out.shared_line(format!("state {name}{lengths}"));
        if let Some(start) = start.filter(|start| !start.is_zero()) {
            self.out.weight(format!("{name}0"), start.reshaped(form.clone()).into_weight()?)?;
        }
        self.has_state = true;
        self.shared.push(name.clone());
        self.fitting(Term::atom(name, dims, form))
    }

    /// Has a [`Self::state`] become `next` once the step is over.
    pub fn update(&mut self, state: &Value, next: &Value) -> Result<()> {
        let Value::Term(state) = state else { unreachable!("a state is a variable") };
        if next.len() != state.dims.iter().product::<usize>() {
            bail!(
                "the state `{}` has the shape {:?}, but is handed back with {:?}",
                state.text,
                state.dims,
                next.dims()
            );
        }
        let next = self.named_if_computed(next)?;
        let next = self.term(&next, &state.form, Role::Factor)?;
        self.updates.push((state.text.clone(), next));
        Ok(())
    }

    /// Whether all the layers of a chain have been written. What follows is its readout, which can have no variables.
    pub(super) fn is_in_readout(&self) -> bool {
        self.chain == Some(self.layers.len())
    }

    /// In a chain, the variable that is being made: the input of the next layer, or the readout.
    pub(super) fn owner(&self) -> Option<String> {
        let layers = self.chain?;
        let width = layers.to_string().len();
        Some(if self.is_in_readout() {
            READOUT.to_owned()
        } else {
            format!("{INPUT}{:0width$}", self.layers.len() + 1)
        })
    }

    /// Assigns a term to a new variable.
    pub(super) fn assign(&mut self, name: &str, term: &Term) -> Term {
        let name = self.names.fresh(name);
        self.out.shared_line(format!("{name} = {}", term.text));
        Term { is_integer: term.is_integer, ..Term::atom(name, term.dims.clone(), term.form.clone()) }
    }

    /// The value as a variable, unless it is known or is in a readout. One that only moves the elements of a state or
    /// an input belongs to no module, since the format of a module would round those that others read.
    pub fn named(&mut self, value: &Value) -> Value {
        match value {
            Value::Term(term) if is_name(&term.text) || term.text == SYMBOL => value.clone(),
            Value::Term(term) if !self.is_in_readout() || term.text.len() > LONG_READOUT => {
                let name = self.owner().or(term.module.clone()).unwrap_or_else(|| self.name_of_move(term));
                Value::Term(self.assign(&name, term))
            }
            _ => value.clone(),
        }
    }

    fn name_of_move(&self, term: &Term) -> String {
        let is_shared = |word: &str| word.starts_with(MOVED) || self.shared.iter().any(|name| name == word);
        let mut words = term.text.split(|c: char| !c.is_alphanumeric() && c != '_');
        if words.any(is_shared) { MOVED.to_owned() } else { self.module.clone() }
    }

    pub(super) fn named_if_computed(&mut self, value: &Value) -> Result<Value> {
        Ok(if matches!(value, Value::Term(term) if term.module.is_some()) { self.named(value) } else { value.clone() })
    }

    /// For a value that `readers` will read, perhaps in its own module: a variable, unless it reads well in place.
    pub fn settled(&mut self, value: &Value, readers: usize, is_in_module: bool) -> Value {
        let Value::Term(term) = value else { return value.clone() };
        let stays = match &term.module {
            Some(_) if readers > 1 => false,
            Some(_) if self.chain.is_some() => term.text.len() <= LONG_READOUT,
            Some(_) => is_in_module && term.text.len() <= LONG,
            None => term.text.len() <= if readers > 1 { LONG / 2 } else { LONG },
        };
        if stays { value.clone() } else { self.named(value) }
    }

    /// The value as an expression of the shape `form`. A constant becomes a literal or a weight.
    pub(super) fn term(&mut self, value: &Value, form: &[usize], role: Role) -> Result<Term> {
        let term = match value {
            Value::Known(tensor, name) => return self.constant(tensor, name.as_ref(), form, role),
            Value::Term(term) if term.text == SYMBOL => {
                bail!("the input is a symbol, which only an embedding may read")
            }
            Value::Term(term) if term.form == form => return Ok(term.clone()),
            Value::Term(term) => term,
        };
        let text = if squeezed(&term.form) == squeezed(form) {
            format!("{}[{}]", term.bound(Binding::Atom), subscripts(&term.form, form))
        } else {
            format!("reshape({}, {})", term.text, form.iter().join(", "))
        };
        Ok(term.moved(text, term.dims.clone(), form.to_vec()))
    }

    fn constant(&mut self, tensor: &Tensor, name: Option<&Rc<str>>, form: &[usize], role: Role) -> Result<Term> {
        let atom = |text| Term::atom(text, tensor.dims.clone(), form.to_vec());
        if form.is_empty() && name.is_none() && self.chain.is_none() {
            return number(tensor.values[0]).map(|number| Term { dims: tensor.dims.clone(), ..number });
        }
        let key = (tensor.values.as_ptr(), form.to_vec());
        if let Some(known) = self.weights.get(&key) {
            return Ok(atom(known.clone()));
        }
        let (letter, word) = match role {
            Role::Matrix => ('W', "weight"),
            Role::Bias => ('b', "bias"),
            Role::Factor => ('k', "factor"),
        };
        let name = match (self.owner(), name) {
            (Some(owner), _) => format!("{letter}{owner}"),
            (None, Some(name)) => plain(name),
            (None, None) => format!("{}_{word}", self.module),
        };
        let name = self.names.fresh(&name);
        let name = self.out.weight(name, tensor.reshaped(form.to_vec()).into_weight()?)?;
        self.weights.insert(key, name.clone());
        Ok(atom(name))
    }

    /// All that has been written, and the weights, for a reader that checks that they do not depend on a guess.
    pub fn written(&self) -> (usize, &[(String, Tensor)]) {
        (self.out.text.len(), &self.out.weights)
    }
}

/// A literal of exactly this value.
pub(super) fn number(value: f64) -> Result<Term> {
    let binding = if value.is_sign_negative() { Binding::Unary } else { Binding::Atom };
    Ok(Term { binding, ..Term::atom(literal(value)?, Vec::new(), Vec::new()) })
}

/// Those that make a value of the shape `from` one of the shape `to`, where the two differ only in axes of length 1.
fn subscripts(mut from: &[usize], mut to: &[usize]) -> String {
    let mut subscripts = Vec::new();
    while from != to {
        let (subscript, dropped, added) = match (from.first(), to.first()) {
            (Some(old), Some(new)) if old == new => (":", 1, 1),
            (Some(1), _) => ("0", 1, 0),
            _ => ("None", 0, 1),
        };
        subscripts.push(subscript);
        (from, to) = (&from[dropped..], &to[added..]);
    }
    subscripts.join(", ")
}
