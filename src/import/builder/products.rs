//! Matrix products, embeddings and convolutions.

use itertools::Itertools;

use super::draft::{Builder, Role, SYMBOL};
use super::moves::{form_within, tuple};
use super::value::{Binding, Term, Value, squeezed};
use crate::base::error::{Error, Result, bail};
use crate::graph::{INPUT, MAX_ELEMENTS, Window, broadcast};
use crate::import::tensor::Tensor;
use crate::number::Op;

impl Builder<'_> {
    /// As in NumPy. Weights times one vector are written `W @ v`, whichever side they are on.
    pub fn matmul(&mut self, a: &Value, b: &Value) -> Result<Value> {
        let misfit =
            || Error::new(format!("it multiplies the shapes {:?} and {:?}, which do not agree", a.dims(), b.dims()));
        let (left, right) = (a.dims(), b.dims());
        let (left_batch, rows, terms) = match left {
            [batch @ .., rows, terms] => (batch, vec![*rows], *terms),
            [terms] => ([].as_slice(), Vec::new(), *terms),
            [] => return Err(misfit()),
        };
        let (right_batch, columns) = match right {
            [batch @ .., own, columns] if *own == terms => (batch, vec![*columns]),
            [own] if *own == terms => ([].as_slice(), Vec::new()),
            _ => return Err(misfit()),
        };
        let batch = broadcast(left_batch, right_batch).ok_or_else(misfit)?;
        let dims = [&batch[..], &rows, &columns].concat();
        let [height, width] = [rows, columns].map(|lengths| lengths.iter().product::<usize>());
        if a.len() == terms && b.len() == terms * width && b.known().is_some() {
            let matrix = self.transpose(&b.reshaped(vec![terms, width]), &[1, 0])?;
            return self.linear(&matrix, a, dims);
        }
        if b.len() == terms && a.known().is_some() {
            return self.linear(&a.reshaped(vec![a.len() / terms.max(1), terms]), b, dims);
        }
        let (left_form, right_form, form) = if b.len() == terms * width {
            let (lead, last) = (squeezed(&left[..left.len() - 1]), squeezed(&[width]));
            ([&lead[..], &[terms]].concat(), [&[terms], &last[..]].concat(), [lead, last].concat())
        } else {
            let form = |own: &[usize], matrix: [usize; 2]| [form_within(own, &batch), matrix.to_vec()].concat();
            (form(left_batch, [height, terms]), form(right_batch, [terms, width]), form(&batch, [height, width]))
        };
        self.options.runtime.iter().try_for_each(|runtime| runtime.linear("", None).map(drop))?;
        let (left, right) = (self.term(a, &left_form, Role::Matrix)?, self.term(b, &right_form, Role::Matrix)?);
        let text = format!("{} @ {}", left.bound(Binding::Product), right.bound(Binding::Unary));
        self.computed(text, Binding::Product, dims, form)
    }

    /// A matrix with a row for each output, times all the elements of `vector`. The result has `dims`.
    pub fn linear(&mut self, matrix: &Value, vector: &Value, dims: Vec<usize>) -> Result<Value> {
        if matrix.dims().get(1) != Some(&vector.len()) {
            bail!("its matrix of the shape {:?} does not go with {} numbers", matrix.dims(), vector.len());
        }
        let form = match vector {
            Value::Term(term) if term.form.len() < 2 => term.form.clone(),
            _ => vec![vector.len()],
        };
        let (left, right) = (self.term(matrix, matrix.dims(), Role::Matrix)?, self.term(vector, &form, Role::Factor)?);
        let text = format!("{} @ {}", left.text, right.bound(Binding::Unary));
        self.options.runtime.iter().try_for_each(|runtime| runtime.linear(&text, None).map(drop))?;
        let term =
            Term { binding: Binding::Product, awaits_bias: true, ..Term::atom(text, dims, vec![matrix.dims()[0]]) };
        self.fitting(Term { module: Some(self.module.clone()), ..term })
    }

    /// A dense layer, whose matrix has a row for each output.
    pub fn affine(&mut self, matrix: Tensor, bias: Option<Tensor>, vector: &Value) -> Result<Value> {
        let dims = vec![matrix.dims[0]];
        let product = self.linear(&matrix.into(), vector, dims)?;
        match bias {
            Some(bias) => self.map(Op::Add, &[&product, &bias.into()]),
            None => Ok(product),
        }
    }

    /// An exporter writes a linear layer as a product and a sum, which a runtime adds up as one.
    pub(super) fn add_bias(&mut self, product: &Term, bias: &Value, dims: Vec<usize>) -> Result<Value> {
        let bias = self.term(bias, &product.form, Role::Bias)?.text;
        let text = match &self.options.runtime {
            Some(runtime) => runtime.linear(&product.text, Some(&bias))?,
            None => format!("{} + {bias}", product.text),
        };
        self.computed(text, Binding::Sum, dims, product.form.clone())
    }

    /// The row of `table` for a [`Self::symbol`], which is then read one-hot. `None` if `symbol` is no such thing.
    pub fn embed(&mut self, table: &Value, symbol: &Value) -> Result<Option<Value>> {
        let (Value::Term(term), &[symbols, width]) = (symbol, table.dims()) else { return Ok(None) };
        if term.text != SYMBOL || self.inputs.iter().any(|input| input.1 != symbols) {
            return Ok(None);
        }
        self.inputs = vec![(INPUT.to_owned(), symbols)];
        let Value::Known(matrix, _) = self.transpose(table, &[1, 0])? else { return Ok(None) };
        let [weight, variable] = match self.chain {
            Some(_) => ["E".to_owned(), "e".to_owned()],
            None => [format!("{}_weight", self.module), self.module.clone()],
        };
        let weight = self.out.weight(self.names.fresh(&weight), matrix.into_weight()?)?;
        let row = Term::atom(format!("{weight} @ {INPUT}"), [&term.dims[..], &[width]].concat(), vec![width]);
        Ok(Some(Value::Term(self.assign(&variable, &row))))
    }

    /// Over the steps of the model, on a column of `[channels, 1]`. Before the first step, that was `earlier`, or zero.
    pub fn convolve_causally(
        &mut self,
        weights: &Value,
        value: &Value,
        bias: Option<&Value>,
        dilation: usize,
        groups: usize,
        earlier: Option<&Value>,
    ) -> Result<Value> {
        let steps = (weights.dims()[2] - 1) * dilation;
        if steps.saturating_mul(value.len()) > MAX_ELEMENTS {
            bail!("it looks back {steps} steps, which is past the limit of 2^24 numbers in one state");
        }
        let start =
            earlier.filter(|_| steps > 0).map(|column| self.expand(column, &[value.len(), steps])).transpose()?;
        let seen = self.with_past(value, 1, steps, start.as_ref().and_then(Value::known))?;
        let (stride, dilation, before, after) = (vec![1], vec![dilation as i64], vec![0], vec![0]);
        self.convolve(weights, &seen, bias, &Window { stride, dilation, before, after, groups, is_transposed: false })
    }

    /// `value` is `[channels, length...]`.
    pub fn convolve(&mut self, weights: &Value, value: &Value, bias: Option<&Value>, window: &Window) -> Result<Value> {
        let dims = window.output(weights.dims(), value.dims()).map_err(Error::new)?;
        if bias.is_some_and(|bias| bias.len() != dims[0]) {
            bail!("its bias does not have a number for each of {} channels", dims[0]);
        }
        let is_dense = window.groups == 1 && !window.is_transposed && weights.known().is_some();
        let is_padded = window.before.iter().chain(&window.after).any(|zeros| *zeros != 0);
        if is_dense && !is_padded && weights.dims()[2..] == value.dims()[1..] {
            // The kernel has one place, where it meets the whole value.
            let product = self.linear(&weights.reshaped(vec![dims[0], value.len()]), value, dims.clone())?;
            return match (&product, bias) {
                (Value::Term(product), Some(bias)) => self.add_bias(product, bias, dims),
                _ => Ok(product),
            };
        }
        // An axis along which nothing slides is left out, unless it is the last.
        let axes = 0..dims.len() - 1;
        let slides = |&axis: &usize| {
            weights.dims()[axis + 2].max(value.dims()[axis + 1]).max(dims[axis + 1]) > 1 || window.before[axis] != 0
        };
        let mut axes = axes.filter(slides).collect_vec();
        axes.extend(axes.is_empty().then_some(0));
        let form = |dims: &[usize], leading: usize| {
            dims[..leading].iter().copied().chain(axes.iter().map(|&axis| dims[leading + axis])).collect_vec()
        };
        let mut arguments = vec![
            self.term(weights, &form(weights.dims(), 2), Role::Matrix)?.text,
            self.term(value, &form(value.dims(), 1), Role::Factor)?.text,
        ];
        if let Some(bias) = bias {
            arguments.push(self.term(bias, &dims[..1], Role::Bias)?.text);
        }
        let Window { stride, dilation, before, after, groups, is_transposed } = window;
        for (name, list, default) in
            [("stride", stride, 1), ("dilation", dilation, 1), ("before", before, 0), ("after", after, 0)]
        {
            let list = axes.iter().map(|&axis| list[axis]).collect_vec();
            arguments.extend(list.iter().any(|each| *each != default).then(|| format!("{name}={}", tuple(&list))));
        }
        arguments.extend((*groups > 1).then(|| format!("groups={groups}")));
        let text = format!("{}({})", if *is_transposed { "conv_transpose" } else { "conv" }, arguments.join(", "));
        let form = form(&dims, 1);
        self.computed(text, Binding::Atom, dims, form)
    }
}
