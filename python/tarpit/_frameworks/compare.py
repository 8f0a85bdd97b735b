"""Holds what was read against the framework's own output."""

import math
from collections.abc import Iterator, Sequence
from itertools import permutations, takewhile

import numpy as np

from .._arrays import Doubles
from .._commands import trace
from .._reporter import Reporter
from .._tarpit import Error
from .stages import FORMULAS, Activation, Embedding, Recurrent, Stage, build, width

# The length of a random input. It is a prime, so that few networks mistake it for a width.
PROBE_STEPS = 13
# How many sequences of a batch are compared.
MOST_SEQUENCES = 3


def probe(stages: Sequence[Stage], shape: Sequence[int], seed: int) -> Doubles:
    """Random input for the chain."""
    source = np.random.default_rng(seed)
    if isinstance(stages[0], Embedding):
        return source.integers(len(stages[0].table), size=shape).astype(np.float64)
    before = takewhile(lambda stage: not isinstance(stage, Recurrent), stages)
    partial_functions = (FORMULAS["log"], FORMULAS["sqrt"])
    needs_positive = any(isinstance(stage, Activation) and stage.formula in partial_functions for stage in before)
    # Multiples of 1/64 are exact in any float of 16 bits.
    return source.integers(1 if needs_positive else -128, 129, size=shape) / 64


def difference(stages: Sequence[Stage], given: Doubles, output: Doubles, steps: int) -> float:
    """How far the chain's fp64 trace on `given` is from `output`, as a share of that output's peak.

    Either array may have its batch, steps and features in any order, and `output` may be the last step alone.
    """
    model = build("network", stages, reporter=Reporter())
    inputs = width(stages)
    batch = given.size // (steps * inputs)
    least = math.inf
    for sequences in _layouts(given, (batch, steps, inputs)):
        signals = sequences[:MOST_SEQUENCES]
        if isinstance(stages[0], Embedding):
            signals = (signals == np.arange(len(stages[0].table))).astype(np.float64)
        traces = [trace(model, "fp64", signal=signal, watch="y", progress=False)["y"] for signal in signals]
        ours = np.stack(traces)
        for kept in (steps, 1):
            for theirs in _layouts(output, (batch, kept, ours.shape[2])):
                least = min(least, share_of_peak(ours[:, -kept:], theirs[:MOST_SEQUENCES]))
    return least


def mismatch(stages: Sequence[Stage], share: float, where: str) -> Error:
    """The refusal of a chain that does not compute what its network does."""
    names = ", ".join(f"`{stage.name}`" for stage in stages)
    return Error(
        f"on {where}, the network's output differs from that of what was read ({names}) {by_how_much(share)}. "
        "It may pick or reorder elements, or keep a state between calls; "
        "give its layers as a list, or write its equations for `Model.from_equations`"
    )


def by_how_much(share: float) -> str:
    return f"by {share:.2g} of its peak" if math.isfinite(share) else "in shape, or is not finite"


def _layouts(array: Doubles, shape: tuple[int, int, int]) -> Iterator[Doubles]:
    """Each way to see `array` as one of `shape` whose axes were reordered."""
    if array.size != math.prod(shape) or array.size == 0:
        return
    orders = {tuple(axis for axis in order if shape[axis] > 1): order for order in permutations(range(3))}
    for order in orders.values():
        yield array.reshape([shape[axis] for axis in order]).transpose(np.argsort(order))


def share_of_peak(ours: Doubles, theirs: Doubles) -> float:
    if not (np.isfinite(ours).all() and np.isfinite(theirs).all()):
        return math.inf
    error = float(np.abs(ours - theirs).max())
    return error / float(max(np.abs(theirs).max(), np.abs(ours).max())) if error else 0.0
