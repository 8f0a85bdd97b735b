"""Makes the files beside it. Needs torch and keras.

Each `NAME.expected.csv` is what Keras gives for `../amps/input.csv`. The seeds in `tests/fuzz/keras` are unpacked from
`block.keras`.
"""

import os
from pathlib import Path

os.environ["KERAS_BACKEND"] = "torch"

import keras
import numpy as np
from keras import layers

HERE = Path(__file__).parent


def chain() -> keras.Model:
    parts = [layers.LSTM(2, return_sequences=True), layers.GRU(2, return_sequences=True), layers.Dense(1, "tanh")]
    return keras.Sequential([keras.Input((None, 1)), *parts])


def block() -> keras.Model:
    x = keras.Input((None, 1))
    front = [layers.Conv1D(3, 3, padding="causal", activation="silu"), layers.BatchNormalization()]
    v = keras.Sequential(front, name="encoder")(x)
    h = layers.GRU(3, reset_after=False, return_sequences=True, name="memory")(v)
    return keras.Model(x, layers.Dense(1, name="head")(layers.LayerNormalization()(layers.Add()([v, h]))))


signal = np.loadtxt(HERE / "../amps/input.csv", dtype=np.float32).reshape(1, -1, 1)
source = np.random.default_rng(1)
for make in (chain, block):
    model = make()
    for weight in model.weights:
        weight.assign(source.uniform(0.3 if "variance" in weight.name else -0.9, 0.9, weight.shape))
    model.save(HERE / f"{make.__name__}.keras")
    np.savetxt(HERE / f"{make.__name__}.expected.csv", model.predict(signal, verbose=0).ravel(), fmt="%.9g")
