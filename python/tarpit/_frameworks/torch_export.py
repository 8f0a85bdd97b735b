"""Reads a whole PyTorch module: exports it to ONNX, imports that, and compares the result with the module."""

import inspect
import math
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_flatten, tree_leaves, tree_map_only, tree_unflatten

from .._arrays import Doubles, doubles
from .._commands import trace
from .._importing import ImportKeywords, assignments, imported_copy
from .._model import Model
from .._reporter import Reporter
from .._tarpit import Error
from .compare import PROBE_STEPS, by_how_much, share_of_peak
from .torch_modules import TOLERANCE, copied

# By their names in the graph.
Tensors = dict[str, Tensor]


class Forward:
    """A module, as a function from named tensors to named tensors."""

    def __init__(self, module: nn.Module, example: object) -> None:
        self.module = module
        is_double = any(weight.dtype == torch.float64 for weight in module.parameters())
        # It holds the weights of any narrower type exactly.
        self.dtype = torch.float64 if is_double else torch.float32
        arguments = tree_map_only(np.ndarray, torch.tensor, example if isinstance(example, tuple) else (example,))
        self.leaves, self.nesting = tree_flatten(arguments)
        tensors = [leaf.detach().cpu() for leaf in self.leaves if isinstance(leaf, Tensor)]
        self.example = dict(zip(_input_names(module, arguments), tensors, strict=True))

    def fresh(self, dtype: torch.dtype) -> nn.Module:
        return copied(self.module).cpu().eval().to(dtype)

    def arguments(self, inputs: Tensors, dtype: torch.dtype) -> Any:
        tensors = (each.to(dtype if each.is_floating_point() else each.dtype, copy=True) for each in inputs.values())
        leaves = [next(tensors) if isinstance(leaf, Tensor) else leaf for leaf in self.leaves]
        return tree_unflatten(leaves, self.nesting)

    def call(self, module: nn.Module, inputs: Tensors, dtype: torch.dtype) -> Tensors:
        try:
            with torch.no_grad():
                result = module(*self.arguments(inputs, dtype))
        except Exception as cause:
            raise Error(f"the module does not take the example ({_gist(cause)})") from cause
        tensors = (leaf for leaf in tree_leaves(result) if isinstance(leaf, Tensor))
        return {f"output_{index}": tensor for index, tensor in enumerate(tensors)}


@dataclass(frozen=True)
class Reading:
    """What `import` took the inputs and outputs for."""

    signals: list[str]
    # Each state that is an input, with the output that it is handed back as, and the index of its part, if any.
    states: dict[str, tuple[str, int | None]]
    y: str
    # The axis of time in the signals, or `None` if a call is one step.
    axis: int | None


def is_possible(module: object, example: object) -> bool:
    return isinstance(module, nn.Module) and example is not None


def read(
    module: object, example: object, name: str, graph: ImportKeywords, use: ImportKeywords, reporter: Reporter
) -> Model:
    """`graph` says how to read the graph. The comparison is made without the keywords in `use`."""
    if not is_possible(module, example):
        raise Error("`shape`, `state` and `constant` are for one module with an `example=`")
    forward = Forward(module, example)
    fixed = dict(each.rsplit("=", 1) for each in assignments(graph.get("constant"), "constant") if "=" in each)
    outputs = forward.call(forward.fresh(forward.dtype), forward.example, forward.dtype)
    with TemporaryDirectory() as folder:
        path = Path(folder) / "module.onnx"
        _export(forward, list(outputs), path)
        listener = Reporter()
        model = imported_copy(path, "the exported graph", name, graph, listener)
        reading = _reading(listener.notes, [key for key in forward.example if key not in fixed], forward, outputs)
        _compare(model, forward, reading, [forward.example], "the example")
        _compare(model, forward, reading, _random_calls(forward, reading), "random input")
        return imported_copy(path, "the exported graph", name, graph | use, reporter)


def _input_names(module: nn.Module, arguments: Sequence[object]) -> Iterator[str]:
    """An argument `state` that holds several tensors gives `state_0`, `state_1` and so on."""
    if isinstance(module, torch.jit.ScriptModule):
        names = [argument.name for argument in module.forward.schema.arguments[1:]]
    else:
        names = list(inspect.signature(module.forward).parameters)
    for position, argument in enumerate(arguments):
        name = names[position] if position < len(names) else f"input_{position}"
        count = sum(isinstance(leaf, Tensor) for leaf in tree_leaves(argument))
        yield from [name] if isinstance(argument, Tensor) else (f"{name}_{index}" for index in range(count))


def _export(forward: Forward, outputs: list[str], path: Path) -> None:
    if not (find_spec("onnx") and find_spec("onnxscript")):
        raise Error("PyTorch needs two more packages to export the module; run `pip install onnx onnxscript`")
    from onnxscript import optimizer

    # Only the older exporter takes TorchScript.
    is_script = any(isinstance(part, torch.jit.ScriptModule) for part in forward.module.modules())
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                forward.fresh(forward.dtype),
                forward.arguments(forward.example, forward.dtype),
                path if is_script else None,
                input_names=list(forward.example),
                output_names=outputs,
                dynamo=not is_script,
                # These would fold a batch norm into its convolution, which rounds otherwise.
                optimize=False,
                do_constant_folding=False,
                verbose=False,
            )
            if not is_script:
                # This turns lists of tensors into plain values.
                optimizer.fold_constants(program.model)
                program.save(path)
    except Exception as cause:
        raise Error(f"PyTorch cannot export the module ({_gist(cause.__cause__ or cause)})") from cause


def _gist(cause: BaseException) -> str:
    return f"{type(cause).__name__}: {str(cause).strip().partition(chr(10))[0]}"


def _reading(notes: Sequence[str], inputs: Sequence[str], forward: Forward, outputs: Tensors) -> Reading:
    said = "\n".join(notes)
    took = re.search(r"^took .*?, from (.*) to (`.*), as (?:one step|its steps along axis (\d+))", said, re.MULTILINE)
    assert took, said
    signals, results = (re.findall(r"`(.*?)`", names) for names in took.group(1, 2))
    pairs = re.findall(r"the state `(.*?)`, which is handed back as `(.*?)`(?:\[(\d+)\])?", said)
    states = {name: (output, int(index) if index else None) for name, output, index in pairs}
    spare = [name for name in outputs if name not in results and all(name != pair[1] for pair in pairs)]
    for name in (name for name in inputs if name not in signals):
        if forward.example[name].any():
            raise Error(f"the state `{name}` starts at zero in a model, but not in the example; give zeros there")
        # A recurrent node keeps this one by itself, while the module must be handed it.
        alike = [output for output in [*spare, *results] if outputs[output].shape == forward.example[name].shape]
        if name not in states and alike:
            states[name] = (alike[0], None)
            spare = [output for output in spare if output != alike[0]]
    return Reading(signals, states, results[0], int(took[3]) if took[3] else None)


def _random_calls(forward: Forward, reading: Reading) -> list[Tensors]:
    source = np.random.default_rng(1)

    def like(example: Tensor) -> Tensor:
        if not example.is_floating_point():
            return torch.tensor(source.choice(example.flatten().numpy(), tuple(example.shape)))
        # A module that is shown only positive numbers may take no others.
        return torch.tensor(source.integers(1 if example.min() > 0 else -128, 129, tuple(example.shape)) / 64)

    calls = range(PROBE_STEPS if reading.axis is None else 1)
    return [forward.example | {name: like(forward.example[name]) for name in reading.signals} for _ in calls]


def _compare(model: Model, forward: Forward, reading: Reading, calls: Sequence[Tensors], where: str) -> None:
    signal = np.concatenate([_rows(inputs, forward, reading) for inputs in calls])
    ours = trace(model, "fp64", signal=signal, watch="y", progress=False)["y"]
    share = _difference(ours, _run(forward, reading, calls, forward.dtype), reading)
    if share <= TOLERANCE:
        return
    # Not every module runs in float64, and then the first difference stands.
    with suppress(Error):
        share = _difference(ours, _run(forward, reading, calls, torch.float64), reading)
    if share > TOLERANCE:
        raise Error(
            f"on {where}, the module's output differs from that of its exported graph {by_how_much(share)}. "
            "It may cast to a narrower type, or keep a state between calls; make each state an argument of `forward`"
        )


def _rows(inputs: Tensors, forward: Forward, reading: Reading) -> Doubles:
    """The signals of one call, with a row for each step."""
    signals, axis = [doubles(inputs[name]) for name in reading.signals], reading.axis
    steps = 1 if axis is None else signals[0].shape[axis]
    parts = []
    for signal in signals:
        if axis is not None and signal.shape[axis : axis + 1] == (steps,):
            parts.append(np.moveaxis(signal, axis, 0).reshape(steps, -1))
        else:
            parts.append(np.tile(signal.ravel(), (steps, 1)))
    rows: Doubles = np.concatenate(parts, axis=1)
    tables = [part for part in forward.module.modules() if isinstance(part, nn.Embedding)]
    if tables and rows.shape[1] == 1 and not inputs[reading.signals[0]].is_floating_point():
        return doubles(rows == np.arange(tables[0].num_embeddings))
    return rows


def _run(forward: Forward, reading: Reading, calls: Sequence[Tensors], dtype: torch.dtype) -> Doubles:
    """The module's `y` from each call in turn, as it is handed its states."""
    module, results = forward.fresh(dtype), []
    states: Tensors = {}
    for inputs in calls:
        outputs = forward.call(module, inputs | states, dtype)
        results.append(doubles(outputs[reading.y]))
        for name, (output, index) in reading.states.items():
            states[name] = (outputs[output] if index is None else outputs[output][index]).reshape(inputs[name].shape)
    return np.stack(results)


def _difference(ours: Doubles, theirs: Doubles, reading: Reading) -> float:
    """A module that takes a sequence may give its steps along any axis, or only the last."""
    if theirs.size == ours[-1].size:
        return share_of_peak(ours[-1].ravel(), theirs.ravel())
    axes = [0] if reading.axis is None else range(1, theirs.ndim)
    ways = [
        np.moveaxis(theirs, axis, 0) for axis in axes if (theirs.shape[axis], theirs.size) == (len(ours), ours.size)
    ]
    return min((share_of_peak(ours.ravel(), way.ravel()) for way in ways), default=math.inf)
