import os
import tomllib

os.environ["KERAS_BACKEND"] = "torch"

import keras
import numpy as np
import pytest
from keras import layers

import tarpit

X = np.random.default_rng(0).standard_normal((2, 20, 3), np.float32)


def seeded(model):
    """With random biases too, which would otherwise be zero and hide a mix-up."""
    source = np.random.default_rng(1)
    for weight in model.weights:
        weight.assign(source.uniform(0.3 if "variance" in weight.name else -0.6, 0.6, weight.shape))
    return model


def sequential(*parts, shape=(None, 3), **keywords):
    return seeded(keras.Sequential([keras.Input(shape, **keywords), *parts]))


def functional(make):
    x = keras.Input((None, 3))
    return seeded(keras.Model(x, make(x)))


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
    "no state": lambda: [layers.Dense(2, use_bias=False), layers.ELU(0.7), layers.LeakyReLU(0.15)],
    "convolutions": lambda: [
        layers.Conv1D(4, 3, padding="causal", dilation_rate=2, activation="gelu"),
        layers.Conv1D(6, 2, padding="causal", groups=2, use_bias=False),
        layers.ZeroPadding1D((4, 0)),
        layers.DepthwiseConv1D(3, depth_multiplier=2, dilation_rate=2),
        layers.ZeroPadding1D((1, 0)),
        layers.Conv1D(1, 2),
        layers.Conv1D(2, 2, padding="causal"),
    ],
    "norms": lambda: [
        layers.BatchNormalization(),
        steps(layers.GRU),
        layers.LayerNormalization(epsilon=0.01),
        layers.BatchNormalization(center=False),
        layers.LayerNormalization(scale=False),
        layers.BatchNormalization(scale=False),
        layers.TimeDistributed(layers.LayerNormalization(center=False)),
    ],
    "names of functions": lambda: [
        layers.Conv1D(2, 2, padding="causal", name="conv"),
        layers.Dense(2, "tanh", name="tanh"),
        layers.LayerNormalization(name="sum"),
        steps(layers.GRU, name="x"),
        layers.Dense(2, "tanh", name="1 y"),
    ],
}


@pytest.mark.parametrize("name", NETWORKS)
def test_networks_match_keras(name):
    model = sequential(*NETWORKS[name]())
    for given, example in ((model, None), (model, X), (model.layers, X[0])):
        assert_matches(tarpit.from_keras(given, example), model(X))


def test_each_activation_of_the_table(root):
    names = tomllib.loads((root / "data/keras/layers.toml").read_text())["activations"]
    assert len(names) > 15
    for name in names:
        model = sequential(layers.SimpleRNN(4, name, return_sequences=True), layers.Dense(8, name))
        model.save("net.keras")
        # Two steps keep an exponential finite. Large inputs reach the bounds of the others.
        x = X[:, :2] * (0.5 if name == "exponential" else 10)
        ours = tarpit.trace(tarpit.from_file("net.keras"), "fp64", signal=x[0])["y"]
        np.testing.assert_allclose(ours, model.predict(x, verbose=0)[0], rtol=1e-5, atol=1e-6, err_msg=name)


def branches(x):
    gate, value = layers.Dense(3, "sigmoid")(x), steps(layers.GRU, 3)(x)
    mixed = layers.Add()([layers.Multiply()([gate, value]), x, layers.Dense(1)(x)])
    return layers.Concatenate()([layers.Subtract()([mixed, x]), gate * value + x, layers.Add()([x, gate])])


def shared(x):
    dense, gru = layers.Dense(3, "tanh"), steps(layers.GRU, 3)
    inner = functional(lambda x: layers.Dense(3)(dense(x)))
    twice = functional(lambda x: inner(inner(x)))
    return gru(layers.Dense(3)(dense(sequential(dense, layers.Dense(3))(twice(dense(gru(x)))))))


GRAPHS = {
    "branches": branches,
    "shared": shared,
    "last h": lambda x: layers.Dense(1)(layers.LSTM(4, return_state=True)(sequential(steps(layers.GRU))(x))[1]),
    "last c": lambda x: layers.Dense(2)(layers.LSTM(3, return_state=True)(x)[2]),
    "states of cells": lambda x: layers.Concatenate()(
        keras.tree.flatten(layers.RNN([layers.LSTMCell(4), layers.GRUCell(2)], return_state=True)(x))
    ),
}


@pytest.mark.parametrize("name", GRAPHS)
def test_functional_models_from_a_file(name, command):
    model = functional(GRAPHS[name])
    model.compile("adam", "mse")
    model.save("net.keras")
    assert "left out" not in command("import", "net.keras", "-o", "net.toml").stderr
    assert_matches("net.toml", model(X))
    assert_matches(tarpit.from_keras(model, X), model(X))


def test_several_inputs_and_outputs():
    inputs = {"signal": keras.Input((None, 2), name="signal"), "gain": keras.Input((None, 1), name="gain")}
    h = steps(layers.GRU)(layers.Multiply()(list(inputs.values())))
    model = seeded(keras.Model(inputs, {"b": layers.Dense(1, name="level")(h), "a": layers.Dense(2)(h)}))
    given = {"gain": X[..., :1], "signal": X[..., 1:]}
    model.save("net.keras")
    expected = model.predict(given, verbose=0)
    for read in (tarpit.from_file("net.keras"), tarpit.from_keras(model, given)):
        assert_matches(read, expected["a"])
        level = tarpit.trace(read, "fp64", signal=X[0], watch="level_output")["level_output"]
        np.testing.assert_allclose(level, expected["b"][0], rtol=0, atol=1e-6)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float64", "mixed_float16"])
def test_weights_of_any_float_are_taken_as_they_are(dtype):
    model = sequential(layers.Dense(2, use_bias=False, dtype=dtype))
    ours = tarpit.trace(tarpit.from_keras(model), "fp64", signal=np.eye(3))["y"]
    assert ours.tolist() == model.layers[0].kernel.value.tolist()


def test_an_adapter_is_added_in():
    model = sequential(steps(layers.GRU), layers.Dense(2))
    model.layers[1].enable_lora(1)
    seeded(model).save("net.keras")
    assert_matches(tarpit.from_file("net.keras"), model(X))


def test_a_chain_has_the_short_names():
    model = functional(lambda x: steps(layers.LSTM, return_state=True)(steps(layers.GRU)(layers.Dense(2)(x))))
    assert list(tarpit.trace(tarpit.from_keras(model), "bf16", signal=X[0])) == ["h1", "h2", "c2", "y"]


@pytest.mark.parametrize("head", [lambda: [layers.Dense(2, "softmax")], lambda: [layers.Dense(2), layers.Softmax()]])
def test_logits_are_what_goes_into_the_softmax(head):
    model = sequential(layers.Embedding(2, 3), steps(layers.GRU), *head(), shape=(None,), dtype="int32")
    read = tarpit.from_keras(model, alphabet=["a", "b"], logits=["a", "b"])
    powers = np.exp(tarpit.trace(read, "fp64", word="a^2 b")["y"])
    expected = model.predict(np.array([[0, 0, 1]]), verbose=0)[0]
    np.testing.assert_allclose(powers / powers.sum(1, keepdims=True), expected, rtol=0, atol=1e-6)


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


def quantised():
    model = sequential(layers.Dense(2))
    model.quantize("int8")
    return model


def stateful_twice():
    x, gru = keras.Input((None, 3), batch_size=1), steps(layers.GRU, 3, stateful=True)
    return keras.Model(x, gru(gru(x)))


REFUSED = {
    "`both`: it runs backwards too": lambda: sequential(layers.Bidirectional(layers.GRU(2), name="both")),
    "runs backwards": lambda: sequential(layers.GRU(2, go_backwards=True)),
    "`GlobalAveragePooling1D`.*ONNX": lambda: sequential(steps(layers.GRU), layers.GlobalAveragePooling1D()),
    "`Masking`": lambda: sequential(layers.Masking(), layers.GRU(2)),
    "a mask": lambda: sequential(layers.Embedding(3, 2, mask_zero=True), layers.GRU(2), shape=(None,)),
    "look ahead": lambda: sequential(layers.Conv1D(2, 3, padding="same"), layers.GRU(2)),
    "number of steps": lambda: sequential(layers.Conv1D(2, 3), layers.GRU(2)),
    r"ZeroPadding1D\(\(2, 0": lambda: sequential(layers.ZeroPadding1D((1, 0)), layers.DepthwiseConv1D(3)),
    "padding after": lambda: sequential(layers.ZeroPadding1D(1), layers.Conv1D(2, 3)),
    "padding before": lambda: sequential(layers.ZeroPadding1D((1, 0)), layers.GRU(2)),
    "output that is padding": lambda: sequential(layers.Dense(2), layers.ZeroPadding1D((1, 0))),
    "`strides`": lambda: sequential(layers.Conv1D(2, 2, strides=2, padding="causal")),
    "`data_format`": lambda: sequential(layers.Conv1D(2, 1, data_format="channels_first"), shape=(5, 3)),
    "`rms_scaling`": lambda: sequential(layers.LayerNormalization(rms_scaling=True)),
    "`threshold`": lambda: sequential(layers.Dense(2), layers.ReLU(threshold=0.5)),
    "`Doubled`": lambda: sequential(layers.GRU(2), Doubled(2)),
    "activation `.*tanh`": lambda: sequential(layers.GRU(2, activation=tanh)),
    "joins the last step": lambda: functional(lambda x: layers.Add()([x, layers.GRU(3)(x)])),
    "no tensor": lambda: functional(lambda x: 2 * layers.GRU(3)(x)),
    "`initial_state`": lambda: functional(lambda x: layers.GRU(2)(x, initial_state=layers.GRU(2)(x))),
    "`training`": lambda: functional(lambda x: layers.Dropout(0.5)(layers.GRU(2)(x), training=True)),
    "called twice": stateful_twice,
    "int8": quantised,
    "differs": patched,
    "axis": lambda: sequential(steps(layers.GRU), layers.Softmax(axis=1)),
    "`axis` of `1`": lambda: functional(lambda x: layers.Concatenate(axis=1)([x, layers.Dense(3)(x)])),
    "without an axis of time": lambda: sequential(layers.Dense(2), shape=(3,)),
    "a shape other than": lambda: sequential(layers.TimeDistributed(layers.GRU(2)), shape=(None, 4, 3)),
    "no weights yet": lambda: layers.GRU(2),
    "no layer has weights": lambda: [layers.Dropout(0.5)],
    "cannot save.*get_config": lambda: sequential(layers.GRU(2, kernel_regularizer=keras.Regularizer())),
    "from_file": lambda: "net.keras",
}


@pytest.mark.parametrize("said", REFUSED)
def test_what_is_not_understood_is_refused(said):
    with pytest.raises(tarpit.Error, match=said):
        tarpit.from_keras(REFUSED[said]())
