"""An int8 LSTM from a TensorFlow Lite file, against LiteRT's reference kernels."""

from collections.abc import Iterator

from .host import FRAMEWORKS, HERE, NO_FRAMEWORKS, reported_rate, run, scratch
from .table import Row, at_least, figure, rate
from .tarpit import Sweep, Tarpit
from .timing import turns

STEPS = 40_000


def rows(tarpit: Tarpit) -> Iterator[Row]:
    if not FRAMEWORKS.exists():
        yield Row("LiteRT", NO_FRAMEWORKS)
        return
    model = scratch("int8.toml")
    flags = f"-p fp32 --signal {scratch('x.npy')} --tolerance 90% --threads 1"
    sweep = Sweep([str(model), *flags.split()], {"status": "holds", "holds_to": str(STEPS)})
    for width in (32, 128):
        theirs, ours = 0.0, 0.0
        for _ in turns():
            theirs = max(
                theirs, reported_rate(FRAMEWORKS, "-B", HERE / "litert.py", model.parent, f"{width}", f"{STEPS}")
            )
            run([tarpit.path, "import", scratch("net.tflite"), "-o", model])
            ours = max(ours, STEPS / tarpit.once(sweep).cpu)
        ratio = ours / theirs
        yield Row(f"An int8 LSTM of {width} units", rate(ours), f"{figure(ratio)} × LiteRT", at_least(ratio, 1))
