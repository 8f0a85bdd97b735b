"""A small cell on a long signal, against gru8.c."""

from collections.abc import Iterator

from .host import HERE, compile_c, cores, has_avx2_f16c, reported_rate
from .table import Row, at_least, at_most, figure, memory, rate
from .tarpit import Sweep, Tarpit
from .timing import turns

STEPS = 500_000
FORMATS = [f"e{exponent}m{stored}" for exponent in (5, 6) for stored in range(3, 11)]


def sweep_of(steps: int, precisions: list[str], recordings: int = 1, threads: int = 1) -> Sweep:
    """A sweep that must run every step of every recording beside its reference."""
    flags = f"-p {','.join(precisions)} --tolerance 90% --threads {threads}".split()
    signals = [f"--signal=noise:{steps}:{seed}" for seed in range(recordings)]
    return Sweep([str(HERE / "gru8.toml"), *flags, *signals], {"holds_to": str(steps)}, len(precisions))


def rates(tarpit: Tarpit) -> Iterator[Row]:
    if not has_avx2_f16c():
        yield Row("`gru8.c`", "skipped: needs AVX2 and F16C")
        return
    program = compile_c("gru8", "-O3", "-mavx2", "-mf16c", "-ffp-contract=off")
    cases = {"fp16": (4 * STEPS, ["fp16"], 1), "each of 16 formats": (STEPS, FORMATS, 1)}
    theirs, ours = 0.0, dict.fromkeys(cases, 0.0)
    for _ in turns(patience=30):
        theirs = max(theirs, reported_rate(program))
        for name, (steps, precisions, _target) in cases.items():
            ours[name] = max(ours[name], len(precisions) * steps / tarpit.once(sweep_of(steps, precisions)).cpu)
    yield Row("`gru8.c`", rate(theirs))
    for name, (*_, target) in cases.items():
        ratio = ours[name] / theirs
        yield Row(f"GRU of 8, {name}", rate(ours[name]), f"{figure(ratio)} × `gru8.c`", at_least(ratio, target))


def threads(tarpit: Tarpit) -> Iterator[Row]:
    for name, precisions, recordings in (("16 rows", FORMATS, 1), ("8 recordings", ["fp16"], 8)):
        what = f"Two threads on {name}, speed"
        if cores() < 2:
            yield Row(what, "skipped: needs two cores")
            continue
        one, two = tarpit.race(*(sweep_of(STEPS, precisions, recordings, count) for count in (1, 2)))
        ratio = one.wall / two.wall
        yield Row(what, ratio=f"{figure(ratio)} × one thread", target=at_least(ratio, 1.7))


def growth(tarpit: Tarpit) -> Iterator[Row]:
    formats = [f"e{exponent}m{stored}" for exponent in range(4, 9) for stored in range(3, 11)]
    for name, small, large in (
        ("steps", sweep_of(STEPS, FORMATS[:2]), sweep_of(10 * STEPS, FORMATS[:2])),
        ("rows", sweep_of(STEPS, formats[::10]), sweep_of(STEPS, formats)),
        ("recordings", sweep_of(STEPS // 10, FORMATS[:2], 20), sweep_of(STEPS // 10, FORMATS[:2], 200)),
    ):
        before, after = tarpit.race(small, large)
        ratio = after.cpu / before.cpu
        yield Row(f"Ten times the {name}, time", f"{figure(after.cpu)} s", f"{figure(ratio)} ×", at_most(ratio, 10))
        yield memory(f"Ten times the {name}", after.megabytes)
