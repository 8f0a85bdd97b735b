"""Random step graphs and causal sequence graphs, against ONNX Runtime."""

import random

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

import tarpit

STEPS = 9
SEEDS = range(60)
OPSETS = [helper.make_opsetid("", 21), helper.make_opsetid("local", 1)]
UNARY = "Tanh Sigmoid Relu Softplus Softsign Mish HardSwish HardSigmoid Gelu Elu Selu LeakyRelu Erf Sin Atan Abs Neg"
GATE = helper.make_function(
    "local",
    "Gate",
    ["a", "b"],
    ["gated"],
    [helper.make_node("HardSigmoid", ["b"], ["gate"]), helper.make_node("Mul", ["a", "gate"], ["gated"])],
    OPSETS[:1],
    attributes=["slope"],
)
GATE.node[0].attribute.add(name="alpha", ref_attr_name="slope", type=onnx.AttributeProto.FLOAT)


def declared(name, shape=None, kind=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, kind, shape)


class Graph:
    """Each block takes and gives a value of `[1, channels, length]`. In a sequence graph the length is time."""

    def __init__(self, seed, is_sequence):
        self.random, self.numbers = random.Random(seed), np.random.default_rng(seed)
        self.is_sequence, self.length = is_sequence, STEPS if is_sequence else self.random.randint(2, 5)
        self.channels = self.random.choice([2, 4, 6])
        self.nodes, self.weights, self.states, self.count = [], [], [], 0

    def name(self):
        self.count += 1
        return f"v{self.count}"

    def node(self, operator, *inputs, outputs=1, **attributes):
        inputs = [each if isinstance(each, str) else self.constant(np.array(each)) for each in inputs]
        names = [self.name() for _ in range(outputs)]
        self.nodes.append(helper.make_node(operator, inputs, names, **attributes))
        return names if outputs > 1 else names[0]

    def constant(self, array):
        self.weights.append(numpy_helper.from_array(array, self.name()))
        return self.weights[-1].name

    def weight(self, *shape):
        values = self.numbers.uniform(-0.7, 0.7, shape)
        if self.random.random() < 0.3:
            return self.node("Cast", values.astype(np.float16), to=TensorProto.FLOAT)
        return self.constant(values.astype(np.float32))

    def subgraph(self, inputs, make):
        outer, self.nodes = self.nodes, []
        outputs = make(*(value.name for value in inputs))
        inner, self.nodes = self.nodes, outer
        outputs = [declared(each) if isinstance(each, str) else each for each in outputs]
        return helper.make_graph(inner, self.name(), inputs, outputs)

    def activation(self, v):
        return self.node(self.random.choice(UNARY.split()), v)

    def residual(self, v):
        operator = self.random.choice(["Add", "Sub", "Mul", "Min", "Max", "Sum", "Mean"])
        return self.node(operator, v, self.node("Tanh", self.random.choice(BLOCKS)(self, v)))

    def select(self, v):
        clipped = self.node("Clip", v, np.float32(-0.5), np.float32(0.25))
        return self.node("Where", self.node("Less", v, np.float32(0)), clipped, self.node("PRelu", v, self.weight(1)))

    def convolution(self, v):
        taps, dilation, groups = self.random.randint(1, 3), self.random.randint(1, 3), self.random.choice([1, 2])
        weights = self.weight(self.channels, self.channels // groups, taps), self.weight(self.channels)
        reach, window = (taps - 1) * dilation, {"dilations": [dilation], "group": groups}
        after = 0 if self.is_sequence else self.random.randint(0, reach)
        match self.random.randrange(4):
            case 0:
                return self.node("Conv", v, *weights, pads=[reach - after, after], **window)
            case 1:
                return self.node("Conv", self.node("Pad", v, [0, 0, reach - after, 0, 0, after]), *weights, **window)
            case 2:
                return self.node("ConvTranspose", v, *weights, pads=[after, reach - after], **window)
        longer = self.node("Conv", v, *weights, pads=[reach, reach], **window)
        return self.node("Slice", longer, [0], [-reach or 2**62], [2])

    def pool(self, v):
        padded = self.node("Pad", v, [0, 0, 2, 0, 0, 0])
        return self.node(self.random.choice(["AveragePool", "MaxPool"]), padded, kernel_shape=[3])

    def linear(self, v):
        W = self.weight(self.channels, self.channels)
        match self.random.randrange(3):
            case 0:
                return self.node("MatMul", W, v)
            case 1:
                return self.node("Einsum", W, v, equation="oc,bct->bot")
        rows = self.node("Gemm", self.node("Squeeze", v, [0]), W, self.weight(self.channels), transA=1, alpha=0.5)
        return self.node("Unsqueeze", self.node("Transpose", rows), [0])

    def norm(self, v):
        gain, shift = self.weight(self.channels), self.weight(self.channels)
        if self.random.random() < 0.5:
            variance = self.numbers.uniform(0.5, 2, self.channels).astype(np.float32)
            return self.node("BatchNormalization", v, gain, shift, self.weight(self.channels), variance)
        normed = self.node("LayerNormalization", self.node("Transpose", v, perm=[0, 2, 1]), gain, shift, epsilon=0.1)
        return self.node("Transpose", normed, perm=[0, 2, 1])

    def reduction(self, v):
        axis = 1 if self.is_sequence else self.random.choice([1, -1])
        operator = self.random.choice(["Softmax", "LogSoftmax", "ReduceMean", "ReduceMax", "ReduceL2", "ReduceSum"])
        if "Softmax" in operator:
            return self.node(operator, v, axis=axis)
        return self.node("Add", v, self.node(operator, v, [axis]))

    def shuffle(self, v):
        match self.random.randrange(4):
            case 0:
                return self.node("Concat", *self.node("Split", v, outputs=2, axis=1, num_outputs=2)[::-1], axis=1)
            case 1:
                return self.node("Gather", v, self.numbers.permutation(self.channels), axis=1)
            case 2:
                return self.node("Tile", self.node("Slice", v, [-1], [-99], [1], [-2]), [1, 2, 1])
        halves = self.node("Transpose", self.node("Reshape", v, [1, 2, self.channels // 2, -1]), perm=[0, 2, 1, 3])
        return self.node("Reshape", halves, self.node("Shape", v))

    def recurrent(self, v):
        (operator, gates), size = self.random.choice([("LSTM", 4), ("GRU", 3), ("RNN", 1)]), self.channels
        direction = "forward" if self.is_sequence else self.random.choice(["forward", "reverse", "bidirectional"])
        ways = 2 if direction == "bidirectional" else 1
        weights = [self.weight(ways, gates * size, size) for _ in range(2)] + [self.weight(ways, 2 * gates * size)]
        more = {"linear_before_reset": self.random.randrange(2)} if operator == "GRU" else {}
        steps = self.node("Transpose", v, perm=[2, 0, 1])
        every = self.node(operator, steps, *weights, hidden_size=size, direction=direction, **more)
        return self.node("Transpose", self.node("ReduceSum", every, [1], keepdims=0), perm=[1, 2, 0])

    def cell(self, h, step):
        new = self.node("Tanh", self.node("Add", self.node("MatMul", h, self.weight(*[self.channels] * 2)), step))
        return new, self.node("Sub", new, h)

    def scan(self, v):
        inputs = [declared(self.name(), [1, self.channels]) for _ in range(2)]
        axes = {"num_scan_inputs": 1, "scan_input_axes": [2], "scan_output_axes": [2]}
        start = self.weight(1, self.channels)
        return self.node("Scan", start, v, outputs=2, body=self.subgraph(inputs, self.cell), **axes)[1]

    def loop(self, v):
        def turn(index, goes_on, h):
            condition = declared(self.node("Identity", goes_on), [], TensorProto.BOOL)
            return condition, *self.cell(h, self.node("Gather", v, index, axis=2))

        inputs = [declared(self.name(), [], kind) for kind in (TensorProto.INT64, TensorProto.BOOL)]
        body = self.subgraph([*inputs, declared(self.name(), [1, self.channels])], turn)
        turns = self.node("Gather", self.node("Shape", v), 2)
        every = self.node("Loop", turns, True, self.weight(1, self.channels), outputs=2, body=body)[1]
        return self.node("Transpose", every, perm=[1, 2, 0])

    def branch(self, v):
        first, second = (self.subgraph([], lambda: [self.activation(self.linear(v))]) for _ in range(2))
        condition = self.node("Equal", self.node("Gather", self.node("Shape", v), 1), 4)
        return self.node("If", condition, then_branch=first, else_branch=second)

    def function(self, v):
        return self.node("Gate", v, self.linear(v), domain="local", slope=self.random.random())

    def memory(self, v):
        """Something that is kept from step to step."""
        if self.is_sequence:
            return self.random.choice([Graph.recurrent, Graph.scan, Graph.loop, Graph.pool])(self, v)
        state = f"cache{len(self.states)}"
        self.states.append(state)
        kept = self.node("Mul", f"{state}_in", self.weight(self.channels, 1))
        self.nodes.append(helper.make_node("Tanh", [self.node("Add", kept, v)], [f"{state}_out"]))
        return self.node("Add", f"{state}_in", self.activation(f"{state}_out"))

    def save(self, path, first):
        blocks = [first, Graph.memory, *self.random.choices([*BLOCKS, Graph.residual, Graph.memory], k=4)]
        self.random.shuffle(blocks)
        v = "x"
        for block in blocks:
            v = block(self, v)
        is_open = self.is_sequence and self.random.random() < 0.7
        shape = [1, self.channels, "time" if is_open else self.length]
        inputs = [declared(name, shape) for name in ["x", *(f"{state}_in" for state in self.states)]]
        outputs = [declared(name, shape) for name in [v, *(f"{state}_out" for state in self.states)]]
        graph = helper.make_graph(self.nodes, "random", inputs, outputs, self.weights)
        onnx.save(helper.make_model(graph, opset_imports=OPSETS, functions=[GATE], ir_version=10), path)


BLOCKS = [
    Graph.activation,
    Graph.select,
    Graph.convolution,
    Graph.pool,
    Graph.linear,
    Graph.norm,
    Graph.reduction,
    Graph.shuffle,
    Graph.recurrent,
    Graph.scan,
    Graph.loop,
    Graph.branch,
    Graph.function,
]


def made(seed, is_sequence):
    graph = Graph(seed, is_sequence)
    graph.save("random.onnx", BLOCKS[seed % len(BLOCKS)])
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    return graph, onnxruntime.InferenceSession("random.onnx", options)


def assert_agrees(signal, expected):
    ours = tarpit.trace(tarpit.from_file("random.onnx"), "fp64", signal=signal, watch="y")["y"]
    np.testing.assert_allclose(ours, expected, rtol=0, atol=2e-5 * max(1, np.abs(expected).max()))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_step_graph(seed):
    graph, runtime = made(seed, is_sequence=False)
    signal = graph.numbers.normal(size=(STEPS, 1, graph.channels, graph.length)).astype(np.float32)
    names, states, expected = [f"{state}_in" for state in graph.states], [0 * signal[0]] * len(graph.states), []
    for step in signal:
        y, *states = runtime.run(None, {"x": step, **dict(zip(names, states, strict=True))})
        expected.append(y.ravel())
    assert_agrees(signal.reshape(STEPS, -1), np.array(expected))


@pytest.mark.parametrize("seed", SEEDS)
def test_a_sequence_graph(seed):
    graph, runtime = made(seed, is_sequence=True)
    signal = graph.numbers.normal(size=(1, graph.channels, STEPS)).astype(np.float32)
    assert_agrees(signal[0].T, runtime.run(None, {"x": signal})[0][0].T)
