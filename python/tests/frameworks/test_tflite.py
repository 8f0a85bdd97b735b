"""Fresh TensorFlow Lite files give the bits of the reference kernels of LiteRT."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from tflite_files import Net, litert

import tarpit

SEEDS = range(3)
KINDS = ["int8", "float32"]


def check(net, *outputs, calls=40, width=None, signal=None, **flags):
    """Compares the bits, or for floats the values. A step reads `width` numbers, by default those of one call."""
    path, signal = net.save(*outputs), net.signal(calls) if signal is None else signal
    model, want = tarpit.from_file(path, **flags), litert(path, signal)
    signal = signal.reshape(-1, width or signal[0].size)
    got = tarpit.trace(model, "fp32", signal=signal, watch="y")["y"].ravel()
    assert len(np.unique(want)) > 4
    np.testing.assert_allclose(got, want, rtol=0, atol=0 if net.kind == "int8" else 1e-5)
    return model, signal


def assert_near_reference(model, signal):
    assert tarpit.sweep(model, "fp32", signal=signal, tolerance="20dB")["status"].tolist() == ["holds"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("cell_bits", "clip"), [(9, 0), (10, 100), (11, 10), (12, 0.7), (13, 3), (14, 0), (15, 0.9)])
def test_a_stack_of_lstms(cell_bits, clip, kind):
    net, is_time_major = Net(cell_bits, kind), cell_bits % 2 == 0
    x = net.input([25, 1, 5] if is_time_major else [1, 25, 5], 3)
    for width in (12, 7):
        x = net.lstm(x, width, cell_bits, clip, is_time_major=is_time_major, reach=0.7)
    model, signal = check(net, net.dense(x, 9, 2), calls=6, width=5)
    if cell_bits < 14:
        assert_near_reference(model, signal)


@pytest.mark.parametrize("seed", SEEDS)
def test_an_lstm_whose_gates_saturate(seed):
    net = Net(seed)
    check(net, net.lstm(net.input([1, 50, 4], 3), 16, 9, reach=6), calls=4, width=4)


@pytest.mark.parametrize("clip", [0, 8, 50])
@pytest.mark.parametrize("side", [-1, 1])
def test_an_lstm_whose_cell_saturates(side, clip):
    net = Net(1)
    y = net.lstm(net.input([1, 1, 3]), 8, 12, clip, biases=(2, 5, side, 0), reach=0.4)
    model, signal = check(net, y, calls=100)
    cell = tarpit.trace(model, "fp32", signal=signal, watch="cell")["cell"] * 4096
    assert (cell * side).max() == (32768 if side < 0 and not clip else 32767)
    if clip != 8:
        assert tarpit.sweep(model, "fp32", signal=signal, watch="cell", tolerance=2)["cause"].tolist() == ["overflow"]


@pytest.mark.parametrize("kind", KINDS)
def test_the_last_row_of_an_lstm(kind):
    net = Net(0, kind)
    rows = net.lstm(net.input([1, 6, 3], 3), 5)
    bounds = [net.integers(each) for each in ([0, -1, 0], [0, 0, 5], [1, 1, 1])]
    options = schema.StridedSliceOptionsT(beginMask=5, endMask=5, shrinkAxisMask=2)
    last = net.add("STRIDED_SLICE", [rows, *bounds], [net.like(rows, [1, 5])], options)
    assert_near_reference(*check(net, net.dense(last, 4, 1), calls=20))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("activation", range(4))
@pytest.mark.parametrize(("rows", "axis", "has_bias"), [(1, None, True), (3, 0, True), (2, None, False)])
def test_fully_connected(rows, axis, has_bias, activation, kind):
    net = Net(activation, kind)
    assert_near_reference(*check(net, net.dense(net.input([rows, 20], 4), 30, 8, activation, axis, has_bias)))


def test_a_sum_wraps_past_32_bits():
    net = Net(0)
    x, (weights, scales) = net.input([1, 4]), net.weights([8, 4], 1e-6)
    bias = net.bias((2**31 - 50) * np.linspace(-1, 1, 8) * scales * net.affine(x)[0], x, scales)
    check(net, net.add("FULLY_CONNECTED", [x, weights, bias], [net.ranged([1, 8], 0.4)]))


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("axis", [None, 0])
@pytest.mark.parametrize("name", ["FULLY_CONNECTED", "CONV_2D", "DEPTHWISE_CONV_2D"])
def test_sums_that_are_close_to_a_tie(name, axis, seed):
    """Here the last bit of a ratio of scales decides."""
    net, count = Net(seed), 200
    lead = [1] if name == "FULLY_CONNECTED" else [1, 1, 1]
    x = net.input([*lead, 1])
    shape = [*lead, count] if name == "DEPTHWISE_CONV_2D" else [count, *lead[1:], 1]
    weights, scales = net.weights(shape, 1e-4, None if axis is None else shape.index(count))
    y = net.ranged([*lead, count], 20)
    bias = net.bias((net.random.integers(-90, 90, count) + 0.5) * net.affine(y)[0], x, scales)
    options = {
        "FULLY_CONNECTED": schema.FullyConnectedOptionsT(),
        "CONV_2D": schema.Conv2DOptionsT(1, 1, 1),
        "DEPTHWISE_CONV_2D": schema.DepthwiseConv2DOptionsT(1, 1, 1, count),
    }
    signal = np.float32(np.arange(-2, 3) * net.affine(x)[0]).reshape(-1, *lead, 1)
    check(net, net.add(name, [x, weights, bias], [y], options[name]), signal=signal)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("is_depthwise", [False, True])
@pytest.mark.parametrize(
    ("padding", "stride", "dilation", "result"),
    [
        (0, (1, 1), (2, 1), (7, 6)),
        (0, (2, 3), (1, 1), (4, 2)),
        (1, (1, 2), (1, 1), (5, 3)),
        (1, (1, 1), (3, 2), (1, 4)),
    ],
)
def test_convolutions(padding, stride, dilation, result, is_depthwise, kind):
    net = Net(sum(result), kind)
    x = net.input([1, 7, 6, 3], 4)
    weights, scales = net.weights([1, 3, 2, 6], 0.7, 3) if is_depthwise else net.weights([6, 3, 2, 3], 0.5, 0)
    options = schema.DepthwiseConv2DOptionsT(depthMultiplier=2) if is_depthwise else schema.Conv2DOptionsT()
    options.padding, options.fusedActivationFunction = padding, padding
    (options.strideH, options.strideW), (options.dilationHFactor, options.dilationWFactor) = stride, dilation
    inputs = [x, weights, net.bias(net.random.normal(size=6), x, scales)]
    y = net.add("DEPTHWISE_CONV_2D" if is_depthwise else "CONV_2D", inputs, [net.ranged([1, *result, 6], 6)], options)
    assert_near_reference(*check(net, y, calls=10))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("name", ["AVERAGE_POOL_2D", "MAX_POOL_2D"])
@pytest.mark.parametrize(
    ("padding", "taps", "stride", "result"),
    [
        (0, (3, 2), (1, 1), (7, 6)),
        (0, (2, 4), (2, 3), (4, 2)),
        (1, (2, 1), (2, 1), (3, 6)),
        (1, (7, 6), (7, 6), (1, 1)),
    ],
)
def test_pools(padding, taps, stride, result, name, kind):
    net = Net(sum(result), kind)
    x = net.input([1, 7, 6, 3], 4)
    options = schema.Pool2DOptionsT(padding, stride[1], stride[0], taps[1], taps[0])
    check(net, net.add(name, [x], [net.like(x, [1, *result, 3])], options))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("reach", [None, 0.3, 1, 9])
@pytest.mark.parametrize(
    ("shape", "axes"), [([1, 49, 5], [1]), ([1, 4, 8, 6], [1, 2]), ([2, 3, 7], [-1]), ([1, 6], [0])]
)
def test_a_mean(shape, axes, reach, kind):
    net = Net(len(shape), kind)
    x, result = net.input(shape, 4), np.zeros(shape).mean(tuple(axes), keepdims=True).shape
    y = net.ranged(result, reach) if reach else net.like(x, result)
    check(net, net.add("MEAN", [x, net.integers(axes)], [y], schema.ReducerOptionsT(keepDims=True)), calls=200)


def every_code(net, x):
    scale, zero = net.affine(x) if net.kind == "int8" else (1 / 64, 0)
    return np.float32((np.arange(-128, 128) - zero) * scale)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
def test_every_pair_of_codes(name, seed, kind):
    net = Net(seed, kind)
    x = net.input([1, 1])
    other = net.ranged([256], 1 + seed, data=np.arange(-128, 128) / (1 if kind == "int8" else 64))
    y = net.binary(name, x, other, 4, activation=seed)
    check(net, y, signal=every_code(net, x).reshape(-1, 1, 1))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", ["RELU", "RELU6"])
def test_every_code_of_a_clamp(name, seed, kind):
    net = Net(seed, kind)
    x = net.input([1, 256], 1 + seed)
    check(net, net.add(name, [x], [net.ranged([1, 256], 7)]), signal=every_code(net, x).reshape(1, 1, -1))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("name", ["LOGISTIC", "TANH"])
def test_every_code_of_a_function(name, seed, kind):
    net = Net(seed, kind)
    x = net.input([1, 256], 1 + seed)
    check(net, net.squash(name, x), signal=every_code(net, x).reshape(1, 1, -1))


@pytest.mark.parametrize("reach", [0.3, 1, 2, 7, 20])
def test_quantizing_and_dequantizing(reach):
    net = Net(0)
    net.graph.inputs = [net.tensor([1, 600], kind="float32")]
    x = net.add("QUANTIZE", net.graph.inputs, [net.ranged([1, 600], 2)])
    again = net.add("QUANTIZE", [x], [net.ranged([1, 600], reach)])
    y = net.add("DEQUANTIZE", [again], [net.tensor([1, 600], kind="float32")])
    check(net, y, signal=np.float32(np.arange(-300, 300) / 2 * net.affine(x)[0]).reshape(1, 1, -1))


@pytest.mark.parametrize(("width", "reach", "beta"), [(2, 3, 1), (12, 1, 1), (5, 4, 7.3), (40, 2, 2), (3, 2, 300)])
def test_an_integer_softmax(width, reach, beta):
    net = Net(width)
    x = net.input([100, width], reach)
    check(net, net.add("SOFTMAX", [x], [net.tensor([100, width], 1 / 256, -128)], schema.SoftmaxOptionsT(beta)))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rank", "reach", "zero"), [(1, 8, -128), (2, 8, -128), (3, 1, 5)])
def test_svdf(rank, reach, zero, kind):
    net, width, taps = Net(rank, kind), 6, 4
    x, wide = net.input([1, 7], 4), "int16" if kind == "int8" else kind
    codes = net.random.integers(-32767, 32768, [width * rank, taps])
    T = net.tensor(codes.shape, 1.7e-5, kind=wide, data=codes if kind == "int8" else codes * 1.7e-5)
    past = net.tensor([1, codes.size], reach / 32767, kind=wide, isVariable=True)
    inputs = [x, net.weights([width * rank, 7], 0.7)[0], T, net.bias(net.random.normal(size=width), past, 1.7e-5), past]
    y = net.add("SVDF", inputs, [net.tensor([1, width], 0.023, zero)], schema.SVDFOptionsT(rank, 1))
    model, signal = check(net, y, calls=300)
    if zero == -128:
        assert_near_reference(model, signal)


def test_weights_in_half_precision_and_a_softmax():
    net = Net(0, "float32")
    x, halves = net.input([2, 4]), net.tensor([3, 4], kind="float16", data=net.random.normal(size=[3, 4]))
    weights = net.add("DEQUANTIZE", [halves], [net.tensor([3, 4])])
    logits = net.add("FULLY_CONNECTED", [x, weights, -1], [net.tensor([2, 3])], schema.FullyConnectedOptionsT())
    check(net, net.add("SOFTMAX", [logits], [net.like(logits)], schema.SoftmaxOptionsT(0.7)))


@pytest.mark.parametrize("kind", KINDS)
def test_moves(kind):
    net = Net(0, kind)
    x = net.input([1, 24])

    def move(name, inputs, shape, options=None, count=1):
        return net.add(name, inputs, [net.like(x, shape) for _ in range(count)], options)

    v = move("RESHAPE", [x, net.integers([2, 3, 4])], [2, 3, 4])
    v = move("TRANSPOSE", [v, net.integers([2, 0, 1])], [4, 2, 3])
    a, b = move("SPLIT", [net.integers(-3), v], [2, 2, 3], schema.SplitOptionsT(2), 2)
    known = net.like(x, [2, 1, 3], data=np.arange(6).reshape(2, 1, 3))
    v = move("CONCATENATION", [b, known, a], [2, 5, 3], schema.ConcatenationOptionsT(-2))
    a, b, c = move("UNPACK", [v], [2, 5], schema.UnpackOptionsT(3, 2), 3)
    v = move("PACK", [c, a, b], [2, 3, 5], schema.PackOptionsT(3, 1))
    v = move("SLICE", [v, net.integers([0, 1, 0]), net.integers([2, -1, 5])], [2, 2, 5])
    bounds = [net.integers(each) for each in ([1, 0, -5], [0, 9, 5], [1, 1, 2])]
    v = move("STRIDED_SLICE", [v, *bounds], [2, 2, 3], schema.StridedSliceOptionsT(beginMask=1, endMask=1))
    v = move("PAD", [v, net.integers([[0, 0], [0, 1], [2, 1]])], [2, 3, 6])
    parts = [net.like(x, [2, 3, width]) for width in (1, 3, 2)]
    _, v, _ = net.add("SPLIT_V", [v, net.integers([1, -1, 2]), net.integers(2)], parts, schema.SplitVOptionsT(3))
    v = move("EXPAND_DIMS", [v, net.integers(1)], [2, 1, 3, 3])
    check(net, move("SQUEEZE", [v], [2, 3, 3], schema.SqueezeOptionsT([1])))


def gru(net, x, h):
    """An unrolled step, whose result has the scale of `h`."""
    width = net.shape(h)[1]

    def thirds(v):
        parts = [net.like(v, [1, width]) for _ in range(3)]
        return net.add("SPLIT", [net.integers(1), v], parts, schema.SplitOptionsT(3))

    (xz, xr, xn), (hz, hr, hn) = thirds(net.dense(x, 3 * width, 4)), thirds(net.dense(h, 3 * width))
    z, r = (net.squash("LOGISTIC", net.binary("ADD", *pair, 5)) for pair in ((xz, hz), (xr, hr)))
    new = net.squash("TANH", net.binary("ADD", xn, net.binary("MUL", r, hn), 4))
    one = net.tensor([], 1 / 255, -128, data=127 if net.kind == "int8" else 1)
    terms = [net.binary("MUL", z, h, 1.2), net.binary("MUL", net.binary("SUB", one, z, 1.2), new, 1.2)]
    return net.add("ADD", terms, [net.like(h)], schema.AddOptionsT())


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", SEEDS)
def test_a_gru_on_a_resource_variable(seed, kind):
    net = Net(seed, kind)
    h = gru(net, net.input([1, 4], 4), net.variable("h", [1, 6], 0.0081, 3))
    net.add("ASSIGN_VARIABLE", [net.handle("h"), h], [])
    assert_near_reference(*check(net, net.dense(h, 3), calls=100))


@pytest.mark.parametrize("kind", KINDS)
def test_a_gru_whose_state_is_handed_back(kind):
    net = Net(0, kind)
    h = gru(net, net.input([1, 4], 4), net.input([1, 6], 1.2))
    assert_near_reference(*check(net, net.dense(h, 3), h, calls=100, state={"t1": f"t{h}"}))


@pytest.mark.parametrize("factor", [0.25, 1.7, 4])
def test_another_scale_gives_the_bits_of_a_file_that_has_it(factor):
    """So a scale that `explain` has run is true of the network once it is quantised that way."""

    def network(factor):
        net = Net(3)
        inner = net.dense(net.input([1, 6]), 8, 2 * factor)
        y = net.binary("ADD", net.binary("MUL", inner, net.squash("TANH", inner)), net.dense(inner, 8, has_bias=False))
        return net, inner, y

    net, _, y = network(1)
    model, signal = check(net, y)
    other, inner, y = network(factor)
    scale, zero = other.affine(inner)
    got = tarpit.trace(model, f"fp32+t{inner}=int8:rna/scale={scale}/zero={zero}", signal=signal, watch="y")["y"]
    np.testing.assert_array_equal(got.ravel(), litert(other.save(y), signal[:, None]))
    assert (got != tarpit.trace(model, "fp32", signal=signal, watch="y")["y"]).any()


def test_a_format_changes_nothing_in_an_integer_network():
    net = Net(0)
    h = gru(net, net.input([1, 4]), net.variable("h", [1, 6], 0.0081, 3))
    net.add("ASSIGN_VARIABLE", [net.handle("h"), h], [])
    model, signal = check(net, net.lstm(net.add("RESHAPE", [h, net.integers([1, 1, 6])], [net.like(h, [1, 1, 6])]), 4))
    wide, narrow = (tarpit.trace(model, format, signal=signal, watch="y")["y"] for format in ("fp32", "e4m3fn"))
    np.testing.assert_array_equal(wide, narrow)


def test_a_head_ends_the_network_before_what_has_no_recipe():
    net = Net(0)
    logits = net.dense(net.input([1, 4]), 5)
    signal = net.signal(10)
    want = litert(net.save(logits), signal)
    path = net.save(net.add("HARD_SWISH", [logits], [net.like(logits)]))
    with pytest.raises(tarpit.Error, match=r"HARD_SWISH: it has no recipe.*`--head`"):
        tarpit.from_file(path)
    model = tarpit.from_file(path, head=f"t{logits}")
    np.testing.assert_array_equal(tarpit.trace(model, "fp32", signal=signal[:, 0], watch="y")["y"].ravel(), want)


@pytest.mark.parametrize(("position", "words"), [(9, "peepholes"), (16, "a projection"), (20, "layer normalisation")])
def test_other_lstms_are_refused(position, words):
    net = Net(0)
    y = net.lstm(net.input([1, 1, 3]), 4)
    net.graph.operators[0].inputs[position] = 1
    with pytest.raises(tarpit.Error, match=words):
        tarpit.from_file(net.save(y))


@pytest.mark.parametrize(("kind", "words"), [("float32", "is int8"), ("int16", "is int16"), ("uint8", "is uint8")])
def test_other_types_are_refused(kind, words):
    net = Net(0)
    x = net.input([1, 4])
    y = net.dense(x, 2)
    net.graph.tensors[x].type = net.graph.tensors[y].type = getattr(schema.TensorType, kind.upper())
    with pytest.raises(tarpit.Error, match=words):
        tarpit.from_file(net.save(y))
