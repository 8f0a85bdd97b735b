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
PASSES = """
    Abs=1 Acos=2 Add=6 And=8 Asin=2 Atan=2 AveragePool=18 BatchNormalization=2 Cast=28 CastLike=30 Ceil=2 Celu=3
    Clip=12 Concat=12 Constant=1 ConstantOfShape=2 Conv=6 ConvTranspose=11 Cos=2 DequantizeLinear=4 Div=8 Dropout=4
    Einsum=8 Elu=3 Equal=6 Erf=1 Exp=2 Expand=2 Expm1=9 Flatten=9 Floor=2 GRU=6 Gather=4 Gelu=4 Gemm=11
    GlobalAveragePool=2 GlobalMaxPool=3 Greater=6 GreaterOrEqual=6 GroupNormalization=2 HardSigmoid=3 HardSwish=1
    Identity=1 If=1 InstanceNormalization=3 LSTM=6 LayerNormalization=19 LeakyRelu=3 Less=6 LessOrEqual=6 Log=2
    Log1p=13 LogSoftmax=18 Loop=1 MatMul=7 Max=12 MaxPool=14 Mean=3 Min=12 Mish=1 Mod=10 Mul=7 Neg=2 Not=3 Or=8
    PRelu=2 Pad=9 Pow=10 RMSNormalization=19 RNN=6 Range=4 Reciprocal=2 ReduceL1=8 ReduceL2=8 ReduceLogSum=4
    ReduceLogSumExp=9 ReduceMax=9 ReduceMean=8 ReduceMin=9 ReduceProd=8 ReduceSum=10 ReduceSumSquare=8 Relu=1
    Reshape=9 Round=1 Scan=3
    DynamicQuantizeLinear=4 MatMulInteger=1 QuantizeLinear=3
    ScatterElements=3 ScatterND=1 Selu=3 Shape=10 Sigmoid=2 Sign=1 Sin=2 Size=2 Slice=7 Softmax=7 Softplus=2
    Softsign=2 Split=14 Sqrt=2 Squeeze=2 Sub=7 Sum=3 Swish=1 Tan=2 Tanh=2 ThresholdedRelu=3 Tile=2 Transpose=7
    Unsqueeze=7 Where=2 Xor=8
"""
FLOORS = {operator: int(count) for operator, count in (each.split("=") for each in PASSES.split())}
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


def is_finite(value):
    return np.isfinite(value.astype(np.float64))


def data_of(case, operator):
    """Its inputs, and what it expects."""
    given, expected = ([array(value).copy() for value in values] for values in case.data_sets[0])
    if operator in ("Cast", "CastLike"):
        # Nearly all of these hold a NaN or an infinity, which no signal does.
        is_special = ~(is_finite(given[0]) & is_finite(expected[0]))
        given[0][is_special] = expected[0][is_special] = 0
    # The further outputs of a layer norm are for training, and are not read.
    return given, expected[:1] if operator == "LayerNormalization" else expected


def imported(case, given, output, is_constant):
    """The model whose `y` is this output, and its input: the case's first, unless that `is_constant` like the rest."""
    model, graph = onnx.ModelProto(), case.model.graph
    model.CopyFrom(case.model)
    del model.graph.input[:], model.graph.output[:]
    model.graph.output.append(output)
    constants = [(value.name, data) for value, data in zip(graph.input, given, strict=True)]
    if is_constant:
        name, signal = "unread", np.zeros(1)
        model.graph.input.append(onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1]))
    else:
        name, signal = constants.pop(0)
        model.graph.input.append(graph.input[0])
    model.graph.initializer.extend(numpy_helper.from_array(value, key) for key, value in constants)
    onnx.save(model, "case.onnx")
    return tarpit.from_file("case.onnx", shape={name: signal.shape}), signal.astype(np.float64)


def is_numbers(case):
    """The other cases have strings, sequences or optional values."""
    values = [*case.model.graph.input, *case.model.graph.output]
    return all(value.type.tensor_type.elem_type not in (0, onnx.TensorProto.STRING) for value in values)


def passes(case, operator):
    given, expectations = data_of(case, operator)
    is_signal = given and given[0].size and is_finite(given[0]).all() and operator not in OF_CONSTANTS
    for output, expected in zip(case.model.graph.output, expectations, strict=False):
        try:
            model, signal = imported(case, given, output, is_constant=not is_signal)
        except tarpit.Error as refusal:
            assert f"{operator} node" in str(refusal), f"{case.name} is refused without its operator's name"
            return False
        # These go through several steps, and give the last state.
        steps = len(signal) if case.name.endswith("_seq_length") else 1
        ours = tarpit.trace(model, "fp64", signal=signal.reshape(steps, -1), watch="y")["y"][-1]
        # ONNX works out what it expects in the case's own type.
        share = {"float16": 2e-3, "bfloat16": 2e-2}.get(expected.dtype.name, case.rtol)
        theirs = expected.astype(np.float64).ravel()
        floor = case.atol + share / 1000 * np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
        np.testing.assert_allclose(ours, theirs, rtol=share, atol=floor, err_msg=case.name, strict=True)
    return True


@pytest.mark.parametrize("operator", FLOORS)
def test_an_operator_passes_its_cases_or_refuses_them_by_name(operator, cases):
    passed = sum(passes(case, operator) for case in cases[operator] if is_numbers(case))
    print(f"{operator} passes {passed} of {len(cases[operator])}")
    assert passed >= FLOORS[operator] > 0


def test_every_formula_that_has_cases_has_a_floor(root, cases):
    formulas = tomllib.loads((root / "data/onnx/operators.toml").read_text())
    assert formulas.keys() & {operator for operator in cases if cases[operator]} <= FLOORS.keys()
