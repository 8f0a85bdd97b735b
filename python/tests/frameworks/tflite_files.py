"""Builds TensorFlow Lite files from seeds, and runs them in the reference kernels of LiteRT."""

from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

TANH = 4


class Net:
    """A file that is built operator by operator. In floats it has no scales."""

    def __init__(self, seed, kind="int8"):
        self.random, self.kind = np.random.default_rng(seed), kind
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[], buffers=[schema.BufferT()])
        self.graph = self.subgraph()

    def subgraph(self):
        self.model.subgraphs.append(schema.SubGraphT(tensors=[], inputs=[], outputs=[], operators=[]))
        return self.model.subgraphs[-1]

    def tensor(self, shape, scale=None, zero=0, *, kind=None, data=None, axis=0, **fields):
        kind = kind or self.kind
        name = f"t{len(self.graph.tensors)}"
        tensor = schema.TensorT(shape=list(shape), type=getattr(schema.TensorType, kind.upper()), name=name, **fields)
        if scale is not None and kind != "float32":
            scales = np.atleast_1d(np.float32(scale)).tolist()
            tensor.quantization = schema.QuantizationParametersT(
                scale=scales, zeroPoint=[int(zero)] * len(scales), quantizedDimension=axis
            )
        if data is not None:
            tensor.buffer = len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(np.asarray(data, kind).tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def ranged(self, shape, reach, **fields):
        """A tensor whose codes cover about `reach` on each side of 0."""
        return self.tensor(shape, reach / 127 * self.random.uniform(0.9, 1.1), self.random.integers(-20, 20), **fields)

    def affine(self, index):
        scaled = self.graph.tensors[index].quantization
        return (scaled.scale[0], scaled.zeroPoint[0]) if scaled else (1, 0)

    def like(self, index, shape=None, **fields):
        return self.tensor(self.shape(index) if shape is None else shape, *self.affine(index), **fields)

    def shape(self, index):
        return self.graph.tensors[index].shape

    def input(self, shape, reach=2):
        self.graph.inputs.append(self.ranged(shape, reach))
        return self.graph.inputs[-1]

    def integers(self, values):
        return self.tensor(np.shape(values), kind="int32", data=values)

    def weights(self, shape, reach, axis=None):
        """Their tensor, and their scales."""
        scales = np.float32(reach / 127 * self.random.uniform(0.7, 1.3, 1 if axis is None else shape[axis]))
        codes = self.random.integers(-127, 128, shape)
        data = codes if self.kind == "int8" else codes * scales[0]
        return self.tensor(shape, scales, data=data, axis=axis or 0), scales

    def bias(self, values, x, scales):
        if self.kind != "int8":
            return self.tensor(np.shape(values), data=values)
        units = np.float64(scales) * self.affine(x)[0]
        return self.tensor(np.shape(values), units, kind="int32", data=np.round(values / units))

    def add(self, name, inputs, outputs, options=None, intermediates=None):
        code = getattr(schema.BuiltinOperator, name)
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=min(code, 127), builtinCode=code))
        operator = schema.OperatorT(len(self.model.operatorCodes) - 1, inputs, outputs, intermediates=intermediates)
        if options:
            operator.builtinOptions = options
            operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__[:-1])
        self.graph.operators.append(operator)
        return outputs[0] if len(outputs) == 1 else outputs

    def dense(self, x, width, reach=3, activation=0, axis=None, has_bias=True):
        weights, scales = self.weights([width, self.shape(x)[-1]], 0.7, axis)
        bias = self.bias(self.random.normal(size=width) / 2, x, scales) if has_bias else -1
        options = schema.FullyConnectedOptionsT(fusedActivationFunction=activation, keepNumDims=True)
        y = self.ranged([*self.shape(x)[:-1], width], reach)
        return self.add("FULLY_CONNECTED", [x, weights, bias], [y], options)

    def binary(self, name, a, b, reach=2, activation=0):
        options = getattr(schema, f"{name.title()}OptionsT")(fusedActivationFunction=activation)
        shape = np.broadcast_shapes(self.shape(a), self.shape(b))
        return self.add(name, [a, b], [self.ranged(shape, reach)], options)

    def squash(self, name, x):
        scale, zero = (1 / 256, -128) if name == "LOGISTIC" else (1 / 128, 0)
        return self.add(name, [x], [self.tensor(self.shape(x), scale, zero)])

    def lstm(self, x, width, cell_bits=11, clip=0.0, biases=(0, 1, 0, 0), is_time_major=False, reach=1):
        W = [self.weights([width, self.shape(x)[-1]], reach) for _ in range(4)]
        U = [self.weights([width, width], reach)[0] for _ in range(4)]
        b = [self.bias(mean + self.random.normal(size=width) / 3, x, w[1]) for mean, w in zip(biases, W, strict=True)]
        h = self.ranged([1, width], 1, isVariable=True)
        c = self.tensor([1, width], 2.0**-cell_bits, kind="int16" if self.kind == "int8" else None, isVariable=True)
        between = [*(self.tensor([0], kind="float32") for _ in range(4)), self.like(h, [0])]
        options = schema.UnidirectionalSequenceLSTMOptionsT(TANH, cellClip=clip, timeMajor=is_time_major)
        inputs = [x, *(w[0] for w in W), *U, -1, -1, -1, *b, -1, -1, h, c, -1, -1, -1, -1]
        y = self.like(h, [*self.shape(x)[:-1], width])
        return self.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, [y], options, between if self.kind == "int8" else None)

    def handle(self, name):
        options = schema.VarHandleOptionsT(container="", sharedName=name)
        return self.add("VAR_HANDLE", [], [self.tensor([], kind="resource")], options)

    def variable(self, name, shape, scale, zero):
        """Starts it at random values, and reads it."""
        main, self.graph = self.graph, self.subgraph()
        codes = self.random.integers(-60, 60, shape)
        start = self.tensor(shape, scale, zero, data=codes if self.kind == "int8" else codes / 128)
        self.add("ASSIGN_VARIABLE", [self.handle(name), start], [])
        self.graph = main
        self.add("CALL_ONCE", [], [], schema.CallOnceOptionsT(len(self.model.subgraphs) - 1))
        return self.add("READ_VARIABLE", [self.handle(name)], [self.tensor(shape, scale, zero)])

    def save(self, *outputs):
        self.graph.outputs = list(outputs)
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        Path("net.tflite").write_bytes(builder.Output())
        return "net.tflite"

    def signal(self, calls):
        return np.float32(self.random.normal(size=[calls, *self.shape(self.graph.inputs[0])]))


def litert(path, signal):
    """The real values of the first output. A second output is handed back as the second input."""
    runner = Interpreter(path, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    runner.allocate_tensors()
    (x, *state), (y, *handed) = runner.get_input_details(), runner.get_output_details()
    held = [np.full(each["shape"], each["quantization"][1], each["dtype"]) for each in state]
    rows = []
    for row in signal:
        if x["dtype"] == np.int8:
            quotient = np.float64(row / np.float32(x["quantization"][0]))
            row = np.int8(np.clip(np.trunc(quotient + np.copysign(0.5, quotient)) + x["quantization"][1], -128, 127))
        for each, value in zip([x, *state], [row, *held], strict=True):
            runner.set_tensor(each["index"], value)
        runner.invoke()
        held, (scale, zero) = [runner.get_tensor(each["index"]) for each in handed], y["quantization"]
        rows.append(np.float32((np.float64(runner.get_tensor(y["index"])) - zero) * (scale or 1)))
    return np.ravel(rows)
