"""Runs the binary, and reads what it prints."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from .host import BenchError, compile_c, run
from .timing import RUNS, turns


@dataclass(frozen=True)
class Sweep:
    """The arguments of a sweep, the cells that each of its rows must have, and how many those are."""

    arguments: Sequence[str]
    expected: Mapping[str, str]
    rows: int = 1
    command: str = "sweep"


@dataclass(frozen=True)
class Cost:
    """What a whole process took."""

    wall: float
    cpu: float
    megabytes: float


@dataclass(frozen=True)
class Tarpit:
    path: Path

    def once(self, sweep: Sweep) -> Cost:
        command: list[str | Path] = [compile_c("measure", "-O2"), self.path, sweep.command, *sweep.arguments]
        *lines, usage = run([*command, "--timeout", "0"]).splitlines()
        found = [{column: row.get(column) for column in sweep.expected} for row in csv.DictReader(lines)]
        if found != [sweep.expected] * sweep.rows:
            raise BenchError(f"`{sweep.command} {' '.join(sweep.arguments)}` gave {found[:20]}, not {sweep.expected}")
        wall, cpu, peak = map(float, usage.split())
        return Cost(wall, cpu, peak / 1e6)

    def race(self, *sweeps: Sweep, runs: int = RUNS) -> list[Cost]:
        """The least times and the most memory of each sweep. They take turns, so that all meet the same noise."""
        rounds = [[self.once(sweep) for sweep in sweeps] for _ in turns(runs)]
        return [
            Cost(min(c.wall for c in costs), min(c.cpu for c in costs), max(c.megabytes for c in costs))
            for costs in zip(*rounds, strict=True)
        ]

    def final_state(self, model: Path, precision: str, word: str) -> list[str]:
        """An LSTM's h and then c after `word`, as hex floats."""
        lines = run([self.path, "trace", model, "-p", precision, "--word", word, "--watch", "h,c"]).splitlines()
        last_step = f"{precision},{lines[-1].split(',')[1]},"
        rows = list(csv.DictReader([lines[0], *(line for line in lines if line.startswith(last_step))]))
        return [row["exact"] for name in "hc" for row in rows if row["variable"] == name]
