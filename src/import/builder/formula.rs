//! Operations on each element and along axes, and formulas that are made of them.

use itertools::Itertools;
use rustc_hash::FxHashMap;

use super::draft::{Builder, Role, number};
use super::moves::{form_within, tuple};
use super::value::{Binding, Term, Value, squeezed};
use crate::base::error::{Error, Place, Result, bail};
use crate::graph::{self, Callee, Expr, broadcast};
use crate::import::tensor::Tensor;
use crate::number::{Notation, Op};

/// In a formula, how many elements each of its sums has.
const COUNT: &str = "count";

fn binding_of(op: Op) -> Binding {
    match op {
        Op::Add | Op::Sub => Binding::Sum,
        Op::Pow => Binding::Power,
        _ if op.is_comparison() => Binding::Comparison,
        _ => Binding::Product,
    }
}

impl Builder<'_> {
    /// A term that the present module computes.
    pub(super) fn computed(&self, text: String, binding: Binding, dims: Vec<usize>, form: Vec<usize>) -> Result<Value> {
        self.fitting(Term { binding, module: Some(self.module.clone()), ..Term::atom(text, dims, form) })
    }

    fn joint_dims(operands: &[&Value]) -> Result<Vec<usize>> {
        let dims = operands.iter().try_fold(Vec::new(), |dims, operand| broadcast(&dims, operand.dims()));
        dims.ok_or_else(|| {
            let shapes = operands.iter().map(|operand| format!("{:?}", operand.dims())).join(" and ");
            Error::new(format!("its operands have the shapes {shapes}, which do not meet"))
        })
    }

    /// Works out `value` for each element, if the operands are all known.
    fn fold(&mut self, operands: &[&Value], value: impl Fn([f64; 3]) -> f64) -> Result<Option<Value>> {
        if operands.iter().any(|operand| operand.known().is_none()) {
            return Ok(None);
        }
        let dims = Self::joint_dims(operands)?;
        self.reserve(&dims)?;
        let spread: Vec<Value> = operands.iter().map(|operand| self.expand(operand, &dims)).try_collect()?;
        let tensors = spread.iter().filter_map(Value::known).collect_vec();
        let element =
            |at: usize| value([0, 1, 2].map(|operand: usize| tensors[operand.min(tensors.len() - 1)].values[at]));
        Ok(Some(Tensor::new(dims, (0..spread[0].len()).map(element).collect_vec()).into()))
    }

    /// The operands as expressions that meet, and the dimensions and the form of their result.
    fn meeting(&mut self, operands: &[&Value], role: Role) -> Result<(Vec<Term>, Vec<usize>, Vec<usize>)> {
        let dims = Self::joint_dims(operands)?;
        let (mut terms, mut joint) = (Vec::new(), squeezed(&dims));
        for operand in operands {
            let mut form = form_within(operand.dims(), &dims).into_iter().skip_while(|dim| *dim == 1).collect_vec();
            // A vector of one serves as a scalar.
            if matches!(operand, Value::Term(term) if form.is_empty() && term.form == [1]) {
                form = vec![1];
                joint.extend(joint.is_empty().then_some(1));
            }
            terms.push(self.term(operand, &form, role)?);
        }
        Ok((terms, dims, joint))
    }

    /// An operation on each element.
    pub fn map(&mut self, op: Op, operands: &[&Value]) -> Result<Value> {
        if let Some(known) = self.fold(operands, op.entry().value)? {
            return Ok(known);
        }
        if let (Op::Add, [Value::Term(product), bias] | [bias, Value::Term(product)]) = (op, operands)
            && product.awaits_bias
            && bias.known().is_some()
            && Self::joint_dims(operands)?.iter().product::<usize>() == bias.len()
            && product.form == [bias.len()]
        {
            return self.add_bias(product, bias, Self::joint_dims(operands)?);
        }
        let role = if matches!(op, Op::Add | Op::Sub) { Role::Bias } else { Role::Factor };
        let (terms, dims, form) = self.meeting(operands, role)?;
        let (text, binding) = match (op.entry().notation, binding_of(op)) {
            (Notation::Call(name), _) => {
                (format!("{name}({})", terms.iter().map(|term| &term.text).join(", ")), Binding::Atom)
            }
            (Notation::Prefix(sign), _) => (format!("{sign}{}", terms[0].bound(Binding::Power)), Binding::Unary),
            (Notation::Infix(sign), binding) => {
                let [left, right] = match binding {
                    Binding::Comparison => [Binding::Sum; 2],
                    Binding::Sum => [Binding::Sum, Binding::Product],
                    Binding::Product => [Binding::Product, Binding::Unary],
                    _ => [Binding::Atom, Binding::Unary],
                };
                (format!("{} {sign} {}", terms[0].bound(left), terms[1].bound(right)), binding)
            }
            (Notation::Unwritten, _) => return Ok(operands[0].clone()),
        };
        self.computed(text, binding, dims, form)
    }

    /// The second operand where the first is not 0, and else the third.
    pub fn choose(&mut self, operands: [&Value; 3]) -> Result<Value> {
        if let Some(known) = self.fold(&operands, |[condition, a, b]| if condition != 0.0 { a } else { b })? {
            return Ok(known);
        }
        let (terms, dims, form) = self.meeting(&operands, Role::Factor)?;
        self.computed(format!("where({})", terms.iter().map(|term| &term.text).join(", ")), Binding::Atom, dims, form)
    }

    /// Combines the elements along `axes` by `op`, in their order. Those axes stay, with a length of 1.
    pub fn reduce(&mut self, op: Op, value: &Value, axes: &[usize]) -> Result<Value> {
        let old = value.dims().to_vec();
        let (along, kept): (Vec<usize>, Vec<usize>) = (0..old.len()).partition(|axis| axes.contains(axis));
        let dims = (0..old.len()).map(|axis| if along.contains(&axis) { 1 } else { old[axis] }).collect_vec();
        let terms: usize = along.iter().map(|&axis| old[axis]).product();
        if terms == 1 {
            return Ok(value.clone());
        }
        if value.len() == 0 {
            bail!("its operand has no elements");
        }
        if let Value::Known(tensor, _) = value {
            self.reserve(&old)?;
            let lines = tensor.permuted(&[kept, along].concat());
            let total = |line: &[f64]| line[1..].iter().fold(line[0], |a, &b| (op.entry().value)([a, b, b]));
            return Ok(Tensor::new(dims, lines.values.chunks(terms).map(total).collect_vec()).into());
        }
        let name = match op {
            Op::Add => "sum",
            Op::Min => "min",
            Op::Max => "max",
            _ => bail!("a product along an axis is worked out only of constants"),
        };
        let (term, form) = (self.term(value, &squeezed(&old), Role::Factor)?, squeezed(&dims));
        let places =
            along.iter().filter(|&&axis| old[axis] != 1).map(|&axis| squeezed(&old[..axis]).len()).collect_vec();
        let keyword = if form.is_empty() { String::new() } else { format!(", axis={}", tuple(&places)) };
        self.computed(format!("{name}({}{keyword})", term.text), Binding::Atom, dims, form)
    }

    /// The value of the last of some equations, given that of each name. `sum`, `min`, `max` and `count` go along `axes`.
    pub fn formula(&mut self, equations: &str, given: &[(&str, Value)], axes: &[usize]) -> Result<Value> {
        let text = if equations.contains(" = ") { equations.to_owned() } else { format!("result = {equations}") };
        let cell = graph::parse_cell(&Place::new("formula", text))?;
        let terms = cell.equations.iter().flat_map(|equation| &equation.value.0);
        let uses =
            terms.filter_map(|term| if let graph::Term::Name(name) = &term.0 { Some(name.as_str()) } else { None });
        let uses = uses.counts();
        let is_known = given.iter().all(|(_, value)| value.known().is_some());
        let mut values: FxHashMap<&str, Value> = FxHashMap::default();
        if let Some((_, first)) = given.first() {
            values.insert(COUNT, Value::scalar(axes.iter().map(|&axis| first.dims()[axis] as f64).product()));
        }
        let mut last = None;
        let assigned = cell.equations.iter().map(|equation| (equation.variable.as_str(), Err(&equation.value)));
        for (name, source) in given.iter().map(|(name, value)| (*name, Ok(value.clone()))).chain(assigned) {
            let value = source.or_else(|expression| self.expression(expression, &values, axes, is_known))?;
            let value = if uses.get(name).is_some_and(|uses| *uses > 1) { self.named(&value) } else { value };
            values.insert(name, value.clone());
            last = Some(value);
        }
        Ok(last.expect("a formula has an equation"))
    }

    fn expression(
        &mut self,
        expression: &Expr,
        names: &FxHashMap<&str, Value>,
        axes: &[usize],
        is_known: bool,
    ) -> Result<Value> {
        let mut values: Vec<Value> = Vec::new();
        for (term, place) in &expression.0 {
            let value = match term {
                graph::Term::Number { value, .. } if is_known => Value::scalar(value.approximate()),
                graph::Term::Number { value, .. } => {
                    Value::Term(Term { text: place.text().to_owned(), ..number(value.approximate())? })
                }
                graph::Term::Name(name) => match names.get(name.as_str()) {
                    Some(value) => value.clone(),
                    None => bail!("it lacks its operand {name}; the file is damaged"),
                },
                graph::Term::Neg(a) => self.map(Op::Neg, &[&values[*a]])?,
                graph::Term::Binary(op, a, b) => self.map(*op, &[&values[*a], &values[*b]])?,
                graph::Term::Power(a, b) => self.map(Op::Pow, &[&values[*a], &values[*b]])?,
                graph::Term::Call(call) => {
                    let operands = call.arguments.iter().map(|&argument| &values[argument]).collect_vec();
                    match call.callee().map_err(|message| Error::new(message).at(place))? {
                        Callee::Map(op) => self.map(op, &operands)?,
                        Callee::Fold(op) => self.reduce(op, operands[0], axes)?,
                        Callee::Where => self.choose([operands[0], operands[1], operands[2]])?,
                        _ => bail!(at place, "a formula works on each element, or along its axes"),
                    }
                }
                _ => bail!(at place, "a formula works on each element, or along its axes"),
            };
            values.push(value);
        }
        Ok(values.pop().expect("an expression has a term"))
    }

    /// As [`Self::formula`], for a function of the first of `given` that a runtime may compute in a way of its own.
    pub fn activation(
        &mut self,
        name: &str,
        equations: &str,
        given: &[(&str, Value)],
        axes: &[usize],
    ) -> Result<Value> {
        let runtime = self.options.runtime.as_ref().filter(|runtime| !runtime.has_function(name));
        let (Some(runtime), Value::Term(operand)) = (runtime, &given[0].1) else {
            return self.formula(equations, given, axes);
        };
        let recipe = runtime.recipe(name);
        let recipe =
            recipe.map_err(|error| Error::new(format!("{error}, or end the network before this with `--head`")))?;
        let prefix = self.names.fresh(&self.owner().map_or(self.module.clone(), |_| name.to_owned()));
        let input = Value::Term(self.assign(&format!("{prefix}_input"), operand));
        let Value::Term(Term { text, form, .. }) = &input else { unreachable!("it has just been assigned") };
        let written = recipe.write(text, &|name| format!("{prefix}_{name}"), |_| None)?;
        let given = [&[(given[0].0, input.clone())], &given[1..]].concat();
        let value = self.formula(equations, &given, axes)?;
        let exact = self.term(&value, form, Role::Factor)?;
        self.out.line(format!("{} = {}", written.output, exact.text));
        Ok(Value::Term(Term::atom(self.out.follow(written), exact.dims, exact.form)))
    }
}
