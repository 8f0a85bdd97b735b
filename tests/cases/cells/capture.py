"""Runs the code of the manual on small untrained layers, which writes the npz files of this folder.

Run it in this folder, with numpy, torch, triton, flash-linear-attention 0.6.2, mamba-ssm 2.3.2 and xlstm 2.0.6
installed. It needs no GPU, since Triton interprets the kernels.
"""

import contextlib
import os
import sys
from pathlib import Path
from unittest.mock import MagicMock

os.environ["TRITON_INTERPRET"] = "1"

import torch
from torch import nn
from triton.runtime import Autotuner

# Mamba-1's extension, which is built only where there is CUDA.
sys.modules["selective_scan_cuda"] = MagicMock()
# Timing a kernel needs a GPU, and any of its configurations will do.
Autotuner._bench = lambda *args, **keywords: [1.0]

WIDTH = 64
DOCS = Path(__file__).resolve().parents[3] / "docs"
PAGES = (DOCS / "guides/state-cache.md").read_text() + (DOCS / "reference/cells.md").read_text()
BLOCKS = [block.split("```")[0] for block in PAGES.split("```python\n")[1:]]


class Counter(int):
    """The counter of a kernel's loop, which can be cast when it is compiled, and in the interpreter cannot."""

    def to(self, dtype: object) -> int:
        return int(self)


def capture(file: str, layer: nn.Module, steps: int) -> None:
    [recipe] = [block for block in BLOCKS if f'save("{file}"' in block]
    for name, module in list(sys.modules.items()):
        if name.startswith("fla.ops."):
            module.range = lambda *ends: map(Counter, range(*ends))
    x = torch.randn(1, steps, WIDTH)
    exec(BLOCKS[0] + recipe, {"model": layer.eval(), "layer": layer, "x": x, "LAYER": 0})


def deltanet() -> None:
    from fla.layers import GatedDeltaNet

    layer = GatedDeltaNet(WIDTH, expand_v=1, head_dim=32, num_heads=2)
    # The first head remembers for some tens of steps, and the second for some hundreds.
    nn.init.constant_(layer.A_log, 0)
    layer.dt_bias.data = torch.tensor([-3.0, -6.0])
    capture("captured.npz", layer, 400)


def rwkv7() -> None:
    from fla.layers import RWKV7Attention

    layer = RWKV7Attention(hidden_size=WIDTH, head_dim=16, layer_idx=0, num_hidden_layers=2)
    capture("rwkv7.npz", layer, 64)


def mamba2() -> None:
    from mamba_ssm import Mamba2

    torch.cuda.device = lambda _: contextlib.nullcontext()
    capture("mamba2.npz", Mamba2(WIDTH, d_state=16, expand=1, headdim=16, ngroups=2, chunk_size=32), 64)


def mlstm() -> None:
    from xlstm.xlstm_large.model import mLSTMBackendConfig, mLSTMLayer, mLSTMLayerConfig

    backend = mLSTMBackendConfig(chunkwise_kernel="chunkwise--native_autograd", return_last_states=True)
    capture("mlstm.npz", mLSTMLayer(mLSTMLayerConfig(WIDTH, num_heads=4, mlstm_backend=backend)), 64)


def mlstm_block() -> None:
    from xlstm.blocks.mlstm.layer import mLSTMLayer, mLSTMLayerConfig

    config = mLSTMLayerConfig(embedding_dim=WIDTH, num_heads=4, proj_factor=1, context_length=64)
    capture("mlstm-block.npz", mLSTMLayer(config), 64)


if __name__ == "__main__":
    for case in (deltanet, rwkv7, mamba2, mlstm, mlstm_block):
        if case.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            torch.manual_seed(0)
            case()
