"""Writes an int8 LSTM with a head and its signal to a folder, and times LiteRT's reference kernels on them."""

import os
import sys
import time
from pathlib import Path

import numpy as np
from ai_edge_litert.interpreter import Interpreter, OpResolverType

sys.path.append(str(Path(__file__).parents[1] / "python/tests/frameworks"))
from tflite_files import Net

INPUTS, OUTPUTS = 40, 12
# So many steps to a call, so that Python's own time does not count.
ROWS = 100


def main(folder: str, width: int, steps: int) -> None:
    os.chdir(folder)
    net = Net(0)
    x = net.input([1, ROWS, INPUTS], 3)
    path = net.save(net.dense(net.lstm(x, width, reach=width**-0.5), OUTPUTS))
    scale, zero = net.affine(x)
    codes = np.clip(net.signal(steps // ROWS) / scale + zero, -128, 127).astype(np.int8)
    np.save("x.npy", ((codes.astype(np.float32) - zero) * np.float32(scale)).reshape(-1, INPUTS))

    runner = Interpreter(path, experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    runner.allocate_tensors()
    start = time.process_time()
    for call in codes:
        runner.set_tensor(x, call)
        runner.invoke()
    print(f"{steps / (time.process_time() - start):.0f} steps/s")


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
