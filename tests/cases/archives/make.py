"""Writes the signals of `tests/cli/archives.rs`, with NumPy and safetensors. Run it in this folder."""

import numpy as np
import torch
from safetensors.torch import save_file

# Eighths, which bf16 and fp16 hold exactly.
table = np.random.default_rng(0).integers(-16, 16, (12, 9)) / 8
q, k, v, g = table[:, :3], table[:, 3:6], table[:, 6:8], table[:, 8]
arrays = {"g": g, "k": k, "q": q, "v": v}

np.save("table.npy", table)
np.savez("stored.npz", **arrays, note="text", other=np.zeros((2, 2, 2)))
np.savez_compressed("deflated.npz", q=np.asfortranarray(q), k=k.astype(">f4"), v=v.astype("f2"), g=g)
np.savez("batch.npz", q=q[None], k=k[None, :, None], v=v[:, None], g=g[None])
types = {"q": torch.bfloat16, "k": torch.float16, "v": torch.float32, "g": torch.bfloat16}
save_file({name: torch.tensor(array).to(types[name]) for name, array in arrays.items()}, "halves.safetensors")
np.savez("one.npz", table)
np.savez("x.npz", x=table, q=q)
np.savez("short.npz", **arrays | {"v": v[:-1]})
np.savez("heads.npz", **arrays | {"k": np.stack([k, k], 1)})
np.savez("wide.npz", **arrays | {"k": table[:, :4]})
np.savez("nan.npz", **arrays | {"v": np.where(np.arange(24).reshape(12, 2) == 9, np.nan, v)})
