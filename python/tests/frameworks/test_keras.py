import os

os.environ["KERAS_BACKEND"] = "torch"

import keras
import numpy as np
import pytest
from keras import layers

import tarpit

X = np.random.default_rng(0).standard_normal((2, 20, 3), np.float32)


def sequential(*parts, shape=(None, 3), **keywords):
    """With random biases too, which would otherwise be zero and hide a mix-up."""
    model = keras.Sequential([keras.Input(shape, **keywords), *parts])
    source = np.random.default_rng(1)
    model.set_weights([source.uniform(-0.6, 0.6, weight.shape) for weight in model.get_weights()])
    return model


def assert_matches(model, expected):
    ours = tarpit.trace(model, "fp64", signal=X[0])["y"]
    expected = keras.ops.convert_to_numpy(expected)[0].reshape(-1, ours.shape[1])
    np.testing.assert_allclose(ours[-len(expected) :], expected, rtol=0, atol=1e-6)


def steps(kind, units=4, **keywords):
    return kind(units, return_sequences=True, **keywords)


NETWORKS = {
    "gru": lambda: [steps(layers.GRU)],
    "gru that resets before": lambda: [steps(layers.GRU, reset_after=False)],
    "gru without biases": lambda: [steps(layers.GRU, use_bias=False, activation="softsign")],
    "lstm": lambda: [steps(layers.LSTM)],
    "hard lstm": lambda: [steps(layers.LSTM, recurrent_activation="hard_sigmoid", activation=None)],
    "rnn": lambda: [steps(layers.SimpleRNN, activation="relu")],
    "cells": lambda: [layers.RNN([layers.LSTMCell(4), layers.GRUCell(2)])],
    "stack": lambda: [
        layers.Conv1D(5, 1, activation="elu"),
        steps(layers.LSTM, dropout=0.5),
        layers.Dropout(0.5),
        layers.TimeDistributed(layers.Dense(3, activation="leaky_relu")),
        layers.GRU(4),
        layers.ReLU(max_value=0.2, negative_slope=0.1),
        layers.Dense(3),
        layers.Softmax(),
    ],
}


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_match_keras(name):
    model = sequential(*NETWORKS[name]())
    for given, example in ((model, None), (model, X), (model.layers, X[0])):
        assert_matches(tarpit.from_keras(given, example), model(X))


def test_a_functional_model_from_a_file(command):
    inner, x = sequential(steps(layers.GRU)), keras.Input((20, 3))
    _, h, _ = layers.LSTM(4, return_state=True)(inner(x))
    keras.Model(x, layers.Dense(1, activation="sigmoid")(h)).save("net.keras")
    assert "tarpit.from_keras" in command("import", "net.keras", "-o", "net.toml", status=2).stderr
    model = keras.saving.load_model("net.keras")
    assert_matches(tarpit.from_keras(model), model(X))


def test_a_stateful_layer_starts_at_zero_and_keeps_its_state():
    model = sequential(steps(layers.LSTM, stateful=True), batch_size=2)
    first = model(X)
    before = [state.numpy().copy() for state in model.layers[0].states]
    assert_matches(tarpit.from_keras(model), first)
    np.testing.assert_equal([state.numpy() for state in model.layers[0].states], before)


def test_an_embedding_reads_symbols():
    model = sequential(layers.Embedding(2, 3), steps(layers.GRU), shape=(None,), dtype="int32")
    ours = tarpit.trace(tarpit.from_keras(model, alphabet=["a", "b"]), "fp64", word="a^2 b")["y"]
    np.testing.assert_allclose(ours, model.predict(np.array([[0, 0, 1]]), verbose=0)[0], rtol=0, atol=1e-6)


class Doubled(layers.Dense):
    def call(self, inputs):
        return 2 * super().call(inputs)


def patched():
    model = sequential(layers.GRU(2), layers.Dense(2))
    call = model.layers[1].call
    model.layers[1].call = lambda inputs, training=None: 1.001 * call(inputs)
    return model


def tanh(x):
    return x


def functional(make):
    x = keras.Input((None, 3))
    return keras.Model(x, make(x))


REFUSED = {
    "backwards too": lambda: sequential(layers.Bidirectional(layers.GRU(2))),
    "runs backwards": lambda: sequential(layers.GRU(2, go_backwards=True)),
    "`LayerNormalization`": lambda: sequential(layers.GRU(2), layers.LayerNormalization()),
    "`Masking`": lambda: sequential(layers.Masking(), layers.GRU(2)),
    "not 1x1": lambda: sequential(layers.Conv1D(2, 3), layers.GRU(2)),
    "`Doubled`": lambda: sequential(layers.GRU(2), Doubled(2)),
    "activation `tanh`": lambda: sequential(layers.GRU(2, activation=tanh)),
    "several tensors": lambda: functional(lambda x: layers.Add()([x, steps(layers.GRU, 3)(x)])),
    "an operation": lambda: functional(lambda x: 2 * layers.GRU(3)(x)),
    "other than `h`": lambda: functional(lambda x: layers.LSTM(3, return_state=True)(x)[2]),
    "differs": patched,
    "axis": lambda: sequential(steps(layers.GRU), layers.Softmax(axis=1)),
    "no weights yet": lambda: layers.GRU(2),
    "no LSTM": lambda: sequential(layers.Dense(2)),
    "load_model": lambda: "net.keras",
}


@pytest.mark.parametrize("said", REFUSED)
def test_what_is_not_understood_is_refused(said):
    with pytest.raises(tarpit.Error, match=said):
        tarpit.from_keras(REFUSED[said]())
