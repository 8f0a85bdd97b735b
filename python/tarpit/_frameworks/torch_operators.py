"""What each of PyTorch's operators means, as stages. An operator that is not here is not read."""

from collections.abc import Callable, Mapping
from typing import Any, Literal

import numpy as np

from .._arrays import Doubles, doubles
from .stages import FORMULAS, Activation, Arithmetic, Embedding, Linear, Recurrent, Stage, clip, elu, leaky_relu

# An operator's arguments, by the names in its schema.
Arguments = Mapping[str, Any]

RECURRENT: dict[str, tuple[Literal["lstm", "gru", "rnn"], tuple[str, ...]]] = {
    "lstm": ("lstm", ("sigmoid", "tanh", "tanh")),
    "gru": ("gru", ("sigmoid", "tanh")),
    "rnn_tanh": ("rnn", ("tanh",)),
    "rnn_relu": ("rnn", ("relu",)),
}
SIGNS = {"add": "+", "sub": "-", "mul": "*", "div": "/"}


class Unreadable(Exception):
    """An operator is used in a way that has no stage. The text completes "the output goes through ..."."""


def layers(operator: str, arguments: Arguments, name: str, starts: list[Doubles]) -> list[Recurrent]:
    """The layers of a recurrent operator or of its cell. Each start state is `[layers, batch, units]`."""
    kind, activations = RECURRENT[operator.removesuffix("_cell")]
    if operator.endswith("_cell"):
        weights = [[arguments[key] for key in ("w_ih", "w_hh", "b_ih", "b_hh")] + [None]]
    else:
        weights = _weights_by_layer(arguments, name)
    found = []
    for index, tensors in enumerate(weights):
        matrix, recurrent, bias, recurrent_bias, projection = tensors
        found.append(
            Recurrent(
                name=name if len(weights) == 1 else f"{name} layer {index}",
                kind=kind,
                input=doubles(matrix),
                recurrent=doubles(recurrent),
                input_bias=_optional(bias),
                recurrent_bias=_optional(recurrent_bias),
                activations=[FORMULAS[activation] for activation in activations],
                projection=_optional(projection),
                starts=[start[index, 0] for start in starts],
            )
        )
    return found


def _weights_by_layer(arguments: Arguments, name: str) -> list[list[Any]]:
    if arguments["bidirectional"]:
        raise Unreadable(f"`{name}`, which is bidirectional, and so has no state to follow through time")
    if arguments["train"] and arguments["dropout"]:
        raise Unreadable(f"`{name}`, whose dropout is on even in eval mode")
    tensors = list(arguments["params"])
    each = len(tensors) // arguments["num_layers"]
    weights = []
    for start in range(0, len(tensors), each):
        matrix, recurrent, *rest = tensors[start : start + each]
        biases = rest[:2] if arguments["has_biases"] else [None, None]
        projection = rest[-1] if len(rest) % 2 else None
        weights.append([matrix, recurrent, *biases, projection])
    return weights


def stage(operator: str, arguments: Arguments, source: str, name: str) -> Stage:
    """The stage of any other operator. Its argument `source` carries the signal, and the rest are constants."""
    is_first = source == next(iter(arguments))
    if operator == "embedding" and source == "indices":
        return Embedding(name, doubles(arguments["weight"]))
    if operator in SIGNS and (is_first or operator in ("add", "mul")):
        return _arithmetic(operator, arguments, source, name)
    if is_first and operator in ("linear", "conv1d", "matmul", "mm"):
        return _linear(operator, arguments, name)
    if is_first and operator.replace("_", "") in FORMULAS and operator != "softplus":
        return Activation(name, FORMULAS[operator.replace("_", "")])
    if is_first and operator in WITH_PARAMETERS:
        return Activation(name, WITH_PARAMETERS[operator](arguments))
    raise Unreadable(f"`{operator}`")


def _linear(operator: str, arguments: Arguments, name: str) -> Linear:
    if operator in ("matmul", "mm"):
        matrix = doubles(arguments["other" if operator == "matmul" else "mat2"]).T
    else:
        matrix = doubles(arguments["weight"])
    if operator == "conv1d":
        is_plain = list(arguments["stride"]) == [1] and arguments["padding"] in ([0], "valid", "same")
        if matrix.shape[2] != 1 or arguments["groups"] != 1 or not is_plain:
            raise Unreadable(f"`{name}`, a convolution that is not 1x1, or that has strides, padding or groups")
        matrix = matrix[:, :, 0]
    if matrix.ndim > 2:
        raise Unreadable(f"`{operator}` with a batch of matrices")
    return Linear(name, np.atleast_2d(matrix), _optional(arguments.get("bias")))


def _arithmetic(operator: str, arguments: Arguments, source: str, name: str) -> Arithmetic:
    operand = doubles(arguments["other" if source == "self" else "self"]).squeeze()
    if operand.ndim > 1 or arguments.get("alpha", 1) != 1 or arguments.get("rounding_mode"):
        raise Unreadable(f"`{operator}` with a matrix, an `alpha` or a `rounding_mode`")
    return Arithmetic(name, SIGNS[operator], operand)


def _softplus(arguments: Arguments) -> str:
    # Past the default threshold, PyTorch's shortcut is within 2e-9 of the function.
    if arguments["beta"] != 1 or arguments["threshold"] < 20:
        raise Unreadable("`softplus` with a `beta` or a `threshold`")
    return FORMULAS["softplus"]


def _elu(arguments: Arguments) -> str:
    if arguments["scale"] != 1 or arguments["input_scale"] != 1:
        raise Unreadable("a scaled `elu`")
    return elu(arguments["alpha"])


def _clamp(arguments: Arguments) -> str:
    low, high = arguments.get("min"), arguments.get("max")
    if not all(isinstance(bound, int | float | None) for bound in (low, high)):
        raise Unreadable("`clamp` with tensors as its bounds")
    return clip(low, high)


WITH_PARAMETERS: dict[str, Callable[[Arguments], str]] = {
    "softplus": _softplus,
    "elu": _elu,
    "leaky_relu": lambda arguments: leaky_relu(arguments["negative_slope"]),
    "hardtanh": lambda arguments: clip(arguments["min_val"], arguments["max_val"]),
    **dict.fromkeys(("clamp", "clip", "clamp_min", "clamp_max"), _clamp),
}


def _optional(tensor: object) -> Doubles | None:
    return None if tensor is None else doubles(tensor)
