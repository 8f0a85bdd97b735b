"""What the commands give."""

from __future__ import annotations

import html
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

if TYPE_CHECKING:
    from ._tarpit import Table

# These can pass 64 bits, and pandas would make floats of them beside an empty cell.
SIZES = {"first_failure", "holds_to", "n"}


def frame(table: Table, notes: list[str]) -> pd.DataFrame:
    """The CSV's columns, and then one for each param."""
    columns = {name: _column(name, holds, cells) for name, holds, cells in table["columns"]}
    rows = [dict(params) for params in table["params"]]
    for param in dict.fromkeys(name for row in rows for name in row):
        name = param
        while name in columns:
            name = f"param_{name}"
        columns[name] = np.array([row.get(param, np.nan) for row in rows])
    result = pd.DataFrame(columns, copy=False)
    result.attrs["notes"] = notes
    return result


def rows_unless(raised: BaseException | None, table: Table, notes: list[str]) -> pd.DataFrame:
    """The rows. If an exception has cut the command short, such as Ctrl-C's, it is raised with them as its `rows`."""
    rows = frame(table, notes)
    if raised is None:
        return rows
    vars(raised)["rows"] = rows
    if not rows.empty:
        so_far = rows.filter(["precision", "status", "holds_to"]).to_string(index=False, max_rows=10)
        raised.add_note(f"The exception's `rows` has the results so far:\n{so_far}")
    raise raised


def _column(name: str, holds: str, cells: list[Any]) -> Any:
    if holds == "number":
        return np.array(cells, np.float64)
    if holds == "text":
        return np.array(cells, object)
    if name in SIZES or any(cell is not None and cell >= 2**63 for cell in cells):
        return np.array(cells, object)
    return pd.array(cells, "Int64") if None in cells else np.array(cells, np.int64)


class NotMet(Exception):
    """A row of a sweep fell short of `require`. `rows` has them all."""

    rows: pd.DataFrame


@dataclass(frozen=True, repr=False, eq=False)
class Explanation:
    """What `explain` found. `str` gives the command's text, and a notebook shows all three parts.

    Attributes:
        text: The command's text.
        rows: The precision as given, each part widened alone, and the remedies.
        svg: A plot of the run beside its reference, unless the run was too long to follow.
    """

    text: str
    rows: pd.DataFrame
    svg: str | None

    def __repr__(self) -> str:
        return self.text

    def _repr_html_(self) -> str:
        table = self.rows.astype(object).where(self.rows.notna(), "").to_html(index=False)
        # Without these classes, Jupyter would typeset whatever lies between two dollar signs.
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><pre>{html.escape(self.text)}</pre>'
            f"{table}{self.svg or ''}</div>"
        )
