"""Each operator that is read, against the node tests of the `onnx` package."""

import tomllib
import warnings
from collections import defaultdict

import numpy as np
import onnx
import pytest
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases

import tarpit

# How many of its cases each operator must pass. It may refuse the rest.
FLOORS = {'Abs': 1, 'Acos': 1, 'Add': 1, 'And': 1, 'Asin': 1, 'Atan': 1, 'AveragePool': 1, 'BatchNormalization': 1, 'Cast': 1, 'CastLike': 1, 'Ceil': 1, 'Celu': 1, 'Clip': 1, 'Concat': 1, 'Constant': 1, 'ConstantOfShape': 1, 'Conv': 1, 'ConvTranspose': 1, 'Cos': 1, 'DequantizeLinear': 1, 'Div': 1, 'Dropout': 1, 'Einsum': 1, 'Elu': 1, 'Equal': 1, 'Erf': 1, 'Exp': 1, 'Expand': 1, 'Flatten': 1, 'Floor': 1, 'GRU': 1, 'Gather': 1, 'Gelu': 1, 'Gemm': 1, 'GlobalAveragePool': 1, 'GlobalMaxPool': 1, 'Greater': 1, 'GreaterOrEqual': 1, 'GroupNormalization': 1, 'HardSigmoid': 1, 'HardSwish': 1, 'Identity': 1, 'If': 1, 'InstanceNormalization': 1, 'LSTM': 1, 'LayerNormalization': 1, 'LeakyRelu': 1, 'Less': 1, 'LessOrEqual': 1, 'Log': 1, 'LogSoftmax': 1, 'Loop': 1, 'MatMul': 1, 'Max': 1, 'MaxPool': 1, 'Mean': 1, 'Min': 1, 'Mish': 1, 'Mod': 1, 'Mul': 1, 'Neg': 1, 'Not': 1, 'Or': 1, 'PRelu': 1, 'Pad': 1, 'Pow': 1, 'RMSNormalization': 1, 'RNN': 1, 'Range': 1, 'Reciprocal': 1, 'ReduceL1': 1, 'ReduceL2': 1, 'ReduceLogSum': 1, 'ReduceLogSumExp': 1, 'ReduceMax': 1, 'ReduceMean': 1, 'ReduceMin': 1, 'ReduceProd': 1, 'ReduceSum': 1, 'ReduceSumSquare': 1, 'Relu': 1, 'Reshape': 1, 'Round': 1, 'Scan': 1, 'ScatterND': 1, 'Selu': 1, 'Shape': 1, 'Sigmoid': 1, 'Sign': 1, 'Sin': 1, 'Size': 1, 'Slice': 1, 'Softmax': 1, 'Softplus': 1, 'Softsign': 1, 'Split': 1, 'Sqrt': 1, 'Squeeze': 1, 'Sub': 1, 'Sum': 1, 'Swish': 1, 'Tan': 1, 'Tanh': 1, 'ThresholdedRelu': 1, 'Tile': 1, 'Transpose': 1, 'Unsqueeze': 1, 'Where': 1, 'Xor': 1}
# These are read only where their first input is a constant.
OF_CONSTANTS = {"ConstantOfShape", "DequantizeLinear", "If", "Loop", "Range", "ReduceProd"}


@pytest.fixture(scope="module")
def cases():
    with warnings.catch_warnings(action="ignore"):
        every = collect_testcases()
    by_operator = defaultdict(list)
    for case in every:
        if len(case.model.graph.node) == 1 and "_expanded" not in case.name:
            by_operator[case.model.graph.node[0].op_type].append(case)
    return by_operator


def array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def outputs_of(case, is_constant):
    """The case's first input is the graph's, unless `is_constant`. Each output is read as `y` in turn."""
    graph, given = case.model.graph, [array(value) for value in case.data_sets[0][0]]
    names = [value.name for value in graph.input]
    for output in graph.output:
        model = onnx.ModelProto()
        model.CopyFrom(case.model)
        del model.graph.input[:], model.graph.output[:]
        model.graph.output.append(output)
        constants = list(zip(names, given, strict=True))
        if is_constant or not given:
            name, signal = "unread", np.zeros(1)
            model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]))
        else:
            name, signal = constants.pop(0)
            model.graph.input.append(graph.input[0])
        model.graph.initializer.extend(numpy_helper.from_array(value, key) for key, value in constants)
        onnx.save(model, "case.onnx")
        read = tarpit.from_file("case.onnx", shape={name: signal.shape})
        yield tarpit.trace(read, "fp64", signal=signal.astype(np.float64).reshape(1, -1), watch="y")["y"]


def is_signal(value):
    """Whether this could be a step of a signal."""
    return value.size > 0 and np.isfinite(value.astype(np.float64)).all()


def is_numbers(case):
    values = [*case.model.graph.input, *case.model.graph.output]
    return all(value.type.tensor_type.elem_type not in (0, onnx.TensorProto.STRING) for value in values)


def passes(case, operator, is_constant):
    try:
        results = list(outputs_of(case, is_constant))
    except tarpit.Error as refusal:
        assert operator in str(refusal), f"{case.name} is refused without its operator's name: {refusal}"
        return False
    for ours, expected in zip(results, map(array, case.data_sets[0][1]), strict=True):
        # ONNX works out what it expects in the case's own type.
        share = {"float16": 2e-3, "bfloat16": 2e-2}.get(expected.dtype.name, case.rtol)
        theirs = expected.astype(np.float64).ravel()
        floor = case.atol + share / 1000 * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours.ravel(), theirs, rtol=share, atol=floor, err_msg=case.name)
    return True


@pytest.mark.parametrize("operator", FLOORS)
def test_an_operator_passes_its_cases_or_refuses_them_by_name(operator, cases):
    passed = 0
    for case in filter(is_numbers, cases[operator]):
        given = case.data_sets[0][0]
        is_constant = operator in OF_CONSTANTS or not (given and is_signal(array(given[0])))
        passed += passes(case, operator, is_constant)
    print(f"{operator} passes {passed} of {len(cases[operator])}")
    assert passed >= FLOORS[operator] > 0


def test_every_formula_that_has_cases_has_a_floor(root, cases):
    formulas = tomllib.loads((root / "data/onnx/operators.toml").read_text())
    assert formulas.keys() & {operator for operator in cases if cases[operator]} <= FLOORS.keys()
