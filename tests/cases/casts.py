"""Writes casts.csv: what ONNX's `Cast` makes of float32 values at and beside the ties of fp16 and bf16.

It needs `onnx`, `onnxruntime` and `ml_dtypes`, and checks that all three agree.
"""

import ml_dtypes
import numpy as np
import onnxruntime
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

# The type in ONNX and in NumPy, and the ties: two at 1, and two among the subnormals.
TYPES = [
    (TensorProto.FLOAT16, np.float16, [1 + 2**-11, 1 + 3 * 2**-11, 2**-25, 5 * 2**-25]),
    (TensorProto.BFLOAT16, ml_dtypes.bfloat16, [1 + 2**-8, 1 + 3 * 2**-8, 2**-134, 5 * 2**-134]),
]

print("to,value,cast")
for to, dtype, ties in TYPES:
    bits = np.array(ties, np.float32).view(np.int32)[:, None] + np.array([-1, 0, 1], np.int32)
    values = np.outer([1, -1], bits.view(np.float32)).ravel().astype(np.float32)
    nodes = [helper.make_node("Cast", ["x"], ["v"], to=to), helper.make_node("Cast", ["v"], ["y"], to=1)]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [len(values)]) for name in "xy")
    graph = helper.make_graph(nodes, "cast", [x], [y])
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 22)])
    (cast,) = ReferenceEvaluator(model).run(None, {"x": values})
    np.testing.assert_array_equal(cast, values.astype(dtype).astype(np.float32))
    session = onnxruntime.InferenceSession(model.SerializeToString())
    np.testing.assert_array_equal(cast, session.run(None, {"x": values})[0])
    for value, result in zip(values.tolist(), cast.tolist(), strict=True):
        print(f"{to},{value!r},{result!r}")
