"""Models from arrays, and `round`."""

import ml_dtypes
import numpy as np
import pytest

import tarpit

W = np.array([[0.5, 0.25], [-0.125, 0.75]])


def linear(matrix=W, **keys):
    return tarpit.Model.from_equations("state h; h = W @ h + x", weights={"W": matrix}, inputs=2, **keys)


@pytest.mark.parametrize(
    "matrix",
    [
        W,
        W.tolist(),
        W.T.copy().T,
        W.astype(">f4"),
        W.astype(np.float16),
        W.astype(ml_dtypes.bfloat16),
        W.repeat(2, 1)[:, ::2],
    ],
)
def test_weights_of_any_type_and_layout(matrix):
    signal = np.arange(10).reshape(5, 2)
    h, expected = np.zeros(2), []
    for x in signal:
        h = W @ h + x
        expected.append(h)
    assert np.array_equal(tarpit.trace(linear(matrix), "fp64", signal=signal)["h"], expected)


@pytest.mark.parametrize(
    "matrix",
    [
        W * 1j,
        W * np.nan,
        [[1, 2], [3]],
        "1 - k",
        np.full((2, 2), 2**53 + 1),
        np.ones((2, 3)),
        np.ma.masked_less(W, 0),
        None,
    ],
)
def test_weights_that_would_change_are_refused(matrix):
    with pytest.raises(tarpit.Error, match="W"):
        linear(matrix)


@pytest.mark.parametrize(
    "signal", [np.zeros((0, 2)), np.ones((3, 3)), np.ones((2, 3, 3)), np.float64(1), np.full((3, 2), np.nan)]
)
def test_a_bad_signal_is_refused(signal):
    with pytest.raises(tarpit.Error):
        tarpit.sweep(linear(), "bf16", signal=signal)


def test_an_unknown_key_is_refused():
    with pytest.raises(tarpit.Error, match="readout"):
        linear(readuot="h")


def test_two_models_need_two_names():
    with pytest.raises(tarpit.Error, match="two models"):
        tarpit.sweep([linear(), linear(W.T)], "bf16", signal="noise:5")
    rows = tarpit.sweep([linear(name="a"), linear(W.T, name="b")], "bf16", signal="noise:5")
    assert rows.model.tolist() == ["a", "b"]


def test_a_saved_model_gives_the_same_rows(command):
    model = tarpit.Model.from_equations(
        "state c; c = c + W @ x", weights={"W": [[1, -1]]}, alphabet=["a", "b"], readout="0.5 - abs(c)", task="anbn"
    )
    model.save("net.toml")
    assert tarpit.Model("net.toml").digest == model.digest
    assert tarpit.sweep(model, "e5m2").first_failure[0] == 9
    assert ",9," in command("sweep", "net.toml", "-p", "e5m2").stdout


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        ("bf16", ml_dtypes.bfloat16),
        ("fp16", np.float16),
        ("e4m3fn", ml_dtypes.float8_e4m3fn),
        ("e5m2", ml_dtypes.float8_e5m2),
    ],
)
def test_round_is_the_cast(name, dtype):
    values = np.random.default_rng(0).integers(2**32, size=(200, 100), dtype=np.uint32).view(np.float32).T
    with np.errstate(all="ignore"):
        expected = values.astype(dtype).astype(np.float32)
    rounded = tarpit.round(values, name)
    assert rounded.dtype == np.float32
    assert np.array_equal(rounded, expected, equal_nan=True)


def test_a_double_is_rounded_once():
    # By way of float32 it would become a tie, and go down.
    assert tarpit.round(1 + 2**-8 + 2**-40, "bf16") == 1 + 2**-7
    assert tarpit.round([], "bf16").shape == (0,)
    assert tarpit.round(0.1, "bf16").shape == ()


def test_stochastic_rounding_follows_its_seed():
    values = np.full(2**17, 1 + 2**-9)
    rounded = tarpit.round(values, "bf16:sr", seed=1)
    assert np.array_equal(rounded, tarpit.round(values, "bf16:sr", seed=1))
    assert not np.array_equal(rounded, tarpit.round(values, "bf16:sr", seed=2))
    assert not np.array_equal(*rounded.reshape(2, -1)), "it is rounded in pieces, which must not share their bits"
    assert 0.2 < (rounded > 1).mean() < 0.3


def test_a_result_that_the_array_cannot_hold_is_refused():
    with pytest.raises(tarpit.Error, match="32-bit"):
        tarpit.round(np.float32([2]), "q0.31:sat")


def test_a_scaled_format_takes_the_last_axis_for_its_rows():
    values = np.random.default_rng(0).normal(size=(2, 3, 5)).astype(np.float32)
    scales = np.abs(values).max(axis=-1, keepdims=True) / np.float32(127)
    assert np.array_equal(tarpit.round(values, "int8/row"), np.round(values / scales) * scales)
    assert tarpit.round(values.astype(np.float64), "mxfp4").dtype == np.float64
    with pytest.raises(tarpit.Error, match="group"):
        tarpit.round(values, "int8/0")


def test_a_matrix_state_with_named_inputs_and_pins():
    keys = {"inputs": {"v": 2, "k": "K"}, "sizes": {"K": 3}, "formats": {"store.S": "q7.0", "fma": True}}
    model = tarpit.Model.from_equations("state S; S = S + outer(v, k)", **keys)
    signal = np.array([[1, 2, 1, 0.3, -1]] * 2)
    assert tarpit.trace(model, "fp32", signal=signal)["S"].tolist() == [
        [[1, 0, -1], [2, 1, -2]],
        [[2, 0, -2], [4, 2, -4]],
    ]


def test_a_dict_gives_each_input_its_array(tmp_path):
    rng = np.random.default_rng(0)
    widths = {"q": 4, "k": 4, "v": 3, "g": 1, "beta": 1}
    arrays = {name: rng.uniform(-1, 1, (20, width)) for name, width in widths.items()}
    arrays |= {"g": -abs(arrays["g"]), "beta": abs(arrays["beta"])}
    np.savez(tmp_path / "saved.npz", **arrays)
    rows = tarpit.sweep("deltanet", "fp32+store=bf16", signal=arrays, tolerance="40dB")
    saved = tarpit.sweep("deltanet", "fp32+store=bf16", signal=tmp_path / "saved.npz", tolerance="40dB")
    assert rows.snr_db.tolist() == saved.snr_db.tolist()
    assert 30 < rows.snr_db[0] < 70
    assert tarpit.check(rows, signal=arrays).empty
    with pytest.raises(tarpit.Error, match="beta"):
        tarpit.sweep("deltanet", "bf16", signal={name: arrays[name] for name in "qkvg"})


def test_a_dict_brings_its_params_and_keeps_to_the_ranges():
    keys = {"inputs": 1, "params": {"a": 0.5}, "layer_params": ["a"], "ranges": {"x": (0, np.inf)}}
    model = tarpit.Model.from_equations("state s; s = a * s + x", **keys)
    signal = {"x": [4, 0], "a": 0.25}
    assert tarpit.trace(model, "fp32", signal=signal)["s"].tolist() == [[4], [1]]
    assert tarpit.sweep(model, "fp32", signal=signal).params.tolist() == ["a=0.25"]
    with pytest.raises(tarpit.Error, match="noise alone"):
        tarpit.sweep(model, "fp32", signal=[4, 0])
    with pytest.raises(tarpit.Error, match="step 2: `x` is -1"):
        tarpit.sweep(model, "fp32", signal=signal | {"x": [4, -1]})


def test_words_take_their_labels_from_another_file(tmp_path):
    (tmp_path / "words").write_text("1 1\n0 1 0\n")
    (tmp_path / "labels").write_text("1\n1\n")
    rows = tarpit.sweep("signed-parity", "fp32", words=tmp_path / "words", labels=tmp_path / "labels")
    assert rows.first_failure.tolist() == [3]
    assert tarpit.check(rows).empty


def test_a_float_too_large_to_name_a_size_is_refused():
    with pytest.raises(tarpit.Error, match="write an integer"):
        tarpit.sweep("lstm-counter", "bf16", max=2.0**60)


def test_from_file_takes_the_flags_of_import(root, command):
    file = root / "tests/imports/pytorch/rnn-relu.pt"
    command("import", file, "--activation", "relu", "--head", "none", "-o", "m.toml")
    signal = np.linspace(-1, 1, 12).reshape(4, 3)
    model = tarpit.from_file(file, activation="relu", head="none", zero_biases=False, layers=None)
    np.testing.assert_equal(*(tarpit.trace(each, "bf16", signal=signal) for each in (model, "m.toml")))
    # The command line would split at this comma.
    words = tarpit.from_file(file, activation="relu", head="none", alphabet=["a", ",", "b"])
    np.testing.assert_equal(tarpit.trace(words, "bf16", word="a , b"), tarpit.trace(model, "bf16", signal=np.eye(3)))
    with pytest.raises(tarpit.Error, match="gelu"):
        tarpit.from_file(file, activation="gelu")
    with pytest.raises(tarpit.Error, match="`--logits`"):
        tarpit.from_file(file, activation="relu", threshold=0.5)
    with pytest.raises(TypeError, match="haed"):
        tarpit.from_file(file, haed="none")
