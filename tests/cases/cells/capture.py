"""Writes captured.npz and o.npy, the recordings that docs/states.md uses, from a small untrained Gated DeltaNet layer.

Run it in this folder, with numpy and torch installed.
"""

from functools import partial

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

STEPS = 400
WIDTH = 64
HEADS = 2


class GatedDeltaNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj = (nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.SiLU()) for _ in range(3))
        self.a_proj, self.b_proj = (nn.Linear(WIDTH, HEADS) for _ in range(2))
        self.A_log = nn.Parameter(torch.tensor([0.0, 2.0]))
        self.dt_bias = nn.Parameter(torch.tensor([-6.0, -3.0]))
        self.o_norm = nn.RMSNorm(WIDTH // HEADS)

    def forward(self, x: Tensor) -> Tensor:
        batch, steps, size = len(x), x.shape[1], WIDTH // HEADS
        q, k, v = (project(x).unflatten(-1, (HEADS, size)) for project in (self.q_proj, self.k_proj, self.v_proj))
        q, k = normalize(q, dim=-1) / size**0.5, normalize(k, dim=-1)
        g = -self.A_log.exp() * softplus(self.a_proj(x) + self.dt_bias)
        beta = self.b_proj(x).sigmoid()
        state, outputs = torch.zeros(batch, HEADS, size, size), []
        for step in range(steps):
            state = g[:, step, :, None, None].exp() * state
            update = beta[:, step, :, None] * (v[:, step] - torch.einsum("bhvk,bhk->bhv", state, k[:, step]))
            state = state + torch.einsum("bhv,bhk->bhvk", update, k[:, step])
            outputs.append(torch.einsum("bhvk,bhk->bhv", state, q[:, step]))
        normalised: Tensor = self.o_norm(torch.stack(outputs, dim=1))
        return normalised.flatten(2)


def capture(layer: GatedDeltaNet, x: Tensor, head: int) -> None:
    seen: dict[str, Tensor] = {}

    def keep(name: str, module: nn.Module, inputs: tuple[Tensor, ...], output: Tensor) -> None:
        tensor = inputs[0] if name == "o_norm" else output
        seen[name] = tensor[0].reshape(x.shape[1], HEADS, -1)[:, head].float().cpu()

    for name in ("q_proj", "k_proj", "v_proj", "a_proj", "b_proj", "o_norm"):
        layer.get_submodule(name).register_forward_hook(partial(keep, name))
    with torch.no_grad():
        layer(x)
        g = -layer.A_log[head].exp().item() * softplus(seen["a_proj"] + layer.dt_bias[head].item())
    np.savez("captured.npz", q=seen["q_proj"], k=seen["k_proj"], v=seen["v_proj"], g=g, beta=seen["b_proj"].sigmoid())
    np.save("o.npy", seen["o_norm"])


if __name__ == "__main__":
    torch.manual_seed(0)
    capture(GatedDeltaNet(), torch.randn(1, STEPS, WIDTH), head=0)
