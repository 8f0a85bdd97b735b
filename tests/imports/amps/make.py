"""Makes the files beside it. Needs neural-amp-modeler 0.13, torch and keras.

Each `NAME.expected.csv` is what the package, or Keras, gives for `input.csv`.
"""

import json
import os
from pathlib import Path
from typing import Any

os.environ["KERAS_BACKEND"] = "torch"

import keras
import numpy as np
import torch
from nam.models import LSTM, WaveNet, init_from_nam

HERE = Path(__file__).parent
RANDOM = np.random.default_rng(1)
SIGNAL = RANDOM.integers(-64, 64, 24) / 64


def save(name: str, file: dict[str, Any], y: torch.Tensor) -> None:
    (HERE / name).write_text(json.dumps(file) + "\n")
    np.savetxt(HERE / f"{Path(name).stem}.expected.csv", y.detach().numpy().ravel(), "%.17g")


def draw(shape: Any) -> np.ndarray:
    return RANDOM.integers(-48, 48, shape) / 64


def amp(name: str, model: Any) -> None:
    file = model._get_export_dict()
    file["metadata"] = {"name": name}
    file["weights"] = draw(len(file["weights"])).tolist()
    save(f"{name}.nam", file, init_from_nam(file).double().eval()(torch.tensor(SIGNAL), pad_start=True))


def array(inputs: int, channels: int, outputs: int, activation: Any, taps: int = 1, **more: Any) -> dict[str, Any]:
    head = {"out_channels": outputs, "kernel_size": taps, "bias": outputs == 1}
    sizes = {"input_size": inputs, "condition_size": 1, "channels": channels, "kernel_size": 3, "dilations": [1, 2]}
    return {**sizes, "head": head, "activation": activation, **more}


def wavenet(name: str, *arrays: dict[str, Any]) -> None:
    amp(name, WaveNet.init_from_config({"layers_configs": list(arrays), "head": None, "head_scale": 0.02}))


def rtneural(name: str, *layers: tuple[str, Any]) -> None:
    y = torch.tensor(SIGNAL, dtype=torch.float32).reshape(1, -1, 1)
    saved = []
    for kind, layer in layers:
        layer.build(tuple(y.shape))
        weights = [draw(weight.shape) for weight in layer.weights]
        if kind == "batchnorm":
            weights[-1] = abs(weights[-1])
        layer.set_weights(weights)
        y = layer(y)
        config = layer.get_config()
        entry = {"type": kind, "activation": config.get("activation", "").replace("linear", "")}
        entry |= {key: config[key] for key in ("kernel_size", "groups", "epsilon") if key in config}
        if kind == "conv1d":
            entry["dilation"] = config["dilation_rate"]
        saved.append(entry | {"shape": [None, None, y.shape[2]], "weights": [each.tolist() for each in weights]})
    save(f"{name}.json", {"in_shape": [None, None, 1], "layers": saved}, y)


np.savetxt(HERE / "input.csv", SIGNAL, "%.17g")
amp("lstm", LSTM(hidden_size=3, num_layers=2, sample_rate=48000))
wavenet("wavenet", array(1, 3, 2, "Tanh"), array(3, 2, 1, "ReLU"))
wavenet("gated", array(1, 2, 1, {"name": "PairMultiply", "primary": "Tanh", "secondary": "Sigmoid"}))
wavenet(
    "unusual",
    array(1, 3, 1, [{"name": "LeakyReLU", "negative_slope": 0.25}, "Softsign"], 2, bottleneck=2, kernel_size=[2, 4]),
    array(3, 1, 1, ["Hardtanh", "Sigmoid"], 3, kernel_size=[1, 2]),
)
L = keras.layers
rtneural(
    "recurrent",
    ("time-distributed-dense", L.Dense(3, "elu")),
    ("gru", L.GRU(2, return_sequences=True)),
    ("lstm", L.LSTM(3, return_sequences=True)),
    ("dense", L.Dense(2, use_bias=False)),
    ("activation", L.Activation("softmax")),
)
rtneural(
    "convolutions",
    ("conv1d", L.Conv1D(4, 3, padding="causal", activation="tanh")),
    ("batchnorm", L.BatchNormalization(epsilon=0.25)),
    ("prelu", L.PReLU(shared_axes=[1])),
    ("conv1d", L.Conv1D(6, 2, padding="causal", dilation_rate=3, groups=2, activation="relu")),
    ("batchnorm", L.BatchNormalization(center=False, scale=False)),
    ("prelu", L.PReLU(shared_axes=[1, 2])),
    ("conv1d", L.Conv1D(1, 1, padding="causal", activation="sigmoid")),
)
