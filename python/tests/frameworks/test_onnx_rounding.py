"""In 16 bits, a convolution, a norm and a softmax round in the order that the manual gives."""

from functools import reduce

import ml_dtypes
import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tarpit

TYPES = {"fp16": np.float16, "bf16": ml_dtypes.bfloat16}


def assert_same_bits(operator, x, weights, precision, expected, **attributes):
    names = [f"w{index}" for index in range(len(weights))]
    graph = helper.make_graph(
        [helper.make_node(operator, ["x", *names], ["y"], **attributes)],
        "one",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, x.shape)],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, None)],
        [numpy_helper.from_array(weight, name) for name, weight in zip(names, weights, strict=True)],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)]), "one.onnx")
    model = tarpit.from_file("one.onnx", shape={"x": x.shape})
    ours = tarpit.trace(model, precision, signal=x.reshape(1, -1), watch="y")["y"].ravel()
    assert [value.hex() for value in ours] == [value.hex() for value in expected.astype(np.float64).ravel()]


def normal(*shapes):
    source = np.random.default_rng(0)
    return [source.normal(size=shape).astype(np.float32) for shape in shapes]


def total(values):
    """Along the last axis, from index 0 up, in the type of the values."""
    return reduce(np.add, np.moveaxis(values, -1, 0))[..., None]


def pairs(W, x, output, place, groups, is_transposed, strides, dilations, pads):
    """The weight and the input of each term of one output, in the order of the weight's own elements."""
    inputs, outputs = len(x) // groups, W.shape[1] if is_transposed else len(W) // groups
    for channel, *tap in np.ndindex(inputs, *W.shape[2:]):
        source, shift = output // outputs * inputs + channel, np.multiply(tap, dilations) - pads[: len(tap)]
        if is_transposed:
            weight, (at, rest) = W[source, output % outputs, *tap], np.divmod(place - shift, strides)
        else:
            weight, at, rest = W[output, channel, *tap], np.multiply(place, strides) + shift, 0
        is_inside = not np.any(rest) and np.all((at >= 0) & (at < x.shape[1:]))
        yield weight, x[source, *at] if is_inside else 0


@pytest.mark.parametrize("format", TYPES)
@pytest.mark.parametrize("options", ["", "+acc=fp32", "+bias", "+acc=fp32+bias"])
@pytest.mark.parametrize("groups", [1, 2, 4])
@pytest.mark.parametrize("operator", ["Conv", "ConvTranspose"])
def test_a_convolution(operator, groups, options, format):
    kind, is_transposed = TYPES[format], operator == "ConvTranspose"
    wide = np.float32 if "acc" in options else kind
    x, W, b = normal((1, 4, 4, 5), (4, 4 // groups, 2, 3), 4)
    window = {"strides": [1, 2], "dilations": [2, 1], "pads": [1, 0, 0, 1]}
    expected = np.zeros((4, 5, 10) if is_transposed else (4, 3, 2), kind)
    for output, *place in np.ndindex(expected.shape):
        met = pairs(W.astype(kind), x[0].astype(kind), output, place, groups, is_transposed, **window)
        products = reduce(np.add, (wide(weight) * wide(value) for weight, value in met))
        bias = kind(b[output])
        expected[output, *place] = kind(products + wide(bias)) if "bias" in options else kind(products) + bias
    assert_same_bits(operator, x, [W, b], format + options, expected, group=groups, **window)


@pytest.mark.parametrize("format", TYPES)
def test_a_layer_norm(format):
    kind, (x, *weights) = TYPES[format], normal((8, 12), 12, 12)
    v, gain, shift = (array.astype(kind) for array in (x, *weights))
    mean = total(v) / kind(12)
    variance = total(v * v) / kind(12) - mean * mean
    expected = (v - mean) / np.sqrt(variance + kind(np.float32(0.01))) * gain + shift
    assert expected.dtype == kind
    assert_same_bits("LayerNormalization", x, weights, format, expected, epsilon=0.01)


@pytest.mark.parametrize("format", TYPES)
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_a_softmax(axis, format):
    kind, [x] = TYPES[format], normal((3, 5, 11))
    v = np.moveaxis(x, axis, -1).astype(kind)
    powers = np.exp((v - v.max(-1, keepdims=True)).astype(np.float64)).astype(kind)
    assert_same_bits("Softmax", x, [], format, np.moveaxis(powers / total(powers), -1, axis), axis=axis)
