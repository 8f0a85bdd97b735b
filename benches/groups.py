"""What is measured, and the targets."""

import platform
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import bounds, cliffs, host, integer, matrix, model, networks, package, signals
from .model import LSTM10, A, B, Lstm, steps_to
from .peers import arrays, jit, narrow, wide, yardstick
from .peers.narrow import Narrow, Singles
from .states import compare
from .table import Row, at_least, at_most, figure, memory, rate
from .tarpit import Sweep, Tarpit
from .timing import best_of, turns

SIZE = 5000
FORMAT_TARGETS = {
    "fp16": 2,
    "bf16": 2,
    "q5.10": 2,
    "e6m9": 0.8,
    "e6m9:rtz": 0.8,
    "fp32": 0.6,
    "fp64": 0.2,
    "fp16:ftz": 0.8,
    "bf16:ftz": 0.8,
    "fp32:ftz": 0.4,
    "ap_fixed<16,6>": 0.8,
    "ap_fixed<16,6,AP_RND>": 0.8,
    "ap_fixed<16,6>+fused": 0.8,
    "ap_fixed<32,16>+fused": 0.05,
    "q31.32": 0.03,
    "fp32+store=bf16:sr": 0.4,
    "bf16:sr": 0.05,
}
NO_F16C = "skipped: needs F16C"


def sweep_to(
    size: int,
    precision: str = "fp16",
    *,
    first: int = 1,
    path: Path = LSTM10,
    engine: str = "exhaustive",
    threads: int = 1,
) -> Sweep:
    """A sweep that must run every size, and find that each holds."""
    flags = f"-p {precision} --min {first} --max {size} --engine {engine} --threads {threads}"
    return Sweep([str(path), *flags.split()], {"status": "holds", "holds_to": str(size), "method": "exhaustive"})


def converts_fp16() -> bool:
    return host.has_avx2_f16c() or platform.machine() in ("aarch64", "arm64")


@dataclass
class Bench:
    """The binary, any networks besides those of the tests, and the figure that more than one group needs."""

    tarpit: Tarpit
    networks: list[Path]

    @cached_property
    def fp16_rate(self) -> float:
        [cost] = self.tarpit.race(sweep_to(SIZE))
        return steps_to(SIZE) / cost.cpu


def formats(bench: Bench) -> Iterator[Row]:
    net = Narrow.of(Lstm.read(LSTM10), "fp16")
    # As many steps as the sweep, so that both are timed over a like span.
    rounds = steps_to(SIZE) // (yardstick.WORDS * SIZE)
    kernel, ours = 0.0, dict.fromkeys(FORMAT_TARGETS, 0.0)
    # All take turns, so that all meet the same noise.
    for _ in turns(patience=90):
        if host.has_avx2_f16c():
            found, ends = yardstick.side_by_side(net, SIZE, rounds)
            kernel = max(kernel, found)
        for precision, target in FORMAT_TARGETS.items():
            size = round(SIZE * min(target, 1) ** 0.5)
            ours[precision] = max(ours[precision], steps_to(size) / bench.tarpit.once(sweep_to(size, precision)).cpu)
    if kernel:
        yield Row("`kernel.c`, fp16", rate(kernel), states=compare(bench.tarpit, LSTM10, "fp16", ends))
    else:
        yield Row("`kernel.c`, fp16", "skipped: needs AVX2 and F16C")
    for precision, target in FORMAT_TARGETS.items():
        ratio, least = ours[precision] / kernel if kernel else None, min(target, 1 if host.is_held_to_avx2() else 2)
        verdict = (f"{figure(ratio)} × kernel", at_least(ratio, least)) if ratio else ("", "")
        yield Row(f"tarpit, `{precision}`", rate(ours[precision]), *verdict)


def peers(bench: Bench) -> Iterator[Row]:
    for name, precision, build, steps, target in (
        ("APyTypes", "fp16", arrays.apytypes_fp16, 50, 20),
        ("NumPy", "fp16", arrays.numpy_fp16, 100, 20),
        ("ml_dtypes", "bf16", arrays.ml_dtypes_bf16, 200, 20),
        ("numba, rounding by hand", "fp16", jit.by_hand, 2000, 1),
        ("numba, hardware conversion", "fp16", jit.by_hardware, 4000, 1),
    ):
        what = f"{name}, {precision}"
        if build is jit.by_hardware and not converts_fp16():
            yield Row(what, NO_F16C)
            continue
        net = Narrow.of(Lstm.read(LSTM10), precision)
        theirs, ends = narrow.side_by_side(net, build(net), 1024, steps)
        ratio, states = bench.fp16_rate / theirs, compare(bench.tarpit, LSTM10, precision, ends)
        yield Row(what, rate(theirs), f"tarpit fp16 is {figure(ratio)} ×", at_least(ratio, target), states)


def word(bench: Bench) -> Iterator[Row]:
    units, timed, traced = 128, 50_000, 500
    path = model.generate(units)
    net = Narrow.of(Lstm.read(path), "fp16")
    advance = (jit.by_hardware if converts_fp16() else jit.by_hand)(net)

    def read(n: int) -> Singles:
        return advance(advance(net.start(), A, n), B, n)

    seconds, _ = best_of(lambda: read(timed))
    states = compare(bench.tarpit, path, "fp16", {f"a^{traced} b^{traced}": narrow.spell(read(traced))})
    yield Row(f"numba, one word, {units} units", rate(2 * timed / seconds), states=states)
    [cost] = bench.tarpit.race(sweep_to(timed, first=timed, path=path))
    ratio = seconds / cost.cpu
    yield Row(
        f"tarpit, one word, {units} units", rate(2 * timed / cost.cpu), f"{figure(ratio)} × numba", at_least(ratio, 1)
    )


def scalar(bench: Bench) -> Iterator[Row]:
    # It climbs by ones from -2^24, and stalls at 2^24.
    equations, steps = f"state s = {-(2**24)}; s = s + 1", 2**25 + 1
    flags = "-p fp32 --criterion collapse --engine exhaustive --threads 1"
    expected = {"first_failure": str(steps), "method": "exhaustive"}
    [cost] = bench.tarpit.race(Sweep(["-e", equations, *flags.split()], expected))
    yield Row("Scalar recurrence, fp32", rate(steps / cost.cpu), target=at_least(steps / cost.cpu / 1e6, 50, "M"))


def mpfr(bench: Bench) -> Iterator[Row]:
    bits, size = 128, 120
    precision = f"mpfr{bits}"
    seconds, ends = wide.sweep(Lstm.read(LSTM10), bits, size)
    states = compare(bench.tarpit, LSTM10, precision, ends)
    yield Row(f"gmpy2, {precision}", rate(steps_to(size) / seconds), states=states)
    [cost] = bench.tarpit.race(sweep_to(size, precision))
    ratio = seconds / cost.cpu
    yield Row(f"tarpit, {precision}", rate(steps_to(size) / cost.cpu), f"{figure(ratio)} × gmpy2", at_least(ratio, 5))


def threads(bench: Bench) -> Iterator[Row]:
    what = "Two threads, speed"
    if host.cores() < 2:
        yield Row(what, "skipped: needs two cores")
        return
    one, two = bench.tarpit.race(sweep_to(SIZE), sweep_to(SIZE, threads=2))
    ratio = one.wall / two.wall
    yield Row(what, ratio=f"{figure(ratio)} × one thread", target=at_least(ratio, 1.7))


def auto(bench: Bench) -> Iterator[Row]:
    exhaustive, automatic = bench.tarpit.race(sweep_to(SIZE), sweep_to(SIZE, engine="auto"))
    ratio = automatic.cpu / exhaustive.cpu
    yield Row("`--engine auto`, time", ratio=f"{figure(ratio)} × `exhaustive`", target=at_most(ratio, 1.1))


def scale(bench: Bench) -> Iterator[Row]:
    size = 1500
    [small], [large] = bench.tarpit.race(sweep_to(size)), bench.tarpit.race(sweep_to(10 * size))
    ratio, steps = large.cpu / small.cpu, steps_to(10 * size) / steps_to(size)
    target = at_most(ratio, round(steps, 1), "(the steps)")
    yield Row("Ten times the size, time", f"{figure(large.cpu)} s", f"{figure(ratio)} × `--max {size}`", target)
    yield memory("Ten times the size", large.megabytes)


def stack(bench: Bench) -> Iterator[Row]:
    [cost] = bench.tarpit.race(Sweep(["stack", "-p", "fp32"], {"status": "fails"}), runs=20)
    milliseconds = 1000 * cost.wall
    yield Row("`sweep stack -p fp32`, time", f"{figure(milliseconds)} ms", target=at_most(milliseconds, 20, "ms"))


def counter(bench: Bench) -> Iterator[Row]:
    what = "`sweep lstm-counter -p fp32`"
    [cost] = bench.tarpit.race(Sweep(["lstm-counter", "-p", "fp32"], {"first_failure": "16777217"}))
    yield Row(f"{what}, time", f"{figure(cost.wall)} s", target=at_most(cost.wall, 30, "s"))
    yield memory(what, cost.megabytes)


def large(bench: Bench) -> Iterator[Row]:
    steps = 100
    flags = f"-p fp16 --signal noise:{steps} --tolerance 10%"
    sweep = Sweep([str(model.generate_wide(1024)), *flags.split()], {"status": "holds", "holds_to": str(steps)})
    [cost] = bench.tarpit.race(sweep)
    yield memory("An LSTM of 1,024 units, fp16", cost.megabytes)


def python(bench: Bench) -> Iterator[Row]:
    module = package.beside(bench.tarpit)
    if module is None:
        yield Row("Python", "skipped: needs the package that `make bench` puts beside the binary")
        return
    milliseconds = 1000 * package.sweep_seconds(module)
    yield Row("`sweep` from Python, time", f"{figure(milliseconds)} ms", target=at_most(milliseconds, 5, "ms"))
    for name in package.CASTS:
        ours, theirs = package.round_seconds(module, name)
        what, ratio = f"`round` of 10^7 floats to {name}, time", ours / theirs
        yield Row(what, f"{figure(1000 * ours)} ms", f"{figure(ratio)} × ml_dtypes", at_most(ratio, 2))


GROUPS: dict[str, Callable[[Bench], Iterator[Row]]] = {
    group.__name__: group
    for group in (formats, peers, word, scalar, mpfr, threads, auto, scale, stack, counter, large, python)
}
GROUPS["signal"] = lambda bench: signals.rates(bench.tarpit)
GROUPS["signal-threads"] = lambda bench: signals.threads(bench.tarpit)
GROUPS["signal-scale"] = lambda bench: signals.growth(bench.tarpit)
GROUPS["matrix"] = lambda bench: matrix.rows(bench.tarpit)
GROUPS["cliffs"] = lambda bench: cliffs.rows(bench.tarpit)
GROUPS["integer"] = lambda bench: integer.rows(bench.tarpit)
GROUPS["bounds"] = lambda bench: bounds.rows(bench.tarpit)
GROUPS["networks"] = lambda bench: networks.rows(bench.tarpit, bench.networks)
GROUPS["networks-scale"] = lambda bench: networks.growth(bench.tarpit, bench.networks)
