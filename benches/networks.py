"""Whole networks in four precisions, against ONNX Runtime in one."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from .host import FRAMEWORKS, HERE, NO_FRAMEWORKS, ROOT, cores, reported_rate, run, scratch
from .table import Row, at_least, at_most, figure, rate
from .tarpit import Sweep, Tarpit
from .timing import turns

STEP_GRAPHS = sorted(path for path in (ROOT / "tests/cases/networks").glob("*.onnx") if "sequence" not in path.name)
PRECISIONS = ["fp32", "fp16+acc=fp32", "bf16+acc=fp32", "bf16"]
# Five minutes of audio, at a step every 16 ms.
FRAMES = 18_750


def sweep_of(tarpit: Tarpit, network: Path, steps: int, precisions: Sequence[str], threads: int = 1) -> Sweep:
    """A sweep that must run every step of the network's own input, over and over, beside its reference."""
    model = scratch("network.toml")
    run([tarpit.path, "import", network, "-o", model])
    flags = f"-p {','.join(precisions)} --repeat --max {steps} --tolerance 10dB --threads {threads}".split()
    return Sweep([str(model), "--signal", f"{network}.input.npy", *flags], {"holds_to": str(steps)}, len(precisions))


def rows(tarpit: Tarpit, others: Sequence[Path]) -> Iterator[Row]:
    if not FRAMEWORKS.exists():
        yield Row("ONNX Runtime", NO_FRAMEWORKS)
        return
    for network, steps, target in [
        *((path, 100_000, 5) for path in STEP_GRAPHS),
        *((path, FRAMES, 2) for path in others),
    ]:
        sweep, theirs, ours = sweep_of(tarpit, network, steps, PRECISIONS), 0.0, 0.0
        for _ in turns(patience=5):
            theirs = max(theirs, reported_rate(FRAMEWORKS, "-B", HERE / "runtime.py", network, f"{network}.input.npy"))
            ours = max(ours, len(PRECISIONS) * steps / tarpit.once(sweep).cpu)
        ratio = ours / theirs
        yield Row(f"`{network.name}`, each row", rate(ours), f"{figure(ratio)} × ONNX Runtime", at_least(ratio, target))


def growth(tarpit: Tarpit, others: Sequence[Path]) -> Iterator[Row]:
    for network, steps in [(STEP_GRAPHS[0], 1_000_000), *((path, FRAMES) for path in others)]:
        sizes = [(steps // 10, 1), (steps, 1), (steps, min(2, cores()))]
        short, long, two = tarpit.race(*(sweep_of(tarpit, network, n, PRECISIONS[1:2], t) for n, t in sizes), runs=1)
        name, ratio, gain = f"`{network.name}`", long.cpu / short.cpu, long.wall / two.wall
        sizes_in_memory = f"{figure(short.megabytes)} to {figure(long.megabytes)} MB"
        yield Row(f"{name}, ten times the steps", sizes_in_memory, f"{figure(ratio)} × the time", at_most(ratio, 10))
        yield Row(f"{name}, one row on two threads", ratio=f"{figure(gain)} × one thread", target=at_least(gain, 1.7))
