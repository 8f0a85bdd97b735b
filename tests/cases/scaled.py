"""Records what gfloat and FlashInfer make of blocks in the MX floats, and what ml_dtypes makes of numbers in e8m0.

Run it in this folder, with numpy, gfloat, ml_dtypes, torch and flashinfer-python 0.7.8 installed.
Each number is written as the bits of its float32.
"""

import ast
from importlib.metadata import distribution
from pathlib import Path

import gfloat
import ml_dtypes
import numpy as np
import torch
from gfloat import formats
from numpy.typing import NDArray

MX = {
    "mxfp8": formats.format_info_mxfp8_e4m3,
    "mxfp8_e5m2": formats.format_info_mxfp8_e5m2,
    "mxfp6": formats.format_info_mxfp6_e2m3,
    "mxfp6_e3m2": formats.format_info_mxfp6_e3m2,
    "mxfp4": formats.format_info_mxfp4_e2m1,
}
MODES = {"rne": gfloat.RoundMode.TiesToEven, "rtz": gfloat.RoundMode.TowardZero}


def bits(values: NDArray[np.floating]) -> str:
    return " ".join(f"{word:08x}" for word in values.astype(np.float32).view(np.uint32))


def blocks(rng: np.random.Generator) -> list[NDArray[np.float32]]:
    """Plain noise, a wide spread, ties, a peak that is clamped, and both ends of the scale's range."""
    noise = rng.standard_normal((4, 32))
    spread = noise[1] * 2.0 ** rng.integers(-20, 4, 32)
    ties = rng.integers(-64, 64, 32) / 8
    clamped = rng.uniform(1.4, 2, 32) * rng.choice([-1, 1], 32)
    made = [noise[0], spread, ties, clamped, noise[2] * 2.0**-130, noise[3] * 2.0**125]
    return [block.astype(np.float32) for block in made]


def flashinfer(block: NDArray[np.float32]) -> NDArray[np.float32]:
    """By the reference of its MXFP8 kernel. That one function is loaded alone, since the package needs CUDA."""
    name = "_quantize_mxfp8_round_up_scale"
    source = distribution("flashinfer-python").locate_file("flashinfer/trace/templates/quantize.py").read_text()
    [function] = [node for node in ast.parse(source).body if getattr(node, "name", "") == name]
    scope = {"torch": torch, "Tuple": tuple}
    exec(ast.unparse(function), scope)
    elements, scale = scope[name](torch.tensor(block)[None])
    return (elements.float() * 2.0 ** (scale.item() - 127)).numpy()[0]


def main() -> None:
    rng = np.random.default_rng(0)
    lines = ["format,values,rounded"]
    for name, info in MX.items():
        for mode_name, mode in MODES.items():
            for block in blocks(rng):
                rounded = gfloat.quantize_block(info, block.astype(np.float64), gfloat.compute_scale_amax, mode)
                lines.append(f"{name}:{mode_name},{bits(block)},{bits(rounded)}")
    significands = np.array([1, 1 + 2.0**-20, 1.25, 1.5 - 2.0**-20, 1.5, 1.5 + 2.0**-20, 2 - 2.0**-20])
    rows = [significands * 2.0**exponent for exponent in (-149, -129, -128, -127, -126, -2, -1, 0, 1, 2, 126, 127)]
    rows.append(np.array([0.0, -0.0, -1e-40, -1, -3e38, np.inf, -np.inf, np.nan]))
    for row in rows:
        lines.append(f"e8m0,{bits(row)},{bits(row.astype(np.float32).astype(ml_dtypes.float8_e8m0fnu))}")
    # FlashInfer flushes a block whose scale would be subnormal to 0.
    for block in (block for _ in range(3) for block in blocks(rng) if abs(block).max() > 2.0**-117):
        lines.append(f"e4m3fn/32/e8m0:rup,{bits(block)},{bits(flashinfer(block))}")
    Path("scaled.csv").write_text("\n".join(lines) + "\n")


if __name__ == "__main__":
    main()
