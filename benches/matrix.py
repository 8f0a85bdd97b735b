"""A matrix state that is stored in few bits, against delta.c and eager PyTorch."""

from collections.abc import Iterator

from .host import FRAMEWORKS, HERE, NO_FRAMEWORKS, compile_c, is_held_to_avx2, reported_rate
from .table import Row, at_least, figure, memory, rate
from .tarpit import Sweep, Tarpit
from .timing import turns

STEPS = 40_000
TARGETS = dict.fromkeys(("bf16", "int8/row", "fp16:sr"), 0.7)


def sweep_of(steps: int, store: str) -> Sweep:
    """A sweep that must run every step beside its reference."""
    flags = f"-p fp32+store={store} --signal noise:{steps} --tolerance 90% --threads 1"
    return Sweep([str(HERE / "delta128.toml"), *flags.split()], {"status": "holds", "holds_to": str(steps)})


def rows(tarpit: Tarpit) -> Iterator[Row]:
    program = compile_c("delta", "-O3", "-mavx2" if is_held_to_avx2() else "-march=native", "-ffp-contract=off")
    theirs, ours = 0.0, dict.fromkeys(TARGETS, 0.0)
    for _ in turns(5):
        theirs = max(theirs, reported_rate(program))
        for store in TARGETS:
            ours[store] = max(ours[store], STEPS / tarpit.once(sweep_of(STEPS, store)).cpu)
    yield Row("`delta.c`", rate(theirs))
    for store, target in TARGETS.items():
        ratio = ours[store] / theirs
        what = f"DeltaNet of 128 × 128, `store={store}`"
        yield Row(what, rate(ours[store]), f"{figure(ratio)} × `delta.c`", at_least(ratio, target))
    what = "The same in eager PyTorch, bf16"
    if FRAMEWORKS.exists():
        eager = max(reported_rate(FRAMEWORKS, "-B", HERE / "eager.py") for _ in turns())
        yield Row(what, rate(eager), f"{figure(eager / theirs)} × `delta.c`")
    else:
        yield Row(what, NO_FRAMEWORKS)
    yield memory("DeltaNet, ten times the steps", tarpit.once(sweep_of(10 * STEPS, "bf16")).megabytes)
