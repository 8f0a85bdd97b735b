//! The operators of `quantize_dynamic`, which find a scale at each call. Their recipes are in `data/onnx/quantized.toml`.

use itertools::Itertools;

use super::operation::{Operation, misfit};
use super::quantize::{FLOAT, UINT8};
use crate::base::error::{Result, bail};
use crate::graph::INPUT;
use crate::import::builder::{Steps, Value};
use crate::import::layer::Layer;
use crate::import::onnx::flow::Flow;
use crate::import::tensor::Tensor;
use crate::number::Op;

/// Two products of a code up to 255 and a weight up to this size add up within int16.
const REDUCED_RANGE: f64 = 64.0;

/// The inputs of `DynamicQuantizeLSTM` that are a matrix, its scales and its zero points.
const MATRICES: [[usize; 3]; 2] = [[1, 8, 9], [2, 10, 11]];

impl Operation<'_, '_> {
    fn remark_on_steps(&mut self, flow: &Flow) {
        if flow.time.axis().is_some() {
            self.reader.remark_once(
                "each step is quantised with a scale of its own, as in ONNX Runtime at one step a call. A longer \
                 call takes one scale for all its steps, and gives other bits",
            );
        }
    }

    /// For the weights that are input number `index`.
    fn remark_on_range(&mut self, index: usize) {
        let is_reduced =
            self.known(index).is_ok_and(|codes| codes.values.iter().all(|code| code.abs() <= REDUCED_RANGE));
        if !is_reduced && self.structure.data_type(self.node.input(index)) != Some(UINT8) {
            self.reader.remark_once(
                "the sums of codes are exact here. On x86-64 without VNNI, ONNX Runtime saturates pairs of products \
                 with int8 weights to int16, and gives other bits; quantise with `reduce_range=True` to rule that out",
            );
        }
    }

    pub(super) fn quantize_dynamically(&mut self) -> Result<Vec<Flow>> {
        let flow = self.reader.in_its_place(self.flow(0)?)?;
        let Value::Term(term) = &flow.value else {
            bail!("its operand is a constant; fold the graph's constants first")
        };
        self.remark_on_steps(&flow);
        let (recipes, form) = (self.recipes()?, if term.form.is_empty() { &[1] } else { &term.form[..] });
        let given = [(INPUT, &flow.value, form)];
        let [codes, scale, zero] = self.reader.builder.follow_recipes(&recipes, &given, ["codes", "scale", "zero"])?;
        Ok(vec![
            flow.with(Value::variable(codes, &term.dims, form).with_integer(true)),
            Value::variable(scale, &[], &[]).into(),
            Value::variable(zero, &[], &[]).with_integer(true).into(),
        ])
    }

    pub(super) fn matmul_of_integers(&mut self) -> Result<Flow> {
        self.remark_on_range(1);
        let (module, first_weight) = (self.reader.builder.module.clone(), self.reader.builder.written().1.len());
        let mut factors = Vec::new();
        for index in 0..2 {
            let mut factor = self.flow(index)?;
            if let Ok(zero) = self.flow(index + 2) {
                // A vector has a zero point for each row of the first factor, or for each column of the second.
                let is_column = index == 0 && zero.rank() == 1 && zero.value.len() > 1;
                let zero = if is_column { zero.with(zero.value.reshaped(vec![zero.value.len(), 1])) } else { zero };
                let (values, time) = self.aligned(vec![factor, zero])?;
                let steps = self.reader.builder.map(Op::Sub, &[&values[0], &values[1]])?;
                let value = self.reader.builder.pinned(&format!("{module}_steps"), &steps, &[("", "int16")])?;
                factor = Flow { value, time };
            }
            factors.push(factor);
        }
        let product = self.matmul(factors[0].clone(), factors[1].clone())?;
        self.reader.builder.pin_weights(first_weight, "int16");
        // A cast to a float is no operation, so this variable does its rounding.
        let readers = self.node.outputs.iter().flat_map(|output| self.structure.readers(output));
        let types = readers.map(|reader| self.structure.graph.nodes[reader.0].integer("to")).dedup().collect_vec();
        let pins = [("", if types == [Some(FLOAT)] { "fp32" } else { "int32" }), ("acc.", "int32")];
        Ok(product
            .with(self.reader.builder.pinned(&format!("{module}_sum"), &product.value, &pins)?.with_integer(true)))
    }

    pub(super) fn is_quantized(&self) -> bool {
        self.node.operator == "DynamicQuantizeLSTM"
    }

    /// The scales or the zero points of a matrix of so many `rows`, as one for each.
    fn for_each_row(&mut self, index: usize, rows: usize) -> Result<Value> {
        let given = self.known(index)?;
        if ![1, rows].contains(&given.values.len()) {
            return Err(misfit());
        }
        self.reader.builder.expand(&given.reshaped(vec![given.values.len()]).into(), &[rows])
    }

    /// Makes the matrices of `DynamicQuantizeLSTM` those of an `LSTM`, in codes less their zero points.
    pub(super) fn unpack_matrices(&mut self) -> Result<()> {
        if self.node.text("direction") == Some("bidirectional") {
            bail!("a bidirectional layer has no checked recipe; import the network as it was before quantising");
        }
        for [matrix, _, zeros] in MATRICES {
            self.remark_on_range(matrix);
            let codes = self.known(matrix)?;
            let &[1, _, rows] = &codes.dims[..] else { return Err(misfit()) };
            let zeros = self.for_each_row(zeros, rows)?;
            let steps = self.reader.builder.map(Op::Sub, &[&codes.into(), &zeros])?;
            self.inputs[matrix] = Some(self.reader.builder.transpose(&steps, &[0, 2, 1])?.into());
        }
        Ok(())
    }

    /// One step of a `layer` that holds the codes. Gives `h` as a sequence of one, and then `h` and `c`.
    pub(super) fn quantized_lstm(&mut self, layer: &Layer, input: &Flow, steps: Steps<'_>) -> Result<[Value; 3]> {
        let (units, inputs) = (layer.units(), layer.inputs());
        let oddities = [
            (layer.peepholes.is_some(), "peepholes"),
            (layer.clip.is_some(), "a clip"),
            (layer.is_coupled, "coupled gates"),
            (layer.activations.iter().map(|each| &each.name).ne(["sigmoid", "tanh", "tanh"]), "other activations"),
            (input.value.dims() != [1, 1, inputs], "more than one row of inputs in a step"),
        ];
        if let Some((_, oddity)) = oddities.into_iter().find(|oddity| oddity.0) {
            bail!("a layer with {oddity} has no checked recipe; import the network as it was before quantising");
        }
        self.remark_on_steps(input);
        let (recipes, rows) = (self.recipes()?, 4 * units);
        let scales = [self.for_each_row(MATRICES[0][1], rows)?, self.for_each_row(MATRICES[1][1], rows)?];
        let builder = &mut self.reader.builder;
        let first = match steps {
            Steps::Kept => None,
            Steps::Within { starts, .. } => Some(starts),
        };
        let mut states = Vec::new();
        for (index, letter) in ["h", "c"].into_iter().enumerate() {
            let name = format!("{}_{letter}", builder.module);
            states.push(match first {
                None => builder.state(&name, vec![units], layer.starts[index].as_ref())?,
                Some(starts) => builder.copy(&name, starts[index].unwrap_or(&zeros(units)), units)?,
            });
        }
        let [input_bias, state_bias] = layer.biases.clone().map(|bias| bias.map_or_else(|| zeros(rows), Value::from));
        let given: [(&str, &Value, &[usize]); 9] = [
            (INPUT, &input.value, &[inputs]),
            ("h", &states[0], &[units]),
            ("c", &states[1], &[units]),
            ("W", &layer.input.clone().into(), &[rows, inputs]),
            ("U", &layer.recurrent.clone().into(), &[rows, units]),
            ("Ws", &scales[0], &[rows]),
            ("Us", &scales[1], &[rows]),
            ("bx", &input_bias, &[rows]),
            ("bh", &state_bias, &[rows]),
        ];
        let results = builder.follow_recipes(&recipes, &given, ["h", "h", "c"])?;
        let results = results.map(|name| Value::variable(name, &[1, 1, units], &[units]));
        // A state of one unit is a scalar, so the recipe has worked on a copy.
        if first.is_none() && units == 1 {
            states.iter().zip(&results[1..]).try_for_each(|(state, next)| builder.update(state, next))?;
        }
        Ok(results)
    }
}

fn zeros(len: usize) -> Value {
    Tensor::new(vec![len], vec![0.0; len]).into()
}
