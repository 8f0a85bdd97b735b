"""A matrix state that is stored in bf16, against delta.c."""

from collections.abc import Iterator

from .host import HERE, compile_c, run
from .table import Row, at_least, at_most, figure, rate
from .tarpit import Sweep, Tarpit
from .timing import turns

STEPS = 10_000
LEAST_SHARE = 0.2
MOST_MEGABYTES = 100


def yardstick_rate() -> float:
    """The steps a second that delta.c reports."""
    program = compile_c("delta", "-O3", "-march=native", "-ffp-contract=off")
    return max(float(run([program]).split()[0]) for _ in turns())


def sweep_of(steps: int) -> Sweep:
    """A sweep that must run every step beside its reference."""
    flags = f"-p fp32+store=bf16 --signal noise:{steps} --tolerance 50% --threads 1"
    return Sweep([str(HERE / "delta128.toml"), *flags.split()], {"status": "holds", "holds_to": str(steps)})


def rows(tarpit: Tarpit) -> Iterator[Row]:
    theirs = yardstick_rate()
    yield Row("`delta.c`", rate(theirs))
    for steps in (STEPS, 10 * STEPS):
        what = f"DeltaNet of 128 × 128, {steps:,} steps"
        [cost] = tarpit.race(sweep_of(steps))
        ours = steps / cost.cpu
        yield Row(what, rate(ours), f"{figure(ours / theirs)} × `delta.c`", at_least(ours / theirs, LEAST_SHARE))
        verdict = at_most(cost.megabytes, MOST_MEGABYTES, "MB")
        yield Row(f"{what}, memory", f"{figure(cost.megabytes)} MB", target=verdict)
