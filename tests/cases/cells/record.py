"""Records what other systems make of the recurrences of the built-in cells.

DeltaNet and RWKV-7 are run by the plain recurrences of flash-linear-attention 0.6.2, which compute in float32, and the
mLSTM by the step of xlstm 2.0.6, in float64. The others are solved in float64 by formulas that have no recurrence.

Run it in this folder, with numpy, torch, einops, fla-core and xlstm installed. A model's inputs go to MODEL.input.csv,
in the order of its columns, and its output to MODEL.output.csv.
"""

import runpy
from collections.abc import Callable
from importlib.metadata import distribution
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch.nn.functional import normalize

Array = NDArray[np.float64]
Case = tuple[list[Array], Array]

STEPS = 24
# The sizes of the example models, but for the filter's.
WIDTH = 16
CAUSAL = np.tri(STEPS)

random = np.random.default_rng(0)


def draw(low: float, high: float, *shape: int) -> Array:
    """Multiples of 1/64, which are short to write and exact in float32."""
    return np.round(random.uniform(low, high, shape) * 64) / 64


def vectors(count: int) -> list[Array]:
    return [draw(-2, 2, STEPS, WIDTH) for _ in range(count)]


def from_file(package: str, path: str, name: str) -> Callable[..., Any]:
    """Loads one file alone, since the package imports triton."""
    function: Callable[..., Any] = runpy.run_path(str(distribution(package).locate_file(path)))[name]
    return function


def decays(logs: Array) -> Array:
    """At [t, s], the share of step s that is left at step t."""
    total = np.cumsum(logs)
    return np.exp(np.subtract.outer(total, total) * CAUSAL) * CAUSAL


def deltanet() -> Case:
    inputs = [*vectors(3), draw(-0.25, 0, STEPS), draw(0, 1, STEPS)]
    q, k, v, g, beta = (torch.tensor(array)[None, :, None] for array in inputs)
    # What the kernel does under `use_qk_l2norm_in_kernel`, which the layer sets.
    q, k = (each / torch.sqrt(each.square().sum(-1, keepdim=True) + 1e-6) for each in (q, k))
    recurrence = from_file("fla-core", "fla/ops/gated_delta_rule/naive.py", "naive_recurrent_gated_delta_rule")
    output, _ = recurrence(q=q, k=k, v=v, g=g, beta=beta)
    return inputs, output[0, :, 0].double().numpy()


def rwkv7() -> Case:
    inputs = [*vectors(1), draw(-0.6, 0, STEPS, WIDTH), *vectors(3), draw(0, 1, STEPS, WIDTH)]
    r, w, k, v, kk, a = (torch.tensor(array, dtype=torch.float32)[None, None] for array in inputs)
    kk = normalize(kk, dim=-1)
    recurrence = from_file("fla-core", "fla/ops/generalized_delta_rule/dplr/naive.py", "dplr_recurrence")
    # The layer asks for a scale of 1, and this function always divides by the root of the width.
    output, _ = recurrence(q=r * WIDTH**0.5, k=k, v=v, alpha=-kk, beta=kk * a, gk=w)
    return inputs, output[0, 0].double().numpy()


def mamba2() -> Case:
    """As masked attention."""
    a, dt_bias, d = -1.5, -2, 0.75
    (x, b, c), dt = vectors(3), draw(-2, 2, STEPS)
    delta = np.logaddexp(0, dt + dt_bias)
    return [x, dt, b, c], (c @ b.T * decays(a * delta) * delta) @ x + d * x


def mlstm() -> Case:
    (q, k, v), i, f = vectors(3), draw(-4, 1, STEPS), draw(-1, 5, STEPS)
    step = from_file("xlstm", "xlstm/blocks/mlstm/backends.py", "recurrent_step_stabilized_simple")
    state = [torch.zeros(1, 1, *shape, dtype=torch.float64) for shape in ((WIDTH, WIDTH), (WIDTH, 1), (1, 1))]
    outputs = []
    for inputs in zip(q, k, v, i, f, strict=True):
        output, state = step(*state, *(torch.tensor(each).reshape(1, 1, 1, -1) for each in inputs))
        outputs.append(output.flatten().numpy())
    return [q, k, v, i, f], np.array(outputs)


def lru() -> Case:
    """As a convolution with the powers of the eigenvalues."""
    (real, imaginary), nu_log, theta_log = vectors(2), draw(-5, -1, WIDTH), draw(-3, 1, WIDTH)
    powers = np.exp(-np.exp(nu_log) + 1j * np.exp(theta_log)) ** np.arange(STEPS)[:, None]
    projected = real + 1j * imaginary
    h = np.column_stack([np.convolve(powers[:, unit], projected[:, unit])[:STEPS] for unit in range(WIDTH)])
    inputs = [real, imaginary, np.tile(nu_log, (STEPS, 1)), np.tile(theta_log, (STEPS, 1))]
    return inputs, np.hstack([h.real, h.imag])


def kalman() -> Case:
    """As a Gaussian process: the mean of each position, given the measurements up to it."""
    dt, density, variance = 0.1, 0.01, 0.25
    times = dt * np.arange(1, STEPS + 1)
    z = draw(-1, 1, STEPS, 3) + np.arange(STEPS)[:, None] / 4
    early, late = np.minimum.outer(times, times), np.maximum.outer(times, times)
    # A start position and speed of variance 1, and white noise that is integrated twice.
    prior = 1 + early * late + density * early**2 * (3 * late - early) / 6
    measured = prior + variance * np.eye(STEPS)
    means = [prior[n - 1, :n] @ np.linalg.solve(measured[:n, :n], z[:n]) for n in range(1, STEPS + 1)]
    return [z], np.array(means)


def main() -> None:
    for case in (deltanet, rwkv7, mamba2, mlstm, lru, kalman):
        inputs, output = case()
        digits = 9 if case in (deltanet, rwkv7) else 17
        np.savetxt(f"{case.__name__}.input.csv", np.column_stack(inputs), fmt="%.10g", delimiter=",")
        np.savetxt(f"{case.__name__}.output.csv", output, fmt=f"%.{digits}g", delimiter=",")


if __name__ == "__main__":
    main()
