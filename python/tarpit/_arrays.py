"""Arrays and tensors of any type, as NumPy's floats of the same values."""

import sys
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ._tarpit import Error

Doubles = NDArray[np.float64]
Floats = NDArray[np.float32] | NDArray[np.float64]


def floats(values: object, what: str = "the array") -> Floats:
    """Row by row and without gaps: float32 for floats of up to 32 bits, and else float64. Nothing is rounded."""
    if np.ma.is_masked(values):
        raise Error(f"{what} has masked elements; fill them in first")
    try:
        array = np.asarray(_without_torch(values))
    except ValueError as cause:
        raise Error(f"{what} is not an array of numbers: {cause}") from None
    # The types of ml_dtypes, such as bfloat16, are not of NumPy's kinds.
    is_number = array.dtype.kind in "biuf" or array.dtype.type.__module__.startswith("ml_dtypes")
    if not is_number or "complex" in array.dtype.name:
        raise Error(f"{what} holds `{array.dtype}`, not real numbers")
    if array.dtype.itemsize <= 4 and array.dtype.kind not in "biu":
        return np.require(array, np.float32, ["C", "A"])
    wide: Doubles = np.require(array, np.float64, ["C", "A"])
    if array.dtype.itemsize > 4 and array.dtype != np.float64:
        with np.errstate(invalid="ignore"):
            if not np.array_equal(wide.astype(array.dtype), array, equal_nan=True):
                raise Error(f"{what} holds numbers that float64 cannot; convert it first")
    return wide


def doubles(values: object) -> Doubles:
    """A copy in float64."""
    return np.array(floats(values), np.float64)


def _without_torch(values: Any) -> Any:
    torch = sys.modules.get("torch")
    if torch is not None and isinstance(values, list | tuple) and values and isinstance(values[0], torch.Tensor):
        return [_without_torch(item) for item in values]
    if torch is None or not isinstance(values, torch.Tensor):
        return values
    tensor = values.detach().cpu().to_dense()
    # NumPy has no bfloat16 or float8.
    if tensor.is_floating_point() and tensor.element_size() < 4:
        tensor = tensor.float()
    return tensor.numpy(force=True)
