"""Reads a Keras model: saves it as a `.keras` file, imports that, and compares the result with the model."""

import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import keras
import numpy as np

from .._arrays import Doubles, doubles
from .._commands import trace
from .._importing import ImportKeywords, imported_copy
from .._model import Model
from .._reporter import Reporter
from .._tarpit import Error
from .compare import MOST_SEQUENCES, PROBE_STEPS, by_how_much, share_of_peak

# As a share of the output's peak, by the type that Keras computes in. Its back ends need not have float64.
TOLERANCES = {"float64": 1e-4, "float32": 1e-4, "float16": 2e-2, "bfloat16": 1e-1}


def read(given: Any, example: object, name: str, use: ImportKeywords, reporter: Reporter) -> Model:
    """The comparison is made without the keywords in `use`."""
    parts = list(given) if isinstance(given, list | tuple) and given else [given]
    for part in parts:
        if not isinstance(part, keras.Layer):
            raise Error(
                f"`from_keras` takes a model or layers of Keras 3, not `{type(part).__name__}`; "
                "`from_file` reads a `.keras` file"
            )
    layers = [layer for part in parts for layer in _within(part)]
    with TemporaryDirectory() as folder:
        path = Path(folder) / "model.keras"
        shapes = _save(parts, layers, path)
        model = imported_copy(path, "the model", name, {}, Reporter())
        if example is not None:
            _compare(model, parts, layers, _arrays(example, shapes), "the example")
        _compare(model, parts, layers, _random(shapes, layers), "random input")
        return imported_copy(path, "the model", name, use, reporter)


def _within(layer: Any) -> Iterator[Any]:
    """The layers in a model or a wrapper, however deep."""
    if isinstance(layer, keras.Model):
        for inner in layer.layers:
            yield from _within(inner)
    elif isinstance(layer, keras.layers.TimeDistributed):
        yield from _within(layer.layer)
    else:
        yield layer


def _save(parts: Sequence[Any], layers: Sequence[Any], path: Path) -> list[tuple[int | None, ...]]:
    """Saves a model of the same layers, which has no optimiser or loss. Tells the shapes of its inputs."""
    for layer in layers:
        if not layer.built and type(layer).build is not keras.Layer.build:
            raise Error(f"`{layer.name}` has no weights yet; build the model, or call it once")
    if not any(layer.weights for layer in layers):
        raise Error("no layer has weights; give the part of the network that has them")
    try:
        if len(parts) == 1 and hasattr(parts[0], "inputs"):
            inputs, outputs = parts[0].inputs, parts[0].outputs
        else:
            inputs = [keras.Input(batch_shape=_input_shape(parts[0], layers))]
            outputs = _call(parts, inputs)
        keras.Model(inputs, outputs).save(path)
    except Exception as cause:
        gist = str(cause).strip().partition("\n")[0]
        raise Error(
            f"Keras cannot save the model ({gist}), which is read from that file; "
            "mend the part that is named, or give a list of the layers without it"
        ) from cause
    return [tensor.shape for tensor in inputs]


def _input_shape(first: Any, layers: Sequence[Any]) -> tuple[int | None, ...]:
    """That of layers that are in no model. The first with weights knows its width."""
    if hasattr(first, "inputs"):
        return tuple(first.inputs[0].shape)
    batch = next((state.shape[0] for state in _kept_states(layers)), None)
    layer = next(layer for layer in layers if layer.weights)
    if isinstance(layer, keras.layers.Embedding):
        return (batch, None)
    return (batch, None, layer.get_build_config()["input_shape"][-1])


def _call(parts: Sequence[Any], inputs: Sequence[Any]) -> Any:
    """The first output of the last part. Each part feeds the next."""
    is_nested = isinstance(parts[0], keras.Function)
    value = keras.tree.pack_sequence_as(parts[0].input, inputs) if is_nested else inputs[0]
    for part in parts:
        value = keras.tree.flatten(part(value, training=False))[0]
    return value


def _kept_states(layers: Sequence[Any]) -> list[Any]:
    stateful = [layer for layer in layers if getattr(layer, "stateful", False)]
    return [state for layer in stateful for state in keras.tree.flatten(layer.states)]


def _run(parts: Sequence[Any], layers: Sequence[Any], inputs: Sequence[Doubles]) -> Doubles:
    """Keras's own output. A stateful layer starts at zero, and gets its state back afterwards."""
    kept = [(state, keras.ops.copy(state.value)) for state in _kept_states(layers)]
    try:
        for state, was in kept:
            state.assign(keras.ops.zeros_like(was))
        output = _call(parts, [each.astype(np.float32 if each.ndim == 3 else np.int32) for each in inputs])
    finally:
        for state, was in kept:
            state.assign(was)
    return doubles(keras.ops.convert_to_numpy(output))


def _symbols(layers: Sequence[Any]) -> int:
    return int(next(layer.input_dim for layer in layers if isinstance(layer, keras.layers.Embedding)))


def _arrays(example: Any, shapes: Sequence[tuple[int | None, ...]]) -> list[Doubles]:
    """The example for each input, with its batch."""
    given = [example] if len(shapes) == 1 else keras.tree.flatten(example)
    if len(given) != len(shapes):
        raise Error(f"the model has {len(shapes)} inputs; give a list with an array for each as the example")
    arrays = []
    for each, shape in zip(map(doubles, given), shapes, strict=True):
        array = each[None] if each.ndim == len(shape) - 1 else each
        if array.ndim != len(shape) or array.shape[2:] != tuple(shape[2:]) or array.size == 0:
            expected = ", ".join(map(str, ("batch", "steps", *shape[2:])))
            raise Error(f"the example has the shape {list(array.shape)}, but the model takes [{expected}]")
        arrays.append(array)
    return arrays


def _random(shapes: Sequence[tuple[int | None, ...]], layers: Sequence[Any]) -> list[Doubles]:
    source = np.random.default_rng(1)
    batch = max(shape[0] or 1 for shape in shapes)
    steps = max(shape[1] or 0 for shape in shapes) or PROBE_STEPS
    if len(shapes[0]) == 2:
        return [doubles(source.integers(_symbols(layers), size=(batch, steps)))]
    # Multiples of 1/64 are exact in any float of 16 bits.
    return [source.integers(-128, 129, (batch, steps, shape[2] or 1)) / 64 for shape in shapes]


def _compare(model: Model, parts: Sequence[Any], layers: Sequence[Any], inputs: Sequence[Doubles], where: str) -> None:
    theirs = _run(parts, layers, inputs)[:MOST_SEQUENCES]
    signals = np.concatenate(inputs, axis=-1)[:MOST_SEQUENCES]
    if signals.ndim == 2:
        signals = doubles(signals[..., None] == np.arange(_symbols(layers)))
    ours = np.stack([trace(model, "fp64", signal=signal, watch="y", progress=False)["y"] for signal in signals])
    if theirs.ndim == 2:
        ours = ours[:, -1]
    share = share_of_peak(ours, theirs) if ours.shape == theirs.shape else math.inf
    if share > max(TOLERANCES.get(layer.compute_dtype, 0) for layer in layers):
        raise Error(
            f"on {where}, the model's output differs from that of its saved layers {by_how_much(share)}. "
            "Its `call`, or that of a layer, may have been replaced; export it to ONNX, and give that to `from_file`"
        )
