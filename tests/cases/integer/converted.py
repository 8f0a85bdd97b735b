"""Writes the crnn and gru files with TensorFlow 2.22's converter, and what LiteRT's reference kernels make of them.

It needs `tensorflow-cpu`, `tf_keras` and `ai-edge-litert`.
"""

from pathlib import Path

import numpy as np
import tensorflow as tf
import tf_keras as keras
from ai_edge_litert.interpreter import Interpreter, OpResolverType
from tf_keras import layers

keras.utils.set_random_seed(1)
random = np.random.default_rng(0)


def convert(name, shape, *stack):
    model = keras.Sequential([keras.Input(shape[1:], batch_size=1), *stack])
    function = tf.function(lambda x: model(x)).get_concrete_function(tf.TensorSpec(shape, tf.float32))
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], model)
    Path(f"{name}-float.tflite").write_bytes(converter.convert())

    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], model)
    converter.optimizations = [tf.lite.Optimize.DEFAULT]
    converter.representative_dataset = lambda: ([np.float32(random.normal(size=shape))] for _ in range(200))
    converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
    converter.inference_input_type = converter.inference_output_type = tf.int8
    path = f"{name}-int8.tflite"
    Path(path).write_bytes(converter.convert())

    runner = Interpreter(path, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    runner.allocate_tensors()
    [x], [y] = runner.get_input_details(), runner.get_output_details()
    codes, rows = np.int8(random.normal(size=[30, *shape]) * 25), []
    for call in codes:
        runner.set_tensor(x["index"], call)
        runner.invoke()
        rows.append(runner.get_tensor(y["index"]))
    for kind, tensor, values in (("input", x, codes), ("y", y, rows)):
        scale, zero = tensor["quantization"]
        np.save(f"{path}.{kind}.npy", np.float32((np.float64(values) - zero) * scale).reshape(30, -1))


convert(
    "crnn",
    (1, 16, 4),
    layers.Conv1D(6, 3, strides=2, activation="relu", padding="causal"),
    layers.MaxPooling1D(2),
    layers.LSTM(6, return_sequences=True),
    layers.GlobalAveragePooling1D(),
    layers.Dense(4, activation="softmax"),
)
convert("gru", (1, 1, 4), layers.GRU(6, unroll=True, stateful=True), layers.Dense(3, activation="sigmoid"))
