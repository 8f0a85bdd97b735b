"""The slowest among seeded precisions."""

from collections.abc import Iterator
from statistics import median

from .model import LSTM10, steps_to
from .precisions import draw
from .table import Row, at_most, figure, rate
from .tarpit import Sweep, Tarpit

DRAWN = 100
RETIMED = 20
SHOWN = 10
MOST_TIMES = 30


def rates_of(tarpit: Tarpit, precisions: list[str], runs: int) -> tuple[float, dict[str, float]]:
    """That of fp16 and those of `precisions`. With `--each`, every size is run, even in a precision that fails."""
    cases = [("fp16", 5000), *((precision, 640) for precision in precisions)]
    flags = "--each --criterion accept --engine exhaustive --threads 1"
    sweeps = [Sweep([str(LSTM10), "-p", p, "--max", str(n), *flags.split()], {"words": "1"}, n) for p, n in cases]
    rounds = [[tarpit.once(sweep).cpu for sweep in sweeps] for _ in range(runs)]
    fp16, *others = (steps_to(n) / min(times) for (_, n), *times in zip(cases, *rounds, strict=True))
    return fp16, dict(zip(precisions, others, strict=True))


def rows(tarpit: Tarpit) -> Iterator[Row]:
    first_fp16, rates = rates_of(tarpit, [draw(seed) for seed in range(DRAWN)], runs=2)
    # Noise alone can put a precision among the slowest, so those are timed again.
    fp16, slowest = rates_of(tarpit, sorted(rates, key=rates.__getitem__)[:RETIMED], runs=5)
    for precision in sorted(slowest, key=slowest.__getitem__)[:SHOWN]:
        times = fp16 / slowest[precision]
        yield Row(f"`{precision}`", rate(slowest[precision]), f"fp16 is {figure(times)} ×", at_most(times, MOST_TIMES))
    middle = median(rates.values())
    yield Row(f"The median of {DRAWN} precisions", rate(middle), f"fp16 is {figure(first_fp16 / middle)} ×")
    slow = sum(fp16 / each > MOST_TIMES for each in slowest.values())
    yield Row(f"Those over {MOST_TIMES} times slower than fp16", str(slow), target=at_most(slow, 0))
