"""Reads the live modules of PyTorch and Keras. Each framework is imported only when it is asked for."""

import os
from collections.abc import Sequence

from .._importing import Assignments, ImportKeywords
from .._model import Model, Path
from .._reporter import Reporter
from .._tarpit import Error
from .stages import build


def _name(network: str, runtime: Path | None) -> str:
    return network if runtime is None else f"{network} as {os.fspath(runtime)}"


def from_torch(
    module: object,
    example: object = None,
    *,
    name: str | None = None,
    shape: Assignments = (),
    state: Assignments = (),
    constant: Assignments = (),
    alphabet: Sequence[str] = (),
    logits: Sequence[str] = (),
    threshold: float | None = None,
    classifier: bool = False,
    runtime: Path | None = None,
) -> Model:
    """Makes a model of what a PyTorch module computes in eval mode. The module is left as it was.

    The model's fp64 trace is compared with the module's own output, on `example` and on random input.

    Args:
        module: A module, or a list of modules of which each feeds the next.
        example: An input of two steps or more, as `forward` takes it; or a tuple of all its arguments.
            With it, a module that is more than a chain of layers is exported to ONNX, and read whole.
        name: What rows call the model.
        shape: As for `from_file`. The inputs have the names of `forward`'s arguments.
        state: As for `from_file`. The outputs are `output_0`, `output_1` and so on.
        constant: As for `from_file`.
        alphabet: Symbols in place of numbers: one for each input, or for each row of an embedding.
        logits: With `alphabet`, the symbol that each output of a next-symbol predictor stands for.
        threshold: With `logits`, the probability that each symbol of an accepted word must exceed.
        classifier: With `alphabet`, says that a network with about one output for each symbol is no such predictor.
        runtime: Round where this runtime does, such as `"torch-cpu"` or `"hls4ml"`, or a runtime file.
            The comparison is made without it.

    Raises:
        Error: The module does something that is not read, or the comparison fails.
    """
    from . import torch_export, torch_modules

    name = name or _name(type(module).__name__, runtime)
    reporter = Reporter(stacklevel=4)
    as_chain = ""
    if not (shape or state or constant):
        try:
            stages = torch_modules.read(module, example)
        except Error as refusal:
            if not torch_export.is_possible(module, example):
                raise
            as_chain = f"\nNor is it a chain of layers: {refusal}"
        else:
            return build(name, stages, alphabet, logits, threshold, classifier, runtime, reporter=reporter)
    graph = ImportKeywords(shape=shape, state=state, constant=constant)
    use = ImportKeywords(alphabet=alphabet, logits=logits, threshold=threshold, classifier=classifier, runtime=runtime)
    try:
        return torch_export.read(module, example, name, graph, use, Reporter(stacklevel=6))
    except Error as refusal:
        raise Error(f"{refusal}{as_chain}") from refusal.__cause__


def from_keras(
    model: object,
    example: object = None,
    *,
    name: str | None = None,
    alphabet: Sequence[str] = (),
    logits: Sequence[str] = (),
    threshold: float | None = None,
    classifier: bool = False,
    runtime: Path | None = None,
) -> Model:
    """Makes a model of what a Keras model computes in inference. The Keras model is left as it was.

    The model's fp64 trace is compared with Keras's own output, on `example` and on random input.

    Args:
        model: A `Sequential` or functional model, a layer, or a list of layers of which each feeds the next.
        example: An input of shape `[batch, steps, inputs]`, or without the batch. For several inputs, a list.
        name: What rows call the model.
        alphabet: Symbols in place of numbers: one for each input, or for each row of an embedding.
        logits: With `alphabet`, the symbol that each output of a next-symbol predictor stands for.
        threshold: With `logits`, the probability that each symbol of an accepted word must exceed.
        classifier: With `alphabet`, says that a network with about one output for each symbol is no such predictor.
        runtime: Round where this runtime does, such as `"torch-cpu"` or `"hls4ml"`, or a runtime file.
            The comparison is made without it.

    Raises:
        Error: The model has a layer that is not read, or the comparison fails.
    """
    from .keras_file import read

    name = name or _name(str(getattr(model, "name", "layers")), runtime)
    use = ImportKeywords(alphabet=alphabet, logits=logits, threshold=threshold, classifier=classifier, runtime=runtime)
    return read(model, example, name, use, Reporter(stacklevel=6))
