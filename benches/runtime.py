"""Steps per CPU second of ONNX Runtime on a step graph, in fp32 on one thread: runtime.py MODEL.onnx INPUT.npy

It rounds nothing, runs no reference and judges nothing.
"""

import math
import sys
import time

import numpy as np
import onnxruntime

SECONDS = 0.5


def rate(model: str, signal: str) -> float:
    """The first input takes a row. The others stay at zero, which costs the same as handing states back."""
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model, options)
    shapes = {each.name: [d if isinstance(d, int) else 1 for d in each.shape] for each in session.get_inputs()}
    feed = {name: np.zeros(shape, np.float32) for name, shape in shapes.items()}
    first, shape = next(iter(shapes.items()))
    rows = np.load(signal)[:, : math.prod(shape)].astype(np.float32).reshape(-1, *shape)
    steps, start = 0, time.process_time()
    while time.process_time() - start < SECONDS:
        session.run(None, feed | {first: rows[steps % len(rows)]})
        steps += 1
    return steps / (time.process_time() - start)


if __name__ == "__main__":
    print(rate(*sys.argv[1:3]))
