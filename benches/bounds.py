"""`bound` on each of its test cases."""

import csv
from collections.abc import Iterator

from .host import ROOT
from .table import Row, at_most, figure
from .tarpit import Sweep, Tarpit

CASES = ROOT / "tests/cases/bounds"


def rows(tarpit: Tarpit) -> Iterator[Row]:
    for case in csv.DictReader((CASES / "cases.csv").read_text().splitlines()):
        flags = ["-p", case["precision"], f"--input-range={case['input_range']}", "--watch", case["variable"]]
        expected = {"overflow": "found" if case["first_overflow"] else "never"}
        cost = tarpit.once(Sweep([str(CASES / f"{case['model']}.toml"), *flags], expected, command="bound"))
        what = f"`bound` of {case['model']} in `{case['precision']}`"
        yield Row(what, f"{figure(cost.cpu)} s", target=at_most(cost.cpu, 10, "s"))
