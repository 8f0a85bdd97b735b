"""Times the Python package."""

import importlib
import sys
import time
from collections.abc import Callable
from types import ModuleType
from typing import Any

import ml_dtypes
import numpy as np

from .host import BenchError
from .tarpit import Tarpit
from .timing import best_of, turns

CASTS: dict[str, Any] = {"e4m3fn": ml_dtypes.float8_e4m3fn, "bf16": ml_dtypes.bfloat16}


def beside(tarpit: Tarpit) -> ModuleType | None:
    """The package that `scripts/stage-package` has put beside the binary, if it has."""
    folder = tarpit.path.parent / "python"
    if not (folder / "tarpit").is_dir():
        return None
    sys.path.insert(0, str(folder))
    return importlib.import_module("tarpit")


def least_wall(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in turns(runs):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def sweep_seconds(package: ModuleType) -> float:
    """A whole call, DataFrame and all, whose search is so short that this bounds what Python adds."""
    if package.sweep("stack", "fp32").status.tolist() != ["fails"]:
        raise BenchError("`stack` does not fail in fp32 when it is swept from Python")
    return least_wall(lambda: package.sweep("stack", "fp32"), runs=50)


def round_seconds(package: ModuleType, name: str) -> tuple[float, float]:
    """What `round` takes on ten million floats, and what ml_dtypes' cast takes."""
    values = np.random.default_rng(0).standard_normal(10**7, np.float32)
    ours, rounded = best_of(lambda: package.round(values, name))
    theirs, cast = best_of(lambda: values.astype(CASTS[name]))
    if rounded.tobytes() != cast.astype(np.float32).tobytes():
        raise BenchError(f"`round` to {name} differs from ml_dtypes")
    return ours, theirs
