"""A network imported as a runtime gives the bits of the real thing."""

import copy
import os

os.environ["KERAS_BACKEND"] = "torch"

import hls4ml
import keras
import numpy as np
import pytest
import torch
from torch import nn

import tarpit

INPUTS, UNITS, OUTPUTS, STEPS = 3, 6, 4, 40
TYPES = {"bf16": torch.bfloat16, "fp16": torch.float16}


class Cells(nn.Module):
    def __init__(self, cell, after, **options):
        super().__init__()
        self.first = cell(INPUTS, UNITS, **options)
        self.second = cell(UNITS, UNITS, **options)
        self.head = nn.Linear(UNITS, OUTPUTS)
        self.after = after

    def forward(self, x):
        def output(state):
            return state[0] if isinstance(state, tuple) else state

        first, second, outputs = None, None, []
        for step in x.unbind(1):
            first = self.first(step, first)
            second = self.second(output(first), second)
            outputs.append(self.after(self.head(output(second))))
        return torch.stack(outputs, 1)


def seeded(net, scale):
    """The network with fresh weights, and an input for it."""
    source = torch.Generator().manual_seed(1)
    for weight in net.parameters():
        weight.data.uniform_(-scale, scale, generator=source)
    return net.eval(), torch.empty(1, STEPS, INPUTS).uniform_(-1.9, 1.9, generator=source)


def outputs(model, precision, x):
    return tarpit.trace(model, precision, signal=x[0], watch="y")["y"]


def layers(layer, after, every_step):
    """Two Keras layers and a head, with fresh weights."""
    stack = [layer(UNITS, return_sequences=True), layer(UNITS, return_sequences=every_step)]
    net = keras.Sequential([keras.Input((STEPS, INPUTS)), *stack, keras.layers.Dense(OUTPUTS, after)])
    source = np.random.default_rng(1)
    net.set_weights([source.uniform(-1.9, 1.9, weight.shape) for weight in net.get_weights()])
    return net


def simulate(net, precision, x, folder):
    """What hls4ml's C simulation gives, as `[sequences, steps, outputs]`."""
    config = hls4ml.utils.config_from_keras_model(net, default_precision=precision, backend="Vivado")
    chip = hls4ml.converters.convert_from_keras_model(net, hls_config=config, output_dir=str(folder), backend="Vivado")
    chip.compile()
    return chip.predict(x).reshape(len(x), -1, net.output_shape[-1])


@pytest.mark.parametrize("precision", TYPES)
@pytest.mark.parametrize(
    ("cell", "after", "options"),
    [
        (nn.LSTMCell, nn.Sigmoid(), {}),
        (nn.LSTMCell, nn.Identity(), {"bias": False}),
        (nn.GRUCell, nn.Tanh(), {}),
        (nn.RNNCell, nn.ReLU(), {}),
        (nn.RNNCell, nn.Identity(), {"nonlinearity": "relu"}),
    ],
)
def test_torch_cpu_is_pytorch(cell, after, options, precision):
    net, x = seeded(Cells(cell, after, **options), 0.6)
    with torch.no_grad():
        real = copy.deepcopy(net).to(TYPES[precision])(x.to(TYPES[precision]))[0].double().numpy()
    np.testing.assert_array_equal(outputs(tarpit.from_torch(net, x, runtime="torch-cpu"), precision, x), real)
    assert (outputs(tarpit.from_torch(net, x), precision, x) != real).any()


class Stacked(nn.Module):
    def __init__(self):
        super().__init__()
        self.rnn = nn.LSTM(INPUTS, UNITS, num_layers=2, batch_first=True)
        self.head = nn.Linear(UNITS, OUTPUTS)

    def forward(self, x):
        return self.head(self.rnn(x)[0]).sigmoid()


@pytest.mark.skipif(not torch.ops.mkldnn._is_mkldnn_bf16_supported(), reason="oneDNN has no bf16 on this processor")
def test_onednn_is_pytorch():
    net, x = seeded(Stacked(), 0.6)
    with torch.no_grad():
        real = copy.deepcopy(net).bfloat16()(x.bfloat16())[0].double().numpy()
    np.testing.assert_array_equal(outputs(tarpit.from_torch(net, x, runtime="onednn"), "bf16", x), real)
    assert (outputs(tarpit.from_torch(net, x, runtime="torch-cpu"), "bf16", x) != real).any()


@pytest.mark.parametrize(
    ("layer", "after", "every_step", "precision", "saturates"),
    [
        (keras.layers.LSTM, "sigmoid", True, "ap_fixed<16,6>", False),
        (keras.layers.GRU, "tanh", False, "ap_fixed<16,6>", False),
        (keras.layers.LSTM, None, False, "ap_fixed<10,2,AP_RND,AP_SAT>", True),
        (keras.layers.GRU, "relu", True, "ap_fixed<10,2,AP_RND,AP_SAT>", True),
    ],
)
def test_hls4ml_is_its_c_simulation(layer, after, every_step, precision, saturates, tmp_path):
    net = layers(layer, after, every_step)
    x = np.random.default_rng(2).uniform(-1.9, 1.9, (8, STEPS, INPUTS))
    model = tarpit.from_keras(net, runtime="hls4ml")
    real = simulate(net, precision, x, tmp_path)

    def ours(precision):
        return np.stack([outputs(model, precision, [sequence]) for sequence in x])[:, -real.shape[1] :]

    np.testing.assert_array_equal(ours(precision), real)
    # An accumulator with the same last place and more range gives other bits only if a partial sum overflows.
    roomy = "ap_fixed<24,16,AP_RND,AP_SAT>" if saturates else "ap_fixed<26,16>"
    assert (ours(f"{precision}+acc={roomy}") != real).any() == saturates


@pytest.mark.parametrize(
    ("layer", "precision"),
    [
        (keras.layers.LSTM, "ap_fixed<8,5>"),
        (keras.layers.GRU, "fixed<7,5,RND,SAT,0>"),
        (keras.layers.GRU, "ap_fixed<28,6,AP_RND_CONV,AP_SAT,0>"),
    ],
)
def test_hls4ml_prints_its_weights_before_it_rounds_them(layer, precision, tmp_path):
    net, source = layers(layer, None, True), np.random.default_rng(3)
    # Half of the weights lie at or just beside a point where the rounding changes, or a tie of the printing.
    nudges = [0, -1e-12, -1e-6, 1e-6, -4e-4, 4e-4, -6e-4, 2**-23, -3 * 2**-23]
    near = [np.round(weight * 8) / 16 + source.choice(nudges, weight.shape) for weight in net.get_weights()]
    net.set_weights(
        [np.where(source.random(a.shape) < 0.5, a, b) for a, b in zip(near, net.get_weights(), strict=True)]
    )
    x = source.uniform(-1.9, 1.9, (8, STEPS, INPUTS))
    real = simulate(net, precision, x, tmp_path)
    model = tarpit.from_keras(net, runtime="hls4ml")
    np.testing.assert_array_equal(np.stack([outputs(model, precision, [sequence]) for sequence in x]), real)

    model.save(tmp_path / "printed.toml")
    text = (tmp_path / "printed.toml").read_text()
    (tmp_path / "direct.toml").write_text(text.replace("printed = true", "printed = false"))
    direct = np.stack([outputs(tmp_path / "direct.toml", precision, [sequence]) for sequence in x])
    assert (direct != real).any() == ("<28" not in precision)


def test_a_type_may_be_named_as_hls4ml_prints_it():
    backend = hls4ml.backends.get_backend("Vivado")
    values = np.linspace(-9, 9, 577)
    for rounding in hls4ml.model.types.RoundingMode:
        for saturation in hls4ml.model.types.SaturationMode:
            for kind in ("ap_fixed", "ap_ufixed"):
                name = f"{kind}<6,3,AP_{rounding},AP_{saturation}>"
                printed = str(backend.convert_precision_string(name))
                assert not printed.startswith("ap_")
                np.testing.assert_array_equal(tarpit.round(values, printed), tarpit.round(values, name))


def counter(steps, gain=10):
    """The weights of `table-counter`. The gates are i, f, g and o."""
    net = keras.Sequential([keras.Input((steps, 2)), keras.layers.LSTM(1, return_sequences=True)])
    kernel = np.array([[0, 0, gain, 0], [0, 0, -gain, 0]])
    net.set_weights([kernel, np.zeros((1, 4)), np.array([gain, gain, 0, gain])])
    return net


@pytest.mark.parametrize("precision", ["ap_fixed<16,6>", "ap_fixed<16,6,AP_RND,AP_SAT>", "ap_fixed<32,16>"])
def test_table_counter_fails_where_hls4ml_does(precision, tmp_path):
    sizes = range(1, 26)
    x = np.array([[[1.0, 0.0]] * n + [[0.0, 1.0]] * (52 - n) for n in sizes])
    real = simulate(counter(52), precision, x, tmp_path)
    for n, h in zip(sizes, real, strict=True):
        ours = tarpit.trace("table-counter", precision, word=f"a^{n} b^{52 - n}", watch="h")["h"]
        np.testing.assert_array_equal(ours, h)

    def fails(n):
        # After a^n b^(n-1), a^n b^n and a^n b^(n+1).
        accepted = np.abs(real[n - 1, 2 * n - 2 : 2 * n + 1, 0]) < 0.5
        return accepted.tolist() != [False, True, False]

    assert tarpit.sweep("table-counter", precision, max=25).first_failure[0] == next(filter(fails, sizes))


def test_keras_takes_a_runtime_and_keeps_its_own_network_as_the_reference():
    keras.utils.set_random_seed(1)
    net = keras.Sequential([keras.Input((None, INPUTS)), keras.layers.GRU(UNITS), keras.layers.Dense(1, "sigmoid")])
    x = np.random.default_rng(1).normal(size=(1, STEPS, INPUTS))
    plain, chip = tarpit.from_keras(net), tarpit.from_keras(net, runtime="hls4ml")
    with pytest.warns(tarpit.TarpitWarning, match="may round elsewhere"):
        through_tables = outputs(chip, "fp64", x)
    assert 1e-4 < np.abs(through_tables - outputs(plain, "fp64", x)).max() < 0.02
    with pytest.warns(tarpit.TarpitWarning, match="may round elsewhere"):
        rows = tarpit.sweep([plain, chip], "fp32", signal=x[0], tolerance=1e-4)
    assert rows.status.tolist() == ["holds", "fails"]


def test_a_stage_without_a_recipe_is_refused():
    net, x = seeded(Cells(nn.GRUCell, nn.Softmax(-1)), 1)
    with pytest.raises(tarpit.Error, match="`hls4ml` has no recipe for `softmax`"):
        tarpit.from_torch(net, x, runtime="hls4ml")
    with pytest.raises(tarpit.Error, match="`cudnn` has no recipe for `gru`"):
        tarpit.from_torch(net, x, runtime="cudnn")
