"""Networks from ONNX Runtime's quantisers give its bits, and their reference is the network without rounding."""

from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from onnx import TensorProto, helper, numpy_helper
from onnxruntime.quantization import CalibrationDataReader, QuantType, quantize_dynamic, quantize_static
from torch import nn

import tarpit

pytestmark = pytest.mark.filterwarnings("ignore")


class Gru(nn.Module):
    """Written out, since the static quantiser leaves a GRU node in floats."""

    def __init__(self, inputs, units):
        super().__init__()
        self.states = {"h": (1, units)}
        self.front, self.head = nn.Linear(inputs, inputs), nn.Linear(units, 3)
        self.w, self.u = nn.Linear(inputs, 3 * units), nn.Linear(units, 3 * units)

    def forward(self, x, h):
        (xr, xz, xn), (hr, hz, hn) = self.w(self.front(x).relu()).chunk(3, 1), self.u(h).chunk(3, 1)
        n = torch.tanh(xn + torch.sigmoid(xr + hr) * hn)
        h = n + torch.sigmoid(xz + hz) * (h - n)
        return self.head(h), h


class Lstm(nn.Module):
    def __init__(self, inputs, units, **options):
        super().__init__()
        self.lstm, self.head = nn.LSTM(inputs, units, **options), nn.Linear(units, 3)
        self.states = dict.fromkeys("hc", (self.lstm.num_layers, 1, units))

    def forward(self, x, *states):
        every, last = self.lstm(x, states or None)
        return self.head(every), *last[: len(states)]


def export(net, shape, **options):
    examples = tuple(torch.zeros(each) for each in [shape, *net.states.values()])
    inputs, outputs = ([first, *(f"{name}_{end}" for name in net.states)] for first, end in [("x", "in"), ("y", "out")])
    torch.onnx.export(net, examples, "float.onnx", input_names=inputs, output_names=outputs, dynamo=False, **options)


def save(nodes, shape, constants, opset=17):
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, dims) for name, dims in [("x", shape), ("y", None)])
    tensors = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "small", [x], [y], tensors)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", opset)], ir_version=10), "quantized.onnx")


def run(path, signal, is_fused=True):
    """One step a call. Gives what each call was fed, and `y`."""
    options = onnxruntime.SessionOptions()
    if not is_fused:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    names = [each.name for each in session.get_inputs()]
    first, *states = (np.zeros(each.shape, np.float32) for each in session.get_inputs())
    feeds, rows = [], []
    for x in signal:
        feeds.append(dict(zip(names, [x.reshape(first.shape), *states], strict=True)))
        y, *states = session.run(None, feeds[-1])
        rows.append(y.ravel())
    return feeds, np.array(rows)


def noise(seed, width, steps=60):
    torch.manual_seed(seed)
    return np.random.default_rng(seed).normal(size=(steps, width)).astype(np.float32)


def traced(signal, precision="fp32", **options):
    model = tarpit.from_file("quantized.onnx", **options)
    return tarpit.trace(model, precision, signal=signal, watch="y")["y"][-len(signal) :].reshape(len(signal), -1)


class Calls(CalibrationDataReader):
    def __init__(self, feeds):
        self.feeds = iter(feeds)

    def get_next(self):
        return next(self.feeds, None)


def quantize_statically(signal, codes, **options):
    calls = Calls(run("float.onnx", signal)[0])
    quantize_static("float.onnx", "quantized.onnx", calls, activation_type=QuantType[codes], **options)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("codes", ["QInt8", "QUInt8"])
def test_static_quantisation_in_8_bits(codes, per_channel, seed):
    signal = noise(seed, 5)
    export(Gru(5, 12), (1, 5))
    # The rest of the signal is clamped here and there.
    quantize_statically(signal[:20], codes, per_channel=per_channel, reduce_range=True)
    ours = traced(signal)
    for is_fused in [False, True]:
        np.testing.assert_array_equal(ours, run("quantized.onnx", signal, is_fused)[1])


class Leaky(nn.Module):
    """In 16 bits many a sum is close to a tie, so this has no sum whose order is the runtime's own affair."""

    def __init__(self, units):
        super().__init__()
        self.states = {"h": (1, units)}
        self.keep, self.gain = nn.Parameter(torch.rand(units)), nn.Parameter(torch.randn(units))

    def forward(self, x, h):
        h = self.keep * h + self.gain * x
        return h * x, h


@pytest.mark.parametrize("opset", [17, 21])
@pytest.mark.parametrize("codes", ["QInt16", "QUInt16"])
def test_static_quantisation_in_16_bits(codes, opset):
    signal = noise(opset, 6)
    export(Leaky(6), (1, 6), opset_version=17)
    onnx.save(onnx.version_converter.convert_version(onnx.load("float.onnx"), opset), "float.onnx")
    quantize_statically(signal[:20], codes, extra_options={"UseQDQContribOps": opset < 21})
    np.testing.assert_array_equal(traced(signal), run("quantized.onnx", signal)[1])


def error_of_reference(command, signal):
    """How far the model without its pins and recipes is from the float network."""
    command("import", "quantized.onnx", "-o", "m.toml")
    text = Path("m.toml").read_text().split("[formats]")[0]
    if "reference_equations" in text:
        text = text[: text.index("\nequations")] + text[text.index("\nreference_equations") :].replace("reference_", "")
    Path("m.toml").write_text(text)
    ours = tarpit.trace("m.toml", "fp64", signal=signal, watch="y")["y"][-len(signal) :]
    return np.abs(ours - run("float.onnx", signal)[1]).max()


def test_the_reference_has_the_relu6_that_the_quantiser_dropped(command):
    signal, network = 12 * noise(0, 5), Gru(5, 12)
    network.front = torch.nn.Sequential(network.front, torch.nn.ReLU6(), torch.nn.Linear(*[network.w.in_features] * 2))
    export(network, (1, 5))
    assert network.front[0](torch.from_numpy(signal)).max() > 10
    quantize_statically(signal, "QInt8")
    assert "Clip" not in [node.op_type for node in onnx.load("quantized.onnx").graph.node]
    assert error_of_reference(command, signal) < 0.02


def test_the_reference_has_the_relu_that_the_quantiser_dropped(command):
    signal = noise(0, 5)
    export(Gru(5, 12), (1, 5))
    quantize_statically(signal, "QInt8")
    assert "Relu" not in [node.op_type for node in onnx.load("quantized.onnx").graph.node]
    assert error_of_reference(command, signal) < 0.01


def test_the_reference_of_a_dynamic_lstm_is_an_lstm(command):
    signal = noise(0, 5)
    export(Lstm(5, 12), (1, 1, 5))
    quantize_dynamic("float.onnx", "quantized.onnx", per_channel=True)
    assert error_of_reference(command, signal) < 0.01


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize("weights", ["QInt8", "QUInt8"])
@pytest.mark.parametrize(
    ("inputs", "units", "options"), [(5, 19, {}), (1, 1, {}), (3, 8, {"num_layers": 2}), (40, 4, {"bias": False})]
)
def test_a_dynamic_lstm(inputs, units, options, weights, per_channel):
    # From silence to what saturates the gates.
    signal = noise(units, inputs) * np.float32([0, 0, *np.geomspace(0.01, 300, 58)])[:, None]
    export(Lstm(inputs, units, **options), (1, 1, inputs))
    quantize_dynamic(
        "float.onnx", "quantized.onnx", weight_type=QuantType[weights], per_channel=per_channel, reduce_range=True
    )
    assert "DynamicQuantizeLSTM" in [node.op_type for node in onnx.load("quantized.onnx").graph.node]
    np.testing.assert_array_equal(traced(signal), run("quantized.onnx", signal)[1])


def test_a_dynamic_lstm_with_unsigned_weights_and_a_state_that_dies_away(command):
    signal = np.concatenate([noise(0, 5), np.zeros((400, 5), np.float32)])
    export(Lstm(5, 8, bias=False), (1, 1, 5))
    quantize_dynamic("float.onnx", "quantized.onnx")
    graph = onnx.load("quantized.onnx")
    for tensor in graph.graph.initializer:
        if tensor.data_type == TensorProto.INT8:
            codes = numpy_helper.to_array(tensor).astype(np.int16) + 128
            tensor.CopyFrom(numpy_helper.from_array(codes.astype(np.uint8), tensor.name))
    onnx.save(graph, "quantized.onnx")
    assert "other bits" not in command("import", "quantized.onnx", "-o", "m.toml").stderr
    np.testing.assert_array_equal(traced(signal), run("quantized.onnx", signal)[1])


@pytest.mark.parametrize("codes", [np.int8, np.uint8, np.int16])
def test_codes_that_are_moved_before_they_are_dequantised(codes):
    nodes = [
        helper.make_node("QuantizeLinear", ["x", "s", "z"], ["q"]),
        helper.make_node("Transpose", ["q"], ["t"]),
        helper.make_node("DequantizeLinear", ["t", "s", "z"], ["y"]),
    ]
    save(nodes, [2, 3], {"s": np.float32(0.013), "z": codes(7)}, opset=21)
    signal = noise(0, 6)
    np.testing.assert_array_equal(traced(signal, shape={"x": (2, 3)}), run("quantized.onnx", signal, False)[1])


@pytest.mark.parametrize("per_channel", [False, True])
def test_dynamic_linear_layers(per_channel):
    signal = noise(1, 5)
    export(Gru(5, 12), (1, 5))
    graph = onnx.load("float.onnx")
    # ONNX Runtime's own sigmoid and tanh are a last place off, which the next scale would show.
    for node in graph.graph.node:
        node.op_type = {"Sigmoid": "Relu", "Tanh": "Neg"}.get(node.op_type, node.op_type)
    onnx.save(graph, "float.onnx")
    quantize_dynamic("float.onnx", "quantized.onnx", per_channel=per_channel, reduce_range=True)
    np.testing.assert_array_equal(traced(signal), run("quantized.onnx", signal)[1])


def test_a_sum_of_codes_past_24_bits_is_exact_until_it_is_cast():
    source = np.random.default_rng(0)
    nodes = [
        helper.make_node("DynamicQuantizeLinear", ["x"], ["q", "s", "z"]),
        helper.make_node("MatMulInteger", ["q", "W", "z"], ["n"]),
        helper.make_node("Cast", ["n"], ["f"], to=TensorProto.FLOAT),
        helper.make_node("Mul", ["f", "s"], ["y"]),
    ]
    save(nodes, [1, 3000], {"W": source.integers(50, 64, (3000, 8), np.int8)})
    signal = source.uniform(0.5, 1, (5, 3000)).astype(np.float32)
    np.testing.assert_array_equal(traced(signal, shape={"x": (1, 3000)}), run("quantized.onnx", signal)[1])


def test_bits_that_depend_on_the_processor_or_the_call_are_said_to(command):
    def said(steps, **options):
        net = Lstm(5, 8)
        export(net, (steps, 1, 5))
        quantize_dynamic("float.onnx", "quantized.onnx", **options)
        return command("import", "quantized.onnx", "-o", "m.toml").stderr

    torch.manual_seed(0)
    assert "reduce_range=True" in said(1)
    assert "other bits" not in said(1, reduce_range=True)
    signal = noise(0, 5)
    assert "one step a call" in said(7, reduce_range=True)
    graph = onnx.load("quantized.onnx")
    del graph.graph.value_info[:]
    for value in [graph.graph.input[0], graph.graph.output[0]]:
        value.type.tensor_type.shape.dim[0].dim_value = 1
    onnx.save(graph, "step.onnx")
    np.testing.assert_array_equal(traced(signal), run("step.onnx", signal)[1])


@pytest.mark.parametrize(
    ("attribute", "value", "words"),
    [("clip", 3.0, "a clip"), ("input_forget", 1, "coupled"), ("activations", ["Tanh"] * 3, "other activations")],
)
def test_a_dynamic_lstm_without_a_checked_recipe_is_refused(attribute, value, words):
    export(Lstm(5, 8), (1, 1, 5))
    quantize_dynamic("float.onnx", "quantized.onnx")
    graph = onnx.load("quantized.onnx")
    [node] = [node for node in graph.graph.node if node.op_type == "DynamicQuantizeLSTM"]
    node.attribute.append(helper.make_attribute(attribute, value))
    onnx.save(graph, "quantized.onnx")
    with pytest.raises(tarpit.Error, match=f"DynamicQuantizeLSTM.*{words}"):
        tarpit.from_file("quantized.onnx")
