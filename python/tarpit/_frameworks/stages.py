"""What is found in a PyTorch module: a chain of stages, each feeding the next. The library writes their equations."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from .. import _tarpit
from .._arrays import Doubles
from .._model import Model, Path
from .._reporter import Reporter
from .._tarpit import Error


@dataclass(frozen=True, eq=False)
class Recurrent:
    """Matrices and biases hold the gates one under the other, in PyTorch's order."""

    name: str
    kind: Literal["lstm", "gru", "rnn"]
    input: Doubles
    recurrent: Doubles
    input_bias: Doubles | None
    recurrent_bias: Doubles | None
    # Formulas for the gates, the candidate and the output, as far as it has them.
    activations: Sequence[str]
    projection: Doubles | None = None
    starts: Sequence[Doubles] = ()


@dataclass(frozen=True, eq=False)
class Linear:
    """The matrix has a row for each output."""

    name: str
    matrix: Doubles
    bias: Doubles | None


@dataclass(frozen=True, eq=False)
class Embedding:
    """The table has a row for each symbol."""

    name: str
    table: Doubles


@dataclass(frozen=True, eq=False)
class Arithmetic:
    """One of `+ - * /`, with a scalar or a vector on its right."""

    name: str
    sign: str
    operand: Doubles


@dataclass(frozen=True, eq=False)
class Activation:
    """In the formula, `$` stands for the argument."""

    name: str
    formula: str


Stage = Recurrent | Linear | Embedding | Arithmetic | Activation

# The activations that take no parameter, under the names of PyTorch's operators.
FORMULAS = {
    **{name: f"{name}($)" for name in ("sigmoid", "tanh", "relu", "softplus", "exp", "log", "sqrt", "abs")},
    "relu6": "min(relu($), 6)",
    "silu": "(($) * sigmoid($))",
    "mish": "(($) * tanh(softplus($)))",
    "hardsigmoid": "(min(relu(($) + 3), 6) / 6)",
    "hardswish": "(($) * min(relu(($) + 3), 6) / 6)",
    "softmax": "(exp($ - max($)) / sum(exp($ - max($))))",
    "logsoftmax": "($ - max($) - log(sum(exp($ - max($)))))",
}


def leaky_relu(slope: float) -> str:
    return f"(relu($) + {float(slope)!r} * min($, 0))"


def elu(alpha: float) -> str:
    return f"(relu($) + {float(alpha)!r} * (exp(min($, 0)) - 1))"


def clip(low: float | None, high: float | None) -> str:
    formula = "$"
    if low is not None and low != float("-inf"):
        formula = f"max({formula}, {float(low)!r})"
    if high is not None and high != float("inf"):
        formula = f"min({formula}, {float(high)!r})"
    return "($)" if formula == "$" else formula


def width(stages: Sequence[Stage]) -> int:
    """How many numbers the chain reads at each step. An embedding reads one, the number of a symbol."""
    if not any(isinstance(stage, Recurrent) for stage in stages):
        raise Error("no LSTM, GRU or RNN leads to the output; give the part of the network that has one")
    first = next(stage for stage in stages if isinstance(stage, Recurrent | Linear | Embedding))
    if isinstance(first, Embedding):
        return 1
    return int((first.matrix if isinstance(first, Linear) else first.input).shape[1])


def build(
    name: str,
    stages: Sequence[Stage],
    alphabet: Sequence[str] = (),
    logits: Sequence[str] = (),
    threshold: float | None = None,
    classifier: bool = False,
    runtime: Path | None = None,
    *,
    reporter: Reporter,
) -> Model:
    network = _tarpit.Network()
    for stage in stages:
        match stage:
            case Recurrent():
                network.recurrent(stage.name, stage)
            case Linear():
                network.linear(stage.name, stage.matrix, stage.bias)
            case Embedding():
                network.embedding(stage.name, stage.table)
            case Arithmetic():
                network.arithmetic(stage.name, stage.sign, stage.operand)
            case Activation():
                network.activation(stage.name, stage.formula)
    runtime = None if runtime is None else os.fspath(runtime)
    return Model._of(network.model(name, list(alphabet), list(logits), threshold, classifier, runtime, reporter))
