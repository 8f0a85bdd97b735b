"""Reads a Keras model, layer by layer, and compares the result."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal

import keras
import numpy as np

from .._arrays import Doubles, doubles
from .._tarpit import Error
from .compare import PROBE_STEPS, difference, mismatch, probe
from .stages import FORMULAS, Activation, Embedding, Linear, Recurrent, Stage, clip, elu, leaky_relu, width

# As a share of the output's peak, by the type that Keras computes in. Its back ends need not have float64.
TOLERANCES = {"float64": 1e-4, "float32": 1e-4, "float16": 2e-2, "bfloat16": 1e-1}
KINDS: dict[str, Literal["lstm", "gru", "rnn"]] = {"LSTMCell": "lstm", "GRUCell": "gru", "SimpleRNNCell": "rnn"}
# These do nothing in inference.
PASSIVE = {
    *("InputLayer", "Identity", "ActivityRegularization", "GaussianNoise"),
    *("Dropout", "SpatialDropout1D", "GaussianDropout", "AlphaDropout"),
}
ACTIVATIONS = {
    **FORMULAS,
    "linear": "($)",
    "exponential": FORMULAS["exp"],
    "hardsilu": FORMULAS["hardswish"],
    "hardtanh": clip(-1, 1),
    "leakyrelu": leaky_relu(0.2),
    "elu": elu(1),
}


def read(model: Any, example: object) -> Sequence[Stage]:
    parts = list(model) if isinstance(model, list | tuple) else [model]
    for part in parts:
        if not isinstance(part, keras.Layer):
            raise Error(
                f"`from_keras` takes a model or layers of Keras 3, not `{type(part).__name__}`; "
                "`keras.saving.load_model` opens a file"
            )
    layers = [layer for part in parts for layer in _chain(part)]
    stages = [stage for layer in layers for stage in _stages(layer)]
    size = width(stages)
    step = () if isinstance(stages[0], Embedding) else (size,)
    batch, steps = _fixed_sizes(parts[0], layers)
    inputs = {"random input": probe(stages, (batch or 1, steps or PROBE_STEPS, *step), seed=1)}
    if example is not None:
        given = doubles(example)
        given = given[None] if given.ndim == len(step) + 1 else given
        if given.shape[2:] != step or given.ndim < 2 or given.size == 0:
            expected = ", ".join(map(str, ("batch", "steps", *step)))
            raise Error(f"the example has the shape {list(given.shape)}, but the model takes [{expected}]")
        inputs = {"the example": given, **inputs}
    tolerance = max(TOLERANCES.get(layer.compute_dtype, 0) for layer in layers)
    for where, given in inputs.items():
        output = _run(parts, layers, given.astype(np.float32 if step else np.int32))
        share = difference(stages, given, output, given.shape[1])
        if share > tolerance:
            raise mismatch(stages, share, where)
    return stages


def _fixed_sizes(first: Any, layers: Sequence[Any]) -> tuple[int | None, int | None]:
    """The batch and the number of steps, where the model allows only one."""
    shape = getattr(first, "input_shape", None) or (None, None)
    batches = [state.shape[0] for state in _kept_states(layers)]
    return (batches[0] if batches else shape[0]), shape[1]


def _kept_states(layers: Sequence[Any]) -> list[Any]:
    stateful = [layer for layer in layers if getattr(layer, "stateful", False)]
    return [state for layer in stateful for state in keras.tree.flatten(layer.states)]


def _run(parts: Sequence[Any], layers: Sequence[Any], value: Any) -> Doubles:
    """Keras's own output. A stateful layer starts at zero, and gets its state back afterwards."""
    kept = [(state, keras.ops.copy(state.value)) for state in _kept_states(layers)]
    try:
        for state, was in kept:
            state.assign(keras.ops.zeros_like(was))
        for part in parts:
            value = keras.tree.flatten(part(value, training=False))[0]
    finally:
        for state, was in kept:
            state.assign(was)
    return _array(value)


def _chain(part: Any) -> Iterator[Any]:
    """The layers that lead from the input to the first output."""
    if _kind(part) == "Sequential":
        for layer in part.layers:
            yield from _chain(layer)
    elif _kind(part) == "Functional":
        for layer in _graph(part):
            yield from _chain(layer)
    elif _kind(part) == "TimeDistributed":
        inner = list(_chain(part.layer))
        if any(isinstance(layer, keras.layers.RNN) for layer in inner):
            raise _refusal(part, "starts its recurrent layer anew at each step")
        yield from inner
    else:
        yield part


def _graph(model: Any) -> list[Any]:
    if len(model.inputs) != 1:
        raise _refusal(model, "has several inputs")
    layers = []
    value = model.outputs[0]
    while value is not model.inputs[0]:
        layer, node_index, output_index = value._keras_history
        node = layer._inbound_nodes[node_index]
        if not isinstance(layer, keras.Layer):
            raise _refusal(layer, "is an operation, and not a layer")
        if len(node.input_tensors) != 1:
            raise _refusal(layer, "takes several tensors, such as a branch, a mask or a start state")
        if node.arguments.kwargs.get("training") or node.arguments.kwargs.get("initial_state") is not None:
            raise _refusal(layer, "is called with `training` or `initial_state`")
        # A recurrent layer's second output is its last `h`, which is the last step of its first.
        if output_index > int(isinstance(layer, keras.layers.RNN)):
            raise _refusal(layer, "hands on a state other than `h`")
        layers.append(layer)
        value = node.input_tensors[0]
    return layers[::-1]


def _stages(layer: Any) -> Iterator[Stage]:
    kind = _kind(layer)
    if kind in PASSIVE:
        return
    if layer.weights == [] and not layer.built and kind in ("LSTM", "GRU", "SimpleRNN", "RNN", "Dense", "Conv1D"):
        raise Error(f"`{layer.name}` has no weights yet; build the model, or call it once")
    if getattr(layer, "quantization_mode", None):
        raise _refusal(layer, "is quantised")
    match kind:
        case "LSTM" | "GRU" | "SimpleRNN" | "RNN":
            if layer.go_backwards:
                raise _refusal(layer, "runs backwards, and so has no state to follow through time")
            cells = layer.cell.cells if _kind(layer.cell) == "StackedRNNCells" else [layer.cell]
            yield from (_recurrent(layer.name, cell) for cell in cells)
        case "Bidirectional":
            raise _refusal(layer, "runs backwards too, and so has no state to follow through time")
        case "Dense" | "Conv1D":
            yield _linear(layer)
            yield from _activation(layer)
        case "Embedding":
            if layer.mask_zero:
                raise _refusal(layer, "masks steps")
            yield Embedding(layer.name, _array(layer.embeddings))
        case "Activation":
            yield from _activation(layer)
        case "ReLU" if layer.threshold == 0:
            formula = leaky_relu(layer.negative_slope) if layer.negative_slope else FORMULAS["relu"]
            yield Activation(layer.name, formula)
            if layer.max_value is not None:
                yield Activation(layer.name, clip(None, layer.max_value))
        case "LeakyReLU":
            yield Activation(layer.name, leaky_relu(layer.negative_slope))
        case "ELU":
            yield Activation(layer.name, elu(layer.alpha))
        case "Softmax":
            if layer.axis not in (-1, [-1], (-1,)):
                raise _refusal(layer, "has an axis other than -1")
            yield Activation(layer.name, FORMULAS["softmax"])
        case _:
            raise _refusal(layer, f"is a `{type(layer).__name__}`")


def _recurrent(name: str, cell: Any) -> Recurrent:
    if _kind(cell) not in KINDS:
        raise _refusal(cell, f"is a `{type(cell).__name__}`")
    kind = KINDS[_kind(cell)]
    candidate = _formula(cell, cell.activation)
    activations = [candidate]
    if kind != "rnn":
        activations = [_formula(cell, cell.recurrent_activation), candidate]
    if kind == "lstm":
        activations.append(candidate)
    # With `reset_after`, a GRU has a second row of biases, for its state.
    biases = list(np.atleast_2d(_array(cell.bias))) if cell.use_bias else []
    return Recurrent(
        name=name,
        kind=kind,
        framework="keras",
        input=_array(cell.kernel).T,
        recurrent=_array(cell.recurrent_kernel).T,
        input_bias=biases[0] if biases else None,
        recurrent_bias=biases[1] if len(biases) > 1 else None,
        activations=activations,
        resets_product=kind != "gru" or cell.reset_after,
    )


def _linear(layer: Any) -> Linear:
    kernel = _array(layer.kernel)
    if _kind(layer) == "Conv1D":
        if len(kernel) != 1 or layer.strides != (1,) or layer.groups != 1 or layer.data_format != "channels_last":
            raise _refusal(layer, "is a convolution that is not 1x1, or that has strides, groups or channels first")
        kernel = kernel[0]
    return Linear(layer.name, kernel.T, _array(layer.bias) if layer.use_bias else None)


def _activation(layer: Any) -> Iterator[Activation]:
    if layer.activation is not keras.activations.linear:
        formula = _formula(layer, layer.activation)
        yield Activation(layer.activation.__name__, formula)


def _formula(layer: Any, function: Any) -> str:
    name = getattr(function, "__name__", type(function).__name__)
    if getattr(keras.activations, name, None) is not function or name.replace("_", "") not in ACTIVATIONS:
        raise _refusal(layer, f"has the activation `{name}`")
    return ACTIVATIONS[name.replace("_", "")]


def _kind(layer: object) -> str:
    """The class, if it is Keras's own. A subclass may compute anything."""
    return type(layer).__name__ if type(layer).__module__.startswith("keras.") else ""


def _array(tensor: Any) -> Doubles:
    return doubles(keras.ops.convert_to_numpy(tensor))


def _refusal(layer: Any, reason: str) -> Error:
    return Error(
        f"`{layer.name}` {reason}. That is not read; give the layers that are wanted as a list, "
        "or write the equations for `Model.from_equations`"
    )
